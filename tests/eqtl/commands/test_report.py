"""The scan's plots, and its report."""

import html
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from factorindex.eqtl import plot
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
    sources = re.findall(r'(?:src|href)="(.{5})', page)
    assert sources == ["data:"] * (4 if options == ["--weights"] else 2)


def test_a_report_needs_a_finished_scan(tmp_path, capsys):
    assert cli.run(["report", str(tmp_path / "nothing")]) == 1
    assert "no finished scan" in capsys.readouterr().err
