"""Tables as files, and back."""

import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from factorindex.eqtl._outputs.columns import with_column
from factorindex.eqtl._outputs.table import OutputTable, Pieces

# In these columns NA is a name like any other, wherever the row has a gene or a variant at all.
_GENE_NAMES = ("phenotype_id", "chrom", "group_id", "context")
_VARIANT_NAMES = ("variant_id", "ref", "alt")


def check_prefix(prefix: str | os.PathLike[str]) -> str:
    """Make the folder of the outputs, so that a wrong place fails before the work is done."""
    prefix = os.fspath(prefix)
    if os.path.basename(prefix) in ("", ".", ".."):
        raise ValueError(
            f"the prefix {prefix!r} is a folder; add the start of a name, as in out/scan"
        )
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    return prefix


def table_path(prefix: str, table: OutputTable) -> Path:
    return Path(f"{prefix}.{table.name}.{table.ending}")


def write_table(path: Path, table: OutputTable, pieces: Pieces) -> None:
    schema = table.schema
    if table.ending != "parquet":
        write_text_table(
            path, (to_frame(x) for each in ([schema.empty_table()], pieces) for x in each)
        )
        return
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=repeating) as writer:
        for piece in pieces:
            if len(piece):
                writer.write_table(piece)


def write_text_table(path: Path, frames: Iterable[pd.DataFrame], *, compress: bool = True) -> None:
    """The header of the first frame, and the rows of all. Equal tables give equal bytes."""
    with path.open("wb") as raw:
        packed = gzip.GzipFile("", "wb", 3, raw, mtime=0) if compress else raw
        with packed as file:
            for i, frame in enumerate(frames):
                text = frame.to_csv(
                    sep="\t", na_rep="NA", index=False, header=i == 0, lineterminator="\n"
                )
                file.write(text.encode())


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Whole numbers stay whole in a table where some may be missing."""
    nullable = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}
    has_gaps = "status" in table.column_names or any(
        column.null_count for column in table.columns if column.type in nullable
    )
    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable.get if has_gaps else None)
    return frame


def read_table(path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    """The columns in `schema` of what `write_table` wrote, a piece at a time."""
    try:
        if path.suffix == ".parquet":
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(2**18):
                yield pa.Table.from_batches([batch]).select(schema.names)
            return
        for batch in pyarrow.csv.open_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(delimiter="\t"),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=schema, include_columns=schema.names, null_values=["NA"]
            ),
        ):
            yield _restore_missing(pa.Table.from_batches([batch]))
    except (OSError, KeyError, pa.ArrowInvalid) as error:
        raise ValueError(f"{path} is missing or damaged; run its scan again ({error})") from None


def _restore_missing(table: pa.Table) -> pa.Table:
    # A gene has no group unless the scan had groups.
    always_named = set(_GENE_NAMES) - ({"group_id"} if "status" in table.column_names else set())
    for field in table.schema:
        if field.type == pa.string() and field.name not in always_named:
            is_missing = pc.equal(table[field.name], "NA")
            if field.name.endswith(_VARIANT_NAMES) and "pos" in table.column_names:
                is_missing = pc.and_(is_missing, table["pos"].is_null())
            table = with_column(table, field.name, pc.if_else(is_missing, None, table[field.name]))
    return table
