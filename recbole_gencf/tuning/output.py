"""An output folder that several searches or studies can share, with nothing lost.

The latest results lie at its top. All results, those too, are also in `archive/`. So a file at the top may be replaced
just when the archive holds its copy, and any other is someone's own.
"""

import filecmp
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from recbole_gencf.errors import UserError
from recbole_gencf.files import check_output, check_writable, copy_access, staged
from recbole_gencf.tuning.records import digest


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    inputs: Sequence[Path] = ()

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any work, if writing these files would fail or would lose anything."""
        for name in names:
            file = self.path / name
            check_output(file, *self.inputs)
            check_writable(self.path / "archive" / name)
            copies = self.path.glob(f"archive/*/{name}")
            if file.exists() and not any(filecmp.cmp(file, copy, shallow=False) for copy in copies):
                raise UserError(
                    f"{file} would be replaced, and it is not an unchanged result of this version of recbole-gencf. "
                    "Move it, or name another output folder."
                )

    def publish(self, title: str, texts: dict[str, str]) -> None:
        label = re.sub(r"[^a-z0-9]+", "-", title.lower())[:60].strip("-")
        archive = self.path / "archive" / f"{label}-{digest(texts)[:8]}".lstrip("-")
        for name, text in texts.items():
            if not (archive / name).exists():
                _write(archive / name, text, like=self.path / name)
        self.check(texts)  # a file may have appeared during the work
        for name, text in texts.items():
            _write(self.path / name, text, like=self.path / name)


def _write(file: Path, text: str, like: Path) -> None:
    with staged(file) as scratch:
        scratch.touch()
        copy_access(like, scratch)  # the copy of a private file is private too
        scratch.write_bytes(text.encode(errors="backslashreplace"))
