"""Values by variable: results as columns for a data frame, and users' values matched by name."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from factorindex._base.checks import as_table
from factorindex._base.labels import Names, row_labels
from factorindex._base.types import Floats, Integers
from factorindex._fit.index_model import IndexModel
from factorindex._stats.pvalues import bh_adjusted

Columns: TypeAlias = dict[str, Any]


def variable_names(names: Names | None, p: int) -> list[str]:
    return [f"x{j}" for j in range(p)] if names is None else list(names)


def effects_table(fit: IndexModel, level: float) -> Columns:
    lower, upper = fit.conf_int(level)
    parts = {"effect": fit.effects, "effect_se": fit.effects_se, "lower": lower, "upper": upper}
    columns: Columns = {"variable": variable_names(fit.feature_names, len(fit.effects))}
    for a in range(fit.n_indices):
        suffix = f"_{a + 1}" if fit.n_indices > 1 else ""
        columns |= {name + suffix: np.array(values[:, a]) for name, values in parts.items()}
    return columns | {"pvalue": fit.pvalues.copy(), "qvalue": bh_adjusted(fit.pvalues)}


def for_each_variable(data: Any, name: str, names: Names | None, p: int) -> Floats:
    """Return one number for each of the p variables, with NaN where `data` has none."""
    labels = row_labels(data)
    if isinstance(data, Mapping):
        labels, data = list(data), list(data.values())
    table = as_table(data, name, allow_vector=True)
    if table.values.shape[1] != 1 or (labels is None and len(table.values) != p):
        raise ValueError(
            f"{name} has shape {np.shape(data)}; pass one value for each of the {p} variables, "
            "or a dict or pandas Series of values by name"
        )
    values = table.values[:, 0].astype(np.float64)
    if np.isinf(values).any():
        raise ValueError(f"{name} contains infinity; use NaN for a variable that has no value")
    if labels is None:
        return values
    wanted = names or tuple(map(str, range(p)))
    known, places = set(wanted), dict[str, int]()
    for place, label in enumerate(
        map(str, labels if isinstance(labels, list) else labels.tolist())
    ):
        if label in known and places.setdefault(label, place) != place:
            raise ValueError(f"{name} has {label!r} more than once; keep one value for each")
    if names is None and len(places) != len(values):
        # Labels left over from a filtered table would pass for column numbers.
        raise ValueError(
            f"{name} has labels, but the variables have no names; fit a data frame, or pass an "
            "array to match by position"
        )
    if not places:
        raise ValueError(
            f"no label of {name} is the name of a variable, such as {wanted[0]!r}; use the names "
            "of X's columns, or pass an array to match by position"
        )
    return np.append(values, np.nan)[[places.get(variable, -1) for variable in wanted]]


def strongest_first(fit: IndexModel) -> Integers:
    """The association test puts a floor under many p-values, so their statistics break ties."""
    strength = np.square(fit.effects / np.where(fit.effects_se > 0, fit.effects_se, np.inf)).sum(1)
    return np.lexsort((-strength, fit.pvalues))
