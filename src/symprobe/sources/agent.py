"""A user's agent, or its checkpoints, shown the states of a domain."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent_kinds import is_agent, is_onnx
from symprobe.sources.courses import course_of
from symprobe.sources.examined import FRESH, examined_source, representation_of
from symprobe.sources.functions.callee import PlainFunction
from symprobe.sources.functions.model import function_model
from symprobe.sources.loaded import Loaded
from symprobe.sources.network import Network
from symprobe.sources.preparation import Prepared, through
from symprobe.sources.source import Source
from symprobe.sources.statistics import chosen_for, read_statistics
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.tasks.domain import Domain
from symprobe.tasks.examination import Examination, Examiner, Terms
from symprobe.tasks.samples import Samples

COURSE = (
    "Every checkpoint was shown the states of the last one, whose actions and values also give "
    "the policy labels and the value control."
)


def read_agent(source: Any, name: str, domain: Domain, settings: ProbeSettings) -> Sequence[Source]:
    """One source, with a representation for each checkpoint."""
    course = course_of(source)
    *earlier, (step, agent) = course.agents.items()
    # Neither samples nor ONNX use the global generators, and importing torch takes seconds.
    seeded = _unseeded if is_onnx(agent) and isinstance(domain, Samples) else _generators_kept
    with seeded(0):
        examiner, read_as = _examiner(domain, agent, name, settings)
        loaded = load_agent(agent, name, examiner, settings.normalisation)
        examination = examine(loaded, name, examiner, settings)
        untrained = copy = loaded.model.untrained()
        checkpoints, notes = [], [*course.notes, *read_as, *examination.notes]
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
        last = replace(last, fresh=partial(_fresh, seeded, last.fresh))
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
            f"{agent!r:.80} is no agent. Pass a torch module, a function, an .onnx file, or a "
            "Stable-Baselines3 agent or its .zip."
        )
    if not is_onnx(agent) and (not callable(agent) or (_is_policy(agent) and not network.call)):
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
    torch = sys.modules.get("torch")  # whoever has a module has imported it
    if torch and isinstance(getattr(agent, "__self__", agent), torch.nn.Module):
        from symprobe.sources.torch.module import module_model

        model = module_model(network, interface)
    elif network.call:
        raise SymprobeError("`call` says how to run a torch module. Leave it out for a function.")
    elif is_onnx(agent):
        require("onnx")
        from symprobe.sources.onnx_model import onnx_model

        model = onnx_model(network, interface)
    else:
        model = function_model(PlainFunction(agent, network), network, interface)
    return Loaded(Prepared(model, [statistics]) if statistics else model)


def _about(name: str, notes: Sequence[str]) -> list[str]:
    return [f"{name}: {note}" for note in notes]


def _examiner(
    domain: Domain, agent: Any, name: str, settings: ProbeSettings
) -> tuple[Examiner, Sequence[str]]:
    """Samples with two axes are whole episodes, if the agent takes their steps with a memory."""
    if not isinstance(domain, Samples) or domain.inputs.pictures:
        return domain.examiner, ()
    if domain.inputs.rows.ndim == 3 and domain.inputs.ages is None:
        episodes = replace(domain, inputs=domain.inputs._replace(notes=()).as_episodes())
        with suppress(SymprobeError):
            if load_agent(agent, name, episodes, settings.normalisation).model.remembers:
                return episodes, episodes.caveats()
    return domain, ()


def _generators_kept(seed: int) -> AbstractContextManager[None]:
    from symprobe.sources.torch.untouched import generators_kept

    return generators_kept(seed)


def _unseeded(seed: int) -> AbstractContextManager[None]:
    return nullcontext()


def _fresh(
    seeded: Callable[[int], AbstractContextManager[None]],
    fresh: Callable[[int], Mapping[str, Array]],
    seed: int,
) -> Mapping[str, Array]:
    """Untrained copies are made later, during the analysis, and by the user's own code."""
    with seeded(seed):
        return fresh(seed)


def _terms(settings: ProbeSettings) -> Terms:
    return Terms(episodes=settings.episodes, masks=settings.masks, max_states=settings.max_states)


def _is_policy(module: Any) -> bool:
    """Whether it is a whole policy of Stable-Baselines3's, and not one of its networks."""
    kinds = type(getattr(module, "_orig_mod", module)).__mro__
    named = (
        kind.__name__
        for kind in kinds
        if kind.__module__.startswith(("stable_baselines3", "sb3_contrib"))
    )
    return any(name.endswith("Policy") and name != "BasePolicy" for name in named)
