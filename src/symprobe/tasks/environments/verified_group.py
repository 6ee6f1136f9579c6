"""The generators that an analysis rests on, and what a reader must know about their tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.orbits import MAX_ORDER, TELLING_STATES, observation_orbits
from symprobe.tasks.environments.discovery import discover_group
from symprobe.tasks.environments.rollouts import sample_of_play
from symprobe.tasks.environments.simulator import Player
from symprobe.tasks.environments.verification import Verifier

MAX_DESCRIPTION = 200


@dataclass(frozen=True, eq=False)
class VerifiedGroup:
    generators: Sequence[Symmetry]
    notes: Sequence[str]
    claimed: bool

    def on(self, verifier: Verifier, states: Array, player: Player | None) -> "VerifiedGroup":
        """After a test in these states too."""
        kept, notes, name = [], list(self.notes), verifier.simulator.name
        for number, symmetry in enumerate(self.generators, 1):
            evidence = verifier.on(symmetry, states, player)
            if evidence and evidence.counterexample:
                if self.claimed:
                    raise SymprobeError(f"In the analysed states: {evidence.counterexample}")
                notes.append(
                    f"Symmetry {number} of {name} fails in the analysed states, and is left out. "
                    f"{evidence.reason}"
                )
                continue
            if evidence and evidence.holds == "undecided":
                notes.append(
                    f"Symmetry {number} of {name} was neither shown nor refuted in the agent's "
                    "own play. "
                    f"{evidence.reason}"
                )
            kept.append(symmetry)
        return VerifiedGroup(kept, notes, self.claimed)


def claimed(verifier: Verifier, claims: Sequence[Symmetry], states: Array | None) -> VerifiedGroup:
    notes = []
    for number, claim in enumerate(claims, 1):
        evidence = verifier.claim(claim, states)
        if evidence.counterexample:
            which = f"Generator {number}: " if len(claims) > 1 else ""
            raise SymprobeError(f"{which}{evidence.counterexample}")
        notes += _caveats(verifier, number, evidence)
    return VerifiedGroup(claims, notes, claimed=True)


def discovered(verifier: Verifier, ignore_starts: bool) -> VerifiedGroup:
    found, name = discover_group(verifier, ignore_starts=ignore_starts), verifier.simulator.name
    if not found.accepted:
        note = f"No symmetry of {name} was found"
        note += "." if found.complete else ", though the search cannot rule one out."
        return VerifiedGroup([], [note, *found.notes], claimed=False)
    maps = ". ".join(
        f"Observation: {own.observations}. Action: {own.actions}" for own in found.generators
    )
    if len(maps) > MAX_DESCRIPTION:
        maps = "`symprobe discover` shows its generators"
    notes = [f"The group of {name} was found to be {found.name}. {maps}.", *found.notes]
    for number, (_, evidence) in enumerate(found.accepted, 1):
        notes += _caveats(verifier, number, evidence)
    generators = found.generators
    if found.order > MAX_ORDER:
        generators = _small_subgroup(generators, sample_of_play(verifier.played, TELLING_STATES))
        notes.append(
            f"A group of over {MAX_ORDER} elements is too large to analyse, so only "
            f"{len(generators)} of its generators are used. Choose others with --generators."
        )
    return VerifiedGroup(generators, notes, claimed=False)


def _small_subgroup(generators: Sequence[Symmetry], states: Array) -> list[Symmetry]:
    kept: list[Symmetry] = []
    for generator in generators:
        try:
            observation_orbits([*kept, generator], states)
        except SymprobeError:
            continue
        kept.append(generator)
    return kept


def _caveats(verifier: Verifier, number: int, evidence: Evidence) -> list[str]:
    subject = f"Symmetry {number} of {verifier.simulator.name}"
    error = f"{evidence.error:.1%} of a typical step"
    if evidence.holds == "approximately":
        how = evidence.reason or f"Transitions differ from their images by up to {error}."
        return [f"{subject} is approximate. {how}"]
    if evidence.holds == "statistically":
        why = "it is stochastic"
        if not verifier.simulator.settable:
            why = "its state cannot be set, and so only where play goes"
        return [f"{subject} was tested statistically, as {why}. Its mean error is under {error}."]
    if evidence.holds == "undecided":
        return [
            f"{subject} was not checked, as play cannot tell whether it holds. {evidence.reason}"
        ]
    return []
