"""A table needs only its analysis and an entry; a fingerprint needs no list of what it covers."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from factorindex import eqtl
from factorindex.eqtl._analyses.findings import Findings, Listing
from factorindex.eqtl._commands import cli
from factorindex.eqtl._outputs import registry
from factorindex.eqtl._outputs.columns import GENE, REAL, SITE, fields
from factorindex.eqtl._outputs.table import OutputTable
from factorindex.eqtl._run.fingerprint import fingerprint


def add_table(monkeypatch, analysis):
    schema = pa.schema([*GENE, *SITE, *fields(REAL, "half")])
    entry = OutputTable("firsts", "tsv.gz", schema, analysis, gene_columns=fields(REAL, "twice"))
    monkeypatch.setattr(registry, "ENTRIES", [*registry.ENTRIES, entry])


def first_variants(tested):
    def analyse(gene):
        listing = Listing(np.array([gene.first]), {"half": np.array([gene.pvalue / 2])})
        return Findings({"twice": 2 * gene.pvalue}, {"firsts": listing})

    return tested.each(analyse)


def test_an_entry_alone_gives_a_field_a_file_and_a_merge(study, monkeypatch):
    add_table(monkeypatch, first_variants)
    result = study.scan()
    np.testing.assert_allclose(result.firsts["half"], result.genes["pval_gene"] / 2)
    np.testing.assert_allclose(result.genes["twice"], 2 * result.genes["pval_gene"])
    assert result.weights is None and "weights" in dir(result) and not hasattr(result, "other")

    for chunk in ("1/2", "2/2"):
        assert cli.run([*study.command(), "--chunk", chunk]) == 0
    eqtl.merge_chunks(study.folder / "out")
    merged = pd.read_csv(study.folder / "out.firsts.tsv.gz", sep="\t")
    assert list(merged["variant_id"]) == list(result.firsts["variant_id"])


def test_an_internal_error_stops_the_scan(study, monkeypatch, capsys):
    def broken(tested):
        raise RuntimeError("internal error in factorindex, please report it: a test")

    add_table(monkeypatch, broken)
    assert cli.run(study.command()) == 2
    assert "internal error" in capsys.readouterr().err
    assert not list(study.folder.glob("out.genes*"))


def test_the_names_that_the_docs_give(study):
    assert study.scan(threads=1).genes.equals(study.scan().genes)
    assert callable(eqtl.plot.qq) and callable(eqtl.report.write_report)


@dataclasses.dataclass
class Record:
    source: str
    value: object


def test_a_fingerprint_tells_any_two_values_apart(tmp_path):
    (tmp_path / "a").write_text("a"), (tmp_path / "b").write_text("b")
    grid = np.arange(6.0)
    values = [None, 0, 0.5, "0", [], [[]], [1, [2]], [[1], 2], {"a": 1}, {"b": 1}, grid]
    values += [grid.reshape(2, 3), grid.reshape(3, 2).T, tmp_path / "a", tmp_path / "b"]
    values += [pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": [1, 3]}), np.zeros((0, 2))]
    assert len({fingerprint(Record("", value)) for value in values}) == len(values)
    assert fingerprint(Record("here", grid)) == fingerprint(Record("there", grid.copy()))
    with pytest.raises(TypeError, match="no fingerprint"):
        fingerprint(Record("", object()))
