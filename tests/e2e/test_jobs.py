"""[[job]]: several questions in one collector, and `proctap reload`."""

import subprocess
import threading

import pytest
from harness import parse_events, wait_until

TICK = "test:tick(n:int)"


def test_jobs_share_a_marker_and_make_one_run(service, target, marker):
    service.start(exe=marker, marker="test:work__*", spans=True, jobs={
        "all": {"stats": "1h"},
        "slow ones": {"slower_than": "100ms"},
        "raw": {"spans": False, "marker": [TICK, "test:work__done"]}})
    for command in ("start 1", "sleep 100", "done 1", "tick 2"):
        target.ask(command)
    events = service.stop()
    assert [[event.get("job") for event in events.of(kind)]
            for kind in ("start", "ready", "summary", "present")] == [
        [None], [None], [None], ["all", "slow ones", "raw"]]
    assert events.one("ready")["seq"] > events.of("attach")[-1]["seq"]
    assert events.one("stats", job="all", name="work")["count"] == 1
    assert events.one("span")["job"] == "slow ones"
    assert [(hit["job"], hit["name"], hit["args"]) for hit in events.of("marker")] == [
        ("raw", "work__done", {"arg1": 1}), ("raw", "tick", {"n": 0}), ("raw", "tick", {"n": 1})]
    assert events.summary["hits"]["test:work__done"]["fired"] == 3


def test_a_job_has_its_own_output_and_all_share_the_metrics(service, target, marker, workdir):
    own, metrics = workdir / "own.jsonl", workdir / "proctap.prom"
    service.start(exe=marker, marker=TICK, metrics_file=metrics, jobs={
        "a": {}, "b": {"output": own, "where": "n > 0"}, "c": {"marker": []}})
    target.ask("tick 3")
    assert service.stop().of("marker").values("job") == ["a"] * 3
    events = parse_events(own.read_bytes())
    events.check_run()
    assert events.of("marker").values("job") == ["b"] * 2
    lines = metrics.read_text().splitlines()
    assert {'proctap_events_total{job="a",type="marker"} 3', 'proctap_targets{job="c"} 1',
            'proctap_events_total{job="b",type="marker"} 2'} <= set(lines)
    subprocess.run(["promtool", "check", "metrics"], input=metrics.read_bytes(), check=True)


@pytest.mark.kernel
def test_reloads_add_change_and_remove_a_job_and_another_loses_no_hit(service, target, marker,
                                                                      workdir):
    keys = {"exe": marker, "marker": TICK}
    service.start(jobs={"steady": {}}, **keys)
    done = threading.Event()
    bursts = []

    def load():
        while not done.wait(0.01):
            bursts.append(target.ask("tick 2"))

    thread = threading.Thread(target=load)
    thread.start()
    try:
        for other in ({"other": {}}, {"other": {"stats": "1h"}}, {}):
            assert service.reload(jobs={"steady": {}, **other}, **keys) == "collecting"
            before = len(bursts)
            wait_until(lambda: len(bursts) > before + 1, "the load")
    finally:
        done.set()
        thread.join()
    events = service.stop()
    assert events.of("marker", job="steady").values("args.n") == [0, 1] * len(bursts)
    row, gap = events.one("stats", job="other"), events.one("gap", reason="unwatched")
    last_hit = events.of("marker", job="other")[-1]
    assert gap["job"] == "other" and last_hit["seq"] < gap["seq"] < row["seq"] and row["count"] > 0
    assert events.of("untracked").values("job") == ["other"] * 2


def test_a_reload_turns_a_plain_collector_into_jobs_and_back(service, target, marker):
    keys = {"exe": marker, "marker": TICK}
    service.start(**keys)
    for jobs in ({"a": {}}, {}):
        service.reload(jobs=jobs, **keys)
        target.ask("tick 1")
    assert [hit.get("job") for hit in service.stop().of("marker")] == ["a", None]


