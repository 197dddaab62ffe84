from pathlib import Path
from typing import Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from factorindex._base.types import Flags, Floats, Integers

class _Summaries(TypedDict):
    called: Floats
    sum: Floats
    squares: Floats
    range: Floats
    with_alt: Floats
    with_ref: Floats
    sum_with_alt: Floats

def summarize_dosages(dosages: NDArray[np.float32], threads: int) -> _Summaries: ...

class _Common(Protocol):
    @property
    def maf(self) -> float: ...
    @property
    def call_rate(self) -> float: ...
    @property
    def range(self) -> float: ...

def are_common(dosages: NDArray[np.float32], common: _Common) -> Flags: ...

class _Strings(TypedDict):
    bytes: NDArray[np.uint8]
    ends: Integers

class _Variants(TypedDict):
    chrom: _Strings
    pos: Integers
    variant_id: _Strings
    ref: _Strings
    alt: _Strings
    first_alt: _Strings
    info: Floats
    field: _Strings
    has_ploidy: Flags
    dosages: NDArray[np.float32]

class _Span(TypedDict):
    contig: str
    start: int
    end: int

class _Region(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...

class _VcfReader:
    def read(self, rows: int, common: _Common | None = None, width: int = 1) -> _Variants: ...

class VcfFile:
    def __init__(self, path: Path, indexes: list[Path]) -> None: ...
    def samples(self) -> list[str]: ...
    def declared_contigs(self) -> list[str]: ...
    def indexed_contigs(self) -> list[str] | None: ...
    def spans(self) -> list[_Span]: ...
    def reader(
        self,
        columns: list[int],
        info_keys: list[str],
        contig: int = 0,
        region: _Region | None = None,
    ) -> _VcfReader: ...
