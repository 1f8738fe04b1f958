"""What all jobs of one worker share."""

from dataclasses import dataclass, field
from typing import Any

from aiokafka import TopicPartition

from agents.pace import Pace
from agents.tally import Tally
from agents.topics import Directory, Topics
from fraud.decoding.decoder import Options
from fraud.rules.ruleset import RuleSet


@dataclass
class Context:
    topics: Topics
    kafka_options: dict[str, Any]
    directory: Directory
    rules: RuleSet  # these two are replaced when the rules file changes
    options: Options
    pace: Pace = field(default_factory=Pace)
    tally: Tally = field(default_factory=Tally)
    backlogs: dict[TopicPartition, int] = field(default_factory=dict)  # how far each has been read, in commit time
    warned_at: dict[str, float] = field(default_factory=dict)  # by dead-letter reason
