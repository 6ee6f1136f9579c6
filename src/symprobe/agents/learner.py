"""What all learners on finite tasks share: networks, experience, the update and their state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from symprobe.agents.draws import own_draws
from symprobe.agents.fast.network import FastNetwork
from symprobe.agents.network import AgentNetwork, Head
from symprobe.agents.objectives import ClassSpread, Rewards, of_actions
from symprobe.agents.tabulated import Lookup, TabulatedNetwork
from symprobe.settings.training import AgentSettings
from symprobe.support.arrays import Array, Floats, Ints
from symprobe.support.errors import SymprobeError
from symprobe.tasks.finite.observations import MAX_NUMBERS, scenes
from symprobe.tasks.finite.play import Sampler, Steps
from symprobe.tasks.finite.task import Task

NOT_OFFERED = -1e9
# Heads by name, for each network by the prefix of its layers' names.
Architecture = Mapping[str, Mapping[str, Head]]
Act = Callable[[Ints], Ints]  # from states to actions


class Learner(ABC):
    """A learner sees sampled transitions and which actions a state offers, and nothing else."""

    deciding_head = "q"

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
        self.explore = self.policy(offered)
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
    def learn(self, rate: float) -> None:
        """One round: collect experience, and call `update` for each loss."""

    def preferences(self, states: Ints | None = None) -> Floats:
        """These states, or all, × actions. The greedy policy takes the highest."""
        return self.output(self.deciding_head, states)

    def values(self) -> Floats:
        """What it thinks each state is worth. By default, its preferences are action values."""
        return self.best(self.preferences(), np.arange(self.n_states))

    def offered(self, preferences: Floats, states: Ints) -> Floats:
        """`preferences` has a row for each of the states. Actions that one lacks become lowest."""
        return preferences + self.mask.take(states, axis=0)

    def greedy(self, preferences: Floats, states: Ints) -> Ints:
        """Each state's most preferred action among those that it offers."""
        return np.asarray(self.offered(preferences, states).argmax(axis=1))

    def best(self, q: Floats, states: Ints) -> Floats:
        return of_actions(q, self.greedy(q, states))

    def widening(self, q: Floats, states: Ints, alpha: float) -> Floats:
        """α·(V(s) − Q(s, a)), which advantage learning takes off its targets (Baird 1999).

        The learned gaps then settle at 1 / (1 − α) times the true ones, and the best action keeps
        its value (Bellemare et al. 2016). Adding it to learned values gives back the true ones.
        """
        return np.asarray(alpha * (self.best(q, states)[:, None] - q))

    @classmethod
    def networks(
        cls, task: Task, agent: AgentSettings, shape: tuple[int, ...]
    ) -> dict[str, AgentNetwork]:
        layout = cls.architecture(agent, task.mdp.n_states, len(task.mdp.actions))
        with own_draws(agent.seed):
            return {name: AgentNetwork(shape, layout[name], agent.view.stride) for name in layout}

    def output(self, name: str, states: Ints | None = None) -> Floats:
        return self.layers(states).output(name)

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def epsilon_greedy(self, epsilon: float) -> Act:
        def act(states: Ints) -> Ints:
            greedy = self.greedy(self.preferences(states), states)
            return np.where(self.rng.random(len(states)) < epsilon, self.explore(states), greedy)

        return act

    def policy(self, weights: Array) -> Act:
        """`weights` is all states × actions, in proportion to the probabilities."""
        cumulative = weights.T.cumsum(axis=0, dtype=float)  # NumPy is slow along a short last axis

        def act(states: Ints) -> Ints:
            own = cumulative.take(states, axis=1)
            return np.asarray((own[:-1] <= self.rng.random(len(states)) * own[-1]).sum(axis=0))

        return act

    def step(self, act: Act) -> Steps:
        """One step in every environment."""
        steps = self.sampler.step(act(self.sampler.state))
        if spread := self.agent.reward_noise * self.agent.learning.reward_scale:
            steps.reward[steps.terminal] += self.rng.normal(0, spread, steps.terminal.sum())
        return steps

    def rollout(self, act: Act, length: int) -> Steps:
        """Time × environments."""
        steps = [self.step(act) for _ in range(length)]
        return Steps(*map(np.array, zip(*steps, strict=True)))

    def update(
        self, rate: float, loss: Tensor | None = None, max_norm: float | None = None
    ) -> None:
        """One step of AdamW on `loss`, and on what was sent back through the latest rows."""
        losses = [] if loss is None else [loss]
        if self._spread:
            extra = self.agent.symmetry_loss
            losses.append(extra.weight * self._spread(self.layers().tensor(extra.layer)))
        if losses:
            torch.autograd.backward(losses)
        self.updates += 1
        for table in self.tables.values():
            table.step(self.updates, rate, max_norm)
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
