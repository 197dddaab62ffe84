"""The files of a scan, which appear whole or not at all, and the parts that they are made from."""

import contextlib
import gzip
import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

from factorindex.eqtl._commands.cis_batch import Part
from factorindex.eqtl._outputs.registry import SCHEMAS

ENDINGS = {
    "genes": "genes.tsv.gz",
    "effects": "effects.parquet",
    "nominal": "nominal.parquet",
    "weights": "weights.tsv.gz",
    "run": "run.json",
}
_HASHED_BYTES = 2**28
_HASHED_PIECES = 1024


def output_path(prefix: str, name: str) -> Path:
    return Path(f"{prefix}.{ENDINGS[name]}")


def check_prefix(prefix: str | os.PathLike[str]) -> str:
    """Make the folder of the outputs, so that a wrong place fails before the work is done."""
    prefix = os.fspath(prefix)
    if os.path.basename(prefix) in ("", ".", ".."):
        raise ValueError(
            f"the prefix {prefix!r} is a folder; add the start of a name, as in out/scan"
        )
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    return prefix


def fingerprint(sources: Iterable[Path | bytes]) -> str:
    """A hash of the contents. Of a large file it takes the size, the time and even pieces."""
    total = hashlib.sha256()
    for source in sources:
        if isinstance(source, bytes):
            total.update(hashlib.sha256(source).digest())
            continue
        with source.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size <= _HASHED_BYTES:
                total.update(hashlib.file_digest(file, "sha256").digest())
                continue
            total.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            for piece in range(_HASHED_PIECES):
                file.seek(piece * status.st_size // _HASHED_PIECES)
                total.update(file.read(2**16))
    return total.hexdigest()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def whole_files(paths: list[Path]) -> Iterator[list[Path]]:
    """Give drafts to write, and put them in place once all are written.

    The first path goes first and returns last, so where it exists the others go with it.
    """
    drafts = [path.with_name(f".{path.name}.{os.getpid()}.draft") for path in paths]
    try:
        yield drafts
        for draft in drafts:
            _flush(draft)
        if len(paths) > 1:
            paths[0].unlink(missing_ok=True)
        for draft, path in reversed(list(zip(drafts, paths, strict=True))):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


class Parts:
    """The finished batches of one set of inputs and options, in a folder of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def has(self, batch: str) -> bool:
        return (self.folder / f"{batch}.json").exists()

    def save(self, batch: str, part: Part) -> None:
        paths = [self.folder / f"{batch}.{name}" for name in ["json", *part.tables]]
        with whole_files(paths) as (counts, *drafts):
            counts.write_text(json.dumps(part.counts))
            for draft, table in zip(drafts, part.tables.values(), strict=True):
                pyarrow.feather.write_feather(table, draft, compression="lz4")

    def counts(self, batches: Iterable[str]) -> Counter[str]:
        saved = (json.loads((self.folder / f"{batch}.json").read_text()) for batch in batches)
        return sum(map(Counter, saved), Counter())

    def tables(self, name: str, batches: Iterable[str]) -> Iterator[pa.Table]:
        for batch in batches:
            yield pyarrow.feather.read_table(self.folder / f"{batch}.{name}", memory_map=False)

    def remove(self) -> None:
        shutil.rmtree(self.folder)
        with contextlib.suppress(OSError):
            self.folder.parent.rmdir()


def write_outputs(
    prefix: str, tables: Mapping[str, Iterable[pa.Table]], run: dict[str, Any]
) -> None:
    """Write each table from its pieces, and the description of the run."""
    names = ["genes", *(name for name in tables if name != "genes"), "run"]
    with whole_files([output_path(prefix, name) for name in names]) as drafts:
        for name, draft in zip(names, drafts, strict=True):
            if name == "run":
                draft.write_text(json.dumps(run, indent=2) + "\n")
            elif ENDINGS[name].endswith(".parquet"):
                _write_parquet(draft, SCHEMAS[name], tables[name])
            else:
                pieces = [SCHEMAS[name].empty_table()], tables[name]
                write_text_table(draft, (to_frame(table) for each in pieces for table in each))


def _write_parquet(path: Path, schema: pa.Schema, pieces: Iterable[pa.Table]) -> None:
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
    frame: pd.DataFrame = table.to_pandas(
        types_mapper=nullable.get if "status" in table.column_names else None
    )
    return frame


def read_pieces(prefix: str, name: str) -> Iterator[pa.Table]:
    """A table that `write_outputs` wrote, a piece at a time."""
    path, schema = output_path(prefix, name), SCHEMAS[name]
    try:
        if path.suffix == ".parquet":
            batches = pyarrow.parquet.ParquetFile(path).iter_batches(2**18)
        else:
            batches = pyarrow.csv.open_csv(
                path,
                parse_options=pyarrow.csv.ParseOptions(delimiter="\t"),
                convert_options=pyarrow.csv.ConvertOptions(
                    column_types=schema, include_columns=schema.names, null_values=["NA"]
                ),
            )
        for batch in batches:
            yield _restore_missing(pa.Table.from_batches([batch]))
    except (OSError, pa.ArrowInvalid, pa.ArrowKeyError) as error:
        raise ValueError(f"{path} is missing or damaged; run its scan again ({error})") from None


def _restore_missing(table: pa.Table) -> pa.Table:
    """NA is a missing text only in the gene table, and never there as a gene's own name."""
    if "status" not in table.column_names:
        return table
    untested = pa.compute.not_equal(table["status"], "ok")
    missing = dict.fromkeys(["variant_id", "ref", "alt", "calibration"], untested)
    for name, is_missing in (missing | {"model": pa.compute.equal(table["model"], "NA")}).items():
        column = pa.compute.if_else(is_missing, None, table[name])
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def read_table(prefix: str, name: str) -> pa.Table:
    return pa.concat_tables([SCHEMAS[name].empty_table(), *read_pieces(prefix, name)])


def read_run(prefix: str) -> dict[str, Any]:
    path = output_path(prefix, "run")
    if not (path.exists() and output_path(prefix, "genes").exists()):
        raise FileNotFoundError(
            f"there is no finished scan at {prefix}: {path.name} or "
            f"{output_path(prefix, 'genes').name} is missing; give the PREFIX of `factorindex cis`"
        )
    try:
        return dict(json.loads(path.read_text()))
    except ValueError:
        raise ValueError(f"{path} is damaged; run its scan again") from None
