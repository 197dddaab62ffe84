import json
import os
import pickle
import re
import subprocess
import sys
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from equality import assert_identical
from models.write import answers

import factorindex as fi
from factorindex._fit.options import METHODS
from factorindex._fit.storage.layout import VERSION

MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture(scope="module")
def fit():
    data = fi.datasets.factor_design(80, 7, n_factors=2, link="square", noise=0.2, rng=0)
    return fi.fit(data.X, data.y, n_factors=2)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "model.fi")
    return tmp_path / "model.fi"


def rewrite(path, change):
    """Change the JSON as another program might, with a checksum that fits."""
    first, tree, rest = path.read_bytes()[:-4].split(b"\n", 2)
    tree = json.loads(tree)
    change(tree)
    body = b"\n".join([first, json.dumps(tree).encode(), rest])
    path.write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_indices", [1, 2, 3])
def test_every_field_comes_back(method, n_indices, tmp_path):
    data = fi.datasets.factor_design(150, 30, n_factors=3, link="ratio", noise=0.2, rng=0)
    fit = fi.fit(data.X, data.y, n_factors=3, method=method, n_indices=n_indices)
    fit.save(tmp_path / "m")
    loaded = fi.load(str(tmp_path / "m"))
    assert_identical(fit, loaded)
    assert str(loaded.summary()) == str(fit.summary())
    assert not loaded.effects.flags.writeable
    assert os.listdir(tmp_path) == ["m"]


def test_a_new_process_predicts_the_same_bits(tmp_path):
    cases = {}
    for link in fi.datasets.LINKS:
        data = fi.datasets.factor_design(300, 40, link=link, rng=3)
        X = pd.DataFrame(data.X).add_prefix('"é\n漢$')
        z = np.random.default_rng(0).normal(size=(300, 2)) if len(cases) % 2 else None
        fit = fi.fit(X, data.y, covariates=z)
        fit.save(tmp_path / link)
        assert fi.load(tmp_path / link).feature_names == tuple(X.columns)
        cases[link] = fit, (data.X[::-1] * 1.1, data.y, z)
    code = (
        "import pickle, runpy, sys, factorindex as fi\n"
        "answers = runpy.run_path(sys.argv[1])['answers']\n"
        "rows = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump({k: answers(fi.load(k), *v) for k, v in rows.items()}, sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, MODELS / "write.py"],
        input=pickle.dumps({link: rows for link, (_, rows) in cases.items()}),
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        check=True,
    )
    theirs = pickle.loads(done.stdout)
    for link, (fit, rows) in cases.items():
        for name, ours in answers(fit, *rows).items():
            assert theirs[link][name].tobytes() == ours.tobytes(), (link, name)


def test_a_loaded_model_can_be_bootstrapped(tmp_path):
    data = fi.datasets.factor_design(100, 20, n_factors=2, rng=0)
    fit = fi.fit(data.X, data.y)
    fit.save(tmp_path / "m")
    both = (
        f.bootstrap(data.X, data.y, n_resamples=5, rng=0) for f in (fit, fi.load(tmp_path / "m"))
    )
    assert_identical(*both)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("name", ["ranks", "adjusted", "two-indices"])
def test_files_of_every_version_still_predict(version, name):
    fit = fi.load(MODELS / f"v{version}-{name}.fi")
    record = json.loads((MODELS / f"v{version}-{name}.json").read_text())
    assert list(fit.feature_names or []) == (record["names"] or [])
    for key, found in answers(fit, **record["rows"]).items():
        np.testing.assert_allclose(found, record["answers"][key], rtol=1e-7, atol=1e-10)


def test_any_flipped_bit_or_cut_is_refused(path):
    whole = path.read_bytes()
    places = [*range(40), *range(40, len(whole), 53), *range(len(whole) - 8, len(whole))]
    for at in places:
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for content in (flipped, whole[:at]):
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"model\.fi.*(damaged|newer)"):
                fi.load(path)


def test_a_newer_file_says_to_upgrade(path):
    path.write_bytes(re.sub(rb"\d+", b"%d" % (VERSION + 1), path.read_bytes(), count=1))
    with pytest.raises(ValueError, match=rf"version {VERSION + 1}, which is newer.*upgrade"):
        fi.load(path)


def test_other_files_are_refused(fit, path):
    path.write_bytes(pickle.dumps(fit))
    with pytest.raises(ValueError, match="not a factorindex model"):
        fi.load(path)
    with pytest.raises(FileNotFoundError):
        fi.load(path.with_name("absent"))
    with pytest.raises(TypeError, match="path must be"):
        fi.load(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree: tree["estimates"].pop("effects"), "effects is missing"),
        (lambda tree: tree.update(extra=1), "extra is unknown"),
        (lambda tree: tree["estimates"].update(converged="yes"), "converged has the wrong type"),
        (lambda tree: tree.update(choices=None), "choices has the wrong type"),
        (
            lambda tree: tree["estimates"].update(feature_names=[1] * 7),
            "feature_names has the wrong type",
        ),
        (
            lambda tree: tree["estimates"].update(feature_names=["a"]),
            r"feature_names has shape \(1,\)",
        ),
        (lambda tree: tree["estimates"].update(effects=[1.0]), "effects is not an array"),
        (
            lambda tree: tree["estimates"]["effects"].update(shape=[10**12, 10**12]),
            "effects is not an array",
        ),
        (
            lambda tree: tree["estimates"]["effects"].update(shape=[-1, 1]),
            "effects is not an array",
        ),
        (lambda tree: tree["estimates"]["effects"].update(shape=[7]), "has 1 dimensions, not 2"),
        (
            lambda tree: tree["estimates"]["loadings"].update(shape=[2, 7]),
            r"\(2, 7\), not \(7, 2\)",
        ),
        (lambda tree: tree["training"]["values"].update(shape=[79]), r"\(79,\), not \(80,\)"),
        (lambda tree: tree["density"]["curves"].update(segments=10**9), "coefficients has shape"),
        (lambda tree: tree["projection"]["x"]["mean"].update(shape=[6]), "mean has shape"),
    ],
)
def test_parts_that_do_not_fit_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=f"is damaged: .*{message}"):
        fi.load(path)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(fit, path, monkeypatch, failure):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        replace(fit, method="other").save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_bad_places_are_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="create it first"):
        fit.save(tmp_path / "absent" / "m")
    with pytest.raises(ValueError, match="is a folder"):
        fit.save(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_again_keeps_links_and_permissions(fit, path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    replace(fit, method="other").save(link)
    assert link.is_symlink()
    assert fi.load(path).method == "other"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.filterwarnings("error")
def test_saving_keeps_the_layout_without_numpys_deprecated_test_of_it(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(np, "isfortran", lambda _: warnings.warn("deprecated", stacklevel=1))
    replace(fit, loadings=np.asfortranarray(fit.loadings)).save(tmp_path / "m")
    assert not fi.load(tmp_path / "m").loadings.flags.c_contiguous


def test_version_1_says_what_it_lacks():
    fit = fi.load(MODELS / "v1-ranks.fi")
    assert np.isnan([fit.cv_r2, fit.remainder_pvalue, *fit.inclusion]).all()
    with pytest.raises(ValueError, match="saved in version 1"):
        fit.outlier_pvalues(np.zeros((1, 8)))
