import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score

import hmlc_cli as api
from tests.workflows.scoring.files import CLASSES, HIERARCHY, metrics_of, result_of, write_edges, write_wide


def frames(case):
    return [pd.DataFrame(values, case.ids, CLASSES) for values in (case.truth, case.scores)]


def test_score_gives_what_the_command_does(hmlc, case):
    truth, scores = frames(case)
    files = (
        write_wide("p.csv", case.ids, CLASSES, case.scores),
        write_wide("t.csv", case.ids, CLASSES, case.truth),
    )
    expected = result_of(hmlc, files[0], "--truth", files[1], "--hierarchy", write_edges())
    assert api.score(scores.iloc[::-1, ::-1], truth, hierarchy="edges.tsv") == expected
    assert api.score(*files, "edges.tsv") == api.score(scores, files[1], "edges.tsv") == expected
    long = scores.rename_axis(index="id", columns="class").stack().rename("score").reset_index()
    assert metrics_of(api.score(long, truth, "edges.tsv")) == pytest.approx(metrics_of(expected))
    for arguments, more in [
        ((case.scores, case.truth, HIERARCHY), {}),
        ((case.scores, case.truth[:, :6], HIERARCHY), {}),
        ((case.scores, truth[CLASSES[:6]], HIERARCHY), {}),
        ((pd.DataFrame(case.scores), truth, HIERARCHY), {}),
        ((csr_array(case.scores), csr_array(case.truth), "edges.tsv"), {"classes": CLASSES}),
    ]:
        assert metrics_of(api.score(*arguments, **more)) == pytest.approx(metrics_of(expected))


def test_score_refuses_what_it_cannot_match(case):
    truth, scores = frames(case)
    for arguments, more, cause in [
        ((scores[1:], truth), {}, "no scores for 1 of"),
        ((case.scores[:, :4], case.truth[:, :4], HIERARCHY), {}, "pass a data frame"),
        ((scores, truth), {"metric": "ap"}, "no setting 'metric'"),
        ((scores, truth), {"missing": "drop"}, "one of skip, lowest"),
        ((truth, scores), {}, "a label is 1 or 0"),
    ]:
        with pytest.raises(api.HmlcError, match=cause):
            api.score(*arguments, **more)


@pytest.mark.parametrize("metric", [api.ap, api.auprc, api.auprc_macro])
def test_metrics_match_frames_by_name(case, metric):
    truth, scores = frames(case)
    assert metric(truth, scores.iloc[::-1, ::-1]) == metric(case.truth, case.scores)
    assert metric(truth, truth) == 1
    with pytest.raises(api.HmlcError, match="lacks the column 'cat'"):
        metric(truth, scores.rename(columns={"cat": "cow"}))


def test_a_missing_truth_is_unknown(case):
    truth, scores = frames(case)
    known = np.random.default_rng(0).random(case.truth.shape) < 0.7
    expected = average_precision_score(case.truth[known], case.scores[known])
    for given in (truth.where(known), truth.astype("Int8").where(known), truth.where(known).to_numpy()):
        assert api.auprc(given, scores) == pytest.approx(expected)


def test_cohere_keeps_a_frames_names(case):
    coherent = api.cohere(frames(case)[1].iloc[:, ::-1], HIERARCHY)
    np.testing.assert_array_equal(coherent.loc[case.ids, CLASSES], api.cohere(case.scores, HIERARCHY))


def test_a_list_of_classes_may_be_an_index(case):
    truth, scores = frames(case)
    assert api.score(scores, truth, exclude=truth.columns[:2])["conventions"]["excluded"] == sorted(
        CLASSES[:2]
    )
