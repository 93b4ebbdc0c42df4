"""--stats, --by and --sum."""

import collections
import re
import subprocess

import pytest

from harness import need
from test_select_cgroup import cgroups  # noqa: F401

TICK = ["-m", "test:tick(n:int)"]
NOTE = ["-m", "pairs:note(id:int, text:str)"]
WORK = ["-m", "test:work__*(id:int)", "--spans"]
ONCE = ["--stats", "1h"]  # only the last, partial interval is written
MILLISECOND = 1_000_000


def counts_by_key(events):
    counts = collections.Counter()
    for row in events.of("stats"):
        assert row.get("other", False) == (row["key"] is None)
        counts[row["key"]] += row["count"]
    return dict(counts)


@pytest.mark.kernel
def test_counts_are_exact_and_need_no_ring(proctap, target):
    options = [*TICK, "-m", "test:twice", "-m", "test:text", "--ring-size", "64K"]
    trace = proctap.trace("-p", target.pid, *options, *ONCE)
    trace.freeze()
    target.ask("threads 4 2500")
    target.ask("twice")
    trace.thaw()
    events = trace.stop()
    assert {row["name"]: row["count"] for row in events.of("stats")} == {"tick": 10000, "twice": 2}
    assert not events.of("marker") and events.summary["lost"] == 0
    assert events.summary["hits"]["test:tick"]["fired"] == 10000


@pytest.mark.parametrize("by", [[], ["--by", "n", "--max-keys", 8]], ids=["whole", "by"])
def test_intervals_add_up_exactly_under_load(proctap, target, by):
    trace = proctap.trace("-p", target.pid, *TICK, "--stats", "20ms", *by)
    rounds = 0
    while len(set(trace.events.of("stats").values("boot_ns"))) < 4:
        target.ask("threads 4 5000")
        rounds += 1
    rows = trace.stop().of("stats")
    assert sum(rows.values("count")) == rounds * 20000
    assert all(row["count"] > 0 and row["interval_ns"] > 0 for row in rows)


def test_counts_survive_their_processes(proctap, marker):
    events = proctap.record(*TICK, *ONCE, "--", marker, "fork 3", "fork 4", "tick 5")
    assert events.one("stats")["count"] == 12
    assert len(events.of("exit")) == 3


def test_where_comes_before_counting(proctap, marker):
    events = proctap.record(*TICK, *ONCE, "--where", "n >= 7", "--", marker, "tick 10")
    assert events.one("stats")["count"] == 3
    assert events.summary["hits"]["test:tick"]["filtered"] == 7


@pytest.mark.kernel
def test_keys_beyond_the_limit_go_to_the_other_row(proctap, marker):
    options = [*TICK, *ONCE, "--by", "n", "--max-keys", 3]
    events = proctap.record(*options, "--", marker, "tick 10", "tick 2")
    assert counts_by_key(events) == {"0": 2, "1": 2, "2": 1, None: 7}
    assert set(events.of("stats").values("by")) == {"n"}


def test_threads_that_race_for_new_keys_lose_no_count(proctap, marker):
    events = proctap.record(*TICK, *ONCE, "--by", "n", "--", marker, "threads 8 500")
    assert counts_by_key(events) == {str(n): 8 for n in range(500)}


@pytest.fixture
def pairs(programs):
    return programs.start(programs.build("pairs.c"))


def test_by_text_tells_apart_all_that_is_read(proctap, pairs):
    trace = proctap.trace("-p", pairs.pid, *NOTE, "--by", "text", *ONCE)
    texts = ["x" * size + end for size in (6, 7, 115, 116, 127, 128, 231, 1023) for end in "12"]
    cut = "y" * 1024
    for text in (*texts, texts[0], "", cut + "1", cut + "2"):  # without one it is NULL
        pairs.ask(f"note 0 {text}".strip())
    events = trace.stop()
    assert counts_by_key(events) == {**dict.fromkeys(texts, 1), texts[0]: 2, cut: 2, None: 1}
    assert events.one("stats", key=cut)["partial"]["key"] == "truncated"


@pytest.mark.parametrize("interval", ["10ms", "1h"])
def test_the_busiest_key_gets_its_row_after_many_short_lived_ones(proctap, pairs, interval):
    trace = proctap.trace("-p", pairs.pid, *NOTE, "--by", "text", "--stats", interval)
    pairs.ask(";".join(f"note 0 sender{n}" for n in range(1500)))
    trace.freeze()  # so that no interval has just one of these
    pairs.ask(";".join(["note 0 busy"] * 500))
    trace.thaw()
    counts = counts_by_key(trace.stop())
    assert counts.pop("busy") == 500 and sum(counts.values()) == 1500


