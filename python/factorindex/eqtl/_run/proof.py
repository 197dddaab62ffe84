"""What a worker must show before it is given work: the client's versions, and the same files."""

import dataclasses
import functools
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from factorindex._core import __version__
from factorindex.eqtl._run.fingerprint import file_digest


@dataclass(frozen=True)
class Proof:
    versions: dict[str, str]
    digests: dict[Path, bytes]

    @classmethod
    def of(cls, job: object) -> "Proof":
        """It covers every file that the job reads, however deep in its fields."""
        return cls(own_versions(), {path: _digest(path) for path in _paths(job)})

    def check(self) -> None:
        """Run this on the worker."""
        check_versions(own_versions(), self.versions, "a worker")
        for path, digest in self.digests.items():
            if not path.is_file():
                raise ValueError(f"a worker has no {path}; every machine must see it at that path")
            if _digest(path) != digest:
                raise ValueError(
                    f"a worker has a different file at {path} from the client's; every machine "
                    "must see the same one"
                )


def own_versions() -> dict[str, str]:
    python = ".".join(map(str, sys.version_info[:2]))
    dask = {name: version(name) for name in ("dask", "distributed")}
    return {"factorindex": __version__, "python": python, **dask}


def check_versions(theirs: Mapping[str, str | None], ours: Mapping[str, str], who: str) -> None:
    for name, own in ours.items():
        found = theirs.get(name)
        if found and not (found == own or (name == "python" and found.startswith(f"{own}."))):
            raise ValueError(
                f"{who} has {name} {found}, and the client {own}; install the same version on "
                "every machine"
            )


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif hasattr(type(value), "identity"):
        yield from _paths(value.identity())  # type: ignore[attr-defined]
    elif dataclasses.is_dataclass(value):
        yield from _paths([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)


def _digest(path: Path) -> bytes:
    status = path.stat()
    return _digest_of_state(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(maxsize=64)
def _digest_of_state(path: Path, *_: int) -> bytes:
    """Every task checks, but a file is read again only once it has changed."""
    return file_digest(path)
