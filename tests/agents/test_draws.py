import random

import numpy as np
import torch

import symprobe


def states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002


def test_training_and_probing_an_agent_touch_no_global_generator(monkeypatch, tmp_path):
    seeded, before = [], states()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    monkeypatch.setattr(torch.mps, "manual_seed", seeded.append)
    symprobe.train("dqn", "labyrinth-small", tmp_path, budget=0.001, checkpoints=1)
    assert len(symprobe.probe(tmp_path).tables["findings"])
    assert not seeded and states() == before
