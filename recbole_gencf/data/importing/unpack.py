"""A user's file, compressed or not, as plain bytes or plain UTF-8 text."""

import bz2
import gzip
import io
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from recbole_gencf.errors import UserError


def _open_zip(file: Path) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise UserError(f"{file} is a spreadsheet or another office document. Save the table as CSV.")
        if len(names) != 1:
            raise UserError(f"{file} holds {len(names)} files ({', '.join(names[:8])}). Unpack the one to read.")
        if archive.getinfo(names[0]).flag_bits & 1:
            raise UserError(f"{file} needs a password. Unpack it first.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}
_OPENERS |= {".xlsx": _open_zip, ".ods": _open_zip}  # for the message


@contextmanager
def unpacked(file: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, uncompressed. A missing or damaged file is a UserError."""
    try:
        with _OPENERS.get(file.suffix.lower(), lambda path: path.open("rb"))(file) as stream:
            yield stream
    except (OSError, EOFError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from error


def copy_as_text(stream: IO[bytes], encoding: str | None, target: Path) -> None:
    """Write UTF-8 with Unix line ends. A byte outside the encoding becomes `\\xNN`, so distinct ids stay distinct."""
    try:
        with (
            io.TextIOWrapper(stream, encoding or "utf-8", errors="backslashreplace") as text,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            copy.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, copy)
    except (LookupError, UnicodeError) as error:
        raise UserError(f"Cannot read the file with --encoding={encoding}: {error}.") from error
