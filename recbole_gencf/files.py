"""Writing files so that a crash never leaves half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recbole_gencf.errors import UserError


@contextmanager
def staged(target: str | Path) -> Iterator[Path]:
    """Yield a scratch path, and move the file or folder written there to `target` if the block succeeds."""
    target = Path(target).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        if scratch.is_dir() and target.is_dir():  # a folder cannot be renamed over another
            written, scratch = scratch, target.rename(scratch.with_suffix(".old"))
            written.rename(target)
        else:
            os.replace(scratch, target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def check_writable(file: Path | None) -> None:
    """Fail now, and not after the work whose result goes to `file`."""
    if file is None:
        return
    if file.is_dir():
        raise UserError(f"{file} is a folder. Name a file.")
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"Cannot write {file}: {folder} is not a folder that you may write to.")
