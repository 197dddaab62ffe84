"""The layout of a fit's record: named plain values, which files and pickles both hold.

It names no class, so the classes can change while it stays. Any change to it, once released, needs
a new `VERSION` and a step in `migrations`.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]
# A number; a name, which stands for one number throughout a record; or None for any.
Size: TypeAlias = int | str | None

VERSION = 2


class Array:
    """float64 numbers."""

    def __init__(self, *shape: Size) -> None:
        self.shape = shape


@dataclass(frozen=True)
class Many:
    """A tuple."""

    kind: Any
    length: Size = None


@dataclass(frozen=True)
class OrNone:
    kind: Any
    may_be_absent: bool = False


def _linear_map(inputs: str, outputs: str) -> Record:
    return {
        "names": OrNone(Many(str, inputs)),
        "mean": Array(inputs),
        "remainder": Array(inputs),
        "weights": Array(inputs, outputs),
    }


def _surface(name: str, size: Size) -> OrNone:
    vectors = dict.fromkeys(("centre", "scale", "slopes", "reach"), Array(size))
    fields = {"family": str, "length": float, "bounds": Array(2, size), **vectors}
    return OrNone(fields | {"knots": Array(name, size), "coefficients": Array(None)})


_CURVES = {
    "ends": Array("d", 2),
    "segments": int,
    "coefficients": Array(2, None),
    "penalties": Array(None, None),
}
_CANDIDATE = {
    "n_indices": int,
    "density": str,
    "log_likelihood": float,
    "criterion": float,
    "leftover_pvalue": OrNone(float),
}
_CURVE_PART = {
    "curves": _CURVES,
    "bounds": Array(2, "d"),
    "signs": Array("d"),
    "line": Array(None),
    "skew": OrNone(float, may_be_absent=True),
}
_MEAN = {
    "names": Many(str, "parts"),
    "weights": Array("parts"),
    "constant": float,
    "curve": OrNone(_CURVE_PART),
    "index": _surface("index", "d"),
    "restored": Array("c", "d"),
    "outer": _surface("outer", 1),
    "link": _surface("link", 1),
    "kernel": _surface("kernel", "q"),
    "bounds": Array(2),
}
_ERRORS = {"shift": float, "unit": float, "curve": Array(241)}
_LOCAL = {
    "marginal": _ERRORS,
    "indices": Array("d", "kept"),
    "scores": Array("kept"),
    "bandwidths": Array("d+1"),
}
_CONTINUOUS = {
    "spread": _surface("spread", "d+1").kind,
    "errors": _ERRORS,
    "least": float,
    "local": OrNone(_LOCAL, may_be_absent=True),
}
_PREDICTOR = {
    "centre": float,
    "unit": float,
    "weights": Array("p", None),
    "limits": Array("p"),
    "line": Array(None),
    "line_bounds": Array(2),
    "mean": _MEAN,
    "continuous": OrNone(_CONTINUOUS),
    "discrete": OrNone({"values": Array("n"), "means": Array("k"), "masses": Array(None, "k")}),
    "novelty": {"along": Array("n"), "away": OrNone(Array("n"))},
    "cv_r2": float,
    "scores": Many({"name": str, "cv_r2": float, "weight": float}),
}
_FACTOR_MODEL = {
    **dict.fromkeys(("mean", "remainder", "deviation"), Array("p")),
    "scaled": bool,
    "explained": Array("p", "c"),
    "loadings": Array("p", "q"),
}
_VERSION_1_LINK = {
    "is_discrete": bool,
    "mean_bandwidths": Array("d"),
    "shrinkage": float,
    "correction": float,
    "curves": OrNone(_CURVES),
    "smoothing": Many(float),
    "inflation": float,
}
LAYOUT: Record = {
    "estimates": {
        "method": str,
        "factors": Array("n", "q"),
        "effects": Array("p", "d"),
        "loadings": Array("p", "q"),
        "directions": Array("q", "d"),
        "directions_cov": Array("dq", "dq"),
        "effects_se": Array("p", "d"),
        "pvalues": Array("p"),
        "df": float,
        "association_pvalue": float,
        "log_likelihood": float,
        "remainder_pvalue": float,
        "direct_effects": Array("p"),
        "inclusion": Array("p"),
        "converged": bool,
        "n_iterations": int,
        "feature_names": OrNone(Many(str, "p")),
    },
    "choices": {
        "factor_rule": str,
        "spectrum": Array(None),
        "total_variance": float,
        "factor_criterion": Array(None),
        "candidates": Many(_CANDIDATE),
        "density": str,
        "bandwidths": Many(float),
        "bandwidth_search": OrNone(
            {"best": Many(float), "value": float, "tried": Array(None, None)}
        ),
        "supervision": float,
        "scale": bool,
        "n_covariates": int,
        "dependence": Many(str),
        "n_groups": OrNone(int),
        "outliers": Many(int),
        "shrinkage": OrNone(Array("q")),
    },
    "training": {
        "indices": Array("d", "n"),
        "signs": Array("d"),
        "centre": float,
        "unit": float,
        "values": Array("n"),
        "groups": OrNone(Array("n")),
        "precisions": OrNone(Array(None)),
    },
    "projection": {
        "x": _linear_map("p", "d"),
        "covariates": OrNone(_linear_map("covariates", "d+1")),
        "categories": OrNone(
            {"names": OrNone(Many(str, "columns")), "levels": Many(Many(str), "columns")}
        ),
        "factors": OrNone(_FACTOR_MODEL),
        "filler": OrNone(_FACTOR_MODEL | {"loadings": Array("p", None)}, may_be_absent=True),
        "basis": OrNone(_linear_map("covariates", "c")),
    },
    "density": {
        "kind": str,
        "bandwidths": Many(float),
        "slices": int,
        "curves": OrNone(_CURVES),
        "residuals": OrNone(Array(2, "n")),
    },
    # One of these two. A model from version 1 predicts, and gives intervals, as it did then.
    "predictor": OrNone(_PREDICTOR),
    "version_1": OrNone(_VERSION_1_LINK),
}
