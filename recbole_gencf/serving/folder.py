"""A folder of files that are replaced together, in place, while others read them.

The manifest holds each file's checksum, and replacing it is the one step that changes the model. Before that step the
new files wait under hidden names that hold their checksums; after it they take their usual names. Readers look under
both names, so they need no lock, and a writer may be killed at any moment.
"""

import json
import os
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_writable, copy_access, writing_to

FORMAT = 2
MANIFEST, IDS, WEIGHTS, HISTORIES = "model.json", "ids.json", "weights.safetensors", "histories.safetensors"
_PARTS = (IDS, WEIGHTS, HISTORIES)


def check_target(folder: Path) -> None:
    """A saved model goes into a new or empty folder, or replaces one of ours. No other file is touched."""
    check_writable(folder / MANIFEST)
    with writing_to(folder):
        names = {file.name for file in folder.iterdir()} if folder.exists() else set()
    # A newly mounted disk has lost+found.
    if any(not name.startswith(".") and name != "lost+found" for name in names) and not _checksums(folder):
        raise UserError(f"{folder} holds other files than a saved model's. Choose a new or empty folder.")


def write_files(folder: Path, manifest: dict[str, Any], files: dict[str, bytes]) -> None:
    """Make `folder` hold `files`, and `manifest` with the format and the checksums added."""
    manifest = {"format": FORMAT, **manifest}
    checksums = {name: zlib.crc32(content) for name, content in files.items()}
    manifest["crc32"] = checksums | {MANIFEST: _own_checksum(manifest)}
    check_target(folder)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _one_writer(folder):
            try:
                for name, content in files.items():
                    _put(content, _waiting(folder, name, checksums[name]), name)
                _put(json.dumps(manifest, indent=2).encode() + b"\n", folder / MANIFEST, MANIFEST)
            finally:
                _settle(folder)


def read_files(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and the other files of one model, checked. They are copies, which nothing on disk can change."""
    while True:
        version = _version(folder)
        try:
            return _read_once(folder)
        except UserError:
            if _version(folder) == version:  # or else the model was replaced under us
                raise


def _read_once(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    name = MANIFEST
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(f"{folder} has the newer format {manifest['format']}. Upgrade recbole-gencf.")
        checksums, streams, files = manifest["crc32"], {}, {}
        _verify(_own_checksum(manifest), checksums[MANIFEST])
        with ExitStack() as stack:
            for name in (IDS, WEIGHTS, *{HISTORIES} & checksums.keys()):  # once open, they outlast a replacement
                streams[name] = stack.enter_context(_open(folder, name, checksums[name]))
            for name, stream in streams.items():
                files[name] = stream.read()
                _verify(zlib.crc32(files[name]), checksums[name])
    except UserError:
        raise
    except PermissionError as error:
        raise UserError(f"Cannot read {folder / name}: {error.strerror}.") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"The saved model {folder} is damaged, in {name}: {error}.") from error
    return manifest, files


def _version(folder: Path) -> tuple[int, int]:
    """Changes whenever the manifest is replaced."""
    try:
        status = (folder / MANIFEST).stat()
    except OSError as error:
        from_checkpoint = "Make one from a checkpoint with `recbole-gencf export`."
        hint = from_checkpoint if os.path.isfile(folder) else f"{MANIFEST}: {error.strerror}."
        raise UserError(f"{folder} is not a saved model's folder. {hint}") from error
    return status.st_ino, status.st_ctime_ns


def _verify(found: int, expected: int) -> None:
    if found != expected:
        raise ValueError("it has changed since it was saved")


def _own_checksum(manifest: dict[str, Any]) -> int:
    """Of the manifest's values, so that its layout does not matter."""
    covered: Any = {key: value for key, value in manifest.items() if key != "crc32"}
    if manifest["format"] == 1:
        covered = [manifest["model"], manifest["settings"]]
    return zlib.crc32(json.dumps(covered, sort_keys=True).encode())


def _checksums(folder: Path) -> dict[str, int]:
    """Those in the folder's manifest. There are none if it is missing, or another tool's."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        checksums = json.loads((folder / MANIFEST).read_bytes())["crc32"]
        if {MANIFEST, IDS, WEIGHTS} <= set(checksums):
            return checksums
    return {}


def _waiting(folder: Path, name: str, mark: object) -> Path:
    return folder / f".{name}.{mark}.incoming"


def _open(folder: Path, name: str, checksum: int) -> IO[bytes]:
    with suppress(FileNotFoundError):
        return _waiting(folder, name, checksum).open("rb")
    return (folder / name).open("rb")


def _put(content: bytes, file: Path, name: str) -> None:
    """Write `file` whole, with the owner and mode of the file `name` that it succeeds, or else of the manifest."""
    folder = file.parent
    scratch = _waiting(folder, name, uuid.uuid4().hex)
    before = next((each for each in (folder / name, folder / MANIFEST) if each.exists()), None)
    scratch.touch(0o600 if before else 0o666)
    with scratch.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    if before:
        copy_access(before, scratch)
    os.replace(scratch, file)


def _settle(folder: Path) -> None:
    """Give the manifest's files their usual names, and remove what other models and killed writers left."""
    if checksums := _checksums(folder):
        for name in reversed(_PARTS):  # users' histories go first
            if name not in checksums:
                (folder / name).unlink(missing_ok=True)
            elif (waiting := _waiting(folder, name, checksums[name])).exists():
                os.replace(waiting, folder / name)
    for name in (MANIFEST, *_PARTS):
        for file in folder.glob(_waiting(folder, name, "*").name):
            file.unlink()


@contextmanager
def _one_writer(folder: Path) -> Iterator[None]:
    """Wait for other writers. The system releases the lock of one that is killed."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
