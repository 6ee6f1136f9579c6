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
