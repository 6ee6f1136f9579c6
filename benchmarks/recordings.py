"""How often simulated cells along a real path are called encoded, in 200 draws.

python benchmarks/recordings.py FOLDER      with position.csv, spikes.csv and states.csv
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from symprobe.probing import Probe
from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.recording import RecordingSettings
from symprobe.sources.recordings.files import read_folder
from symprobe.sources.recordings.source import rates_by_state
from symprobe.sources.recordings.track import follow
from symprobe.sources.source import Source
from symprobe.tasks.states import read_states

DRAWS, UNITS, BASELINE = 200, 25, 0.1
# For each kind of cell: the share of units with a second, mirrored field, and whether they drift.
KINDS = {
    "place": (0.0, False),
    "place, drifting": (0.0, True),
    "mirror": (1.0, False),
    "half mirror, drifting": (0.5, True),
}


def spike_trains(track, mirrored, drifts, rng):
    """Gaussian fields 15 to 40 pixels wide, peaking at 2 to 15 Hz.

    Drift scales each unit by up to e either way, and moves its field by 20 pixels or so.
    """
    times, seconds = track.times[track.used], np.diff(track.edges)[track.used]
    position, course = track.position[track.used], (times - times.mean()) / np.ptp(times)
    axis = (track.centres[:, 0].min() + track.centres[:, 0].max()) / 2
    trains = {}
    for unit in range(UNITS):
        centre = rng.choice(track.centres) + rng.normal(0, 8, 2)
        width, peak, gain = rng.uniform(15, 40), rng.uniform(2, 15), 1.0
        where = position
        if drifts:
            where = position + np.outer(course, rng.normal(0, 20, 2))
            gain = np.exp(np.sin(2 * np.pi * (course * rng.uniform(0.5, 4) + rng.random())))
        sides = {centre[0], 2 * axis - centre[0]} if unit < mirrored * UNITS else {centre[0]}
        squares = (
            np.min([(where[:, 0] - x) ** 2 for x in sides], 0) + (where[:, 1] - centre[1]) ** 2
        )
        rate = gain * (BASELINE + peak * np.exp(-squares / (2 * width**2)))
        trains[str(unit)] = np.repeat(times, rng.poisson(rate * seconds))
    return trains


def main(folder):
    real, space = read_folder(folder), read_states(folder / "states.csv")
    settings, rng = RecordingSettings(), np.random.default_rng(0)
    track = follow(real, space, settings)

    def draws(kind):
        for draw in range(DRAWS):
            simulated = replace(real, spikes=spike_trains(track, *kind, rng))
            found, _ = rates_by_state(simulated, track, space, settings, "simulated")
            yield Source([replace(found, replicate=str(draw))], space)

    for name, kind in KINDS.items():
        probe = Probe(AnalysisSettings())
        for source in draws(kind):
            probe.add(source)
        rows = probe.outcome("probe").findings
        print(
            f"{name:22} encoded {(rows.verdict == 'encoded').mean():6.1%}   mean effect "
            f"{rows.effect.mean():5.2f}   mean similarity {rows.similarity.mean():5.2f}",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
