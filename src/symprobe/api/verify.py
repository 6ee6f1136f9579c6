"""Checks of a claimed symmetry or partition."""

from typing import TYPE_CHECKING, Unpack

from symprobe.api.domains import DomainLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.mdp.reduction import Counterexample
from symprobe.settings.task import ReduceSettings
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.generator import Symmetry
from symprobe.tasks.domain import Partition

if TYPE_CHECKING:
    from symprobe.api.options import ReduceOptions


@takes(ReduceSettings())
def verify(
    task: DomainLike, claim: Symmetry | Partition | None = None, **options: Unpack["ReduceOptions"]
) -> Counterexample | None:
    """Test a claim against a task's dynamics.

    Args:
        task: Anything that `probe` takes as one.
        claim: A `Symmetry`, or a partition: a mapping from states to labels, or a table with the
            columns `state` and `class`. With `notion="bisimulation"`, action names must match too.
            By default, the symmetries that the task comes with.

    Returns:
        None if the claim holds, or else a counterexample.
    """
    settings, given = configured(ReduceSettings(), options)
    domain = load_domain(task, settings, given)
    claims = domain.symmetries if claim is None else [claim]
    if not claims:
        raise SymprobeError("This task comes with no symmetry. Give the claim to verify.")
    for one in claims:
        if fault := domain.verify(one, keep_actions=settings.notion == "bisimulation"):
            return fault
    return None
