"""--spans and --slower-than."""

import json
import time

import pytest

JOB = ["-m", "pairs:job__start(id:int, task:str)", "-m", "pairs:job__done(code:int, result:str)"]
MILLISECOND = 1_000_000


@pytest.fixture
def pairs(programs):
    return programs.start(programs.build("pairs.c"))


@pytest.fixture
def spans(proctap, pairs):
    return lambda *options: proctap.trace("-p", pairs.pid, "--spans", *options)


def outcomes(events):
    """For each span, the id of its start and the code of its end, or None if none came."""
    return [
        (span["args"]["id"], None if span.get("unfinished") else span["args"]["code"])
        for span in events.of("span")
    ]


@pytest.mark.kernel
def test_a_span_takes_the_place_of_its_two_markers(spans, pairs):
    trace = spans(*JOB, "-m", "pairs:note")
    before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    pairs.ask("job__start 1 build; note 0; sleep 20; job__done 2 fine")
    after = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    events = trace.stop()
    span, note = events.one("span"), events.one("marker")
    assert (span["provider"], span["name"], span["tid"]) == ("pairs", "job", pairs.pid)
    assert span["args"] == {"id": 1, "task": "build", "code": 2, "result": "fine"}
    began = span["boot_ns"] - span["duration_ns"]
    assert before < began < note["boot_ns"] <= span["boot_ns"] - 20 * MILLISECOND
    assert span["boot_ns"] < after and "unfinished" not in span
    assert [hits["written"] for hits in events.summary["hits"].values()] == [1, 1, 1]


def test_the_three_kinds_of_suffix_and_a_start_without_a_partner(spans, pairs):
    trace = spans("-m", "pairs:*")
    pairs.ask("job__start 1; phase__begin 2; call__entry 3; lone__start 4")
    pairs.ask("phase__end 2; job__done 1; call__return 3")
    events = trace.stop()
    assert events.of("span").values("name") == ["phase", "job", "call"]
    assert events.of("marker").values("name") == ["lone__start"]


@pytest.mark.parametrize(
    "signature, expected",
    [("(id:int)", {"id": 1, "arg2": 0}), ("", {"arg1": 1, "arg2": 0, "end_arg1": 2})],
)
def test_arguments_that_both_ends_have(spans, pairs, signature, expected):
    trace = spans("-m", f"pairs:job__*{signature}")
    pairs.ask("job__start 1; job__done 2")
    assert trace.stop().one("span")["args"] == {**expected, "end_arg2": 0}


@pytest.mark.kernel
def test_nested_spans_end_innermost_first(spans, pairs):
    trace = spans(*JOB)
    pairs.ask("job__start 1; job__start 2; job__done 2; job__start 3; job__done 3; job__done 1")
    events = trace.stop()
    assert outcomes(events) == [(2, 2), (3, 3), (1, 1)]
    *inner, outer = events.of("span").values("duration_ns")
    assert sum(inner) < outer


def test_nesting_deeper_than_the_limit_pairs_nothing_wrongly(spans, pairs):
    trace = spans(*JOB)
    pairs.ask(";".join(f"job__start {n}" for n in range(600)))
    pairs.ask(";".join(f"job__done {n}" for n in reversed(range(600))))
    pairs.ask("job__start 600; job__done 600")
    told = outcomes(trace.stop())
    assert sorted(start for start, _ in told) == list(range(601))
    assert all(end in (start, None) for start, end in told)
    assert sum(end is not None for _, end in told) == 513


def test_threads_pair_only_their_own(spans, pairs):
    trace = spans(*JOB)
    for line in ("job__start 1", "thread job__done 9; job__start 2; job__done 2", "job__done 1"):
        pairs.ask(line)
    events = trace.stop()
    assert outcomes(events) == [(2, 2), (1, 1)]
    assert [tid == pairs.pid for tid in events.of("span").values("tid")] == [False, True]
    assert events.one("lost", stage="span")["count"] == 1  # the end without a start


@pytest.mark.parametrize("ending", ["thread", "exec", "exit", "kill"])
def test_a_start_whose_end_cannot_come_is_written_as_unfinished(spans, pairs, ending):
    trace = spans(*JOB)
    pairs.ask(("thread " if ending == "thread" else "") + "job__start 1 lost; job__start 2")
    if ending == "exec":
        pairs.ask(f"exec {pairs.argv[0]}")
    elif ending != "thread":
        pairs.finish() if ending == "exit" else pairs.popen.kill()
    trace.wait_for("span", nth=2)
    events = trace.stop() if ending in ("thread", "exec") else trace.end()
    assert sorted(outcomes(events)) == [(1, None), (2, None)]
    assert all(span["seq"] < end["seq"] for span in events.of("span") for end in events.of("exit"))


def test_a_span_that_is_open_when_the_trace_ends(spans, pairs):
    trace = spans(*JOB)
    pairs.ask("job__start 1 pending; sleep 5")
    span = trace.stop().one("span", unfinished=True)
    assert span["args"]["task"] == "pending" and span["duration_ns"] >= 5 * MILLISECOND


@pytest.fixture
def loans(workdir):
    """Options for a pair that a catalog names, and that is matched by an argument."""

    def options(key):
        marker = {"args": "id:int, who:str"}
        span = {"name": "loan", "start": "lend", "done": "repay", "key": key, "nests": False}
        catalog = {"provider": "pairs", "markers": {"lend": marker, "repay": marker}}
        (workdir / "loans.json").write_text(json.dumps({**catalog, "spans": [span]}))
        return ["--defs", workdir / "loans.json", "-m", "pairs:lend", "-m", "pairs:repay"]

    return options


