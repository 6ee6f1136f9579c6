"""Which reader a SOURCE needs. A reader is imported only when it is used, as some need torch."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from symprobe.analysis.representation import Representation
from symprobe.runs.folder import MANIFEST
from symprobe.settings.probe import ProbeSettings
from symprobe.sources import agent_kinds
from symprobe.sources.recordings.files import RECORDING_FORMATS, sessions_in
from symprobe.sources.recordings.recording import Recording
from symprobe.sources.source import Source
from symprobe.sources.tables.array_files import ARRAY_FORMATS
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.tables.ids import as_frame
from symprobe.tasks.domain import Domain

if TYPE_CHECKING:
    from symprobe.sources.agent_kinds import AgentLike

SourceLike: TypeAlias = (
    "str | Path | Array | pd.DataFrame | Mapping[str, ArrayLike] | Representation | Recording "
    "| AgentLike"
)
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".ckpt")
# What other tools write, by a file that gives it away, and how it is read.
OTHER_TOOLS = {
    r".*\.nii(\.gz)?": """a NIfTI image. Read it with nilearn:
  from nilearn.maskers import NiftiMasker
  voxels = NiftiMasker(mask, runs=runs, standardize="zscore_sample").fit_transform(path)
  source = {"state": conditions, "run": runs, "voxels": voxels}""",
    r"spike_(times|clusters)\.npy": """the output of Phy or Kilosort. Read it with SpikeInterface:
  from spikeinterface.extractors import read_phy
  found = read_phy(path, exclude_cluster_groups=["noise"])
  spikes = {u: found.get_unit_spike_train(u, return_times=True) for u in found.unit_ids}
  source = symprobe.recording(spikes, trials=trials)""",
    r"iscell\.npy|fall\.mat": """the output of suite2p. Read it with NeuroConv's roiextractors:
  from roiextractors import Suite2pSegmentationExtractor
  found = Suite2pSegmentationExtractor(path, plane_name="plane0")
  cells = [roi for roi in found.get_roi_ids() if found.get_property("iscell", [roi])[0]]
  traces = found.get_traces(cells, name="deconvolved")
  source = symprobe.recording(traces, activity_times=found.get_timestamps(), trials=trials)""",
    r".*dlc_\w+shuffle\d+.*\.(h5|csv)": """the output of DeepLabCut. Read it with NeuroConv:
  import datetime, numpy as np, pynwb
  from neuroconv.datainterfaces import DeepLabCutInterface
  file = pynwb.NWBFile("pose", "pose", datetime.datetime.now().astimezone())
  DeepLabCutInterface(path, sampling_frequency=30).add_to_nwbfile(file)
  (nose,) = (one for one in file.all_children() if one.name.lower().endswith("nose"))
  position = np.where(nose.confidence[:][:, None] > 0.9, nose.data[:], np.nan)
  source = symprobe.recording(spikes, position, times=nose.get_timestamps())""",
}
# Takes a source and its name, and gives a `Source` for each set of states that it covers.
Read: TypeAlias = Callable[[Any, str, Domain, ProbeSettings], Sequence[Source]]


def _is_run(source: Any) -> bool:
    return isinstance(source, Path) and (source / MANIFEST).is_file()


def _is_file_in(formats: Collection[str]) -> Callable[[Any], bool]:
    return lambda source: isinstance(source, Path) and source.suffix.lower() in formats


# The first whose test passes reads a source. Each is named as "module:function" in `sources`.
READERS: list[tuple[Callable[[Any], bool], str]] = [
    (_is_run, "run:read_run"),
    *agent_kinds.READERS,
    (lambda source: isinstance(source, Recording), "recordings.source:read_recording"),
    (
        lambda source: isinstance(source, Path) and source.is_dir(),
        "recordings.source:read_sessions",
    ),
    (_is_file_in(RECORDING_FORMATS), "recordings.source:read_sessions"),
    (_is_file_in(ARRAY_FORMATS), "tables.arrays:read_file"),
    (lambda source: isinstance(source, Path | pd.DataFrame), "tables.frames:read_frame"),
    (lambda source: isinstance(source, Representation), "tables.arrays:read_representation"),
    (lambda source: hasattr(source, "rdm_descriptors"), "tables.rsa:read_rdms"),
    (lambda source: hasattr(source, "obs_descriptors"), "tables.rsa:read_dataset"),
    (lambda source: isinstance(source, Mapping), "tables.arrays:read_mapping"),
    (lambda source: hasattr(source, "shape"), "tables.arrays:read_array"),
]


def read_source(
    source: SourceLike, name: str, domain: Domain, settings: ProbeSettings
) -> Sequence[Source]:
    source = _openable(Path(source)) if isinstance(source, str | Path) else as_frame(source)
    for suits, home in READERS:
        if suits(source):
            read: Read = resolve_name(f"symprobe.sources.{home}")
            return read(source, name, domain, settings)
    raise SymprobeError(
        f"Cannot probe a {type(source).__name__}. Pass a path, an array, a DataFrame, a dict of "
        "layers, a torch module or a recording."
    )


def _openable(path: Path) -> Path:
    if not path.exists():
        raise SymprobeError(f"There is no file or folder {path}.")
    if path.suffix.lower() in PICKLES:
        raise SymprobeError(
            f"{path} is a pickle, which could run code, so it is never opened. Load it yourself "
            "and pass the module or its activations to symprobe.probe."
        )
    is_unknown = path.is_dir() and not (_is_run(path) or agent_kinds.holds_agents(path))
    files = path.rglob("*") if is_unknown and not sessions_in(path) else [path]
    names = {file.name.lower() for file in files}
    for pattern, advice in OTHER_TOOLS.items():
        if any(re.fullmatch(pattern, name) for name in names):
            raise SymprobeError(f"{path} holds {advice}\nThen pass source to symprobe.probe.")
    return path
