"""`symprobe reduce`."""

from pathlib import Path
from typing import Any

from symprobe.cli.display import save_and_show, working
from symprobe.cli.flags import Config, Out, chosen, with_flags
from symprobe.settings.task import ReduceSettings
from symprobe.support.errors import SymprobeError


@with_flags(settings=ReduceSettings())
def reduce(
    task: str,
    /,
    *,
    verify: Path | None = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """Find a finite task's equivalent states and its quotient MDP.

    Parameters
    ----------
    task
        A built-in name, a Gymnasium id, a text map, or a table or a log of transitions.
    verify
        A table (state, class) to check first. The command stops with a counterexample if it fails.
    """
    import symprobe

    changes = chosen(config, flags)
    if verify:
        if fault := symprobe.verify(task, verify, **changes):
            raise SymprobeError(f"The classes in {verify} do not hold. {fault}")
        print(f"The classes in {verify} hold.")
    with working("Reducing"):
        outcome = symprobe.reduce(task, **changes)
    save_and_show(outcome, out)
