"""Reading `--inputs`: arrays, tables, episodes and folders of pictures."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from symprobe.sources.functions.forms import as_array
from symprobe.sources.read import ARRAY_FILES, PICKLES
from symprobe.sources.source import stem
from symprobe.support.arrays import Array, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import Table, column_name, read_table
from symprobe.tasks.samples import MIN_STATES, Inputs

InputsLike: TypeAlias = "str | Path | ArrayLike | pd.DataFrame | Mapping[str, ArrayLike]"

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")  # others may start a program to decode
USUAL_SIZE, MOST_PIXELS = 224, 25_000_000  # of all the pictures that are read
COMPARED = 500  # pictures, to see whether they have one size
EPISODE = re.compile(r"episodes?(_?(id|index))?")
CLOCK = re.compile(r"t|time|step|time_?step|timestamp|frame")
OBSERVATIONS = re.compile(r"obs|observations?|inputs?|images?|x")


def read_inputs(given: InputsLike, image_size: int | None = None) -> Inputs:
    """A list of arrays (steps, coordinates) is one of episodes."""
    if isinstance(given, str | Path):
        inputs = _read_path(Path(given).expanduser(), image_size)
    elif isinstance(given, pd.DataFrame):
        inputs = _of_table("the inputs", read_table(given, []))
    elif isinstance(given, Mapping):
        inputs = _of_arrays("the inputs", {str(key): as_array(own) for key, own in given.items()})
    elif isinstance(given, list | tuple) and given and all(np.ndim(own) == 2 for own in given):
        episodes = [as_array(own) for own in given]
        if len({episode.shape[1] for episode in episodes}) > 1:
            raise SymprobeError("The episodes differ in their number of coordinates.")
        ages = np.concatenate([np.arange(len(episode)) for episode in episodes])
        inputs = Inputs("the inputs", np.concatenate(episodes), ages)
    else:
        inputs = Inputs("the inputs", as_array(given))
    rows = inputs.rows
    if rows.dtype.kind not in "biuf" or rows.ndim < 2 or not rows.size:
        raise SymprobeError(
            f"Give {inputs.name} as numbers with a row for each sample, not as {rows.dtype} of "
            f"shape {rows.shape}. Texts go in the prompt column of --states."
        )
    if (cell := first(~np.isfinite(rows))) is not None:
        row = cell // rows[0].size
        raise SymprobeError(f"Sample {row} of {inputs.name} holds NaN or infinity. Leave it out.")
    return inputs


def in_order(inputs: Inputs, names: Sequence[str]) -> Inputs:
    """If a table has a column for each of the coordinates that generators name, just those."""
    wanted = [column_name(name) for name in names]
    if not wanted or len(set(wanted) & set(inputs.coordinates)) < len(wanted):
        return inputs
    columns = [inputs.coordinates.index(name) for name in wanted]
    return inputs._replace(rows=inputs.rows[:, columns], coordinates=names)


def pictures_in(files: Sequence[Path]) -> Iterator[Image.Image]:
    """Upright, and in 8 bits of grey or of RGB."""
    for file in files:
        try:
            with Image.open(file, formats=FORMATS) as stored:
                picture = ImageOps.exif_transpose(stored)
                if picture.mode in ("I", "F"):  # converting would clip them to 0 to 255
                    raise ValueError("its 32-bit pixels have no set range. Pass them as an array.")
                if picture.mode.startswith("I;16"):
                    picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
                yield picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise SymprobeError(f"Could not read the picture {file}: {error}") from error


def _read_path(path: Path, image_size: int | None) -> Inputs:
    if not path.exists():
        raise SymprobeError(f"There is no file or folder {path}.")
    name, suffix = stem(path), path.suffix.lower()
    if path.is_dir():
        return _of_folder(path, image_size)
    if suffix in PICTURES:
        raise SymprobeError(f"Give a folder of {MIN_STATES} or more pictures, not one file.")
    if suffix in PICKLES:
        raise SymprobeError(
            f"{path} is a pickle, which could run code, so it is never opened. Load it yourself, "
            "and save the samples with np.save."
        )
    if suffix == ".npy":
        try:
            return Inputs(name, np.array(np.load(path, mmap_mode="r", allow_pickle=False)))
        except (ValueError, EOFError) as error:
            raise SymprobeError(
                f"{path} is not one plain array ({error}). Save episodes of different lengths "
                "with np.savez(file, observations=all_steps, episode=the_episode_of_each)."
            ) from error
    if suffix in ARRAY_FILES:
        from symprobe.sources.tables.array_files import read_array_file

        return _of_arrays(name, read_array_file(path))
    return _of_table(name, read_table(path, []))


def _of_arrays(name: str, arrays: Mapping[str, Array]) -> Inputs:
    tall = [key for key, own in arrays.items() if own.ndim > 1]
    chosen = [key for key in tall if OBSERVATIONS.fullmatch(key.lower())] or tall
    if len(chosen) != 1:
        raise SymprobeError(
            f"Of the arrays {listing(arrays)} in {name}, name the samples 'observations'."
        )
    episodes = (own.ravel() for key, own in arrays.items() if EPISODE.fullmatch(key.lower()))
    return _in_episodes(Inputs(name, arrays[chosen[0]]), next(episodes, None))


def _of_table(name: str, table: Table) -> Inputs:
    """Its columns are the coordinates, in order, apart from text and those that say when."""
    episode = next(filter(EPISODE.fullmatch, table.columns), None)
    clocks = [column for column in table.columns if CLOCK.fullmatch(column)]
    own = [c for c in table.columns if c not in (episode, *clocks) and not table.numbers_rows(c)]
    texts = [column for column in own if not table.holds_numbers(column)]
    own = [column for column in own if column not in texts]
    counted = own in ([str(n + start) for n in range(len(own))] for start in (0, 1))
    if own and not counted and all(re.fullmatch(r"[-+\d.,e]*\d", column) for column in own):
        raise SymprobeError(
            f"{table.name} begins with numbers. Add a header that names its columns."
        )
    notes = [
        f"The column {column!r} of {name} is not shown to the model." for column in clocks + texts
    ]
    inputs = Inputs(name, table.numbers(own), coordinates=own, notes=notes)
    labels = table.coded(episode)[0] if episode else None
    times = table.numbers(clocks[:1])[:, 0] if clocks and table.holds_numbers(clocks[0]) else None
    if times is not None and labels is None and (restarts := np.diff(times) < 0).any():
        labels, times = np.append(0, np.cumsum(restarts)), None
    return _in_episodes(inputs, labels, times)


def _in_episodes(inputs: Inputs, labels: Array | None, times: Array | None = None) -> Inputs:
    """The steps of several episodes may take turns, as in a log of parallel environments."""
    if labels is None:
        return inputs
    if len(labels) != len(inputs.rows):
        raise SymprobeError(
            f"{inputs.name} has {len(inputs.rows)} samples, but an episode for {len(labels)}."
        )
    codes = pd.factorize(labels)[0]
    order = np.lexsort([codes] if times is None else [times, codes])
    ages = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    return inputs._replace(rows=inputs.rows[order], ages=ages)


def _of_folder(folder: Path, size: int | None) -> Inputs:
    """Also from its subfolders. Pictures of one small size stay as they are."""
    found = (file.relative_to(folder) for file in folder.rglob("*"))
    shown = (file for file in found if not any(part[0] == "." for part in file.parts))
    files = sorted(folder / file for file in shown if file.suffix.lower() in PICTURES)
    if not files:
        raise SymprobeError(f"{folder} holds no pictures that end in {listing(PICTURES, 8)}.")
    drawn = [files[number] for number in np.random.default_rng(0).permutation(len(files))]
    sides = (size, size) if size else _common_sides(drawn)
    read = sorted(drawn[: max(MOST_PIXELS // (sides[0] * sides[1]), MIN_STATES)])
    pictures, notes = [ImageOps.fit(picture, sides) for picture in pictures_in(read)], []
    if len(read) < len(files):
        notes.append(f"Of the {len(files):,} pictures, {len(read):,} were drawn at random.")
    mode = "RGB" if any(picture.mode == "RGB" for picture in pictures) else "L"
    pixels = np.array([np.atleast_3d(np.asarray(picture.convert(mode))) for picture in pictures])
    rows = np.ascontiguousarray(np.moveaxis(pixels, -1, 1), np.float32) / 255
    return Inputs(stem(folder), rows, pictures=True, files=read, notes=notes)


def _common_sides(files: Sequence[Path]) -> tuple[int, int]:
    pictures = pictures_in(files[:COMPARED])
    sides = next(pictures).size
    if max(sides) <= 2 * USUAL_SIZE and all(picture.size == sides for picture in pictures):
        return sides
    return USUAL_SIZE, USUAL_SIZE
