"""Each eGene's pictures as one line of JSON, small enough that the page can hold them all."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from factorindex._base.types import Floats
from factorindex.eqtl._analyses.loci import QUANTILES, ld_class, thin
from factorindex.eqtl._outputs.saved import SavedScan
from factorindex.eqtl.report._sections import text

Columns: TypeAlias = dict[str, NDArray[Any]]

# What a gene gets however many there are.
_LEAST_BYTES = 700
# A number from 0 to 4095 is two of these.
_DIGITS = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8
)
_FACTS = [
    *("phenotype_start", "phenotype_end", "pos", "ref", "alt"),
    *("log10_pval_nominal", "pval_nominal_threshold"),
]
_SIGNAL = ["cs_size", "cs_min_r2", "slope", "slope_se", "pval", "log2_afc", "log2_afc_se"]


def locus_lines(scan: SavedScan, genes: pd.DataFrame, room: int) -> list[str]:
    """A line for each of `genes`, empty if it has no locus. Together they fit in about `room`."""
    boxes = dict(_by_gene(scan, "by_genotype", ["genotype", "n", *QUANTILES]))
    signals = dict(_by_gene(scan, "signals", _SIGNAL))
    members = ["cs_id", "variant_id", "pos", "pip", "log10_pval_nominal"]
    sets = dict(_by_gene(scan, "credible_sets", members))
    facts = genes.set_index("phenotype_id")[_FACTS].to_dict("index")
    lines, left = {}, len(boxes)
    for name, points in _by_gene(scan, "loci", ["pos", "log10_pval_nominal", "r2"]):
        share = max(room // max(left, 1), _LEAST_BYTES)
        found = _locus(facts[name], points, boxes[name], signals.get(name), sets.get(name), share)
        lines[name] = _json(found)
        room, left = room - len(lines[name].encode()) - 1, left - 1
    return [lines.get(name, "") for name in genes["phenotype_id"]]


def _by_gene(scan: SavedScan, table: str, names: list[str]) -> Iterator[tuple[str, Columns]]:
    """A gene's rows are together, but may lie in several pieces."""

    def runs(piece: pa.Table) -> Iterator[tuple[str, Columns]]:
        owners = piece["phenotype_id"].combine_chunks().dictionary_encode()
        codes, genes = owners.indices.to_numpy(), owners.dictionary.to_pylist()
        columns = {name: piece[name].to_numpy() for name in names}
        for first, end in itertools.pairwise(np.flatnonzero(np.diff(codes, prepend=-1, append=-1))):
            yield genes[codes[first]], {name: each[first:end] for name, each in columns.items()}

    all_runs = (run for piece in scan.pieces(table) for run in runs(piece))
    for gene, own in itertools.groupby(all_runs, lambda run: run[0]):
        parts = [columns for _, columns in own]
        yield gene, {name: np.concatenate([part[name] for part in parts]) for name in names}


def _locus(
    gene: dict[Any, Any],
    points: Columns,
    boxes: Columns,
    signals: Columns | None,
    sets: Columns | None,
    room: int,
) -> dict[str, Any]:
    pos, heights, r2 = points["pos"], -points["log10_pval_nominal"].astype(float), points["r2"]
    every = pos if sets is None else np.concatenate([pos, sets["pos"]])
    first, last = int(every.min()), int(every.max())
    top, threshold = max(heights.max(), 1.0), gene["pval_nominal_threshold"]

    def across(pos: Floats) -> Floats:
        return (pos - first) * (4095 / max(last - first, 1))

    found: dict[str, Any] = {
        "span": [first, last, _short(top, 4)],
        "gene": [gene["phenotype_start"] + 1, gene["phenotype_end"]],
        "lead": [gene["pos"], _short(-gene["log10_pval_nominal"], 4)],
        "alleles": [_allele(gene["ref"]), _allele(gene["alt"])],
        "line": _short(-np.log10(threshold)) if threshold > 0 else None,
        "boxes": [
            [genotype, n, *map(_short, quantiles)]
            for genotype, n, *quantiles in zip(*(x.tolist() for x in boxes.values()), strict=True)
        ],
        "sets": [],
    }
    if signals is not None and sets is not None:
        # The likeliest variants of each set are drawn, and the likeliest of those are named.
        own_room = room // (5 * len(signals["cs_size"]))
        for k, signal in enumerate(zip(*(x.tolist() for x in signals.values()), strict=True)):
            own = np.flatnonzero(sets["cs_id"] == k + 1)[: max(own_room // 6, 1)]
            names = [text(name) for name in sets["variant_id"][own]]
            count = int(np.cumsum([len(name) + 1 for name in names]).searchsorted(own_room))
            up = -sets["log10_pval_nominal"][own] * (4095 / top)
            drawn = _packed(across(sets["pos"][own]), up, sets["pip"][own] * 4095)
            found["sets"].append(
                [drawn, names[: max(count, 1)], signal[0], *map(_short, signal[1:])]
            )

    most, columns = max((room - len(_json(found)) - 12) // 4, 40), 100
    while len(pos) > most and columns > 4:
        columns = int(columns * min(0.93, (most / len(pos)) ** 0.6))
        kept = thin(pos, heights, r2, max(columns, 4), max(columns // 4, 4))
        pos, heights, r2 = pos[kept], heights[kept], r2[kept]
    return found | {
        "points": _packed(across(pos), np.rint(heights * (511 / top)) * 8 + ld_class(r2))
    }


def _packed(*columns: Floats) -> str:
    values = np.rint(np.column_stack(columns)).clip(0, 4095).astype(np.int64).ravel()
    return str(_DIGITS[np.column_stack(np.divmod(values, 64))].tobytes().decode())


def _short(value: float, digits: int = 3) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None


def _allele(allele: str) -> str:
    return text(allele if len(allele) <= 6 else allele[:5] + "…")


def _json(value: object) -> str:
    """Its text is escaped as HTML already, so nothing in it can end the element that holds it."""
    return json.dumps(value, separators=(",", ":"))
