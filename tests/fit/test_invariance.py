"""What must not change a fit: units, row order, memory layout, threads and processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import factorindex as fi
from factorindex._fit.options import METHODS
from factorindex.datasets import factor_design, genotype_design

LINKS = ["linear", "square", "binary", "count", "ratio"]


def assert_same(one, other, x_unit=1.0):
    assert (one.n_factors, one.n_indices) == (other.n_factors, other.n_indices)
    size = np.abs(one.effects).max()
    assert_allclose(other.effects * x_unit, one.effects, atol=1e-6 * size)
    assert_allclose(other.effects_se * x_unit, one.effects_se, rtol=1e-4)
    assert other.association_pvalue == pytest.approx(one.association_pvalue, rel=1e-5, abs=0)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    link=st.sampled_from(LINKS),
    method=st.sampled_from(["likelihood"] * 6 + list(METHODS)),
    powers=st.tuples(st.integers(-30, 30), st.integers(-100, 100)),
    offsets=st.tuples(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4)),
    seed=st.integers(0, 99),
)
def test_units_offsets_and_row_order(link, method, powers, offsets, seed):
    data = factor_design(150, 40, n_factors=4, link=link, rng=seed)
    (x_unit, y_unit), order = 10.0 ** np.array(powers), np.random.default_rng(0).permutation(150)
    x, y = (data.X + offsets[0]) * x_unit, (data.y + offsets[1]) * y_unit
    one, other = fi.fit(data.X, data.y, method=method), fi.fit(x[order], y[order], method=method)
    assert_same(one, other, x_unit)
    assert_allclose(other.predict(x) / y_unit - offsets[1], one.predict(data.X), atol=1e-5)


@pytest.mark.parametrize("unit", [1e-149, 1e-80, 1e80, 1e148])
@pytest.mark.parametrize("kind", ["plain", "grouped", "weak"])
def test_errors_hold_at_the_limits_of_x(unit, kind):
    data = factor_design(150, 60, link="linear", rng=1)
    x = data.X.cumsum(axis=1) / 8 + data.X / 9 if kind == "weak" else data.X
    options = {"groups": np.arange(150) // 3 if kind == "grouped" else None, "scale": False}
    one, other = fi.fit(x, data.y, **options), fi.fit(x * unit, data.y, **options)
    assert (one.choices.shrinkage is not None) == (kind == "weak")
    assert other.choices.supervision == one.choices.supervision
    assert_same(one, other, unit)
    assert_allclose(other.pvalues, one.pvalues, rtol=1e-4)


def test_row_order_with_tied_residuals():
    data, rng = factor_design(p=40, link="binary", rng=0), np.random.default_rng(0)
    z, order = rng.integers(0, 2, (300, 2)), rng.permutation(300)
    assert_same(
        fi.fit(data.X, data.y, covariates=z),
        fi.fit(data.X[order], data.y[order], covariates=z[order]),
    )


def test_layouts_and_types(tmp_path):
    data = genotype_design(200, 90, rng=0)
    np.save(tmp_path / "x.npy", data.X)
    wide = data.X.astype(float)
    one = fi.fit(wide, data.y)
    for x in (
        np.asfortranarray(wide),
        np.repeat(wide, 2, axis=1)[:, ::2],
        wide[::-1].copy()[::-1],
        wide.astype(np.float32),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
    ):
        assert_same(one, fi.fit(x, np.repeat(data.y, 2)[::2]))


def everything(link="square", n=2500, method="likelihood", n_threads=2):
    data = factor_design(n, 120, link=link, rng=0)
    fit = fi.fit(data.X, data.y, method=method, n_threads=n_threads)
    x, options = data.X[:1500], {"n_threads": n_threads}
    parts = fit.effects, fit.effects_se, fit.pvalues, fit.factors, fit.predict(x, **options)
    parts += (
        fit.predict_quantiles(x, 0.3, **options),
        fit.predict_density(x, data.y[:1500], **options),
    )
    return np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize(
    "case",
    [
        ("square", 6000),
        ("binary", 2500),
        ("product", 900),
        ("linear", 900, "paper"),
        ("linear", 900, "dr"),
    ],
)
def test_every_thread_count_gives_the_same_bits(case):
    one = everything(*case, n_threads=1)
    for n_threads in (2, 5):
        assert_array_equal(everything(*case, n_threads=n_threads), one)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_works_after_fork():
    expected, context = everything(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(everything()), daemon=True)
    child.start()
    assert_array_equal(results.get(timeout=60), expected)
    child.join()


def test_fits_from_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: everything(), range(6)):
            assert_array_equal(result, everything())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_stops_the_core(n_threads):
    # Left alone, this sum would take many minutes.
    script = f"""
import os, signal, threading, numpy as np
from factorindex import _core
signal.signal(signal.SIGINT, signal.default_int_handler)
points = np.random.default_rng(0).normal(size=(6, 190_000))
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
_core.kernel_sums(points, points, np.ones((3, 190_000)), (6, 2), "exact", {n_threads})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in done.stderr
