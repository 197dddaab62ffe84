"""Linear weights that predict a gene's expression, and their cross-validated R²."""

import math
from dataclasses import dataclass, replace

import numpy as np

from factorindex import _core
from factorindex._base.types import Flags, Floats, Integers
from factorindex._stats.adjustment import Adjustment, coordinates, on_rows
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.gene_test import Association
from factorindex.eqtl._analyses.transform import binary_unit, inverse_normal
from factorindex.eqtl._analyses.variants import Variants

N_FOLDS = 5
_CANDIDATES, _EFFECTS, _SWEEPS = 300, 6, 5
# The share of the variance that an effect explains, and its chance; the other half is no effect.
_SIZES = [(0.005, 0.2), (0.02, 0.15), (0.08, 0.1), (0.3, 0.05)]
# The smallest weights, up to this share of the total, are left out.
_PRUNED_SHARE = 0.01


@dataclass(frozen=True)
class Fold:
    """`extension` continues the basis of the training samples to the rest."""

    is_training: Flags
    adjustment: Adjustment
    extension: Floats

    def held_out_residual(self, values: Floats) -> Floats:
        own = values[self.is_training]
        explained = self.extension @ coordinates(self.adjustment.basis, own)
        return np.asarray(values[~self.is_training] - own.mean() - explained)


def prediction_weights(tested: TestedGenes) -> list[Findings]:
    options = tested.options

    def weights_of(gene: Association) -> Findings:
        present, window = gene.space.present, slice(gene.first, gene.end)
        dosages = gene.variants.dosages[window].compress(present, axis=1)
        own = replace(
            gene,
            gene=gene.gene._replace(expression=gene.gene.expression[present]),
            response=gene.response[present] / (unit := binary_unit(gene.response)),
            first=0,
            end=len(dosages),
        )
        variants = replace(gene.variants, dosages=dosages, scales=gene.scales)
        basis = on_rows(gene.space.covariates, present).rows
        trainer = Trainer(variants, basis, options.normalize, options.seed)
        places, weights, cv_r2 = trainer.train(own)
        places, weights = gene.first + places, weights * unit
        return Findings({"cv_r2": cv_r2}, {"weights": Listing(places, {"weight": weights})})

    return tested.each(weights_of)


def assign_folds(n: int, seed: int) -> Integers:
    """The fold of each sample, in the order of their IDs."""
    return np.random.default_rng(seed).permutation(n) % N_FOLDS


class Trainer:
    """Trains the weights of genes that share their samples and covariates."""

    def __init__(self, variants: Variants, basis: Floats, normalize: bool, seed: int) -> None:
        self._variants, self._normalize = variants, normalize
        labels = assign_folds(basis.shape[1], seed)
        self._whole = _make_fold(basis, labels >= 0)
        self._folds = [_make_fold(basis, labels != label) for label in range(N_FOLDS)]

    def train(self, found: Association) -> tuple[Integers, Floats, float | None]:
        """Places among the variants, their weights for each ALT allele, and the held-out R².

        R² is the share of the error of the covariates alone that the weights remove.
        """
        # Only exact powers of two tell the response from the raw expression, if it is not ranked.
        raw, unit = found.gene.expression, 1.0
        if not self._normalize:
            raw, unit = found.response, 1.0
        error = baseline = 0.0
        for fold in self._folds:
            response = self._response(raw, fold)
            places, weights = self._fit(found, response, fold)
            predicted = weights @ self._variants.dosages[places].astype(np.float64)
            error += math.fsum(fold.held_out_residual(response - predicted) ** 2)
            baseline += math.fsum(fold.held_out_residual(response) ** 2)
        places, weights = self._fit(found, found.response, self._whole)
        return places, unit * weights, 1 - error / baseline if baseline > 0 else None

    def _response(self, raw: Floats, fold: Fold) -> Floats:
        """Normal scores among the training samples, on whose curve the others are then placed."""
        if not self._normalize:
            return raw
        values, first = np.unique(raw[fold.is_training], return_index=True)
        scores = inverse_normal(raw[None, fold.is_training])[0, first]
        return np.asarray(np.interp(raw, values, scores))

    def _fit(self, found: Association, response: Floats, fold: Fold) -> tuple[Integers, Floats]:
        residual = fold.adjustment.residuals(response[fold.is_training])
        window = slice(found.first, found.end)
        chosen, weights, standard = _core.train_weights(
            (self._variants.dosages[window], self._variants.scales[window], found.prior),
            (np.flatnonzero(fold.is_training).astype(np.uintp), fold.adjustment.rows, residual),
            (_CANDIDATES, _EFFECTS, _SWEEPS, _SIZES),
        )
        sizes = np.sort(np.abs(standard))
        least = sizes[np.cumsum(sizes).searchsorted(_PRUNED_SHARE * sizes.sum())]
        kept = (np.abs(standard) >= least) & (weights != 0)
        return found.first + chosen[kept].astype(np.int64), weights[kept]


def _make_fold(basis: Floats, is_training: Flags) -> Fold:
    covariates = np.ascontiguousarray(basis[1:].T)
    own = on_rows(covariates, is_training)
    return Fold(is_training, own, own.extend(covariates[~is_training]))
