"""Which variants cause an eGene's signals: credible sets, from a sum of single effects."""

from dataclasses import dataclass

import numpy as np

from factorindex._base.types import Floats, Integers
from factorindex._stats.single_effects import Posterior, Problem, Settings, detectable_sizes, solve
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.findings import Findings, Listing, TestedGenes
from factorindex.eqtl._analyses.null.space import reciprocals
from factorindex.eqtl._analyses.partners import allow_for_partner
from factorindex.eqtl._analyses.signals import independent, signal_columns, unit_rows

MAX_EFFECTS = 10
COVERAGE = 0.95
#: The least |r| between any two variants of a set.
PURITY = 0.5
LBF_COLUMNS = [f"lbf_variable{k + 1}" for k in range(MAX_EFFECTS)]
# Correlations from single-precision dosages agree to about this.
_ROUNDING = 1e-6
_BLOCK = 48


@dataclass(frozen=True)
class CredibleSet:
    effect: int
    #: Places in the gene's window, the likeliest first.
    members: Integers
    least_r2: float


def fine_map(tested: TestedGenes) -> list[Findings]:
    def of_gene(gene: Association) -> Findings:
        return fine_map_gene(gene, tested.options.lbf) if tested.may_be_egene(gene) else Findings()

    return tested.each(of_gene)


def fine_map_gene(gene: Association, lbf: bool) -> Findings:
    copies = _label_copies(gene)
    # No data can tell copies apart, so a distance should not seem to.
    prior = (np.bincount(copies, gene.prior) / np.bincount(copies))[copies]
    settings = Settings(detectable_sizes(gene.space.dimension, 1.0), MAX_EFFECTS)
    posterior = solve(window_problem(gene, prior), settings)
    order = [int(k) for k in np.argsort(-posterior.evidence) if posterior.evidence[k] > 0]
    strong = [k for k in order if posterior.evidence[k] > settings.weak_evidence]
    leads = posterior.probabilities[strong].argmax(axis=1)
    for i, k in enumerate(strong):
        own, others = posterior.probabilities[k], np.delete(leads, i)
        own[:] = allow_for_partner(gene, own, others, prior, copies)
    sets = _distinct([_credible_set(gene, posterior, k, copies) for k in order], gene)

    listings = _list_sets(gene, posterior, sets) if sets else {}
    if lbf:
        first = [each.effect for each in sets]
        factors = posterior.log_bayes_factors[first + [k for k in order if k not in first]]
        listings["lbf"] = _list_factors(gene, factors)
    status = "capped" if len(posterior.evidence) == MAX_EFFECTS else "ok"
    return Findings({"n_signals": len(sets), "finemap": status}, listings)


def window_problem(gene: Association, prior: Floats) -> Problem:
    """The regression of a gene's residual, at length one, on its whole window."""
    return Problem(
        variables=gene.variants.dosages[gene.first : gene.end],
        space=gene.space,
        degrees_of_freedom=gene.space.dimension,
        response=gene.residual,
        lengths=reciprocals(gene.scales),
        prior=prior,
    )


def _label_copies(gene: Association) -> Integers:
    """Copies of a variant, by either allele, have its length and the size of its correlation."""
    strength = np.abs(gene.correlations)
    order = np.argsort(strength)
    scales = gene.scales[order]
    differs = (np.diff(strength[order]) > _ROUNDING) | (
        np.abs(np.diff(scales)) > 10 * _ROUNDING * scales[1:]
    )
    labels = np.zeros(len(order), np.int64)
    labels[order[1:]] = np.cumsum(differs)
    return labels


