"""A rules file as YAML nodes, which know their lines, and the mistakes found in it.

Every scalar is text until its key says what it is, so Norway stays `NO`, and no tag builds an object.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

import yaml

MAX_FILE_BYTES = 128 * 1024  # parsed in well under the two seconds that a reload may take
MAX_NESTING = 8
UNITS_US = {"s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86_400 * 10**6}
MAX_DAYS = 90
BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Mistake:
    line: int
    problem: str
    suggestion: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}; {self.suggestion}"


class BadRules(ValueError):
    """A rules file that cannot be used."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        super().__init__("\n".join(map(str, self.mistakes)))


def suggest(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word[:64].lower(), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(choices)}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


class Findings:
    """Collects mistakes, so that one reading reports them all."""

    def __init__(self) -> None:
        self.mistakes: set[Mistake] = set()
        self.warnings: set[Mistake] = set()

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except BadRules as error:
            self.note(error)

    def note(self, error: BadRules) -> None:
        self.mistakes.update(error.mistakes)


@dataclass(frozen=True)
class Entry:
    """A key and its value."""

    key: str
    line: int
    node: yaml.Node
    findings: Findings

    def mistake(self, problem: str, suggestion: str) -> BadRules:
        return BadRules([Mistake(self.line, problem, suggestion)])

    def warn(self, problem: str, suggestion: str) -> None:
        self.findings.warnings.add(Mistake(self.line, problem, suggestion))

    def mapping(self, keys: Collection[str] | None = None, most: int = 300) -> dict[str, "Entry"]:
        """Return the entries whose keys are allowed, and note the others."""
        if isinstance(self.node, yaml.ScalarNode) and not self.node.value:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.mistake(f"{self.key} is not a mapping", "write `key: value` pairs, with a space after the colon")
        if len(self.node.value) > most:
            raise self.mistake(f"{self.key} has {len(self.node.value)} entries", f"keep it to {most}")
        entries: dict[str, Entry] = {}
        for key, value in self.node.value:
            with self.findings.noting():
                line = key.start_mark.line + 1
                entry = Entry(
                    Entry(f"a key in {self.key}", line, key, self.findings).text(), line, value, self.findings
                )
                if keys is not None and entry.key not in keys:
                    cut_short = self.node.flow_style and value.value == ""
                    advice = "quote a value that has a comma" if cut_short else suggest(entry.key, keys)
                    raise entry.mistake(f"unknown key {quoted(entry.key)} in {self.key}", advice)
                if entry.key in entries:
                    raise entry.mistake(
                        f"{entry.key} is also on line {entries[entry.key].line}", "remove or rename one"
                    )
                entries[entry.key] = entry
        return entries

    def require(self, entries: Mapping[str, "Entry"], key: str, example: str) -> "Entry":
        if key not in entries:
            raise self.mistake(f"{self.key} has no {key}", f"add one, such as `{key}: {example}`")
        return entries[key]

    def items(self, most: int) -> list["Entry"]:
        """Return a list's items, or a lone value as a list of one."""
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        if len(nodes) > most:
            raise self.mistake(f"{self.key} has {len(nodes)} items", f"keep it to {most}")
        return [Entry(self.key, self.line, node, self.findings) for node in nodes]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.mistake(f"{self.key} is not a single value", "quote text that starts with { or [")
        text = str(self.node.value).strip()
        if re.search("[\ud800-\udfff]", text):
            raise self.mistake(f"{self.key} has half of a surrogate pair", "write the character itself")
        return text

    def choice(self, choices: Mapping[str, T]) -> T:
        text = self.text()
        if text.lower() not in choices:
            raise self.mistake(f"{self.key} cannot be {quoted(text)}", suggest(text, choices))
        return choices[text.lower()]

    def integer(self, least: int, most: int) -> int:
        text = self.text()
        if not re.fullmatch(r"[-+]?[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise self.mistake(f"{self.key} cannot be {quoted(text)}", f"use a whole number from {least} to {most}")
        return int(text)

    def duration_us(self) -> int:
        text = self.text()
        match = re.fullmatch(r"([0-9]{1,9}) ?([smhd])", text)
        if not match:
            raise self.mistake(f"{quoted(text)} is not a duration", "write it like 30s, 5m, 1h or 30d")
        duration_us = int(match[1]) * UNITS_US[match[2]]
        if not 0 < duration_us <= MAX_DAYS * UNITS_US["d"]:
            raise self.mistake(f"{self.key} cannot be {text}", f"keep it between 1s and {MAX_DAYS}d")
        return duration_us


def _plain_events(text: str | bytes) -> Iterator[yaml.Event]:
    """Refuse tags, which swallow a leading `!`, and aliases and deep nesting, which make a small file costly."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise BadRules([Mistake(line, "the file is nested too deeply", "a rules file needs four levels at most")])
        if getattr(event, "tag", None):
            raise BadRules([Mistake(line, "a value starts with !, which is a YAML tag", "remove it; write not for !")])
        if isinstance(event, yaml.AliasEvent):
            raise BadRules([Mistake(line, "YAML aliases are not allowed", "name what repeats under define:")])
        yield event


def read(text: str | bytes) -> tuple[Entry, str]:
    """Return the whole file as one entry, and its version: a hash in which comments and layout do not count."""
    if len(text) > MAX_FILE_BYTES:
        raise BadRules([Mistake(1, "the file is too large", f"keep it under {MAX_FILE_BYTES // 1024} kB")])
    try:
        content = [(type(event).__name__, getattr(event, "value", "")) for event in _plain_events(text)]
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        advice = "indent with spaces, close each bracket, and quote text that has a colon, a comma or a brace"
        mistake = Mistake(mark.line + 1 if mark else 1, f"not YAML: {error.problem}{where}", advice)
    except yaml.reader.ReaderError as error:
        before = text[: error.position]
        line = (before.count("\n") if isinstance(before, str) else before.count(b"\n")) + 1
        mistake = Mistake(line, f"not text: {error.reason}", "save the file as UTF-8")
    except BadRules:
        raise
    except (ValueError, OverflowError):
        mistake = Mistake(1, "not YAML: an escape names no character", "write the character itself")
    else:
        if node is not None:
            return Entry("the file", 1, node, Findings()), hashlib.sha256(ascii(content).encode()).hexdigest()[:8]
        mistake = Mistake(1, "the file is empty", "start from `cardwatch rules show`")
    raise BadRules([mistake])
