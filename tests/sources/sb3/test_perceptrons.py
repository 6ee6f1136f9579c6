"""Saved policies in NumPy, against torch and Stable-Baselines3."""

import io
import subprocess
import sys

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO

from symprobe import SymprobeError
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.parameters import read_parameters


@pytest.mark.parametrize("zipped", [True, False])
def test_both_of_torchs_formats_give_the_tensors_that_were_saved(zipped):
    whole = torch.randn(6, 8)
    tensors = {"view": whole[1:, ::2].T, "whole": whole, "count": torch.tensor(3)}
    tensors |= {"half": whole.half(), "brain": whole.bfloat16(), "empty": torch.zeros(0, 2)}
    torch.save(tensors, stored := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    found = read_parameters(stored.getvalue())
    assert list(found) == list(tensors)
    assert all(np.array_equal(found[name], own.double()) for name, own in tensors.items())


@pytest.mark.parametrize("kind", [PPO, DQN])
def test_untrained_copies_are_drawn_as_a_new_agent_is(kind, tmp_path):
    agent = kind("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [300, 300]}, seed=0)
    agent.save(tmp_path / "agent.zip")
    model = Checkpoint(tmp_path / "agent.zip").model("cpu")
    drawn, shuffled = (model.untrained(seed).parameters for seed in (0, 1))
    for name, own in drawn.items():
        new = agent.policy.state_dict()[name].numpy()
        assert np.array_equal(np.sort(shuffled[name], None), np.sort(new, None))
        if own.size > 100:
            assert own.std() == pytest.approx(new.std(), rel=0.1)
            assert not new.any() or not np.allclose(own, new)
        if own.ndim == 2 and kind is PPO:
            assert np.allclose(np.linalg.svdvals(own), np.linalg.svdvals(new), rtol=1e-3)


def test_a_weight_that_a_stock_policy_lacks_is_not_passed_over(tmp_path):
    agent = PPO("MlpPolicy", "CartPole-v1")
    agent.policy.mlp_extractor.policy_net[1] = torch.nn.LayerNorm(64)
    agent.save(tmp_path / "agent.zip")
    with pytest.raises(SymprobeError, match="do not fit a stock"):
        Checkpoint(tmp_path / "agent.zip").model("cpu")


def test_a_saved_perceptron_is_probed_without_torch(tmp_path):
    PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8]}).save(tmp_path / "agent.zip")
    program = (
        "import sys, symprobe\n"
        "found = symprobe.probe('agent.zip', task='CartPole-v1', max_states=40, episodes=1)\n"
        "print(found.findings.layer.nunique(), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"5", b"False"], done.stderr
