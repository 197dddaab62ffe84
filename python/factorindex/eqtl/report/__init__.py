"""One self-contained HTML page about a finished scan."""

import os
import string
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import pandas as pd

from factorindex._base.files import whole_files
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.saved import SavedScan, open_scan, record_path
from factorindex.eqtl.report import _interactions, _study, _trans
from factorindex.eqtl.report._loci import locus_lines
from factorindex.eqtl.report._sections import Section, cells, pairs, section_html, text

__all__ = ["write_report"]

# The loci are thinned until the page is about this small.
_PAGE_BYTES = 18_000_000
_COLUMNS = {
    "phenotype_id": "Gene",
    "group_id": "Group",
    "status": "Status",
    "num_var": "Variants",
    "pval_gene": "p",
    "qval": "q-value",
    "variant_id": "Lead variant",
    "chrom": "Chr",
    "pos": "Position",
    "start_distance": "From start",
    "af": "ALT freq.",
    "slope": "Slope",
    "slope_se": "SE",
    "n_signals": "Signals",
    "qval_spread": "Spread q",
    "n_factors": "Factors",
    "n_indices": "Indices",
    "cv_r2": "CV R²",
}


def write_report(prefix: str | os.PathLike[str]) -> Path:
    """Write PREFIX.report.html, and return its path. This is `factorindex report`."""
    prefix = os.fspath(prefix)
    others = list(_trans.sections(prefix))
    if others and not record_path(prefix).exists():
        body = "\n".join(map(section_html, others))
    else:
        body = _scan_html(open_scan(prefix), others)
    title, path = text(os.path.basename(prefix)), Path(f"{prefix}.report.html")
    page = _filled("page.html", {"title": title, "style": _resource("page.css"), "body": body})
    with whole_files([path]) as (draft,):
        draft.write_text(page, "utf-8")
    return path


def _scan_html(scan: SavedScan, others: list[Section]) -> str:
    genes = to_frame(scan.table("genes"))
    genes = genes.sort_values(["pval_gene", "log10_pval_nominal"], kind="stable")
    shown = [name for name in _COLUMNS if genes[name].notna().any()]
    parts = {
        "figures": pairs(_figures(genes, scan.options.fdr)),
        "headings": "".join(_heading(genes[name]) for name in shown),
        "rows": "\n".join(cells(genes[shown])),
        "absent": _why_no_locus(scan),
        "sections": "\n".join(
            map(
                section_html,
                [*_study.sections(scan, genes), *_interactions.sections(scan), *others],
            )
        ),
        "inputs": pairs(_inputs(scan.record)),
        "script": _resource("page.js"),
    }
    room = _PAGE_BYTES - sum(len(part.encode()) for part in parts.values())
    return _filled("scan.html", parts | {"loci": "\n".join(locus_lines(scan, genes, room))})


def _filled(name: str, parts: dict[str, str]) -> str:
    return string.Template(_resource(name)).substitute(parts)


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _heading(column: pd.Series) -> str:
    kind = "number" if pd.api.types.is_numeric_dtype(column) else "text"
    title = _COLUMNS[str(column.name)]
    return f'<th data-name="{column.name}" data-kind="{kind}"><button>{title}</button>'


def _why_no_locus(scan: SavedScan) -> str:
    if scan.has("loci"):
        return "This is not an eGene, so the scan kept no locus for it."
    return "This scan was not fine-mapped, so it kept no loci. Run it again to see them."


def _figures(genes: pd.DataFrame, fdr: float) -> Iterable[tuple[str, object]]:
    yield f"eGenes at {100 * fdr:g}% FDR", int((genes["qval"] <= fdr).sum())
    if genes["n_signals"].notna().any():
        yield "Credible sets", int(genes["n_signals"].sum())
    for status, count in genes["status"].value_counts().items():
        yield "Genes tested" if status == "ok" else f"Not tested: {status}", count
    yield "Changes of spread", int((genes["qval_spread"] <= fdr).sum())
    if genes["cv_r2"].notna().any():
        yield "Mean cross-validated R²", float(genes["cv_r2"].mean())


def _inputs(run: dict[str, Any]) -> Iterable[tuple[str, object]]:
    for name in ("genotypes", "phenotypes", "samples", "covariates"):
        yield name, run[name]
    if run["chunk"]:
        yield "chunk", "{} of {}: the q-values are of this chunk alone".format(*run["chunk"])
    yield from (run["options"] | {"contexts": ", ".join(run["options"]["contexts"])}).items()
    yield "factorindex", run["version"]
