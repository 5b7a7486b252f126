"""A Parquet file, or a folder of them."""

from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from recbole_gencf.data.limits import check_unpacked


def open_parquet(path: Path, stream: IO[bytes], repeated_text: list[str] | None = None) -> Any:
    """The folder `path`, or else the file `stream`. A text in the columns `repeated_text` is held only once."""
    parquet = ds.ParquetFileFormat(dictionary_columns=repeated_text or [])
    if path.is_dir():
        parts = ds.dataset(path, format=parquet, partitioning="hive")  # has the first part's types, which may be null
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        return ds.dataset(path, schema, format=parquet, partitioning="hive")
    part = parquet.make_fragment(pa.PythonFile(stream, mode="r"))
    return ds.FileSystemDataset([part], part.physical_schema, parquet)


def read_parquet(path: Path, stream: IO[bytes], columns: list[str], packed: int) -> pd.DataFrame:
    """Parquet stores a run of equal values in a few bytes, so the size is checked before each step that spreads it."""
    source = open_parquet(path, stream, columns)
    groups = [group for part in source.get_fragments() for group in part.row_groups]
    check_unpacked(sum(group.total_byte_size + 4 * len(columns) * group.num_rows for group in groups), packed, path)
    table = source.to_table(columns=columns).replace_schema_metadata()
    texts = [chunk for column in table.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
    size = sum(pc.sum(pc.binary_length(text.dictionary).take(text.indices), min_count=0).as_py() for text in texts)
    check_unpacked(size, packed, path)
    return table.to_pandas(integer_object_nulls=True)
