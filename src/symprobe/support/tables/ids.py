"""The ids that containers carry. Rows are matched by them wherever there are any."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symprobe.support.arrays import Array, as_array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables.cells import column_name


class Labelled(NamedTuple):
    """`values` is (rows, ...), and each of the `labels` is (rows,) of text.

    Attributes:
        others: Likewise, the indexes and coordinates whose meaning is not known.
    """

    values: Array
    labels: dict[str, Array]
    others: Mapping[str, Array] = {}


def as_ids(values: Any) -> Array:
    """As text. MATLAB, torch and columns with gaps keep whole numbers as floats.

    >>> as_ids([7.0, "a", None, b"b", 0.5]).tolist()
    ['7', 'a', '', 'b', '0.5']
    """

    def text(cell: Any) -> str:
        if isinstance(cell, float | np.floating) and cell.is_integer():
            return str(int(cell))
        return cell.decode() if isinstance(cell, bytes) else str(cell).strip()

    cells = values if isinstance(values, list | tuple) else as_array(values).ravel()
    codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)))
    return np.asarray(np.array([*map(text, distinct), ""], object)[codes])


def as_frame(source: Any) -> Any:
    """A table of Polars, of Arrow or of NumPy's records as a DataFrame. All else is as it was."""
    if isinstance(source, np.ndarray) and source.dtype.names:
        return pd.DataFrame(source.ravel())
    is_table = hasattr(type(source), "schema") and hasattr(type(source), "to_pandas")
    return source.to_pandas() if is_table else source


def labelled(
    source: Any,
    key: str,
    known: Collection[str],
    is_label: Callable[[str], bool] = lambda _: False,
) -> Labelled:
    """Any container's numbers, apart from whatever names their rows.

    Args:
        key: The label that holds the ids. An index or a coordinate of another name does too, if
            it holds `known` ids, or failing that any text, and so do the keys of a mapping.
        is_label: From a name, whether a column or a dimension groups rows, and so is no unit.

    >>> found = labelled(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "state", {"a", "b"})
    >>> found.values.tolist(), found.labels["state"].tolist()
    ([[1, 2], [3, 4]], ['a', 'b'])
    """

    def is_key(name: object) -> bool:
        return column_name(name) == key

    def names_rows(name: object) -> bool:
        return is_key(name) or is_label(str(name))

    def are_ids(index: Any) -> bool:
        """Numbers may just count the rows, or under a name be those of units or trials."""
        ids = as_ids(index)
        if np.asarray(index).dtype.kind not in "biuf":
            return 2 * sum(own in known for own in ids) > len(index)
        if index.name is None:
            return set(ids) <= set(known) and not np.array_equal(index, np.arange(len(index)))
        is_count = (np.diff(np.asarray(index, float)) == 1).all()
        return set(ids) == set(known) and not (is_count or is_label(str(index.name)))

    source = as_frame(source)
    if isinstance(source, Mapping):
        rows = np.array([as_array(row) for row in source.values()])
        return Labelled(rows, {key: as_ids(list(source))})
    if isinstance(source, pd.Series) and len(source) and np.ndim(source.iloc[0]):
        source = pd.DataFrame([as_array(row).ravel() for row in source], source.index)
    if isinstance(source, pd.Series) and any(map(is_key, source.index.names)):
        units = [name for name in source.index.names if name and not names_rows(name)]
        source = source.unstack(units) if units else source
    if isinstance(source, pd.Series | pd.DataFrame):
        across = source.axes[-1].get_level_values(-1)
        is_turned = is_key(across.name) or (across.dtype.kind == "O" and are_ids(across))
        if is_turned and not (any(map(is_key, source.index.names)) or are_ids(source.index)):
            source = source.T
        levels = map(source.index.get_level_values, range(source.index.nlevels))
        labels = {level.name: level for level in levels}
        if source.ndim == 2 and (columns := list(filter(names_rows, source.columns))):
            labels |= {column: source[column] for column in columns}
            source = source.drop(columns=columns)
    elif hasattr(source, "coords"):  # xarray
        indexes = [name for name, index in source.indexes.items() if are_ids(index)]
        names = [*filter(is_key, [*source.coords, *source.dims]), *indexes, *source.dims]
        across = list(dict.fromkeys([*source[names[0]].dims, *filter(names_rows, source.dims)]))
        source = source.transpose(*across, ...)
        grid = source.isel(dict.fromkeys(source.dims[len(across) :], 0), drop=True)
        groups = [dim for dim in across if is_label(str(dim))]
        labels = {
            name: pd.Index(grid[name].broadcast_like(grid).values.ravel(), name=name)
            for name in dict.fromkeys([*grid.coords, *groups])
        }
        source = source.values.reshape(grid.size, *source.shape[len(across) :])
    else:
        return Labelled(as_array(source), {})
    texts = [name for name, own in labels.items() if own.dtype.kind == "O" and not names_rows(name)]
    ids = [*filter(is_key, labels), *(name for name in labels if are_ids(labels[name])), *texts]
    found = {str(name): own for name, own in labels.items() if is_label(str(name))}
    if ids:
        found[key] = labels[ids[0]]
    others = {} if ids else {str(n): as_ids(own) for n, own in labels.items() if n not in found}
    return Labelled(as_array(source), {name: as_ids(own) for name, own in found.items()}, others)


