"""One run at a time on a prefix."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock


@contextlib.contextmanager
def locked(prefix: str) -> Iterator[None]:
    """The system frees the lock of a process that is killed, so none is ever stale."""
    path = Path(f"{prefix}.lock")
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BlockingIOError(
            f"another run is writing to {prefix}; wait for it to end, or use another PREFIX"
        ) from None
    try:
        yield
    finally:
        # filelock notices a file that was removed under it. Windows removes it on release.
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()
