"""How large a table may be. Each is well above a hospital's yearly export."""

MAX_BYTES = 256 * 2**20
"""Of a file, and of what a workbook unpacks to."""
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 25_000_000
MAX_TITLE_ROWS = 50
"""Rows that may stand above the headings."""
MAX_FAULTY_ROWS = 1_000
