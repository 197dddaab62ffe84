"""A table of weights, and the variants of other genotypes that they belong to."""

import enum
from pathlib import Path

import numpy as np
import pandas as pd

from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.numbers import Numbers, position
from factorindex.eqtl._inputs.tables import Source, as_frame_or_path, read_table

_COLUMNS = ["phenotype_id", "chrom", "pos", "ref", "alt", "weight"]
_LABELS = ["phenotype_id", "chrom", "ref", "alt"]
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Match(enum.IntEnum):
    """How a variant's alleles stand to a weight's, the surest first."""

    SAME = 0
    SWAPPED = 1
    OTHER_STRAND = 2
    OTHER_STRAND_SWAPPED = 3
    NONE = 4


def read_weights(source: Source) -> pd.DataFrame:
    name, data = as_frame_or_path(source, "weights")
    if isinstance(data, Path):
        table = read_table(data, _COLUMNS)
        slabs = list(table.slabs)
        header = [heading.lower().replace(" ", "_").lstrip("#") for heading in table.header]
        places = {key: header.index(key) for key in _COLUMNS if key in header}
        data = pd.DataFrame({k: [x for s in slabs for x in s.column(i)] for k, i in places.items()})
    if lacking := [key for key in _COLUMNS if key not in data]:
        raise ValueError(f"{name} has no column {lacking[0]!r}; give the table of cis --weights")
    numbers = Numbers(name)
    weights = numbers.parse(lambda row: row + 2, [str(cell) for cell in data["weight"]])[0]
    numbers.check_commas()
    pos = np.array([position(str(cell)) for cell in data["pos"]], np.int64)
    checks = {key: (data[key].notna() & (data[key] != "")).to_numpy() for key in _LABELS}
    for key, is_valid in (checks | {"pos": pos >= 0, "weight": np.isfinite(weights)}).items():
        for row in np.flatnonzero(~is_valid):
            raise ValueError(
                f"{name}: {data[key].iloc[row]!r} in row {row + 1} is no {key}; mend or drop it"
            )
    chrom = [plain_chromosome(str(cell)) for cell in data["chrom"]]
    return data[_COLUMNS].assign(chrom=chrom, pos=pos, weight=weights).reset_index(drop=True)


def match_alleles(ref: str, alt: str, own_ref: str, own_alt: str) -> Match:
    """How the `own` alleles of a variant stand to those of a weight at its position."""
    wanted, own = _trimmed(ref, alt), _trimmed(own_ref, own_alt)
    if own == wanted:
        return Match.SAME
    # A>AT inserts a base, and AT>A deletes another.
    if own == wanted[::-1] and len(own[0]) == len(own[1]):
        return Match.SWAPPED
    if len(own[0]) == len(own[1]) == 1:
        flipped = tuple(allele.translate(_COMPLEMENT) for allele in own)
        if flipped in (wanted, wanted[::-1]):
            return Match.OTHER_STRAND if flipped == wanted else Match.OTHER_STRAND_SWAPPED
    return Match.NONE


def shows_strand(ref: str, alt: str) -> bool:
    """Whether the other strand would be told from a swap, as it is not for A/T and C/G."""
    return _single_bases(ref, alt) and not is_palindromic(ref, alt)


def is_palindromic(ref: str, alt: str) -> bool:
    ref, alt = _trimmed(ref, alt)
    return _single_bases(ref, alt) and ref.translate(_COMPLEMENT) == alt


def _single_bases(ref: str, alt: str) -> bool:
    return set(_trimmed(ref, alt)) <= set("ACGT")


def _trimmed(ref: str, alt: str) -> tuple[str, str]:
    """Without the common ending that a longer allele in the same record gave them."""
    ref, alt = str(ref).upper(), str(alt).upper()
    while len(ref) > 1 and len(alt) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt
