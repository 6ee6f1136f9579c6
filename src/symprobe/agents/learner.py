"""What all learners on finite tasks share: networks, experience, the update and their state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from symprobe.agents import choosing
from symprobe.agents.draws import own_draws
from symprobe.agents.fast.network import FastNetwork
from symprobe.agents.lookup import Lookup
from symprobe.agents.network import Head, Network
from symprobe.agents.rewards import Rewards
from symprobe.agents.slopes import Slopes
from symprobe.agents.symmetry_loss import ClassSpread
from symprobe.agents.tabulated import TabulatedNetwork
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.pixels import MAX_NUMBERS, scenes
from symprobe.tasks.finite.sampler import Sampler, Steps
from symprobe.tasks.finite.task import Task

NOT_OFFERED = -1e9
# Heads by name, for each network by the prefix of its layers' names.
Architecture = Mapping[str, Mapping[str, Head]]
Loss = Tensor | Slopes


class Learner(ABC):
    """A learner sees sampled transitions and which actions a state offers, and nothing else."""

    max_gradient_norm: float | None = None

    def __init__(self, task: Task, agent: AgentSettings, device: str = "cpu") -> None:
        self.agent, self.device, self.discount = agent, device, task.mdp.discount
        self.rng = np.random.default_rng(agent.seed)
        self.rewards = Rewards(task.mdp, agent.shaping, agent.learning.reward_scale)
        self.sampler = Sampler(
            task,
            agent.learning.environments,
            self.rng,
            agent.episode_limit,
            self.rewards.by_outcome,
        )
        offered = (task.mdp.choice_table >= 0) | task.mdp.terminal[:, None]
        self.n_states, self.n_actions = offered.shape
        self.mask = np.where(offered, 0, NOT_OFFERED).astype(np.float32)
        self._uniform = (offered / offered.sum(axis=1, keepdims=True)).cumsum(axis=1)
        self.updates = 0

        seen, decay = scenes(task, agent.view), agent.learning.weight_decay
        if device != "cpu" and task.observations is None and seen.size > MAX_NUMBERS:
            raise SymprobeError(
                f"On a GPU, {task.name}'s observations would be drawn in full: {seen.size:,} "
                f"numbers, over the limit of {MAX_NUMBERS:,}. Use --device cpu."
            )
        self.tables = {
            prefix: FastNetwork(network, seen, decay)
            if device == "cpu"
            else TabulatedNetwork(network, seen, decay, device)
            for prefix, network in self.networks(task, agent, seen.shape).items()
        }
        self._spread = _class_spread(task, agent, device) if agent.symmetry_loss.weight else None
        # The symmetry loss reads all states, and must share their pass with the learner's loss.
        self.layers = Lookup(self.tables, self.n_states, np.inf if self._spread else 1)

    @staticmethod
    @abstractmethod
    def architecture(agent: AgentSettings, states: int, actions: int) -> Architecture: ...

    @abstractmethod
    def losses(self) -> Iterator[Loss]:
        """One round: collect experience, and yield the loss of each update."""

    @abstractmethod
    def preferences(self, states: Ints | None = None) -> Floats:
        """These states, or all, × actions. The greedy policy takes the highest."""

    def values(self) -> Floats:
        """What it thinks each state is worth. By default, its preferences are action values."""
        return self.best(self.preferences(), np.arange(self.n_states))

    def task_values(self) -> Floats:
        return self.rewards.task_values(self.values())

    def offered(self, preferences: Floats, states: Ints) -> Floats:
        """`preferences` has a row for each of the states. Actions that one lacks become lowest."""
        return preferences + self.mask.take(states, axis=0)

    def greedy(self, preferences: Floats, states: Ints) -> tuple[Floats, Ints]:
        """Each state's highest preference among the actions that it offers, and that action."""
        best, action = np.empty(len(states), np.float32), np.empty(len(states), np.int64)
        choosing.find_best(preferences, states, self.mask, best, action)
        return best, action

    def best(self, q: Floats, states: Ints) -> Floats:
        return self.greedy(q, states)[0]

    def widening(self, q: Floats, states: Ints, alpha: float) -> Floats:
        """α·(V(s) − Q(s, a)), which advantage learning takes off its targets (Baird 1999).

        The learned gaps then settle at 1 / (1 − α) times the true ones, and the best action keeps
        its value (Bellemare et al. 2016). Adding it to learned values gives back the true ones.
        """
        return np.asarray(alpha * (self.best(q, states)[:, None] - q))

    @classmethod
    def networks(
        cls, task: Task, agent: AgentSettings, shape: tuple[int, ...]
    ) -> dict[str, Network]:
        layout = cls.architecture(agent, task.mdp.n_states, len(task.mdp.actions))
        with own_draws(agent.seed):
            return {
                name: Network(shape, heads, agent.view.stride) for name, heads in layout.items()
            }

    def output(self, name: str, states: Ints | None = None) -> Floats:
        return self.layers(states).output(name)

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def epsilon_greedy(self, epsilon: float) -> Callable[[Ints], Ints]:
        def act(states: Ints) -> Ints:
            _, action = self.greedy(self.preferences(states), states)
            choosing.draw(self._uniform, states, epsilon, self.rng.random(len(states)), action)
            return action

        return act

    def policy(self, probabilities: Floats) -> Callable[[Ints], Ints]:
        """`probabilities` is all states × actions."""
        cumulative = np.ascontiguousarray(probabilities.cumsum(axis=1), float)

        def act(states: Ints) -> Ints:
            action = np.zeros(len(states), np.int64)
            choosing.draw(cumulative, states, 1.0, self.rng.random(len(states)), action)
            return action

        return act

    def step(self, act: Callable[[Ints], Ints]) -> Steps:
        """One step in every environment."""
        steps = self.sampler.step(act(self.sampler.state))
        if spread := self.agent.reward_noise * self.agent.learning.reward_scale:
            steps.reward[steps.terminal] += self.rng.normal(0, spread, steps.terminal.sum())
        return steps

    def rollout(self, act: Callable[[Ints], Ints], length: int) -> Steps:
        """Time × environments."""
        steps = [self.step(act) for _ in range(length)]
        return Steps(*map(np.array, zip(*steps, strict=True)))

    def learn(self, rate: float) -> None:
        """One round of updates."""
        for loss in self.losses():
            if self._spread:
                extra = self.agent.symmetry_loss
                spread = self._spread(self.layers().tables[extra.layer])
                torch.autograd.backward(extra.weight * spread, retain_graph=True)
            loss.backward()
            self.updates += 1
            for table in self.tables.values():
                table.step(self.updates, rate, self.max_gradient_norm)
            self.layers.forget()

    def weights(self) -> dict[str, Tensor]:
        return {
            prefix + name: weight.detach()
            for prefix, table in self.tables.items()
            for name, weight in table.weights.items()
        }

    def state(self) -> dict[str, Tensor]:
        """All that resuming needs beside `updates` and `rng`, as views that can be written to."""
        moments = [m for table in self.tables.values() for m in table.optimiser_state()]
        return {
            **self.weights(),
            **{f"adam/{number}": moment for number, moment in enumerate(moments)},
            **{f"sampler/{name}": torch.from_numpy(a) for name, a in self.sampler.arrays().items()},
        }


def _class_spread(task: Task, agent: AgentSettings, device: str) -> ClassSpread:
    classes = task.reduction.classes[task.live]
    if agent.symmetry_loss.shuffled:
        classes = np.random.default_rng([agent.seed, 1]).permutation(classes)
    return ClassSpread(task.live, classes, device)
