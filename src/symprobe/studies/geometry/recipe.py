"""Change what a learner outputs and not what is optimal, and see which its hidden layer follows."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from symprobe.analysis.geometry.gram import Geometry
from symprobe.analysis.geometry.outputs import side_by_side, widened
from symprobe.analysis.geometry.similarity import RelatedPairs
from symprobe.analysis.join import Join
from symprobe.analysis.representation import Representation
from symprobe.probing import Probe
from symprobe.runs.following import Ready
from symprobe.runs.jobs import Job
from symprobe.runs.outcome import Outcome
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source
from symprobe.studies.agents import agent_jobs, saved_agents
from symprobe.studies.curves import training_table
from symprobe.studies.geometry.errors import RELATIONS, errors, with_rival
from symprobe.studies.geometry.plans import option_of, option_value, plans
from symprobe.studies.geometry.settings import Settings
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.task import ACTION_VALUES

if TYPE_CHECKING:
    from symprobe.sources.run import SavedAgent

# The last hidden layer of each network, and the outputs that it feeds.
HEADS = {
    "dqn": {"fc2": ["q"]},
    "sarsa": {"fc2": ["q"]},
    "sac": {"fc2": ["actor"], "critic.fc2": ["critic.q1", "critic.q2"]},
    "ppo": {"fc2": ["actor", "critic"]},
    "ppo-separate": {"fc2": ["actor"], "critic.fc2": ["critic.value"]},
}
VALUE_HEADS = {"q", "critic.q1", "critic.q2"}


def jobs(settings: Settings, run: Path) -> list[Job]:
    if settings.ppo.head_layer:
        raise SymprobeError("This study takes fc2 as the last hidden layer. Drop --ppo.head-layer.")
    return agent_jobs(plans(settings))


def follow(settings: Settings, run: Path, ready: Ready) -> Outcome:
    probe, rows, curves = Probe(settings.analysis), list[dict[str, Any]](), []
    for saved in saved_agents(plans(settings), run, ready):
        curves.append(saved.training())
        (trained,) = saved.representations(saved.checkpoints[-1:])
        probe.add(Source([trained.select(list(HEADS[trained.source]))], saved.task.space))
        rows += _predictions(saved, trained, settings.analysis)
    predictions = with_rival(pd.DataFrame(rows))
    tables = {
        "training": training_table(curves),
        "predictions": predictions,
        "errors": errors(predictions),
    }
    return probe.outcome("geometry", tables)


def _predictions(
    saved: "SavedAgent", trained: Representation, analysis: AnalysisSettings
) -> Iterator[dict[str, Any]]:
    """Action values are predicted from the exact solution, and all else from trained outputs."""
    space, agent = saved.task.space, saved.agent
    join = Join(trained, space, analysis)
    related = RelatedPairs(space.take(join.states))
    for layer, heads in HEADS[agent.algorithm].items():
        measured = related.similarities(join.geometry(trained.layers[layer]))
        own = related.similarities(join.geometry(side_by_side(trained.layers, heads)))
        exact = VALUE_HEADS.issuperset(heads)
        predicted = own
        if exact:
            q = widened(space.profiles[ACTION_VALUES][0], option_value(agent))
            predicted = related.similarities(Geometry(q[join.states]))
        for relation in (name for name in RELATIONS if name in measured):
            yield {
                "source": agent.algorithm,
                "task": space.name,
                "condition": saved.condition,
                "replicate": trained.replicate,
                "layer": layer,
                "relation": relation,
                "option": option_of(agent.algorithm),
                "setting": option_value(agent),
                "optimal_share": trained.details["optimal_share"],
                "similarity": measured[relation],
                "predicted": predicted[relation],
                "predicted_from": "exact solution" if exact else "trained outputs",
                "own_outputs": own[relation],
            }
