"""The generators that an analysis rests on, and what a reader must know about their tests."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.symmetry.evidence import Discovery, Evidence
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import MAX_ORDER, observation_orbits
from symprobe.tasks.environments.simulator import Player
from symprobe.tasks.environments.verification import Verifier

MAX_DESCRIPTION = 200


class VerifiedGroup(NamedTuple):
    generators: Sequence[Symmetry]
    notes: Sequence[str]
    claimed: bool = False

    def on(self, verifier: Verifier, states: Array, player: Player | None) -> "VerifiedGroup":
        """After a test in these states too."""
        kept, notes = [], list(self.notes)
        for number, symmetry in enumerate(self.generators, 1):
            evidence = verifier.on(symmetry, states, player)
            subject = f"Symmetry {number} of {verifier.simulator.name}"
            if evidence and evidence.counterexample:
                if self.claimed:
                    raise SymprobeError(f"In the analysed states: {evidence.counterexample}")
                fate = "fails in the analysed states, so it is left out"
                notes.append(f"{subject} {fate}. {evidence.reason}")
                continue
            if evidence and evidence.holds == "undecided":
                fate = "was neither shown nor refuted in the agent's own play"
                notes.append(Remark(f"{subject} {fate}. {evidence.reason}"))
            kept.append(symmetry)
        return VerifiedGroup(kept, notes, self.claimed)


def claimed(verifier: Verifier, claims: Sequence[Symmetry], states: Array | None) -> VerifiedGroup:
    notes: list[str] = []
    for number, claim in enumerate(claims, 1):
        evidence = verifier.claim(claim, states)
        if evidence.counterexample:
            which = f"Generator {number}: " if len(claims) > 1 else ""
            raise SymprobeError(f"{which}{evidence.counterexample}")
        notes += _caveats(verifier, number, evidence)
    return VerifiedGroup(claims, notes, claimed=True)


def discovered(verifier: Verifier, found: Discovery, states: Array) -> VerifiedGroup:
    """Of a group that is too large, a subgroup. Its elements are told apart on `states`."""
    name, generators = verifier.simulator.name, found.generators
    if not generators:
        doubt = "" if found.complete else ", though the search cannot rule one out"
        note = f"No symmetry of {name} was found{doubt}. If you know one, give it as --generators."
        return VerifiedGroup([], [note, *found.notes])
    maps = ". ".join(f"Observation: {g.observations}. Action: {g.actions}" for g in generators)
    if len(maps) > MAX_DESCRIPTION:
        maps = "`symprobe discover` shows its generators"
    described = f"The group of {name} was found to be {found.name}. {maps}."
    notes: list[str] = [Remark(note) for note in (described, *found.notes)]
    for number, (_, evidence) in enumerate(found.accepted, 1):
        notes += _caveats(verifier, number, evidence)
    if found.order > MAX_ORDER:
        generators = []
        for generator in found.generators:
            with suppress(SymprobeError):  # with it, there would be too many elements
                observation_orbits([*generators, generator], states)
                generators.append(generator)
        notes.append(
            f"A group of over {MAX_ORDER} elements is too large to analyse, so only "
            f"{len(generators)} of its generators are used. Choose others with --generators."
        )
    return VerifiedGroup(generators, notes)


def _caveats(verifier: Verifier, number: int, evidence: Evidence) -> Iterator[str]:
    subject = f"Symmetry {number} of {verifier.simulator.name}"
    error = f"{evidence.error:.1%} of a typical step"
    if evidence.holds == "approximately":
        how = evidence.reason or f"Transitions differ from their images by up to {error}."
        yield Remark(f"{subject} is approximate. {how}")
    elif evidence.holds == "statistically":
        why = "it is stochastic"
        if not verifier.setter:
            why = "its state cannot be set, and so only where play goes"
        bound = f"Its mean error is under {error}."
        yield Remark(f"{subject} was tested statistically, as {why}. {bound}")
    elif evidence.holds == "undecided":
        yield (
            f"{subject} was not checked, as play cannot tell whether it holds. {evidence.reason} "
            "The findings hold only if it does, so make sure of that yourself."
        )
