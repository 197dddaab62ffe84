"""What the solver takes: a sample, and a model of y given the indices."""

from dataclasses import dataclass
from typing import TypeAlias

from factorindex._base.types import Floats

# A tolerance in radians, and the most Newton steps.
Limits: TypeAlias = tuple[float, int]


@dataclass(frozen=True, eq=False)
class Sample:
    # (q, n): the solver keeps samples in columns.
    factors: Floats
    response: Floats
    # Tests and benchmarks may ask for "exact" or "grid" kernel sums.
    path: str = "cheaper"


@dataclass(frozen=True, eq=False)
class Curves:
    """The splines m and g of ``y = m(v) + exp(g(v)) * e``."""

    # (d, 2): the first and last knot along each index.
    ends: Floats
    segments: int
    # One row for m and one for g.
    coefficients: Floats
    penalties: Floats


@dataclass(frozen=True, eq=False)
class Model:
    # "ranks", "adjusted", or the name of another method.
    kind: str
    # One for each index and then the response's; for "adjusted", that of the errors alone.
    bandwidths: tuple[float, ...] = ()
    slices: int = 0
    curves: Curves | None = None
    # Two rows: the standardised residuals of the curves, and the variance of m at each sample.
    residuals: Floats | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """The last stage's instructions."""

    model: Model
    start: Floats
    limits: Limits
    # 1/(2w), and the limits of the supervised step.
    strength: float
    joint_limits: Limits
    # Each sample's jackknife group, for the methods that have no likelihood.
    groups: list[int]
    # Of the variances, for the degrees of freedom spent.
    inflation: float
