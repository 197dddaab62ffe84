"""Compare two results bit for bit."""

import dataclasses

import numpy as np

import factorindex as fi


def assert_identical(first, second, ignore=()):
    if isinstance(first, fi.Fit):
        # A fit trains its predictor on first use, and its record holds that too.
        assert_identical(first.__getstate__(), second.__getstate__(), ignore)
    elif isinstance(first, dict):
        assert first.keys() == second.keys()
        for name in first.keys() - set(ignore):
            assert_identical(first[name], second[name], ignore)
    elif dataclasses.is_dataclass(first):
        assert type(first) is type(second)
        for field in dataclasses.fields(first):
            if field.name not in ignore:
                assert_identical(getattr(first, field.name), getattr(second, field.name), ignore)
    elif isinstance(first, tuple):
        assert isinstance(second, tuple)
        for pair in zip(first, second, strict=True):
            assert_identical(*pair, ignore)
    else:
        np.testing.assert_array_equal(first, second, strict=True)
