"""The command line: threads, chunks, resuming and Dask all give the same files."""

import json
import logging
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from eqtl.study import Study
from scipy import stats

from factorindex import eqtl
from factorindex.eqtl._commands import cis_job as run
from factorindex.eqtl._commands import cli
from factorindex.eqtl._inputs import batches
from factorindex.eqtl._outputs import files as outputs
from factorindex.eqtl._outputs import registry
from factorindex.eqtl._outputs.saved import open_scan
from factorindex.eqtl._run.checkpoints import Store

TABLES = ["genes", "effects", "nominal", "weights"]
TABLES += ["pairs", "credible_sets", "signals", "loci", "by_genotype", "covariances"]
EVERYTHING = ["--nominal", "--weights", "--window", "150000"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Twelve genes in six batches that overlap, one with ties and one with gaps."""
    monkeypatch.setattr(batches, "_MOST_GENES", 2)
    study = Study(tmp_path, p=240, n_genes=12)
    study.sites.loc[120:, "chrom"] = study.genes.loc[6:, "chr"] = "2"
    study.expression[2] = study.expression[2].clip(np.median(study.expression[2]))
    study.expression[4, :3] = np.nan
    study.expression[5] = 1
    study.genes.loc[0, "phenotype_id"] = "NA"
    study.genes.loc[1, "phenotype_id"] = 'a "b"'
    return study


def cis(study, prefix, *options, kind="pgen"):
    return cli.run([*study.command(kind, prefix), *EVERYTHING, *options])


def assert_same_files(study, first, second):
    for name in TABLES:
        tables = [open_scan(str(study.folder / prefix)).table(name) for prefix in (first, second)]
        assert len(tables[0]) and tables[0].equals(tables[1]), name
    genes = [(study.folder / f"{prefix}.genes.tsv.gz").read_bytes() for prefix in (first, second)]
    assert genes[0] == genes[1]


def stop_after(monkeypatch, count):
    """Interrupt the scan after `count` batches; return the list of those that were scanned."""
    scanned, scan_batch = [], run.scan_batch

    def counted(batch, *rest):
        if len(scanned) == count:
            scanned.append(None)
            raise KeyboardInterrupt
        scanned.append(batch.name)
        return scan_batch(batch, *rest)

    monkeypatch.setattr(run, "scan_batch", counted)
    return scanned


def test_the_files_hold_what_python_returns(study):
    assert cis(study, "new/out") == 0
    result = study.scan(nominal=True, weights=True, models=True, window=150_000)
    for name in TABLES:
        saved = outputs.to_frame(open_scan(str(study.folder / "new/out")).table(name))
        pd.testing.assert_frame_equal(saved, getattr(result, name), check_exact=True)
    tested = result.genes.dropna(subset="pval_gene")
    np.testing.assert_allclose(tested["qval"], stats.false_discovery_control(tested["pval_gene"]))
    assert set(result.effects["phenotype_id"]) == set(tested.query("qval <= 0.05")["phenotype_id"])
    written = {path.name for path in (study.folder / "new").iterdir()}
    endings = [f"{name}.{registry.all_tables()[name].ending}" for name in TABLES]
    assert written == {f"out.{ending}" for ending in [*endings, "run.json", "log"]}
    assert "Variants kept: 240" in (study.folder / "new/out.log").read_text()


@pytest.mark.parametrize("kind", ["pgen", "indexed", "vcf"])
def test_threads_and_batches_change_nothing(study, kind, monkeypatch):
    assert cis(study, "small", "--threads", "2", kind=kind) == 0
    monkeypatch.setattr(batches, "_MOST_GENES", 100)
    assert cis(study, "large", "--threads", "1") == 0
    assert_same_files(study, "small", "large")


@pytest.mark.parametrize("count", [3, 14])
def test_merged_chunks_equal_one_run(study, count):
    cis(study, "whole")
    for index in range(1, count + 1):
        assert cis(study, "out", "--chunk", f"{index}/{count}") == 0
    assert cli.run(["merge", str(study.folder / "out")]) == 0
    assert_same_files(study, "whole", "out")
    chunks = [pd.read_csv(path, sep="\t") for path in study.folder.glob("out*.genes.tsv.gz")]
    assert all(chunk.columns.equals(chunks[0].columns) for chunk in chunks)
    assert all(chunk["qval"].notna().equals(chunk["status"] == "ok") for chunk in chunks)


def test_merge_refuses_chunks_that_are_absent_or_differ(study):
    cis(study, "out", "--chunk", "1/2")
    with pytest.raises(ValueError, match="chunk '2/2' is not finished"):
        eqtl.merge_chunks(study.folder / "out")
    cis(study, "out", "--chunk", "2/2", "--maf_threshold", "0.2")
    with pytest.raises(ValueError, match="different inputs, options or versions"):
        eqtl.merge_chunks(study.folder / "out")
    cis(study, "out", "--chunk", "2/2")
    (study.folder / "out.chunk-2-of-2.nominal.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"2-of-2\.nominal\.parquet is missing or damaged"):
        eqtl.merge_chunks(study.folder / "out")
    assert not [*study.folder.glob("out.genes*"), *study.folder.glob(".*")]


@pytest.mark.parametrize("kind", ["pgen", "vcf"])
def test_a_stopped_run_resumes(study, kind, monkeypatch):
    cis(study, "whole")
    scanned = stop_after(monkeypatch, 4)
    assert cis(study, "out", kind=kind) == 130
    assert {path.name for path in study.folder.glob("out*")} == {"out.partial", "out.log"}
    assert cis(study, "out", "--threads", "1", kind=kind) == 0
    assert scanned[5:] == ["8+2", "10+2"]
    assert_same_files(study, "whole", "out")
    assert not (study.folder / "out.partial").exists()


@pytest.mark.parametrize("change", ["genotype", "expression", "covariate", "option"])
def test_a_resumed_run_takes_nothing_from_other_inputs(study, change, monkeypatch):
    stop_after(monkeypatch, 4)
    assert cis(study, "out", kind="bed") == 130
    if change == "genotype":
        study.dosages[10] = study.dosages[10, ::-1]
    study.expression[0, 0] += 9 * (change == "expression")
    study.covariates.iloc[0, 0] += change == "covariate"
    options = ["--no-normalize"] * (change == "option")
    cis(study, "out", *options, kind="bed")
    cis(study, "fresh", *options)
    assert_same_files(study, "fresh", "out")


def test_a_failed_run_leaves_no_output_and_spares_the_last(study, capsys):
    command = study.command("vcf.gz")
    assert cli.run(command) == 0
    before = (study.folder / "out.genes.tsv.gz").read_bytes()
    study.save("calls.vcf.gz", (study.folder / "calls.vcf.gz").read_bytes()[:-100])
    assert cli.run(command) == 1
    assert "calls.vcf.gz is damaged or cut short" in capsys.readouterr().err
    assert (study.folder / "out.genes.tsv.gz").read_bytes() == before
    assert not (study.folder / "out.partial").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--maf-threshold", "5"], "maf_threshold must be between 0 and 0.5"),
        (["--window", "-1"], "window must be between 0"),
        (["--chunk", "0/4"], "chunk 0/4 does not exist"),
        (["--threads", "0"], "n_threads must be between 1"),
        (["--covariates", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_options_get_a_message(study, options, message, capsys):
    assert cis(study, "out", *options) == 1
    assert message in capsys.readouterr().err


def test_the_progress_bar_shows_the_time_left(study, capsys):
    cis(study, "out", "--progress", "--quiet")
    shown = capsys.readouterr().err
    assert "12/12" in shown and "<00:00" in shown and "Samples" not in shown


def test_the_demo_finds_the_simulated_genes(tmp_path):
    command = [sys.executable, "-m", "factorindex", "demo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    genes = pd.read_csv(tmp_path / "factorindex-demo/demo.genes.tsv.gz", sep="\t")
    assert (genes["qval"][::2] <= 0.05).sum() >= 17 and (genes["qval"][1::2] <= 0.05).sum() <= 3
    assert "eGenes at 5% FDR" in done.stdout
    assert json.loads((tmp_path / "factorindex-demo/demo.run.json").read_text())["samples"] == 200


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("pandas", ["demo"], "eqtl"),
        ("matplotlib", ["report", "x"], "plot"),
        ("distributed", None, "dask"),
    ],
)
def test_a_missing_extra_is_named(study, module, arguments, extra):
    code = f"import sys, runpy; sys.modules['{module}'] = None; "
    code += "runpy.run_module('factorindex', run_name='__main__')"
    arguments = arguments or [*study.command(), "--scheduler", "tcp://127.0.0.1:0"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"factorindex[{extra}]" in done.stderr and "Traceback" not in done.stderr


def test_dask_gives_the_same_files_though_a_worker_is_killed(study, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(batches, "_MOST_GENES", 1)
    cis(study, "whole")
    quiet = {"dashboard_address": None, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", protocol="tcp", **quiet
    ) as cluster:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1"]
        start += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
        start += ["--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(start, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            deadline = time.monotonic() + 60
            while len(cluster.scheduler.workers) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
            assert len(cluster.scheduler.workers) == 2
            save = Store.save

            def save_and_kill(*arguments):
                workers[0].kill()
                save(*arguments)

            monkeypatch.setattr(Store, "save", save_and_kill)
            assert cis(study, "out", "--scheduler", address, kind="indexed") == 0
            assert workers[0].wait(10) < 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert_same_files(study, "whole", "out")
