"""Kinship matrices as GCTA, plink2 and GEMMA write them, or as a table with the samples' IDs."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.numbers import Numbers, is_number
from factorindex.eqtl._inputs.tables import Row, read_cells
from factorindex.eqtl._inputs.text import read_lines

KinshipSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Floats

_ENDINGS = (".grm.bin", ".grm.sp", ".grm.gz", ".grm", ".rel.bin", ".rel", ".king.bin", ".king")
_NAME = re.compile(r"(.*\.(grm|rel|king))(\.bin|\.sp)?(\.gz|\.zst)?")
# KING's bound for relatives of the third degree. Under it, its estimates mostly reflect ancestry.
_LEAST_KING = 2**-4.5
_SLAB_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class GivenKinship:
    source: str
    #: None if the matrix is in the order of the genotypes.
    ids: list[str] | None
    #: A symmetric NumPy or SciPy array.
    matrix: Any
    #: Whether small entries were set to 0, which can make eigenvalues negative.
    is_thresholded: bool = False

    def identity(self) -> list[object]:
        matrix = self.matrix
        parts = [matrix] if isinstance(matrix, np.ndarray) else [*matrix.nonzero(), matrix.data]
        return [self.ids, self.is_thresholded, *parts]

    def of(self, cohort: Cohort) -> Self:
        """In the cohort's order, and with a mean of 1 on the diagonal."""
        genotyped = cohort.genotyped
        if self.ids is None and self.matrix.shape[0] != len(genotyped):
            raise ValueError(
                f"{self.source} has {self.matrix.shape[0]:,} rows and no IDs, so it must have one "
                f"for each of the {len(genotyped):,} samples of the genotypes, in their order"
            )
        places = cohort.places(genotyped if self.ids is None else self.ids, self.source)
        matrix = self.matrix[places][:, places]
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        if not np.isfinite(values).all():
            raise ValueError(f"{self.source} has missing or infinite entries for these samples")
        if not (mean := matrix.diagonal().mean()) > 0:
            raise ValueError(
                f"{self.source} is not positive semi-definite: its diagonal averages {mean:g}. "
                "A kinship is wanted, not a distance"
            )
        if abs(matrix - matrix.T).max() > 1e-4 * mean:
            raise ValueError(f"{self.source} is not symmetric, so it is no kinship matrix")
        return replace(self, ids=list(cohort.samples), matrix=matrix / mean)

    def block(self, members: Integers) -> Floats:
        return _dense(self.matrix[np.ix_(members, members)])

    def slabs(self) -> Iterator[tuple[int, Floats]]:
        """A few rows at a time, from the diagonal on."""
        n = self.matrix.shape[0]
        step = max(_SLAB_CELLS // n, 1)
        return ((i, _dense(self.matrix[i : i + step, i:])) for i in range(0, n, step))


def read_kinship(source: KinshipSource, samples: Collection[str]) -> GivenKinship:
    """`samples` are the genotypes' IDs, which tell a header from a row of numbers."""
    if isinstance(source, pd.DataFrame):
        rows, columns = list(map(str, source.index)), list(map(str, source.columns))
        if isinstance(source.columns, pd.RangeIndex):
            return GivenKinship("kinship", None, _square("kinship", source.to_numpy(float)))
        rows = columns if isinstance(source.index, pd.RangeIndex) else rows
        return _labelled("kinship", rows, columns, source.to_numpy(float))
    if isinstance(source, np.ndarray):
        return GivenKinship("kinship", None, _square("kinship", source.astype(float)))
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"kinship must be a path, a DataFrame or an array, not {type(source)}")
    path = _find(os.fspath(source))
    if ".kin0" in path.suffixes:
        raise ValueError(f"{path} lists pairs; write the matrix, with plink2 --make-rel square")
    if not (name := _NAME.fullmatch(str(path))):
        return _plain(path, samples)
    ids = _read_ids(Path(f"{name[1]}.id"), samples)
    if name[2] == "grm" and name[3] != ".bin":
        return _listed(path, ids, is_sparse=name[3] == ".sp")
    if name[3] == ".bin":
        matrix = _binary(path, len(ids), name[2])
    else:
        values = _numbers(path, read_cells(path))
        matrix = _unpack(path, np.concatenate([[], *values]), len(ids), name[2])
    if name[2] == "king":
        matrix = np.where(matrix < _LEAST_KING, 0, matrix)
    return GivenKinship(str(path), ids, matrix, name[2] == "king")


def _find(name: str) -> Path:
    """The matrix, from its own name, that of its IDs, or the prefix."""
    if Path(name).is_file() and not name.endswith((".id", ".N.bin")):
        return Path(name)
    prefix = re.sub(r"\.(grm|rel|king)(\.id|\.N\.bin)?$", "", name)
    stem = re.sub(r"\.(id|N\.bin)$", "", name)
    for path in (prefix + ending for ending in (*_ENDINGS, ".cXX.txt", ".sXX.txt")):
        if path.startswith(stem) and Path(path).is_file():
            return Path(path)
    raise FileNotFoundError(f"{name} is neither a kinship matrix nor the prefix of one")


