"""Covariates and contexts: a table of numbers or levels, with the samples along either side."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from factorindex._base.messages import log, refuse_repeats, some
from factorindex._base.types import Floats, Integers
from factorindex.eqtl._inputs.numbers import MISSING, Numbers
from factorindex.eqtl._inputs.sample_tables import Variable, find_samples, read_rows
from factorindex.eqtl._inputs.samples import Roster
from factorindex.eqtl._inputs.tables import Source, as_frame_or_path

#: How `prepare` begins the names of the factors that it takes from the expression.
HIDDEN_FACTOR = "hidden_factor"
_PLINK_MISSING = -9
_CODES_FOR_MISSING = ("-9", "-99", "-999", "-9999")
_FEW_LEVELS = 5
# 12%, $5, 30 y, 1,234.5 or (0.5): a quantity that was formatted for people.
_QUANTITY = re.compile(r"[-+(<>~'$€£¥ ]*\d[\d., '’]*(\)|-| ?[%$€£¥]| ?[^\W\d_]{1,6})?")


@dataclass(frozen=True)
class Covariate:
    """Numbers, or for a text covariate the place of each value in `levels`; NaN where missing."""

    name: str
    values: Floats
    levels: list[str] | None = None

    def columns(self) -> list[tuple[str, Floats]]:
        """The named columns of the model."""
        if self.levels is None:
            return [(self.name, self.values)]
        present = np.unique(self.values)
        coded = present[1:] if len(present) > 1 else present
        return [(f"{self.name}={self.levels[int(k)]}", 1.0 * (self.values == k)) for k in coded]


@dataclass(frozen=True)
class Covariates:
    """`listed` are all the IDs in the table; the values are those of the genotyped `samples`."""

    source: str
    #: What messages call a row: "covariate" or "context".
    kind: str
    listed: list[str]
    samples: list[str]
    covariates: list[Covariate]
    genotyped: Roster

    def of(self, samples: Sequence[str]) -> list[Covariate]:
        """The values of these samples, which the table must have."""
        own = pd.Index(self.genotyped.find(self.samples, self.source))
        rows = own.get_indexer(pd.Index(self.genotyped.find(samples, self.source)))
        if (rows < 0).any():
            raise ValueError(f"{self.source} lacks the sample {samples[int(rows.argmin())]!r}")
        return [replace(each, values=each.values[rows]) for each in self.covariates]


def read_covariates(
    source: "Source | pd.Series[float]", genotyped: Sequence[str], kind: str = "covariate"
) -> Covariates:
    """Read the table. The IDs of the `genotyped` samples show how it is laid out."""
    if isinstance(source, str | os.PathLike) and not os.path.exists(source):
        raise FileNotFoundError(
            f"there is no file {os.fspath(source)!r}; give a table with the sample IDs, and the "
            f"values of each {kind}"
        )
    if isinstance(source, pd.Series):
        source = source.to_frame(kind if source.name is None else source.name)
    name, data = as_frame_or_path(source, f"{kind}s")
    roster = Roster.of(genotyped)
    table = find_samples(name, read_rows(data, roster.spellings), roster)
    listed = [sample for sample in table.ids if sample]
    refuse_repeats(listed, "sample", name)
    if not table.variables:
        log.warning(f"{name} has sample IDs, but no {kind}")
    # Other samples' cells are never used, so they may hold anything, such as remarks.
    used = np.flatnonzero(roster.find(table.ids, name) >= 0)
    samples = [table.ids[i] for i in used]
    declared = (
        set(map(str, data.select_dtypes("category"))) if isinstance(data, pd.DataFrame) else set()
    )
    reader, covariates = _Reader(name, kind, samples, table.is_plink), []
    for k, each in enumerate(table.variables, 1):
        lines = [each.lines[i] for i in used.tolist()]
        own = Variable(each.name or f"{kind}{k}", _at(each.cells, used), lines)
        covariates.append(reader.levels(own) if own.name in declared else reader.parse(own))
    reader.numbers.check_commas()
    return Covariates(name, kind, listed, samples, covariates, roster)


def plain_label(cell: str) -> str:
    """The spelling under which labels that look alike are one level."""
    spaced = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
    return spaced.strip(" .,;*'\"\0") or spaced


def _at(cells: Sequence[str], places: Integers) -> list[str]:
    return [cells[i] for i in places]


class _Reader:
    """Decides of each variable whether it holds numbers or levels, and what is missing."""

    def __init__(self, source: str, kind: str, samples: list[str], is_plink: bool) -> None:
        self._source, self._kind, self._samples, self._is_plink = source, kind, samples, is_plink
        self.numbers = Numbers(source)

    def parse(self, variable: Variable) -> Covariate:
        cells = variable.cells
        values, text = self.numbers.parse(variable.lines.__getitem__, cells)
        given = values[~np.isnan(values)]
        words = set(_at(cells, text))
        if len(given) <= len(text) and words and len(np.unique(given)) <= _FEW_LEVELS * len(words):
            return self._text(variable, cells[text[0]])
        for i in [*text, *np.flatnonzero(np.isinf(values))]:
            raise ValueError(
                f"{self._where(variable, i)} holds numbers, but {cells[i]!r} for sample "
                f"{self._samples[i]!r}; write NA if that is missing, or give every value a letter "
                "if they are labels"
            )
        if self._is_plink:
            values[values == _PLINK_MISSING] = np.nan
        negative = np.flatnonzero(values < 0)
        if len(codes := set(_at(cells, negative))) == 1 and codes <= set(_CODES_FOR_MISSING):
            i = negative[0]
            raise ValueError(
                f"{self._where(variable, i)} is {cells[i]} for sample {self._samples[i]!r}, and "
                f"has no other negative value; write NA if that is missing, or {cells[i]}.0 if not"
            )
        return Covariate(variable.name, values)

    def levels(self, variable: Variable) -> Covariate:
        labels = [plain_label(cell) for cell in variable.cells]
        missing = {str(_PLINK_MISSING)} if self._is_plink else set()
        # NONE is PLINK 2's own code; in other spellings it may well be a treatment.
        if self._is_plink and "NONE" in variable.cells:
            missing.add("none")
        levels = sorted(set(labels) - MISSING - missing)
        codes = {level: float(code) for code, level in enumerate(levels)}
        return Covariate(variable.name, np.array([codes.get(x, np.nan) for x in labels]), levels)

    def _text(self, variable: Variable, example: str) -> Covariate:
        covariate = self.levels(variable)
        levels = covariate.levels or []
        units = {found[1] if (found := _QUANTITY.fullmatch(x)) else x for x in levels}
        is_quantity = len(units - {None}) <= 1 and len(levels) > 2 * _FEW_LEVELS
        if is_quantity or len(levels) > max(len(variable.cells) / 2, _FEW_LEVELS):
            raise ValueError(
                f"{self._source}: the {self._kind} {variable.name!r} is text with {len(levels)} "
                f"different values, such as {example!r}; write plain numbers, or remove it if it "
                "is an ID"
            )
        log.info(
            f"{self._kind.capitalize()} {variable.name!r} is text, and is dummy-coded: "
            f"{some(levels)}"
        )
        return covariate

    def _where(self, variable: Variable, place: int) -> str:
        return f"{self._source}, line {variable.lines[place]}: the {self._kind} {variable.name!r}"