def check_position(others: Mapping[str, Array], states: Sequence[str], name: str) -> None:
    """Rows may go by position only if nothing beside them lists the `states` in another order."""
    for label, ids in others.items():
        if ids.tolist() != list(states) and sorted(ids) == sorted(states):
            what = "its index" if label == "None" else repr(label)
            raise SymprobeError(
                f"In {name}, {what} could hold the states, in another order than the task's. If "
                "so, call it 'state', as with .rename_axis('state'). Else pass plain arrays."
            )


def with_named_index(table: Any, key: str, known: Collection[str]) -> Any:
    """A DataFrame's ids may be an index that lacks their name."""
    if not isinstance(table, pd.DataFrame) or table.index.nlevels > 1:
        return table
    has_column = key in map(column_name, table.columns.to_frame().to_numpy().ravel())
    has_ids = not has_column and key in labelled(table.iloc[:, :0], key, set(known)).labels
    return table.rename_axis(key) if has_ids else table


def in_order(found: Labelled, wanted: Mapping[str, Sequence[str] | Array], name: str) -> Array:
    """Its rows, in the order of the `wanted` labels. Without any of those, they stay in theirs.

    >>> in_order(Labelled(np.array([1, 2]), {"id": as_ids(["b", "a"])}), {"id": ["a", "b"]}, "x")
    array([2, 1])
    """
    if not (shared := [label for label in wanted if label in found.labels]):
        return found.values
    own, other = (
        pd.MultiIndex.from_arrays([labels[label] for label in shared])
        for labels in (found.labels, wanted)
    )
    if own.equals(other):
        return found.values
    if odd := ["/".join(row) for row in own.symmetric_difference(other, sort=False)]:
        problem = f"has other rows than it needs: {listing(odd)} are missing or left over"
    elif own.has_duplicates or other.has_duplicates:
        problem = "has its rows in another order, and their ids repeat. Give each row its trial"
    else:
        return np.asarray(found.values[own.get_indexer(other)])
    raise SymprobeError(f"Going by its {listing(shared)}, {name} {problem}.")


def paired(first: Any, second: Any) -> tuple[Array, Array]:
    """The numbers of both, with their rows matched if both name them."""
    found = [labelled(source, "state", ()) for source in (first, second)]
    ours, theirs = (own.labels or dict(own.others) for own in found)
    if len(ours) == len(theirs) == 1:  # under whatever names
        ours = dict(zip(theirs, ours.values(), strict=True))
    ours, theirs = ({k.replace("None", "index"): own[k] for k in own} for own in (ours, theirs))
    return found[0].values, in_order(Labelled(found[1].values, theirs), ours, "the second table")


def rows_for(source: Any, states: Sequence[str], name: str) -> Array:
    """Its numbers, in the order of these states if it names its own."""
    return in_order(labelled(source, "state", set(states)), {"state": states}, name)
