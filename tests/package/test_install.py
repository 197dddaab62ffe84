"""A base install works with NumPy and SciPy alone, and names each extra that it lacks."""

import subprocess
import sys

import pytest

# Hides the extras' packages where they are installed.
BASE = """
import sys
sys.modules.update(dict.fromkeys({}))
import factorindex as fi
"""
SCAN = ["bgen", "filelock", "loky", "pgenlib", "pandas", "pyarrow", "threadpoolctl", "tqdm"]
EXTRAS = [*SCAN, "sklearn", "matplotlib", "polars", "dask", "distributed"]


def run(code, cwd, hidden=EXTRAS):
    command = [sys.executable, "-c", BASE.format(hidden) + code]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_the_import_loads_only_numpy_and_scipy_special():
    code = (
        "import sys, numpy, scipy.special\n"
        "before = set(sys.modules)\n"
        "from factorindex import *\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded - sys.stdlib_module_names == {"factorindex"}


def test_names_load_at_their_first_use():
    code = (
        "import sys, factorindex as fi\n"
        "print('numpy' in sys.modules, 'fit' in dir(fi), fi.fit.__name__, 'numpy' in sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert words == ["False", "True", "fit", "True"]


def test_everything_in_the_base_works_without_extras(tmp_path):
    code = """
from factorindex import *
import pydoc
pydoc.render_doc(fi)
data = datasets.paper_design(rng=0)
result = fit_many(data.X, data.y[:, None])[0]
result.save("model.fi")
assert (load("model.fi").predict(data.X) == fit(data.X, data.y).predict(data.X)).all()
result.summary(), result.table(), result.bootstrap(data.X, data.y, n_resamples=4)
cluster_loadings(result).table(), compare_methods(data.X, data.y).counts()
print(result.n_factors, result.n_indices, result.converged, hasattr(fi, "nothing"))
"""
    done = run(code, tmp_path)
    assert done.stdout.split() == ["6", "1", "True", "False"], done.stderr


@pytest.mark.parametrize(
    ("code", "extra"),
    [
        ("fi.FactorIndexRegressor", "sklearn"),
        ("from factorindex import FactorIndexRegressor", "sklearn"),
        ("fi.plot", "plot"),
        ("import factorindex.eqtl", "eqtl"),
        (
            "from factorindex.__main__ import main; sys.argv[1:] = ['demo']; sys.exit(main())",
            "eqtl",
        ),
    ],
)
def test_a_missing_extra_is_named(code, extra, tmp_path):
    done = run(code, tmp_path)
    assert done.returncode != 0
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("module", "hidden", "extra"),
    [("report", ["matplotlib"], "plot"), ("_run.dask", ["dask", "distributed"], "dask")],
)
def test_the_scan_names_the_further_extras(module, hidden, extra, tmp_path):
    pytest.importorskip("pyarrow")
    done = run(
        f"import factorindex.eqtl._commands.cli; print(1); import factorindex.eqtl.{module}",
        tmp_path,
        hidden,
    )
    assert done.stdout == "1\n"
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]
