"""--flight: hits are kept in memory, and written only on a trigger."""

import signal
import subprocess

import pytest

TICK = "test:tick(n:int)"


def dumps_in(events):
    """Each `dump` line with the events that it announces."""
    return [(dump, events[dump["seq"] + 1:][:dump["events"]]) for dump in events.of("dump")]


def numbers(hits):
    return [hit["args"]["n"] for hit in hits]


def dump_now(trace):
    count = len(trace.events.of("dump"))
    trace.signal(signal.SIGUSR1)
    return trace.wait_for("dump", nth=count + 1)


def test_without_a_trigger_only_process_events_are_written(proctap, marker):
    events = proctap.record("--flight", "1m", "-m", TICK, "--", marker, "tick 50", "exit 3",
                            status=3)
    assert [len(events.of(kind)) for kind in ("exec", "exit", "marker", "dump")] == [1, 1, 0, 0]
    assert events.summary["hits"]["test:tick"] == {
        "fired": 50, "written": 0, "filtered": 50, "lost": 0}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_crash_dumps_before_its_exit(proctap, target, number):
    trace = proctap.trace("-p", target.pid, "--flight", "1m", "-m", TICK, "-m", "text(word:str)")
    target.ask("tick 3")
    target.ask("hex 6361ff")
    target.signal(number)
    events = trace.end()
    ((dump, hits),) = dumps_in(events)
    assert (dump["trigger"], dump["pid"], dump["since"]) == ("crash", target.pid, hits[0]["time"])
    assert [hit["args"] for hit in hits] == [{"n": 0}, {"n": 1}, {"n": 2}, {"word": "ca\ufffd"}]
    assert hits[-1]["raw"] == {"args.word": "Y2H/"}
    assert {hit["comm"] for hit in hits} == {events.one("present")["comm"]}
    assert events.one("exit")["seq"] == hits[-1]["seq"] + 1
    assert hits[-1]["boot_ns"] < dump["boot_ns"] == events.one("exit")["boot_ns"]


def test_a_polite_end_is_no_crash_but_is_an_exit(proctap, programs, marker):
    for flags, triggers in [([], []), (["--dump-on", "exit"], ["exit"])]:
        target = programs.start(marker)
        trace = proctap.trace("-p", target.pid, "--flight", "1m", "-m", TICK, *flags)
        target.ask("tick 1")
        target.signal(signal.SIGTERM)
        assert trace.end().of("dump").values("trigger") == triggers


def test_a_signal_dumps_all_targets_in_order_and_each_hit_once(proctap, programs, marker):
    one, other = programs.start(marker), programs.start(marker)
    trace = proctap.trace("--exe", marker, "--flight", "1m", "-m", TICK)
    for target in (one, other, one):
        target.ask("tick 2")
    dump_now(trace)
    dump_now(trace)
    other.ask("tick 1")
    trace.signal(signal.SIGUSR1)
    first, empty, last = dumps_in(trace.stop())
    assert [hit["pid"] for hit in first[1]] == [one.pid] * 2 + [other.pid] * 2 + [one.pid] * 2
    assert (first[0]["trigger"], "pid" in first[0]) == ("signal", False)
    assert (empty[1], numbers(last[1])) == ([], [0])


def test_old_hits_are_filtered_but_a_hung_process_keeps_its_last(proctap, target):
    trace = proctap.trace("-p", target.pid, "--flight", "50ms", "-m", TICK)
    target.ask("tick 5")
    target.ask("sleep 100")
    assert dump_now(trace)["events"] == 0
    target.signal(signal.SIGKILL)
    events = trace.end()
    assert numbers(events.of("marker")) == [4]
    assert events.summary["hits"]["test:tick"]["filtered"] == 4


def test_an_open_span_does_not_take_the_place_of_the_last_hit(proctap, target):
    trace = proctap.trace("-p", target.pid, "--flight", "50ms", "--spans", "-m", TICK,
                          "-m", "test:work__*")
    for command in ("start 7", "tick 5", "sleep 100"):
        target.ask(command)
    target.signal(signal.SIGKILL)
    ((_, hits),) = dumps_in(trace.end())
    assert [hit["name"] for hit in hits] == ["tick", "work"] and numbers(hits[:1]) == [4]


def test_a_noisy_target_leaves_a_quiet_ones_history(proctap, programs, marker):
    quiet, noisy = programs.start(marker), programs.start(marker)
    trace = proctap.trace("--exe", marker, "--flight", "10m", "--flight-size", "256K", "-m", TICK)
    quiet.ask("tick 100")
    noisy.ask("tick 50000")
    dump_now(trace)
    events = trace.stop()
    assert numbers(events.of("marker", pid=quiet.pid)) == list(range(100))
    kept = numbers(events.of("marker", pid=noisy.pid))
    assert 1000 < len(kept) < 256 * 1024 // 64 and kept == list(range(50000 - len(kept), 50000))


