"""The statistics by which an agent's observations were normalised."""

from pathlib import Path

import numpy as np

from symprobe.sources.preparation import Normalise
from symprobe.sources.sb3.pickles import UNREADABLE, Inert, as_dict, as_numbers, read_pickle
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_json


def chosen_for(name: str, choice: str | None) -> str | None:
    """The setting `normalisation` is for every source, unless it names some.

    >>> [chosen_for(name, "a=a.pkl,b=none") for name in "abc"]
    ['a.pkl', 'none', None]
    """
    if choice is None or "=" not in choice or Path(choice).exists():
        return choice
    entries = (entry.partition("=") for entry in choice.split(","))
    return {source.strip(): file.strip() for source, _, file in entries}.get(name)


def read_statistics(choice: str | Path | None) -> Normalise | None:
    """From a saved VecNormalize or from JSON. None if the observations were left as they were."""
    if choice is None or str(choice).lower() == "none":
        return None
    path = Path(choice)
    if path.suffix.lower() == ".json":
        return _from_json(path)
    try:
        state = read_pickle(path.read_bytes()).state
        if not state["norm_obs"]:
            return None
        running = state["obs_rms"]
        single = isinstance(running, Inert) and running.origin.endswith("RunningMeanStd")
        moments = {
            key: (as_numbers(part.state["mean"]), as_numbers(part.state["var"]))
            for key, part in ({None: running} if single else as_dict(running)).items()
        }
        clip, epsilon = (float(as_numbers(state[key])) for key in ("clip_obs", "epsilon"))
    except (OSError, *UNREADABLE) as error:
        raise SymprobeError(
            f"{path} is not a readable file of VecNormalize's: {error}. Save it again with "
            "env.save('vecnormalize.pkl')."
        ) from error
    return Normalise(moments, clip, epsilon, str(path))


def _from_json(path: Path) -> Normalise:
    stored = read_json(path)
    try:
        mean, variance = (np.array(stored.pop(name), float) for name in ("mean", "var"))
        limits = {name: float(stored.pop(name)) for name in ("clip", "epsilon") if name in stored}
        if stored or mean.shape != variance.shape or (variance < 0).any():
            raise ValueError
        if not np.isfinite([mean, variance]).all():
            raise ValueError
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise SymprobeError(
            f"{path} must hold a mean and a var, as finite numbers of one shape, and may hold "
            "clip and epsilon."
        ) from error
    return Normalise({None: (mean, variance)}, origin=str(path), **limits)
