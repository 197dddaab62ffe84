"""The sum of single effects: a sparse regression that says which variables matter, and how surely.

The model is that of Wang, Sarkar, Carbonetto and Stephens (2020). Here each effect's size has a
mixture of normal priors, and effects are added while the data favour one more.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._stats.adjustment import adjust, on_rows


class Columns(Protocol):
    """A `Design` of the fit."""

    @property
    def basis(self) -> Floats: ...


class Space(Protocol):
    """A linear map of each row of samples, to where the errors are white and free of covariates."""

    def adjust(self, rows: Floats, /) -> Floats: ...

    def pull_back(self, rows: Floats, /) -> Floats:
        """The transpose of `adjust`, for rows that are adjusted."""


@dataclass(frozen=True, eq=False)
class Fold:
    """A space that the core applies itself: some samples, less the orthonormal rows of `basis`."""

    samples: NDArray[np.uintp]
    basis: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    # A design, or one variable in each contiguous row.
    variables: Columns | NDArray[np.float32]
    space: Space | Fold
    # The dimension of the space, and the response in it.
    degrees_of_freedom: int
    response: Floats
    # Each variable's adjusted length, or 0 to leave it out. The coefficients need only a rough one.
    lengths: Floats
    prior: Floats


@dataclass(frozen=True)
class Settings:
    # The share of the variance that an effect explains, and its chance. The rest is no effect.
    sizes: list[tuple[float, float]]
    max_effects: int = 10
    # An effect stays while its log Bayes factor is above this.
    least_evidence: float = 0.0
    # One weak effect takes up the chance peaks. More would only repeat it.
    weak_evidence: float = 1.0
    # Each round adds up to `batch` variables to the working set, if one has probability `entry`.
    rounds: int = 12
    batch: int = 128
    entry: float = 2e-3
    # A round's sweeps end when the bound on the log evidence gains less than `tolerance`.
    sweeps: int = 50
    tolerance: float = 1e-2
    # Without this, only the coefficients are found.
    locate: bool = True


@dataclass(frozen=True, eq=False)
class Posterior:
    # (p,) the mean of each slope.
    coefficients: Floats
    # For each effect: its log Bayes factor, and the chance that it exists.
    evidence: Floats
    chances: Floats
    # (effects, p): where each lies if it exists, and each variable's log Bayes factor for it.
    probabilities: Floats
    log_bayes_factors: Floats

    @property
    def inclusion(self) -> Floats:
        """The chance that a variable has any of the effects."""
        return np.asarray(1 - np.prod(1 - self.chances[:, None] * self.probabilities, axis=0))


@dataclass(frozen=True, eq=False)
class SparseFit:
    """`coefficients` are for the design's columns, and `fitted` is their sum, on all its rows."""

    coefficients: Floats
    inclusion: Floats
    fitted: Floats
    log_bayes_factors: Floats


def solve(problem: Problem, settings: Settings, threads: int = 1) -> Posterior:
    return Posterior(**_core.fit_single_effects(problem, settings, threads))


def detectable_sizes(degrees_of_freedom: int, chance: float) -> list[tuple[float, float]]:
    """Shares of the variance, evenly spaced in their logarithm, with `chance` among them.

    The least gives a z of about 3, under which one variable among many cannot be told apart.
    """
    least = min(8 / max(degrees_of_freedom, 1), 0.5)
    count = math.ceil(math.log(1 / least, 4)) + 1
    return [(least ** (k / (count - 1)), chance / count) for k in range(count)]


def single_effects(
    design: Columns,
    y: Floats,
    *,
    rows: Integers | None = None,
    remove: Floats | None = None,
    prior: Floats | None = None,
    max_effects: int = 10,
    threads: int = 1,
) -> SparseFit:
    """Regress y on the design's columns, given its covariates and the (n, k) columns of `remove`.

    With `rows`, only those are learned from, and `inclusion` is rough.
    """
    basis = design.basis
    if remove is not None:
        basis = adjust(np.column_stack([basis, remove])).basis
    removed = basis[:, :0] if remove is None else basis
    samples = np.arange(len(y)) if rows is None else np.asarray(rows)
    lengths = _core.lengths_without(design, removed, threads) * math.sqrt(len(samples) / len(y))
    own = on_rows(basis, samples)
    response = own.residuals(y[samples])
    if np.ptp(response) <= 1e-10 * np.ptp(y[samples]):
        response = np.zeros(len(samples))
    problem = Problem(
        variables=design,
        space=Fold(samples.astype(np.uintp), own.rows),
        degrees_of_freedom=len(samples) - 1 - own.rank,
        response=response,
        lengths=lengths,
        prior=np.ones(len(lengths)) if prior is None else prior,
    )
    settings = Settings(detectable_sizes(problem.degrees_of_freedom, 0.5), max_effects)
    found = solve(problem, settings, threads)
    fitted = _core.sparse_product(design, found.coefficients)
    return SparseFit(found.coefficients, found.inclusion, fitted, found.evidence)
