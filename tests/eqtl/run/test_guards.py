"""Runs that meet each other, a kill, a full disk, a container, or a worker unlike the client."""

import logging
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import distributed
import pyarrow as pa
import pytest

from factorindex._base import threads
from factorindex.eqtl._commands import cli
from factorindex.eqtl._inputs.genotypes import open_genotypes
from factorindex.eqtl._run import checkpoints, proof
from factorindex.eqtl._run.lock import locked
from factorindex.eqtl._run.tasks import Part

TASK = SimpleNamespace(name="first", size=1)


def in_a_process(code, arguments):
    code += "; import runpy; runpy.run_module('factorindex', run_name='__main__')"
    return subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments], capture_output=True, text=True
    )


def test_a_second_run_on_a_prefix_is_told_so(study, capsys):
    with locked(str(study.folder / "out")):
        assert cli.run(study.command()) == 1
    assert "another run is writing to" in capsys.readouterr().err
    assert not (study.folder / "out.lock").exists()


def test_what_a_killed_run_left_is_cleared(study):
    kill = (
        "import os, pyarrow.parquet as p; p.ParquetWriter.close = lambda _: os.kill(os.getpid(), 9)"
    )
    assert in_a_process(kill, [*study.command("vcf"), "--nominal"]).returncode == -9
    assert list(study.folder.glob(".*.draft"))
    assert cli.run(study.command("vcf")) == 0
    assert not [*study.folder.rglob("*.draft"), *study.folder.glob("out.lock")]
    assert not [path for path in study.folder.glob("out.partial/*/*") if path.is_dir()]


def test_a_full_disk_is_one_line_that_names_the_file(study):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (300, 300))"
    done = in_a_process(limit, [*study.command(), "--quiet"])
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert len(errors) == 1 and str(study.folder / "out.") in errors[0]
    assert not list(study.folder.rglob("*.draft"))


def test_pieces_are_saved_one_at_a_time_and_damage_is_noticed(tmp_path, log):
    store, pieces = checkpoints.Store(tmp_path), [pa.table({"x": [k] * 50}) for k in range(3)]
    store.save(TASK, Part({"some": iter(pieces), "none": iter([])}, Counter(kept=2)))
    assert store.has(TASK) and store.counts([TASK]) == {"kept": 2}
    assert list(store.pieces("some", [TASK])) == pieces and not list(store.pieces("none", [TASK]))
    data = (tmp_path / "first.some").read_bytes()
    (tmp_path / "first.some").write_bytes(data[:-20] + b"\1" * 20)
    assert not store.has(TASK) and "is damaged, and is done again" in log.text


def test_a_worker_proves_that_it_sees_the_same_files(study):
    asked = proof.Proof.of([open_genotypes(study.write("bed"))])
    asked.check()
    study.dosages[0] = study.dosages[0, ::-1]
    study.write("bed")
    with pytest.raises(ValueError, match=r"a worker has a different file at .*one\.bed"):
        asked.check()
    (study.folder / "one.bed").unlink()
    with pytest.raises(ValueError, match=r"a worker has no .*one\.bed"):
        asked.check()


@pytest.mark.parametrize(
    ("fault", "message"), [("dask", "and the client 2001.1"), ("file", "a different file at")]
)
def test_a_cluster_unlike_the_client_is_refused_at_the_start(
    study, fault, message, monkeypatch, capsys
):
    of = proof.Proof.of

    def unlike(job):
        own = of(job)
        if fault == "dask":
            return replace(own, versions=own.versions | {"dask": "2001.1"})
        return replace(own, digests=dict.fromkeys(own.digests, b"other"))

    monkeypatch.setattr(proof.Proof, "of", unlike)
    options = {"dashboard_address": None, "silence_logs": logging.CRITICAL, "host": "127.0.0.1"}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", **options
    ) as cluster:
        assert cli.run([*study.command(), "--scheduler", cluster.scheduler_address]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (
            "3:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    assert threads.thread_count(None) == expected
