"""Simulated data must have the truth that it claims."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import factorindex as fi
from factorindex.datasets import LINKS, factor_design, genotype_design, paper_design


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (paper_design, {}),
        (paper_design, {"n": 400, "p": 200, "n_indices": 2, "factors": "skewed"}),
        (factor_design, {"link": "ratio", "null_share": 0.3, "factors": "skewed"}),
        (genotype_design, {}),
        (genotype_design, {"link": "product", "n_blocks": 3}),
    ],
)
def test_the_truth_is_consistent_and_can_be_recovered(make, options):
    data = make(rng=1, **options)
    (n, q), d = data.factors.shape, data.directions.shape[1]
    assert_allclose(data.factors.T @ data.factors / n, np.eye(q), atol=1e-12)
    assert_allclose(data.directions.T @ data.directions, np.eye(d), atol=1e-12)
    assert_allclose(data.factors @ data.loadings.T @ data.effects, data.indices, atol=1e-10)
    assert (np.diff(np.linalg.norm(data.loadings, axis=0)) <= 0).all()
    assert ((data.X - data.X.mean(axis=0)) @ data.effects - data.indices).std() < 0.2
    assert fi.factor_analysis(data.X).n_factors == q
    assert_array_equal(make(rng=np.random.default_rng(1), **options).X, data.X)
    assert not np.array_equal(make(rng=2, **options).y, data.y)


def test_the_authors_noise_and_link():
    data = paper_design(2000, 50, n_indices=2, rng=0)
    assert_allclose((data.X - data.factors @ data.loadings.T).var(), 600**-0.5, rtol=0.02)
    a, b = np.sqrt(5) * data.indices.T
    assert_allclose(((data.y - a / (0.5 + (b + 1.5) ** 2)) / a**2).std(), 1, rtol=0.05)


@pytest.mark.parametrize("link", LINKS)
def test_every_link_gives_a_response(link):
    data = factor_design(50, 20, link=link, null_share=0.25, rng=0)
    assert data.y.shape == (50,) and 0 < data.y.std() < np.inf
    assert np.count_nonzero(data.effects[:, 0]) == (0 if link == "none" else 15)


def test_genotypes_are_linked_within_blocks():
    data = genotype_design(rng=0)
    assert data.X.dtype == np.int8 and set(np.unique(data.X)) == {0, 1, 2}
    assert (np.diff(data.positions) > 0).all()
    linkage, same = np.abs(np.corrcoef(data.X.T)), data.blocks[:, None] == data.blocks
    assert linkage[same].mean() > 0.4 and linkage[~same].mean() < 0.1


@pytest.mark.parametrize("options", [{"link": "cubic"}, {"noise": -1}, {"p": 2}, {"null_share": 1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        factor_design(**options)
