"""Prints aligned columns."""

from collections.abc import Sequence


def verdict(is_met: bool) -> str:
    return "pass" if is_met else "MISS"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column stands to the left, the others to the right. Empty columns are left out."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for first, *rest in zip(*columns, strict=True):
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())
