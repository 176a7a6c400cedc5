"""A model's columns encode new rows as they did the training rows, however those rows come."""

import numpy as np
import pandas as pd
import pytest

from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.read import read_features, read_frame, read_inputs
from tests.reading.samples import by_name, dense, save


def shop(rows, brands):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "title": [f"a thing of kind {row}" for row in range(rows)],
            "price": random.random(rows).round(2),
            "brand": [None if row == 3 else f"make {row % brands}" for row in range(rows)],
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9000, rows), "h"),
            "place": list(random.random((rows, 2)).round(2)),
        }
    )


@pytest.mark.parametrize(("rows", "brands"), [(30, 4), (2400, 1200)])
def test_one_row_is_encoded_as_in_any_batch(tmp_path, rows, brands):
    frame = shop(rows, brands)
    trained = read_frame(frame, ["title"])
    assert [column.kind for column in trained.columns.features] == ["number", "category", "date", "vector"]
    assert hasattr(trained.values, "tocsr") == (brands > 1000)
    data = DataFile.create(range(rows), [])
    trained.columns.store(data)
    data.save(tmp_path / "d.h5")
    with DataFile.open(tmp_path / "d.h5") as data:
        columns = Columns.load(data)
    for row in (0, 3, 7):
        alone = frame.iloc[[row], ::-1].assign(other=1)
        alone.assign(place=alone["place"].map(list)).to_csv(tmp_path / "new.csv", index=False)
        for given in (alone, tmp_path / "new.csv"):
            found = read_inputs(given, columns)
            assert found.text == [frame["title"][row]]
            np.testing.assert_array_equal(dense(found)[0], dense(trained)[row])


def test_features_imported_apart_are_carried_over(tmp_path):
    model = read_features(save(tmp_path, "id,soil,sown\na,clay,2024-01-05 06:00\nb,loam,2024-03-01 12:00\n"))
    new = read_features(save(tmp_path, "id,sown,soil\nc,2024-03-01,Loam\nd,,peat\ne,2024-01-05,\n"))
    carried = model.columns.carry(new.values, new.columns, "new", "the model")
    np.testing.assert_array_equal(carried[:, :2], [[0, 1], [0, 0], [np.nan, np.nan]])
    np.testing.assert_allclose(carried, read_inputs(tmp_path / "table.csv", model.columns).values, atol=1e-6)
    with pytest.raises(HmlcError, match="lacks 1 feature of the model: 'sown'"):
        model.columns.carry(new.values[:, 5:], Columns.named(new.names[5:]), "new", "the model")


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y", "%Y-%m-%dT00:00:00Z"]
)
def test_a_date_is_its_year_and_its_place_in_the_year_and_the_week(tmp_path, form):
    days = [pd.Timestamp(day).strftime(form) for day in ("2000-01-01", "2010-07-02", "2000-01-15")]
    path = save(tmp_path, "id\tsold\n" + "".join(f"r{row}\t{day}\n" for row, day in enumerate(days)))
    first, summer, fortnight = by_name(read_features(path)).values()
    assert list(first.values()) == [0, 0, 1, 0, 1]
    assert (summer["sold:year"], summer["sold:season_cos"]) == pytest.approx((10.5, -1), abs=0.01)
    assert fortnight["sold:weekday_cos"] == 1


def test_day_and_month_are_never_guessed_but_a_model_remembers_them(tmp_path):
    columns = read_features(save(tmp_path, "id,sold\na,01/02/2024\nb,30/03/2024\n")).columns
    path = save(tmp_path, "id,sold\na,01/02/2024\nb,2024-02-01\n")
    with pytest.raises(HmlcError, match="its day or its month first"):
        read_features(path)
    first, second = read_inputs(path, columns).values.tolist()
    assert first == second


def test_a_model_that_knows_only_its_features_names_reads_a_table(tmp_path):
    """So a released one does, to which a date was a category and a row's number a feature."""
    columns = Columns.named(["case", "sold=2024-01-01", "sold=2024-01-02"])
    path = save(tmp_path, "sold,id,case\n2024-01-02,a,7\n2024-03-01,b,8\n")
    assert read_inputs(path, columns).values.tolist() == [[7, 0, 1], [8, 0, 0]]


def test_a_record_alone_may_lack_a_key_as_it_may_in_a_batch(tmp_path):
    columns = Columns(Columns.named(["size", "coat=dark", "place[0]"]).features, ("title", "abstract"))
    rows = read_inputs(save(tmp_path, '{"id": "a", "title": "Cats"}'), columns)
    assert (rows.text, np.isnan(rows.values).tolist()) == (["Cats\n"], [[True] * 3])


@pytest.mark.parametrize(("new", "weight"), [("id;weight\nc;1.500\n", 1500), ("id,weight\nc,1.500\n", 1.5)])
def test_a_row_alone_has_the_decimal_mark_of_the_training_rows(tmp_path, new, weight):
    trained = read_features(save(tmp_path, "id;weight\na;1.000,5\nb;2,25\n"))
    assert dense(read_inputs(save(tmp_path, new), trained.columns)).item() == weight
