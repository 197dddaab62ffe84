"""The genes, made ready once for all the variants."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Flags, Floats, Integers
from factorindex._factors.analysis import factor_analysis, factor_cap
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._analyses.noise import normal_noise, normalized
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.null.space import Singles, Space
from factorindex.eqtl._analyses.trans.factors import LEAST_GENES, principal_axes
from factorindex.eqtl._analyses.transform import inverse_normal
from factorindex.eqtl._inputs.batches import Gene
from factorindex.eqtl._inputs.cohort import MIN_FREE_SAMPLES
from factorindex.eqtl._options import Options

#: A factor that is removed rests on this many genes, or one gene's effect would leak to others.
GENES_FOR_EACH_FACTOR = 50
SLAB = 1024


@dataclass(frozen=True)
class Expression:
    """The genes that can be tested, in order of position."""

    #: Their places among all genes.
    places: Integers
    #: Free of the covariates, in `units`, and 0 where missing.
    values: Singles
    units: Floats
    #: The genes that lack the same samples, and those samples.
    gaps: list[tuple[Integers, Flags]]
    #: The genes of each heritability, and their space.
    levels: list[tuple[Integers, Space]]
    #: For the factor model: in the typical space, at length 1.
    whitened: Singles
    space: Space
    #: (q, n) factors of all the genes, which give the others their numbers, and their shares.
    axes: Floats
    shares: Floats
    #: Whether factors are covariates in the tests of pairs.
    removes_factors: bool


def prepare_expression(
    genes: Sequence[Gene], model: NullModel, options: Options
) -> tuple[Expression, list[str]]:
    """And the status of every gene."""
    space, is_auto = model.space, options.null_model == "auto"
    cap = factor_cap(space.dimension)
    removes = is_auto and len(genes) >= GENES_FOR_EACH_FACTOR
    values, units, status = _residuals(genes, space, options.normalize, cap * removes)
    places = np.flatnonzero(np.array(status) == "ok")
    if not len(places):
        raise ValueError(f"no gene can be tested: the first, {genes[0].name!r}, has {status[0]}")
    if len(places) < len(genes):
        values, units, genes = values[places], units[places], [genes[i] for i in places.tolist()]
    whitened = np.empty_like(values)
    for rows in slabs(np.arange(len(genes))):
        whitened[rows] = normalized(space.adjust(values[rows]))
    count = 1
    if len(genes) > 1:
        count = factor_analysis(whitened.T, n_threads=1).n_factors
    if removes:
        count = min(count, max(len(genes) // GENES_FOR_EACH_FACTOR, 1))
    sizes, axes = principal_axes(whitened)
    sizes, axes = sizes[:count], axes[:count]
    factors = (axes.astype(np.float32) @ whitened.T) @ values if removes else axes[:0]
    if len(genes) >= LEAST_GENES and len(sizes) < len(genes):
        _even_out_samples(whitened, axes, space)

    levels = {space: list(range(len(genes)))}
    if is_auto:
        levels = _normalize_noise(genes, values, factors.astype(np.float64), model, options)
    expression = Expression(
        places=places,
        values=values,
        units=units,
        gaps=[(rows, ~present) for rows, present in _patterns(genes) if not present.all()],
        levels=[(np.sort(rows), own) for own, rows in levels.items()],
        whitened=whitened,
        space=space,
        axes=axes,
        shares=sizes / len(genes),
        removes_factors=removes,
    )
    return expression, status


def slabs(rows: Integers) -> Iterator[Integers]:
    return (rows[first : first + SLAB] for first in range(0, len(rows), SLAB))


def _patterns(genes: Sequence[Gene]) -> Iterator[tuple[Integers, Flags]]:
    """The genes that have the same samples, and those samples."""
    patterns = defaultdict(list)
    for i, gene in enumerate(genes):
        patterns[np.packbits(np.isnan(gene.expression)).tobytes()].append(i)
    return ((np.array(rows), ~np.isnan(genes[rows[0]].expression)) for rows in patterns.values())


def _residuals(
    genes: Sequence[Gene], space: Space, normalize: bool, reserved: int
) -> tuple[Singles, Floats, list[str]]:
    values = np.zeros((len(genes), len(space.present)), np.float32)
    units, status = np.ones(len(genes)), np.full(len(genes), "too few samples", object)
    for shared, present in _patterns(genes):
        if present.sum() <= MIN_FREE_SAMPLES:
            continue
        adjustment = adjust(space.covariates[present])
        needed = MIN_FREE_SAMPLES + (0 if present.all() else reserved)
        if present.sum() - 1 - adjustment.rank < needed:
            continue
        for rows in slabs(shared):
            raw = np.array([genes[i].expression for i in rows])[:, present]
            is_infinite, is_constant = np.isinf(raw).any(axis=1), (raw == raw[:, :1]).all(axis=1)
            raw[is_infinite | is_constant] = np.arange(present.sum())
            raw = inverse_normal(np.ascontiguousarray(raw)) if normalize else raw
            # Scaled first, so that no square overflows.
            sizes = np.abs(raw).max(axis=1)
            raw /= sizes[:, None]
            left = adjustment.residuals(raw)
            spreads = left.std(axis=1)
            is_explained = spreads <= 1e-9 * raw.std(axis=1)
            values[rows[:, None], np.flatnonzero(present)] = (
                left / np.where(is_explained, 1, spreads)[:, None]
            )
            units[rows] = sizes * spreads
            faults = ["infinite expression", "constant expression", "explained by the covariates"]
            status[rows] = np.select([is_infinite, is_constant, is_explained], faults, "ok")
    return values, units, status.tolist()


def _even_out_samples(whitened: Singles, axes: Floats, space: Space) -> None:
    """A sample that is noisy in every gene would be a broad effect of each allele that it has."""
    loadings = whitened @ axes.T
    room = 1 - np.square(space.basis).sum(axis=0) - np.square(axes).sum(axis=0)
    squares = np.einsum("gn,gn->n", whitened, whitened, dtype=np.float64)
    squares -= np.einsum("k,kn->n", np.square(loadings).sum(axis=0), axes**2)
    # Each sample is given one gene's worth of the mean, so that none is scaled up from nothing.
    spare = squares.sum() / room.sum() / len(whitened)
    if not spare > 1e-6 / len(room):
        return
    ratios = (squares.clip(0) + spare) / (room.clip(0) * len(whitened) + 1) / spare
    for rows in slabs(np.arange(len(whitened))):
        common = loadings[rows] @ axes
        own = (whitened[rows] - common) / np.sqrt(ratios)
        whitened[rows] = normalized(common + space.project(own))


def _normalize_noise(
    genes: Sequence[Gene], values: Singles, factors: Floats, model: NullModel, options: Options
) -> dict[Space, list[int]]:
    """Give normal tails to what the factors leave, in place, and sort genes by its heritability."""
    covariates = np.hstack([model.space.covariates, factors.T])
    noise = np.zeros_like(values)
    for shared, present in _patterns(genes):
        adjustment = adjust(covariates[present])
        for rows in slabs(shared):
            cells = rows[:, None], np.flatnonzero(present)
            noise[cells] = adjustment.residuals(values[cells].astype(np.float64))
    # Leverage and a sample's own spread, with the weight of a few genes on their being even.
    squares = np.einsum("gn,gn->n", noise, noise, dtype=np.float64)
    counts = sum(
        (len(rows) * present for rows, present in _patterns(genes)), np.zeros(len(squares))
    )
    deviations = np.sqrt(
        (squares + LEAST_GENES * squares.sum() / counts.sum()) / (counts + LEAST_GENES)
    )
    # Equal values are put in a random order.
    jitter = 1e-6 * np.random.default_rng(options.seed).random(len(squares))
    levels: dict[Space, list[int]] = defaultdict(list)
    for shared, present in _patterns(genes):
        for rows in slabs(shared):
            if options.normalize:
                cells = rows[:, None], np.flatnonzero(present)
                scored = normal_noise(noise[cells] + jitter[present], deviations[present])
                values[cells] += scored - noise[cells]
                noise[cells] = scored
            for i in rows:
                own = genes[i]._replace(expression=noise[i].astype(np.float64))
                levels[model.fit(own, False, hidden=False).space].append(i)
    return levels
