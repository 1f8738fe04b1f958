"""Turns a Python expression into a checked tree of nodes. Python only parses it; nothing is ever evaluated by it."""

import ast
from collections.abc import Callable
from dataclasses import replace

from fraud.rules import nodes
from fraud.rules.comparisons import Comparisons, all_of
from fraud.rules.document import BadRules, Entry, quoted, suggest
from fraud.rules.showing import BOOLEAN, MONEY, NUMBER
from fraud.rules.terms import NOTHING, NUMERIC, Term, derived, folded

MAX_CHARACTERS = 20_000  # room for a long list of merchants
MAX_SIZE = 1000  # definitions that use each other twice over would otherwise cost exponential time
MAX_DEPTH = 60  # well within the stack
MAX_LITERAL = 1e15

ARITHMETIC: dict[type[ast.AST], type[nodes.Binary]] = {
    ast.Add: nodes.Add,
    ast.Sub: nodes.Subtract,
    ast.Mult: nodes.Multiply,
    ast.Div: nodes.Divide,
}
FOLDS: dict[str, type[nodes.Binary]] = {"coalesce": nodes.Coalesce, "min": nodes.Least, "max": nodes.Greatest}
SYNTAX_ADVICE = "write it as in Python: == to compare, and, or, not, `is None`, and quotes around text"


class Expression:
    """Compiles one entry's text. `resolve` gives the term that a name stands for."""

    def __init__(self, entry: Entry, resolve: Callable[[str, Entry], Term]) -> None:
        self.entry = entry
        self.resolve = resolve
        self.source = entry.text().replace("\n", " ")

    def compile(self, *kinds: str) -> Term:
        if len(self.source) > MAX_CHARACTERS:
            raise self.entry.mistake(f"{self.entry.key} is too long", f"keep it to {MAX_CHARACTERS} characters")
        try:
            return self.term(ast.parse(self.source, mode="eval").body, *kinds)
        except BadRules:
            raise
        except (SyntaxError, ValueError):
            raise self.entry.mistake(f"cannot read {quoted(self.source)}", SYNTAX_ADVICE) from None
        except (RecursionError, MemoryError):
            raise self._too_complex() from None

    def term(self, tree: ast.expr, *kinds: str) -> Term:
        """Compile a part, which must be of one of the kinds if any are given."""
        term = self._build(tree)
        if term.size > MAX_SIZE or term.depth > MAX_DEPTH:
            raise self._too_complex()
        if kinds and term.kind not in (*kinds, NOTHING):
            advice = "compare it with something" if kinds == (BOOLEAN,) else "a column's type is set under columns:"
            raise self.mistake(tree, f"is {term.kind}, where {' or '.join(kinds)} is needed", advice)
        return term

    def mistake(self, tree: ast.expr, problem: str, suggestion: str) -> BadRules:
        return self.entry.mistake(f"{quoted(ast.unparse(tree))} {problem}", suggestion)

    def _too_complex(self) -> BadRules:
        advice = f"keep it to {MAX_SIZE} terms nested {MAX_DEPTH} deep, definitions included; `in` takes a long list"
        return self.entry.mistake(f"{self.entry.key} is too complex", advice)

    def _build(self, tree: ast.expr) -> Term:
        match tree:
            case ast.Name(name):
                return self.resolve(name, self.entry)
            case ast.Attribute(ast.Name("profile"), name):
                return self.resolve(f"profile.{name}", self.entry)
            case ast.Constant(None):
                return Term(nodes.Constant(nodes.NULL), NOTHING)
            case ast.Constant(bool(holds)):
                return Term(nodes.Constant(nodes.truth(holds)), BOOLEAN)
            case ast.Constant(int(number) | float(number)):
                return self._number(tree, number)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return self._number(tree, -number)
            case ast.Constant(str()):
                raise self.mistake(tree, "is text", "text can only be compared with a column, by ==, != or in")
            case ast.UnaryOp(ast.USub(), operand):
                return self._build(ast.BinOp(ast.Constant(0), ast.Sub(), operand))
            case ast.UnaryOp(ast.Not(), operand):
                term = self.term(operand, BOOLEAN)
                return derived(nodes.Not(term.node), BOOLEAN, term)
            case ast.BoolOp(ast.And(), operands):
                return all_of(self.entry, self._each(operands, BOOLEAN))
            case ast.BoolOp(ast.Or(), operands):
                return folded(nodes.Or, BOOLEAN, self._each(operands, BOOLEAN))
            case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
                terms = self._each([left, right], *NUMERIC)
                is_ratio = isinstance(operator, ast.Div) and terms[1].kind == MONEY
                return folded(ARITHMETIC[type(operator)], NUMBER if is_ratio else self._shared(tree, terms), terms)
            case ast.Compare():
                return Comparisons(self.entry, self.term).chain(tree)
            case ast.IfExp(test, body, orelse):
                condition, terms = self.term(test, BOOLEAN), self._each([body, orelse], BOOLEAN, *NUMERIC)
                node = nodes.Choose(condition.node, terms[0].node, terms[1].node)
                return derived(node, self._shared(tree, terms), condition, *terms)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(tree, name, arguments)
            case ast.Tuple():
                raise self.mistake(tree, "is a list", "a list goes after `in`; write numbers without commas")
        raise self.mistake(tree, "is not allowed", "use names, numbers, + - * /, comparisons, in, and, or, not, if")

    def _each(self, trees: list[ast.expr], *kinds: str) -> list[Term]:
        """Compile every part, so that a mistake in one does not hide one in the next."""
        terms, errors = [], []
        for tree in trees:
            try:
                terms.append(self.term(tree, *kinds))
            except BadRules as error:
                errors.append(error)
                if len(errors) == 5:
                    break
        if errors:
            raise BadRules(mistake for error in errors for mistake in error.mistakes)
        return terms

    def _number(self, tree: ast.expr, number: float) -> Term:
        if not abs(number) <= MAX_LITERAL:
            raise self.mistake(tree, "is too large", f"keep numbers within {MAX_LITERAL:g}")
        return Term(nodes.Constant(nodes.rounded(number * nodes.ONE)), NUMBER, least=number, most=number)

    def _call(self, tree: ast.expr, name: str, arguments: list[ast.expr]) -> Term:
        if name == "abs" and len(arguments) == 1:
            term = self.term(arguments[0], *NUMERIC)
            return replace(derived(nodes.Absolute(term.node), term.kind, term), least=0)
        if name in FOLDS and len(arguments) >= 2:
            terms = self._each(arguments, *NUMERIC, *([BOOLEAN] if name == "coalesce" else []))
            return folded(FOLDS[name], self._shared(tree, terms), terms)
        if name == "abs" or name in FOLDS:
            raise self.mistake(tree, "has the wrong number of values", "abs takes one, and the others two or more")
        raise self.entry.mistake(f"unknown function {quoted(name)}", suggest(name, ["abs", *FOLDS]))

    def _shared(self, tree: ast.expr, terms: list[Term]) -> str:
        kinds = {term.kind for term in terms} - {NOTHING}
        if BOOLEAN in kinds and len(kinds) > 1:
            raise self.mistake(tree, "mixes conditions and numbers", "make them all one or the other")
        return MONEY if MONEY in kinds else next(iter(kinds), NOTHING)
