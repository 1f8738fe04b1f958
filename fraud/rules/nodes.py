"""The tree that an expression becomes, and its operators, with SQL's treatment of NULL.

A number is a float that counts whole millionths, so money compares exactly. A truth is TRUE or FALSE. NULL is NaN.
A text is a place in the history's bytes. `start` is the row that columns are read from: the subject's own in a rule,
and each row of the window in a feature. No node raises, whatever a row holds.
"""

import math
from typing import Final

from mypy_extensions import i64

from fraud.history import NONE, Subject
from fraud.rules import texts

NULL: Final = math.nan
TRUE: Final = 1.0
FALSE: Final = 0.0
ONE: Final = 1_000_000.0
EXACT_BELOW: Final = 9e15  # a float holds every whole number up to here
OVERFLOW: Final = 1e36  # a result this large is NULL, so that none is ever infinite
FEW_LITERALS: Final = 8  # up to here, comparing in place is quicker than hashing a copy


def rounded(millionths: float) -> float:
    if not abs(millionths) < OVERFLOW:
        return NULL
    return float(math.floor(millionths + 0.5)) if abs(millionths) < EXACT_BELOW / 2 else millionths


def truth(holds: bool) -> float:
    return TRUE if holds else FALSE


class Node:
    def value(self, subject: Subject, start: i64) -> float:
        raise NotImplementedError

    def exact(self, subject: Subject, start: i64) -> int:
        """Return a value that is not NULL with every digit, even where a float has too few."""
        return int(self.value(subject, start))

    def key(self, subject: Subject, start: i64) -> bytes | None:
        """Return bytes that are equal where values are."""
        value = self.value(subject, start)
        return None if value != value else str(int(value)).encode()


class Text(Node):
    """Its `value` only tells NULL from the rest."""

    def place(self, subject: Subject, start: i64) -> i64:
        raise NotImplementedError

    def value(self, subject: Subject, start: i64) -> float:
        return NULL if self.place(subject, start) == NONE else TRUE

    def key(self, subject: Subject, start: i64) -> bytes | None:
        place = self.place(subject, start)
        return None if place == NONE else texts.cut(subject.history.rows, place)


class Constant(Node):
    def __init__(self, constant: float) -> None:
        self.constant = constant

    def value(self, subject: Subject, start: i64) -> float:
        return self.constant


class Binary(Node):
    def __init__(self, left: Node, right: Node) -> None:
        self.left = left
        self.right = right


class Add(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        return rounded(self.left.value(subject, start) + self.right.value(subject, start))


class Subtract(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        return rounded(self.left.value(subject, start) - self.right.value(subject, start))


class Multiply(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        return rounded(self.left.value(subject, start) * self.right.value(subject, start) / ONE)


class Divide(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        divisor = self.right.value(subject, start)
        return NULL if divisor == 0.0 else rounded(self.left.value(subject, start) * ONE / divisor)


class Least(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        left, right = self.left.value(subject, start), self.right.value(subject, start)
        return left if left < right or right != right else right


class Greatest(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        left, right = self.left.value(subject, start), self.right.value(subject, start)
        return left if left > right or right != right else right


class Coalesce(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        left = self.left.value(subject, start)
        return left if left == left else self.right.value(subject, start)


class And(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        left = self.left.value(subject, start)
        if left == FALSE:
            return FALSE
        right = self.right.value(subject, start)
        return left if right == TRUE else right


class Or(Binary):
    def value(self, subject: Subject, start: i64) -> float:
        left = self.left.value(subject, start)
        if left == TRUE:
            return TRUE
        right = self.right.value(subject, start)
        return left if right == FALSE else right


class Compare(Node):
    """A comparison, given as its result when the left side is less, equal and greater."""

    def __init__(self, left: Node, right: Node, less: bool, equal: bool, greater: bool) -> None:
        self.left = left
        self.right = right
        self.less = truth(less)
        self.equal = truth(equal)
        self.greater = truth(greater)

    def value(self, subject: Subject, start: i64) -> float:
        left = self.left.value(subject, start)
        if left != left:
            return NULL
        right = self.right.value(subject, start)
        if left < right:
            return self.less
        if left > right:
            return self.greater
        return self.equal if left == right else NULL


class Unary(Node):
    def __init__(self, operand: Node) -> None:
        self.operand = operand


class Not(Unary):
    def value(self, subject: Subject, start: i64) -> float:
        return TRUE - self.operand.value(subject, start)


class Absolute(Unary):
    def value(self, subject: Subject, start: i64) -> float:
        return abs(self.operand.value(subject, start))


class IsNull(Unary):
    def value(self, subject: Subject, start: i64) -> float:
        value = self.operand.value(subject, start)
        return truth(value != value)


class Choose(Node):
    def __init__(self, condition: Node, then: Node, otherwise: Node) -> None:
        self.condition = condition
        self.then = then
        self.otherwise = otherwise

    def value(self, subject: Subject, start: i64) -> float:
        chosen = self.then if self.condition.value(subject, start) == TRUE else self.otherwise
        return chosen.value(subject, start)


class NumberIn(Node):
    def __init__(self, operand: Node, literals: list[float]) -> None:
        self.operand = operand
        self.literals = set(literals)

    def value(self, subject: Subject, start: i64) -> float:
        value = self.operand.value(subject, start)
        return NULL if value != value else truth(value in self.literals)


class TextIn(Node):
    def __init__(self, text: Text, literals: list[bytes]) -> None:
        self.text = text
        self.literals = literals
        self.hashed = set(literals)

    def value(self, subject: Subject, start: i64) -> float:
        place = self.text.place(subject, start)
        if place == NONE:
            return NULL
        stored = subject.history.rows
        if len(self.literals) > FEW_LITERALS:
            return truth(texts.cut(stored, place) in self.hashed)
        for literal in self.literals:
            if texts.equals(stored, place, literal):
                return TRUE
        return FALSE


class TextsEqual(Node):
    def __init__(self, left: Text, right: Text) -> None:
        self.left = left
        self.right = right

    def value(self, subject: Subject, start: i64) -> float:
        left, right = self.left.place(subject, start), self.right.place(subject, start)
        return NULL if left == NONE or right == NONE else truth(texts.alike(subject.history.rows, left, right))
