"""The `symprobe` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from symprobe.cli.commands import COMMANDS
from symprobe.cli.destination import guarded
from symprobe.studies.registry import STUDIES
from symprobe.support.errors import SymprobeError, within_memory

USER_ERROR, INTERRUPTED = 2, 130
OBJECTS_PER_COLLECTION = 1_000_000


def build() -> App:
    app = App(
        "symprobe",
        help="Find out which of a task's symmetries a representation encodes.",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        suppress_keyboard_interrupt=False,
    )
    studies = App("study", help="Run a whole experiment and write its report.")
    for name, summary in STUDIES.items():
        studies.command(f"symprobe.cli.study:{name}", name=name, help=summary)
    app.command(studies)
    for command in COMMANDS:
        app.command(command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else be the process that the command line asks for."""
    if arguments is not None:
        return _status(arguments, is_own_process=False)
    # Imports leave many objects and no garbage. Searching them for some, as they pile up and
    # again at exit, takes a fifth of a short command's time.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    status = _status(sys.argv[1:], is_own_process=True)
    gc.freeze()
    return status


def _status(arguments: Sequence[str], *, is_own_process: bool) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has → and γ
    status = 0
    try:
        status = _run(arguments, is_own_process) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python would raise again when it flushes on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SymprobeError, CycloptsError, OSError) as error:
        print(f"symprobe: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        print("\nsymprobe: interrupted. Run the same command to go on.", file=sys.stderr)
        return INTERRUPTED
    return status


@within_memory()
def _run(words: Sequence[str], is_own_process: bool) -> int | None:
    """A command may return its exit status."""
    command, bound, _ = build().parse_args(words, exit_on_error=False, print_error=False)
    if "out" not in bound.signature.parameters:  # it only prints help or the version
        command(*bound.args, **bound.kwargs)
        return None
    from symprobe.report.images import painter

    import_module("symprobe.runs.outcome")  # which the painter then has too
    with painter() if is_own_process else nullcontext(), guarded(words[0], bound.arguments):
        status: int | None = command(*bound.args, **bound.kwargs)
    return status
