"""The lines of a summary that let a reader check its tests."""

from factorindex._fit.index_model import IndexModel

_SOURCES = {"given": "as given", "copies": "copies of a row", "serial": "runs of neighbouring rows"}
_DENSITIES = {
    "ranks": "a kernel density of y's ranks",
    "adjusted": "y less its mean curve, over its spread",
    "scores": "y's normal scores less their mean curve, over their spread",
}


def inference_facts(model: IndexModel) -> tuple[tuple[str, str], ...]:
    choices, groups = model.choices, "none: each row stands alone"
    if choices.n_groups is not None:
        groups = f"{choices.n_groups} ({', '.join(_SOURCES[x] for x in choices.dependence)})"
    tests = f"t with {model.df:.1f} degrees of freedom"
    if model.n_indices > 1:
        tests += f", over {model.n_indices} indices at once"
    bound = f"no p-value is below the association's, {model.association_pvalue:.2g}"
    density = _DENSITIES.get(model._model.kind, _DENSITIES["ranks"])
    facts = [
        ("Density", f"{choices.density} ({density})"),
        ("Groups", groups),
        ("Tests", tests),
        ("Bound", bound),
    ]
    if choices.shrinkage is not None:
        worth = f"{choices.shrinkage.sum():.1f} of the {model.n_factors}"
        facts.append(("Weak factors", f"shrunk, so that the effects use about {worth}"))
    if rows := choices.outliers:
        shown = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
        facts.append(("Outlying rows", f"{len(rows)} of X pulled in ({shown})"))
    return tuple(facts)
