"""Mistakes in a rules file: each is found, with its line and what to do."""

import random

import pytest
from click.testing import CliRunner

from app.cli import main
from fraud.rules.loading import PACKAGED, BadRules, packaged, parse
from tests.rules.cards import DAY, HOUR, SECOND, Card

FEATURES = "features:\n  n: {agg: count, window: 1m}\n  countries: {agg: distinct, window: 1h, of: merchant_country}\n"
RULES = "rules:\n  ok: {when: amount > 1, points: 70}\n"


def with_condition(condition):
    return f"{FEATURES}rules:\n  r:\n    when: >\n      {condition}\n    points: 70\n"


def mistakes(text):
    with pytest.raises(BadRules) as raised:
        parse(text)
    return [str(mistake) for mistake in raised.value.mistakes]


def test_every_mistake_is_reported_once_with_its_line():
    assert mistakes("""\
alert_on: 70
features:
  recent: {agg: cuont, window: 5 minutes}
  total:  {agg: sum, window: 91d}
rules:
  a: {when: recent > 5, points: lots}
  b: {when: amuont > 5 and chanel == 'pos', points: 10, details: "{totl}"}
  b: {when: late, points: 10}
""") == [
        "line 1: unknown key 'alert_on' in the file; did you mean alert_at?",
        "line 3: '5 minutes' is not a duration; write it like 30s, 5m, 1h or 30d",
        "line 3: agg cannot be 'cuont'; did you mean count?",
        "line 4: total has no of; add one, such as `of: amount`",
        "line 4: window cannot be 91d; keep it between 1s and 90d",
        "line 6: points cannot be 'lots'; use a whole number from -100 to 100",
        "line 7: unknown name 'amuont'; did you mean amount?",
        "line 7: unknown name 'chanel'; did you mean channel?",
        "line 7: unknown name 'totl'; did you mean total?",
        "line 8: b is also on line 7; remove or rename one",
    ]


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("amount = 5", "== to compare"),
        ("amount > 2,000", "without commas"),
        ("amount", "compare it with something"),
        ("status > 5", "is text"),
        ("merchant_id == 5", "put it in quotes"),
        ("channel == online", "put text in quotes"),
        ("amount == None", "is None"),
        ("declined == true", "did you mean True?"),
        ("status in 'declined'", "needs a list"),
        ("profile.flaged", "did you mean profile.flagged?"),
        ("__import__('os').system('true')", "is not allowed"),
        ("open('rules.yaml')", "unknown function"),
        ("amount.__class__", "is not allowed"),
        ("9 ** 9 ** 9 > 1", "is not allowed"),
        ("[x for x in 'ab']", "is not allowed"),
        ("amount > 1e999", "too large"),
        ("amount > 0x" + "f" * 5000, "cannot read"),
        ("not " * 900 + "late", "too complex"),
        ("(" * 900 + "late" + ")" * 900, "cannot read"),
        ("late or " * 9000 + "late", "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_condition(condition, advice):
    (mistake,) = mistakes(with_condition(condition))

    assert mistake.startswith("line 6: ")
    assert advice in mistake


DOUBLING = "define:\n  d0: amount\n" + "".join(f"  d{n + 1}: d{n} + d{n}\n" for n in range(60))
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
SETS = "features:\n" + "".join(f"  s{n}: {{agg: set, window: 1m, of: status}}\n" for n in range(11))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "is empty"),
        ("- a list", "not a mapping"),
        ("alert_at: 70", "no rules"),
        ("rules:\n\ta: b", "line 2: not YAML"),
        (b"\n# caf\xe9\n", "line 2: not text"),
        ("#" * 200_000, "too large"),
        ("rules: " + "[" * 5000, "nested too deeply"),
        (LAUGHS, "aliases are not allowed"),
        (DOUBLING + RULES, "too complex"),
        (SETS + RULES, "set features"),
        ("define: {a: b, b: a}\n" + RULES, "a -> b -> a"),
        ("alert_at: !!python/object/apply:os.getpid []\n" + RULES, "a YAML tag"),
        ("rules: {a: {when: ! late, points: 70}}", "write not for !"),
        ("rules: {a: {when: late, points: 70, details: one, two}}", "quote a value that has a comma"),
        ("rules: {a: {when: late, points: 70, details: '{amount:999999999}'}}", "takes no format"),
        ("features: {fraud_score: {agg: count, window: 1m}}\n" + RULES, "is taken"),
        ("features: {f: {agg: count, window: 1m, where: profile.flagged}}\n" + RULES, "own columns"),
        ("currencies: {base: USD, rates: {EUR: '1,08'}}\n" + RULES, "not a rate"),
        ("currencies: {base: EUR, rates: {EUR: 1.08}}\n" + RULES, "is the base currency"),
    ],
    ids=lambda text: str(text)[:30],
)
def test_a_bad_file(text, advice):
    assert advice in "\n".join(mistakes(text))


