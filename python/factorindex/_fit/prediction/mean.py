"""The mean of y: a weighted average of several parts, each a prediction of its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from factorindex._base.records import Curves
from factorindex._base.types import Floats
from factorindex._fit.prediction.curves import location_and_spread
from factorindex._fit.prediction.surface import Inputs, Surface

PARTS = ("constant", "curve", "index", "outer", "linear", "link", "kernel")


class Features(NamedTuple):
    """All that the parts read of m rows."""

    # (m, d), (m, q) and (m, c), each with unit variance in training.
    indices: Floats
    factors: Floats
    covariates: Floats
    # (m,): the best line in X and the covariates. (m, 1): the direct effects' own sum, if any.
    linear: Floats
    direct: Floats

    @property
    def terms(self) -> Floats:
        """What adds to a function of the indices or the factors, inside its link."""
        return np.concatenate([self.covariates, self.direct], axis=1)

    def for_index(self, restored: Floats) -> Inputs:
        return Inputs(self.indices + np.einsum("ic,cd->id", self.covariates, restored), self.terms)


def alone(values: Floats) -> Inputs:
    return Inputs(values[:, None], np.empty((len(values), 0)))


@dataclass(frozen=True, eq=False)
class CurvePart:
    """The adjusted model's curve m, which is robust and weighs each sample by its precision."""

    curves: Curves
    # (2, d): the indices are held between these, and `signs` takes them to the solver's.
    bounds: Floats
    signs: Floats
    # An intercept, and slopes for the terms and for m.
    line: Floats
    # The mean of the standardised errors, if they are skewed enough to have one.
    skew: float | None

    def curves_at(self, indices: Floats, threads: int) -> tuple[Floats, Floats]:
        """The mean and the spread."""
        at = np.ascontiguousarray((indices.clip(*self.bounds) * self.signs).T)
        location, spread = location_and_spread(self.curves, at, threads)
        return location + (self.skew or 0.0) * spread, spread

    def __call__(self, rows: Features, threads: int) -> Floats:
        rest = self.line[0] + np.einsum("ik,k->i", rows.terms, self.line[1:-1])
        return np.asarray(rest + self.line[-1] * self.curves_at(rows.indices, threads)[0])


@dataclass(frozen=True, eq=False)
class Mean:
    # Those of `PARTS` that there are. "linear" is the best line, and the others are below.
    names: tuple[str, ...]
    weights: Floats
    constant: float
    curve: CurvePart | None
    # A smooth function of the indices, with the covariates' (c, d) part of them put back or not.
    index: Surface | None
    restored: Floats
    # A link of that, which takes the covariates inside it.
    outer: Surface | None
    # A link of the best line.
    link: Surface | None
    # A smooth function of all the factors.
    kernel: Surface | None
    # The least and the most that the mean can be.
    bounds: Floats

    def __call__(self, rows: Features, threads: int) -> Floats:
        values = {"constant": np.full(len(rows.linear), self.constant), "linear": rows.linear}
        if self.curve:
            values["curve"] = self.curve(rows, threads)
        if self.index:
            values["index"] = self.index(rows.for_index(self.restored), threads)
            if self.outer:
                values["outer"] = self.outer(alone(values["index"]), threads)
        if self.link:
            values["link"] = self.link(alone(rows.linear), threads)
        if self.kernel:
            values["kernel"] = self.kernel(Inputs(rows.factors, rows.terms), threads)
        parts = np.array([values[name] for name in self.names]).clip(*self.bounds)
        return np.asarray(np.einsum("a,an->n", self.weights, parts))
