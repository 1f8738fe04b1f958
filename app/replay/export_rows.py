"""The loop over an export's rows, apart so that it can be compiled."""

from app.replay.ordering import NO_OFFSET, Ordering
from fraud.decoding.errors import Unreadable
from fraud.decoding.layouts import OWN_TIME, Layout


def add_rows(layout: Layout, columns: list[list[object]], ordering: Ordering) -> list[tuple[int, Unreadable]]:
    """Add each row as committed at its own time. Return the index and the fault of those that were refused."""
    refused: list[tuple[int, Unreadable]] = []
    for index in range(len(columns[0])):
        cells = [column[index] for column in columns]
        try:
            ordering.add(layout.change(cells, 0, OWN_TIME, 0), NO_OFFSET)
        except Unreadable as error:
            if any(cell is not None for cell in cells):
                refused.append((index, error))
    return refused
