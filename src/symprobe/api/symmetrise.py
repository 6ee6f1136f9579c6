"""A lopsided model, repaired by averaging it over its task's symmetries."""

from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from gymnasium import spaces

from symprobe.api.domains import DomainLike, configured, load_domain, load_samples
from symprobe.api.keywords import takes
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.robots import SymmetriseSettings
from symprobe.settings.task import SampleOptions
from symprobe.sources.agent import load_agent
from symprobe.sources.agent_kinds import agent_name, is_onnx
from symprobe.sources.averaging.branches import Branches
from symprobe.sources.averaging.repair import CHOICES, repair
from symprobe.sources.network import Network
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.extras import require
from symprobe.support.files import atomic
from symprobe.symmetry.group import products_of
from symprobe.tasks.environments.biases import POLICY, REPAIR, bias_table, score_table
from symprobe.tasks.environments.environment import Environment
from symprobe.tasks.environments.play import Episodes
from symprobe.tasks.model import Model
from symprobe.tasks.residuals import visited_share
from symprobe.tasks.samples import ANALYSED, Samples, spread

if TYPE_CHECKING:
    from symprobe.api.options import SymmetriseOptions
    from symprobe.sources.agent_kinds import OneAgent
    from symprobe.sources.inputs import InputsLike

FILE = "repaired.onnx"
# Of the return's size: a loss that is harm if it is certain, and one that is harm in any case.
SURE_LOSS, LARGE_LOSS = 0.02, 0.1
OTHER_GAIT = 0.5  # a residual, as a share of the outputs' SD. Unrelated outputs give 1.41
SELDOM = 0.5  # the share of the inputs' images that lie among the inputs
EXAMPLES = 50


@dataclass(frozen=True, eq=False, repr=False)
class Repaired(Outcome):
    """An outcome that also holds the repaired `model`. It saves an ONNX one as repaired.onnx."""

    model: Any = field(kw_only=True)

    def write(self, folder: Path) -> None:
        if is_onnx(self.model):
            with atomic(folder / FILE) as scratch:
                scratch.write_bytes(self.model.SerializeToString())
        super().write(folder)


@takes(SymmetriseSettings())
def symmetrise(
    model: "OneAgent",
    *,
    task: DomainLike | None = None,
    inputs: "InputsLike | None" = None,
    **options: Unpack["SymmetriseOptions"],
) -> Repaired:
    """Average a model over a group: π(s) becomes the mean of g⁻¹·π(g·s). Writes nothing.

    Args:
        model: An ONNX file, a torch module, a function, or a Stable-Baselines3 agent or its .zip.
        task: The environment, or its id, in which the model is scored before and after.
        inputs: In place of a task, observations from the model's own play, with `generators`.

    Returns:
        The repaired `model`: for ONNX a `ModelProto`, and for an agent an object with its
        `predict`. It is called as the original is, except that a recurrent ONNX state is wider.
        With a task, the tables `scores` and `biases`, and with inputs, the original's `residuals`
        and `equivariance`.

    Raises:
        SymprobeError: If the repair does harm or, on inputs, is likely to.
    """
    settings, given = configured(SymmetriseSettings(), options)
    if (task is not None) + (inputs is not None) + settings.unchecked != 1:
        raise SymprobeError(
            "Averaging ruins some policies, so it has to be checked. Give either the environment "
            "with --task, or observations from the policy's own play with --inputs. If you will "
            "try the repair in a simulator yourself, give --unchecked instead."
        )
    network, name = model if isinstance(model, Network) else Network(model), agent_name(model)
    if settings.unchecked:
        inputs = _any_inputs(network.agent)
    if inputs is None:
        domain = load_domain(task, settings, given)
    else:
        domain = load_samples(inputs, SampleOptions(), given)
    if not isinstance(domain, Environment | Samples) or domain.interface.structure:
        raise SymprobeError("The task must be an environment whose observations are a Box's.")
    if isinstance(domain, Environment) and domain.simulator.normalisers:
        raise SymprobeError(
            "A mirror acts on observations before they are normalised. Put the statistics of "
            "NormalizeObservation inside the model, and pass the environment without it."
        )
    original = load_agent(network, name, domain, settings.normalisation)
    notes, examples = [*domain.caveats(), *original.notes], domain.interface.examples
    if not original.acts:
        raise SymprobeError(
            f"Say which output of {name} holds the actions, with Network(actions=...)."
        )
    if isinstance(domain, Samples):
        domain = _fitted(domain, original)
    actions = domain.outputs if isinstance(domain, Samples) else domain.action_space
    generators = domain.symmetries
    if not generators or len(branches := Branches.of(generators, examples.shape[1:], actions)) == 1:
        raise SymprobeError(f"{domain.name} has no known symmetry. Give one with --generators.")
    averaged, kept = repair(network, original, branches, examples)
    if kept:
        notes.append(
            f"These outputs were not averaged, and stay the original's: {listing(kept)}. If one "
            "holds the actions, say so with symprobe.Network(..., actions=...)."
        )
    if settings.unchecked:
        tables = {}
    elif isinstance(domain, Samples):
        tables = _judged_on_samples(domain, original, name)
        if (miss := tables["equivariance"].share.max()) > OTHER_GAIT:
            notes.append(
                f"Check the map before you use the repair. {name} misses it by {miss:.0%} of its "
                "outputs' SD, which a wrong sign or order also causes, and the mean over a wrong "
                "map ruins a policy."
            )
    else:
        tables = _judged_in_play(
            domain, original.changed(raw=True), branches, settings.episodes, name
        )
    facts = {"model": name, "task": domain.name, "order": len(branches), "file": None}
    facts |= {"file": FILE, "states": _states(averaged)} if is_onnx(averaged) else {}
    facts |= {"settings": flatten(settings)}
    return Repaired("symmetrise", tables, facts=facts, notes=notes, model=averaged)


