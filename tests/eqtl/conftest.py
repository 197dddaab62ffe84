import logging

import pytest
from eqtl.study import Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "factorindex")
    return caplog
