"""The one writer of files, which appear whole or not at all."""

import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def whole_files(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Give drafts to write, and put them in place once all are written.

    Of several paths the first goes first and returns last, so where it exists the others go with
    it. A link is written through.
    """
    targets = [_target(path) for path in paths]
    drafts = [each.with_name(_draft_name(each, os.urandom(8).hex())) for each in targets]
    try:
        for draft, target in zip(drafts, targets, strict=True):
            draft.touch(exist_ok=False)
            # A private file stays private when it is written again, and so is its draft.
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777 | 0o600)
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        if len(targets) > 1:
            targets[0].unlink(missing_ok=True)
        for draft, target in zip(drafts[::-1], targets[::-1], strict=True):
            draft.replace(target)
    except OSError as error:
        # A full disk names no file, and the name of a draft means nothing to a user.
        owners = {None: paths[0]} | dict(zip(map(str, drafts), paths, strict=True))
        if error.errno and error.filename in owners:
            raise OSError(
                error.errno, os.strerror(error.errno), str(owners[error.filename])
            ) from error
        raise
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def clear_drafts(paths: Sequence[Path]) -> None:
    """Remove what a killed process left of these files. Nobody else may be writing them."""
    for target in map(Path.resolve, paths):
        for draft in target.parent.glob(_draft_name(target, "*")):
            draft.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device; give the name of a file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist; create it first")
    return target


def _draft_name(target: Path, mark: str) -> str:
    # The target's own name may already be as long as a name can be.
    return f".factorindex-{zlib.crc32(os.fsencode(target.name)):08x}-{mark}.draft"
