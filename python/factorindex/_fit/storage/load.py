"""`load`: read a saved fit, and check that its parts belong together."""

import math

from factorindex._factors.projection import LinearMap
from factorindex._fit.result import Fit
from factorindex._fit.storage.file import Damaged, PathLike, read


def load(path: PathLike) -> Fit:
    """Read a model written by `Fit.save`. The file holds no pickle, so this runs none of it.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer factorindex.
    """
    try:
        fit = read(Fit, path)
        _check_shapes(fit)
    except Damaged as error:
        raise ValueError(f"{path} is damaged: {error}; copy or save it again") from None
    return fit


def _check_shapes(fit: Fit) -> None:
    if fit.factors.ndim != 2 or fit.effects.ndim != 2 or 0 in (fit.factors.size, fit.effects.size):
        raise Damaged("its factors or effects are not a matrix")
    (n, q), (p, d), link = fit.factors.shape, fit.effects.shape, fit._link
    _require(fit, loadings=(p, q), directions=(q, d), directions_cov=(d * q, d * q))
    _require(fit, effects_se=(p, d), pvalues=(p,), feature_names=(p,))
    _require(link, indices=(d, n), signs=(d,), values=(n,), mean_bandwidths=(d,))
    if link.smoothing:
        _require(link, smoothing=(d + 1,))
    _require_map(fit._projection.x, p, d)
    if (covariates := fit._projection.covariates) is not None:
        _require_map(covariates, covariates.mean.size, d + 1)
    for curves in (link.curves, fit._model.curves):
        if curves is not None:
            # The products of d modes whose orders add up to less than the number of splines.
            modes = math.comb(max(curves.segments, 1) + 2 + d, d)
            _require(curves, ends=(d, 2), coefficients=(2, modes))


def _require_map(linear: LinearMap, inputs: int, outputs: int) -> None:
    row = (inputs,)
    _require(linear, names=row, mean=row, remainder=row, weights=(inputs, outputs))


def _require(owner: object, **shapes: tuple[int, ...]) -> None:
    for name, wanted in shapes.items():
        if (value := getattr(owner, name)) is not None:
            shape = (len(value),) if isinstance(value, tuple) else value.shape
            if shape != wanted:
                raise Damaged(f"{type(owner).__name__}.{name} has shape {shape}, not {wanted}")