@pytest.mark.parametrize(
    ("condition", "warning"),
    [
        ("n < 0", "n is never below 0"),
        ("countries > 300", "countries is never above 250"),
        ("hour_utc >= 24", "hour_utc is never above 23"),
        ("amount > 100 and late and amount <= 100", "no value of amount"),
        ("merchant_country == 'UK'", "not an ISO 3166 country"),
    ],
)
def test_a_threshold_that_cannot_be_reached(condition, warning):
    (given,) = parse(with_condition(condition)).warnings

    assert given.startswith("line 6: ")
    assert warning in given


def test_points_that_cannot_reach_an_alert():
    rules = parse("alert_at: 80\nrules: {a: {when: late, points: 70}, b: {when: late, points: 70, shadow: yes}}")

    assert "the rules give 70 points at most" in rules.warnings[0]


def test_a_mangled_file_is_refused_or_works():
    rng = random.Random(1)
    pieces = [
        *"{}[](),:'\"!&*-",
        "None",
        "not",
        " in ",
        " is ",
        "countries",
        "status",
        "n",
        "1",
        "\\U7fffffff",
        "\\ud800",
    ]
    original = with_condition("n > 1 and status in ['a'] or (amount if late else 2) < 3") + '    details: "{n}"'
    outcomes = set()
    for _ in range(600):
        at = rng.randrange(len(original))
        try:
            rules = parse(original[:at] + rng.choice(pieces) + original[at + rng.randrange(6) :])
        except BadRules as error:
            outcomes.add("refused" if error.mistakes else "refused in silence")
        else:
            outcomes.add(type(Card(rules).pay(0).last()["fraud_score"]))

    assert outcomes == {"refused", int}


def test_the_version_follows_the_content_and_not_the_layout():
    version = parse(RULES).version

    assert parse("# reviewed\nrules:\n    ok:\n        when: 'amount > 1'\n        points: 70\n").version == version
    assert parse(RULES.replace("> 1", "> 2")).version != version


def test_history_is_kept_for_as_long_as_anything_looks_back():
    classic, default = parse(packaged("classic")), parse(packaged())

    assert (classic.window_us, classic.retention_us) == (HOUR * SECOND, (HOUR + 2 * DAY) * SECOND)
    assert default.window_us == 36 * DAY * SECOND  # yesterday's payment, and its merchant's 35 days


@pytest.mark.parametrize("name", PACKAGED)
def test_a_shown_file_passes_the_check(name, tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text(CliRunner().invoke(main, ["rules", "show", name]).stdout)

    result = CliRunner().invoke(main, ["rules", "check", "--strict", str(path)])

    assert result.exit_code == 0
    assert f"version {parse(packaged(name)).version}" in result.stdout


@pytest.mark.parametrize(
    ("text", "flags", "status", "said"),
    [
        (None, [], 1, "rules.yaml: cannot read the rules"),
        (with_condition("m > 1"), [], 1, "rules.yaml: line 6: unknown name 'm'"),
        (with_condition("n < 0"), [], 0, "rules.yaml: line 6: n is never below 0"),
        (with_condition("n < 0"), ["--strict"], 1, "never below 0"),
    ],
)
def test_the_check_names_the_file(tmp_path, text, flags, status, said):
    if text:
        (tmp_path / "rules.yaml").write_text(text)

    result = CliRunner().invoke(main, ["rules", "check", *flags, str(tmp_path / "rules.yaml")])

    assert result.exit_code == status
    assert said in result.stderr
