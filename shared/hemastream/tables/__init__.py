"""CSV and xlsx as people save them, and CSV that is safe to open in a spreadsheet."""

from hemastream.tables.reading import Table, heading_key, read_table
from hemastream.tables.writing import write_csv

__all__ = ["Table", "heading_key", "read_table", "write_csv"]
