"""Learning the null model, one term at a time."""

from dataclasses import dataclass, replace

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._analyses.null import relatives, support
from factorindex.eqtl._analyses.null.covariate_factors import CovariateFactors
from factorindex.eqtl._analyses.null.heritability import LEVELS, Heritabilities
from factorindex.eqtl._analyses.null.hidden import HiddenFactors
from factorindex.eqtl._analyses.null.kinship import Kinship, connect, groups_of
from factorindex.eqtl._analyses.null.model import Discoveries, NullModel
from factorindex.eqtl._analyses.null.panel import FEWEST_GENES, Panel, Residuals
from factorindex.eqtl._analyses.null.relatives import Markers, Pairs
from factorindex.eqtl._analyses.null.space import Space
from factorindex.eqtl._inputs.kinship import GivenKinship

# With fewer degrees of freedom, nothing can be learned of the samples.
_LEAST_DIMENSION = 20
# Rounding and missing calls leave a true kinship with eigenvalues a little under 0.
_NEGATIVE = -0.02
_SPREAD_ROUNDS = 3


@dataclass
class _Draft:
    """A model as far as it is learned, and what the genes look like under it."""

    panel: Panel
    covariates: Floats
    space: Space
    residuals: Residuals
    families: Integers
    found: Discoveries

    def change(self, space: Space) -> None:
        self.space, self.residuals = space, self.panel.residuals(space)

    def note(self, sentence: str, **facts: str | int) -> None:
        summary = (*self.found.summary, sentence)
        self.found = replace(self.found, summary=summary, **facts)  # type: ignore[arg-type]

    def set_kinship(self, kinship: Kinship) -> None:
        space = replace(self.space, kinship=kinship, heritability=0.0)
        # The factors would hide the heritability of what they leave.
        factors = self.space.unwhiten(self.residuals.factors).T
        levels = Heritabilities.of(space.with_covariates(factors))
        likelihoods = levels.log_likelihoods(self.residuals.scores)
        self.change(replace(space, heritability=float(LEVELS[likelihoods.sum(axis=1).argmax()])))


def can_learn(panel: Panel, space: Space) -> bool:
    return len(panel) >= FEWEST_GENES and space.dimension >= _LEAST_DIMENSION


def learn(
    covariates: Floats,
    panel: Panel,
    markers: Markers | None,
    kinship: GivenKinship | None,
    donors: Integers | None,
) -> NullModel:
    """`donors` labels the samples. What is given is used, whatever the genes say of it."""
    space, n = Space.plain(covariates), len(covariates)
    draft = _Draft(
        panel, covariates, space, panel.residuals(space), np.arange(n), Discoveries("auto", ())
    )
    is_learnable = can_learn(panel, space)
    if donors is not None and np.unique(donors).size == n:
        donors = None
    if kinship is not None:
        _take_kinship(draft, kinship, donors)
    else:
        _find_relatives(draft, markers if is_learnable else None, donors)
    if not is_learnable:
        draft.note("Too few genes or samples to learn more from")
        return NullModel(draft.space, draft.families, discoveries=draft.found)

    _find_spread(draft)
    if markers and kinship is None:
        _find_distant_relatives(draft, markers, donors)
    space, residuals = draft.space, draft.residuals
    hidden = HiddenFactors.learn(residuals.whole, panel.places, space.dimension)
    if hidden:
        draft.note(
            f"Hidden factors: about {hidden.count}, "
            f"which remove {hidden.gain:.0%} of a typical gene's noise"
        )
    factors = None
    if markers:
        factors = CovariateFactors.learn(
            space, draft.covariates, residuals.scores, residuals.deviations, markers.rows
        )
    if factors:
        draft.note(
            f"Covariates that are factors of expression: {len(factors)}; "
            "the gene test weights them by their strength"
        )
    if not draft.found.summary:
        draft.note("Least squares: no relatives, ancestry, unequal spread or hidden factors found")
    return NullModel(space, draft.families, hidden, factors, discoveries=draft.found)


def _take_kinship(draft: _Draft, given: GivenKinship, donors: Integers | None) -> None:
    n = len(draft.families)
    labels = relatives.join(np.arange(n), donors)
    for start, slab in given.slabs():
        rows, columns = np.nonzero(slab)
        labels = relatives.join(labels, connect(n, start + rows, start + columns))
    if (largest := np.bincount(labels).max()) > relatives.MAX_GIVEN_BLOCK:
        raise ValueError(
            f"{given.source} joins {largest:,} samples into one block, above the limit of "
            f"{relatives.MAX_GIVEN_BLOCK:,}; give a sparse matrix, or leave it to be learned"
        )
    blocks = [(members, given.block(members)) for members in groups_of(labels)]
    kinship = Kinship.from_blocks(n, blocks)
    if (least := kinship.values.min()) < _NEGATIVE and not given.is_thresholded:
        raise ValueError(
            f"{given.source} is not positive semi-definite: with its diagonal scaled to a mean of "
            f"1, it has an eigenvalue of {least:.3g}. Make it from the genotypes with "
            "plink2 --make-rel, gcta --make-grm or gemma -gk, or leave it to be learned"
        )
    if donors is not None:
        kinship = Kinship.from_blocks(
            n, [(i, relatives.with_donors(k, i, donors)) for i, k in blocks]
        )
    draft.set_kinship(kinship.clipped())
    draft.note(f"Kinship: as given in {given.source}", kinship="given")
    _note_families(draft, Pairs.above(given.slabs(), relatives.CLOSE), donors)


