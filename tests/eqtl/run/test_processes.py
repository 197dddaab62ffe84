"""Worker processes give the tables of one thread, and their failures are plain errors."""

import os
from collections import Counter
from dataclasses import dataclass

import pandas as pd
import pytest

from factorindex import eqtl
from factorindex.eqtl._commands import cis_job
from factorindex.eqtl._inputs import batches
from factorindex.eqtl._run import checkpoints
from factorindex.eqtl._run.runner import Runner
from factorindex.eqtl._run.tasks import Part


def test_processes_change_no_table(tmp_path, monkeypatch):
    files = eqtl.simulate_cohort(60, 8, variants_per_gene=20, rng=0).write(tmp_path / "cohort")
    monkeypatch.setattr(batches, "_MOST_GENES", 2)
    monkeypatch.setattr(cis_job, "_FEWEST_PROCESS_GENES", 1)
    one = eqtl.map_cis(*files, nominal=True, n_threads=1)
    # The workers import the real one.
    monkeypatch.delattr(cis_job, "scan_batch")
    two = eqtl.map_cis(*files, nominal=True, n_threads=2)
    assert vars(one).keys() == vars(two).keys()
    for name, table in vars(one).items():
        pd.testing.assert_frame_equal(getattr(two, name), table, check_exact=True)


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [("death", ChildProcessError, "fewer --threads"), ("input", ValueError, "a damaged block")],
)
def test_a_workers_failure_is_a_plain_error(fault, kind, message):
    @dataclass
    class Task:
        name: str
        size: int = 1

    class Job:
        def run(self, tasks):
            if tasks[0].name == "death":
                os._exit(1)
            if tasks[0].name == "input":
                raise ValueError("a damaged block")
            yield Part({}, Counter())

    with checkpoints.temporary() as store, pytest.raises(kind, match=message):
        Runner(2).run(Job(), [Task("fine"), Task(fault)], store, "tasks", Job())
