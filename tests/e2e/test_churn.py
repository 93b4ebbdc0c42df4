"""Starting in a storm of forks, execs and thread exits: the stream against the storm's record."""

import collections
import math
from typing import NamedTuple

import pytest

from harness import EMULATED

# More would leave an emulated machine no time for anything else.
FLAGS = ["-DLANES=1"] if EMULATED else []


class Step(NamedTuple):
    what: str
    time: int
    value: int


def read_record(path):
    lives = collections.defaultdict(list)
    for line in path.read_text().splitlines():
        pid, what, time, value = line.split()
        lives[int(pid)].append(Step(what, int(time), int(value)))
    return lives


def true_stories(steps, copies, selected, ready):
    """Each way to tell a life: tracing may have begun before any step up to `ready`."""
    lines, is_target = [], [False]  # for each step, and before each step
    for step in steps:
        before = is_target[-1]
        if step.what == "exec":
            after = copies[step.value] in selected
            line = ("exec", str(copies[step.value])) if after else ("untracked", None)
        else:
            after, line = step.what == "fork", (step.what, step.value)
        lines.append([line] if before or after else [])
        is_target.append(after)

    for cut, step in enumerate([*steps, Step("nothing", math.inf, 0)]):
        rest = sum(lines[cut:], [])
        yield [("present", None)] * is_target[cut] + rest
        if step.time > ready:
            return
        if step.what == "exec" and is_target[cut + 1]:
            yield rest  # the exec came before the scan did


def story_of(events):
    detail = {"fork": "ppid", "exec": "exe", "exit": "exit_code"}
    return [(e["type"], e.get(detail.get(e["type"]))) for e in events
            if e["type"] not in ("marker", "gap")]


def check_hits(steps, events, copies, selected, ready):
    possible, running = [], copies[0]
    for step in steps:
        running = copies[step.value] if step.what == "exec" else running
        if step.what == "hit" and running in selected:
            possible.append(step.value)
    seen = [event["args"]["time"] for event in events if event["type"] == "marker"]
    assert len(set(seen)) == len(seen) and set(seen) <= set(possible)
    assert [time for time in seen if time > ready] == [time for time in possible if time > ready]
    assert not events or events[0]["type"] != "marker", "a hit came before its process"


def compare(events, lives, copies, selected):
    assert events.summary["lost"] == 0
    ready = events.one("ready")
    assert all(event["seq"] < ready["seq"] for event in events.of("present"))
    told = collections.defaultdict(list)
    for event in events.of(where=lambda e: "pid" in e):
        told[event["pid"]].append(event)
    assert told.keys() <= lives.keys()
    for pid, steps in lives.items():
        assert len({event["proc_id"] for event in told[pid]}) <= 1
        changes = [step for step in steps if step.what != "hit"]
        stories = list(true_stories(changes, copies, selected, ready["boot_ns"]))
        assert story_of(told[pid]) in stories, (pid, changes, ready, told[pid])
        check_hits(steps, told[pid], copies, selected, ready["boot_ns"])


@pytest.mark.parametrize(
    "starts",
    [pytest.param(50, marks=pytest.mark.host_only), pytest.param(3, marks=pytest.mark.kernel)],
)
def test_nothing_is_missing_doubled_or_leaked(proctap, programs, unique_name, workdir, starts):
    copies = [programs.build("storm.c", *FLAGS, name=unique_name + end) for end in "ab"]
    first, second = copies
    for seed in range(starts):
        record = workdir / f"record{seed}"
        storm = programs.start(first, record, *copies, seed)
        selectors, selected = [
            (["--exe", first], [first]),
            (["--exe", f"{unique_name}?", "--binary", second], copies),
            (["-p", storm.pid, "-f", "--binary", second], copies),
        ][seed % 3]
        trace = proctap.trace(*selectors, "-m", "storm:hit(time:int)")
        ready = trace.events.one("ready")["boot_ns"]
        trace.wait_for("fork", lambda e: e["boot_ns"] > ready, nth=20)
        storm.finish()
        events = trace.end() if "-p" in selectors else trace.stop()
        compare(events, read_record(record), copies, selected)
