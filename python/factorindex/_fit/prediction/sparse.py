"""The sum of single effects on all the samples and without each fold, from one pass over X."""

import math
from typing import NamedTuple

import numpy as np

from factorindex import _core
from factorindex._base.types import Floats, Integers
from factorindex._factors.design import Design
from factorindex._fit.prediction.folds import Folds
from factorindex._stats.adjustment import on_rows
from factorindex._stats.single_effects import Fold, Problem, Settings, detectable_sizes, solve

# Each fit looks at this many variables: those that its own samples correlate most with y.
_SCREENED = 128


class SparseFits(NamedTuple):
    """One row for each fold that was left out, and a last for all the samples."""

    columns: Integers
    # For those columns of the design; and their sum, at every sample.
    coefficients: Floats
    fitted: Floats


def sparse_fits(
    design: Design, y: Floats, known: Floats, sizes: Floats, folds: Folds, threads: int
) -> SparseFits | None:
    """None if no effect is found. `known` spans what is held fixed, and `sizes` is each column's
    standard deviation beyond that, in X's own units.
    """
    n, live = len(y), np.flatnonzero(sizes)
    trainings = [*folds.trainings, np.arange(n)]
    spaces = [on_rows(known, rows) for rows in trainings]
    responses = np.zeros((n, len(spaces)))
    for k, (rows, space) in enumerate(zip(trainings, spaces, strict=True)):
        responses[rows, k] = space.residuals(y[rows])
    lengths = (sizes / design.scale)[live]
    products = np.abs(_core.column_products(design, responses, threads)[live].T) / lengths
    count = min(_SCREENED, len(live))
    # Copies of a variable tie, and rounding must not choose among them.
    cuts = np.partition(products, -count, axis=1)[:, -count, None] * (1 - 1e-9)
    chosen = products >= cuts
    used = chosen.any(axis=0)
    chosen, columns, lengths = chosen[:, used], live[used], lengths[used]
    variables = _core.design_columns(design, columns.tolist()) / lengths[:, None]
    single = variables.astype(np.float32)

    def fit(k: int) -> Floats:
        rows, space, own = trainings[k], spaces[k], np.flatnonzero(chosen[k])
        df, share = len(rows) - 1 - space.rank, len(own) / len(live)
        problem = Problem(
            variables=single[own],
            space=Fold(rows.astype(np.uintp), space.rows),
            degrees_of_freedom=df,
            response=responses[rows, k],
            lengths=np.full(len(own), math.sqrt(len(rows))),
            prior=np.ones(len(own)),
        )
        # An effect is as likely to lie in any variable that was screened out.
        sizes = detectable_sizes(df, share / (1 + share))
        settings = Settings(
            sizes,
            least_evidence=-math.log(share),
            rounds=1,
            batch=len(own),
            sweeps=20,
            tolerance=0.1,
            locate=False,
        )
        out = np.zeros(len(columns))
        if df > 2 and np.ptp(problem.response) > 1e-10:
            out[own] = solve(problem, settings).coefficients
        return out

    if not (whole := fit(-1)).any():
        return None
    coefficients = np.array([*map(fit, range(folds.count)), whole])
    fitted = np.einsum("fj,jn->fn", coefficients, variables)
    return SparseFits(columns, coefficients / lengths, fitted)
