"""Compiles comparisons, and warns of those that can never be true."""

import ast
import math
from dataclasses import replace
from typing import Protocol

import pycountry

from fraud.rules import nodes
from fraud.rules.document import Entry, quoted
from fraud.rules.showing import BOOLEAN, NUMBER, SET, TEXT
from fraud.rules.terms import NOTHING, NUMERIC, Demand, Term, derived, folded, spelled
from fraud.rules.windows import Crowded, InWindow, Window

# The result when the left side is less, equal and greater.
OUTCOMES: dict[type[ast.AST], tuple[bool, bool, bool]] = {
    ast.Lt: (True, False, False),
    ast.LtE: (True, True, False),
    ast.Eq: (False, True, False),
    ast.NotEq: (True, False, True),
    ast.GtE: (False, True, True),
    ast.Gt: (False, False, True),
}
NEGATIONS: dict[type[ast.AST], ast.cmpop] = {ast.IsNot: ast.Is(), ast.NotIn: ast.In()}


class Compile(Protocol):
    def __call__(self, tree: ast.expr, *kinds: str) -> Term: ...


def all_of(entry: Entry, terms: list[Term]) -> Term:
    bounds: dict[str, tuple[float, float]] = {}
    for demand in (term.demand for term in terms if term.demand):
        least, most = bounds.get(demand.about, (-math.inf, math.inf))
        least, most = bounds[demand.about] = max(least, demand.least), min(most, demand.most)
        if least > most:
            entry.warn(f"no value of {demand.about} passes all its thresholds", "check them, or join them with `or`")
    return folded(nodes.And, BOOLEAN, terms)


def _negated(term: Term) -> Term:
    return derived(nodes.Not(term.node), BOOLEAN, term)


def _is_literal(tree: ast.expr) -> bool:
    return isinstance(tree.operand if isinstance(tree, ast.UnaryOp) else tree, ast.Constant)


class Comparisons:
    def __init__(self, entry: Entry, term: Compile) -> None:
        self.entry = entry
        self.term = term

    def chain(self, tree: ast.Compare) -> Term:
        sides = [tree.left, *tree.comparators]
        if len(sides) > 3 or any(isinstance(inner, ast.Compare) for inner in ast.walk(sides[1]) if len(sides) == 3):
            raise self.entry.mistake(f"{quoted(ast.unparse(tree))} chains too much", "join comparisons with `and`")
        return all_of(self.entry, [self._pair(sides[n], operator, sides[n + 1]) for n, operator in enumerate(tree.ops)])

    def _pair(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Term:
        if type(operator) in NEGATIONS:
            return _negated(self._pair(left, NEGATIONS[type(operator)], right))
        if isinstance(operator, ast.In):
            return self._membership(left, right)
        if isinstance(operator, ast.Is):
            if self.term(right).kind != NOTHING:
                raise self.entry.mistake("`is` only goes with None", "compare values with == or !=")
            term = self.term(left, TEXT, BOOLEAN, *NUMERIC)
            return derived(nodes.IsNull(term.node), BOOLEAN, term)
        outcomes = OUTCOMES[type(operator)]
        if _is_literal(left):
            return self._ordering(right, outcomes[::-1], left)
        return self._ordering(left, outcomes, right)

    def _ordering(self, left_tree: ast.expr, outcomes: tuple[bool, bool, bool], right_tree: ast.expr) -> Term:
        less, equal, greater = outcomes
        if isinstance(right_tree, ast.Constant) and right_tree.value is None:
            raise self.entry.mistake("a comparison with None is never true", "write `is None` or `is not None`")
        left = self.term(left_tree, *NUMERIC) if less != greater else self.term(left_tree, TEXT, BOOLEAN, *NUMERIC)
        if isinstance(left.node, nodes.Text):
            if _is_literal(right_tree):
                term = derived(nodes.TextIn(left.node, [self._text(left, right_tree)]), BOOLEAN, left)
            else:
                right = self.term(right_tree, TEXT)
                term = derived(nodes.TextsEqual(left.node, self._text_node(right)), BOOLEAN, left, right)
            return term if equal else _negated(term)
        right = self.term(right_tree, *([BOOLEAN] if left.kind == BOOLEAN else NUMERIC))
        term = derived(nodes.Compare(left.node, right.node, *outcomes), BOOLEAN, left, right)
        if not isinstance(right.node, nodes.Constant) or right.kind != NUMBER or (less and greater):
            return term
        edge, margin = right.node.constant, 0 if equal else 1
        least, most = -math.inf if less else edge + margin, math.inf if greater else edge - margin
        return self._threshold(term, left, Demand(ast.unparse(left_tree), least, most))

    def _threshold(self, comparison: Term, left: Term, demand: Demand) -> Term:
        if demand.least > left.most * nodes.ONE:
            self.entry.warn(f"{demand.about} is never above {left.most:g}", "lower the threshold")
        if demand.most < left.least * nodes.ONE:
            self.entry.warn(f"{demand.about} is never below {left.least:g}", "raise the threshold")
        if left.counts_within_us and demand.least > 0:
            node = Crowded(comparison.node, left.counts_within_us, math.ceil(demand.least / nodes.ONE))
            return replace(comparison, node=node, demand=demand)
        return replace(comparison, demand=demand)

    def _membership(self, left_tree: ast.expr, right_tree: ast.expr) -> Term:
        if _is_literal(right_tree):
            raise self.entry.mistake("`in` needs a list or a set feature", "write it like ['a', 'b']")
        if not isinstance(right_tree, ast.List | ast.Tuple | ast.Set):
            members = self.term(right_tree, SET)
            if not isinstance(members.node, Window):
                raise self.entry.mistake("nothing is in None", "name a set feature")
            if _is_literal(left_tree):
                return derived(InWindow(self._text(members, left_tree), members.node), BOOLEAN, members)
            left = self.term(left_tree, TEXT)
            return derived(InWindow(self._text_node(left), members.node), BOOLEAN, left, members)
        left = self.term(left_tree, TEXT, *NUMERIC)
        if not right_tree.elts:
            self.entry.warn("nothing is in an empty list", "fill it")
        if isinstance(left.node, nodes.Text):
            return derived(nodes.TextIn(left.node, [self._text(left, item) for item in right_tree.elts]), BOOLEAN, left)
        return derived(nodes.NumberIn(left.node, [self._number(item) for item in right_tree.elts]), BOOLEAN, left)

    def _text_node(self, term: Term) -> nodes.Text:
        if not isinstance(term.node, nodes.Text):
            raise self.entry.mistake("a comparison with None is never true", "write `is None` or `is not None`")
        return term.node

    def _number(self, tree: ast.expr) -> float:
        term = self.term(tree, *NUMERIC)
        if not isinstance(term.node, nodes.Constant) or term.kind == NOTHING:
            raise self.entry.mistake(f"{quoted(ast.unparse(tree))} is not a number", "a list holds only literals")
        return term.node.constant

    def _text(self, column: Term, tree: ast.expr) -> bytes:
        if not isinstance(tree, ast.Constant) or not isinstance(tree.value, str):
            raise self.entry.mistake(f"{quoted(ast.unparse(tree))} is compared with text", "put it in quotes")
        text = spelled(column.column, tree.value) or ""
        if column.column.endswith("_country") and not pycountry.countries.get(alpha_2=text):
            self.entry.warn(f"{quoted(tree.value)} is not an ISO 3166 country", "use a code such as GB, GBR or 826")
        return text.encode()
