"""A fit as a table, for a terminal or a notebook."""

import html
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from factorindex._base.checks import check_count
from factorindex._base.types import Floats
from factorindex._fit.index_model import IndexModel
from factorindex._fit.inference_facts import inference_facts
from factorindex._fit.prediction.predictor import Predictor
from factorindex._fit.prediction.version1 import Version1Link
from factorindex._fit.table import strongest_first, variable_names

Facts: TypeAlias = tuple[tuple[str, str], ...]


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as text, and displays as HTML in a notebook.

    Attributes
    ----------
    facts : tuple of (name, value)
    notes : tuple of str
        What to know before reading the table.
    header, rows : tuples of str
        The variables with the smallest p-values.
    """

    facts: Facts
    notes: tuple[str, ...]
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def __repr__(self) -> str:
        table = [self.header, *self.rows]
        first, *rest = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest)]) for row in table]
        lines.insert(1, "-" * len(lines[0]))
        facts = [f"{name and name + ':':<16}{value}" for name, value in self.facts]
        return "\n\n".join(["\n".join(facts), *self.notes, "\n".join(lines)])

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        facts = "".join(row(fact, "td") for fact in self.facts)
        notes = "".join(f"<p><strong>{html.escape(note)}</strong></p>" for note in self.notes)
        table = row(self.header, "th") + "".join(row(cells, "td") for cells in self.rows)
        # These classes stop a notebook from reading dollar signs in names as mathematics.
        inside = f"<table>{facts}</table>{notes}<table>{table}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{inside}</div>'


def prediction_facts(
    remainder_pvalue: float, inclusion: Floats, predictor: Predictor | Version1Link
) -> Facts:
    if isinstance(predictor, Version1Link):
        return (("Prediction", "by the index model alone, as saved in version 1"),)
    direct = int((inclusion > 0.9).sum())
    found = f"; {direct} direct effect{'s' * (direct != 1)} with inclusion over 0.9"
    parts = (
        ("", f"{score.name}: {score.cv_r2:.3f} alone, with {score.weight:.0%} of the weight")
        for score in predictor.scores
    )
    return (
        ("Remainder", f"p = {remainder_pvalue:.2g}{found * bool(inclusion.any())}"),
        ("Held-out R²", f"{predictor.cv_r2:.3f}"),
        *parts,
    )


def summarize(fit: IndexModel, prediction: Facts, top: int) -> Summary:
    top = check_count(top, "top", 0)
    d, (lower, upper) = fit.n_indices, fit.conf_int()
    suffixes = [""] if d == 1 else [f" {a + 1}" for a in range(d)]
    columns = ("effect", "std err", "2.5%", "97.5%") if d == 1 else ("effect", "std err")
    header = ("variable", *(name + suffix for suffix in suffixes for name in columns), "p-value")
    names = variable_names(fit.feature_names, len(fit.effects))
    rows = []
    for j in strongest_first(fit)[:top]:
        name = names[j]
        values = np.array([fit.effects[j], fit.effects_se[j], lower[j], upper[j]])[: len(columns)]
        shown = name if name.isprintable() else repr(name)
        rows.append((shown, *(f"{x:.3g}" for x in values.T.ravel()), f"{fit.pvalues[j]:.2g}"))
    return Summary((*_facts(fit), *prediction), _notes(fit), header, tuple(rows))


def _facts(fit: IndexModel) -> Facts:
    choices, q = fit.choices, fit.n_factors
    share = choices.spectrum[:q].sum() / choices.total_variance
    covariates = f", {choices.n_covariates} covariates" if choices.n_covariates else ""
    tried = sorted({candidate.n_indices for candidate in choices.candidates})
    how = f" (best of {tried[0]} to {tried[-1]})" if len(tried) > 1 else ""
    if not how and choices.candidates[0].leftover_pvalue is not None:
        how = " (no sign of another)"
    found = f"{len(fit.select())} by Bonferroni, {len(fit.select(correction='bh'))} by FDR, at 5%"
    return (
        ("Method", f"{fit.method}, {'converged' if fit.converged else 'not converged'}"),
        ("Data", f"{fit.n_samples} samples, {len(fit.effects)} variables{covariates}"),
        ("Factors", f"{q} ({choices.factor_rule}), with {share:.1%} of the variance"),
        ("Indices", f"{fit.n_indices}{how}"),
        ("Log likelihood", f"{fit.log_likelihood:+.1f} over no dependence"),
        ("Association", f"p = {fit.association_pvalue:.2g}"),
        *inference_facts(fit),
        ("Significant", found),
    )


def _notes(fit: IndexModel) -> tuple[str, ...]:
    notes = []
    if fit.association_pvalue > 0.05:
        notes.append(
            "There is no evidence of association between y and X, so the effects below are "
            "likely noise."
        )
    if not fit.converged:
        notes.append("The fit did not converge, so its estimates are not reliable.")
    return tuple(notes)