def _find_relatives(draft: _Draft, markers: Markers | None, donors: Integers | None) -> None:
    n, samples = len(draft.families), None
    labels, pairs = np.arange(n), Pairs(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    if markers:
        strengths, axes = markers.ancestry()
        _add_ancestry(draft, markers, strengths, axes)
        samples = markers.samples(axes)
        close, least = relatives.close_pairs(samples)
        found = close.labels(n, least, relatives.MAX_LEARNED_BLOCK)
        if (found != labels).any():
            kinship = relatives.family_kinship(samples, found, None)
            if support.supports_kinship(kinship, draft.residuals, draft.space):
                labels, pairs = found, close
            else:
                count = np.count_nonzero(np.bincount(found)[found] > 1)
                draft.note(f"{count:,} samples look related, but not in their expression")
    if donors is None and not len(pairs.values):
        return
    if donors is not None:
        if np.bincount(relatives.join(labels, donors)).max() > relatives.MAX_GIVEN_BLOCK:
            raise ValueError(
                f"the donors join more than {relatives.MAX_GIVEN_BLOCK:,} samples into one block; "
                "give so large a grouping as a covariate"
            )
        likeness = samples if len(pairs.values) else None
        kinship = relatives.family_kinship(likeness, relatives.join(labels, donors), donors)
    draft.set_kinship(kinship)
    draft.found = replace(draft.found, kinship="families")
    _note_families(draft, pairs, donors)


def _add_ancestry(draft: _Draft, markers: Markers, strengths: Floats, axes: Floats) -> None:
    genes, space = draft.residuals.whole, draft.space
    if (is_kept := support.supported_axes(strengths, axes, genes, space)).any():
        genes = support.without_cis(genes, draft.panel.places, markers, space)
        is_kept &= support.supported_axes(strengths, axes, genes, space)
    kept = axes[is_kept]
    if len(kept) and draft.space.dimension - len(kept) >= _LEAST_DIMENSION:
        draft.covariates = np.column_stack([draft.covariates, kept.T])
        draft.change(draft.space.with_covariates(kept.T))
        sentence = (
            f"Ancestry: {len(kept)} principal components of the genotypes join the covariates"
        )
        draft.note(sentence, ancestry_components=len(kept))


def _note_families(draft: _Draft, pairs: Pairs, donors: Integers | None) -> None:
    n = len(draft.families)
    # Folds need several families, so a web of relatives is cut at its weakest links.
    draft.families = relatives.join(pairs.labels(n, relatives.CLOSE, max(n // 8, 2)), donors)
    repeats = n - np.unique(relatives.join(pairs.labels(n, relatives.SAME_DONOR), donors)).size
    sizes = np.bincount(draft.families)
    draft.note(
        f"Relatives: {sizes[sizes > 1].sum():,} samples in {np.sum(sizes > 1):,} families"
        + f", of which {repeats:,} repeat another's donor" * bool(repeats)
        + f"; a typical gene's heritability is {draft.space.heritability:.2f}",
        repeated_samples=repeats,
    )


def _find_spread(draft: _Draft) -> None:
    # Adjustment mixes the samples' noise, so one round finds only part of a difference.
    for _ in range(_SPREAD_ROUNDS):
        deviations = support.sample_deviations(draft.residuals, draft.panel.missing)
        if deviations is None:
            break
        draft.change(draft.space.rescaled(deviations))
    if (ratio := draft.space.weights.max() / draft.space.weights.min()) > 1:
        draft.note(f"Spread: the noisiest sample has {ratio:.1f} times the noise of the quietest")


def _find_distant_relatives(draft: _Draft, markers: Markers, donors: Integers | None) -> None:
    """Where families and ancestry still leave distant variants inflated, use every pair."""
    n = len(draft.families)
    if n > relatives.MAX_LEARNED_BLOCK:
        return
    excess = support.inflation(markers, draft.residuals, draft.panel.places, draft.space)
    if excess:
        matrix = (markers.rows.T @ markers.rows).astype(np.float64)
        block = relatives.with_donors(matrix, np.arange(n), donors)
        draft.set_kinship(Kinship.from_blocks(n, [(np.arange(n), block)]).clipped())
        sentence = f"Kinship: of every pair, as distant variants were still {excess:.0%} inflated"
        draft.note(sentence, kinship="dense")
