import orjson

from fraud.clock import Clock
from fraud.packets import Progress


def report(clock, partition, newest, at_end=False, source=0, offset=1, counts=(2, 0, 0)):
    clock.report(Progress(source, partition, list(counts), offset, newest, at_end))
    return clock.advance()


def test_a_partition_not_yet_heard_from_holds_the_clock():
    clock = Clock()

    assert [report(clock, 0, 900), report(clock, 1, 100), report(clock, 1, 950)] == [0, 100, 900]


def test_a_partition_at_its_end_holds_nothing_back_while_its_worker_reports():
    clock = Clock()
    report(clock, 0, 900)

    assert [report(clock, 1, 100, at_end=True), report(clock, 1, 100, at_end=True)] == [100, 900]
    assert report(clock, 0, 5000) == 900, "partition 1 has not reported since, and may have a backlog"
    assert report(clock, 1, 100, at_end=True) == 900, "that fetch may have been made before the other's"
    assert report(clock, 1, 100, at_end=True) == 5000


def test_the_clock_never_passes_the_newest_transaction_and_never_falls():
    clock = Clock()
    report(clock, 0, 100, at_end=True, counts=(1, 1, 0))

    assert report(clock, 0, 9000, source=1, counts=(1, 1, 0)) == 100
    assert report(clock, 0, 5, source=2, counts=(1, 1, 1)) == 100


def test_a_repeated_packet_is_known_by_its_offset_after_a_restart():
    clock = Clock()
    report(clock, 0, 100, offset=40)
    restored = Clock.load(orjson.loads(orjson.dumps(clock.save())))

    assert restored == clock
    assert [restored.report(Progress(0, 0, [2, 0, 0], offset, 0, False)) for offset in (30, 50, 45)] == [40, 40, 50]
