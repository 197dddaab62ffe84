"""`fit_many`: several responses on one X, which share the factor step."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from factorindex._base.checks import as_table, check_groups
from factorindex._base.labels import library
from factorindex._base.threads import thread_count
from factorindex._factors.analysis import FactorCount
from factorindex._factors.design import Scale, make_design
from factorindex._fit.api import fit_response, shared_part, warn_unless_converged
from factorindex._fit.bandwidths import Bandwidth
from factorindex._fit.options import MIN_SAMPLES, IndexCount, Method, Supervision, check_options
from factorindex._fit.result import Fit

# Above this, one fit keeps every thread busy, and several at once would only take more memory.
_MAX_SAMPLES_SIDE_BY_SIDE = 50_000


def fit_many(
    X: Any,
    Y: Any,
    *,
    n_factors: FactorCount = "auto",
    n_indices: IndexCount = "auto",
    method: Method = "likelihood",
    covariates: Any = None,
    groups: Any = None,
    scale: Scale = "auto",
    bandwidth: Bandwidth = "cv",
    supervision: Supervision = "auto",
    n_slices: int = 10,
    n_threads: int | None = None,
) -> dict[Hashable, Fit]:
    """Fit each column of Y on the same X, in parallel, with the factors found once.

    Each result has the same bits as `fit` gives for that column, and the options are `fit`'s.

    Parameters
    ----------
    X : (n, p) array or data frame
    Y : (n, k) array or data frame
        One column for each response.

    Returns
    -------
    dict
        The fits in the order of Y's columns, under their labels, or 0, 1, ... for an array.

    Examples
    --------
    >>> import numpy as np
    >>> import factorindex as fi
    >>> data = fi.datasets.factor_design(rng=0)
    >>> fits = fi.fit_many(data.X, np.column_stack([data.y, data.y > 0]))
    >>> list(fits), fits[1].n_factors
    ([0, 1], 6)
    """
    options = check_options(method, n_indices, bandwidth, supervision, n_slices)
    threads = thread_count(n_threads)
    design = make_design(X, covariates, scale, threads, MIN_SAMPLES, fill=True)
    n = len(design.x)
    options.check_size(n)
    table = as_table(Y, "Y")
    labels = _labels(Y, table.values.shape[1])
    table.require_finite()
    columns = table.aligned(n, design.rows).values.T
    names = [f"column {label!r} of Y" for label in labels]
    # A bad column is refused before any time goes into the others.
    responses = [design.response(y, name) for y, name in zip(columns, names, strict=True)]
    for y, name in zip(responses, names, strict=True):
        design.residuals(y, name)
    shared = shared_part(design, n_factors, scale, check_groups(groups, n, design.rows), threads)
    options.check_factors(n - design.basis.shape[1], shared.analysis.n_factors)

    workers = min(threads, len(labels)) if n <= _MAX_SAMPLES_SIDE_BY_SIDE else 1
    # Threads that ask for the same count share one pool in the core.
    each = threads if workers < threads else 1

    def one(k: int) -> Fit:
        try:
            return fit_response(shared, responses[k], options, each, names[k])
        except (ValueError, ArithmeticError) as error:
            raise type(error)(f"{names[k]}: {error}") from error

    fits = _map(one, len(labels), workers)
    if failed := [k for k, result in enumerate(fits) if not result.converged]:
        others = f" (like {len(failed) - 1} more; see `converged`)" if len(failed) > 1 else ""
        warn_unless_converged(fits[failed[0]], f"The fit of {names[failed[0]]}{others}")
    return dict(zip(labels, fits, strict=True))


def _labels(Y: Any, count: int) -> list[Hashable]:
    if count == 0:
        raise ValueError("Y has no columns; pass one column for each response")
    labels: list[Hashable] = list(_columns(Y) if library(Y) else range(count))
    label, times = Counter(labels).most_common(1)[0]
    if times > 1:
        raise ValueError(f"Y has {times} columns named {label!r}; give each a name of its own")
    return labels


def _columns(Y: Any) -> Any:
    return Y.schema.names if library(Y) == "pyarrow" else Y.columns


def _map(task: Callable[[int], Fit], count: int, workers: int) -> list[Fit]:
    if workers == 1:
        return list(map(task, range(count)))
    # Imported here, since it would add a twentieth to the time of `import factorindex`.
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(workers, "factorindex")
    try:
        fits = []
        for future in [pool.submit(task, k) for k in range(count)]:
            # On Windows, a wait with no time limit does not see Ctrl-C.
            while not future.done():
                wait([future], timeout=0.1)
            fits.append(future.result())
        return fits
    finally:
        # After Ctrl-C or an error, the fits under way finish unseen and no more are started.
        pool.shutdown(wait=False, cancel_futures=True)