def test_a_slow_span_and_a_marker_are_triggers(proctap, target):
    trace = proctap.trace("-p", target.pid, "--flight", "1m", "--spans", "-m", "test:work__*",
                          "-m", "test:t*", "--dump-on", "slow:100ms,marker:test:tex*")
    for command in ("tick 1", "start 1", "sleep 100", "done 1", "tick 2", "text a", "tick 1"):
        target.ask(command)
    target.signal(signal.SIGKILL)
    found = [(dump["trigger"], [hit["name"] for hit in hits])
             for dump, hits in dumps_in(trace.end())]
    assert found == [("slow", ["tick", "work"]), ("marker", ["tick", "tick", "text"])]


def test_a_dump_has_stacks_and_the_span_that_the_crash_left_open(proctap, target):
    trace = proctap.trace("-p", target.pid, "--flight", "1m", "--spans", "--stack", "-m", TICK,
                          "-m", "test:work__*", "--slower-than", "1h")
    target.ask("tick 1")
    target.ask("start 7")
    target.signal(signal.SIGKILL)
    ((_, (tick, span)),) = dumps_in(trace.end())
    assert tick["stack"][0]["function"] == "tick" and span["unfinished"]
    assert "main" in [frame["function"] for frame in span["stack"]]


def test_a_crash_loop_is_cut_to_each_last_hit(proctap, programs, marker):
    trace = proctap.trace("--exe", marker, "--flight", "1m", "--flight-size", "32K", "-m", TICK)
    for _ in range(25):
        target = programs.start(marker)
        target.ask("tick 1000")
        target.signal(signal.SIGKILL)
        trace.wait_for("exit", pid=target.pid)  # dumps that wait together share the memory
    events = trace.stop()
    sizes = [len(hits) for _, hits in dumps_in(events)]
    assert [numbers(hits)[-1] for _, hits in dumps_in(events)] == [999] * 25
    assert sizes[0] > 100 and sizes[-15:] == [1] * 15
    assert "dumps" in events.one("warning")["cause"]


def test_a_large_dump_waits_for_a_slow_reader(root, proctap, target):
    child = proctap.start("trace", "-p", target.pid, "--flight", "10m", "-m", TICK,
                          stdout=subprocess.PIPE)
    lines = child.popen.stdout
    while b'"ready"' not in lines.readline():
        pass
    target.ask("tick 100000")
    target.signal(signal.SIGKILL)
    target.wait()
    rest = lines.read().splitlines()
    assert child.wait() == 0
    kinds = [line[9:line.index(b'"', 9)] for line in rest]
    assert kinds == [b"dump"] + [b"marker"] * 100000 + [b"exit", b"detach", b"summary"]


def test_a_trigger_that_no_marker_can_match_is_named(proctap, marker):
    events = proctap.record("--flight", "1s", "--dump-on", "marker:tock", "-m", TICK, "--", marker,
                            "tick 1")
    assert "marker:tock" in events.one("warning")["cause"]


def test_the_signal_does_not_end_a_trace_that_has_no_recorder(proctap, target):
    trace = proctap.trace("-p", target.pid)
    trace.signal(signal.SIGUSR1)
    assert "--flight" in trace.wait_for("warning")["hint"]


@pytest.mark.parametrize("flags, words", [
    (["--flight", "0"], "--flight cannot be 0"),
    (["--flight", "1s", "--flight-size", "1"], "--flight-size"),
    (["--flight", "1s", "--stats", "1s"], "--stats writes no hits"),
    (["--dump-on", "exit"], "--dump-on needs --flight"),
    (["--flight", "1s", "--dump-on", "crash,oops"], "'oops' is no trigger"),
    (["--flight", "1s", "--dump-on", "slow:soon"], "'soon'"),
    (["--flight", "1s", "--dump-on", "slow:1s"], "--spans"),
    (["--flight", "1s", "--dump-on", "marker:"], "no name"),
])
def test_mistakes(proctap, flags, words):
    run = proctap.run("trace", "--check", "--exe", "/x", "-m", TICK, *flags)
    assert run.returncode == 2 and words in run.stderr


def test_the_signal_dumps_the_job_that_has_a_recorder(service, target, marker):
    service.start(exe=marker, marker=TICK, jobs={"box": {"flight": "1m"}, "none": {"marker": []}})
    target.ask("tick 2")
    service.process.signal(signal.SIGUSR1)
    events = service.stop()
    assert (events.one("dump")["job"], len(events.of("marker", job="box"))) == ("box", 2)
