"""Between a fit's objects and its record."""

from typing import Any

from factorindex._base.records import Curves, Model
from factorindex._factors.projection import LinearMap, Projection
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.index_model import Choices, IndexModel, Training
from factorindex._fit.prediction.link import Link
from factorindex._fit.search import Candidate
from factorindex._fit.storage.record import LAYOUT, Many, OrNone, Record, checked


def to_record(model: IndexModel, link: Link) -> Record:
    owners = {
        "estimates": model,
        "choices": model.choices,
        "training": model._training,
        "projection": model._projection,
        "density": model._model,
        "link": link,
    }
    return checked({name: _take(owner, LAYOUT[name]) for name, owner in owners.items()})


def from_record(record: Record) -> dict[str, Any]:
    """The fields of `Fit`."""
    choices, density, link = record["choices"], record["density"], record["link"]
    choices = choices | {
        "candidates": tuple(Candidate(**each) for each in choices["candidates"]),
        "bandwidth_search": _make(BandwidthSearch, choices["bandwidth_search"]),
    }
    maps = {name: _make(LinearMap, each) for name, each in record["projection"].items()}
    return {
        **record["estimates"],
        "choices": Choices(**choices),
        "_training": Training(**record["training"]),
        "_projection": Projection(**maps),
        "_model": Model(**density | {"curves": _make(Curves, density["curves"])}),
        "_link": Link(**record["training"] | link | {"curves": _make(Curves, link["curves"])}),
    }


def _take(value: Any, kind: Any) -> Any:
    """The attributes that the layout names."""
    if isinstance(kind, OrNone):
        return None if value is None else _take(value, kind.kind)
    if isinstance(kind, Many) and isinstance(kind.kind, dict):
        return [_take(each, kind.kind) for each in value]
    if isinstance(kind, dict):
        return {name: _take(getattr(value, name), each) for name, each in kind.items()}
    return value


def _make(kind: type, fields: Record | None) -> Any:
    return None if fields is None else kind(**fields)
