import pytest

from symprobe.api.domains import load_domain
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent import examine, load_agent
from symprobe.tasks.environments.environment import cartpole


@pytest.fixture(scope="session")
def pole():
    return cartpole(30)


@pytest.fixture(scope="session")
def model_of():
    """An agent as the model that `probe` makes of it."""

    def load(agent, task, normalisation=None):
        examiner = load_domain(task, ProbeSettings()).examiner
        return load_agent(agent, "agent", examiner, normalisation)

    return load


@pytest.fixture(scope="session")
def examined():
    """All that `probe` does with an agent, short of the statistics."""

    def run(agent, task, **options):
        settings = ProbeSettings(**{"episodes": 1} | options)
        examiner = load_domain(task, ProbeSettings()).examiner
        loaded = load_agent(agent, "agent", examiner, settings.normalisation)
        return examine(loaded, "agent", examiner, settings)

    return run
