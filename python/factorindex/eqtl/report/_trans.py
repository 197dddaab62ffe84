"""The report's sections on a trans scan at the same prefix."""

from collections.abc import Iterator

import pandas as pd

from factorindex._base.messages import some
from factorindex.eqtl import plot
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.trans_saved import SavedTrans, open_trans, record_path
from factorindex.eqtl._outputs.trans_tables import FACTORS, GENES, LOADINGS, PAIRS
from factorindex.eqtl.report._sections import Section, figure

_LISTED, _PLOTTED_PAIRS, _PLOTTED_LEADS = 200, 50_000, 3
_VARIANT = {"variant_id": "Lead variant", "chrom": "Chr", "pos": "Position", "af": "ALT freq."}
_GENE_COLUMNS = {
    "phenotype_id": "Gene",
    "phenotype_chrom": "Gene's chr",
    "pval_gene": "p",
    "qval": "q-value",
    **_VARIANT,
    "slope": "Slope",
    "slope_se": "SE",
}
_LEAD_COLUMNS = {
    **_VARIANT,
    "pval_nominal": "p",
    "pval_genome": "p over the genome",
    "through": "Through",
    "genes": "Genes that load most",
}


def sections(prefix: str) -> Iterator[Section]:
    if record_path(prefix).exists():
        scan = open_trans(prefix)
        if scan.record["chunk"] is None:
            yield _genes(scan)
            yield _factors(scan)


def _genes(scan: SavedTrans) -> Section:
    genes, options = scan.frame(GENES), scan.options
    tested = genes[genes["status"] == "ok"].sort_values("pval_gene", kind="stable")
    strongest, count = PAIRS.schema.empty_table(), 0
    for piece in scan.pieces(PAIRS):
        strongest = PAIRS.whole([strongest, piece]).sort_by("pval_nominal")[:_PLOTTED_PAIRS]
        count += len(piece)
    found, tests = (tested["qval"] <= options.fdr).sum(), tested["num_var"].sum()
    shown = tested[: min(max(found, 10), _LISTED)]
    note = (
        f"{found:,} of {len(tested):,} genes have a trans-eQTL at {100 * options.fdr:g}% FDR. Of "
        f"{tests:,} pairs over {options.window:,} bases apart, {count:,} pass "
        f"{options.pval_threshold:g}, where chance would give "
        f"{tests * options.pval_threshold:,.0f}. Reads that map to two genes make a cis effect "
        "look like a trans one, so check each for that."
    )
    figures = (
        figure(plot.qq, tested, caption="Test of each gene"),
        figure(plot.trans_pairs, to_frame(strongest), caption="Pairs under the threshold"),
    )
    table = shown[list(_GENE_COLUMNS)].rename(columns=_GENE_COLUMNS)
    return Section("Trans effects", note, figures, table)


def _factors(scan: SavedTrans) -> Section:
    hits, loadings = scan.frame(FACTORS), scan.frame(LOADINGS)
    leads = hits[hits["is_lead"]].sort_values("pval_nominal", kind="stable")
    found, shares = leads[leads["pval_genome"] <= 0.05], scan.record["factor_shares"]
    note = (
        f"Factors of expression: {len(shares)}, with {sum(shares):.0%} of its variance. Loci that "
        f"move them, or many genes a little: {len(found):,} at 5% over the whole genome, and "
        f"{len(leads):,} that pass {scan.options.pval_threshold:g}."
    )
    title = "Variants against expression's factors"
    if leads.empty:
        return Section(title, note)
    figures = [figure(plot.trans_factors, hits, caption="Variants under the threshold")]
    for name in found["variant_id"][found["variant_id"].isin(loadings["variant_id"])][
        :_PLOTTED_LEADS
    ]:
        figures.append(figure(plot.trans_loadings, loadings, name, caption=f"Genes of {name}"))
    shown, keys = leads[:_LISTED], ["chrom", "pos", "variant_id"]
    genes = {key: some(own["phenotype_id"].tolist()) for key, own in loadings.groupby(keys)}
    shown = shown.assign(
        through=[_through(row) for _, row in shown.iterrows()],
        genes=[genes.get(key, "") for key in shown[keys].itertuples(index=False, name=None)],
    )
    return Section(
        title, note, tuple(figures), shown[list(_LEAD_COLUMNS)].rename(columns=_LEAD_COLUMNS)
    )


def _through(lead: pd.Series) -> str:
    if lead["pval_remainder"] < min(lead["pval_single"], lead["pval_joint"]):
        return "the remainder"
    return f"factor {lead['factor']}" + " and others" * bool(
        lead["pval_joint"] < lead["pval_single"]
    )
