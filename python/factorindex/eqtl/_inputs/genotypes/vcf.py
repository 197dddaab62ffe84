"""VCF and BCF files, through cyvcf2."""

import contextlib
import gzip
import itertools
import math
import os
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
from numpy.typing import NDArray

from factorindex._base.messages import refuse_repeats
from factorindex._base.types import Integers
from factorindex.eqtl._inputs.chromosomes import plain_chromosome
from factorindex.eqtl._inputs.genotypes.base import (
    BLOCK_CELLS,
    INFO_KEYS,
    Block,
    Dosages,
    Genotypes,
    Region,
    check_dosages,
)

# The empty block that ends a whole BGZF file (SAM specification, section 4.1.2).
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
# cyvcf2's codes in an array of alleles.
_MISSING, _ABSENT = -1, -2


class Vcf(Genotypes):
    is_slow = True

    def __init__(self, path: Path, read_info: bool) -> None:
        self.source, self._path, self._read_info = str(path), path.absolute(), read_info
        is_bgzf = self._check_ending()
        # An index older than its file may describe another file.
        indexes = [Path(f"{self._path}.{kind}") for kind in ("csi", "tbi")]
        ages = [int(index.stat().st_mtime) for index in indexes if index.exists()]
        self._is_indexed = is_bgzf and bool(ages) and min(ages) >= int(path.stat().st_mtime)
        with self._open() as file:
            self.samples = list(file.samples)
        if not self.samples:
            raise ValueError(f"{path} has no samples; give a VCF with genotypes")

    def identity(self) -> Sequence[Path]:
        return [self._path]

    def is_seekable(self) -> bool:
        return self._is_indexed

    def stream(self, columns: Integers) -> Iterator[Block]:
        with self._open() as file:
            yield from self._blocks(file, columns)

    def read(self, region: Region, columns: Integers) -> Block:
        with self._open() as file:
            names = [name for name in file.seqnames if plain_chromosome(name) == region.chrom]
            records = (record for name in names for record in self._query(file, name, region))
            return Block.join(list(self._blocks(records, columns)), len(columns))

    def _query(self, file: Any, name: str, region: Region) -> Iterator[Any]:
        warnings.filterwarnings("ignore", "no intervals found")
        name, reached = f"{{{name}}}" if ":" in name else name, region.start - 1
        for record in file(f"{name}:{region.start}-"):
            if region.end < record.POS:
                return
            if region.start <= record.POS:
                yield record
            reached = max(reached, record.POS)
        # cyvcf2 ends a query in silence at a damaged block, so make sure that nothing follows.
        with self._open() as fresh:
            for start in (reached + 4**power for power in range(13, 6, -1)):
                if any(reached < record.POS for record in fresh(f"{name}:{start}-")):
                    raise Exception(f"reading stopped after {name}:{reached}")

    def _check_ending(self) -> bool:
        """Refuse a file that was cut at the end of a block or inside its last number."""
        with self._path.open("rb") as file:
            head = file.read(16)
            file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZF_END), 0))
            tail = file.read()
        is_bgzf = head[:4] == _BGZF_END[:4] and head[12:14] == b"BC"
        if (is_bgzf and tail != _BGZF_END) or (head[:2] == b"##" and not tail.endswith(b"\n")):
            ending = "end-of-file block" if is_bgzf else "line break after its last record"
            raise ValueError(f"{self.source} is cut short: it has no {ending}; copy it again")
        return is_bgzf

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        cyvcf2.cyvcf2.set_htslib_log_level(1)
        try:
            file = cyvcf2.VCF(str(self._path))
        except Exception as error:
            refuse_repeats(self._header_samples(), "sample", self.source)
            raise ValueError(
                f"{self.source} is no VCF or BCF, or is cut short: it must begin with "
                f"##fileformat, and have a #CHROM line separated by tabs ({error})"
            ) from None
        try:
            if "##FORMAT=<ID=DS," not in file.raw_header:
                declared = {"ID": "DS", "Number": "A", "Type": "Float", "Description": "Dosage"}
                file.add_format_to_header(declared)
            yield file
        except Exception as error:
            # cyvcf2 reports what it cannot parse as a bare Exception.
            if type(error) is not Exception:
                raise
            raise ValueError(
                f"{self.source} is damaged or cut short, or has a record that is not valid VCF; "
                f"copy it again, or look for an empty line or a stray space ({error})"
            ) from None
        finally:
            file.close()

    def _header_samples(self) -> list[str]:
        """htslib refuses a repeated sample without telling its caller which."""
        for opener in (gzip.open, open):
            with (
                contextlib.suppress(OSError, EOFError, zlib.error),
                opener(self._path, "rb") as file,
            ):
                for line in itertools.islice(file, 1_000_000):
                    if line.startswith(b"#CHROM"):
                        return line.decode(errors="replace").split()[9:]
        return []

    def _blocks(self, records: Iterable[Any], columns: Integers) -> Iterator[Block]:
        # An empty last line comes as a record, whose alleles crash cyvcf2 when they are read.
        records = (record for record in records if record.CHROM.strip())
        size = max(BLOCK_CELLS // len(self.samples), 1)
        while block := self._block(itertools.islice(records, size), columns):
            yield check_dosages(block, self.source)

    def _block(self, records: Iterable[Any], columns: Integers) -> Block:
        rows: list[tuple[object, ...]] = []
        # Records of one kind are decoded together, since NumPy is slow on one at a time.
        kinds: dict[tuple[int, int, bool], list[tuple[int, Any, Any]]] = defaultdict(list)
        names: dict[str, str] = {}
        for record in records:
            alts, fields = record.ALT or ["."], record.FORMAT
            calls = record.genotype.array() if "GT" in fields else None
            dosages = record.format("DS") if "DS" in fields else None
            if dosages is not None and not _is_usable(dosages, len(alts), calls is not None):
                dosages = None
            field = "DS" if dosages is not None else "GT" if calls is not None else "neither"
            chrom = names.get(record.CHROM) or names.setdefault(
                record.CHROM, plain_chromosome(record.CHROM)
            )
            site = (chrom, record.POS, record.ID or ".", record.REF)
            for k, alt in enumerate(alts):
                kind = (k + 1, 0 if calls is None else calls.shape[1] - 1, dosages is not None)
                kinds[kind].append((len(rows), calls, None if dosages is None else dosages[:, k]))
                rows.append((*site, alt, _info(record, k) if self._read_info else math.nan, field))

        out = np.full((len(rows), len(self.samples)), np.nan, np.float32)
        for (allele, ploidy, has_dosages), members in kinds.items():
            places, calls, dosages = zip(*members, strict=True)
            alleles = np.array(calls)[:, :, :ploidy] if ploidy else None
            if has_dosages:
                out[list(places)] = _diploid_scale(np.array(dosages, np.float32), alleles)
            elif alleles is not None:
                out[list(places)] = _count(alleles, allele)
        in_order = np.array_equal(columns, np.arange(len(self.samples)))
        return Block.from_rows(rows, out if in_order else out.take(columns, axis=1))


def _is_usable(dosages: NDArray[Any], n_alts: int, has_calls: bool) -> bool:
    if dosages.dtype.kind not in "fi":
        raise Exception("the header must declare DS as Type=Float")
    if dosages.shape[1] < n_alts:
        return False
    return not (has_calls and math.isnan(dosages[0, 0]) and np.isnan(dosages).all())


def _count(alleles: NDArray[np.int16], allele: int) -> Dosages:
    """Copies of `allele` on the diploid scale. A call is missing if any of its alleles is."""
    alleles = np.ascontiguousarray(np.moveaxis(alleles, 2, 0))
    counts: Dosages = (alleles == allele).sum(axis=0, dtype=np.uint8).astype(np.float32)
    if len(alleles) != 2 or alleles.min() < 0:
        ploidy = (alleles != _ABSENT).sum(axis=0, dtype=np.uint8)
        counts *= np.float32(2) / np.maximum(ploidy, 1)
        counts[(alleles == _MISSING).any(axis=0) | (ploidy == 0)] = np.nan
    return counts


def _diploid_scale(dosages: Dosages, alleles: NDArray[np.int16] | None) -> Dosages:
    """Double the haploid dosages of each record, unless one above 1 shows that it was done."""
    # An Integer field codes a missing value as the least integer.
    dosages[dosages < -2e9] = np.nan
    if alleles is not None:
        haploid = alleles[:, :, 0] >= 0
        if alleles.shape[2] > 1:
            haploid &= alleles[:, :, 1] == _ABSENT
        if haploid.any():
            doubled = (haploid & (dosages > 1.005)).any(axis=1, keepdims=True)
            dosages[haploid & ~doubled] *= 2
    return dosages


def _info(record: Any, allele: int) -> float:
    for key in INFO_KEYS:
        value = record.INFO.get(key)
        values = value.split(",") if isinstance(value, str) else value
        value = values[min(allele, len(values) - 1)] if isinstance(values, tuple | list) else value
        if not isinstance(value, bool):
            with contextlib.suppress(TypeError, ValueError):
                return float(value)
    return math.nan
