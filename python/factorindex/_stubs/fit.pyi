from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

from numpy.typing import NDArray

from factorindex._base.records import Curves, Limits, Model, Plan, Sample
from factorindex._base.types import Floats, Integers
from factorindex._factors.design import Design
from factorindex._fit import api
from factorindex._fit.bandwidths import Ladder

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
def measure_columns(
    x: NDArray[Any], name: str, basis: Floats, scaled: bool, threads: int
) -> tuple[list[Floats], Floats]: ...
def centred_product(
    x: NDArray[Any], mean: Floats, remainder: Floats, weights: Floats, threads: int
) -> Floats: ...
def find_factors(
    design: Design, rule: str, limit: float, threads: int
) -> tuple[list[Floats], list[Floats], float]: ...
def k_means(
    points: Floats, counts: list[int], draws: Floats, limits: Sequence[Limits], threads: int
) -> list[tuple[int, float, NDArray[Any], Floats]]: ...

class _Estimate(TypedDict):
    factors: Floats
    loadings: Floats
    directions: Floats
    indices: Floats
    effects: Floats
    errors: Floats
    covariance: Floats
    statistics: Floats
    coefficients: Floats | None
    freedom: float
    converged: bool
    settled: bool
    steps: int
    inference_time: float

_Climbed: TypeAlias = tuple[list[float], float, list[list[float]]]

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
) -> tuple[float, list[Floats]]: ...
def mean_bandwidths(indices: Floats, y: Floats, ladder: Ladder, threads: int) -> _Climbed: ...
def local_linear(
    indices: Floats, y: Floats, targets: Floats, bandwidths: Floats, threads: int
) -> Floats: ...
def curve_values(curves: Curves, indices: Floats, threads: int) -> Floats: ...
def next_index(
    sample: Sample,
    known: Floats,
    bandwidths: Sequence[float],
    search: tuple[int, int, Limits],
    threads: int,
) -> Floats: ...
def solve(
    sample: Sample, model: Model, start: Floats, within: Limits, threads: int
) -> tuple[Floats, float, bool]: ...
def rank_bandwidths(
    sample: Sample, directions: Floats, ladder: Ladder, threads: int
) -> _Climbed: ...
def error_bandwidth(residuals: Floats, ladder: Ladder, by: str, threads: int) -> _Climbed: ...
def draft_curves(
    sample: Sample, start: Floats, segments: int, rounds: int, threads: int
) -> tuple[list[Floats], Floats, float, float]: ...
def estimate(
    design: Design, loadings: Floats, sample: Sample, plan: Plan | api.Plan, threads: int
) -> _Estimate: ...
def regress_scores(
    factors: Floats,
    covariates: tuple[Floats, Floats],
    pairs: list[tuple[int, int]],
    scores: Floats,
    with_shape: bool,
    threads: int,
) -> list[tuple[int, list[float], list[float], list[float]]]: ...
def replicates(
    design: Design,
    original: tuple[Floats, Sample, Model],
    subsets: Integers,
    within: Limits,
    threads: int,
) -> list[Floats | None]: ...