def test_more_keys_than_the_kernel_holds_lose_no_count(proctap, target):
    trace = proctap.trace("-p", target.pid, *TICK, "--by", "n", "--sum", "n", *ONCE)
    trace.freeze()
    target.ask("threads 2 30000")
    trace.thaw()
    target.ask("threads 2 30000")
    rows = trace.stop().of("stats")
    assert len(rows) == 1025
    assert sum(rows.values("count")) == 120000
    assert sum(rows.values("sum")) == 4 * sum(range(30000))


def test_by_several_with_a_sum(proctap, pairs):
    options = [*NOTE, "-m", "pairs:lend(amount:int)", "--by", "text,comm,pid", "--sum", "id"]
    trace = proctap.trace("-p", pairs.pid, *options, *ONCE)
    pairs.ask("note 5 a; note -7 a; note 100 b; note 1; lend 3")
    rows = trace.stop().of("stats")
    who = {"comm": "pairs", "pid": str(pairs.pid)}
    assert [(row["keys"], row["count"], row.get("sum")) for row in rows] == [
        ({"text": "b", **who}, 1, 100),
        ({"text": "a", **who}, 2, -2),
        ({"text": None, **who}, 1, 1),
        (who, 1, None),
    ]
    assert (rows[0]["by"], rows[0]["key"]) == ("text,comm,pid", f"b,pairs,{pairs.pid}")


def test_by_pid_and_comm_outlive_their_process(proctap, marker):
    steps = ["rename a-long-name-indeed", "fork 3", "rename b", "tick 2"]
    events = proctap.record(*TICK, *ONCE, "--by", "pid,comm", "--", marker, *steps)
    fork = events.one("fork")
    assert counts_by_key(events) == {f"{fork['pid']},a-long-name-ind": 3, f"{fork['ppid']},b": 2}


@pytest.mark.kernel
def test_by_container(proctap, target, cgroups):  # noqa: F811
    one, other = "0123456789abcdef" * 4, "f" * 64
    trace = proctap.trace("-p", target.pid, *TICK, *ONCE, "--by", "container")
    for group, count in ((f"docker-{one}.scope/a", 1), (f"docker-{one}.scope/b", 2),
                         (f"{one}/cri-containerd-{other}.scope", 4)):
        cgroups.move(target.pid, group)
        target.ask(f"tick {count}")
    assert counts_by_key(trace.stop()) == {one: 3, other: 4}


def test_a_span_takes_keys_and_its_sum_from_either_end_however_long_it_lasts(proctap, pairs):
    ends = ["-m", "job__start(id:int, query:str)", "-m", "job__done(rows:int, state:str)"]
    options = [*ends, *NOTE, "--spans", "--by", "query,state", "--sum", "rows", "--stats", "10ms"]
    trace = proctap.trace("-p", pairs.pid, *options)
    pairs.ask("job__start 1 select 1")
    for intervals in (1, 2, 3):
        pairs.ask("note 0")
        trace.wait_for("stats", name="note", nth=intervals)
    pairs.ask("job__done 7 ok")
    row = trace.stop().one("stats", name="job")
    assert (row["keys"], row["count"], row["sum"]) == ({"query": "select 1", "state": "ok"}, 1, 7)


@pytest.mark.parametrize(
    "options, words",
    [
        (["--by", "n,,pid"], "is not a name"),
        (["--by", "n,n"], "twice"),
        (["--by", "n,word,pid,comm,container"], "more than 4"),
        (["--sum", "word"], "not an integer"),
        (["--sum", "size"], "they have n, word"),
    ],
)
def test_a_bad_key_or_sum_is_wrong_usage(proctap, root, target, options, words):
    run = proctap.run("trace", "-p", target.pid, *TICK, "-m", "text(word:str)", *ONCE, *options)
    assert run.returncode == 2 and words in run.stderr


def test_by_a_negative_number_and_a_marker_without_the_argument(proctap, marker):
    options = ["-m", "test:work__start(id:int)", *TICK, "--by", "id"]
    events = proctap.record(*options, *ONCE, "--", marker, "start -7", "tick 2")
    assert events.one("stats", name="work__start")["key"] == "-7"
    assert events.one("stats", name="tick")["count"] == 2


def test_by_an_unknown_name_is_an_error_that_lists_the_known(proctap, root, target):
    run = proctap.run("trace", "-p", target.pid, "-m", "test:tick(serial:int)", *ONCE, "--by", "x")
    assert run.returncode == 2 and "--by" in run.stderr and "serial" in run.stderr


QUICK, SLOW = ["start 1", "done 1"], ["start 2", "sleep 50", "done 2"]


