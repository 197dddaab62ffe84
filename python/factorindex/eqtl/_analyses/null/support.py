"""Whether the genes, taken together, call for a term of the null model."""

import math

import numpy as np

from factorindex._base.types import Flags, Floats
from factorindex.eqtl._analyses.null.hidden import Places
from factorindex.eqtl._analyses.null.kinship import Kinship
from factorindex.eqtl._analyses.null.panel import Residuals
from factorindex.eqtl._analyses.null.relatives import Markers
from factorindex.eqtl._analyses.null.space import Space, reciprocals

# A needless axis or family costs next to nothing, but a dense kinship costs time and power.
_AXIS_Z, _FAMILY_Z, _INFLATION_Z, _SPREAD_Z = 2.0, 3.0, 4.0, 5.0
_LEAST_INFLATION = 0.02
_DISTANT = 3_000_000
_JUDGES = 300
# The deviation of the samples' log variances under which weights would gain nothing.
_LEAST_SPREAD = 0.08


def supported_axes(strengths: Floats, axes: Floats, genes: Floats, space: Space) -> Flags:
    """Which axes hold enough of the genes' variance, and of the variants', to inflate the tests."""
    left = space.adjust(axes)
    shares = np.square(left).sum(axis=1)
    excess = np.square(genes @ left.T).mean(axis=0) / np.maximum(shares, 1e-12) - 1
    inflations = excess * (strengths - 1) * shares / space.dimension
    is_clear = excess > _AXIS_Z * math.sqrt(2 / len(genes))
    return np.asarray(is_clear & (inflations > _LEAST_INFLATION / 4))


def without_cis(genes: Floats, places: Places, markers: Markers, space: Space) -> Floats:
    """Adjusted genes, each without the nearby marker that explains most of it.

    Where the markers are one locus its LD makes axes too, and its eQTLs make the genes vary along
    them. One marker takes most of that away, but little of what ancestry does.
    """
    scales = reciprocals(space.lengths(markers.rows))
    sizes = np.abs(space.pull_back(genes).astype(np.float32) @ markers.rows.T)
    sizes *= scales.astype(np.float32)
    sizes[_are_distant(places, markers.places)] = 0
    best = sizes.argmax(axis=1)
    rows = space.adjust(markers.rows[best]) * (scales[best] * sizes.any(axis=1))[:, None]
    return np.asarray(genes - rows * np.einsum("gn,gn->g", genes, rows)[:, None])


def _are_distant(genes: Places, markers: Places) -> Flags:
    """(genes, markers)."""
    _, codes = np.unique(np.concatenate([genes.chrom, markers.chrom]), return_inverse=True)
    elsewhere = codes[: len(genes.chrom), None] != codes[len(genes.chrom) :]
    pos = genes.pos[:, None]
    return np.asarray(elsewhere | (markers.pos < pos - _DISTANT) | (markers.pos > pos + _DISTANT))


def supports_kinship(kinship: Kinship, residuals: Residuals, space: Space) -> bool:
    """The score test of no heritability, with and without the factors, which can hide it."""

    def forms(rows: Floats) -> Floats:
        rotated = kinship.rotation.multiply(rows, np.ones(rows.shape[1]))
        return np.asarray(np.square(rotated) @ (kinship.values - 1))

    expected = (np.sum(kinship.values - 1) - forms(space.basis).sum()) / space.dimension
    for rows in (residuals.whole, residuals.noise):
        excess = forms(rows) / np.maximum(np.square(rows).sum(axis=1), 1e-12) - expected
        if excess.mean() > _FAMILY_Z * excess.std() / math.sqrt(len(excess)):
            return True
    return False


def inflation(markers: Markers, residuals: Residuals, places: Places, space: Space) -> float:
    """How far the mean χ² of genes with distant variants lies above 1, or 0 if not clearly."""
    step = -(-len(residuals.noise) // _JUDGES)
    genes, chrom, pos = residuals.noise[::step], places.chrom[::step], places.pos[::step]
    genes = genes / np.maximum(np.linalg.norm(genes, axis=1, keepdims=True), 1e-6)
    # Variants and genes are measured in the same space, that which the factors leave.
    whitened = markers.rows @ space.pull_back(residuals.factors).T.astype(np.float32)
    left = space.lengths(markers.rows) ** 2 - np.square(whitened).sum(axis=1)
    squares = np.square(space.pull_back(genes).astype(np.float32) @ markers.rows.T)
    is_distant = _are_distant(Places(chrom, pos), markers.places)
    judged = is_distant.mean(axis=1) > 0.3
    if judged.sum() < 10:
        return 0.0
    dimension = space.dimension - len(residuals.factors)
    excess = (
        dimension * (squares * is_distant)[judged].sum(axis=1) / (is_distant[judged] @ left) - 1
    )
    least = max(_LEAST_INFLATION, _INFLATION_Z * excess.std() / math.sqrt(len(excess)))
    return float(excess.mean()) if excess.mean() > least else 0.0


def sample_deviations(residuals: Residuals, missing: Flags) -> Floats | None:
    """Each sample's noise over the typical, shrunk by its error; None if they are alike."""
    known = residuals.shares > 0.05
    squares, counts = np.square(residuals.noise) * ~missing, (~missing).sum(axis=0)
    known &= (counts >= 10) & (squares.sum(axis=0) > 0)
    if known.sum() < 10:
        return None
    squares, counts = squares[:, known], counts[known]
    means = squares.sum(axis=0) / counts
    logs = np.log(means / residuals.shares[known])
    logs -= logs.mean()
    errors = (np.square(squares / means).sum() / counts.sum() - 1) / counts
    variance = logs.var() - errors.mean()
    if variance < max(_LEAST_SPREAD**2, _SPREAD_Z * errors.mean() * math.sqrt(2 / len(logs))):
        return None
    deviations = np.ones(len(known))
    deviations[known] = np.exp(logs * variance / (variance + errors) / 2)
    return deviations
