from typing import TypedDict

from factorindex._base.types import Floats

class _Posterior(TypedDict):
    coefficients: Floats
    evidence: Floats
    chances: Floats
    probabilities: Floats
    log_bayes_factors: Floats

def fit_single_effects(problem: object, settings: object, threads: int) -> _Posterior: ...
def lengths_without(design: object, removed: Floats, threads: int) -> Floats: ...
def sparse_product(design: object, coefficients: Floats) -> Floats: ...
