"""Fit the parts of the mean. Each is also fitted without each fold, and those errors weigh it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from factorindex._base.types import Floats
from factorindex._fit.prediction.curve_part import FittedCurve, fit_curve
from factorindex._fit.prediction.curves import REACH
from factorindex._fit.prediction.evidence import CLEAR, Evidence, is_count
from factorindex._fit.prediction.left_out import left_out_indices
from factorindex._fit.prediction.mean import PARTS, Features, Mean, alone
from factorindex._fit.prediction.remainder import Direct, Line
from factorindex._fit.prediction.stacking import Leaning, weigh
from factorindex._fit.prediction.surface import Inputs, Prior, Surface, fit_surface

_RIDGE = Prior(knots=0, free_line=False)
# So long a kernel makes a spline, whose penalty alone sets its smoothness.
_LINK, _INDEX = Prior(knots=8, length=4.0), Prior(knots=24, length=4.0, margin=1.0)
_KERNEL = Prior(knots=100, length=1.5, free_line=False)


@dataclass(frozen=True, eq=False)
class Parts:
    evidence: Evidence

    def best_line(self) -> tuple[Line, dict[str, tuple[Floats, float]]]:
        """Also the held-out values, and the weight, of each line that it averages."""
        evidence, remainder = self.evidence, self.evidence.remainder
        if remainder is None:
            line = self._line_in_factors(None)
            return line, {"line in the factors": (line.held_out, 1.0)}
        dense, sparse = remainder.dense, remainder.sparse
        if sparse is None and remainder.direct:
            sparse = self._line_in_factors(remainder.direct)
        if sparse is None:
            return dense, {"dense part": (dense.held_out, 1.0)}
        both = np.array([dense.held_out, sparse.held_out])
        (a, b), blend = weigh(both, evidence.y, evidence.folds, Leaning(np.array([True, False])))
        line = Line(
            a * dense.intercept + b * sparse.intercept,
            a * dense.coefficients + b * sparse.coefficients,
            a * dense.slopes + b * sparse.slopes,
            blend,
        )
        return line, {"dense part": (both[0], a), "sparse part": (both[1], b)}

    def features(self, line: Line) -> tuple[Features, Features]:
        """The training rows, and each as it is when it is held out."""
        evidence, index, n = self.evidence, self.evidence.index, len(self.evidence.y)
        linear, none = line.held_out.clip(*line_bounds(evidence.y)), np.empty((n, 0))
        rows = unseen = Features(index.indices, evidence.factors, evidence.covariates, linear, none)
        if evidence.remainder and (direct := evidence.remainder.direct):
            rows = rows._replace(direct=direct.values[:, None])
            unseen = rows._replace(direct=direct.held_out[:, None])
        if not self._has_index(linear):
            return rows, unseen._replace(indices=np.zeros(index.indices.shape))
        indices = left_out_indices(index.pulls, index.plain_indices, evidence.folds)
        return rows, unseen._replace(indices=indices.T * index.signs)

    def mean(self, rows: Features, unseen: Features) -> tuple[Mean, Floats, dict[str, Floats]]:
        """Also its held-out values, and those of each part."""
        evidence, y, labels = self.evidence, self.evidence.y, self.evidence.folds.labels
        binary = evidence.kind == "binary"
        others = (y.sum() - np.bincount(labels, y)) / (len(y) - np.bincount(labels))
        held_out = {"constant": others[labels]}
        curve = index = outer = link = kernel = None
        restored = np.zeros((rows.covariates.shape[1], rows.indices.shape[1]))
        if self._has_index(rows.linear):
            if evidence.index.model.kind == "adjusted" and not binary:
                curve = fit_curve(evidence, rows, unseen)
                held_out["curve"] = curve.held_out
            index, held_out["index"], restored = self._index(rows, unseen, restored)
            if restored.size and not binary:
                outer, held_out["outer"] = self._link(held_out["index"])
        if not binary:
            held_out["linear"] = rows.linear
        if r_squared(rows.linear, y) > 0:
            link, held_out["link"] = self._link(rows.linear)
        if evidence.remainder or not evidence.factor_model.has_noise:
            seen, new = (Inputs(each.factors, each.terms) for each in (rows, unseen))
            kernel, held_out["kernel"] = self._fit(seen, new, _KERNEL, self._factor_weights)
        names = tuple(name for name in PARTS if name in held_out)
        bounds = _mean_bounds(evidence, 1 - max(r_squared(each, y) for each in held_out.values()))
        values = np.array([held_out[name] for name in names]).clip(*bounds)
        weights, blend = weigh(values, y, evidence.folds, self._leaning(names, curve))
        mean = Mean(
            names=names,
            weights=weights,
            constant=float(y.mean()),
            curve=curve.part if curve else None,
            index=index,
            restored=restored,
            outer=outer,
            link=link,
            kernel=kernel,
            bounds=bounds,
        )
        return mean, blend, dict(zip(names, values, strict=True))

    def _leaning(self, names: tuple[str, ...], curve: FittedCurve | None) -> Leaning:
        evidence, parts = self.evidence, np.array(names)
        has_signal = "index" in names or evidence.covariates.size
        plain = parts == (
            "linear" if has_signal or evidence.remainder_pvalue <= CLEAR else "constant"
        )
        if curve and evidence.remainder is None:
            # The index model has passed its test, so it need not win clearly, and knows the noise.
            return Leaning(plain | (parts == "curve"), noise=curve.noise)
        size = math.prod(evidence.index.pulls.influence.shape[:2])
        return Leaning(plain, np.array([size * (x in ("curve", "index", "outer")) for x in names]))

    def _has_index(self, linear: Floats) -> bool:
        """Leaving a row out barely moves an index that is mere noise, and so flatters it."""
        evidence = self.evidence
        z_squared = r_squared(linear, evidence.y) * evidence.folds.independent
        return evidence.index.is_found or (z_squared > 9 and not evidence.covariates.size)

    @property
    def _factor_weights(self) -> Floats:
        """Half way between factors that all count alike, and ones that count by their size."""
        return np.sqrt(self.evidence.factor_model.sizes)

    def _fit(
        self, seen: Inputs, new: Inputs, prior: Prior, weights: Floats | None = None
    ) -> tuple[Surface, Floats]:
        evidence = self.evidence
        family = "logistic" if evidence.kind == "binary" and prior.knots else "normal"
        return fit_surface(
            seen, new, evidence.y, family, prior, evidence.folds, evidence.threads, weights
        )

    def _link(self, held_out: Floats) -> tuple[Surface, Floats]:
        inputs = alone(held_out)
        return self._fit(inputs, inputs, _LINK)

    def _line_in_factors(self, direct: Direct | None) -> Line:
        evidence, z = self.evidence, self.evidence.covariates
        seen = new = Inputs(evidence.factors, z)
        if direct:
            both = direct.values, direct.held_out
            seen, new = (Inputs(evidence.factors, np.column_stack([z, each])) for each in both)
        ridge, held_out = self._fit(seen, new, _RIDGE, self._factor_weights)
        terms, along = np.split(ridge.coefficients[1:], [seen.terms.shape[1]])
        coefficients = np.einsum("jq,q->j", evidence.factor_model.weights, along * ridge.scale)
        if direct:
            coefficients += terms[-1] * direct.coefficients
        return Line(float(ridge.coefficients[0]), coefficients, terms[: z.shape[1]], held_out)

    def _index(
        self, rows: Features, unseen: Features, none: Floats
    ) -> tuple[Surface, Floats, Floats]:
        """y may follow the indices as they are, or only what the covariates leave of them."""
        evidence, options = self.evidence, [none]
        prior = replace(_INDEX, knots=_INDEX.knots * min(rows.indices.shape[1], 3))
        if none.size:
            part = np.einsum("jc,jd->cd", evidence.factor_model.explained, evidence.index.weights)
            options.append(part / math.sqrt(len(evidence.y)))
        fits = [(*self._fit(rows.for_index(x), unseen.for_index(x), prior), x) for x in options]
        return max(fits, key=lambda fit: r_squared(fit[1], evidence.y))


def r_squared(predicted: Floats, y: Floats) -> float:
    return 1 - float(np.square(y - predicted).mean() / y.var())


def line_bounds(y: Floats) -> Floats:
    return np.array([y.min() - REACH, y.max() + REACH])


def _mean_bounds(evidence: Evidence, unexplained: float) -> Floats:
    """A count's mean stays above 0, and a discrete y's inside any end at which values pile up.

    It keeps clear by one sample's weight, times the share of the variance that is unexplained.
    """
    y, ends = evidence.y, np.array([-np.inf, np.inf])
    if evidence.kind != "continuous":
        piles = [(y == end).sum() > 1 or evidence.kind == "binary" for end in (y.min(), y.max())]
        ends = np.where(piles, [y.min(), y.max()], ends)
    if is_count(evidence.values):
        ends[0] = max(ends[0], -evidence.centre / evidence.unit)
    share = (1.0 if evidence.kind == "binary" else min(max(unexplained, 1e-6), 1.0)) / len(y)
    return np.asarray((1 - share) * ends + share * y.mean())
