"""Linear weights that predict a gene's expression, and how well they do on held-out samples."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from factorindex._base.types import Flags, Floats, Integers
from factorindex._stats.single_effects import Settings, solve
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, Row, TestedGenes
from factorindex.eqtl._analyses.finemap import window_problem
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._analyses.signals import correlations_with, dosages_of

N_FOLDS = 5
#: PrediXcan's covariances grow as the square of this.
MAX_VARIANTS = 50
# Weak effects help to predict, so none is dropped. Each is absent with probability one half.
_SETTINGS = Settings(
    sizes=[(0.005, 0.2), (0.02, 0.15), (0.08, 0.1), (0.3, 0.05)],
    max_effects=6,
    least_evidence=-math.inf,
    weak_evidence=-math.inf,
    rounds=2,
    batch=64,
    sweeps=3,
    locate=False,
)
# The smallest weights, up to this share of the total, are left out.
_PRUNED_SHARE = 0.01


def prediction_weights(tested: TestedGenes) -> list[Findings]:
    folds = assign_folds(tested.families, tested.options.seed)
    spaces = {id(gene.space): gene.space for gene in tested.genes}
    training = {
        key: [space.without(held) for held in _held_out(folds, space)]
        for key, space in spaces.items()
    }
    # plink2 names all the alleles of a record alike, and --score tells them apart by ALT.
    plink_ids = tested.variants.table["record_id"].to_numpy()

    def of_gene(gene: Association) -> Findings:
        places, weights = _train(gene, gene.space)
        row = _validate(gene, training[id(gene.space)])
        if not len(places):
            return Findings(row)
        rows, covariances = gene.first + places, _covariances(gene, places)
        listings = {
            "weights": Listing(rows, {"weight": weights, "variant_id": plink_ids[rows]}),
            "covariances": Listing(rows, {"weight": weights, "covariances": covariances}),
        }
        return Findings(row | {"tagged_bases": _tagged_bases(gene, places, weights)}, listings)

    return tested.each(of_gene)


def assign_folds(families: Integers, seed: int) -> Integers:
    """The fold of each sample. Families, the largest first, go whole to the smallest fold."""
    _, labels, sizes = np.unique(families, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    folds, totals = np.zeros(len(sizes), np.int64), [0] * N_FOLDS
    for family in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        folds[family] = smallest = totals.index(min(totals))
        totals[smallest] += int(sizes[family])
    return folds[labels]


def _held_out(folds: Integers, space: Space) -> list[Flags]:
    """The folds that hold some of these samples, and leave enough to learn from."""
    each = [(folds == fold) & space.present for fold in range(N_FOLDS)]
    return [held for held in each if 0 < held.sum() < space.dimension - 1]


def _train(gene: Association, space: Space) -> tuple[Integers, Floats]:
    """Places in the window, and their weights for each ALT allele."""
    problem = window_problem(gene, gene.prior)
    problem = replace(
        problem,
        space=space,
        degrees_of_freedom=space.dimension,
        response=space.adjust(gene.response),
        lengths=problem.lengths * math.sqrt(space.dimension / gene.space.dimension),
    )
    weights = solve(problem, _SETTINGS).coefficients
    places = np.flatnonzero(weights)
    if not len(places):
        return places, weights[places]

    dosages, weights = dosages_of(gene, places), weights[places]
    spreads = dosages[:, space.present].std(axis=1)
    sizes = np.abs(weights) * spreads
    sizes /= sizes.sum()
    order = np.argsort(-sizes, kind="stable")
    count = min(int(np.cumsum(sizes[order]).searchsorted(1 - _PRUNED_SHARE)) + 1, MAX_VARIANTS)
    kept, dropped = np.sort(order[:count]), order[count:]
    # Those kept take over what the rest predicted, each in proportion to its own weight.
    adjusted = space.adjust(np.vstack([weights[dropped] @ dosages[dropped], dosages[kept]]))
    gram = adjusted[1:] @ adjusted[1:].T
    gram[np.diag_indices(count)] *= 1 + _PRUNED_SHARE / sizes[kept]
    return places[kept], weights[kept] + np.linalg.solve(gram, adjusted[1:] @ adjusted[0])


def _validate(gene: Association, training: list[Space]) -> Row:
    """R² is the share of the held-out error of the null model that the weights remove.

    A fold's error is what its samples add to the sum of squares of the others.
    """
    sums, count = np.zeros((2, 2)), 0
    for space in training:
        places, weights = _train(gene, space)
        rows = np.vstack([gene.response, weights @ dosages_of(gene, places)]) / gene.length
        whole, part = gene.space.adjust(rows), space.adjust(rows)
        sums += whole @ whole.T - part @ part.T
        count += gene.space.dimension - space.dimension
    (baseline, shared), (_, predicted) = sums
    if count < 2 or baseline <= 0 or predicted <= 0:
        return {}
    left = max(baseline * predicted - shared**2, 1e-16 * baseline * predicted)
    pvalue = special.stdtr(count - 1, -shared * math.sqrt((count - 1) / left))
    return {"cv_r2": (2 * shared - predicted) / baseline, "cv_pval": max(float(pvalue), 1e-300)}


def _covariances(gene: Association, places: Integers) -> np.ndarray:
    """For each variant, those of its dosage with its own and with each later one's."""
    matrix = np.atleast_2d(np.cov(dosages_of(gene, places)[:, gene.space.present]))
    rows = np.empty(len(places), object)
    for k, row in enumerate(matrix.astype(np.float32)):
        rows[k] = row[k:]
    return rows


def _tagged_bases(gene: Association, places: Integers, weights: Floats) -> float:
    """The prediction's LD score, less what chance gives, times the distance between variants."""
    prediction = gene.space.adjust(weights / np.abs(weights).max() @ dosages_of(gene, places))
    squares = correlations_with(gene, prediction)[gene.scales > 0] ** 2
    score = np.sum(squares - (1 - squares) / gene.degrees_of_freedom)
    spacing = np.ptp(gene.variants.pos[gene.first : gene.end]) / max(len(squares) - 1, 1)
    return float(max(score, 1) * spacing)
