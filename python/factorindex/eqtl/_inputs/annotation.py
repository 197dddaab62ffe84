"""Where genes start, from a GTF or GFF3 file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from factorindex.eqtl._inputs.numbers import position
from factorindex.eqtl._inputs.text import read_lines

_ID = re.compile(r'(?:^|;) *gene_id[ =]+"?([^";]+)|^ID=(?:gene[:-])?([^;]+)')
_NAME = re.compile(r'(?:^|;) *(?:gene_name|gene|Name)[ =]+"?([^";]+)')
_VERSION = re.compile(r"\.\d+(_\d+)?(?=(_PAR_Y)?$)")


class Locus(NamedTuple):
    chrom: str
    first: int
    last: int
    is_reversed: bool
    name: str

    @property
    def start_site(self) -> int:
        """Counted from 1."""
        return self.last if self.is_reversed else self.first


class Annotation:
    def __init__(self, path: Path) -> None:
        self.source = str(path)
        # Assemblers write no line for a gene, which then spans its transcripts or exons.
        loci = _read(path, "gene\t") or _read(path, "\ttranscript\t") or _read(path, "\texon\t")
        if not loci:
            raise ValueError(
                f"{path} has no gene; the annotation must be a GTF or GFF3 file, with tabs between "
                "its nine columns"
            )
        self._exact: dict[str, list[Locus]] = defaultdict(list)
        self._unversioned: dict[str, list[Locus]] = defaultdict(list)
        self._named: dict[str, list[Locus]] = defaultdict(list)
        for (gene, _), locus in loci.items():
            self._exact[gene].append(locus)
            self._unversioned[_VERSION.sub("", gene)].append(locus)
            self._named[locus.name].append(locus)

    def ids(self) -> list[str]:
        return list(self._exact)

    def loci(self, gene: str) -> Sequence[Locus]:
        """By ID, then by ID without its version, then by name. Several mean that it is unclear."""
        found = self._exact.get(gene) or self._named.get(gene)
        found = found or self._unversioned.get(_VERSION.sub("", gene), [])
        # A pseudoautosomal gene is listed on both, and mapped to X.
        on_x = [locus for locus in found if not locus.chrom.endswith("Y")]
        return on_x if len(on_x) == 1 and on_x[0].chrom.endswith("X") else found


def _read(path: Path, feature: str) -> dict[tuple[str, str], Locus]:
    """By the gene's ID and chromosome."""
    loci: dict[tuple[str, str], Locus] = {}
    for number, text in read_lines(path):
        if feature not in text or text.startswith("#"):
            continue
        cells = text.split("\t")
        if len(cells) < 9 or not f"\t{cells[2]}\t".endswith(feature):
            continue
        chrom, first, last, strand = cells[0], position(cells[3]), position(cells[4]), cells[6]
        ids = [match.groups() for match in _ID.finditer(cells[8])]
        if not ids or not 1 <= first <= last or strand not in ("+", "-", ".", "?"):
            raise ValueError(
                f"{path}, line {number}: a gene needs a start and an end that count from 1, a "
                "strand, and a gene_id"
            )
        gene = ids[-1][0] or ids[-1][1]
        if earlier := loci.get((gene, chrom)):
            first, last = min(first, earlier.first), max(last, earlier.last)
        name = _NAME.search(cells[8])
        loci[gene, chrom] = Locus(chrom, first, last, strand == "-", name[1] if name else gene)
    return loci
