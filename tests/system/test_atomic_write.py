"""Atomic file replacement."""

from hogwild_w2v.system.filesystem import atomic_write


def test_concurrent_atomic_writes_in_one_process_both_succeed(tmp_path):
    with atomic_write(tmp_path / "file") as slow, atomic_write(tmp_path / "file") as quick:
        slow.write(b"slow")
        quick.write(b"quick one")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"slow"]
