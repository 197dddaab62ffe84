"""The scan's plots, and its report."""

import html
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from eqtl.study import Study
from matplotlib.figure import Figure

from factorindex.eqtl import plot, report
from factorindex.eqtl._commands import cli


def test_the_qq_plot_draws_the_tested_genes(study):
    study.expression[3] = 0
    genes, ax = study.scan().genes, Figure().subplots()
    assert plot.qq(genes, ax=ax) is ax
    x, y = ax.lines[-1].get_data()
    np.testing.assert_allclose(10**-x, [0.25, 0.5, 0.75])
    np.testing.assert_allclose(10**-y, np.sort(genes["pval_gene"][:3]))


def test_the_locus_plot_draws_the_effects_under_the_name_as_typed(study):
    name = study.genes.loc[0, "phenotype_id"] = r"$\nosuch$ <b>"
    result, ax = study.scan(models=True), Figure().subplots()
    assert plot.locus(result.effects, name, result.genes, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.get_title() == name
    drawn = {tuple(xy) for line in ax.lines if line.get_marker() == "o" for xy in line.get_xydata()}
    own = result.effects.query("phenotype_id == @name")
    assert drawn == set(zip(own["pos"], own["effect"], strict=True))
    with pytest.raises(ValueError, match="'g9' has no fitted model"):
        plot.locus(result.effects, "g9", ax=ax)


@pytest.mark.parametrize("options", [["--weights"], ["--no-models"], ["--maf-threshold", "0.5"]])
def test_the_report_stands_alone_and_shows_names_as_typed(study, options):
    names = ["<b>x</b>", "$title", '"><script>', "a&amp;b"]
    study.genes["phenotype_id"] = names
    assert cli.run([*study.command(prefix="a&b"), *options]) == 0
    assert cli.run(["report", str(study.folder / "a&b")]) == 0
    page = (study.folder / "a&b.report.html").read_text("utf-8")
    assert all(f">{html.escape(name)}<" in page for name in names)
    assert "<b>" not in page and page.count("<script>") == 1 and "scan: a&amp;b" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert ("blocks of LD" in page) == (options == ["--weights"])


def test_the_locus_and_the_boxes_show_the_scans_own_numbers(tmp_path):
    study = Study(tmp_path, n=150, p=3000, n_genes=1, spacing=300)
    name = study.genes.loc[0, "phenotype_id"] = r"$\nosuch$"
    study.expression[0, :10] = np.nan
    result = study.scan(nominal=True, normalize=False, null_model="linear")
    shown, lead = result.loci["variant_id"].str[2:].astype(int), study.causal[0]
    assert 100 < len(shown) < 1500
    expected = result.nominal["log10_pval_nominal"]
    np.testing.assert_allclose(result.loci["log10_pval_nominal"], expected[shown], 1e-6)
    known = np.column_stack([np.ones(150), study.covariates.T])[10:]
    x = study.dosages[:, 10:].T
    x = x - known @ np.linalg.lstsq(known, x)[0]
    ld = [np.corrcoef(x[:, j], x[:, lead])[0, 1] ** 2 for j in shown]
    np.testing.assert_allclose(result.loci["r2"], ld, atol=1e-5)

    ax = plot.association(result.loci, name, result.genes, result.credible_sets)
    ax.figure.draw_without_rendering()
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert sum(len(xy) for label, xy in drawn.items() if label.startswith("r²")) == len(shown)
    np.testing.assert_allclose(drawn["Set 1"], [[study.sites["pos"][lead], -expected[lead]]])

    g, y = study.dosages[lead, 10:], study.expression[0, 10:]
    slopes = np.linalg.lstsq(np.column_stack([known, g]), y)[0][:-1]
    adjusted = pd.Series(y - (known - known.mean(axis=0)) @ slopes).groupby(g)
    boxes = result.by_genotype
    assert boxes["n"].tolist() == adjusted.size().tolist()
    np.testing.assert_allclose(boxes[["q05", "median"]], adjusted.quantile([0.05, 0.5]).unstack())
    ax = plot.by_genotype(boxes, name, ax=ax.figure.add_subplot())
    ax.figure.draw_without_rendering()
    assert ax.get_xticklabels()[1].get_text() == f"A/G\nn = {boxes['n'][1]}"
    with pytest.raises(ValueError, match="'g9' is not an eGene"):
        plot.association(result.loci, "g9", ax=ax)
    with pytest.raises(ValueError, match="give the loci table"):
        plot.association(result.nominal, name, ax=ax)


def test_the_study_plots_count_the_egenes(study):
    genes, (first, second) = study.scan().genes, Figure().subplots(2)
    assert sum(bar.get_height() for bar in plot.distances(genes, ax=first).patches) == 2
    assert [bar.get_height() for bar in plot.signals(genes, ax=second).patches] == [0, 2, 0]


def test_the_report_counts_what_was_dropped_in_every_chunk(study):
    study.dosages[[0, 59]] = 0
    study.expression[1] = 0
    study.covariates.iloc[0, 0] = np.nan
    for chunk in ("1/2", "2/2"):
        assert cli.run([*study.command(), "--no-models", "--chunk", chunk]) == 0
    assert cli.run(["merge", str(study.folder / "out")]) == 0
    page = report.write_report(study.folder / "out").read_text("utf-8")
    for row in ["which overlap)<td>4<", "genes, constant expression<td>1<", "covariate<td>1<"]:
        assert row in page


@pytest.mark.reference("chromium")
def test_a_browser_finds_a_gene_and_draws_it(study):
    study.genes["phenotype_id"] = ["first", "null", "<i>&'</script>\\", "other"]
    study.sites.loc[study.causal[2], "variant_id"] = "<i>lead"
    assert cli.run([*study.command(), "--no-models"]) == 0
    path = report.write_report(study.folder / "out")
    search = """<script>
    const box = document.querySelector("#find"), seen = [];
    for (const text of ["<I>&'", "null"]) {
      box.value = text;
      box.dispatchEvent(new Event("input"));
      const all = name => [...document.querySelectorAll(name)];
      seen.push(all("#genes tbody tr").length, all("#gene h3")[0].textContent);
      seen.push(all("#gene svg").length);
      seen.push(all("i").length, all(".members").map(cell => cell.textContent).join());
    }
    document.body.textContent = seen.join("|");
    </script>"""
    path.write_text(path.read_text("utf-8").replace("</body>", search + "</body>"), "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = ["chromium", *flags, f"--user-data-dir={study.folder}", "--dump-dom", path.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=100).stdout
    seen = html.unescape(re.search("<body>(.*)", page)[1]).removesuffix("</body></html>")
    assert seen == "1|<i>&'</script>\\|2|0|<i>lead (1.00)|1|null|0|0|"


def test_a_report_needs_a_finished_scan(tmp_path, capsys):
    assert cli.run(["report", str(tmp_path / "nothing")]) == 1
    assert "no finished scan" in capsys.readouterr().err
