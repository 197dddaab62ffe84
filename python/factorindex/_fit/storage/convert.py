"""Between a fit's objects and its record."""

from dataclasses import replace
from typing import Any

import numpy as np

from factorindex._base.records import Curves, Model
from factorindex._factors.categories import Categories
from factorindex._factors.factor_model import FactorModel
from factorindex._factors.projection import LinearMap, Projection
from factorindex._fit.bandwidths import BandwidthSearch
from factorindex._fit.index_model import Choices, IndexModel, Training
from factorindex._fit.prediction.discrete import Discrete
from factorindex._fit.prediction.errors import Errors
from factorindex._fit.prediction.local import Local
from factorindex._fit.prediction.mean import CurvePart, Mean
from factorindex._fit.prediction.novelty import Novelty
from factorindex._fit.prediction.predictor import Continuous, Predictor, Score
from factorindex._fit.prediction.surface import Surface
from factorindex._fit.prediction.version1 import Version1Link
from factorindex._fit.search import Candidate
from factorindex._fit.storage.layout import LAYOUT, Array, Many, OrNone, Record
from factorindex._fit.storage.record import checked

# What each named group of fields becomes.
_CLASSES: dict[str, type] = {
    "choices": Choices,
    "candidates": Candidate,
    "bandwidth_search": BandwidthSearch,
    "training": Training,
    "projection": Projection,
    **dict.fromkeys(("x", "covariates", "basis"), LinearMap),
    "categories": Categories,
    **dict.fromkeys(("factors", "filler"), FactorModel),
    "density": Model,
    "curves": Curves,
    "predictor": Predictor,
    "mean": Mean,
    "curve": CurvePart,
    **dict.fromkeys(("index", "outer", "link", "kernel", "spread"), Surface),
    "continuous": Continuous,
    **dict.fromkeys(("errors", "marginal"), Errors),
    "local": Local,
    "discrete": Discrete,
    "novelty": Novelty,
    "scores": Score,
    "estimates": dict,
    "version_1": dict,
}


def to_record(model: IndexModel, predictor: Predictor | Version1Link) -> Record:
    is_old = isinstance(predictor, Version1Link)
    owners = {
        "estimates": model,
        "choices": model.choices,
        "training": model._training,
        "projection": model._projection,
        "density": model._model,
        "predictor": None if is_old else predictor,
        "version_1": predictor if is_old else None,
    }
    return checked({name: _take(owner, LAYOUT[name]) for name, owner in owners.items()})


def from_record(record: Record) -> dict[str, Any]:
    """The fields of `Fit`."""
    made = {name: _make(name, value) for name, value in record.items()}
    training, link = made["training"], made["version_1"]
    if training.groups is not None:
        training = replace(training, groups=training.groups.astype(np.int64))
    if link:
        shared = ("indices", "signs", "centre", "unit", "values")
        link = Version1Link(**link, **{name: getattr(training, name) for name in shared})
    return {
        **made["estimates"],
        "choices": made["choices"],
        "_training": training,
        "_projection": made["projection"],
        "_model": made["density"],
        "_version_1_intervals": link is not None,
        "_source": link or made["predictor"],
    }


def _take(value: Any, kind: Any) -> Any:
    """The attributes that the layout names."""
    if isinstance(kind, OrNone):
        return None if value is None else _take(value, kind.kind)
    if isinstance(kind, Many) and isinstance(kind.kind, dict):
        return [_take(each, kind.kind) for each in value]
    if isinstance(kind, dict):
        return {name: _take(getattr(value, name), each) for name, each in kind.items()}
    return np.asarray(value, np.float64) if isinstance(kind, Array) else value


def _make(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return _CLASSES[name](**{field: _make(field, each) for field, each in value.items()})
    if isinstance(value, tuple) and value and isinstance(value[0], dict):
        return tuple(_make(name, each) for each in value)
    return value
