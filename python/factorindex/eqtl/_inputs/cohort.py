"""The samples that every input has, matched by ID, and their covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorindex._base.messages import log, some
from factorindex._base.types import Floats, Integers
from factorindex._factors.design import MAX_COVARIATES
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._inputs.covariates import Covariates
from factorindex.eqtl._inputs.samples import Roster

#: The fewest samples beyond the intercept and the covariates.
MIN_FREE_SAMPLES = 5
MAX_SAMPLES = 200_000
_NAMES_LOGGED = 30


@dataclass(frozen=True)
class Cohort:
    """Samples in the order of their IDs, so that no file's order affects a result."""

    samples: list[str]
    genotyped: Roster
    covariate_names: list[str]
    covariates: Floats
    basis: Floats
    #: How many samples and covariates were left out, by reason.
    dropped: dict[str, int]

    def find(self, ids: Sequence[str], source: str) -> Integers:
        """Where the cohort's samples stand in `ids`, or −1."""
        places = {place: i for i, place in enumerate(self.genotyped.find(ids, source).tolist())}
        own = self.genotyped.find(self.samples, source).tolist()
        return np.array([places.get(place, -1) for place in own], dtype=np.int64)

    def places(self, ids: Sequence[str], source: str = "an input") -> Integers:
        """Where the cohort's samples stand in `ids`, which must have them all."""
        places = self.find(ids, source)
        if lacking := [self.samples[i] for i in np.flatnonzero(places < 0)]:
            raise ValueError(
                f"{source} lacks {len(lacking):,} of the {len(places):,} samples: {some(lacking)}; "
                f"it has {some(ids, 3)}. IDs are matched as text"
            )
        return places


def match_samples(
    inputs: Sequence[tuple[str, Sequence[str]]], *tables: Covariates | None
) -> Cohort:
    """`inputs` are the names and sample IDs of the genotypes and then of the expression.

    The columns of all `tables` become the cohort's covariates.
    """
    genotyped = Roster.of(inputs[0][1])
    given = [table for table in tables if table]
    inputs = [*inputs, *((table.source, table.listed) for table in given)]
    samples = _shared(inputs, genotyped)
    dropped = {
        f"samples of the {role}, not in every input": len(ids) - len(samples)
        for role, (_, ids) in zip(["genotypes", "expression"], inputs, strict=False)
    }
    incomplete = {sample for table in given for sample in _incomplete(table, samples)}
    samples = [sample for sample in samples if sample not in incomplete]
    covariates = [each for table in given for each in table.of(samples)]
    if (count := sum(max(len(x.levels or ()) - 1, 1) for x in covariates)) > MAX_COVARIATES:
        raise ValueError(
            f"the covariates have {count:,} columns once text is dummy-coded, above the limit of "
            f"{MAX_COVARIATES:,}; drop some"
        )
    columns = [column for each in covariates for column in each.columns()]
    columns.sort(key=lambda column: (column[0], column[1].tobytes()))

    n, names = len(samples), [name for name, _ in columns]
    matrix = np.array([values for _, values in columns]).reshape(len(columns), n).T
    adjustment = adjust(matrix) if n > MIN_FREE_SAMPLES else None
    rank = adjustment.rank if adjustment else 0
    if adjustment is None or n - 1 - rank < MIN_FREE_SAMPLES:
        raise ValueError(
            f"{n} samples are in every input, but {rank} independent covariates need at least "
            f"{rank + 1 + MIN_FREE_SAMPLES}; add samples or drop covariates"
        )
    log.info(f"Samples used: {n:,}")
    log.info(f"Covariates: {len(names)} columns, of rank {rank}, and an intercept")
    if adjustment.spare:
        spare = some([names[j] for j in adjustment.spare], _NAMES_LOGGED)
        log.info(f"  dropped, constant or implied by the others: {spare}")
    dropped["samples with a missing covariate"] = len(incomplete)
    dropped["covariates, constant or implied by the others"] = len(adjustment.spare)
    counts = {reason: count for reason, count in dropped.items() if count}
    return Cohort(samples, genotyped, names, matrix, adjustment.rows, counts)


def _shared(inputs: Sequence[tuple[str, Sequence[str]]], genotyped: Roster) -> list[str]:
    """The samples of every input, in order, and without any family ID that only some give."""
    found = [genotyped.find(ids, source, inputs[0][0]).tolist() for source, ids in inputs]
    shared = set(found[0]).intersection(*found)
    listed = "; ".join(f"{source} has {some(ids, 3)}" for source, ids in inputs)
    if not shared:
        raise ValueError(f"no sample is in every input: {listed}. IDs are matched as text")
    if len(shared) > MAX_SAMPLES:
        raise ValueError(
            f"{len(shared):,} samples are in every input, above the limit of {MAX_SAMPLES:,}; "
            "keep a part of them in the expression"
        )
    dropped = [
        (source, [name for name, place in zip(ids, places, strict=True) if place not in shared])
        for (source, ids), places in zip(inputs, found, strict=True)
    ]
    if all(len(others) > len(shared) for _, others in dropped):
        lost = "; ".join(f"{len(x):,} of {source}, such as {some(x, 3)}" for source, x in dropped)
        raise ValueError(
            f"only {len(shared):,} samples are in every input, and most of each are unmatched: "
            f"{lost}. Spell the IDs alike or, if this is meant, keep just those in the expression"
        )
    for k, (source, others) in enumerate(dropped):
        log.info(f"Samples in {source}: {len(others) + len(shared):,}")
        if others:
            text = f"{len(others):,} dropped, not in every input: {some(others, _NAMES_LOGGED)}"
            is_costly = k == 1 and len(others) > len(shared)
            log.warning(f"{source}: {text}") if is_costly else log.info(f"  {text}")
    spelled = dict(zip(found[1], inputs[1][1], strict=True))
    return sorted(min(genotyped[place], spelled[place], key=len) for place in shared)


def _incomplete(table: Covariates, samples: list[str]) -> set[str]:
    dropped: set[str] = set()
    for covariate in table.of(samples):
        lacking = pd.Index(samples)[np.isnan(covariate.values)]
        what = f"the {table.kind} {covariate.name!r}"
        if len(lacking) == len(samples):
            raise ValueError(
                f"{table.source}: {what} is missing in every sample; remove it or fill it in"
            )
        if 2 * len(lacking) > len(samples):
            raise ValueError(
                f"{table.source}: {what} is missing in {len(lacking):,} of {len(samples):,} "
                "samples; remove it, fill it in, or remove those samples from the table"
            )
        if len(lacking):
            log.warning(
                f"Samples dropped for a missing value of {what}: {len(lacking):,} "
                f"({some(lacking, _NAMES_LOGGED)})"
            )
        dropped.update(lacking)
    return dropped
