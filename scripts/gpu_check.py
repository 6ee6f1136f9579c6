"""Run every accelerated path on a device, and compare it with other code on the CPU.

    make gpu-check [DEVICE=cuda]

The reference is never the code under test, so DEVICE=cpu can fail too. Nothing is downloaded.
"""

import copy
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

import symprobe
from symprobe.agents.devices import check_device
from symprobe.agents.training import TaskTrainer
from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.settings.training import LEARNERS, AnyTraining
from symprobe.support.extras import require

EXACT = 1e-3
# Adam's first steps follow the sign of each gradient, which rounding can flip where it is near 0.
AFTER_UPDATES, AFTER_BFLOAT16_UPDATES = 0.05, 0.3
UPDATES, BATCH, STEPS = 12, 32, 512


class Result(NamedTuple):
    values: np.ndarray
    seconds: float


class Comparison(NamedTuple):
    name: str
    reference: Result
    found: Result
    limit: float

    @property
    def difference(self) -> float:
        """Relative to the size of the reference, which is a change or is centred."""
        expected = self.reference.values
        return float(np.linalg.norm(self.found.values - expected) / np.linalg.norm(expected))


def timed(work: Callable[[], Any]) -> Result:
    """Of the second call, since the first loads and compiles kernels."""
    work()
    start = time.perf_counter()
    return Result(np.asarray(work(), float), time.perf_counter() - start)


def flat(weights: Any) -> np.ndarray:
    return np.concatenate([weight.numpy(force=True).ravel() for weight in weights])


def learners(device: str) -> Iterator[Comparison]:
    """The change in the weights, against the CPU's own kernels."""
    task = symprobe.load_task("labyrinth-small")

    def change(algorithm: str, where: str) -> np.ndarray:
        agent = AnyTraining(budget=0.001, checkpoints=1).agent(algorithm, 0)
        with tempfile.TemporaryDirectory() as folder:
            trainer = TaskTrainer(task, agent, Path(folder), where)
            before = flat(trainer.learner.weights().values())
            trainer.run()
        return flat(trainer.learner.weights().values()) - before

    plain = "cpu:0" if device == "cpu" else device  # any name but `cpu` takes the GPU's path
    for name in LEARNERS:
        results = (timed(partial(change, name, where)) for where in ("cpu", plain))
        yield Comparison(f"maze {name}", *results, AFTER_UPDATES)


def games(device: str) -> Iterator[Comparison]:
    """The change in the weights, against the stock learners on the same experience of Pong."""
    require("atari")
    from sb3_contrib import QRDQN
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.logger import Logger

    from symprobe.atari.ale import GAMES
    from symprobe.atari.environment import TrainingGames
    from symprobe.atari.game import GameTraining
    from symprobe.atari.learners import build_learner, hyperparameters
    from symprobe.atari.settings import PolicyGradient, QLearning

    def ours(training: GameTraining, where: str) -> Any:
        learner = build_learner(training, TrainingGames(training.game, 1).stacked(), where)
        learner.set_logger(Logger(None, []))
        if isinstance(training.learner, QLearning):
            learner.learn(STEPS)  # random actions, and no update
        return learner

    def change(learner: Any, update: Callable[[], None]) -> Result:
        before = flat(learner.policy.parameters())
        learner.set_random_seed(0)
        update()
        values, start = flat(learner.policy.parameters()) - before, time.perf_counter()
        update()
        flat(learner.policy.parameters())  # waits for the device
        return Result(values, time.perf_counter() - start)

    replay = QLearning(buffer_size=STEPS, learning_starts=STEPS, batch_size=BATCH, environments=1)
    rollout = PolicyGradient(rollout=UPDATES * BATCH, batch_size=BATCH, n_epochs=1, environments=1)
    limit = AFTER_BFLOAT16_UPDATES if device.startswith("cuda") else AFTER_UPDATES
    for name, kind, settings in (
        ("dqn", DQN, replay),
        ("qrdqn", QRDQN, replay),
        ("ppo", PPO, rollout),
    ):
        training = GameTraining(name, GAMES["Pong"], settings, STEPS)
        on_cpu, found = ours(training, "cpu"), ours(training, device)
        stock = kind("CnnPolicy", on_cpu.env, seed=0, device="cpu", **hyperparameters(settings))
        stock.set_logger(Logger(None, []))
        if kind is PPO:
            on_cpu.learn(settings.rollout)
            for learner in stock, found:
                learner.rollout_buffer = copy.deepcopy(on_cpu.rollout_buffer)
                learner.rollout_buffer.device = learner.device
            results = [change(learner, learner.train) for learner in (stock, found)]
        else:
            stock.replay_buffer = on_cpu.replay_buffer
            results = [change(one, partial(one.train, UPDATES, BATCH)) for one in (stock, found)]
        yield Comparison(f"Pong {name}", *results, limit)


def similarities(source: Any, task: str) -> np.ndarray:
    generators = [torch.random, *([torch.cuda] if torch.cuda.is_available() else [])]
    before = [generator.get_rng_state() for generator in generators]
    findings = symprobe.probe(source, task=task).tables["findings"]
    for generator, state in zip(generators, before, strict=True):
        assert torch.equal(generator.get_rng_state(), state), f"{generator.__name__} was drawn from"
    trained = findings[findings.step.ne(UNTRAINED_STEP).fillna(True)]
    return trained.similarity.dropna().to_numpy()


