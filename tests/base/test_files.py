import errno
import os

import pytest

from factorindex._base.files import clear_drafts, whole_files


def test_a_failure_leaves_the_old_files_and_names_the_target(tmp_path):
    paths = [tmp_path / "first", tmp_path / "second"]
    for path in paths:
        path.write_text("old")
    with pytest.raises(OSError, match=r"No space left.*first"), whole_files(paths) as drafts:
        drafts[0].write_text("new")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_a_private_file_behind_a_link_stays_so(tmp_path):
    target, link = tmp_path / ("n" * 255), tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with whole_files([link]) as (draft,):
        assert draft.stat().st_mode & 0o777 == 0o600
        draft.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_only_the_drafts_of_the_named_files_are_cleared(tmp_path):
    paths = [tmp_path / "ours", tmp_path / "theirs"]
    with whole_files(paths) as drafts:
        pass
    for draft in drafts:
        draft.touch()
    clear_drafts(paths[:1])
    assert set(tmp_path.iterdir()) == {*paths, drafts[1]}
