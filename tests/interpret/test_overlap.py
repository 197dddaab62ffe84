import numpy as np
import pandas as pd
import polars as pl
import pytest

import factorindex as fi

DATA = fi.datasets.genotype_design(200, 120, noise=1.5, rng=2)
X = pd.DataFrame(DATA.X).add_prefix("rs").assign(flat=1)
SCORES = pd.Series(np.random.default_rng(0).random(121), X.columns)
RESULTS = {
    "Proposed": fi.fit(X, DATA.y),
    "SFADR": fi.fit(X, DATA.y, method="sfadr", n_factors=6, n_indices=1),
    "UR": fi.marginal_regression(X, DATA.y),
}


def test_the_regions_are_those_of_the_sets():
    overlap = fi.method_overlap(RESULTS, SCORES)
    a, b, c = (set(X.columns[result.pvalues <= 0.05 / 121]) for result in RESULTS.values())
    assert a & b & c and a != c
    expected = [a & b & c, a & b - c, a & c - b, b & c - a, a - b - c, b - a - c, c - a - b]
    expected.append(set(X.columns) - a - b - c)
    assert [set(X.columns[members]) for members in overlap.regions().values()] == expected
    counts = pd.DataFrame(overlap.counts(threshold=0.3))
    assert list(counts["n_variables"]) == list(map(len, expected))
    assert list(counts["found_by"][[0, 4]]) == ["Proposed + SFADR + UR", "Proposed only"]
    scores = [SCORES[list(names)] for names in expected]
    np.testing.assert_allclose(counts["mean_score"], [s.mean() for s in scores])
    np.testing.assert_allclose(counts["median_score"], [s.median() for s in scores])
    np.testing.assert_allclose(counts["share_above"], [(s > 0.3).mean() for s in scores])
    assert set(X.columns[overlap.regions(["UR", "Proposed"])[("UR",)]]) == c - a
    assert set(pl.DataFrame(overlap.table()).filter("found_by_SFADR")["variable"]) == b


def test_compare_methods_runs_the_three():
    z = np.random.default_rng(1).normal(size=200)
    y = DATA.y + 5 * z
    overlap = fi.compare_methods(X, y, covariates=z, n_factors=5, n_indices=1, correction="bh")
    for k, method in enumerate(["likelihood", "sfadr"]):
        fit = fi.fit(X, y, covariates=z, n_factors=5, n_indices=1, method=method)
        np.testing.assert_array_equal(overlap.found[:, k].nonzero()[0], fit.select(0.05, "bh"))
    assert overlap.found[:, 2].any()


def test_scores_and_results_are_matched_by_name():
    some = pd.concat([SCORES[:9:-1], pd.Series([1.0, 2.0], ["other", "other"])])
    expected = SCORES.mask(np.arange(121) < 10)
    for scores in (some, some.to_dict(), expected.to_numpy(), pl.from_pandas(expected)):
        np.testing.assert_array_equal(fi.method_overlap(RESULTS, scores).scores, expected)
    assert sum(fi.method_overlap(RESULTS, some).counts()["n_scored"]) == 111
    backwards = RESULTS | {"UR": fi.marginal_regression(X.iloc[:, ::-1], DATA.y)}
    assert (fi.method_overlap(backwards).found == fi.method_overlap(RESULTS).found).all()


@pytest.mark.parametrize(
    ("results", "scores", "message"),
    [
        (RESULTS, SCORES.reset_index(drop=True), "no label of scores is the name"),
        (RESULTS, SCORES.to_numpy()[1:], "each of the 121 variables"),
        (RESULTS, SCORES.rename({"rs1": "rs0"}), "'rs0' more than once"),
        (RESULTS, SCORES * np.inf, "infinity"),
        (RESULTS | {"Few": fi.fit(X.iloc[:, :50], DATA.y)}, None, "'Few' has other variables"),
        ({"UR": RESULTS["UR"]}, None, "2 to 8 methods"),
        (list(RESULTS.values()), None, "must be a dict"),
    ],
)
def test_bad_input_is_named(results, scores, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fi.method_overlap(results, scores)


def test_stray_labels_are_not_taken_for_column_numbers():
    unnamed = dict.fromkeys("ab", fi.marginal_regression(DATA.X, DATA.y))
    scores = pd.Series(np.arange(120.0))
    np.testing.assert_array_equal(fi.method_overlap(unnamed, scores[::-1]).scores, scores)
    with pytest.raises(ValueError, match="the variables have no names"):
        fi.method_overlap(unnamed, scores.set_axis(range(0, 240, 2)))


def test_a_threshold_needs_scores():
    with pytest.raises(ValueError, match="pass scores="):
        fi.method_overlap(RESULTS).counts(threshold=0.3)
