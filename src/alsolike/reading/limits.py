"""Bounds on what is read, far above real use, so that a broken or hostile file is refused at once."""

MIB = 1 << 20

ID = 4096  # bytes in an id
FIELD = 1 * MIB  # bytes in any other cell that is used
LINE = 16 * MIB
COLUMNS = 20_000
NESTING = 32  # levels of JSON
PARQUET_ROW = 16  # bytes that a row of a Parquet file counts for, unpacked
SHEET_CELLS = 100_000_000  # between a sheet's first and last cell


def unpacked(packed: int) -> int:
    """The most bytes that a compressed file of this size may expand to."""
    return min(max(128 * MIB, 100 * packed), 16384 * MIB)
