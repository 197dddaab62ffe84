"""The report's sections on interactions: one for each context."""

from collections.abc import Iterator

from factorindex.eqtl import plot
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.saved import SavedScan
from factorindex.eqtl.report._sections import Section, figure

# Over all contexts, so that the page stays small.
_PLOTTED, _LISTED = 12, 600
_COLUMNS = {
    "phenotype_id": "Gene",
    "pval_gene": "p",
    "qval": "q-value",
    "variant_id": "Lead variant",
    "af": "ALT freq.",
    "b_g": "Main effect",
    "level": "Level",
    "b_gi": "Interaction",
    "b_gi_se": "SE",
}


def sections(scan: SavedScan) -> Iterator[Section]:
    if not scan.has("interactions"):
        return
    leads, slopes = (to_frame(scan.table(name)) for name in ("interactions", "interaction_slopes"))
    fdr, count = scan.options.fdr, len(scan.options.contexts)
    for k, context in enumerate(scan.options.contexts):
        own = leads[(leads["context"] == context) & (leads["status"] == "ok")]
        own = own.sort_values("pval_gene", kind="stable")
        found = own[own["qval"] <= fdr]
        figures = [figure(plot.qq, own, caption="Test of each gene")] if k < _PLOTTED else []
        for gene in found["phenotype_id"][: min(_PLOTTED // count, 5)]:
            figures.append(figure(plot.interaction, slopes, gene, context, caption=gene))
        shown = own[: min(max(len(found), 10), _LISTED // count)]
        shown = shown[[name for name in _COLUMNS if name != "level" or shown[name].notna().any()]]
        note = (
            f"In {len(found):,} of {len(own):,} genes a variant's effect changes with {context}, "
            f"at {100 * fdr:g}% FDR. These are the strongest {len(shown):,}."
        )
        table = shown.rename(columns=_COLUMNS)
        yield Section(f"Interactions with {context}", note, tuple(figures), table)
