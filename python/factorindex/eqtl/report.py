"""One self-contained HTML page about a finished scan."""

import base64
import functools
import html
import io
import os
import string
from collections.abc import Callable, Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from factorindex._base.extras import needs_extra
from factorindex._base.files import whole_files
from factorindex.eqtl import plot
from factorindex.eqtl._outputs import files as outputs
from factorindex.eqtl._outputs.registry import all_tables
from factorindex.eqtl._outputs.saved import SavedScan, open_scan
from factorindex.eqtl._outputs.table import of_genes

with needs_extra("plot"):
    from matplotlib.figure import Figure

_PLOTTED_GENES = 6
_COLUMNS = {
    "phenotype_id": "Gene",
    "status": "Status",
    "num_var": "Variants",
    "pval_gene": "p",
    "qval": "q-value",
    "variant_id": "Lead variant",
    "chrom": "Chr",
    "pos": "Position",
    "af": "ALT freq.",
    "slope": "Slope",
    "slope_se": "SE",
    "qval_spread": "Spread q",
    "n_factors": "Factors",
    "n_indices": "Indices",
    "cv_r2": "CV R²",
}


def write_report(prefix: str | os.PathLike[str]) -> Path:
    """Write PREFIX.report.html, and return its path. This is `factorindex report`."""
    prefix = os.fspath(prefix)
    scan = open_scan(prefix)
    run, table = scan.record, scan.table("genes")
    genes = outputs.to_frame(table)
    genes = genes.sort_values(["pval_gene", "log10_pval_nominal"], kind="stable")
    tests = [("pval_gene", "Gene test"), ("pval_spread", "Spread test")]
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    shown = [name for name in _COLUMNS if genes[name].notna().any()]
    page = string.Template(template).substitute(
        title=html.escape(os.path.basename(prefix)),
        figures=_pairs(_figures(genes, run["options"]["fdr"])),
        inputs=_pairs(_inputs(run)),
        tests="".join(_image(functools.partial(plot.qq, genes, key), text) for key, text in tests),
        loci=_loci(scan, table, genes) or "<p>No gene has a fitted model.</p>",
        headings="".join(f"<th><button>{_COLUMNS[name]}</button></th>" for name in shown),
        rows="\n".join(map(_row, genes[shown].astype(object).to_numpy().tolist())),
    )
    path = Path(f"{prefix}.report.html")
    with whole_files([path]) as (draft,):
        draft.write_text(page, "utf-8")
    return path


def _figures(genes: pd.DataFrame, fdr: float) -> Iterable[tuple[str, object]]:
    yield f"eGenes at {100 * fdr:g}% FDR", int((genes["qval"] <= fdr).sum())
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
    yield from run["options"].items()
    yield "factorindex", run["version"]


def _loci(scan: SavedScan, table: pa.Table, genes: pd.DataFrame) -> str:
    top = genes[genes["n_factors"].notna()].head(_PLOTTED_GENES)
    if top.empty or not scan.has("effects"):
        return ""
    wanted = table.take(top.index.to_numpy())
    pieces = of_genes(scan.pieces("effects"), wanted)
    effects = outputs.to_frame(all_tables()["effects"].whole(pieces))
    return "".join(
        _image(functools.partial(plot.locus, effects, name, top), f"{name}, q-value {_text(qval)}")
        for name, qval in zip(top["phenotype_id"], top["qval"], strict=True)
    )


def _image(draw: Callable[..., object], caption: str) -> str:
    figure, png = Figure((5.6, 3.6), dpi=150), io.BytesIO()
    figure.subplots_adjust(0.15, 0.14, 0.95, 0.91)
    draw(ax=figure.subplots())
    figure.savefig(png, format="png", metadata={"Software": None})
    data, caption = base64.b64encode(png.getvalue()).decode(), html.escape(caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{data}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _text(value: Any) -> str:
    if isinstance(value, str):
        return html.escape(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else f"{value:,}"


def _pairs(pairs: Iterable[tuple[str, object]]) -> str:
    return "".join(
        f"<div><dt>{_text(name)}</dt><dd>{_text(value)}</dd></div>" for name, value in pairs
    )


def _row(values: list[Any]) -> str:
    cells = (f"<td{' class=text' * isinstance(value, str)}>{_text(value)}" for value in values)
    return f"<tr>{''.join(cells)}"
