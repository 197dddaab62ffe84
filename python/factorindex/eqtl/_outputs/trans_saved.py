"""A finished trans scan on disk. Its files and those of `cis` can share a prefix."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from factorindex.eqtl._options import TransOptions
from factorindex.eqtl._outputs import files, saved
from factorindex.eqtl._outputs.table import OutputTable, Pieces


def record_path(prefix: str) -> Path:
    return Path(f"{prefix}.trans.json")


def write_trans_scan(
    prefix: str, tables: Mapping[OutputTable, Pieces], record: dict[str, Any]
) -> None:
    saved.write_outputs(prefix, tables, record, record_path(prefix))


@dataclass(frozen=True)
class SavedTrans:
    prefix: str
    record: dict[str, Any]
    options: TransOptions

    def pieces(self, table: OutputTable) -> Iterator[pa.Table]:
        return files.read_table(files.table_path(self.prefix, table), table.schema)

    def frame(self, table: OutputTable) -> pd.DataFrame:
        return files.to_frame(table.whole(self.pieces(table)))


def open_trans(prefix: str) -> SavedTrans:
    path = record_path(prefix)
    try:
        record = dict(json.loads(path.read_text()))
        return SavedTrans(prefix, record, TransOptions(**record["options"]))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ValueError(
            f"{path} is missing, damaged, or from a newer factorindex; run its scan again ({error})"
        ) from None
