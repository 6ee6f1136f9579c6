"""From a user's model of any kind to its average."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gymnasium import spaces

from symprobe.sources.agent_kinds import is_onnx
from symprobe.sources.averaging.branches import Branches
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.network import Network
from symprobe.sources.preparation import Prepared
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.signed import unbounded
from symprobe.tasks.model import Model


class Repair(NamedTuple):
    """
    Attributes:
        averaged: What the user gets.
        outputs: The original, whose players give what is averaged: before any clip or choice.
        kept: The names of the outputs that are not averaged.
    """

    averaged: Any
    outputs: Model
    kept: Sequence[str] = ()


def repair(network: Network, model: Model, branches: Branches, examples: Array) -> Repair:
    """`model` is the `network` as it was loaded."""
    agent: Any = network.agent
    if not isinstance(model.model if isinstance(model, Prepared) else model, FunctionModel):
        from symprobe.sources.averaging.agents import averaged_agent

        averaged = averaged_agent(model, branches, live=not isinstance(agent, str | Path))
        return Repair(averaged, averaged.model)
    if not isinstance(model, FunctionModel):
        raise SymprobeError(
            "A mirror acts on observations before they are normalised. Put the normalisation "
            "inside the model, and leave out --normalisation."
        )
    acting, count = str(model.roles.actions), spaces.flatdim(branches.action_space)
    with model.callee.guard():
        found = model.callee.run(model.form(examples), len(examples), None, layers=False)
    if (given := found.outputs[acting]).dtype.kind != "f" or given.size != count * len(examples):
        raise SymprobeError(
            "Choices cannot be averaged. Have the model give a score for each action."
        )
    outputs = replace(model, roles=replace(model.roles, action_space=unbounded(count)))
    kept = [
        name
        for name, own in found.outputs.items()
        if own.dtype.kind != "f" or not branches.back(name, own[0].size, name == acting)
    ]
    if is_onnx(agent):
        from symprobe.sources.averaging.graphs import averaged_onnx
        from symprobe.sources.onnx_model import read_onnx

        return Repair(averaged_onnx(read_onnx(agent), branches, acting, examples), outputs, kept)
    from symprobe.sources.averaging.callables import averaged_callable

    return Repair(averaged_callable(network, model, branches, examples), outputs, kept)
