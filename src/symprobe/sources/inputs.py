"""Reading `--inputs`: arrays, tables, episodes and folders of pictures."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from symprobe.sources.functions.arrays import as_array
from symprobe.sources.read import PICKLES
from symprobe.sources.source import stem
from symprobe.sources.tables.array_files import ARRAY_FORMATS
from symprobe.support.arrays import Array, first
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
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
    """Upright, and in the 8 bits of grey or of RGB that Hugging Face's processors take."""
    for channels in map(_channels, files):
        eight = [own if own.mode == "L" else own.convert("L") for own in channels]
        yield Image.merge("RGB" if len(eight) == 3 else "L", eight)


def _channels(file: Path) -> Sequence[Image.Image]:
    """Upright: one of grey or three of RGB, from 0 to 255. Those of 16 bits hold fractions."""
    try:
        with Image.open(file, formats=FORMATS) as stored:
            if stored.mode in ("I", "F") and stored.format != "PNG":
                raise ValueError("its 32-bit pixels have no set range. Pass them as an array.")
            low_bytes = _low_bytes(file) if stored.mode in ("RGB", "RGBA") else None
            picture = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise SymprobeError(f"Could not read the picture {file}: {error}") from error
    if low_bytes is None and not picture.mode.startswith("I"):
        return picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB").split()
    pixels = np.atleast_3d(np.asarray(picture, np.float32))
    pixels = pixels if low_bytes is None else 256 * pixels + low_bytes
    return [Image.fromarray(own / 257) for own in np.moveaxis(pixels, -1, 0)[:3]]


def _low_bytes(file: Path) -> Array | None:
    """Pillow keeps the high byte of a 16-bit colour. Told the opposite order, it keeps the low."""

    def swapped(arguments: Any) -> Any:
        if isinstance(arguments, tuple) and arguments:
            return swapped(arguments[0]), *arguments[1:]
        if not isinstance(arguments, str) or not (
            depth := re.fullmatch(r"(RGB.?);16(.)", arguments)
        ):
            return arguments
        is_big = depth[2] == "B" or (depth[2] == "N" and sys.byteorder == "big")
        return f"{depth[1]};16{'L' if is_big else 'B'}"

    with Image.open(file, formats=FORMATS) as stored:
        tiles = [tile._replace(args=swapped(tile.args)) for tile in stored.tile]
        if tiles == stored.tile:
            return None
        stored.tile = tiles
        return np.asarray(ImageOps.exif_transpose(stored))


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
    if suffix in ARRAY_FORMATS:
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
        Remark(f"The column {c!r} of {name} is not shown to the model.") for c in clocks + texts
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
    pictures = [np.array([ImageOps.fit(own, sides) for own in _channels(file)]) for file in read]
    rows = np.array(np.broadcast_arrays(*pictures), np.float32).clip(0, 255) / 255
    drew = f"Of the {len(files):,} pictures, {len(read):,} were drawn at random."
    notes = [Remark(drew)] if len(read) < len(files) else []
    return Inputs(stem(folder), rows, pictures=True, files=read, notes=notes)


def _common_sides(files: Sequence[Path]) -> tuple[int, int]:
    sizes = (_channels(file)[0].size for file in files[:COMPARED])
    if max(sides := next(sizes)) <= 2 * USUAL_SIZE and all(size == sides for size in sizes):
        return sides
    return USUAL_SIZE, USUAL_SIZE
