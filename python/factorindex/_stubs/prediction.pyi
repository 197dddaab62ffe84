from typing import Any, TypedDict

from numpy.typing import NDArray

from factorindex._base.records import DesignFields
from factorindex._base.types import Flags, Floats

class _Dense(TypedDict):
    coefficients: Floats
    errors: Floats

class _Fitted(TypedDict):
    coefficients: Floats
    held_out: Floats

class _Sums(TypedDict):
    excess: float
    squares: float
    fourths: float
    largest: float
    usual: float

def column_products(design: DesignFields, u: Floats, threads: int) -> Floats: ...
def design_columns(design: DesignFields, chosen: list[int]) -> Floats: ...
def remainder_sums(design: DesignFields, test: object, threads: int) -> _Sums | None: ...
def bounded_product(
    x: NDArray[Any], mean: Floats, remainder: Floats, limits: Floats, weights: Floats, threads: int
) -> Floats: ...
def residual_squares(
    design: DesignFields, factors: Floats, loadings: Floats, unit: float, threads: int
) -> Floats: ...
def fill_missing(
    model: object, x: Floats, missing: Flags, covariates: Floats, threads: int
) -> None: ...
def fit_ridge(
    design: DesignFields,
    covariates: Floats,
    y: Floats,
    folds: list[int],
    independent: float,
    threads: int,
) -> _Dense: ...
def fit_surface(problem: object, folds: list[int], threads: int) -> _Fitted: ...
def surface_values(inputs: object, knots: Floats, coefficients: Floats, threads: int) -> Floats: ...
