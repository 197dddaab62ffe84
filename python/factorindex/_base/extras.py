"""Name the extra to install when an optional dependency is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which comes with the '{extra}' extra, factorindex[{extra}]. "
            f'In a clone of the project, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
