"""TensorBoard's log, written as it comes. Its own writer has a thread, which prints a traceback when the disk is full
and can wait for minutes after Ctrl-C.
"""

import os
import time
import uuid
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import writer

from recbole_gencf.files import check_writable, writing_to
from recbole_gencf.host.patching import replaced


class _EventFile:
    def __init__(self, wanted: bool, folder: str, *_: Any) -> None:
        self._folder = os.path.abspath(folder)
        self._file = Path(self._folder, f"events.out.tfevents.{int(time.time())}.{uuid.uuid4().hex[:8]}")
        self._wanted = wanted
        if wanted:
            check_writable(self._file)
        self.add_event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add_event(self, event: Event) -> None:
        if self._wanted:
            with writing_to(self._folder):
                os.makedirs(self._folder, exist_ok=True)
                with self._file.open("ab") as stream:
                    RecordWriter(stream).write(event.SerializeToString())

    def get_logdir(self) -> str:
        return self._folder

    def flush(self) -> None:
        """Nothing is held back."""

    close = flush


def event_files(wanted: bool) -> AbstractContextManager[None]:
    """A `SummaryWriter` that is made inside this block writes in that way or, unless `wanted`, not at all."""
    return replaced(writer, "EventFileWriter", partial(_EventFile, wanted))
