"""From the tiles of one task to its rows of the trans tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from factorindex._base.types import Integers
from factorindex.eqtl._analyses.trans.multiplicity import DEPTHS
from factorindex.eqtl._analyses.trans.pairs import Pairs
from factorindex.eqtl._analyses.trans.tiles import TileResult
from factorindex.eqtl._outputs.table import OutputTable
from factorindex.eqtl._outputs.trans_tables import EFFECTIVE, FACTORS, LOADINGS, PAIRS, TALLIES
from factorindex.eqtl._run.tasks import Part


@dataclass(frozen=True)
class Labels:
    #: Every gene's name, place, samples and status; and where the tested ones stand among them.
    genes: pa.Table
    tested: Integers
    #: How the phenotypes spell each chromosome that has variants.
    spellings: dict[str, str]


class PartMaker:
    def __init__(self, labels: Labels) -> None:
        self._labels, count = labels, len(labels.genes)
        self._pieces: dict[OutputTable, list[pa.Table]] = {FACTORS: [], LOADINGS: []}
        self._counts, self._effective = np.zeros(count, np.int64), np.zeros((count, len(DEPTHS)))
        # Each gene's best pair so far, as a row among all those that ever were.
        self._strength, self._rows = np.full(count, -1.0), np.full(count, -1)
        self._leads: list[pa.Table] = []

    def part(self, results: Iterator[TileResult | Counter[str]]) -> Part:
        """Takes results up to the task's counts, as its pairs are read. The other tables follow."""
        counts: Counter[str] = Counter()

        def pairs() -> Iterator[pa.Table]:
            while isinstance(found := next(results), TileResult):
                if len(hits := self._add(found)):
                    yield hits
            counts.update(found)

        def once(table: OutputTable) -> Iterator[pa.Table]:
            yield self.tallies() if table is TALLIES else table.whole(self._pieces[table])

        others = {table.name: once(table) for table in (FACTORS, LOADINGS, TALLIES)}
        return Part({PAIRS.name: pairs(), **others}, counts)

    def _add(self, found: TileResult) -> pa.Table:
        frame, tested = found.variants.table, self._labels.tested
        frame = frame.assign(chrom=self._labels.spellings[frame["chrom"].iloc[0]])
        sites = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        self._counts[tested] += found.counts
        self._effective[tested] += np.outer(found.counts / len(sites), found.effective_tests)

        better = found.best.take(found.best.strength > self._strength[tested[found.best.genes]])
        genes = tested[better.genes]
        self._strength[genes] = better.strength
        self._rows[genes] = sum(map(len, self._leads)) + np.arange(len(genes))
        self._leads.append(self._table(PAIRS, better, sites))

        if len(found.broad):
            leads = np.isin(found.broad, [lead.place for lead in found.leads])
            columns = _columns(sites.take(found.broad)) | found.broad_columns | {"is_lead": leads}
            self._pieces[FACTORS].append(_fitted(FACTORS, columns, len(leads)))
        for lead in found.leads:
            self._pieces[LOADINGS].append(
                self._table(LOADINGS, lead.pairs, sites, loading=lead.loadings)
            )
        return self._table(PAIRS, found.hits, sites)

    def tallies(self) -> pa.Table:
        leads = PAIRS.whole(self._leads).take(pa.array(self._rows, mask=self._rows < 0))
        columns = _columns(leads) | _columns(self._labels.genes) | {"num_var": self._counts}
        columns |= dict(zip(EFFECTIVE, self._effective.T, strict=True))
        return _fitted(TALLIES, columns, len(leads))

    def _table(self, kind: OutputTable, pairs: Pairs, sites: pa.Table, **more: Any) -> pa.Table:
        genes = self._labels.genes.take(self._labels.tested[pairs.genes])
        columns = _columns(sites.take(pairs.variants)) | _columns(genes) | pairs.columns() | more
        return _fitted(kind, columns, len(genes))


def _columns(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _fitted(kind: OutputTable, columns: dict[str, Any], count: int) -> pa.Table:
    """The table's own columns. NaN, and a column that is filled in later, are missing."""
    arrays = [columns.get(name, pa.nulls(count)) for name in kind.schema.names]
    arrays = [pa.array(x, from_pandas=True) if isinstance(x, np.ndarray) else x for x in arrays]
    return pa.table(arrays, kind.schema.names).cast(kind.schema)
