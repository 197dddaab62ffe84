"""The records that Rust reads."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from factorindex._base.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class DesignFields:
    """Stands for ``(x - mean - remainder - basis @ explained.T) / scale``."""

    x: NDArray[Any]
    mean: Floats
    # What rounding took from the mean, which matters under a large offset.
    remainder: Floats
    # Each column's standard deviation as given, and with the covariates removed. A column whose
    # deviation is 0 counts as zeros.
    spread: Floats
    deviation: Floats
    scale: Floats
    scaled: bool
    # An orthonormal, centred basis of the covariates (n, c), and X's coordinates in it (p, c).
    basis: Floats
    explained: Floats


@dataclass(frozen=True)
class Limits:
    """When an iteration stops. Newton's tolerance is in radians."""

    tolerance: float
    steps: int


@dataclass(frozen=True)
class BandwidthGrid:
    """The core searches ``start * ratio**k``, one bandwidth at a time."""

    start: tuple[float, ...]
    ratio: float
    lowest: float
    highest: float


@dataclass(frozen=True, eq=False)
class Sample:
    # (q, n): the solver keeps samples in columns.
    factors: Floats
    response: Floats
    # Each sample's group, which leave-one-out sums leave out whole.
    groups: Integers | None = None
    # Of a normal prior on each factor's entries in the directions.
    precisions: Floats | None = None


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
    # "ranks", "adjusted", "scores" (that model of y's normal scores), or another method's name.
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
    # Each sample's jackknife fold, for the methods that have no likelihood.
    folds: list[int]


@dataclass(frozen=True, eq=False)
class Fitted:
    """What the effects' variances depend on."""

    factors: Floats
    loadings: Floats
    directions: Floats
    # (d, n); and (d * q, n), what each sample adds to the error of ``directions.T.ravel()``.
    indices: Floats
    influence: Floats
