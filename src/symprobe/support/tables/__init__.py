"""The one reader for users' tables, and the writer for ours."""

from symprobe.support.tables.cells import column_name as column_name
from symprobe.support.tables.delimited import read_text as read_text
from symprobe.support.tables.own import read_own_table as read_own_table
from symprobe.support.tables.own import write_table as write_table
from symprobe.support.tables.read import TABLE_ENDINGS as TABLE_ENDINGS
from symprobe.support.tables.read import read_table as read_table
from symprobe.support.tables.read import release_tables as release_tables
from symprobe.support.tables.table import Table as Table
