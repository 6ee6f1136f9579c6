"""`symprobe check`."""

from pathlib import Path
from typing import Any

from symprobe.cli.display import save_and_show, working
from symprobe.cli.flags import Config, Out, chosen, with_flags
from symprobe.settings.check import CheckSettings


@with_flags(settings=CheckSettings())
def check(
    task: str | None = None,
    /,
    *,
    states: Path | None = None,
    out: Out = None,
    config: Config = None,
    **flags: Any,
) -> None:
    """See which symmetries a task can tell apart, before collecting data.

    Parameters
    ----------
    task
        A built-in name, a Gymnasium id, a text map or a transition table.
    states
        A table of states and labellings, instead of a task or in addition to one.
    """
    from symprobe.api.check import check

    with working("Simulating"):
        outcome = check(task, states=states, **chosen(config, flags))
    save_and_show(outcome, out)
