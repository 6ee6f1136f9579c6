"""Which symmetries a task can tell apart, before any data is collected."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from symprobe.analysis.battery.simulation import Simulation
from symprobe.analysis.controls import strata
from symprobe.analysis.design import Design
from symprobe.analysis.join import sample_states
from symprobe.analysis.outputs import exact_predictions
from symprobe.analysis.overlap import overlap
from symprobe.analysis.pairs import FixedEffects, Pairs
from symprobe.analysis.space import StateSpace
from symprobe.api.domains import DomainLike, StatesLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import flatten
from symprobe.settings.check import REFERENCE_EFFECT, CheckSettings
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.task import ACTION_VALUES

if TYPE_CHECKING:
    from symprobe.api.options import CheckOptions

MAX_STATES = 1_000
EFFECTS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.8)
ENOUGH_POWER = 0.8
MAX_CANDIDATES, FINALISTS, SUGGESTIONS = 400, 8, 3


@takes(CheckSettings())
def check(
    task: DomainLike | None = None,
    *,
    states: StatesLike | None = None,
    **options: Unpack["CheckOptions"],
) -> Outcome:
    """See which symmetries a task can tell apart, before collecting data. Writes nothing.

    Args:
        task: Anything that `probe` takes as one.
        states: A table that describes the states, instead of a task or in addition to one.

    Returns:
        The tables `power`, `overlap` and `decoys`, and for a maze `goals`.
    """
    settings, given = configured(CheckSettings(), options)
    domain = load_domain(task, settings, given, states, settings.control)
    whole = domain.space
    if not whole.tested:
        caveats = " ".join(domain.caveats())
        raise SymprobeError(f"{whole.name or 'The table'} has no relation to check. {caveats}")
    tables, notes, space = {"overlap": overlap(whole)}, domain.caveats(), whole
    if not tables["overlap"].pairs.any():
        raise SymprobeError(f"No two states of {whole.name or 'the table'} are related in any way.")
    analysis = AnalysisSettings(
        conditions=settings.conditions, max_states=MAX_STATES, seed=settings.seed
    )
    if len(whole.states) > MAX_STATES:
        space = whole.take(sample_states(whole, np.arange(len(whole.states)), analysis))
        notes.append(f"The simulations used a seeded sample of {MAX_STATES:,} states.")

    simulation = Simulation(space, analysis, settings.units, settings.replicates, settings.draws)
    design = simulation.bench.design
    decoys = simulation.rates(simulation.decoys.values()).drop(columns=["told_apart", "covered"])
    tables["decoys"] = decoys.assign(holds_it=decoys.mark == "partly")
    tables["power"] = pd.DataFrame(_power(simulation, name) for name in design.tests)
    if (variants := domain.variants()) and space is whole:
        tables["goals"] = _better_goals(variants, design.tests["mdp"].leftover, settings.seed)
    if ACTION_VALUES in space.profiles:
        tables["prediction"] = exact_predictions(space.profiles[ACTION_VALUES][0], space)
    arrays, actions = domain.picture()
    facts = {"task": space.name, "actions": actions, "settings": flatten(settings)}
    return Outcome("check", tables, arrays, facts, notes)


def _power(simulation: Simulation, relation: str) -> dict[str, object]:
    test = simulation.bench.design.tests[relation]
    power = cache(partial(simulation.power, relation))
    # Power grows with the effect, so a bisection finds the first that has enough.
    enough = bisect_left(EFFECTS, True, key=lambda effect: power(effect) >= ENOUGH_POWER)
    return {
        "relation": relation,
        "pairs": int(test.related.sum()),
        "leftover": test.leftover,
        "identifiable": test.weights is not None,
        "detectable": EFFECTS[enough] if enough < len(EFFECTS) else np.nan,
        "controls": "|".join(test.controls),
        "power": power(REFERENCE_EFFECT),
        "cannot_tell": "|".join(simulation.bench.forms[relation].mimics),
    }


def _better_goals(
    variants: Mapping[str, Callable[[], StateSpace]], current: float, seed: int
) -> pd.DataFrame:
    """Rank goals by what value alone leaves of `mdp`, then give the best the full controls."""
    candidates = np.random.default_rng(seed).permutation(list(variants))[:MAX_CANDIDATES]

    def beyond_value(goal: str) -> float:
        space = variants[goal]()
        pairs = Pairs(len(space.states))
        related = pairs.related(space.relations["mdp"]).astype(float)
        left = FixedEffects(pairs, strata(space)).remove(related)
        return float(left.var() / (related.var() or 1))

    finalists = sorted(candidates.tolist(), key=beyond_value, reverse=True)[:FINALISTS]
    tests = {goal: Design(variants[goal](), ["mdp"]).tests["mdp"] for goal in finalists}
    rows = [(goal, int(test.related.sum()), test.leftover) for goal, test in tests.items()]
    goals = pd.DataFrame(rows, columns=["goal", "pairs", "leftover"]).astype({"leftover": float})
    return goals[goals.leftover > current + 0.01].nlargest(SUGGESTIONS, "leftover")