def _credible_set(
    gene: Association, posterior: Posterior, effect: int, copies: Integers
) -> CredibleSet | None:
    """The likeliest variants that hold the effect and are in LD, each with all its copies."""
    chances = np.asarray(np.bincount(copies, posterior.probabilities[effect]), float)
    each = chances / np.bincount(copies)
    # All the less likely variants together hold under 0.1%, so they need no sorting.
    likely = np.flatnonzero(each > 1e-3 / len(copies))
    likely = likely[np.argsort(-each[likely], kind="stable")]
    example = np.empty(len(each), np.int64)
    example[copies] = np.arange(len(copies))
    if (found := _pure_choice(gene, example[likely], chances[likely])) is None:
        return None
    is_chosen = np.zeros(len(each), bool)
    is_chosen[likely[found[0]]] = True
    members = np.flatnonzero(is_chosen[copies])
    members = members[np.lexsort([-gene.prior[members], -each[copies[members]]])]
    return CredibleSet(effect, members, found[1] ** 2)


def _pure_choice(
    gene: Association, places: Integers, chances: Floats
) -> tuple[list[int], float] | None:
    """Take variants in turn until they reach the coverage, and give their least |r| too.

    One that is not in LD with all those taken is passed over, so a stray does not spoil a set.
    """
    taken: list[int] = []
    rows, least, first = np.zeros((0, len(gene.residual))), 1.0, 0
    needed, spare = COVERAGE, chances.sum() - COVERAGE
    while first < len(places):
        enough = int(np.cumsum(chances[first:]).searchsorted(needed)) + 1
        block = unit_rows(gene, places[first : first + min(enough + 4, _BLOCK)])
        within, lowest = np.abs(block @ block.T), np.abs(rows @ block.T).min(axis=0, initial=1)
        before = len(taken)
        for k, chance in enumerate(chances[first : first + len(block)].tolist()):
            if lowest[k] < PURITY:
                if (spare := spare - chance) < 0:
                    return None
                continue
            taken.append(first + k)
            least, lowest = min(least, float(lowest[k])), np.minimum(lowest, within[k])
            if (needed := needed - chance) <= 0:
                return taken, least
        rows = np.vstack([rows, block[np.array(taken[before:], int) - first]])
        first += len(block)
    return None


def _distinct(candidates: list[CredibleSet | None], gene: Association) -> list[CredibleSet]:
    """Leave out a set that repeats a stronger one, or whose lead the others' leads explain."""
    sets: list[CredibleSet] = []
    for new in filter(None, candidates):
        if any(new.members[0] in old.members or old.members[0] in new.members for old in sets):
            continue
        if not sets or independent(gene, np.array([each.members[0] for each in [*sets, new]])):
            sets.append(new)
    return sets


def _list_factors(gene: Association, factors: Floats) -> Listing:
    rows = np.flatnonzero(gene.scales)
    padded = np.pad(factors[:, rows], [(0, MAX_EFFECTS - len(factors)), (0, 0)])
    # The variants are spelled once the eGenes are known.
    columns = dict(zip(LBF_COLUMNS, padded, strict=True)) | {"variant": np.full(len(rows), None)}
    return Listing(gene.first + rows, columns)


def _list_sets(
    gene: Association, posterior: Posterior, sets: list[CredibleSet]
) -> dict[str, Listing]:
    sizes, inclusion = np.array([len(each.members) for each in sets]), posterior.inclusion
    shared = {
        "cs_id": np.arange(1, len(sets) + 1),
        "cs_size": sizes,
        "cs_min_r2": np.array([each.least_r2 for each in sets]),
    }
    members = np.concatenate([each.members for each in sets])
    leads = np.array([each.members[0] for each in sets])
    fits = gene.regressions(members)
    of_members = {name: values.repeat(sizes) for name, values in shared.items()}
    of_members |= {"pip": inclusion[members], "z": fits.slopes / fits.slopes_se}
    of_members["log10_pval_nominal"] = fits.log10_pvalues
    of_leads = shared | {"rank": shared["cs_id"], "pip": inclusion[leads]}
    return {
        "credible_sets": Listing(gene.first + members, of_members),
        "signals": Listing(gene.first + leads, of_leads | signal_columns(gene, leads)),
    }
