"""Bring the record of any released version, from a file or a pickle, up to the current one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from factorindex._fit.storage.layout import VERSION, Record
from factorindex._fit.storage.record import Damaged, check_version, checked


def _from_1(old: Record) -> Record:
    estimates = dict(old)
    link, choices = dict(estimates.pop("_link")), estimates.pop("choices")
    projection, density = estimates.pop("_projection"), estimates.pop("_model")
    training = {name: link.pop(name) for name in ("indices", "signs", "centre", "unit", "values")}
    link["shrinkage"] = link.pop("trust")
    # Version 1 did not look for a remainder.
    unknown = np.full(len(estimates["pvalues"]), math.nan)
    remainder = {"remainder_pvalue": math.nan, "direct_effects": unknown, "inclusion": unknown}
    return {
        "estimates": estimates | remainder,
        "choices": choices
        | {"dependence": (), "n_groups": None, "outliers": (), "shrinkage": None},
        "training": training | {"groups": None, "precisions": None},
        "projection": projection | {"categories": None, "factors": None, "basis": None},
        "density": density,
        "predictor": None,
        "version_1": link,
    }


# Each takes a record of its version to the next.
_STEPS: dict[int, Callable[[Record], Record]] = {1: _from_1}


def migrate(record: Record, version: int) -> Record:
    for step in range(version, VERSION):
        try:
            record = _STEPS[step](record)
        except (KeyError, TypeError, ValueError) as error:
            raise Damaged(f"it lacks the fields of version {step}") from error
    return checked(record)


def to_pickle(record: Record) -> dict[str, Any]:
    return {"version": VERSION, "record": record}


def from_pickle(state: dict[str, Any]) -> Record:
    if "version" not in state:
        # Version 1 pickled the objects themselves, whose fields are those of its files.
        return migrate(_fields(state), 1)
    check_version(state["version"], "this pickle")
    return migrate(state["record"], state["version"])


def _fields(value: Any) -> Any:
    if isinstance(value, dict):
        caches = ("_errors", "_distribution")
        return {name: _fields(each) for name, each in value.items() if name not in caches}
    if isinstance(value, tuple):
        return tuple(map(_fields, value))
    is_ours = type(value).__module__.partition(".")[0] == "factorindex"
    return _fields(vars(value)) if is_ours else value
