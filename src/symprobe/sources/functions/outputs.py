"""Which of a network's outputs give its actions and its values."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import ANY_OUTPUTS
from symprobe.tasks.model import as_actions

Choice: TypeAlias = str | int | Literal["auto"] | None
OUTPUT = "output"
# Words in the name of an output, or of the layer that it comes from. The first line to match wins.
WORDS = {
    "neither": {"std", "logstd", "sigma", "scale", "entropy", "logprob", "logp", "noise"},
    "values": {"value", "values", "v", "vf", "critic", "baseline"},
    "actions": {"action", "actions", "actor", "policy", "pi", "logits", "probs", "mu", "mean", "q"},
}
UNSURE = (
    "The network's one output could be an action or a value, so it has no score and no value "
    'control. Say which with symprobe.Network(..., actions="output"), or values="output".'
)


def named_parts(result: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Whatever is nested in dicts, tuples and dataclasses, by its keys and positions.

    >>> list(named_parts((1, {"a": 2, "b": None})))
    [('output.0', 1), ('a', 2)]
    """
    if is_dataclass(result):
        result = {entry.name: getattr(result, entry.name) for entry in fields(result)}
    elif hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        prefix = f"{name}." if name and not name.startswith(OUTPUT) else ""
        for key, part in result.items():
            yield from named_parts(part, f"{prefix}{key}")
    elif isinstance(result, tuple | list) and not _is_nested_numbers(result):
        for position, part in enumerate(result):
            yield from named_parts(part, f"{name or OUTPUT}.{position}")
    elif result is not None:
        yield name or OUTPUT, result


def _is_nested_numbers(result: Any) -> bool:
    if isinstance(result, list) and result:
        return isinstance(result[0], int | float) or _is_nested_numbers(result[0])
    return False


class Output(NamedTuple):
    """
    Attributes:
        array: (examples, ...).
        layer: The name of the layer that it is the same as, if any.
        hidden: Whether it may be a hidden layer, whose shape then says nothing about its role.
    """

    name: str
    array: Array
    layer: str = ""
    hidden: bool = False

    @property
    def role(self) -> str:
        return role_of(self.name) or role_of(self.layer) or ("neither" if self.hidden else "")

    @property
    def width(self) -> int:
        return int(self.array[0].size)

    @property
    def is_one_number(self) -> bool:
        return self.width == 1 and self.array.dtype.kind == "f"


def role_of(name: str) -> str:
    """The key of `WORDS` that the name has a word of, or ''."""
    words = set(re.split(r"[\W\d_]+", name.lower()))
    return next((role for role, known in WORDS.items() if words & known), "")


class Roles(NamedTuple):
    """The names of the outputs that the actions and the values are read from."""

    actions: str | None
    values: str | None
    notes: Sequence[str] = ()


def read_output(role: str, output: Array, space: spaces.Space[Any]) -> Array:
    """The `actions` or the `values` that an output gives. Of action values, that is the largest."""
    if role == "values":
        return np.asarray(output.reshape(len(output), -1).max(axis=1))
    return output if space is ANY_OUTPUTS else as_actions(output, space)


def find_roles(
    outputs: list[Output],
    action_space: spaces.Space[Any],
    actions: Choice,
    values: Choice,
    drawn: Collection[str] | None,
) -> Roles:
    """By the user's word, else by names, else by shapes.

    If the network samples, `drawn` names the outputs that depend on what it draws.
    """
    if action_space is ANY_OUTPUTS:
        return _without_task(outputs, actions, values)
    sampled = drawn is not None
    acting = [output for output in outputs if _fits_actions(output.array, action_space)]
    scores = [o for o in acting if isinstance(action_space, spaces.Discrete) and o.width > 1]
    valuing = [o for o in outputs if o.is_one_number]
    given_actions = _given("actions", actions, acting)
    given_values = _given("values", values, [*valuing, *scores])

    if actions == "auto":
        free = [o for o in acting if o.role in ("", "actions") and o is not given_values]
        if len(outputs) == 1 and free and valuing and not (sampled or free[0].role):
            return Roles(None, None, [UNSURE])
        if drawn is not None and not any(output.role for output in free):
            # A drawn action comes before its log-probability, though perhaps after a value.
            free = [output for output in free if output.name in drawn][:1] or free
        given_actions = _only("actions", free, action_space)
    if values == "auto":
        free = [o for o in valuing if o.role in ("", "values") and o is not given_actions]
        if drawn is not None:  # an entropy is one number too, but no head's output
            free = [o for o in free if o.name not in drawn and (o.layer or o.role)]
        given_values = _only("values", free, action_space)
        if given_values is None and (not sampled or any(given_actions is o for o in scores)):
            given_values = next(filter(_could_be_action_values, scores), None)
    notes = _notes(given_actions, given_values, actions, values, action_space)
    return Roles(_name(given_actions), _name(given_values), list(notes))


