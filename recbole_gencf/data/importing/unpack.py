"""A user's file, compressed or not, as plain bytes."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from recbole_gencf.data.limits import check_unpacked
from recbole_gencf.errors import UserError

ZIP = b"PK\x03\x04"
# By their first bytes, since names lie.
_OPENERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, b"\xfd7zXZ": lzma.open}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old Excel (.xls) or a password-protected Office file",
    b"\x93NUMPY": "a NumPy array (.npy)",
    b"\x80[\x02-\x05]": "a pickle",
    b"SQLite format": "an SQLite database",
    b"ARROW1": "a Feather file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF",
    b"%%MatrixMarket": "a Matrix Market file",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|html)": "XML or HTML",
    b"\\(\xb5/\xfd|7z\xbc\xaf|Rar!|.{257}ustar": "a Zstandard, 7-Zip, RAR or tar archive",
}


def head(stream: IO[bytes]) -> bytes:
    start = stream.read(512)
    stream.seek(0)
    return start


@contextmanager
def unpacked(file: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, uncompressed and seekable. Copies have no name, so that not even a kill leaves one behind."""
    with ExitStack() as stack:

        def copied(source: IO[bytes], packed: int | None) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            while block := source.read(1 << 20):
                copy.write(block)
                check_unpacked(copy.tell(), packed or copy.tell(), file)
            copy.seek(0)
            return copy

        try:
            stream: IO[bytes] = stack.enter_context(file.open("rb"))
            stream = stream if stream.seekable() else copied(stream, None)
            size, _ = stream.seek(0, 2), stream.seek(0)
            for magic, opener in (_OPENERS | {ZIP: lambda zipped: _member(zipped, file, size)}).items():
                if re.match(magic, head(stream)) and (inner := opener(stream)):
                    stream = copied(inner, size)
        except (OSError, EOFError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise UserError(f"Cannot read {file}: {getattr(error, 'strerror', None) or error}.") from error
        stream.seek(0)
        for magic, kind in _UNREAD.items():
            if re.match(magic, head(stream), re.DOTALL):
                raise UserError(f"{file} is {kind}. Save the table as CSV, Parquet or .xlsx.")
        yield stream


def _member(stream: IO[bytes], file: Path, size: int) -> IO[bytes] | None:
    """The one file in a zip, or None if the zip is an Excel workbook."""
    archive = zipfile.ZipFile(stream)
    check_unpacked(sum(member.file_size for member in archive.infolist()), size, file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if "xl/workbook.xml" in names:
        return None
    if {"[Content_Types].xml", "mimetype"} & set(names) or all(name.endswith(".npy") for name in names):
        raise UserError(f"{file} is an office document other than .xlsx, or a NumPy .npz. Save the table as CSV.")
    if len(names) != 1:
        raise UserError(f"{file} holds {len(names)} files ({', '.join(names[:8])}). Unpack the one to read.")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise UserError(f"{file} needs a password. Unpack it first.")
    return archive.open(names[0])


@contextmanager
def read_as(kind: str, file: Path, *errors: type[Exception]) -> Iterator[None]:
    """Around a library's reading of a file, which fails with one of `errors` if the file is damaged."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except errors as error:
        raise UserError(f"Cannot read {file} as {kind}: {' '.join(str(error).split())}") from error
