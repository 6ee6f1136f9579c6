"""A user's agent, or its checkpoints, shown the states of a domain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from symprobe.analysis.controls.remapping import across_contexts
from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent_kinds import is_agent, is_module, is_onnx
from symprobe.sources.checkpoints import checkpoints_of
from symprobe.sources.forward import NetworkModel
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.functions.runtime import PlainFunction
from symprobe.sources.model_source import FRESH, model_source, representation_of, seeded
from symprobe.sources.network import Network
from symprobe.sources.preparation import through
from symprobe.sources.source import Source
from symprobe.sources.statistics import chosen_for, read_statistics
from symprobe.sources.wide import OF_INNER_PRODUCTS
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.remarks import Remark, about
from symprobe.tasks.domain import Domain
from symprobe.tasks.examination import Examination, Examiner, Terms
from symprobe.tasks.finite.examiner import FiniteExaminer
from symprobe.tasks.samples import Samples

COURSE = Remark(
    "Every checkpoint was shown the states of the last one, whose actions and values also give "
    "the policy labels and the value control."
)


def read_agent(source: Any, name: str, domain: Domain, settings: ProbeSettings) -> Sequence[Source]:
    """One source, with a representation for each checkpoint."""
    course = checkpoints_of(source)
    *earlier, (step, agent) = course.agents.items()
    with seeded(0):
        examiner, notes = _examiner(domain, agent, name, settings)
        model = model_for(agent, name, examiner, settings)
        examination = examine(model, name, examiner, settings)
        checkpoints, notes = [], [*course.notes, *notes, *examination.notes]
        untrained = copy = model.untrained()
        for earlier_step, earlier_agent in earlier:
            before = model_for(earlier_agent, name, examiner, settings)
            notes += [about(name, note) for note in before.notes]
            if earlier_step == UNTRAINED_STEP:
                untrained = before
                continue
            competence = examiner.competence(before, _terms(settings))
            responses = before.respond(examination.observations, examination.context)
            shown = replace(examination, responses=responses, competence=competence, notes=())
            checkpoints.append(representation_of(shown, name, step=earlier_step))
        if copy and untrained is copy:
            notes.insert(0, FRESH)
        if earlier and examination.pair_kinds:
            notes.append(COURSE)
        examination, copied = replace(examination, notes=notes), model if copy else None
        found = model_source(examination, untrained, name, step=step or None, model=copied)
    *first, last = found.representations
    parts = [*found.parts, "course"] if checkpoints else found.parts
    return [replace(found, representations=[*first, *checkpoints, last], parts=parts)]


def examine(
    model: NetworkModel, name: str, examiner: Examiner, settings: ProbeSettings, brief: bool = False
) -> Examination:
    terms = _terms(settings)._replace(name=name, brief=brief)
    if settings.reference:
        path = Path(settings.reference)
        *_, other = checkpoints_of(path).agents.values()
        terms = terms._replace(reference=model_for(other, path.stem, examiner, settings))
    found = examiner.examine(model, terms)
    return replace(found, notes=[*(about(name, note) for note in model.notes), *found.notes])


def model_for(agent: Any, name: str, examiner: Examiner, settings: ProbeSettings) -> NetworkModel:
    """Samples limit the size of the layers themselves, and compare their units. A test of
    remapping takes the mean over the units."""
    model = load_agent(agent, name, examiner, settings.normalisation, settings.device)
    needs_units = (
        isinstance(examiner, Samples)
        or (isinstance(examiner, FiniteExaminer) and across_contexts(examiner.space))
        or not OF_INNER_PRODUCTS.issuperset(settings.measures)
    )
    return model.changed(condenses=not needs_units)


def load_agent(
    agent: Any, name: str, examiner: Examiner, normalisation: str | None, device: str = "cpu"
) -> NetworkModel:
    network = agent if isinstance(agent, Network) else Network(agent)
    agent, interface = network.agent, examiner.interface
    stated = str(network.normalisation or chosen_for(name, normalisation) or "") or None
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
        if isinstance(agent, str | Path):
            from symprobe.sources.sb3.saved import load_saved

            return load_saved(Path(agent), stated, examiner, device)
        from symprobe.sources.sb3.live import load_live

        return load_live(agent, name, stated, examiner, device)

    if statistics := read_statistics(stated):
        interface = interface._replace(examples=through([statistics], interface.examples))
    if is_module(agent):
        from symprobe.sources.torch.module import module_model

        model = module_model(network, interface, device)
    elif network.call:
        raise SymprobeError("`call` says how to run a torch module. Leave it out for a function.")
    elif is_onnx(agent):
        require("onnx")
        from symprobe.sources.onnx_model import onnx_model

        model = onnx_model(network, interface)
    else:
        model = FunctionModel(PlainFunction(agent, network), network, interface)
    return model.behind([statistics]) if statistics else model


def _examiner(
    domain: Domain, agent: Any, name: str, settings: ProbeSettings
) -> tuple[Examiner, list[str]]:
    """Samples with two axes are whole episodes, if the agent takes their steps with a memory."""
    inputs = domain.inputs if isinstance(domain, Samples) else None
    if inputs and not inputs.pictures and inputs.rows.ndim == 3 and inputs.ages is None:
        assert isinstance(domain, Samples)
        episodes = replace(domain, inputs=inputs._replace(notes=()).as_episodes())
        with suppress(SymprobeError):
            if load_agent(agent, name, episodes, settings.normalisation).remembers:
                return episodes, episodes.caveats()
    return domain.examiner, []


def _terms(settings: ProbeSettings) -> Terms:
    return Terms(episodes=settings.episodes, masks=settings.masks, max_states=settings.max_states)


def _is_policy(module: Any) -> bool:
    """Whether it is a whole policy of Stable-Baselines3's, and not one of its networks."""
    kinds = type(getattr(module, "_orig_mod", module)).__mro__
    stock = (k.__name__ for k in kinds if k.__module__.startswith(("stable_baselines3", "sb3_")))
    return any(name.endswith("Policy") and name != "BasePolicy" for name in stock)
