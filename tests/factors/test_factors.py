"""The factor step against LAPACK."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import factorindex as fi


def spiked(n, p, q=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, q)) @ rng.normal(size=(q, p)) + rng.normal(size=(n, p))


def with_spectrum(n, p, singular_values, seed=0):
    rng = np.random.default_rng(seed)
    left = rng.normal(size=(n, len(singular_values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    return left * singular_values @ np.linalg.qr(rng.normal(size=(p, len(singular_values))))[0].T


def seen(x, covariates=None, scale=False):
    x = np.asarray(x, dtype=float)
    x = x - x.mean(axis=0)
    if covariates is not None:
        z = covariates - covariates.mean(axis=0)
        x = x - z @ np.linalg.lstsq(z, x)[0]
    return x / x.std(axis=0) if scale else x


def assert_exact(result, x, vectors=True):
    """`x` is already centred. Without `vectors`, any basis of a repeated eigenvalue will do."""
    (n, p), q = x.shape, result.n_factors
    h, b = result.factors, result.loadings
    left, values, _ = np.linalg.svd(x, full_matrices=False)
    assert_allclose(result.eigenvalues, values[:q] ** 2 / (n * p), rtol=1e-9)
    assert_allclose(result.total_variance, (x**2).mean(), rtol=1e-12)
    assert_allclose(h.T @ h / n, np.eye(q), atol=1e-12)
    assert_allclose(b, x.T @ h / n, atol=1e-11 * np.abs(b).max())
    assert_allclose(x @ b / p, h * result.eigenvalues, atol=1e-11 * result.eigenvalues[0])
    assert (np.diff(result.eigenvalues) <= 0).all()
    assert (b.max(axis=0) >= (1 - 1e-6) * np.abs(b).max(axis=0)).all()
    if vectors:
        left = left[:, :q] * np.sign((left[:, :q] * h).sum(axis=0))
        assert_allclose(h / np.sqrt(n), left, atol=1e-9)


@pytest.mark.parametrize("size", [8, 52, 53, 63, 64, 65, 127, 128, 129, 400])
@pytest.mark.parametrize("spikes", [0, 3, 6])
def test_matches_lapack_on_either_side(size, spikes):
    for x in spiked(size, size + 77, spikes), spiked(size + 77, size, spikes):
        assert_exact(fi.factor_analysis(x, 6), seen(x))


@pytest.mark.parametrize("shape", [(9000, 20), (20, 9000), (3000, 90), (900, 1100), (40, 1)])
@pytest.mark.parametrize("q", [1, 17])
def test_other_shapes(shape, q):
    x = spiked(*shape, q=10)
    assert_exact(fi.factor_analysis(x, min(q, *shape)), seen(x))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(8, 160), st.integers(1, 160), st.integers(0, 4), st.booleans(), st.data())
def test_any_design(n, p, c, scale, data):
    rng = np.random.default_rng(n * p)
    x = spiked(n, p, data.draw(st.integers(0, 8))) * 3 + data.draw(st.sampled_from([0, 50]))
    x = x.astype(data.draw(st.sampled_from("dfb")), order=data.draw(st.sampled_from("CF")))
    x = x[:: data.draw(st.sampled_from([1, -1])), :: data.draw(st.sampled_from([1, -1, 2]))]
    z = rng.normal(size=(n, c)) if c else None
    q = data.draw(st.integers(1, min(n - 1 - c, x.shape[1])))
    if x.std(axis=0).min() > 0:
        result = fi.factor_analysis(x, q, covariates=z, scale=scale)
        assert_exact(result, seen(x, z, scale), vectors=False)


@pytest.mark.parametrize(
    "values",
    [[1.0] * 100, [3] * 4 + [2] * 9 + [1] * 50, 1 + 1e-7 * np.arange(60), [5, 4, 3, 2, 1, 0.5]],
    ids=["flat", "tied", "clustered", "low rank"],
)
@pytest.mark.parametrize("shape", [(200, 300), (300, 200)])
def test_hard_spectra(values, shape):
    x = with_spectrum(*shape, values)
    assert_exact(fi.factor_analysis(x, 6), seen(x), vectors=False)


@pytest.mark.parametrize("shape", [(200, 300), (300, 200), (40, 30)])
def test_small_factors_are_as_accurate_as_in_the_svd(shape):
    values = 10.0 ** -np.arange(10)
    x = with_spectrum(*shape, values)
    result = fi.factor_analysis(x, 9)
    assert_allclose(result.eigenvalues, values[:9] ** 2 / x.size, rtol=1e-6)
    left = np.linalg.svd(x)[0][:, :9]
    assert_allclose(np.abs(left.T @ result.factors) / np.sqrt(len(x)), np.eye(9), atol=1e-6)


@pytest.mark.parametrize(
    "powers", [[8, 0, -8, 4, -4, 0], [30, -30, 0, 0, 1, 2], [0, 2, 4, 6, 8, 10]]
)
def test_columns_of_any_size_keep_their_factors(powers):
    x = spiked(200, 6, 2) * 10.0 ** np.array(powers)
    result = fi.factor_analysis(x, 6)
    h, b, x = result.factors, result.loadings, seen(x)
    assert_allclose(h.T @ h / 200, np.eye(6), atol=1e-12)
    assert_allclose(h @ b.T / x.std(axis=0), x / x.std(axis=0), atol=1e-9)
    assert_allclose(x @ (b / (b**2).sum(axis=0)), h, atol=1e-8)


def test_one_huge_column_does_not_hide_the_other_factors():
    x = spiked(150, 300)
    rest = fi.factor_analysis(x[:, 1:], 4, covariates=x[:, 0])
    x[:, 0] *= 1e12
    assert_allclose(fi.factor_analysis(x, 5).factors[:, 1:], rest.factors, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-140, 1e-8, 1e8, 1e140])
@pytest.mark.parametrize("q", [6, "auto", "ratio", 0.8])
def test_units(unit, q):
    x = spiked(180, 250)
    plain, result = fi.factor_analysis(x, q), fi.factor_analysis(x * unit, q)
    assert_allclose(result.factors, plain.factors, atol=1e-10)
    assert_allclose(result.loadings / unit, plain.loadings, atol=1e-10)


@pytest.mark.parametrize("offset", [5, 1e8, 1e12])
@pytest.mark.parametrize("shape", [(100, 150), (150, 30)])
def test_offsets_cost_nothing(offset, shape):
    x = np.round(spiked(*shape) * 64) / 64
    assert_exact(fi.factor_analysis(x + offset, 6), seen(x))


@pytest.mark.parametrize("shape", [(90, 120), (120, 90), (100, 10)])
@pytest.mark.parametrize("scale", [False, True])
def test_constant_and_explained_columns_get_zero_loadings(shape, scale):
    x, z = spiked(*shape), np.random.default_rng(1).normal(size=(shape[0], 2))
    x[:, 0], x[:, 1], x[:, 2] = 0.1, 1e100, 7 + z @ [1e6, -2e6]
    result = fi.factor_analysis(x, 4, covariates=z, scale=scale)
    assert_array_equal(result.loadings[:3], 0)
    rest = fi.factor_analysis(x[:, 3:], 4, covariates=z, scale=scale)
    assert_allclose(result.factors, rest.factors, atol=1e-9)


def test_covariates_count_by_their_span():
    x, z = spiked(120, 200), np.random.default_rng(1).normal(size=(120, 3))
    messy = np.column_stack([z * [1e-9, 1, 1e9], z[:, 0] - z[:, 1], z[:, 1], np.ones(120)])
    assert_exact(fi.factor_analysis(x, 6, covariates=messy), seen(x, z))


@pytest.mark.parametrize("shape", [(30, 12), (200, 300), (300, 200)])
@pytest.mark.parametrize("kind", ["plain", "offset", "float32"])
def test_a_count_above_the_rank_names_the_rank(shape, kind):
    x = with_spectrum(*shape, [9, 5, 1, 0.01])
    x = {"plain": x, "offset": x + 1e6, "float32": x.astype(np.float32)}[kind]
    with pytest.raises(ValueError, match=r"rank 4 .* at most 4"):
        fi.factor_analysis(x, 5)
    for rule in "auto", "ic2", "ratio":
        assert fi.factor_analysis(x, rule).n_factors <= 4


def test_centring_and_covariates_lower_the_rank():
    x = spiked(10, 40)
    with pytest.raises(ValueError, match="rank 9"):
        fi.factor_analysis(x, 10)
    with pytest.raises(ValueError, match="rank 7"):
        fi.factor_analysis(x, 8, covariates=x[:, :2] ** 2)


@pytest.mark.parametrize("q", [6, "auto"])
@pytest.mark.parametrize("shape", [(700, 900), (20_000, 40), (60, 9000)])
def test_threads_give_the_same_bits_and_row_order_the_same_answer(shape, q):
    x = spiked(*shape, q=4)
    one = fi.factor_analysis(x, q, n_threads=1)
    for threads in 2, 5:
        other = fi.factor_analysis(x, q, n_threads=threads)
        assert_array_equal(other.factors, one.factors)
        assert_array_equal(other.loadings, one.loadings)
    order = np.random.default_rng(0).permutation(len(x))
    shuffled = fi.factor_analysis(x[order], q)
    assert_allclose(shuffled.factors, one.factors[order], atol=1e-8)
    assert_allclose(shuffled.spectrum, one.spectrum, rtol=1e-8)


@pytest.mark.parametrize("form", ["plain", "scaled", "offset", "covariates", "wide"])
def test_one_pass_over_a_large_x_matches_lapack(form):
    x = np.round(spiked(3600, 300, q=3) * 64) / 64 + 2
    z = np.random.default_rng(1).normal(size=(3600, 2)) if form == "covariates" else None
    x = x.T.astype(np.float32) if form == "wide" else x
    given = x + 1e8 if form == "offset" else x
    result = fi.factor_analysis(given, 3, covariates=z, scale=form == "scaled")
    assert_exact(result, seen(x.astype(float), z, form == "scaled"))