def module(device: str) -> Iterator[Comparison]:
    """A convolutional network's similarities, against the same in float64."""
    task = "labyrinth-small"
    seen = torch.from_numpy(symprobe.observe(symprobe.load_task(task)))
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(seen.shape[1], 32, 3, 2), nn.ReLU())
    network.extend([nn.Conv2d(32, 32, 3, 2), nn.ReLU(), nn.Flatten()])
    network.append(nn.Linear(network(seen).shape[1], 4))
    copies = copy.deepcopy(network).double(), network.to(device)
    yield Comparison("module", *(timed(partial(similarities, one, task)) for one in copies), EXACT)


def agent(device: str) -> Iterator[Comparison]:
    """A live agent's similarities, against those of its file."""
    require("sb3")
    from stable_baselines3 import DQN

    live = DQN("MlpPolicy", "FrozenLake-v1", seed=0, device=device).learn(300)
    with tempfile.TemporaryDirectory() as folder:
        live.save(path := Path(folder) / "agent.zip")
        results = [timed(partial(similarities, one, "FrozenLake-v1")) for one in (path, live)]
    yield Comparison("Stable-Baselines3", *results, EXACT)


def language_model(device: str) -> Iterator[Comparison]:
    """What tells prompts apart in each layer, against plain passes in float64."""
    require("llm")
    from transformers import LlamaConfig, LlamaForCausalLM, logging

    from symprobe.llm.encoding import Encoded
    from symprobe.llm.hidden_states import Reader
    from symprobe.llm.loading import load_model

    logging.disable_progress_bar()
    rng = np.random.default_rng(0)
    start = rng.integers(100, size=100).tolist()
    ids = [[*start, *rng.integers(100, size=3).tolist(), 1, 2, 3] for _ in range(32)]
    encoded = Encoded(ids, [len(ids[0]) - 1] * len(ids), [])
    size = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
    torch.manual_seed(0)
    saved = LlamaForCausalLM(LlamaConfig(vocab_size=100, num_hidden_layers=4, **size))

    def centred(states: np.ndarray) -> np.ndarray:
        return states - states.mean(axis=1, keepdims=True)

    @torch.no_grad()
    def plainly(model: Any) -> np.ndarray:
        hidden = model(torch.tensor(ids), output_hidden_states=True).hidden_states
        return centred(torch.stack(hidden[1:])[:, :, -1].numpy())

    def read(model: Any) -> np.ndarray:
        reader = Reader(model, 32)
        states = reader.read(encoded).states
        assert 32 in reader.tree_sizes, "The prompts did not share a pass."
        return centred(states)

    with tempfile.TemporaryDirectory() as folder:
        saved.bfloat16().save_pretrained(folder)
        reference = timed(partial(plainly, load_model(folder, "cpu").double()))
        wide = load_model(folder, device)
        short = LlamaForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(device)
        for name, model in ("language model", wide), ("language model, 16 bits", short):
            yield Comparison(name, reference, timed(partial(read, model)), EXACT)


def augmenter(device: str) -> Iterator[Comparison]:
    """A batch and its mirror image, against the same written out."""
    seen = torch.randn(4096, 3, generator=torch.Generator().manual_seed(0))
    actions = (seen[:, 0] > 0).long()
    augment = symprobe.Augmenter(symprobe.Symmetry(observations=np.negative, actions=[1, 0]))

    def found() -> np.ndarray:
        batches = augment(seen.to(device), actions.to(device))
        assert {batch.device.type for batch in batches} == {torch.device(device).type}
        return flat(batches)

    reference = timed(lambda: flat([seen, -seen, actions, 1 - actions]))
    yield Comparison("Augmenter", reference, timed(found), EXACT)


PARTS = learners, games, module, agent, language_model, augmenter


def check(device: str, parts: Any = PARTS) -> bool:
    print(f"{'':26}{'difference':>11}{'limit':>8}{'reference':>11}{device:>9}")
    passed = True
    for part in parts:
        try:
            for row in part(device):
                agrees = row.difference <= row.limit
                passed &= agrees
                print(
                    f"{row.name:26}{row.difference:11.1e}{row.limit:8g}"
                    f"{row.reference.seconds:9.3f} s{row.found.seconds:7.3f} s"
                    f"  {'ok' if agrees else 'MISMATCH'}",
                    flush=True,
                )
        except Exception as error:
            if isinstance(error, symprobe.SymprobeError) and "pip install" in str(error):
                print(f"{part.__name__:26}skipped. {error}")
            else:
                print(f"{part.__name__:26}FAILED\n{traceback.format_exc()}")
                passed = False
    return passed


if __name__ == "__main__":
    (chosen,) = sys.argv[1:]
    try:
        check_device(chosen)
    except symprobe.SymprobeError as refusal:
        sys.exit(f"{refusal} For this check, that is DEVICE=cpu.")
    hardware = torch.cuda.get_device_name(chosen) if chosen.startswith("cuda") else chosen
    print(f"torch {torch.__version__} on {hardware}; CPU threads: {torch.get_num_threads()}")
    sys.exit(0 if check(chosen) else "The check failed.")