def test_a_job_moves_to_an_output_of_its_own_which_ends_with_it(service, target, marker, workdir):
    keys, own = {"exe": marker, "marker": TICK}, workdir / "own.jsonl"
    service.start(jobs={"a": {}, "b": {}}, **keys)
    service.reload(jobs={"a": {}, "b": {"output": own}}, **keys)
    target.ask("tick 2")
    service.reload(jobs={"a": {}}, **keys)
    events = parse_events(own.read_bytes())
    events.check_run()
    assert len(events.of("marker", job="b")) == 2
    rotated = service.output.rename(service.output.with_suffix(".old"))
    service.reload(jobs={"a": {}}, **keys)
    assert service.stop(rotated, service.output).of("marker").values("job") == ["a"] * 2
    assert parse_events(service.output.read_bytes()).of("present").values("job") == ["a"]


def test_a_reload_that_fails_halfway_is_undone(service, target):
    service.start(pid=target.pid, jobs={"a": {"marker": TICK}, "b": {"marker": TICK}})
    status = service.reload(pid=target.pid, jobs={
        "a": {"marker": "test:text"}, "b": {"marker": "test:text", "binary": service.config}})
    assert "job 'b'" in status and "proctap.toml" in status
    target.ask("text unseen")
    target.ask("tick 1")
    hits = service.stop().of("marker")
    assert sorted((hit["job"], hit["name"]) for hit in hits) == [("a", "tick"), ("b", "tick")]


def test_the_collector_outlives_a_job_that_reaches_its_limit(service, target, marker):
    service.start(exe=marker, marker=TICK, jobs={"few": {"count": 1}, "more": {"count": 4}})
    target.ask("tick 2")
    service.process.until(lambda: b'"detach"' in service.output.read_bytes(), "the first to end")
    target.ask("tick 3")
    assert service.process.wait() == 0
    assert sorted(service.stop().of("marker").values("job")) == ["few"] + ["more"] * 4


def test_each_job_lets_go_of_a_file_that_is_overwritten(service, marker):
    service.start(exe=marker, marker=TICK, jobs={"a": {}, "b": {}})
    subprocess.run(["sh", "-c", 'cat "$0" >"$0.new" && cat "$0.new" >"$0"', marker], check=True,
                   timeout=40)  # the kernel breaks a lease after 45 s
    service.process.until(lambda: service.output.read_bytes().count(b'"attach"') >= 4, "arming")
    subprocess.run([marker, "tick 1"], check=True)
    assert sorted(service.stop().of("marker").values("job")) == ["a", "b"]


def test_reload_waits_for_the_verdict(service, proctap, target, marker):
    service.start(exe=marker)
    for keys, status, words in [({"marker": TICK}, 0, ""),
                                ({"ring_size": "1M"}, 2, "ring-size cannot change"),
                                ({"output": "/nonexistent/events"}, 1, "/nonexistent/events")]:
        service.configure(exe=marker, **keys)
        run = proctap.run("reload", "-p", service.process.pid)
        assert run.returncode == status and words in run.stderr
        target.ask("tick 1")
    assert len(service.stop().of("marker")) == 3


def test_reload_signals_nothing_but_a_collector(proctap, target):
    run = proctap.run("reload", "-p", target.pid)
    assert run.returncode == 2 and "is no collector" in run.stderr
    assert target.ask("tick 1") == "0"


@pytest.mark.parametrize("text, words", [
    ('[[job]]\nexe = "x"', ":1: this job has no name"),
    ('[[job]]\nname = "a"\n[[job]]\nname = "a"', ":3: two jobs are named 'a'"),
    ('[[job]]\nname = "a\\"b"', "cannot be a job's name"),
    ('[job]\nname = "a"', "two pairs of brackets"),
    ('[[jobs]]\nname = "a"', "[[job]]"),
    ('name = "a"', "[[job]]"),
    ('[[job]]\nname = "a"\nmarkr = "x"', ":3: unknown key 'markr'"),
    ('exe = "x"\n[[job]]\nname = "a"\nby = "n"', "job 'a': "),
    ('[[job]]\nname = "a"\n[[job]]\nname = "b"\nformat = "text"', ":3: job 'b': it shares"),
    ('[[job]]\nname = "a"\noutput = "x"\n[[job]]\nname = "b"\nmetrics-file = "./x"', "one file"),
    ("".join(f'[[job]]\nname = "{n}"\n' for n in range(17)), "more than 16 jobs"),
])
def test_mistakes(proctap, workdir, text, words):
    config = workdir / "proctap.toml"
    config.write_text(text)
    run = proctap.run("collect", "--config", config, "--check")
    assert run.returncode == 2 and words in run.stderr
