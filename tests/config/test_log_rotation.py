"""The size limit of a daemon's log."""

from graphsvc.config.log_rotation import MAX_LOG_BYTES, rotate_log


def test_large_log_keeps_its_end_in_a_backup_and_its_writer_continues_at_the_start(tmp_path):
    log_file, backup_file = tmp_path / "watcher.log", tmp_path / "watcher.log.1"
    rotate_log(log_file)
    assert list(tmp_path.iterdir()) == []
    with log_file.open("ab", buffering=0) as output:
        output.write(b"a" * MAX_LOG_BYTES)
        rotate_log(log_file)
        assert not backup_file.exists()
        output.write(b"last\n")
        rotate_log(log_file)
        output.write(b"next\n")
    assert log_file.read_bytes() == b"next\n"
    assert backup_file.read_bytes() == b"a" * (MAX_LOG_BYTES - 5) + b"last\n"
