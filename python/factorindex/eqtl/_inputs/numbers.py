"""Cells as numbers, and the spellings of a missing value."""

import contextlib
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factorindex._base.types import Floats, Integers

MISSING = frozenset(["", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"])
_NUMBER = r"^[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)$"
_COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,. '’]\d{3})+")
_MOST_BASES = 2**53


def is_number(cell: str) -> bool:
    return bool(re.match(_NUMBER, cell.lower().replace("\N{MINUS SIGN}", "-"), re.ASCII))


def position(cell: str) -> int:
    """Takes 1e+05, as R writes it, and 100,000. Returns −1 for what is no position."""
    if cell.isdecimal() and len(cell) < 16:
        return int(cell)
    if _GROUPED_DIGITS.fullmatch(cell) and not re.fullmatch(r"\d+\.\d+", cell):
        cell = re.sub(r"\D", "", cell)
    # A spreadsheet that shows 1.75E+07 has saved no more digits than those.
    if not is_number(cell) or re.search(r"[.,]\d+E", cell):
        return -1
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    return int(value) if value.is_integer() and 0 <= value < _MOST_BASES else -1


class Numbers:
    """Reads the numbers of one table, whose decimal mark may be a point or a comma."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._has_points = False
        self._has_decimal_commas = False
        self._first_comma: tuple[int, str] | None = None

    def parse(
        self, line: int | Callable[[int], int], cells: Sequence[str] | pa.Array
    ) -> tuple[Floats, Integers]:
        """The values, with NaN where missing, and the places of the cells that hold text.

        `line` is the number of the cells' line, or gives it for the place of a cell.
        """
        texts = cells if isinstance(cells, pa.Array) else pa.array(cells, pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            values = _cast(texts, pc.invert(pc.is_in(texts, pa.array(["NA", "", "."]))))
            self._note_points(texts, values)
            return values, np.zeros(0, np.int64)
        plain = pc.replace_substring(pc.ascii_lower(texts), "\N{MINUS SIGN}", "-")
        is_valid = pc.match_substring_regex(plain, _NUMBER)
        values = _cast(pc.replace_substring(plain, ",", "."), is_valid)
        self._note_points(texts, values)
        if len(commas := pc.indices_nonzero(pc.and_(is_valid, pc.match_substring(plain, ",")))):
            first = commas[0].as_py()
            found = (line(first) if callable(line) else line, texts[first].as_py())
            self._first_comma = self._first_comma or found
            unclear = pc.match_substring_regex(plain.take(commas), _COULD_BE_THOUSANDS)
            self._has_decimal_commas |= not pc.all(unclear).as_py()
        is_known = pc.or_(is_valid, pc.is_in(plain, pa.array(sorted(MISSING))))
        return values, pc.indices_nonzero(pc.invert(is_known)).to_numpy().astype(np.int64)

    def _note_points(self, texts: pa.Array, values: Floats) -> None:
        if not self._has_points:
            has_point = pc.match_substring(texts, ".").to_numpy(zero_copy_only=False)
            self._has_points = bool((has_point & ~np.isnan(values)).any())

    def check_commas(self) -> None:
        """Call after the last row: refuses commas that could be separators of thousands."""
        if self._first_comma and (self._has_points or not self._has_decimal_commas):
            line, cell = self._first_comma
            raise ValueError(
                f"{self._source}, line {line}: the comma in {cell!r} could mark decimals or "
                "thousands; save the numbers with a decimal point and no separator of thousands"
            )


def _cast(texts: pa.Array, is_valid: pa.Array) -> Floats:
    kept = pc.if_else(is_valid, texts, None) if is_valid.false_count else texts
    return np.array(kept.cast(pa.float64()).to_numpy(zero_copy_only=False))