@pytest.mark.kernel
def test_a_histogram_accounts_for_every_span(proctap, marker):
    events = proctap.record(*WORK, *ONCE, "--", marker, *QUICK * 9, *SLOW, "start 3")
    row = events.one("stats")
    assert (row["name"], row["count"], row["unfinished"]) == ("work", 10, 1)
    bounds = [bucket["le_ns"] for bucket in row["buckets"]]
    assert bounds == sorted(set(bounds)) and bounds[-1] >= 50 * MILLISECOND
    assert sum(bucket["count"] for bucket in row["buckets"]) == 10
    # With four buckets an octave, a duration is at least four fifths of its bucket's bound.
    most = sum(bucket["le_ns"] * bucket["count"] for bucket in row["buckets"])
    assert 0.8 * most <= row["sum_ns"] <= most
    assert row["p50_ns"] <= bounds[-2] and 0.8 * bounds[-1] <= row["p99_ns"] <= bounds[-1]
    assert not events.of("span")


def test_spans_by_an_argument_and_slower_than(proctap, marker):
    events = proctap.record(*WORK, *ONCE, "--by", "id", "--", marker, *QUICK * 2, *SLOW)
    assert counts_by_key(events) == {"1": 2, "2": 1}
    assert events.one("stats", key="2")["sum_ns"] >= 50 * MILLISECOND

    events = proctap.record(*WORK, *ONCE, "--slower-than", "1h", "--", marker, *QUICK)
    assert not events.of("stats") and events.summary["hits"]["test:work__done"]["filtered"] == 1


def test_spans_by_an_argument_of_their_end(proctap, marker):
    options = ["-m", "test:work__start(id:int)", "-m", "test:work__done(code:int)", "--spans"]
    events = proctap.record(*options, *ONCE, "--by", "code", "--", marker, "start 1", "done 5")
    assert counts_by_key(events) == {"5": 1}


def test_text_is_a_table_with_bars(proctap, root, marker):
    run = proctap.run("trace", "-t", *WORK, *ONCE, "--", marker, *QUICK * 3)
    assert re.search(r"COUNT +PER S +P50 +P99 +TOTAL +SPAN\n +3 .* test:work\n.*[#█]", run.stdout)


@pytest.mark.parametrize("stats", [[], ONCE], ids=["spans", "stats"])
def test_span_histograms_go_into_the_metrics_file(proctap, marker, workdir, stats):
    path = workdir / "metrics"
    proctap.record(*WORK, *stats, "--metrics-file", path, "--", marker, *QUICK * 2, *SLOW)
    samples = dict(re.findall(r"\nproctap_span_duration_seconds_(\S+) (\S+)", path.read_text()))

    def sample(part):
        (value,) = (float(value) for name, value in samples.items() if part in name)
        return value

    assert sample("count{") == sample('le="+Inf"') == 3
    assert sample("sum{") >= 0.05


def test_keys_are_labels_on_request_and_up_to_a_limit(proctap, pairs, workdir):
    def samples(*options):
        path = workdir / "metrics"
        trace = proctap.trace("-p", pairs.pid, "-m", "pairs:note(id:int, name:str)", *ONCE,
                              "--by", "name", "--sum", "id", "--metrics-file", path, *options)
        pairs.ask('note 30 a"b; note 30 a"b; note 20 c\x1b; note 2 d; note 1 e')
        trace.stop()
        subprocess.run([need("promtool"), "check", "metrics"], input=path.read_bytes(), check=True)
        return re.findall(r'\nproctap_key_(\w+)_total{provider="pairs",name="note",(.*)} (.*)',
                          path.read_text())

    assert samples() == []
    labels = ['key_name="a\\"b"', r'key_name="c\\x1b"', 'other="true"']
    assert samples("--metrics-keys", 2) == [*zip(["hits"] * 3, labels, ["2", "1", "2"]),
                                            *zip(["amount"] * 3, labels, ["60.0", "20.0", "3.0"])]


def test_a_span_of_a_thread_that_has_ended_is_counted_as_unfinished(proctap, pairs):
    trace = proctap.trace("-p", pairs.pid, "-m", "pairs:job__*", "--spans", "--stats", "50ms")
    pairs.ask("job__start 1")
    pairs.ask("thread job__start 2")
    trace.wait_for("stats", unfinished=1)
    pairs.ask("job__done 1")
    rows = trace.stop().of("stats")
    assert (sum(rows.values("count")), sum(rows.values("unfinished"))) == (1, 1)


def test_a_key_whose_only_span_is_unfinished_has_its_own_row(proctap, marker):
    events = proctap.record(*WORK, *ONCE, "--by", "id", "--", marker, "start 7")
    assert events.one("stats", unfinished=1)["key"] == "7"
