import pytest

from tests.workflows.scoring.files import make_case


@pytest.fixture
def case(hmlc):
    return make_case()
