import json
import logging

import pytest

from app.logs import BURST_LINES, JsonFormatter, TextFormatter, Throttle
from app.settings import BadSetting, Settings


def record(message, *arguments, at=0, line=1, level=logging.WARNING, name="cardwatch"):
    made = logging.LogRecord(name, level, "shard.py", line, message, arguments, None)
    made.created = at
    return made


def test_an_outage_costs_a_few_lines_a_minute_and_hides_nothing_else():
    throttle = Throttle()
    outage = [record(f"cards-{shard}: down", at=second) for second in range(61) for shard in range(16)]

    passed = [TextFormatter().format(each) for each in outage if throttle.filter(each)]

    assert len(passed) == 2 * BURST_LINES
    assert passed[BURST_LINES] == "1970-01-01T00:01:00.000Z WARNING cards-0: down (955 more like this were left out)"
    assert throttle.filter(record("another matter", at=60, line=2))
    assert throttle.filter(record("cards-0: %r", PermissionError(), at=60))
    assert throttle.filter(record("the end", at=60, level=logging.CRITICAL))


def test_a_json_event_is_one_line_whatever_its_message():
    line = JsonFormatter().format(record('two\n"lines" \udc80', name="faust.app"))

    assert "\n" not in line
    expected = {"time": "1970-01-01T00:00:00.000Z", "level": "warning", "logger": "faust.app"}
    assert json.loads(line) == expected | {"message": 'two\n"lines" ?'}


def test_an_unknown_format_is_refused():
    with pytest.raises(BadSetting, match="CARDWATCH_LOG_FORMAT must be text or json"):
        Settings(log_format="xml")