def _any_inputs(model: Any) -> Array:
    """Of the shape that an ONNX file takes. They show how it is called, but not how it plays."""
    if not is_onnx(model):
        raise SymprobeError("--unchecked is for ONNX files. Give --task or --inputs.")
    require("onnx")
    from symprobe.sources.onnx_model import ports_of, read_onnx, shape_of

    shape = shape_of(ports_of(read_onnx(model)).observation)
    size = prod(max(axis, 1) for axis in shape[1:] or shape)
    return np.random.default_rng(0).normal(size=(EXAMPLES, size))


def _states(model: Any) -> dict[str, int]:
    """The length of the last axis of each recurrent input of an ONNX model."""
    from symprobe.sources.onnx_model import ports_of, shape_of

    states = ports_of(model).states
    return {port.name: shape_of(port)[-1] for port in model.graph.input if port.name in states}


def _fitted(samples: Samples, model: Model) -> Samples:
    """A generator that lists the images of the actions takes the outputs as their scores."""
    own = samples.fitted(model)
    if model.action_space is not None:
        return own
    if isinstance(own.outputs, spaces.Discrete):
        raise SymprobeError(CHOICES)
    scores = any(not callable(g.actions) and g.actions for g in own.symmetries)
    return replace(own, outputs=spaces.Discrete(spaces.flatdim(own.outputs))) if scores else own


def _judged_on_samples(samples: Samples, model: Model, name: str) -> dict[str, pd.DataFrame]:
    tables = samples.residual_tables(model) | samples.unseen()
    summary = tables["equivariance"]
    summary["visited"] = visited_share(
        spread(samples.inputs.rows, 2 * ANALYSED), samples.symmetries
    )
    for row in summary[(summary.share > OTHER_GAIT) & (summary.visited < SELDOM)].itertuples():
        raise SymprobeError(
            f"{name} was not repaired, as its gait breaks the symmetry, or else the map is wrong. "
            f"Only {row.visited:.0%} of the inputs' images lie among the inputs, and there its "
            f"outputs differ from the mirrored ones by {row.share:.0%} of their SD. The mean of "
            "two such policies is neither. To try it all the same, give the --task, where the "
            "repair is scored."
        )
    return {key: table.assign(source=name) for key, table in tables.items()}


def _judged_in_play(
    task: Environment, raw: Model, branches: Branches, episodes: int, name: str
) -> dict[str, pd.DataFrame]:
    def played(among: list[int] | None) -> Episodes:
        with raw.playing():
            each = task.simulator.episodes(lambda _: branches.actor(raw, among), range(episodes))
            return Episodes.of(list(each))

    plays = {POLICY: played([0]), REPAIR: played(None)}
    before, after, change = score_table(plays).itertuples()
    size = max(abs(before.score), plays[POLICY].returns.std())
    if -change.score > size * (SURE_LOSS if change.high < 0 else LARGE_LOSS):
        raise SymprobeError(
            f"{name} was not repaired, as that does harm: over {episodes} episodes, its return "
            f"goes from {before.score:.4g} to {after.score:.4g}, a change of {change.score:.3g} "
            f"[{change.low:.3g}, {change.high:.3g}]. Its way of doing the task breaks the "
            "symmetry, as a gait that always leads with one side does, and the mean of that and "
            "its mirror image is neither. Train it again with a mirror loss instead."
        )
    generators = products_of(task.symmetries, branches.inward.shape)[:, 0].tolist()
    mirrors = {
        f"mirror {number}" if len(generators) > 1 else "mirror": played([element])
        for number, element in enumerate(generators, 1)
    }
    plays = {POLICY: plays[POLICY], **mirrors, REPAIR: plays[REPAIR]}
    names = task.symmetries[0].observation_names or [
        f"coordinate {number}" for number in range(task.simulator.box.low.size)
    ]
    biases = bias_table(plays, branches.inward, generators, names)
    return {"scores": score_table(plays), "biases": biases}
