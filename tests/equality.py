"""Compare two results bit for bit."""

import dataclasses

import numpy as np


def assert_identical(first, second, ignore=()):
    if dataclasses.is_dataclass(first):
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
