from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import NDArray

from factorindex._base.records import (
    BandwidthGrid,
    Curves,
    DesignFields,
    Fitted,
    Limits,
    Model,
    Plan,
    Sample,
)
from factorindex._base.types import Floats, Integers

class _Adjustment(TypedDict):
    basis: Floats
    mean: Floats
    remainder: Floats
    weights: Floats
    spare: list[int]

class _Columns(TypedDict):
    mean: Floats
    remainder: Floats
    spread: Floats
    deviation: Floats
    scale: Floats
    explained: Floats

def adjust(covariates: Floats, rows: list[int] | None) -> _Adjustment: ...
def measure_design(
    x: NDArray[Any], name: str, basis: Floats, scaled: bool, threads: int
) -> _Columns: ...
def centred_product(
    x: NDArray[Any], mean: Floats, remainder: Floats, weights: Floats, threads: int
) -> Floats: ...
def find_factors(design: DesignFields, rule: str, limit: float, threads: int) -> _Factors: ...
def k_means(
    points: Floats, counts: list[int], draws: Floats, limits: Sequence[Limits], threads: int
) -> list[_Clustering]: ...

class _Estimate(TypedDict):
    factors: Floats
    loadings: Floats
    directions: Floats
    indices: Floats
    effects: Floats
    influence: Floats
    coefficients: Floats | None
    converged: bool
    settled: bool
    steps: int

class _Best(TypedDict):
    best: list[float]
    value: float
    tried: list[list[float]]

class _Factors(TypedDict):
    factors: Floats
    loadings: Floats
    spectrum: Floats
    criterion: Floats
    total: float

class _Clustering(TypedDict):
    count: int
    davies_bouldin: float
    labels: NDArray[Any]
    centres: Floats

class _Evaluation(TypedDict):
    value: float
    scores: Floats
    hessian: Floats
    parts: Floats

class _Maximum(TypedDict):
    directions: Floats
    value: float

class _Draft(TypedDict):
    directions: Floats
    ends: Floats
    coefficients: Floats
    penalties: Floats
    residuals: Floats
    freedom: float
    log_spread: float

class _SignFlips(TypedDict):
    observed: float
    own: float
    variance: float
    third_cumulant: float

class _Regression(TypedDict):
    rank: int
    explained: list[float]
    own: list[float]
    sums: list[float]
    flips: list[_SignFlips]
    residual_flips: list[_SignFlips]

def kernel_sums(
    sources: Floats,
    targets: Floats,
    weights: Floats,
    derivatives: tuple[int, int],
    by: str,
    threads: int,
) -> Floats: ...
def kernel_likelihood(
    sample: Sample, across: Floats, bandwidths: Sequence[float], leave_one_out: bool, threads: int
) -> _Evaluation: ...
def local_linear(
    indices: Floats, y: Floats, targets: Floats, bandwidths: Floats, threads: int
) -> Floats: ...
def curve_values(curves: Curves, indices: Floats, threads: int) -> Floats: ...
def next_index(
    sample: Sample,
    known: Floats,
    bandwidths: Sequence[float],
    slices: int,
    climbs: int,
    limits: Limits,
    threads: int,
) -> _Maximum: ...
def steepest_directions(factors: Floats, response: Floats) -> Floats: ...
def solve(
    sample: Sample, model: Model, start: Floats, limits: Limits, threads: int
) -> _Maximum: ...
def rank_bandwidths(
    sample: Sample, directions: Floats, grid: BandwidthGrid, threads: int
) -> _Best: ...
def error_bandwidth(
    residuals: Floats, groups: Integers | None, grid: BandwidthGrid, threads: int
) -> _Best: ...
def draft_curves(
    sample: Sample, start: Floats, segments: int, rounds: int, threads: int
) -> _Draft: ...
def estimate(
    design: DesignFields, loadings: Floats, sample: Sample, plan: Plan, threads: int
) -> _Estimate: ...
def regress_scores(
    factors: Floats,
    basis: Floats,
    residual_scale: Floats,
    pairs: list[tuple[int, int]],
    scores: Floats,
    with_shape: bool,
    groups: Integers | None,
    threads: int,
) -> list[_Regression]: ...
def effect_variances(
    design: DesignFields, fitted: Fitted, free: float, groups: Integers | None, threads: int
) -> Floats: ...
def replicates(
    design: DesignFields,
    loadings: Floats,
    sample: Sample,
    model: Model,
    shrinkage: Floats | None,
    subsets: list[Integers],
    limits: Limits,
    threads: int,
) -> list[Floats | None]: ...
