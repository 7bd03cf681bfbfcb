"""The sizes past which a file is refused. Below them, time and memory follow the size of the file."""

from shelflife.errors import InputError, advice_on

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 100_000
MAX_ROW_LENGTH = 10_000_000
# Each pair: any file may reach the first figure; past it, the second is the largest ratio allowed.
FREE_UNPACKED_BYTES, MAX_UNPACKED_RATIO = 100_000_000, 200
FREE_GRID_CELLS, MAX_GRID_RATIO = 5_000_000, 20
FREE_PARQUET_CELLS, MAX_CELLS_PER_BYTE = 50_000_000, 100


def check_columns(file: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{file} has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Save it with one record a row and fewer columns."
        )


def check_unpacked(file: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_UNPACKED_RATIO * packed):
        raise InputError(
            f"{file} unpacks to over {FREE_UNPACKED_BYTES // 10**6} MB and over {MAX_UNPACKED_RATIO} times "
            "its size, which is the limit. If it is a real table, give it as a plain CSV file."
        )


def check_grid(file: str, rows: int, columns: int, filled: int) -> None:
    """Refuse a sparse format whose few values would have to be laid out in a vast table."""
    if rows * columns > max(FREE_GRID_CELLS, MAX_GRID_RATIO * filled):
        raise InputError(
            f"{file} spreads {filled:,} values over {rows:,} rows and {columns:,} columns. The limit is "
            f"{MAX_GRID_RATIO} cells for each value. Delete stray values far from the table, or save as CSV."
        )


def check_parquet(file: str, cells: int, size: int) -> None:
    if cells > max(FREE_PARQUET_CELLS, MAX_CELLS_PER_BYTE * size):
        raise InputError(
            f"{file} unpacks to {cells:,} cells from {size:,} bytes. The limit is {MAX_CELLS_PER_BYTE} "
            f"cells a byte. Leave out its empty and constant columns{advice_on('ignore', ' with')}."
        )
