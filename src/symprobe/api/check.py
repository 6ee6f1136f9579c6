"""Which symmetries a task can tell apart, before any data is collected."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from symprobe.analysis.geometry.outputs import exact_predictions
from symprobe.analysis.geometry.similarity import count_pairs, overlap
from symprobe.analysis.join import sample_states
from symprobe.analysis.model.comparison import Comparison
from symprobe.analysis.model.design import can_be_smooth
from symprobe.analysis.relation import Classes
from symprobe.analysis.simulation.battery import Simulation, rates
from symprobe.analysis.simulation.codes import ROUGH, SMOOTH, Code, symmetric_codes
from symprobe.analysis.space import StateSpace
from symprobe.analysis.verdict import BOUNDS
from symprobe.api.domains import DomainLike, StatesLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import flatten
from symprobe.settings.check import REFERENCE_EFFECT, CheckSettings
from symprobe.support.errors import SymprobeError
from symprobe.support.threads import one_blas_thread
from symprobe.tasks.finite.task import ACTION_VALUES

if TYPE_CHECKING:
    from symprobe.api.options import CheckOptions

MAX_STATES = 1_000
EFFECTS = (0.05, 0.1, REFERENCE_EFFECT, 0.3, 0.5, 0.8)
FIRST_DRAWS = 2  # of a decoy. The rest are drawn only if one of these comes near to passing.
ENOUGH_POWER = 0.8
SUGGESTIONS = 3
# Goals are tried until their tasks come to this many states: at a glance, and with all controls.
CANDIDATE_STATES, FINALIST_STATES = 80_000, 3_000


@takes(CheckSettings())
@one_blas_thread()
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
    analysis = AnalysisSettings(conditions=settings.conditions, seed=settings.seed)
    if len(whole.states) > MAX_STATES:
        everyone = np.arange(len(whole.states))
        space = whole.take(sample_states(whole, everyone, MAX_STATES, settings.seed))
        notes.append(f"The simulations used a seeded sample of {MAX_STATES:,} states.")

    simulation = Simulation(space, analysis, settings.units, settings.replicates)
    comparison, codes = simulation.comparison, simulation.decoys.values()
    drawn = pd.DataFrame(
        row for code in codes for row in _decoy_rows(simulation, code, settings.draws)
    )
    decoys = rates(drawn).drop(columns=["ruled_out", "covered"])
    tables["decoys"] = decoys.assign(holds_it=decoys.mark == "partly")
    tables["power"] = pd.DataFrame(
        _power(simulation, name, settings.draws) for name in comparison.relations
    )
    if (variants := domain.variants()) and space is whole:
        tables["goals"] = _better_goals(variants, comparison.leftover("mdp"), settings.seed)
    if ACTION_VALUES in whole.profiles:
        tables["prediction"] = exact_predictions(whole.profiles[ACTION_VALUES][0], whole)
    arrays, actions = domain.picture()
    facts = {"task": space.name, "actions": actions, "settings": flatten(settings)}
    return Outcome("check", tables, arrays, facts, notes)


def _decoy_rows(simulation: Simulation, code: Code, count: int) -> Iterator[dict[str, Any]]:
    largest = 0.0
    for number, rows in enumerate(islice(simulation.draws(code), count), 1):
        yield from rows
        largest = np.nanmax([largest, *(row["effect"] for row in rows if row["mark"] != "partly")])
        if number == FIRST_DRAWS and largest < BOUNDS.notable_share / 2:
            return


def _power(simulation: Simulation, relation: str, count: int) -> dict[str, object]:
    comparison, tested = simulation.comparison, simulation.space.relation(relation)
    is_identifiable, is_smooth = comparison.is_identifiable(relation), can_be_smooth(tested)

    @cache
    def found(share: float, kind: str) -> float:
        code = symmetric_codes(simulation.space, tested, share).get(kind)
        if code is None or not is_identifiable or tested.points is not None:
            return np.nan
        rows = simulation.table([code], count)
        return float(rows.found[rows.relation == relation].mean())

    def is_detected(share: float) -> bool:
        is_missed = is_smooth and found(share, SMOOTH) < ENOUGH_POWER
        return not is_missed and found(share, ROUGH) >= ENOUGH_POWER

    # Power grows with the share, so a bisection finds the first that has enough.
    enough = bisect_left(EFFECTS, True, key=is_detected)
    return {
        "relation": relation,
        "pairs": comparison.related.count(relation),
        "leftover": comparison.leftover(relation),
        "identifiable": is_identifiable,
        "detectable": EFFECTS[enough] if enough < len(EFFECTS) else np.nan,
        "controls": "|".join(comparison.controls_for(relation)),
        "power": found(REFERENCE_EFFECT, ROUGH),
        "smooth_power": found(REFERENCE_EFFECT, SMOOTH) if is_smooth else np.nan,
        "cannot_tell": "|".join(comparison.mimics[relation]),
    }


def _better_goals(
    variants: Mapping[str, Callable[[], StateSpace]], current: float, seed: int
) -> pd.DataFrame:
    """Rank goals by what value alone leaves of `mdp`, then give the best the full controls."""
    candidates = np.random.default_rng(seed).permutation(list(variants))[
        : CANDIDATE_STATES // len(variants)
    ]

    spaces = {goal: variants[goal]() for goal in candidates.tolist()}
    finalists = sorted(spaces, key=lambda goal: _beyond_value(spaces[goal]), reverse=True)
    settings, rows = AnalysisSettings(relations=("mdp",), seed=seed), []
    for goal in finalists[: min(FINALIST_STATES // len(variants), 3 * SUGGESTIONS)]:
        leftover = Comparison(spaces[goal], settings).leftover("mdp")
        rows.append((goal, count_pairs(spaces[goal].relations["mdp"]), leftover))
    goals = pd.DataFrame(rows, columns=["goal", "pairs", "leftover"]).astype({"leftover": float})
    return goals[goals.leftover > current + 0.01].nlargest(SUGGESTIONS, "leftover")


def _beyond_value(space: StateSpace) -> float:
    """The share of the variance of `mdp`'s indicator that lies among pairs of one value."""
    values = Classes(space.strata)
    cells = values.crossed_with(space.relations["mdp"])
    related = np.bincount(values.of, cells.sizes[cells.of] - 1)  # ordered pairs, by value
    left = related @ (1 - related / (values.sizes * (values.sizes - 1)).clip(1))
    everyone = len(space.states) * (len(space.states) - 1)
    return float(left / (related.sum() * (1 - related.sum() / everyone) or 1))
