"""Atomic writes of private files."""

import pytest

from graphsvc.config.files import write_private_file
from tests.support.disk import fill_disk, mount_tmpfs


def test_a_write_to_a_full_disk_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    with mount_tmpfs(tmp_path, size_megabytes=1) as is_mounted:
        if not is_mounted:
            pytest.skip("A tmpfs cannot be mounted here.")
        file = tmp_path / "password"
        write_private_file(file, "old")
        with fill_disk(tmp_path), pytest.raises(OSError, match="No space"):
            write_private_file(file, "new")
        assert file.read_text() == "old"
        assert list(tmp_path.iterdir()) == [file]
