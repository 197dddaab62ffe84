"""The rules for the number of factors, against their definitions on LAPACK's eigenvalues."""

import pickle

import numpy as np
import pytest
from factors.test_factors import assert_exact, seen, spiked, with_spectrum
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import factorindex as fi
from factorindex._factors.analysis import factor_cap


def criteria(x):
    n, p = x.shape
    values = np.linalg.svd(seen(x), compute_uv=False)[: n - 1] ** 2 / (n * p)
    k = np.arange(1, min(factor_cap(n), p - 1) + 1)
    tails = np.cumsum(values[::-1])[::-1]
    return values, {
        "ic2": np.log(tails[k]) + k * (n + p) / (n * p) * np.log(min(n, p)),
        "ratio": values[k - 1] / values[k],
        "share": np.cumsum(values) / values.sum(),
    }


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([(20, 50), (60, 25), (170, 320), (330, 190), (310, 330)]),
    st.integers(0, 40),
    st.floats(0.3, 1.0),
    st.floats(-1.0, 5.0),
    st.floats(0.05, 0.99),
)
def test_rules_choose_as_their_definitions_do(shape, spikes, decay, power, share):
    rng = np.random.default_rng(spikes)
    h = rng.normal(size=(shape[0], spikes)) * decay ** np.arange(spikes) * 10**power
    x = h @ rng.normal(size=(spikes, shape[1])) + rng.normal(size=shape)
    values, expected = criteria(x)
    for asked, q in [
        ("ic2", expected["ic2"].argmin() + 1),
        ("ratio", expected["ratio"].argmax() + 1),
        (share, (expected["share"] < share).sum() + 1),
    ]:
        result = fi.factor_analysis(x, asked)
        assert result.n_factors == q
        assert_exact(result, seen(x), vectors=False)
        assert_allclose(result.spectrum, values[: len(result.spectrum)], rtol=0.1)
        shown = expected[result.rule][: len(result.criterion)]
        assert_allclose(result.criterion, shown, rtol=0.1, atol=0.05)
        assert len(result.criterion) >= q


@pytest.mark.parametrize("p", [500, 1000])
@pytest.mark.parametrize("factors", ["normal", "skewed"])
def test_the_authors_design_has_six_factors(p, factors):
    for seed in range(3):
        result = fi.factor_analysis(fi.datasets.paper_design(300, p, factors=factors, rng=seed).X)
        assert (result.n_factors, result.rule) == (6, "ic2")
        assert len(result.spectrum) >= 10


@pytest.mark.parametrize("rule", ["ic2", "ratio", 22])
def test_more_tied_factors_than_a_block_holds(rule):
    x = with_spectrum(400, 500, [30] * 22 + [1] * 300)
    result = fi.factor_analysis(x, rule)
    assert result.n_factors == 22
    assert_exact(result, seen(x), vectors=False)


@pytest.mark.parametrize("rank", [1, 5, 16, 20, 30, 35])
@pytest.mark.parametrize("rule", ["ic2", "ratio"])
def test_data_without_noise_gives_its_rank(rank, rule):
    x = with_spectrum(320, 400, np.linspace(2, 1, rank))
    q = fi.factor_analysis(x, rule).n_factors
    assert q == rank if rank <= 30 else q <= 30


def test_auto_keeps_a_few_columns_whole():
    x = spiked(300, 8, 0)
    assert fi.factor_analysis(x).n_factors == 8
    assert fi.factor_analysis(np.column_stack([x, x[:, 0] - x[:, 1], np.ones(300)])).n_factors == 8
    assert fi.factor_analysis(x[:2]).n_factors == 1


def test_auto_reaches_the_small_factors_of_smooth_curves():
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, 400) - rng.random((10, 1))) / 0.05) ** 2))
    x = rng.normal(size=(48, 10)) * 0.5 ** np.arange(10) @ peaks + 1e-5 * rng.normal(size=(48, 400))
    assert fi.factor_analysis(x).n_factors == 10


def test_the_result_is_frozen_and_pickles():
    result = fi.factor_analysis(spiked(80, 100))
    for each in result, pickle.loads(pickle.dumps(result)):
        assert_allclose(each.factors, result.factors)
        assert "6 factors (ic2)" in repr(each)
        with pytest.raises(ValueError, match="read-only"):
            each.loadings[0] = 0
        with pytest.raises(AttributeError):
            each.rule = "given"