@pytest.mark.parametrize("key", ["id", pytest.param("who", marks=pytest.mark.kernel)])
def test_a_key_argument_pairs_across_threads(spans, pairs, loans, key):
    trace = spans(*loans(key))
    for line in ("thread lend 1 ann", "lend 2 bob", "repay 1 ann", "thread repay 2 bob"):
        pairs.ask(line)
    events = trace.stop()
    assert events.of("span", name="loan").values("args.who") == ["ann", "bob"]
    assert not events.of("span", unfinished=True) and events.summary["lost"] == 0


def test_a_pair_that_does_not_nest_is_unfinished_at_its_next_start(spans, pairs, loans):
    trace = spans(*loans("id"))
    pairs.ask("lend 1 first; lend 1 second; repay 1 second")
    trace.wait_for("span", nth=2)
    told = [(span["args"]["who"], "unfinished" in span) for span in trace.stop().of("span")]
    assert told == [("first", True), ("second", False)]


@pytest.mark.host_only
def test_erlang_collections_are_paired_by_process(proctap, beam):
    vm = beam.start()
    trace = proctap.trace("-p", vm.pid, "--spans", "-m", "erlang:gc_major__*")
    process = vm.eval("[erlang:garbage_collect() || _ <- [1, 2, 3]], self()")
    own = trace.stop().of("span", lambda e: e["args"]["process"] == process, name="gc_major")
    assert len(own) >= 3 and not own.of(unfinished=True)


def test_slower_than_keeps_only_slow_spans(spans, pairs):
    trace = spans(*JOB, "--slower-than", "200ms")
    pairs.ask("job__start 1; job__start 2; job__done 2; sleep 200; job__done 1")
    events = trace.stop()
    assert outcomes(events) == [(1, 1)]
    for hits in events.summary["hits"].values():
        assert hits == {"fired": 2, "written": 1, "filtered": 1, "lost": 0}


@pytest.mark.parametrize("condition", ["id == 2", "code == 2"])
def test_where_on_either_end_decides_for_the_span(spans, pairs, condition):
    trace = spans(*JOB, "--where", condition)
    pairs.ask("job__start 1; job__start 2; job__start 3; job__done 3; job__done 2; job__done 1")
    events = trace.stop()
    assert outcomes(events) == [(2, 2)]
    assert [hits["filtered"] for hits in events.summary["hits"].values()] == [2, 2]


def test_a_full_ring_never_joins_the_ends_of_different_spans(spans, pairs):
    trace = spans(*JOB, "--ring-size", "64K")
    pairs.ask("job__start 0")
    trace.freeze()
    pairs.ask(";".join(f"job__start {n}; job__done {n}" for n in range(1, 1000)))
    pairs.ask("job__done 0; job__start 1000")
    trace.thaw()
    trace.wait_for("lost")
    pairs.ask("job__done 1000; job__start 1001; job__done 1001")
    events = trace.stop()
    told = outcomes(events)
    assert (1001, 1001) in told
    assert all(end == start for start, end in told), "a span whose end was lost is not unfinished"
    assert [hits["fired"] for hits in events.summary["hits"].values()] == [1002, 1002]


def test_count_counts_spans(spans, pairs):
    trace = spans(*JOB, "--count", 2)
    pairs.ask("job__start 0;" + ";".join(f"job__start {n}; job__done {n}" for n in (1, 2, 3)))
    assert outcomes(trace.end()) == [(1, 1), (2, 2)]


def test_spans_without_any_pair_say_so(spans):
    trace = spans("-m", "pairs:note")
    trace.stop()
    assert "--spans" in trace.stderr


@pytest.mark.slow
def test_starts_that_never_end_make_way_for_new_ones(spans, pairs, loans):
    trace = spans(*loans("id"))
    pairs.ask(";".join(f"lend {n}" for n in range(13000)))  # over three quarters of the table
    assert trace.wait_for("span", unfinished=True)["args"]["id"] == 0
    pairs.ask("repay 12999")
    events = trace.stop()
    assert sorted(events.of("span").values("args.id")) == list(range(13000))
    assert events.one("span", lambda e: "unfinished" not in e)["args"]["id"] == 12999


@pytest.mark.parametrize("options", [[], pytest.param(["--stats", "1h"], marks=pytest.mark.kernel)],
                         ids=["spans", "stats"])
def test_a_burst_of_starts_gives_up_the_oldest_and_loses_none(spans, pairs, loans, options):
    trace = spans(*loans("id"), *options)
    trace.freeze()
    pairs.ask(";".join(f"lend {n}" for n in range(17000)))  # more than the table holds
    pairs.ask(";".join(f"repay {n}" for n in range(16000, 17000)))
    trace.thaw()
    events = trace.stop()
    assert events.summary["lost"] == 0
    if options:
        row = events.one("stats", name="loan")
        assert (row["count"], row["unfinished"]) == (1000, 16000)
    else:
        assert sorted(events.of("span", unfinished=True).values("args.id")) == list(range(16000))
        assert len(events.of("span")) == 17000


def test_an_end_without_a_start_is_no_loss_if_where_rejects_it(spans, pairs):
    trace = spans(*JOB, "--where", "code == 2")
    pairs.ask("job__done 1; job__done 2")
    hits = trace.stop().summary["hits"]["pairs:job__done"]
    assert (hits["filtered"], hits["lost"]) == (1, 1)
