"""An episode's rows, from a file of its own or one that it shares."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from neo_core.errors import NeoError
from neo_data.reading.cache import Cache, version

Columns = dict[str, NDArray[Any]]

_MAX_CACHED_BYTES = 256 << 20
_footers: Cache[tuple[pq.FileMetaData, NDArray[np.int64]]] = Cache(256)
_groups: Cache[pa.Table] = Cache(_MAX_CACHED_BYTES, lambda table: table.nbytes)
_episodes: Cache[Columns] = Cache(
    _MAX_CACHED_BYTES, lambda columns: sum(column.nbytes + 200 for column in columns.values())
)


def read_table(path: Path, episode: int, length: int) -> pa.Table:
    """Only the row groups that hold the episode are read."""
    try:
        footer, spans = _footers.get(version(path), lambda: _read_footer(path))
        groups = np.flatnonzero((spans[:, 0] <= episode) & (episode <= spans[:, 1])).tolist()
        if (spans[groups] == episode).all():
            table = _read_groups(path, footer, groups)
        else:
            key = (version(path), *groups)
            table = _groups.get(key, lambda: _read_groups(path, footer, groups))
        rows = np.flatnonzero(table["episode_index"].to_numpy() == episode)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise NeoError(f"{path}: cannot be read ({error}); restore it from a copy") from None
    if len(rows) != length:
        raise NeoError(
            f"{path}: has {len(rows)} rows of episode {episode}, where the episode table "
            f"says {length}; restore the dataset from a copy"
        )
    return table if length == table.num_rows else table.take(rows)


def read_columns(path: Path, episode: int, rows: Callable[[], pa.Table]) -> Columns:
    """The numeric columns as read-only arrays, one row a frame."""

    def read() -> Columns:
        table = rows()
        columns = {name: _array(table[name].combine_chunks()) for name in table.column_names}
        return {name: column for name, column in columns.items() if column is not None}

    return _episodes.get((version(path), episode), read)


def _read_footer(path: Path) -> tuple[pq.FileMetaData, NDArray[np.int64]]:
    """With the first and last episode of each row group."""
    footer = pq.read_metadata(path)
    column = [footer.schema.column(i).path for i in range(footer.num_columns)].index(
        "episode_index"
    )
    spans = np.tile([0, np.iinfo(np.int64).max], (footer.num_row_groups, 1))
    for group in range(footer.num_row_groups):
        if (seen := footer.row_group(group).column(column).statistics) and seen.has_min_max:
            spans[group] = seen.min, seen.max
    return footer, spans


def _read_groups(path: Path, footer: pq.FileMetaData, groups: list[int]) -> pa.Table:
    with pq.ParquetFile(path, metadata=footer) as file:
        return file.read_row_groups(groups, use_threads=False)


def _array(column: pa.Array) -> NDArray[Any] | None:
    """None for text, pictures and lists of uneven length."""
    shape = [len(column)]
    while isinstance(column, pa.ExtensionArray | pa.ListArray | pa.FixedSizeListArray):
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
            continue
        sizes = column.value_lengths().to_numpy(zero_copy_only=False)
        if column.null_count or not len(sizes) or sizes.min() != sizes.max():
            return None
        shape.append(int(sizes[0]))
        column = column.flatten()
    if not pa.types.is_primitive(column.type) or pa.types.is_null(column.type):
        return None
    array = column.to_numpy(zero_copy_only=False).reshape(shape)
    array.flags.writeable = False
    return array
