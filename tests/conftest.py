import os
from pathlib import Path

import pytest

import symprobe
from symprobe.cli.app import main

# Tests run side by side, one per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Third-party reference data, which is not distributed with the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the reference data folder is not beside the checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def labyrinth():
    return symprobe.load_task("labyrinth")


@pytest.fixture(scope="session")
def small():
    return symprobe.load_task("labyrinth-small")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder. Returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        returned = main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert returned == status, printed
        return printed

    return run


@pytest.fixture
def add_rois():
    """Gives an NWB file an imaging module with this many ROIs, and returns both."""
    from pynwb.ophys import ImageSegmentation, OpticalChannel

    def add(file, count, location):
        plane = file.create_imaging_plane(
            name="plane",
            optical_channel=OpticalChannel(
                name="green", description="green", emission_lambda=520.0
            ),
            description="plane",
            device=file.create_device("microscope"),
            excitation_lambda=920.0,
            indicator="GCaMP",
            location=location,
        )
        module = file.create_processing_module("ophys", "imaging")
        rois = module.add(ImageSegmentation()).create_plane_segmentation(
            name="rois", description="rois", imaging_plane=plane
        )
        for _ in range(count):
            rois.add_roi(pixel_mask=[(0, 0, 1.0)])
        return module, rois

    return add


@pytest.fixture(scope="session")
def pole():
    from symprobe.tasks.environments.environment import cartpole

    return cartpole(30)


@pytest.fixture(scope="session")
def model_of():
    """An agent as the model that `probe` makes of it."""
    from symprobe.api.domains import load_domain
    from symprobe.settings.probe import ProbeSettings
    from symprobe.sources.agent import load_agent

    def load(agent, task, normalisation=None):
        examiner = load_domain(task, ProbeSettings()).examiner
        return load_agent(agent, "agent", examiner, normalisation)

    return load


@pytest.fixture(scope="session")
def examined(model_of):
    """All that `probe` does with an agent, short of the statistics."""
    from symprobe.api.domains import load_domain
    from symprobe.settings.probe import ProbeSettings
    from symprobe.sources.agent import examine

    def run(agent, task, **options):
        settings = ProbeSettings(**{"episodes": 1} | options)
        examiner = load_domain(task, ProbeSettings()).examiner
        return examine(model_of(agent, task, settings.normalisation), "agent", examiner, settings)

    return run


@pytest.fixture(scope="session")
def on_samples():
    """All that `probe` does with a model on samples, short of the statistics."""
    from symprobe.api.domains import configured, load_samples
    from symprobe.settings.probe import ProbeSettings
    from symprobe.sources.agent import read_agent

    def run(model, inputs, generators=None, **options):
        settings, given = configured(ProbeSettings(), {"generators": generators, **options})
        (source,) = read_agent(model, "model", load_samples(inputs, settings, given), settings)
        return source

    return run


@pytest.fixture(scope="session")
def samples():
    import numpy as np

    return np.random.default_rng(0).normal(size=(60, 6)).astype(np.float32)


@pytest.fixture(scope="session")
def mirror():
    """Of six coordinates and three actions: two of each swap, and one changes sign."""
    import pandas as pd

    moves = [(0, 1, 1), (1, 0, 1), (2, 2, -1)]
    rows = [(kind, *move) for kind in ("observation", "action") for move in moves]
    return pd.DataFrame(rows, columns=["kind", "from", "to", "sign"])


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Smooth pictures of 16 × 16, in two subfolders."""
    import numpy as np
    from PIL import Image
    from scipy.ndimage import gaussian_filter

    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(24):
        pixels = 128 + 300 * gaussian_filter(rng.normal(size=(16, 16, 3)), (1.5, 1.5, 0))
        (own := folder / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(own / f"{number}.PNG")
    return folder


@pytest.fixture(scope="session")
def rover():
    """A MuJoCo environment with a mirror, a command and a clock."""
    from runpy import run_path

    return run_path(Path(__file__).parent / "tasks" / "environments" / "rover.py")["Rover"]
