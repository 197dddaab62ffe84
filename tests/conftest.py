import os
import shutil
import signal
import subprocess

import pytest

# A shell's background job starts with Ctrl-C ignored, and the tests of it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    """`@pytest.mark.reference("gemma")`, or `("Rscript", "edgeR")` for a package of R."""
    for mark in item.iter_markers("reference"):
        program, *packages = mark.args
        lookups = [[program, "-e", f"find.package('{name}')"] for name in packages]
        if not shutil.which(program) or any(
            subprocess.run(lookup, capture_output=True).returncode for lookup in lookups
        ):
            # In CI a skip would pass unseen.
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"needs {' with '.join(mark.args)}; .ci/run installs it")
