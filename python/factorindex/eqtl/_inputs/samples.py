"""Sample IDs, as the tools between the laboratory and the scan spell them."""

import contextlib
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from factorindex._base.types import Integers

_FILE_NAME = re.compile(r"(?:.*/)?(.+?)(?:[._](?:aligned\..*|sorted|bam|cram|junc))+")
_NO_FAMILY = re.compile(r"0_(.+)|(.+)_\2")
_MOST_WORDS = 12
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_FROM_A_SPREADSHEET = re.compile(
    rf"\d+[-. ]{_MONTH}([-. ]\d+)?|{_MONTH}[-. ]\d+|\d\d?([/.])\d\d?\4\d{{4}}"
    r"|\d{4}-\d\d-\d\d( 00:00:00)?|\d([.,]\d+)?e\+\d+",
    re.IGNORECASE,
)


class Roster(list[str]):
    """The IDs of the genotyped samples, which every other list of IDs is matched to."""

    def __init__(self, ids: Iterable[str] = (), families: Sequence[str] | None = None) -> None:
        """An ID that stands in two of PLINK's `families` becomes FID_IID."""
        super().__init__(ids)
        self._joined = [f"{a}_{b}" for a, b in zip(families or (), self, strict=False)]
        counts = Counter(self)
        is_clear = len(set(self._joined)) == len(self)
        self._shared = {name for name in counts if is_clear and counts[name] > 1}
        for i, joined in enumerate(self._joined):
            self[i] = joined if self[i] in self._shared else self[i]

    @classmethod
    def of(cls, ids: Sequence[str]) -> "Roster":
        return ids if isinstance(ids, Roster) else cls(ids)

    @functools.cached_property
    def spellings(self) -> set[str]:
        """In lower case, the cells that would show where a table has these samples."""
        own = [name.lower() for name in self]
        others = [*map(_stem, own), *map(str.lower, [*self._joined, *self._shared])]
        others += [f"{prefix}_{name}" for name in own for prefix in ("0", name)]
        others += [re.sub(r"^(?=\d)", "x", re.sub(r"\W", ".", name)) for name in own]
        return {*own, *others, *map(_without_family, own)}

    def find(self, ids: Sequence[str], source: str, own_source: str = "the genotypes") -> Integers:
        """The place of each ID here, or −1. One that a tool has changed is matched or refused."""
        places = np.full(len(ids), -1)

        def match(own: Iterable[str], spell: Callable[[str], str]) -> None:
            taken = set(places.tolist())
            mine, theirs = _unique(own), _unique(map(spell, ids))
            for key, i in theirs.items():
                if places[i] < 0 and key in mine and mine[key] not in taken:
                    places[i] = mine[key]

        exact = {name: i for i, name in enumerate(self)}
        places[:] = [exact.get(name, -1) for name in ids]
        if (places >= 0).all():
            return places
        match(map(str.lower, self), str.lower)
        match(map(str.lower, self._joined), str.lower)
        match(map(_stem, self), _stem)
        # PLINK 2 exports FID_IID, and does not say so.
        if (places < 0).all() and all("_" in name for name in self):
            match((_without_family(name.lower()) for name in self), _stem)
        self._refuse_respelled(ids, places, source, own_source)
        return places

    def _refuse_respelled(
        self, ids: Sequence[str], places: Integers, source: str, own_source: str
    ) -> None:
        """R and spreadsheets change some IDs and not others, which would drop just those."""
        taken = set(places.tolist())
        left = {_loose(name): name for i, name in enumerate(self) if i not in taken}
        matched = {name for name, place in zip(ids, places, strict=True) if place >= 0}
        has_dates = any(map(_FROM_A_SPREADSHEET.fullmatch, self))
        for name in sorted(set(ids) - matched):
            if name in self._shared:
                raise ValueError(
                    f"{source} has the sample {name!r}, and {own_source} has it in two families; "
                    "write it as FID_IID"
                )
            if own := next((left[part] for part in _parts(name) if part in left), None):
                raise ValueError(
                    f"{source} has the sample {name!r} where {own_source} has "
                    f"{own!r}. IDs are matched as text, so spell them alike "
                    "(in R, read with check.names = FALSE; in a spreadsheet, keep IDs as text), "
                    "or remove one if they are different samples"
                )
            if left and not has_dates and _FROM_A_SPREADSHEET.fullmatch(name):
                raise ValueError(
                    f"{source} has the sample {name!r}, which looks like an ID that a spreadsheet "
                    "took for a date or a number; restore it, and keep IDs as text"
                )
            if name.endswith(".1") and name[:-2] in matched:
                raise ValueError(
                    f"{source} has the samples {name[:-2]!r} and {name!r}, which is how R and "
                    "pandas write a sample that appears more than once; remove or rename one"
                )


def _unique(keys: Iterable[str]) -> dict[str, int]:
    """The place of each key that occurs once."""
    listed = list(keys)
    counts = Counter(listed)
    return {key: i for i, key in enumerate(listed) if counts[key] == 1}


def _stem(name: str) -> str:
    """Without the endings of a file of reads, or a family ID that says nothing."""
    name = unicodedata.normalize("NFC", name).lower()
    if found := _FILE_NAME.fullmatch(name) or _NO_FAMILY.fullmatch(name):
        return found[found.lastindex or 0]
    return name


def _without_family(name: str) -> str:
    return name.partition("_")[2] or name


def _parts(name: str) -> Iterator[str]:
    """The loose ID, and then the runs of its words that could be IDs with something added."""
    yield _loose(name)
    words = _loose(re.sub(r"\x1b\[[\d;]*m", "", name)).split(".")[:_MOST_WORDS]
    for first, end in itertools.combinations(range(len(words) + 1), 2):
        part = ".".join(words[first:end])
        if re.search(r"[^\W\d].*\d|\d.*[^\W\d]", part):
            yield part


def _loose(name: str) -> str:
    """What is left of an ID whatever R or a spreadsheet did to it."""
    name = re.sub(r"^x(?=[\W\d_])", "", _stem(name).strip("\"'=`"))
    if "_" not in name and len(name) < 16:
        with contextlib.suppress(ValueError):
            return repr(float(name))
    return re.sub(r"^0*(?=\d)", "", re.sub(r"[\W_]+", ".", name).strip("."))
