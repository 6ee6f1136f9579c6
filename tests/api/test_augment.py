import copy

import numpy as np
import pandas as pd
import pytest
import torch

from symprobe import Augmenter, Symmetry, SymprobeError


def table(*rows):
    columns = ["kind", "from", "to", "sign", "offset"]
    return pd.DataFrame(rows, columns=columns[: len(rows[0])])


ACTIONS = ("action", 0, 1, -1), ("action", 1, 0, -1)
MIRROR = table(
    ("observation", 0, 1, 1), ("observation", 1, 0, 1), ("observation", 2, 2, -1), *ACTIONS
)
CRITIC = table(("observation", 0, 0, -1), *ACTIONS)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_images_follow_the_batch_and_unlisted_coordinates_stay(array):
    seen, done = array([[1.0, 2, 3, 4], [5, 6, 7, 8]]), array([[1.0, 2, 3], [4, 5, 6]])
    observations, actions = Augmenter(MIRROR)(seen, done)
    assert observations.tolist() == [*seen.tolist(), [2, 1, -3, 4], [6, 5, -7, 8]]
    assert actions.tolist() == [*done.tolist(), [-2, -1, 3], [-5, -4, 6]]
    assert type(observations) is type(seen) and observations.dtype == seen.dtype


def test_a_quarter_turn_gives_four_images_whose_actions_match():
    turn = Symmetry(observations=lambda s: [-s[1], s[0]], actions=[1, 2, 3, 0])
    observations, actions = Augmenter(turn)(torch.tensor([[1.0, 2]]), torch.tensor([[3]]))
    assert observations.tolist() == [[1, 2], [-2, 1], [-1, -2], [2, -1]]
    assert actions.tolist() == [[3], [0], [1], [2]]


def test_offsets_pictures_and_a_tables_discrete_actions():
    about_half = table(("observation", 0, 0, -1, 0), ("action", 0, 0, -1, 1))
    assert Augmenter(about_half)(actions=np.array([[0.25]]))[1].tolist() == [[0.25], [0.75]]
    pictures = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    flipped, _ = Augmenter(Symmetry(observations=np.fliplr))(pictures)
    assert (flipped[2:] == pictures[:, :, ::-1]).all() and flipped.dtype == np.uint8
    swap = table(("observation", 0, 0, -1), ("action", 0, 1, 1), ("action", 1, 0, 1))
    assert Augmenter(swap)(actions=np.array([0, 2]))[1].tolist() == [0, 2, 1, 2]


def test_gradients_flow_also_after_use_in_inference_and_tensors_stay_on_their_device():
    augment, seen = Augmenter(MIRROR), torch.ones(1, 3, requires_grad=True)
    with torch.inference_mode():
        augment(torch.ones(1, 3))
    (augment(seen)[0][1] * torch.tensor([1.0, 2, 3])).sum().backward()
    assert seen.grad.tolist() == [[2, 1, -3]]
    assert copy.deepcopy(augment)(torch.ones(5, 3, device="meta"))[0].device.type == "meta"


def test_each_group_of_observations_has_its_own_map():
    groups = {"policy": np.array([[1.0, 2, 3]]), "critic": np.array([[1.0, 2]])}
    augment = Augmenter({"policy": MIRROR, "critic": CRITIC})
    mapped, _ = augment(groups)
    assert (mapped["policy"][1].tolist(), mapped["critic"][1].tolist()) == ([2, 1, -3], [-1, 2])
    assert augment(groups["critic"], obs_type="critic")[0][1].tolist() == [-1, 2]
    for partial in MIRROR, {"policy": MIRROR}:
        with pytest.raises(SymprobeError, match="each needs a map of its own"):
            Augmenter(partial)(groups)


def test_maps_that_would_be_applied_wrongly_are_refused():
    with pytest.raises(SymprobeError, match="only move, negate and shift"):
        Augmenter(Symmetry(observations=lambda s: [s[0], s[0] - s[1]]))(np.ones((1, 2)))
    with pytest.raises(SymprobeError, match="map the actions alike"):
        Augmenter({"policy": MIRROR, "critic": MIRROR[:3]})
    with pytest.raises(SymprobeError, match="not one of the observation's numbers"):
        Augmenter(MIRROR)(np.ones((1, 2)))


def test_rsl_rl_trains_with_it_and_its_mirror_loss_falls():
    runners = pytest.importorskip("rsl_rl.runners")
    from tensordict import TensorDict

    class Pucks:
        num_envs, num_actions, max_episode_length, device = 64, 2, 100, "cpu"

        def __init__(self):
            self.cfg, self.state = {}, torch.randn(64, 3)

        def get_observations(self):
            return TensorDict({"policy": self.state, "critic": self.state[:, [2]]}, [64])

        def step(self, actions):
            reward = (
                -(actions[:, 0] - self.state[:, 0]).abs() - (actions[:, 1] + self.state[:, 1]).abs()
            )
            self.state = torch.randn(64, 3)
            return self.get_observations(), reward, torch.zeros(64), {}

    def lopsidedness(use_mirror_loss):
        """Before and after training, by a mirror that is written out here."""
        torch.manual_seed(0)
        network = {"class_name": "MLPModel", "hidden_dims": [16]}
        symmetry = {
            "data_augmentation_func": Augmenter({"policy": MIRROR, "critic": CRITIC}),
            "use_data_augmentation": use_mirror_loss,
            "use_mirror_loss": use_mirror_loss,
            "mirror_loss_coeff": 1.0,
        }
        settings = {
            "num_steps_per_env": 4,
            "save_interval": 100,
            "obs_groups": {"actor": ["policy"], "critic": ["policy", "critic"]},
            "algorithm": {"class_name": "PPO", "symmetry_cfg": symmetry},
            "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
            "critic": network,
        }
        runner = runners.OnPolicyRunner(Pucks(), settings)
        seen = torch.randn(500, 3)

        def loss():
            image = seen[:, [1, 0, 2]] * torch.tensor([1, 1, -1])
            ours, theirs = (
                runner.alg.actor(TensorDict({"policy": x}, [500])) for x in (seen, image)
            )
            return (ours + theirs.flip(1)).square().mean().item()

        before = loss()
        runner.learn(6)
        return before, loss()

    with torch.random.fork_rng():
        (before, after), (_, without) = lopsidedness(True), lopsidedness(False)
    assert after < before / 5 and after < without / 2, (before, after, without)
