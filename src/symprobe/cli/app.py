"""The `symprobe` command. Each subcommand is imported only when it is called."""

import io
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from symprobe.cli.commands import COMMANDS
from symprobe.studies.registry import STUDIES
from symprobe.support.errors import SymprobeError

USER_ERROR, INTERRUPTED = 2, 130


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
    for name, summary in COMMANDS.items():
        app.command(f"symprobe.cli.{name}:{name}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has → and γ
    try:
        build()(arguments, exit_on_error=False, print_error=False, result_action="return_none")
    except (SymprobeError, CycloptsError) as error:
        print(f"symprobe: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        print("\nsymprobe: interrupted. Run the same command to go on.", file=sys.stderr)
        return INTERRUPTED
    return 0
