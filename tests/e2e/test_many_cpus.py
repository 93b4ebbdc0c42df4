"""Each CPU collects its hits apart. The recording has them in order all the same.

scripts/test-kernel --cpus 16 runs these on more CPUs than the machine has.
"""

import collections
import os

import pytest

from harness import EMULATED

pytestmark = [pytest.mark.kernel, pytest.mark.portable]
STEP = "roam:step(counter:int, number:int, text:str)"
CPUS = len(os.sched_getaffinity(0))
STEPS = 2000 if EMULATED else 20_000


@pytest.fixture
def roam(programs):
    return programs.build("roam.c")


def numbers_by_counter(events):
    numbers = collections.defaultdict(list)
    for args in events.of("marker").values("args"):
        number = args["number"]
        assert args["text"] == "x" * (1000 if number % 53 == 52 else number % 40)
        numbers[args["counter"]].append(number)
    return numbers


def test_threads_that_take_turns_are_written_in_turn(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("-p", process.pid, "-m", STEP)
    assert int(process.ask(f"relay {STEPS}")) == CPUS
    assert numbers_by_counter(trace.stop()) == {0: list(range(STEPS))}


def test_hits_lie_between_the_fork_the_exec_and_the_exit(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("--exe", roam, "-m", STEP)
    process.ask("spawn 32")
    lives = collections.defaultdict(list)
    for event in trace.stop().of(where=lambda event: event.get("pid", process.pid) != process.pid):
        lives[event["pid"]].append(event["args"]["number"] if "args" in event else event["type"])
    assert list(lives.values()) == [["fork", 0, "exec", 1, 2, "exit"]] * 32


def test_each_thread_keeps_its_order_as_it_moves(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("-p", process.pid, "-m", STEP)
    each = 2 * STEPS // CPUS
    assert int(process.ask(f"race {each}")) == CPUS
    assert numbers_by_counter(trace.stop()) == {index: list(range(each)) for index in range(CPUS)}


def test_a_full_ring_loses_an_exact_number_and_keeps_the_order(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("-p", process.pid, "-m", STEP, "--ring-size", "128K")
    each = 2 * STEPS // CPUS
    trace.freeze()
    process.ask(f"race {each}")
    trace.thaw()
    events = trace.stop()
    numbers = numbers_by_counter(events).values()
    assert all(kept == sorted(set(kept)) for kept in numbers)
    lost = sum(events.of("lost", stage="ring_marker").values("count"))
    assert 0 < lost == each * CPUS - sum(map(len, numbers))


def test_one_thread_can_use_the_whole_ring(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("-p", process.pid, "-m", STEP, "--ring-size", "256K")
    count = 256 * 1024 * 73 // 100 // 88  # of the markers' three quarters, at 88 bytes each
    trace.freeze()
    process.ask(f"stay {count}")
    trace.thaw()
    assert trace.stop().of("marker").values("args.number") == list(range(count))


def test_a_hit_does_not_wait_for_its_batch_to_fill(proctap, programs, roam):
    process = programs.start(roam)
    trace = proctap.trace("-p", process.pid, "-m", STEP)
    for round_number in range(1, 4):
        process.ask("relay 5")
        trace.wait_for("marker", nth=5 * round_number)
