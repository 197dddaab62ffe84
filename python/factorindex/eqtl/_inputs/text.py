"""The lines of a text file, and their cells."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
# The empty block that ends a whole BGZF file (SAM specification, section 4.1.2).
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_OPEN_QUOTE = re.compile(r'(^|[\t,;])"[^"]*$')
_MOST_LINES_IN_A_CELL = 10


class Line(NamedTuple):
    number: int
    text: str


def read_lines(path: Path) -> Iterator[Line]:
    """Those that are not blank, from a plain or compressed file."""
    head = check_whole(path)
    compression = next((v for k, v in _COMPRESSIONS.items() if head.startswith(k)), None)
    try:
        with io.BufferedReader(pa.input_stream(path, compression=compression), 2**20) as data:
            file = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), "replace")
            for number, text in enumerate(file, 1):
                if "\N{REPLACEMENT CHARACTER}" in text:
                    raise ValueError(
                        f"{path}, line {number}: this is not UTF-8 text; save it as UTF-8 "
                        "(from a spreadsheet, as CSV UTF-8)"
                    )
                if not text.isspace():
                    yield Line(number, text.removesuffix("\n"))
    except OSError as error:
        raise ValueError(f"{path} is damaged or cut short ({error}); copy it again") from None


def check_whole(path: Path) -> bytes:
    """The first bytes. This refuses a BGZF file that was cut between two blocks."""
    with path.open("rb") as file:
        if not file.seekable():
            raise ValueError(f"{path} is a pipe; save it as a file first")
        head = file.read(16)
        if head[:4] == _BGZF_END[:4] and head[12:14] == b"BC":
            file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZF_END), 0))
            if file.read() != _BGZF_END:
                raise ValueError(f"{path} is cut short: it has no end-of-file block; copy it again")
    return head


def join_wrapped(lines: Iterator[Line]) -> Iterator[Line]:
    """Join the lines that a line break inside a quoted cell has parted."""
    held: list[Line] = []
    for line in lines:
        is_odd = line.text.count('"') % 2
        if held and is_odd:
            yield Line(held[0].number, " ".join(text for _, text in [*held, line]))
            held = []
        elif held or (is_odd and _OPEN_QUOTE.search(line.text)):
            held.append(line)
            if len(held) > _MOST_LINES_IN_A_CELL:
                yield from held
                held = []
        else:
            yield line
    yield from held


def split(lines: Sequence[Line], separator: str) -> pa.ListArray:
    """The cells of each line, made plain. A space stands for any run of spaces and tabs."""
    texts = [line.text for line in lines]
    is_quoted = any('"' in text for text in texts)
    if is_quoted:
        rows = pa.array([_unquoted(text, separator) for text in texts], pa.list_(pa.string()))
    elif separator == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pa.array(texts, pa.string())))
    else:
        rows = pc.split_pattern(pa.array(texts, pa.string()), separator)
    blanks = {" ", "\t"} - {separator}
    if not all(map(str.isascii, texts)):
        return pa.ListArray.from_arrays(rows.offsets, plain_cells(rows.values))
    if is_quoted or any(blank in text for blank in blanks for text in texts):
        return pa.ListArray.from_arrays(rows.offsets, pc.ascii_trim_whitespace(rows.values))
    return rows


def plain_cells(cells: pa.Array) -> pa.Array:
    """Without the characters that nobody can see or tell from a space."""
    visible = pc.replace_substring_regex(cells, r"\p{Cf}", "")
    # macOS stores an accent apart from its letter.
    visible = pc.utf8_normalize(visible, "NFC")
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(visible, r"\p{Z}", " "))


def _unquoted(text: str, separator: str) -> list[str]:
    text = text.replace("\t", " ").strip() if separator == " " else text
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True)) or [""]
    except csv.Error:
        # A long line under the wrong separator is one cell, longer than csv allows.
        return [text]
