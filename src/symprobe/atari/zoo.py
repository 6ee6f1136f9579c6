"""The Stable-Baselines3 zoo's Atari agents."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError

from symprobe.support.errors import SymprobeError


def zoo_checkpoint(algorithm: str, game: str) -> Path:
    name = f"{algorithm}-{game}NoFrameskip-v4"
    try:
        return Path(hf_hub_download(f"sb3/{name}", f"{name}.zip"))
    except (OSError, HfHubHTTPError) as error:
        raise SymprobeError(
            f"Could not download sb3/{name} from Hugging Face ({type(error).__name__}). Check the "
            "connection, or use agents that are trained here instead of the zoo's."
        ) from error
