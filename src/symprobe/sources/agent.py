"""A user's agent, or its checkpoints, shown the states of a domain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent_kinds import is_agent
from symprobe.sources.courses import course_of
from symprobe.sources.examined import FRESH, examined_source, representation_of
from symprobe.sources.functions.callee import PlainFunction
from symprobe.sources.functions.model import function_model
from symprobe.sources.loaded import Loaded
from symprobe.sources.network import Network
from symprobe.sources.preparation import Prepared, through
from symprobe.sources.source import Source
from symprobe.sources.statistics import chosen_for, read_statistics
from symprobe.sources.torch.module import module_model
from symprobe.sources.torch.untouched import generators_kept
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.types import Array
from symprobe.tasks.domain import Domain
from symprobe.tasks.examination import Examination, Examiner, Terms

COURSE = (
    "Every checkpoint was shown the states of the last one, whose actions and values also give "
    "the policy labels and the value control."
)


def read_agent(source: Any, name: str, domain: Domain, settings: ProbeSettings) -> Sequence[Source]:
    """One source, with a representation for each checkpoint."""
    examiner, course = domain.examiner, course_of(source)
    *earlier, (step, agent) = course.agents.items()
    with generators_kept(0):
        loaded = load_agent(agent, name, examiner, settings.normalisation)
        examination = examine(loaded, name, examiner, settings)
        untrained = copy = loaded.model.untrained()
        checkpoints, notes = [], [*course.notes, *examination.notes]
        for earlier_step, earlier_agent in earlier:
            before = load_agent(earlier_agent, name, examiner, settings.normalisation)
            notes += _about(name, before.notes)
            if earlier_step == UNTRAINED_STEP:
                untrained = before.model
                continue
            competence = examiner.competence(before.model, _terms(settings))
            responses = before.model.respond(examination.observations, examination.context)
            shown = replace(examination, responses=responses, competence=competence, notes=())
            checkpoints.append(representation_of(shown, name, step=earlier_step))
        if copy and untrained is copy:
            notes.insert(0, FRESH)
        if earlier and examination.pair_kinds:
            notes.append(COURSE)
        examination, copied = replace(examination, notes=notes), loaded.model if copy else None
        found = examined_source(examination, untrained, name, step=step or None, model=copied)
    *first, last = found.representations
    if last.fresh:
        last = replace(last, fresh=partial(_seeded, last.fresh))
    parts = [*found.parts, "course"] if checkpoints else found.parts
    return [replace(found, representations=[*first, *checkpoints, last], parts=parts)]


def examine(
    loaded: Loaded, name: str, examiner: Examiner, settings: ProbeSettings, *, brief: bool = False
) -> Examination:
    terms = _terms(settings)._replace(name=name, brief=brief, recorded_score=loaded.recorded_score)
    if settings.reference:
        *_, other = course_of(Path(settings.reference)).agents.values()
        called = Path(settings.reference).stem
        reference = load_agent(other, called, examiner, settings.normalisation)
        terms = terms._replace(reference=reference.model)
    examination = examiner.examine(loaded.model, terms)
    notes = [*_about(name, [*loaded.notes, *examination.responses.notes]), *examination.notes]
    return replace(examination, notes=notes)


def load_agent(agent: Any, name: str, examiner: Examiner, normalisation: str | None) -> Loaded:
    network = agent if isinstance(agent, Network) else Network(agent)
    agent, interface = network.agent, examiner.interface
    normalisation = str(network.normalisation or chosen_for(name, normalisation) or "") or None
    if not is_agent(agent):
        raise SymprobeError(
            f"{agent!r:.80} is no agent. Pass a torch module, a function, or a Stable-Baselines3 "
            "agent or its .zip."
        )
    if not callable(agent) or (_is_policy(agent) and not network.call):
        if network.says_how_to_call:
            raise SymprobeError(
                "Stable-Baselines3's agents are read in one way, so of Network's options only "
                "`normalisation` applies. For another, pass agent.policy with call=..."
            )
        require("sb3")
        from symprobe.sources.sb3.loading import load_live, load_saved

        if isinstance(agent, str | Path):
            return load_saved(Path(agent), normalisation, examiner)
        return load_live(agent, name, normalisation, examiner)

    statistics = read_statistics(normalisation) if normalisation else None
    if statistics:
        interface = interface._replace(examples=through([statistics], interface.examples))
    if isinstance(getattr(agent, "__self__", agent), nn.Module):
        model = module_model(network, interface)
    elif network.call:
        raise SymprobeError("`call` says how to run a torch module. Leave it out for a function.")
    else:
        model = function_model(PlainFunction(agent, network), network, interface)
    return Loaded(Prepared(model, [statistics]) if statistics else model)


def _about(name: str, notes: Sequence[str]) -> list[str]:
    return [f"{name}: {note}" for note in notes]


def _seeded(fresh: Callable[[int], Mapping[str, Array]], seed: int) -> Mapping[str, Array]:
    """Untrained copies are made later, during the analysis, and by the user's own code."""
    with generators_kept(seed):
        return fresh(seed)


def _terms(settings: ProbeSettings) -> Terms:
    return Terms(episodes=settings.episodes, masks=settings.masks)


def _is_policy(module: Any) -> bool:
    """Whether it is a whole policy of Stable-Baselines3's, and not one of its networks."""
    kinds = type(getattr(module, "_orig_mod", module)).__mro__
    named = (
        kind.__name__
        for kind in kinds
        if kind.__module__.startswith(("stable_baselines3", "sb3_contrib"))
    )
    return any(name.endswith("Policy") and name != "BasePolicy" for name in named)
