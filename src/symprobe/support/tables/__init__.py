"""The one reader for users' tables, and the writer for ours."""

from symprobe.support.tables.cells import column_name
from symprobe.support.tables.delimited import read_text
from symprobe.support.tables.own import read_own_table, write_table
from symprobe.support.tables.read import TABLE_ENDINGS, read_table, release_tables
from symprobe.support.tables.table import Table

__all__ = [
    "TABLE_ENDINGS",
    "Table",
    "column_name",
    "read_own_table",
    "read_table",
    "read_text",
    "release_tables",
    "write_table",
]
