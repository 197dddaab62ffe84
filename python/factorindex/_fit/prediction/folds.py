"""The folds in which samples are held out, which no order of the rows changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from factorindex._base.types import Floats, Integers

# With the fit on all the samples, that is eight columns, which the products handle as one.
_FOLDS = 7


@dataclass(frozen=True, eq=False)
class Folds:
    # Each sample's group, or its own number, in an order that has nothing to do with y.
    groups: Integers

    @cached_property
    def independent(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def count(self) -> int:
        return min(_FOLDS, self.independent)

    @cached_property
    def labels(self) -> Integers:
        return self.groups % _FOLDS

    @cached_property
    def trainings(self) -> list[Integers]:
        """The samples outside each fold."""
        return [np.flatnonzero(self.labels != fold) for fold in range(self.count)]

    @cached_property
    def listed(self) -> list[int]:
        return list(self.labels.tolist())


def make_folds(first_factor: Floats, y: Floats, labels: Integers | None) -> Folds:
    """Groups are dealt out in the order of the first factor, so each fold spans its range."""
    keys = [y, first_factor]
    if labels is not None:
        labels = np.unique(labels, return_inverse=True)[1]
        keys = [np.bincount(labels, key) / np.bincount(labels) for key in keys]
    places = np.empty(len(keys[0]), dtype=np.int64)
    places[np.lexsort((keys[0], keys[1].round(6)))] = np.arange(len(places))
    return Folds(places if labels is None else places[labels])
