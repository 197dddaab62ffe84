"""The variants that pass the filters, ready to be tested."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.genotypes.base import Block, Dosages
from factorindex.eqtl._options import Options

#: What becomes of a variant. The first reason that applies is the one counted.
FILTER_RESULTS = (
    "never called",
    "call rate too low",
    "constant",
    "minor allele too rare",
    "imputation score too low",
    "explained by the covariates",
    "kept",
)
# Dosages that all lie within half an allele of each other tell no genotypes apart.
_LEAST_RANGE = 0.5
# So that a frequency of exactly 1% passes, whichever allele is counted.
_SLACK = 1e-9


@dataclass(frozen=True)
class Variants:
    """`table` adds af, ma_samples and ma_count to a block's. Missing dosages hold the mean."""

    table: pd.DataFrame
    pos: Integers
    dosages: Dosages
    #: One over the length of each variant without the covariates; negative if ALT is major.
    scales: Floats

    def between(self, start: int, end: int) -> tuple[int, int]:
        return int(self.pos.searchsorted(start)), int(self.pos.searchsorted(end, "right"))


def filter_variants(
    block: Block, basis: Floats, options: Options, threads: int
) -> tuple[Variants, Integers]:
    """The variants kept, and the place in `FILTER_RESULTS` of every variant of the block."""
    n = block.dosages.shape[1]
    summary = _core.summarize_dosages(block.dosages, threads)
    called = summary["called"]
    with np.errstate(invalid="ignore", divide="ignore"):
        af = summary["sum"] / (2 * called)
        # MaCH's score, the variance over that of true genotypes, where the file gives none.
        estimated = (summary["squares"] / called - 4 * af**2) / (2 * af * (1 - af))
    info = block.variants["info"].to_numpy()
    failures = [
        called == 0,
        called < (options.call_rate - _SLACK) * n,
        summary["range"] < _LEAST_RANGE,
        np.minimum(af, 1 - af) < options.maf_threshold - _SLACK,
        (np.where(np.isnan(info), estimated, info) < options.min_info - 1e-6)
        & (options.min_info > 0),
    ]
    filtered = np.select(failures, list(range(len(failures))), FILTER_RESULTS.index("kept"))
    rows = np.flatnonzero(filtered == FILTER_RESULTS.index("kept"))

    gaps = np.flatnonzero(called[rows] < n)
    dosages = block.dosages[rows] if len(gaps) or len(rows) < len(block) else block.dosages
    if len(gaps):
        gapped = dosages[gaps]
        dosages[gaps] = np.where(np.isnan(gapped), 2 * af[rows[gaps], None], gapped)
    lengths = adjusted_lengths(dosages, basis, threads)
    if not lengths.all():
        filtered[rows[lengths == 0]] = FILTER_RESULTS.index("explained by the covariates")
        rows, dosages, lengths = rows[lengths > 0], dosages[lengths > 0], lengths[lengths > 0]

    # tensorQTL's counts of the minor allele, over the samples that were called.
    is_minor, alt_count = af <= 0.5, np.floor(summary["sum_with_alt"] + 1e-4)
    table = block.variants.assign(
        af=af,
        ma_samples=np.where(is_minor, summary["with_alt"], summary["with_ref"]).astype(np.int32),
        ma_count=np.where(is_minor, alt_count, 2 * called - alt_count).astype(np.int32),
    ).iloc[rows]
    scales = np.where(is_minor[rows], 1.0, -1.0) / lengths
    return Variants(table, table["pos"].to_numpy(), dosages, scales), filtered


def adjusted_lengths(dosages: Dosages, basis: Floats, threads: int) -> Floats:
    """The length of each row once the covariates are removed, or 0 if nothing is left of it."""
    if not len(dosages):
        return np.zeros(0)
    columns = np.ascontiguousarray(basis[1:].T)
    measured = _core.measure_design(dosages.T, "genotypes", columns, False, threads)
    spread, deviation = measured["spread"], measured["deviation"]
    return np.where(deviation > 1e-4 * spread, deviation * np.sqrt(dosages.shape[1]), 0.0)


def count_filtered(block: Block, filtered: Integers, counted_from: int) -> Counter[str]:
    """Counts for the log, of the variants from a position on."""
    new = block.variants["pos"].to_numpy() >= counted_from
    counts = Counter(
        dict(
            zip(
                FILTER_RESULTS,
                np.bincount(filtered[new], minlength=len(FILTER_RESULTS)).tolist(),
                strict=True,
            )
        )
    )
    fields = block.variants["field"][new].value_counts()
    return counts + Counter({f"from {field}": int(count) for field, count in fields.items()})
