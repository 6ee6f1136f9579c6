"""Files of named arrays, each read by its library. Nothing in them is unpickled or run."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import safetensors
from scipy import sparse

from symprobe.support.arrays import Array, as_array
from symprobe.support.errors import reading

MAX_BYTES = 4 * 10**9
MATLAB_OBJECTS = (
    "it holds a MATLAB table, string or other object, which only MATLAB can open. Use "
    "writetable for a table, and save text with cellstr"
)


def read_array_file(path: Path) -> Mapping[str, Array]:
    with reading(path, safetensors.SafetensorError):
        return ARRAY_FORMATS[path.suffix.lower()](path)


def _ungrouped(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """An array inside a group or a struct goes by its own name, unless another shares that."""
    own_names = {key: key.rpartition("/")[2] for key in arrays}
    counts = Counter(own_names.values())
    return {own if counts[own] == 1 else key: arrays[key] for key, own in own_names.items()}


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it unpacks to {size / 1e9:.1f} GB, over the limit of 4 GB")


def _refuse_npy(path: Path) -> dict[str, Array]:
    raise ValueError("it cannot hold state ids. Use np.savez(file, state=ids, layer=array)")


def _read_npz(path: Path) -> dict[str, Array]:
    with ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
    try:
        with np.load(path, allow_pickle=False) as stored:
            return {key: np.asarray(values) for key, values in stored.items()}
    except ValueError as error:
        raise ValueError(
            f"{error}. It must hold plain arrays, with ids saved as np.array(ids, dtype=str): "
            "pickled objects are never loaded"
        ) from error


def _read_safetensors(path: Path) -> dict[str, Array]:
    """The format has no text, so lists of ids may be JSON in its metadata."""
    _check_size(path.stat().st_size)
    arrays = {}
    with safetensors.safe_open(path, framework="np") as stored:
        for key, text in (stored.metadata() or {}).items():
            if text.startswith("["):
                arrays[key] = np.array(json.loads(text))
        keys = stored.offset_keys()
        halves = [key for key in keys if stored.get_slice(key).get_dtype() == "BF16"]
        arrays |= {key: stored.get_tensor(key) for key in keys if key not in halves}
    if halves:  # NumPy has no bfloat16
        with safetensors.safe_open(path, framework="pt") as stored:
            arrays |= {key: stored.get_tensor(key).float().numpy() for key in halves}
    return arrays


def _read_matlab(path: Path) -> dict[str, Array]:
    from h5py import is_hdf5  # both are slow to import
    from scipy.io import matlab

    def arrays(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
        for key, values in struct.items():
            if isinstance(values, matlab.MatlabOpaque):
                raise ValueError(MATLAB_OBJECTS)
            if isinstance(values, Mapping):
                yield from arrays(values, f"{prefix}{key}/")
            elif not key.startswith("__"):
                yield prefix + key, as_array(values)

    if is_hdf5(path):
        return _read_hdf5(path)
    with reading(path, matlab.MatReadError):
        try:
            _check_size(sum(8 * math.prod(shape) for _, shape, _ in matlab.whosmat(path)))
        except TypeError as error:  # an object has no shape
            raise ValueError(MATLAB_OBJECTS) from error
        return _ungrouped(dict(arrays(matlab.loadmat(path, simplify_cells=True), "")))


def _read_hdf5(path: Path) -> dict[str, Array]:
    import h5py  # slow to import

    datasets: dict[str, Any] = {}
    arrays: dict[str, Any] = {}

    def collect(key: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise ValueError("pandas stored it, partly as pickles. Save it with to_parquet")
        if key.startswith("#") or "MATLAB_sparse" in item.parent.attrs:
            return
        if "MATLAB_object_decode" in item.attrs:
            raise ValueError(MATLAB_OBJECTS)
        if "MATLAB_sparse" in item.attrs:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            _check_size(8 * math.prod(shape))
            entries = tuple(np.asarray(item.get(part, ())) for part in ("data", "ir", "jc"))
            matrix = sparse.csc_array(entries, shape)
            matrix.check_format()
            arrays[key] = matrix.toarray()
        elif isinstance(item, h5py.Dataset) and item.shape:
            datasets[key] = item

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        _check_size(sum(dataset.nbytes for dataset in datasets.values()))
        for key, dataset in datasets.items():
            if dataset.dtype.names:
                arrays |= {f"{key}/{name}": _decoded(dataset[name]) for name in dataset.dtype.names}
            elif "MATLAB_class" in dataset.attrs:
                arrays[key] = _matlab_dataset(dataset)
            else:
                arrays[key] = _decoded(dataset[()])
    return _ungrouped(arrays)


def _decoded(values: Array) -> Array:
    is_text = values.size and isinstance(values.flat[0], bytes)
    return np.char.decode(values.astype(bytes), "utf-8") if is_text else values


def _matlab_dataset(dataset: Any) -> Array:
    """Version 7.3 stores arrays transposed, text as UTF-16 codes, and cells as references."""
    values, kind = np.asarray(dataset[()]).T, dataset.attrs["MATLAB_class"]
    if kind in (b"char", "char"):
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(values)])
    if kind in (b"cell", "cell"):
        cells = [_matlab_dataset(dataset.file[reference]) for reference in values.ravel()]
        is_list = all(cell.size == 1 for cell in cells)
        return np.array([cell.item() for cell in cells] if is_list else [])
    return values


ARRAY_FORMATS: dict[str, Callable[[Path], Mapping[str, Array]]] = {
    ".npz": _read_npz,
    ".npy": _refuse_npy,
    ".safetensors": _read_safetensors,
    ".mat": _read_matlab,
    ".h5": _read_hdf5,
    ".hdf5": _read_hdf5,
}
