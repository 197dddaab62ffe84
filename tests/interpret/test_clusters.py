import numpy as np
import pandas as pd
import pytest
from equality import assert_identical
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score

import factorindex as fi


def blobs(sizes, q=4, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return 30 * np.eye(len(sizes), q)[labels] + random.normal(size=(len(labels), q)), labels


@pytest.mark.parametrize("sizes", [(60, 40), (300, 200, 90, 10), (5000, 900, 50, 20, 10)])
def test_it_finds_planted_clusters_and_their_number(sizes):
    points, labels = blobs(sizes)
    clusters = fi.cluster_loadings(points)
    np.testing.assert_array_equal(clusters.labels, labels)
    assert tuple(clusters.sizes) == sizes
    assert list(clusters.counts) == list(range(2, 11))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(8, 200), st.integers(1, 9), st.integers(2, 6), st.integers(0, 999))
def test_the_centres_are_means_and_the_index_is_scikit_learns(p, q, k, seed):
    points = np.random.default_rng(seed).standard_t(3, size=(p, q))
    found = fi.cluster_loadings(points, k)
    means = [points[found.labels == label].mean(axis=0) for label in range(k)]
    np.testing.assert_allclose(found.centres, means, atol=1e-10)
    nearest = np.square(points[:, None] - found.centres).sum(axis=2).argmin(axis=1)
    np.testing.assert_array_equal(found.labels, nearest)
    expected = davies_bouldin_score(points, found.labels)
    np.testing.assert_allclose(found.davies_bouldin, [expected], rtol=1e-5)


@pytest.mark.parametrize("k", [3, 8])
def test_the_clusters_are_as_tight_as_scikit_learns(k):
    points = np.random.default_rng(0).exponential(size=(1500, 5))
    found = fi.cluster_loadings(points, k)
    theirs = KMeans(k, n_init=10, random_state=0).fit(points).inertia_
    assert np.square(points - found.centres[found.labels]).sum() < 1.015 * theirs


@pytest.mark.parametrize("decimals", [0, 12])
def test_order_units_and_threads_change_nothing(decimals):
    points = np.random.default_rng(0).normal(size=(700, 3)).round(decimals)
    order, first = np.random.default_rng(1).permutation(700), fi.cluster_loadings(points)
    np.testing.assert_array_equal(fi.cluster_loadings(points[order]).labels, first.labels[order])
    np.testing.assert_array_equal(fi.cluster_loadings(points * 2.0**600).labels, first.labels)
    for threads in (1, 3):
        assert_identical(fi.cluster_loadings(points, n_threads=threads), first)


def test_linkage_blocks_come_out_by_name():
    data = fi.datasets.genotype_design(n_blocks=3, rng=1)
    fit = fi.fit(pd.DataFrame(data.X).add_prefix("rs"), data.y)
    table = pd.DataFrame(fi.cluster_loadings(fit).table())
    assert list(table["variable"]) == list(fit.feature_names)
    np.testing.assert_array_equal(table["loading_2"], fit.loadings[:, 1])
    flipped = data.X.mean(axis=0) > 1
    assert adjusted_rand_score(2 * data.blocks + flipped, table["cluster"]) > 0.9


def test_repeated_loadings_limit_the_number():
    points = np.repeat([[0.1, 0], [0.3, 0.7], [0.9, 0.2]], 40, axis=0)
    found = fi.cluster_loadings(points)
    assert (found.n_clusters, list(found.counts)) == (3, [2, 3])
    assert points.flags.writeable
    for too_few, k in [(points, 4), (np.zeros((9, 2)), "auto"), ([[1.0]], "auto")]:
        with pytest.raises(ValueError, match="too few distinct loadings"):
            fi.cluster_loadings(too_few, k)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[1.0], [np.nan]], {}, "NaN at row 1"),
        (np.empty((5, 0)), {}, "no loadings"),
        (np.eye(5), {"n_clusters": "best"}, "n_clusters must be"),
        (np.eye(5), {"max_clusters": 101}, "max_clusters must be between 2 and 100"),
    ],
)
def test_bad_input_is_named(points, options, message):
    with pytest.raises(ValueError, match=message):
        fi.cluster_loadings(points, **options)
