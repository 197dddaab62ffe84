"""Run the code of the README, the docs and the docstrings.

REAL_DATA=1 adds the blocks marked `<!-- real data -->`. Blocks marked `<!-- set-up -->` install or
test the project itself, so only their syntax is checked.
"""

import contextlib
import doctest
import importlib
import os
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pages
import pytest

import factorindex

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The blocks in the docs of version 0.1.0, which never change.
RELEASED = sorted(ROOT.glob("tests/released/examples/*.md"))
REAL_DATA = os.environ.get("REAL_DATA") == "1"
MODULES = [module.name for module in pkgutil.walk_packages(factorindex.__path__, "factorindex.")]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_page(page, folder, real_data=False):
    """Return the exit status and output, in a folder that has the project's scripts."""
    work, programs, log = folder / "work", folder / "bin", folder / "log"
    work.mkdir(), programs.mkdir()
    for name in ("examples", "benches"):
        shutil.copytree(ROOT / name, work / name)
    if real_data:
        # Downloads are kept for the next run.
        (ROOT / "data").mkdir(exist_ok=True)
        (work / "data").symlink_to(ROOT / "data")
    for name, arguments in [("python", ""), ("factorindex", "-m factorindex")]:
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (programs / name).chmod(0o755)
    path = os.pathsep.join([os.path.dirname(sys.executable), str(programs), os.environ["PATH"]])
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", pages.__file__, page, *["--real-data"] * real_data],
            cwd=work,
            env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait(None if real_data else 300)
        finally:
            # A page may leave a server running.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, log.read_text()


@pytest.mark.parametrize("page", [*PAGES, *RELEASED], ids=lambda page: str(page.relative_to(ROOT)))
def test_the_blocks_run(page, tmp_path):
    status, output = run_page(page, tmp_path, REAL_DATA)
    assert status == 0, output[-4000:]


@each_page
def test_no_block_escapes(page):
    for block in pages.blocks(page):
        place = f"{page.name}:{block.line}"
        assert block.language in ("python", "sh", "r", "text", "math"), (
            f"{place}: use python, sh, r or text"
        )
        if block.language == "python":
            compile(block.code, place, "exec")
        if block.language == "sh":
            assert subprocess.run(["bash", "-n", "-c", block.code]).returncode == 0, place


@each_page
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_docstring_examples_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = {name: doctest.testmod(importlib.import_module(name)) for name in MODULES}
    assert [name for name, result in results.items() if result.failed] == []
    assert sum(result.attempted for result in results.values()) > 20


SAMPLE = """
```python
x = 6
```
1. In a list:
   ```sh
   mkdir inner; cd inner
   WORD=seven
   ```
<!-- set-up -->
```sh
exit 3
```
```sh
echo "$WORD" > file
```
```python
print(x, open("file").read())
```
<!-- real data -->
```python
print("real")
```
"""


@pytest.mark.parametrize("end", ["", "```sh\nfalse | true\ntrue\n```", "```python\n1 / 0\n```"])
def test_blocks_share_state_and_a_failure_is_seen(end, tmp_path):
    (page := tmp_path / "page.md").write_text(SAMPLE + end)
    status, output = run_page(page, tmp_path)
    assert "6 seven" in output
    assert "\nreal" not in output
    assert (status != 0) == bool(end)
    assert [block.runs(True) for block in pages.blocks(page)][2:6] == [False, True, True, True]
