"""Pickles of earlier releases open whole, and new ones hold only the record."""

import copy
import dataclasses
import json
import pickle
import pickletools
import subprocess
import sys

import joblib
import pytest
from equality import assert_identical
from models.write_pickles import FOLDER, answers, contents, rows

import factorindex as fi

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
LOADERS = {
    "pickle": lambda path: pickle.loads(path.with_suffix(".pickle").read_bytes()),
    "joblib": lambda path: joblib.load(path.with_suffix(".joblib")),
    "mapped": lambda path: joblib.load(path.with_suffix(".joblib"), mmap_mode="r"),
}


def assert_holds(found, expected, place):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        for name, each in expected.items():
            assert_holds(found[name], each, f"{place}.{name}")
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, place)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-10, nan_ok=True), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_released_pickles_open_whole(path, loader):
    expected = json.loads(path.read_text())
    opened = LOADERS[loader](path)
    assert opened.keys() == expected.keys()
    for name, value in opened.items():
        assert_holds(contents(answers(value)), expected[name], name)
        assert repr(value)
        assert_holds(contents(answers(pickle.loads(pickle.dumps(value)))), expected[name], name)


def test_a_released_fit_does_all_that_a_new_one_does(tmp_path):
    opened, (X, y, age) = LOADERS["pickle"](FOLDER / "v1"), rows()
    fit = opened["fit"]
    assert not fit.effects.flags.writeable
    assert "rs0" in str(fit.summary())
    assert fit.bootstrap(X, y, covariates=age, n_resamples=5, rng=0).effects_se.shape == (8, 1)
    fit.save(tmp_path / "m")
    assert_identical(fi.load(tmp_path / "m"), fit)
    assert opened["regressor"].fit(X.join(age), y).score(X.join(age), y) > 0.8


def test_a_released_pickle_opens_with_nothing_imported():
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['fit'].n_factors)"
    command = [sys.executable, "-c", code, FOLDER / "v1.pickle"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "2\n"


def test_a_new_pickle_names_no_inner_class():
    X, y, age = rows()
    fit = fi.fit(X, y, covariates=age, n_factors=2)
    fit.predict_quantiles(X, [0.5], covariates=age)
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(fit)) if isinstance(word, str)]
    assert [word for word in words if word.startswith("factorindex")] == [fi.Fit.__module__]
    for same in pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit), dataclasses.replace(fit):
        assert_identical(same, fit)


def test_a_newer_pickle_says_to_upgrade():
    with pytest.raises(ValueError, match=r"version 99, which is newer.*upgrade"):
        object.__new__(fi.Fit).__setstate__({"version": 99, "record": {}})
