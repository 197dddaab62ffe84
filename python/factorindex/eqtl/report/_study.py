"""The sections about the study as a whole."""

from collections.abc import Iterator

import pandas as pd

from factorindex.eqtl import plot
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.registry import all_tables
from factorindex.eqtl._outputs.saved import SavedScan
from factorindex.eqtl._outputs.table import of_genes
from factorindex.eqtl.report._sections import Section, figure

_PLOTTED_MODELS, _LISTED_GROUPS = 6, 300
_GROUP_COLUMNS = {
    "group_id": "Group",
    "group_size": "Phenotypes",
    "pval_group": "p",
    "qval": "q-value",
    "phenotype_id": "Best phenotype",
    "variant_id": "Lead variant",
    "slope": "Slope",
}


def sections(scan: SavedScan, genes: pd.DataFrame) -> Iterator[Section]:
    """`genes` has the strongest first, under the index of the scan's own table."""
    fdr = scan.options.fdr
    if (genes["qval"] <= fdr).any():
        figures = [figure(plot.distances, genes, fdr, caption="Leads of the eGenes")]
        if genes["n_signals"].notna().any():
            figures.append(figure(plot.signals, genes, caption="Independent signals"))
        note = "Most true leads lie near the start site. A signal is a 95% credible set."
        yield Section("Where the signals lie", note, tuple(figures))
    if scan.has("groups"):
        yield _groups(scan)
    yield Section(
        "P-values",
        "Genes above the band have more signal than chance gives. The spread test asks whether "
        "variants change the variance of expression, once their effects on the mean are removed.",
        (
            figure(plot.qq, genes, "pval_gene", caption="Gene test"),
            figure(plot.qq, genes, "pval_spread", caption="Spread test"),
        ),
    )
    yield _null_model(scan)
    yield _dropped(scan, genes)
    if scan.has("effects") and len(top := genes[genes["n_factors"].notna()][:_PLOTTED_MODELS]):
        yield _models(scan, top)


def _groups(scan: SavedScan) -> Section:
    groups = to_frame(scan.table("groups")).sort_values("pval_group", kind="stable")
    found, shown = (groups["qval"] <= scan.options.fdr).sum(), groups[:_LISTED_GROUPS]
    note = (
        f"{found:,} of {len(groups):,} groups are significant at {100 * scan.options.fdr:g}% FDR. "
        f"These are the strongest {len(shown):,}. Search the genes above for a group's phenotypes."
    )
    return Section("Groups", note, table=shown[list(_GROUP_COLUMNS)].rename(columns=_GROUP_COLUMNS))


def _null_model(scan: SavedScan) -> Section:
    model = scan.record.get("null_model", {})
    lines = model.get("summary") or ["Least squares: the samples were taken to be unrelated."]
    note = " ".join(f"{line.strip().rstrip('.')}." for line in lines)
    figures = [figure(plot.prior, model, caption="Prior on distance")] if model.get("prior") else []
    return Section("The null model", note, tuple(figures))


def _dropped(scan: SavedScan, genes: pd.DataFrame) -> Section:
    counts = dict(scan.record.get("dropped", {}))
    counts |= {
        f"genes, {why}": n for why, n in genes["status"].value_counts().items() if why != "ok"
    }
    rows = [(reason, count) for reason, count in counts.items() if count]
    note = f"{scan.prefix}.log has the details." if rows else "Nothing was dropped."
    if "dropped" not in scan.record:
        note = f"This scan counted its dropped variants and samples only in {scan.prefix}.log."
    table = pd.DataFrame(rows, columns=["What, and why", "Count"])
    return Section("What was dropped", note, table=table if rows else None)


def _models(scan: SavedScan, top: pd.DataFrame) -> Section:
    wanted = scan.table("genes").take(top.index.to_numpy())
    effects = to_frame(all_tables()["effects"].whole(of_genes(scan.pieces("effects"), wanted)))
    return Section(
        "Index models of the strongest eGenes",
        "These effects are for blocks of LD: variants that are inherited together share one. They "
        "do not say which variant is causal. For that, see pip in the credible sets.",
        tuple(
            figure(plot.locus, effects, name, top, caption=f"{name}, q-value {qval:.3g}")
            for name, qval in zip(top["phenotype_id"], top["qval"], strict=True)
        ),
    )
