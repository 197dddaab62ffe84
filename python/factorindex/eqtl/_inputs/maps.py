"""Tables of two columns, which give each phenotype its group or each sample its donor."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from factorindex._base.messages import log, some
from factorindex._base.types import Integers
from factorindex.eqtl._inputs.cohort import Cohort
from factorindex.eqtl._inputs.covariates import plain_label
from factorindex.eqtl._inputs.genotypes import Genotypes
from factorindex.eqtl._inputs.genotypes.repeats import Repeats
from factorindex.eqtl._inputs.numbers import MISSING
from factorindex.eqtl._inputs.sample_tables import Variable, read_rows
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.tables import Source, as_frame_or_path, misfit, usual_width

MapSource: TypeAlias = "Source | pd.Series[str] | Mapping[str, str]"


def read_groups(source: MapSource, phenotypes: Collection[str]) -> dict[str, str]:
    """The group of each of `phenotypes` that the table lists."""
    name, pairs = _read_map(source, {x.lower() for x in phenotypes}, "phenotype", "group")
    lowered = {key.lower(): group for key, group in pairs.items()}
    groups = {x: pairs.get(x) or lowered[x.lower()] for x in phenotypes if x.lower() in lowered}
    if lacking := [x for x in phenotypes if x not in groups]:
        log.warning(f"{name} gives no group to {len(lacking):,} phenotypes: {some(lacking)}")
    return groups


def read_donors(source: MapSource, cohort: Cohort) -> Integers:
    """A number for each sample's donor. A sample that the table lacks is its own."""
    known = cohort.genotyped.spellings | Roster(cohort.samples).spellings
    name, pairs = _read_map(source, known, "sample", "donor")
    listed = [plain_label(donor) for donor in pairs.values()]
    places = cohort.find(list(pairs), name)
    if (places < 0).all():
        cohort.places(list(pairs), name)
    if len(lacking := np.flatnonzero(places < 0)):
        unlisted = some(cohort.samples[i] for i in lacking)
        log.info(f"{name} gives no donor to {len(lacking):,} samples: {unlisted}")
    # An unlisted sample may be the one that others name as their donor.
    donors = [
        listed[i] if i >= 0 else plain_label(x) for i, x in zip(places, cohort.samples, strict=True)
    ]
    return pd.factorize(np.array(donors, object))[0].astype(np.int64)


def by_sample(genotypes: Genotypes, donors: MapSource, samples: Collection[str]) -> Genotypes:
    """Where the genotypes are filed under the donors, give each of `samples` its donor's."""
    name, pairs = _read_map(donors, Roster(samples).spellings, "sample", "donor")
    direct = set(map(str.lower, genotypes.samples))
    pairs = {sample: donor for sample, donor in pairs.items() if sample.lower() not in direct}
    named = list(dict.fromkeys(pairs.values()))
    places = dict(zip(named, genotypes.samples.find(named, name).tolist(), strict=True))
    added = {sample: places[donor] for sample, donor in pairs.items() if places[donor] >= 0}
    if not added:
        return genotypes
    log.info(f"{len(added):,} samples take the genotypes of their donors in {name}")
    return Repeats(genotypes, added)


def _read_map(
    source: MapSource, known: set[str], key: str, value: str
) -> tuple[str, dict[str, str]]:
    """A header needs no finding: it is a row whose key is not `known`."""
    if isinstance(source, Mapping):
        source = pd.Series(source)
    if isinstance(source, pd.Series):
        source = source.to_frame(value)
    name, data = as_frame_or_path(source, f"{value}s")
    rows = read_rows(data, known)
    width = usual_width(rows)
    wanted = f"it needs two columns, {key} and {value}"
    own = [row for row in rows if not known.isdisjoint(map(str.lower, row.cells))]
    if not own:
        found = some(rows[len(rows) // 2].cells[:3])
        raise ValueError(f"{name} has no {key} of the scan, but a row of {found}; {wanted}")
    first = next((row.line for row in own if row.fits(width)), 0)
    body = [row for row in rows if row.line >= first and not row.is_comment(width)]
    for row in body:
        if not row.fits(width):
            raise misfit(name, row, width)
    above = (row.as_header(width) for row in reversed(rows) if row.line < first and row.filled > 1)
    header = next(filter(None, above), [""] * width)
    columns = [Variable(x, [row.cells[i] for row in body], ()) for i, x in enumerate(header)]
    columns = [each for each in columns if any(each.cells)]
    while len(columns) > 2 and (columns[0].counts_rows() or columns[0].key == "fid"):
        del columns[0]

    def merit(column: Variable) -> tuple[int, bool]:
        return len(known.intersection(map(str.lower, column.cells))), key in column.key

    if len(columns) < 2:
        raise ValueError(f"{name} has one column; {wanted}")
    keys = max(columns, key=merit)
    others = [each for each in columns if each is not keys]
    others = [each for each in others if value in each.key] or others
    if len(others) > 1:
        raise ValueError(f"{name} has {len(columns)} columns; {wanted}, or one headed {value}")
    pairs: dict[str, str] = {}
    for row, cell, given in zip(body, keys.cells, others[0].cells, strict=True):
        if cell and given.lower() not in MISSING and pairs.setdefault(cell, given) != given:
            raise ValueError(
                f"{name}, line {row.line}: the {key} {cell!r} has two {value}s, {pairs[cell]!r} "
                f"and {given!r}; keep one"
            )
    return name, pairs
