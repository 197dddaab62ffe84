"""Whitening, absent samples and heritability, against dense matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.gene_test import adjuster

from factorindex.eqtl._analyses.null.heritability import LEVELS, Heritabilities
from factorindex.eqtl._analyses.null.kinship import Kinship, connect, groups_of
from factorindex.eqtl._analyses.null.space import Space

N = 120


def example(seed, families, heritability):
    random = np.random.default_rng(seed)
    labels, rows = random.integers(families, size=N), random.standard_normal((N, 200)) + 0.8
    matrix = rows @ rows.T / 330 * (labels[:, None] == labels)
    kinship = Kinship.from_blocks(N, [(i, matrix[np.ix_(i, i)]) for i in groups_of(labels)])
    known = np.column_stack([random.standard_normal((N, 2)), np.arange(N) == 0])
    weights = random.uniform(0.5, 2, N)
    space = Space(Space.plain(known).covariates, weights, kinship, heritability, np.ones(N, bool))
    return (
        random,
        space,
        known,
        lambda h: (h * matrix + (1 - h) * np.eye(N)) / np.outer(*[weights] * 2),
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 99),
    st.sampled_from([1, 4, 60]),
    st.sampled_from([0, 0.6]),
    st.sampled_from([0, 3, 80]),
)
def test_a_space_is_generalised_least_squares_on_its_samples(seed, families, heritability, lost):
    random, space, known, covariance = example(seed, families, heritability)
    present = np.arange(N) >= lost
    space = space.without(~present)
    dosages = random.integers(3, size=(9, N)).astype(np.float32)
    matrix = adjuster(known[present], covariance(heritability)[np.ix_(present, present)])
    expected, found = dosages[:, present] @ matrix, space.adjust(np.where(present, dosages, np.nan))
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-8)
    np.testing.assert_allclose(space.lengths(dosages), np.linalg.norm(expected, axis=1))
    np.testing.assert_allclose(dosages @ space.pull_back(found).T, found @ found.T, atol=1e-8)
    assert space.dimension == np.linalg.matrix_rank(matrix, 1e-8)


@pytest.mark.parametrize("lost", [0, 12])
def test_the_heritability_has_the_highest_restricted_likelihood(lost):
    random, space, known, covariance = example(0, 30, 0.0)
    present, levels = np.arange(N) < N - lost, Heritabilities.of(space)
    design = np.column_stack([np.ones(N), known])[present]
    for h in (0.1, 0.5, 0.9):
        y, heights = np.linalg.cholesky(covariance(h)) @ random.standard_normal(N), []
        for level in LEVELS:
            own = covariance(level)[np.ix_(present, present)]
            squares = np.sum((y[present] @ adjuster(known[present], own)) ** 2)
            logs = [np.linalg.slogdet(x)[1] for x in (own, design.T @ np.linalg.solve(own, design))]
            heights.append(-(present.sum() - 4) * np.log(squares) - sum(logs))
        assert levels.level(y, ~present if lost else None) == np.argmax(heights)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_pairs_join_into_families(pairs):
    first, second = np.array(pairs, int).reshape(-1, 2).T
    linked = np.eye(20)
    linked[first, second] = linked[second, first] = 1
    assert (connect(20, first, second) == (np.linalg.matrix_power(linked, 20) > 0).argmax(1)).all()
