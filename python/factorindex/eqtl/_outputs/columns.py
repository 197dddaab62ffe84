"""The columns that several tables share, and a table made from genes' listings."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from factorindex.eqtl._analyses.findings import Listing
from factorindex.eqtl._analyses.side_by_side import side_by_side
from factorindex.eqtl._inputs.batches import Gene

TEXT, WHOLE, COUNT, REAL = pa.string(), pa.int64(), pa.int32(), pa.float64()
_PIECE_ROWS, _GENES_AT_ONCE = 2**17, 8


def fields(kind: pa.DataType, names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names.split()]


GENE = fields(TEXT, "phenotype_id")
SITE = [*fields(TEXT, "variant_id chrom"), *fields(WHOLE, "pos"), *fields(TEXT, "ref alt")]
REGRESSION = [
    *fields(WHOLE, "start_distance end_distance"),
    *fields(REAL, "af"),
    *fields(COUNT, "ma_samples ma_count"),
    *fields(REAL, "pval_nominal slope slope_se log10_pval_nominal"),
]
NOMINAL = pa.schema([*GENE, *SITE, *REGRESSION, *fields(COUNT, "n")])


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    """Replace a column; NaN becomes a missing value."""
    place = table.schema.get_field_index(name)
    field = table.schema.field(place)
    if isinstance(values, np.ndarray):
        values = pa.array(values, field.type, from_pandas=True)
    return table.set_column(place, field, values)


def tabulate_lazily(
    schema: pa.Schema,
    listed: Sequence[tuple[Gene, Listing | Callable[[], Listing]]],
    sites: pa.Table,
    threads: int,
) -> Iterator[pa.Table]:
    """As `tabulate`, in pieces of a bounded size."""
    waiting: list[tuple[Gene, Listing]] = []
    rows = 0
    for first in range(0, len(listed), _GENES_AT_ONCE):
        genes, later = zip(*listed[first : first + _GENES_AT_ONCE], strict=True)
        workers = threads if callable(later[0]) else 1
        listings = side_by_side(lambda each: each() if callable(each) else each, later, workers)
        waiting += zip(genes, listings, strict=True)
        rows += sum(len(listing.places) for listing in listings)
        if rows >= _PIECE_ROWS:
            yield tabulate(schema, waiting, sites)
            waiting, rows = [], 0
    if waiting:
        yield tabulate(schema, waiting, sites)


def tabulate(
    schema: pa.Schema, listed: Sequence[tuple[Gene, Listing]], sites: pa.Table
) -> pa.Table:
    """One row for each gene and listed variant. `sites` describes the variants."""
    if not listed:
        return schema.empty_table()
    genes, listings = [gene for gene, _ in listed], [listing for _, listing in listed]
    owners = np.repeat(np.arange(len(listed)), [len(each.places) for each in listings])
    places = np.concatenate([each.places for each in listings])
    pos = sites["pos"].to_numpy()[places]

    def column(name: str) -> Any:
        match name:
            case _ if name in listings[0].columns:
                values = np.concatenate([each.columns[name] for each in listings])
                return pa.array(values, from_pandas=True)
            case "phenotype_id":
                return pa.array([gene.name for gene in genes]).take(owners)
            case "chrom":
                return pa.array([gene.chrom for gene in genes]).take(owners)
            case "start_distance":
                return pos - np.array([gene.start + 1 for gene in genes])[owners]
            case "end_distance":
                return pos - np.array([gene.end for gene in genes])[owners]
            case "n":
                return np.array([np.sum(~np.isnan(x.expression)) for x in genes], np.int32)[owners]
        return sites[name].take(places)

    return pa.table({name: column(name) for name in schema.names}).cast(schema)
