"""No module of either language depends on itself. import-linter checks the order of folders."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python_imports():
    """Imports for type checkers, and those of the stubs, count too."""
    files = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.glob("python/**/*.py*")
        if path.suffix in (".py", ".pyi")
    }
    graph = {}
    for module, path in files.items():
        found = re.findall(
            r"from (factorindex[\w.]*) import (\([^)]*\)|.*)", path.read_text("utf-8")
        )
        graph[module] = {
            f"{package}.{name}" if f"{package}.{name}" in files else package
            for package, names in found
            for name in re.findall(r"(?<!as )(?:\b\w+|\*)", names)
        }
    return graph


def rust_uses(depth):
    """Between files, or between their folders down to `depth`."""
    files = {
        tuple(
            part for part in path.relative_to(ROOT / "src").with_suffix("").parts if part != "mod"
        ): path
        for path in ROOT.glob("src/**/*.rs")
        if path.stem not in ("lib", "tests")
    }
    graph = {}
    for module, path in files.items():
        code = path.read_text("utf-8").split("#[cfg(test)]\nmod tests")[0]
        targets = graph.setdefault(module[:depth], set())
        for start, middle, last in re.findall(r"\b(crate|super)((?:::\w+)*)(::\{[^;]*)?", code):
            stem = (*(module[:-1] if start == "super" else ()), *middle.split("::")[1:])
            for name in re.findall(r"\w+", last) or [""]:
                target = (*stem, name)
                while target and target not in files:
                    target = target[:-1]
                # A folder's mod.rs only gathers its files.
                if target != module[: len(target)] and target[:depth] != module[:depth]:
                    targets.add(target[:depth])
    return graph


@pytest.mark.parametrize(
    "graph",
    [python_imports(), rust_uses(1), rust_uses(None)],
    ids=["python", "rust folders", "rust files"],
)
def test_there_is_no_circle(graph):
    assert sum(map(len, graph.values())) > len(graph)
    graphlib.TopologicalSorter(graph).prepare()
