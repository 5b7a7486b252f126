"""The command line: it parses, calls and prints. A command imports what it needs when it runs, so `--help` is quick."""

import logging
import os
import signal
import sys
import warnings

from recbole_gencf.cli.parser import parse
from recbole_gencf.errors import UserError, signals_as_interrupts


def main(argv: list[str] | None = None) -> int:
    """The exit status is 2 after an error, and 128 plus its number after a signal: 130 after Ctrl-C."""
    with signals_as_interrupts() as signals:
        try:
            run, arguments = parse(sys.argv[1:] if argv is None else argv)
            _set_up_process()
            run(**arguments)
        except BrokenPipeError:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (UserError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2
        except MemoryError as error:
            print(f"Error: Out of memory. {error}".strip(), file=sys.stderr)
            return 2
        except KeyboardInterrupt as interrupt:
            print(f"Interrupted. {interrupt}".strip(), file=sys.stderr)
            return 128 + (signals[0] if signals else signal.SIGINT)
    return 0


def _set_up_process() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then puts large tensors on huge pages
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    logging.getLogger("recbole_gencf").setLevel(logging.INFO)  # the banner shows even where progress does not
