"""Bring the record of any released version, from a file or a pickle, up to the current one."""

from collections.abc import Callable
from typing import Any

from factorindex._fit.storage.record import VERSION, Damaged, Record, check_version, checked


def _from_1(old: Record) -> Record:
    estimates, link = dict(old), dict(old["_link"])
    del estimates["_link"]
    training = {name: link.pop(name) for name in ("indices", "signs", "centre", "unit", "values")}
    return {
        "choices": estimates.pop("choices"),
        "projection": estimates.pop("_projection"),
        "density": estimates.pop("_model"),
        "estimates": estimates,
        "training": training,
        "link": link,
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
