"""The kernel sums and the likelihood against the oracle, and derivatives against differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import kernel as oracle

from factorindex import _core
from factorindex._base.records import Sample

# The stated error of the grid for one pair, along each axis: the value, slope and bend.
GRID_ERRORS = (5e-6, 3e-5, 3e-4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from([(1, 1), (2, 1), (2, 2), (3, 2), (3, 3), (5, 4), (7, 6)]),
    n=st.integers(1, 150),
    m=st.integers(1, 40),
    spread=st.floats(0.1, 8),
    seed=st.integers(0, 999),
)
def test_sums_match_the_oracle(shape, n, m, spread, seed):
    rng, (rows, axes) = np.random.default_rng(seed), shape
    sources, targets = (spread * rng.standard_t(3, (rows, size)) for size in (n, m))
    weights = rng.standard_normal((3, n))
    expected = oracle.sums(sources, targets, weights, axes)
    exact = _core.kernel_sums(sources, targets, weights, (axes, 2), "exact", 1)
    assert_allclose(exact, expected, atol=1e-11)
    grid = _core.kernel_sums(sources, targets, weights, (axes, 2), "grid", 1)
    assert np.abs(grid - expected).max() <= rows * GRID_ERRORS[2] * np.abs(weights).sum(1).max()


def test_the_grid_keeps_its_stated_error_for_every_pair():
    targets = np.linspace(-9, 9, 3001)[None]
    for source in np.linspace(0, 0.5, 23):
        pair = np.array([[source]]), targets, np.ones((1, 1))
        errors = _core.kernel_sums(*pair, (1, 2), "grid", 1) - oracle.sums(*pair, 1)
        assert (np.abs(errors[0]).max(axis=1) < GRID_ERRORS).all()


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_outliers_do_not_spoil_the_grid(rows):
    rng = np.random.default_rng(rows)
    points = 3 * rng.standard_cauchy((rows, 1500))
    points[:, :2] = 1e12
    sums = _core.kernel_sums(points, points, np.ones((1, 1500)), (0, 0), "grid", 1)
    assert_allclose(sums[0, 0], oracle.kernel(points, points)[0].sum(axis=1), rtol=3e-5)


def test_sums_too_large_to_finish_are_refused():
    points = np.random.default_rng(0).standard_normal((4, 300_000))
    with pytest.raises(ValueError, match="too long"):
        _core.kernel_sums(points, points, np.ones((1, 300_000)), (0, 0), "cheaper", 1)


def problem(d, n):
    rng = np.random.default_rng(d)
    indices, across = rng.standard_normal((d, n)), rng.standard_normal((3, n))
    return (
        indices,
        across,
        np.sin(indices[0]) + rng.standard_normal(n),
        [0.5, 0.7, 0.6, 0.9][: d + 1],
    )


# Ten samples are summed exactly, and sixty on a grid where that is cheaper.
@pytest.mark.parametrize(("n", "tolerance"), [(10, 1e-6), (60, 1e-2)])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_likelihood_and_its_derivatives(d, n, tolerance):
    indices, across, y, widths = problem(d, n)

    def evaluate(v):
        return _core.kernel_likelihood(Sample(v, y), across, widths, True, 1).values()

    def in_theta(v, weights=None):
        value = lambda theta: oracle.log_likelihood(v + theta @ across, y, widths, weights)  # noqa: E731
        return oracle.gradient(value, np.zeros((d, 3)), 1e-4).ravel()

    value, scores, hessian, parts = evaluate(indices)
    assert value == pytest.approx(oracle.log_likelihood(indices, y, widths), abs=tolerance)
    slopes = oracle.gradient(lambda v: oracle.log_likelihood(v, y, widths), indices)
    assert_allclose(scores, slopes, atol=tolerance)
    bends = oracle.gradient(lambda t: in_theta(indices + t @ across), np.zeros((d, 3)), 1e-4)
    assert_allclose(hessian, bends.reshape(hessian.shape), atol=100 * tolerance)
    shifts = oracle.gradient(lambda w: in_theta(indices, w), np.ones(len(y)), 1e-4)
    assert_allclose(parts, shifts.T, atol=20 * tolerance)


@pytest.mark.parametrize("d", [1, 2])
def test_the_papers_scores_and_their_jacobian(d):
    indices, across, y, widths = problem(d, 10)
    found = _core.kernel_likelihood(Sample(indices, y), across, widths, False, 1)
    scores, jacobian = found["scores"], found["hessian"]
    assert_allclose(scores, oracle.paper_scores(indices, y, widths), atol=1e-10)

    def equation(theta):
        return (oracle.paper_scores(indices + theta @ across, y, widths) @ across.T).ravel()

    expected = oracle.gradient(equation, np.zeros((d, 3))).reshape(jacobian.shape).T
    assert_allclose(jacobian, expected, atol=1e-6)


def test_local_linear_regression_matches_weighted_least_squares():
    rng = np.random.default_rng(0)
    indices, targets = rng.standard_normal((2, 400)), rng.uniform(-1, 1, (2, 9))
    y, widths = np.sin(2 * indices[0]) * indices[1] + rng.standard_normal(400), np.array([0.4, 0.6])
    weights, gaps = oracle.kernel(targets / widths[:, None], indices / widths[:, None])
    expected = []
    for i, root in enumerate(np.sqrt(weights)):
        design = np.column_stack([np.ones(400), gaps[:, i].T]) * root[:, None]
        expected.append(np.linalg.lstsq(design, y * root)[0][0])
    assert_allclose(_core.local_linear(indices, y, targets, widths, 1), expected, atol=2e-3)
