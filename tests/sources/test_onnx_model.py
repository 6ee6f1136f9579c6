"""ONNX and TorchScript, against the torch modules that they were exported from."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from torch import nn

import symprobe
from symprobe import SymprobeError
from symprobe.sources.onnx_model import read_onnx, session_of

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore:Converting a tensor"
)


class Policy(nn.Module):
    def __init__(self, batch=-1):
        super().__init__()
        torch.manual_seed(0)
        self.fc1, self.fc2, self.batch = nn.Linear(6, 12), nn.Linear(12, 3), batch
        self.register_buffer("centre", torch.arange(6) / 10)

    def forward(self, x):
        return self.fc2(torch.tanh(self.fc1(x - self.centre)).reshape(self.batch, 12))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head = nn.LSTM(6, 3), nn.Linear(3, 3)

    def forward(self, x, h, c):
        out, (h, c) = self.lstm(x[None], (h, c))
        return self.head(out[0]), h, c


class WithBuffers(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Recurrent()
        self.register_buffer("h", torch.zeros(1, 1, 3))
        self.register_buffer("c", torch.zeros(1, 1, 3))

    def forward(self, x):
        action, h, c = self.inner(x, self.h, self.c)
        self.h[:] = h
        self.c[:] = c
        return action


def exported(module, path, *examples, **options):
    torch.onnx.export(module, examples, path, dynamo=False, **options)
    return path


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return exported(Policy(), tmp_path_factory.mktemp("onnx") / "policy.onnx", torch.zeros(1, 6))


@pytest.fixture(scope="module")
def by_hand(samples):
    """The RMS residuals of `Recurrent` in six episodes, each run as one sequence."""
    module, x = Recurrent(), torch.tensor(samples.reshape(6, 10, 6).swapaxes(0, 1))
    with torch.no_grad():
        ours = module.head(module.lstm(x)[0])
        theirs = module.head(
            module.lstm(x[..., [1, 0, 2, 3, 4, 5]] * torch.tensor([1, 1, -1, 1, 1, 1]))[0]
        )
    gaps = ours - theirs[..., [1, 0, 2]] * torch.tensor([1, 1, -1])
    return gaps.square().mean(dim=(0, 1)).sqrt().tolist()


@pytest.mark.parametrize(("batch", "reshaped"), [(1, -1), (1, 1), (4, 4)])
def test_any_fixed_batch_gives_the_modules_layers(
    on_samples, samples, mirror, tmp_path, batch, reshaped
):
    path = exported(Policy(reshaped), tmp_path / "policy.onnx", torch.zeros(batch, 6))
    ours, theirs = (on_samples(model, samples, mirror) for model in (path, Policy()))
    assert np.allclose(ours.tables["residuals"].rms, theirs.tables["residuals"].rms, atol=1e-5)
    (untrained, trained), expected = ours.representations, theirs.representations[-1].layers
    assert list(trained.layers)[:2] == ["fc1", "fc1.tanh"]
    for own, other in zip(trained.layers.values(), expected.values(), strict=True):
        assert np.allclose(own, other, atol=1e-5)
    # An untrained copy has the same weights in other places, behind the same normalisation.
    inputs = np.column_stack([untrained.layers["input"] - np.arange(6) / 10, np.ones(120)])
    fitted, fc1 = np.linalg.lstsq(inputs, untrained.layers["fc1"])[0], Policy().fc1
    assert np.allclose(np.sort(fitted[-1]), np.sort(fc1.bias.detach()), atol=1e-4)
    assert not np.allclose(fitted[:-1].T, fc1.weight.detach(), atol=0.01)


@pytest.mark.parametrize(
    "names",
    [
        {},
        {"input_names": ["obs", "h_in", "c_in"], "output_names": ["actions", "h_out", "c_out"]},
        {
            "input_names": ["x", "h0", "c0"],
            "dynamic_axes": {"x": {0: "n"}, "h0": {1: "n"}, "c0": {1: "n"}},
        },
    ],
)
def test_recurrent_state_is_carried_on(on_samples, samples, mirror, by_hand, tmp_path, names):
    states = torch.zeros(1, 1, 3), torch.zeros(1, 1, 3)
    path = exported(Recurrent(), tmp_path / "lstm.onnx", torch.zeros(1, 6), *states, **names)
    found = on_samples(path, samples.reshape(6, 10, 6), mirror)
    assert found.tables["residuals"].rms.tolist() == pytest.approx(by_hand, abs=1e-5)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
def test_a_memory_in_buffers_is_read_and_left_as_it_was(on_samples, samples, mirror, by_hand):
    module = torch.jit.script(WithBuffers())
    with torch.no_grad():
        module(torch.ones(1, 6))
    before = {name: value.clone() for name, value in module.state_dict().items()}
    found = on_samples(module, samples.reshape(6, 10, 6), mirror)
    assert found.tables["residuals"].rms.tolist() == pytest.approx(by_hand, abs=1e-5)
    untrained, trained = (own.layers["h"] for own in found.representations)
    assert not np.allclose(untrained, trained, atol=0.01)
    assert all(value.equal(before[name]) for name, value in module.state_dict().items())


def test_one_command_names_the_outputs_and_fails_without_torch(policy, samples, mirror, tmp_path):
    model = onnx.load(policy)
    helper.set_model_props(model, {"joint_names": "left,right,waist"})
    onnx.save(model, tmp_path / "p.onnx", save_as_external_data=True, size_threshold=0)
    np.save(tmp_path / "x.npy", samples)
    mirror.to_csv(tmp_path / "m.csv", index=False)
    words = [
        "probe",
        "p.onnx",
        "--inputs",
        "x.npy",
        "--generators",
        "m.csv",
        "--max-residual",
        "0.05",
    ]
    program = (
        "import sys; from symprobe.cli.app import main\n"
        f"print(main({words}), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split()[-2:] == [b"1", b"False"], done.stderr
    assert ",2,waist," in (tmp_path / "results" / "probe" / "residuals.csv").read_text()


def test_an_exported_policy_plays_as_its_module_does(tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    path = exported(module, tmp_path / "pole.onnx", torch.zeros(1, 4))
    outcome = symprobe.probe(path, module, task="CartPole-v1", max_states=40, episodes=2)
    assert outcome.summary.score.dropna().nunique() == outcome.equivariance.changed.nunique() == 1
    assert outcome.equivariance.source.tolist() == ["pole", "sequential"]


def test_only_standard_operators_and_the_models_own_folder_are_used(policy, tmp_path):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "elsewhere.bin").write_bytes(bytes(1000))
    (folder / "link.bin").symlink_to(tmp_path / "elsewhere.bin")
    for place in "../elsewhere.bin", str(tmp_path / "elsewhere.bin"), "link.bin":
        model = onnx.load(policy)
        tensor = model.graph.initializer[0]
        onnx.external_data_helper.set_external_data(tensor, place)
        tensor.ClearField("raw_data")
        (folder / "p.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(SymprobeError, match="outside its folder"):
            read_onnx(folder / "p.onnx")
    model = onnx.load(policy)
    branch = helper.make_graph([helper.make_node("Own", [], ["y"], domain="lab")], "b", [], [])
    model.graph.node.append(helper.make_node("If", ["c"], ["z"], then_branch=branch))
    with pytest.raises(SymprobeError, match=r"lab\.Own"):
        read_onnx(model)
    (folder / "cut.onnx").write_bytes(policy.read_bytes()[:300])
    with pytest.raises(SymprobeError, match="damaged"):
        read_onnx(folder / "cut.onnx")


def test_several_inputs_are_refused_with_advice_that_works(on_samples, samples, mirror, tmp_path):
    class Divided(Policy):
        def forward(self, first, second):
            return super().forward(torch.cat([first, second], 1))

    names = ["first", "second"]
    options = {"input_names": names, "dynamic_axes": {name: {0: "n"} for name in names}}
    path = exported(Divided(), tmp_path / "two.onnx", *torch.zeros(2, 1, 3), **options)
    with pytest.raises(SymprobeError, match=r"(?s)'first', 'second'.*session\.run"):
        on_samples(path, samples, mirror)
    session = session_of(read_onnx(path))
    advised = on_samples(
        lambda x: session.run(None, {"first": x[:, :3], "second": x[:, 3:]})[0], samples, mirror
    )
    whole = on_samples(Policy(), samples, mirror)
    assert np.allclose(advised.tables["residuals"].rms, whole.tables["residuals"].rms, atol=1e-5)


def test_a_shipped_policy_under_a_right_map_and_a_wrong_one(on_samples, shared_data):
    folder = shared_data / "robots" / "holosoma-g1"
    right, wrong = (
        on_samples(folder / "ppo_g1_29dof.onnx", folder / "observations.npy", folder / name).tables
        for name in ("mirror.csv", "trainer-mirror.csv")
    )
    sizes = [own["equivariance"].rms.item() for own in (right, wrong)]
    assert sizes == pytest.approx([0.0355, 0.0064], abs=1e-4)
    assert right["residuals"].nlargest(2, "rms").name.str.contains("knee").all()
    assert "unseen" not in right and wrong["unseen"].coordinate.tolist() == [35, 36, 98, 99]
