"""The variants that pass the filters, ready to be tested."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
    #: One over the length of each variant under the null model, at a typical heritability.
    scales: Floats

    @functools.cached_property
    def counts(self) -> dict[str, NDArray[Any]]:
        return {name: self.table[name].to_numpy() for name in ("af", "ma_samples", "ma_count")}

    @functools.cached_property
    def skewness(self) -> Floats:
        return np.asarray(_core.dosage_shapes(self.dosages)[0])

    def between(self, start: int, end: int) -> tuple[int, int]:
        return int(self.pos.searchsorted(start)), int(self.pos.searchsorted(end, "right"))


def filter_variants(
    block: Block, lengths_of: Callable[[Dosages, int], Floats], options: Options, threads: int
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
    lengths = lengths_of(dosages, threads)
    if not lengths.all():
        filtered[rows[lengths == 0]] = FILTER_RESULTS.index("explained by the covariates")
        rows, dosages, lengths = rows[lengths > 0], dosages[lengths > 0], lengths[lengths > 0]

    table = block.variants.assign(**count_alleles(summary)).iloc[rows]
    return Variants(table, table["pos"].to_numpy(), dosages, 1 / lengths), filtered


def count_alleles(summary: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """tensorQTL's frequency and counts of the minor allele, over the samples that were called."""
    called = summary["called"]
    with np.errstate(invalid="ignore"):
        af = summary["sum"] / (2 * called)
    is_minor, alt_count = af <= 0.5, np.floor(summary["sum_with_alt"] + 1e-4)
    carriers = np.where(is_minor, summary["with_alt"], summary["with_ref"])
    copies = np.where(is_minor, alt_count, 2 * called - alt_count)
    return {"af": af, "ma_samples": carriers.astype(np.int32), "ma_count": copies.astype(np.int32)}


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