def _read_ids(path: Path, samples: Collection[str]) -> list[str]:
    if not path.is_file():
        raise FileNotFoundError(
            f"the kinship's samples should be listed in {path}, which is missing"
        )
    lines = (line.text.strip() for line in read_lines(path))
    rows = [line.split("\t" if "\t" in line else None) for line in lines] or [[]]
    if "IID" in (header := [cell.lstrip("#") for cell in rows[0]]):
        column, rows = header.index("IID"), rows[1:]
    else:
        column = int(len(header) > 1)
    if any(len(row) <= column for row in rows):
        raise ValueError(f"{path} has a row with no sample's ID")
    # A VCF that PLINK wrote names its samples by both.
    known, own = set(samples), [row[column] for row in rows]
    joined = ["_".join(row[: column + 1]) for row in rows]
    return max(own, joined, key=lambda ids: len(known.intersection(ids)))


def _numbers(path: Path, rows: Sequence[Row], skipped: int = 0) -> list[Floats]:
    numbers, found = Numbers(str(path)), []
    for row in rows:
        values, faults = numbers.parse(row.line, row.cells[skipped : row.width])
        if len(faults):
            cell = row.cells[skipped + faults[0]]
            raise ValueError(f"{path}, line {row.line}: {cell!r} is not a number")
        found.append(values)
    numbers.check_commas()
    return found


def _binary(path: Path, n: int, kind: str) -> Floats:
    """The size tells the precision, and a triangle from a square."""
    size, counts = path.stat().st_size, (n * (n + (-1 if kind == "king" else 1)) // 2, n * n)
    is_double = size in (8 * count for count in counts)
    return _unpack(path, np.fromfile(path, "<f8" if is_double else "<f4"), n, kind)


def _unpack(path: Path, values: np.ndarray, n: int, kind: str) -> Floats:
    """A square, or its lower triangle, from which KING leaves out the diagonal of ½."""
    lower = np.tri(n, k=-(kind == "king"), dtype=bool)
    if len(values) == n * n:
        matrix = values.reshape(n, n).astype(np.float64)
        if matrix[~np.tri(n, dtype=bool)].any():
            return matrix
    elif len(values) == lower.sum():
        matrix = np.eye(n) / 2
        matrix[lower] = values
    else:
        raise ValueError(
            f"{path} has {len(values):,} entries, which is neither a square nor a triangle for its "
            f"{n:,} samples; it may be cut short, or go with other IDs"
        )
    return np.where(np.tri(n, dtype=bool), matrix, matrix.T)


def _listed(path: Path, ids: list[str], is_sparse: bool) -> GivenKinship:
    """GCTA's rows of two numbers of samples and, last, their entry. Sparse ones count from 0."""
    from scipy import sparse

    n, first = len(ids), int(not is_sparse)
    try:
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=float).to_numpy()
        rows, columns = (table[:, k].astype(np.int64) - first for k in (0, 1))
        half = sparse.csr_array((table[:, -1], (rows, columns)), (n, n))
    except (ValueError, IndexError, EOFError, OSError) as error:
        raise ValueError(f"{path} is not GCTA's list for its {n:,} samples ({error})") from None
    if not is_sparse and len(table) != n * (n + 1) // 2:
        raise ValueError(f"{path} has {len(table):,} rows, not one for each pair of {n:,} samples")
    matrix = (sparse.tril(half) + sparse.tril(half, -1).T).tocsr()
    if not sparse.tril(half, -1).nnz:
        matrix = (half + sparse.triu(half, 1).T).tocsr()
    return GivenKinship(str(path), ids, matrix if is_sparse else matrix.toarray(), is_sparse)


def _plain(path: Path, samples: Collection[str]) -> GivenKinship:
    """GEMMA's bare square, or one with IDs along the top, the side or both."""
    rows = read_cells(path, samples)
    rows = [row for row in rows if row.width >= rows[-1].width - 1 or row.cells[0][:1] != "#"]
    known = set(samples)

    def are_ids(cells: Sequence[str]) -> bool:
        named = sum(cell in known or not is_number(cell) for cell in cells)
        return len(set(cells)) == len(cells) and named > len(cells) / 2

    top = rows.pop(0) if len(rows) > 1 and are_ids(rows[0].cells[1 : rows[0].width]) else None
    side = [row.cells[0] for row in rows]
    has_side = rows[0].width == len(rows) + 1 and are_ids(side)
    values = _numbers(path, rows, int(has_side))
    if any(len(each) != len(values) for each in values):
        raise ValueError(
            f"{path} is not a square matrix: it has {len(values):,} rows, and "
            f"{next(len(each) for each in values if len(each) != len(values)):,} numbers in one"
        )
    columns = top.cells[: top.width][-len(rows) :] if top else side if has_side else None
    if columns is None:
        return GivenKinship(str(path), None, np.array(values))
    return _labelled(str(path), side if has_side else columns, columns, np.array(values))


def _labelled(source: str, rows: list[str], columns: list[str], matrix: Floats) -> GivenKinship:
    _square(source, matrix)
    if len(set(rows)) < len(rows) or set(rows) != set(columns):
        raise ValueError(f"{source} must name each sample once in its rows, and in its columns")
    return GivenKinship(source, rows, matrix[:, pd.Index(columns).get_indexer(pd.Index(rows))])


def _square(source: str, matrix: Floats) -> Floats:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{source} is not a square matrix: its shape is {matrix.shape}")
    return matrix


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
