"""Renaming a finished file into place so that it survives a power cut, on POSIX and on Windows."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path

WINDOWS = os.name == "nt"
READ_ONLY = 0o444
# Windows cannot replace a file that is open, and a reader holds the manifest for a moment.
PAUSES_SECONDS = (0.01, 0.05, 0.25, 1.0)


def _flush(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _replace_on_windows(finished: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        target.chmod(stat.S_IREAD | stat.S_IWRITE)  # nor can it replace a read-only one
    for pause in PAUSES_SECONDS:
        with suppress(PermissionError):
            finished.replace(target)
            return
        time.sleep(pause)
    finished.replace(target)


def move_into_place(finished: Path, target: Path, *, read_only: bool = False) -> None:
    """Give a file its name, whole or not at all. Both paths lie on one file system."""
    _flush(finished, os.O_RDWR)  # Windows flushes only what is open for writing
    if WINDOWS:
        _replace_on_windows(finished, target)
    else:
        finished.replace(target)
        _flush(target.parent, os.O_RDONLY)
    if read_only:
        target.chmod(READ_ONLY)