def deciding_layers(
    layers: Mapping[str, Array], actions: Any, space: spaces.Space[Any]
) -> tuple[str, ...]:
    """Those whose largest unit is the action, or that rise and fall with a continuous action."""
    flat = actions.reshape(len(actions), -1)

    def decides(layer: Array) -> bool:
        if isinstance(space, spaces.Discrete):
            return layer.shape[1] == space.n and np.array_equal(as_actions(layer, space), actions)
        return layer.shape == flat.shape and all(
            (np.diff(action[np.lexsort((action, unit))]) > -1e-5).all()
            for unit, action in zip(layer.T, flat.T, strict=True)
        )

    return tuple(name for name, layer in layers.items() if decides(layer.reshape(len(layer), -1)))


def _without_task(outputs: list[Output], actions: Choice, values: Choice) -> Roles:
    """Any shape will do, so names decide, and then order. Hidden layers come before the result."""
    main, notes = _given("actions", actions, outputs), []
    valuing = [o for o in outputs if o.is_one_number]
    if actions == "auto" and outputs:
        named = [o for o in outputs if o.name == "actions"]
        named += [o for role in ("actions", "") for o in outputs if o.role == role]
        main = named[0] if named else outputs[-1]
        if len(outputs) > 1 and main.name != "actions":
            chosen = f"Of its outputs, the residuals are those of {main.name!r}."
            notes.append(Remark(f"{chosen} symprobe.Network(..., actions=...) chooses another."))
    value = _given("values", values, valuing)
    if values == "auto":
        value = next((o for o in valuing if o.role == "values" and o is not main), None)
    return Roles(_name(main), _name(value), notes)


def _name(output: Output | None) -> str | None:
    return output.name if output else None


def _fits_actions(array: Array, space: spaces.Space[Any]) -> bool:
    width, whole = array[0].size, array.dtype.kind != "f"
    if isinstance(space, spaces.Discrete):
        return bool(width == (1 if whole else space.n))
    return bool(width == np.prod(space.shape or ())) and whole != isinstance(space, spaces.Box)


def _could_be_action_values(output: Output) -> bool:
    scores = output.array.reshape(len(output.array), -1).astype(float)
    totals = scores.sum(axis=1), np.exp(scores.clip(max=1)).sum(axis=1)
    probabilities = any(np.allclose(total, 1, atol=0.02) for total in totals)
    of_a_policy = re.search("logit|actor|policy|prob", f"{output.name} {output.layer}".lower())
    return not probabilities and not of_a_policy and output.role != "neither"


def _given(role: str, choice: Choice, fitting: Collection[Output]) -> Output | None:
    if choice in ("auto", None):
        return None
    for output in fitting:
        if output.name in (choice, f"{OUTPUT}.{choice}"):
            return output
    raise SymprobeError(
        f"The network has no output {choice!r} of a shape that fits the task's {role}. Those that "
        f"fit are: {listing(output.name for output in fitting) or 'none'}."
    )


def _only(role: str, candidates: list[Output], space: spaces.Space[Any]) -> Output | None:
    """The one that is named for the role, or else the one that fits, if they agree."""
    for narrower in (lambda o: o.name == role), (lambda o: o.role == role):
        candidates = list(filter(narrower, candidates)) or candidates
    if not candidates:
        return None

    first, (given, *others) = candidates[0], (read_output(role, o.array, space) for o in candidates)
    if not all(np.array_equal(given, other) for other in others):
        raise SymprobeError(
            f"Any of the network's outputs {listing(o.name for o in candidates)} could be its "
            f"{role}. Say which, as in symprobe.Network(..., {role}={first.name!r}), or give "
            f"{role}=None."
        )
    return first


def _notes(
    actions: Output | None,
    values: Output | None,
    asked_actions: Choice,
    asked_values: Choice,
    space: spaces.Space[Any],
) -> Iterator[str]:
    """Whatever was inferred, and whatever is missing."""
    if asked_actions == "auto" and actions is None:
        yield (
            f"No output of the network was recognised as its actions in {space}, so it is not "
            "scored. Call one `actions`, or name it with symprobe.Network(..., actions=...)."
        )
    elif asked_values == "auto" and values is None:
        yield Remark("No output of the network is a value, so its own value is no control.")
    inferred = []
    if asked_actions == "auto" and actions and actions.name != "actions":
        inferred.append(f"its actions from {actions.name!r}")
    if asked_values == "auto" and values and values.name != "values":
        largest = "the largest of " if values.width > 1 else ""
        inferred.append(f"its values from {largest}{values.name!r}")
    if inferred:
        yield Remark(
            f"The network was read as giving {', and '.join(inferred)}. "
            "symprobe.Network(..., actions=..., values=...) says otherwise."
        )
