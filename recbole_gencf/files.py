"""Writing files so that a crash never leaves half of one, and nothing else is lost or exposed."""

import errno
import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recbole_gencf.errors import UserError

_CANNOT_STORE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM, errno.ENAMETOOLONG}
_PROTECTED = {
    **dict.fromkeys([".inter", ".item", ".user", ".kg", ".link", ".net"], "a data set's file"),
    **dict.fromkeys([".pth", ".pt", ".ckpt"], "a checkpoint"),
    ".safetensors": "a saved model's file",
}


@contextmanager
def staged(target: str | Path) -> Iterator[Path]:
    """Yield a scratch path. If the block succeeds, the file written there becomes `target`.

    A file that was there keeps its mode and owner. A pipe or a device is written to, not replaced.
    """
    with writing_to(target):
        if is_stream(target):
            with tempfile.TemporaryDirectory() as folder:
                yield Path(folder, "output")
                _pour(Path(folder, "output"), target)
            return
        file = Path(target).resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = file.with_name(f".{file.name[:40]}.{uuid.uuid4().hex[:8]}.partial")
        try:
            if file.exists():
                scratch.touch(0o600)  # the file may be a private one
            yield scratch
            copy_access(file, scratch)
            try:
                os.replace(scratch, file)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                shutil.copyfile(scratch, file)  # it is mounted by itself, as containers do
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def writing_to(target: str | Path) -> Iterator[None]:
    """Turn a full disk, or a lack of rights, into a `UserError`."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch.save hides it behind its own
        if isinstance(cause, OSError) and cause.errno in _CANNOT_STORE:
            raise UserError(f"Cannot write {target}: {os.strerror(cause.errno)}.") from error
        raise


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the owner and mode of `old`, if that exists, as far as the system lets us."""
    with suppress(OSError):
        status = old.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        new.chmod(stat.S_IMODE(status.st_mode))


def is_stream(file: str | Path) -> bool:
    """Whether `file` is a pipe, a device or this process's own output."""
    return os.path.exists(file) and not os.path.isdir(file) and (not os.path.isfile(file) or bool(_descriptor(file)))


def _descriptor(file: str | Path) -> int | None:
    """1 or 2, if `file` is where standard output or standard error goes."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(file), os.fstat(descriptor)):
                return descriptor
    return None


def _pour(scratch: Path, target: str | Path) -> None:
    sys.stdout.flush()
    descriptor = _descriptor(target)  # opening /dev/stdout again would empty a file that it is redirected to
    with scratch.open("rb") as source, open(os.dup(descriptor) if descriptor else target, "wb") as sink:
        shutil.copyfileobj(source, sink)


def check_writable(file: Path | None) -> None:
    """Fail now, and not after the work whose result goes to `file`."""
    if file is None:
        return
    with writing_to(file):
        if file.is_dir():
            raise UserError(f"{file} is a folder. Name a file.")
        if file.exists() and not os.access(file, os.W_OK):
            raise UserError(f"Cannot write {file}: it is write-protected.")
        if is_stream(file):
            return
        folder = next(parent for parent in Path(os.path.realpath(file)).parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"Cannot write {file}: {folder} is not a folder that you may write to.")


def check_output(file: Path | None, *inputs: str | os.PathLike[str] | None) -> None:
    """`check_writable` for a file that the user named. It may not be, or lie in, one of `inputs`, unless it is new.

    Nor may it be a data set's file, a checkpoint or a part of a saved model, whether this run reads them or not.
    """
    check_writable(file)
    if file is None or is_stream(file):
        return
    real = file.resolve()
    kind = _PROTECTED.get(file.suffix.lower()) or _PROTECTED.get(real.suffix.lower())
    if real.name in ("model.json", "ids.json") and real.with_name("weights.safetensors").exists():
        kind = _PROTECTED[".safetensors"]
    for source in filter(None, inputs):
        if real.exists() and os.path.exists(source) and any(part.samefile(source) for part in (real, real.parent)):
            kind = "an input of this command"
    if kind:
        raise UserError(f"Will not write to {file}, which names {kind}. Choose another file.")
