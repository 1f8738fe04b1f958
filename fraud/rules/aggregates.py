"""Running aggregates, which take rows in and out as a window slides. Like SQL's, they pass over NULL."""

from bisect import bisect_left, insort
from heapq import heapify, heappop, heappush
from typing import Final

from mypy_extensions import i64

from fraud.history import Subject
from fraud.rows import UNIT
from fraud.rules.nodes import EXACT_BELOW, Node

ENTER: Final = 1
LEAVE: Final = -1


def _divided(total: int, count: int) -> int:
    """Divide, rounding a half upwards."""
    return (2 * total + count) // (2 * count)


class Aggregate:
    def __init__(self, of: Node) -> None:
        self.of = of
        self.count: i64 = 0

    def fresh(self) -> "Aggregate":
        return type(self)(self.of)

    def clear(self) -> None:
        self.count = 0

    def move(self, subject: Subject, start: i64, step: i64) -> None:
        """Let the row at `start` ENTER or LEAVE."""
        value = self.of.value(subject, start)
        if value == value:
            self.count += step
            self.take(int(value) if abs(value) < EXACT_BELOW else self.of.exact(subject, start), step)

    def take(self, value: int, step: i64) -> None:
        pass

    def is_null(self) -> bool:
        return self.count == 0

    def result(self) -> int:
        """Return the aggregate in millionths, given that it is not NULL."""
        raise NotImplementedError


class Count(Aggregate):
    def is_null(self) -> bool:
        return False

    def result(self) -> int:
        return self.count * UNIT


class Sum(Aggregate):
    def __init__(self, of: Node) -> None:
        super().__init__(of)
        self.total = 0

    def clear(self) -> None:
        self.count = 0
        self.total = 0

    def take(self, value: int, step: i64) -> None:
        self.total += value if step == ENTER else -value

    def is_null(self) -> bool:
        return False

    def result(self) -> int:
        return self.total


class Average(Sum):
    def is_null(self) -> bool:
        return self.count == 0

    def result(self) -> int:
        return _divided(self.total, self.count)


class Heap:
    """A bag that knows its least value. It is put in order when a value first leaves; those go on reaching the top."""

    def __init__(self) -> None:
        self.values: list[int] = []
        self.removed: list[int] = []
        self.ordered = False
        self.least_added = 0

    def clear(self) -> None:
        self.values.clear()
        self.removed.clear()
        self.ordered = False

    def size(self) -> i64:
        return len(self.values) - len(self.removed)

    def move(self, value: int, step: i64) -> None:
        if step == LEAVE:
            self._order()
            heappush(self.removed, value)
        elif self.ordered:
            heappush(self.values, value)
        else:
            self.least_added = min(value, self.least_added) if self.values else value
            self.values.append(value)

    def least(self) -> int:
        if not self.ordered:
            return self.least_added
        while self.removed and self.removed[0] == self.values[0]:
            heappop(self.removed)
            heappop(self.values)
        return self.values[0]

    def pop(self) -> int:
        self._order()
        self.least()
        return heappop(self.values)

    def _order(self) -> None:
        if not self.ordered:
            heapify(self.values)
            self.ordered = True


class Minimum(Aggregate):
    def __init__(self, of: Node) -> None:
        super().__init__(of)
        self.heap = Heap()

    def clear(self) -> None:
        self.count = 0
        self.heap.clear()

    def take(self, value: int, step: i64) -> None:
        self.heap.move(value, step)

    def result(self) -> int:
        return self.heap.least()


class Maximum(Minimum):
    def take(self, value: int, step: i64) -> None:
        self.heap.move(-value, step)

    def result(self) -> int:
        return -self.heap.least()


class Median(Aggregate):
    """No value in `lower`, which holds them negated, is above any in `upper`. Asking evens out the two."""

    def __init__(self, of: Node) -> None:
        super().__init__(of)
        self.lower = Heap()
        self.upper = Heap()

    def clear(self) -> None:
        self.count = 0
        self.lower.clear()
        self.upper.clear()

    def take(self, value: int, step: i64) -> None:
        if self.lower.size() > 0 and value <= -self.lower.least():
            self.lower.move(-value, step)
        else:
            self.upper.move(value, step)

    def result(self) -> int:
        while self.lower.size() > self.count // 2:
            self.upper.move(-self.lower.pop(), ENTER)
        while self.lower.size() < self.count // 2:
            self.lower.move(-self.upper.pop(), ENTER)
        return self.upper.least() if self.count % 2 else _divided(self.upper.least() - self.lower.least(), 2)


class Distinct(Count):
    def __init__(self, of: Node) -> None:
        super().__init__(of)
        self.rows_by_key: dict[bytes, int] = {}

    def clear(self) -> None:
        self.count = 0
        self.rows_by_key.clear()

    def move(self, subject: Subject, start: i64, step: i64) -> None:
        key = self.of.key(subject, start)
        if key is None:
            return
        before = self.rows_by_key.get(key, 0)
        if before + step == 0:
            del self.rows_by_key[key]
        else:
            self.rows_by_key[key] = before + step
        if before == 0 or before + step == 0:
            self.count += step
            self.take_key(key, step)

    def take_key(self, key: bytes, step: i64) -> None:
        pass


class Members(Distinct):
    """The distinct values themselves, in order."""

    def __init__(self, of: Node) -> None:
        super().__init__(of)
        self.members: list[bytes] = []

    def clear(self) -> None:
        super().clear()
        self.members.clear()

    def take_key(self, key: bytes, step: i64) -> None:
        if step == ENTER:
            insort(self.members, key)
        else:
            del self.members[bisect_left(self.members, key)]
