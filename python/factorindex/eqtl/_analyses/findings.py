"""What an analysis of the tested genes is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from factorindex._base.types import Integers
from factorindex.eqtl._analyses.association import Association
from factorindex.eqtl._analyses.interactions.contexts import Context
from factorindex.eqtl._analyses.null.model import NullModel
from factorindex.eqtl._analyses.side_by_side import side_by_side
from factorindex.eqtl._analyses.variants import Variants
from factorindex.eqtl._options import Options

Row: TypeAlias = dict[str, Any]


class Listing(NamedTuple):
    """One gene's rows of a table: variants, as places in `Variants`, and the table's own columns.

    The columns that describe the gene and the variants are added when the table is made.
    """

    places: Integers
    columns: dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Findings:
    """Columns for a gene's own row, and its rows of other tables, by their names.

    A long listing can be given as a function, which is called when its rows are written.
    """

    row: Row = field(default_factory=dict)
    listings: Mapping[str, "Listing | Callable[[], Listing]"] = field(default_factory=dict)


@dataclass(frozen=True)
class TestedGenes:
    """Neighbouring genes, and what they share."""

    genes: list[Association]
    variants: Variants
    model: NullModel
    options: Options
    threads: int
    contexts: tuple[Context, ...] = ()

    @property
    def families(self) -> Integers:
        """A label for each sample. A fold must keep those of one label together."""
        return self.model.families

    def each(self, analyse: Callable[[Association], Findings]) -> list[Findings]:
        """Analyse the genes side by side."""
        return side_by_side(analyse, self.genes, self.threads)

    def may_be_egene(self, gene: Association) -> bool:
        """No q-value is below its p-value, so this finds every eGene before the rest are tested."""
        return gene.pvalue <= self.options.fdr


#: Gives the findings of each gene, in order.
Analysis: TypeAlias = Callable[[TestedGenes], Sequence[Findings]]
