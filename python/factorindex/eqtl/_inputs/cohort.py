"""The samples that every input has, matched by ID, and their covariates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from factorindex._base.messages import log, some
from factorindex._base.types import Floats, Integers
from factorindex._stats.adjustment import adjust
from factorindex.eqtl._inputs.covariates import Covariates

#: The fewest samples beyond the intercept and the covariates.
MIN_FREE_SAMPLES = 5
MAX_SAMPLES = 200_000
_NAMES_LOGGED = 30


@dataclass(frozen=True)
class Cohort:
    """Samples in the order of their IDs, so that no file's order affects a result."""

    samples: list[str]
    #: The IDs in the genotypes, whose letter case is the one kept.
    genotyped: Sequence[str]
    covariate_names: list[str]
    covariates: Floats
    basis: Floats

    def places(self, samples: Sequence[str]) -> Integers:
        """Where the cohort's samples stand in `samples`."""
        place = {sample: i for i, sample in enumerate(_spelled_as(self.genotyped, samples))}
        return np.array([place[sample] for sample in self.samples], dtype=np.int64)


def match_samples(
    inputs: Sequence[tuple[str, Sequence[str]]], covariates: Covariates | None
) -> Cohort:
    """`inputs` are the names and sample IDs of the genotypes and of the expression."""
    genotyped = inputs[0][1]
    if covariates:
        inputs = [*inputs, (covariates.source, covariates.listed)]
    inputs = [(source, _spelled_as(genotyped, samples)) for source, samples in inputs]
    if covariates:
        spelling = dict(zip(covariates.listed, inputs[-1][1], strict=True))
        covariates = replace(covariates, samples=[spelling[name] for name in covariates.samples])
    shared = set(inputs[0][1]).intersection(*(samples for _, samples in inputs))
    _refuse_respelled(inputs)
    if not shared:
        listed = "; ".join(f"{source} has {some(samples, 3)}" for source, samples in inputs)
        raise ValueError(f"no sample is in every input: {listed}. IDs are matched as text")
    if len(shared) > MAX_SAMPLES:
        raise ValueError(
            f"{len(shared):,} samples are in every input, above the limit of {MAX_SAMPLES:,}; "
            "keep a part of them in the expression"
        )
    for source, samples in inputs:
        log.info(f"Samples in {source}: {len(samples):,}")
        if others := [sample for sample in samples if sample not in shared]:
            log.info(
                f"  {len(others):,} dropped, not in every input: {some(others, _NAMES_LOGGED)}"
            )

    columns: list[tuple[str, Floats]] = []
    if covariates:
        shared -= _incomplete(covariates, shared)
        place = {sample: i for i, sample in enumerate(covariates.samples)}
        used = [place[sample] for sample in sorted(shared)]
        columns = [column for each in covariates.covariates for column in each.columns(used)]
        columns.sort(key=lambda column: (column[0], column[1].tobytes()))
    n, names = len(shared), [name for name, _ in columns]
    matrix = np.array([values for _, values in columns]).reshape(len(columns), n).T
    adjustment = adjust(matrix) if n > MIN_FREE_SAMPLES else None
    basis = adjustment.rows if adjustment else np.ones((1, n))
    if n - len(basis) < MIN_FREE_SAMPLES:
        raise ValueError(
            f"{n} samples are in every input, but {len(basis) - 1} independent covariates need at "
            f"least {len(basis) + MIN_FREE_SAMPLES}; add samples or drop covariates"
        )
    log.info(f"Samples used: {n:,}")
    log.info(f"Covariates: {len(names)} columns, of rank {len(basis) - 1}, and an intercept")
    if adjustment and adjustment.spare:
        spare = some([names[j] for j in adjustment.spare], _NAMES_LOGGED)
        log.info(f"  dropped, constant or implied by the others: {spare}")
    return Cohort(sorted(shared), genotyped, names, matrix, basis)


def _spelled_as(reference: Sequence[str], samples: Sequence[str]) -> list[str]:
    """Take the letter case of `reference`, unless case tells any IDs apart."""
    spelling = {sample.lower(): sample for sample in reference}
    if len(spelling) < len(reference) or len(set(map(str.lower, samples))) < len(samples):
        return list(samples)
    return [spelling.get(sample.lower(), sample) for sample in samples]


def _incomplete(covariates: Covariates, shared: set[str]) -> set[str]:
    dropped: set[str] = set()
    for covariate in covariates.covariates:
        lacking = shared & {
            covariates.samples[i] for i in np.flatnonzero(np.isnan(covariate.values))
        }
        if lacking == shared:
            raise ValueError(
                f"{covariates.source}: the covariate {covariate.name!r} is missing in every "
                "sample; remove it or fill it in"
            )
        if lacking:
            log.warning(
                f"Samples dropped for a missing value of the covariate {covariate.name!r}: "
                f"{len(lacking):,} ({some(sorted(lacking), _NAMES_LOGGED)})"
            )
        dropped |= lacking
    return dropped


def _refuse_respelled(inputs: Sequence[tuple[str, Sequence[str]]]) -> None:
    """R and spreadsheets change some IDs and not others, which would drop just those samples."""

    def loose(sample: str) -> str:
        return re.sub(r"^x?0*(?=\d)", "", re.sub(r"\W", ".", sample.lower()))

    first_source, first = inputs[0]
    for source, samples in inputs[1:]:
        unmatched = {loose(sample): sample for sample in set(first).difference(samples)}
        for sample in sorted(set(samples).difference(first)):
            if loose(sample) in unmatched:
                raise ValueError(
                    f"{source} has the sample {sample!r} where {first_source} has "
                    f"{unmatched[loose(sample)]!r}. IDs are matched as text, so spell them alike "
                    "(in R, read with check.names = FALSE; in a spreadsheet, keep IDs as text), "
                    "or remove one if they are different samples"
                )
