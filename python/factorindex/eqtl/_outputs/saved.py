"""A finished scan on disk: its tables, and the record of its run."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from factorindex._base.files import clear_drafts, whole_files
from factorindex._base.messages import log
from factorindex.eqtl._options import Options
from factorindex.eqtl._outputs import files, registry
from factorindex.eqtl._outputs.table import OutputTable, Pieces

# The first release did not list its columns. Its other tables have those that they have now.
_FIRST_GENE_COLUMNS = """
    phenotype_id status phenotype_start phenotype_end n num_var pval_gene qval variant_id chrom pos
    ref alt start_distance end_distance af ma_samples ma_count pval_nominal slope slope_se
    log10_pval_nominal calibration pval_20kb pval_100kb pval_window pval_variants pval_spread
    qval_spread model n_factors n_indices model_start model_end cv_r2
"""
#: What a scan did before an option existed, where that is not the option's default.
_EARLIER_OPTIONS: dict[str, Any] = {"null_model": "linear", "finemap": False}


def record_path(prefix: str) -> Path:
    return Path(f"{prefix}.run.json")


def write_outputs(
    prefix: str, tables: Mapping[OutputTable, Pieces], record: dict[str, Any], path: Path
) -> None:
    """Write the tables, of which the first appears last, and the record at `path`.

    The caller holds the lock on the prefix, so any draft of these files is that of a killed run.
    """
    paths = [files.table_path(prefix, table) for table in tables]
    columns = {table.name: table.schema.names for table in tables}
    clear_drafts([*paths, path])
    with whole_files([*paths, path]) as (*drafts, draft):
        draft.write_text(json.dumps(record | {"columns": columns}, indent=2) + "\n")
        for draft, (table, pieces) in zip(drafts, tables.items(), strict=True):
            files.write_table(draft, table, pieces)
    log.info(f"Wrote {', '.join(map(str, paths))}")


def write_scan(prefix: str, tables: Mapping[OutputTable, Pieces], record: dict[str, Any]) -> None:
    write_outputs(prefix, tables, record, record_path(prefix))
    written = {table.name for table in tables}
    others = [table for name, table in registry.all_tables().items() if name not in written]
    paths = [files.table_path(prefix, table) for table in others]
    clear_drafts(paths)
    for stale in paths:
        if stale.exists():
            log.warning(f"{stale} is from an earlier run, and may not match these results")


@dataclass(frozen=True)
class SavedScan:
    """The outputs of this release or an earlier one, in today's form."""

    prefix: str
    record: dict[str, Any]
    options: Options

    def has(self, name: str) -> bool:
        return name in self.record["columns"]

    def pieces(self, name: str) -> Iterator[pa.Table]:
        """A column that the scan's release did not have is empty, and so is such a table."""
        if not self.has(name):
            return
        table, written = registry.all_tables()[name], self.record["columns"][name]
        present = pa.schema([field for field in table.schema if field.name in written])
        for piece in files.read_table(files.table_path(self.prefix, table), present):
            columns = [
                piece[field.name] if field.name in written else pa.nulls(len(piece), field.type)
                for field in table.schema
            ]
            yield pa.table(columns, schema=table.schema)

    def table(self, name: str) -> pa.Table:
        return registry.all_tables()[name].whole(self.pieces(name))


def open_scan(prefix: str) -> SavedScan:
    path, genes = record_path(prefix), files.table_path(prefix, registry.all_tables()["genes"])
    if not (path.exists() and genes.exists()):
        raise FileNotFoundError(
            f"there is no finished scan at {prefix}: {path.name} or {genes.name} is missing; "
            "give the PREFIX of `factorindex cis`"
        )
    try:
        record = dict(json.loads(path.read_text()))
        options = Options(**_EARLIER_OPTIONS | record["options"])
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(
            f"{path} is damaged, or from a newer factorindex; run its scan again ({error})"
        ) from None
    record["options"] = dataclasses.asdict(options)
    record.setdefault("columns", _first_columns(options))
    return SavedScan(prefix, record, options)


def _first_columns(options: Options) -> dict[str, list[str]]:
    written = {"effects": options.models, "nominal": options.nominal, "weights": options.weights}
    tables = registry.all_tables()
    columns = {name: tables[name].schema.names for name in written if written[name]}
    return {"genes": _FIRST_GENE_COLUMNS.split(), **columns}
