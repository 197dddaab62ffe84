"""What version 0.1.0 wrote for a simulated cohort still opens. These files never change."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorindex import eqtl
from factorindex.eqtl._commands import cli
from factorindex.eqtl._outputs.files import to_frame
from factorindex.eqtl._outputs.saved import open_scan

FILES = ["genes.tsv.gz", "effects.parquet", "nominal.parquet", "weights.tsv.gz"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("scan"), tmp_path / "scan")


def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("name", FILES)
def test_merged_chunks_hold_all_that_the_whole_scan_wrote(folder, name):
    assert cli.run(["merge", str(folder / "parts")]) == 0
    whole, merged = read(folder / f"whole.{name}"), read(folder / f"parts.{name}")
    assert len(whole)
    pd.testing.assert_frame_equal(merged[whole.columns], whole, check_exact=True)


def test_a_gene_named_na_is_told_from_a_missing_value(folder):
    genes = to_frame(open_scan(str(folder / "whole")).table("genes"))
    assert genes["phenotype_id"][0] == "NA"
    assert list(genes["variant_id"].isna()) == list(genes["status"] != "ok") == [0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("prefix", ["whole", "parts.chunk-1-of-2", "parts"])
def test_the_report_shows_every_gene(folder, prefix):
    eqtl.merge_chunks(folder / "parts")
    assert cli.run(["report", str(folder / prefix)]) == 0
    page = (folder / f"{prefix}.report.html").read_text("utf-8")
    genes = read(folder / f"{prefix}.genes.tsv.gz")
    assert all(name in page for name in [*genes["phenotype_id"], *genes["variant_id"]])


def test_the_weights_predict_what_they_did(folder):
    found = eqtl.predict_expression(folder / "cohort.vcf.gz", folder / "whole.weights.tsv.gz")
    expected = pd.read_csv(
        folder / "predicted.tsv.gz", sep="\t", index_col=0, keep_default_na=False
    )
    assert (list(found.index), list(found.columns)) == (
        list(expected.index),
        list(expected.columns),
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
