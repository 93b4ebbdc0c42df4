"""tests/recordings/schema-1.jsonl: four real runs of the first release, with every type of event.

Never make that file again or edit it: it stands for what users have kept.
"""

import collections
import json

import pytest

from harness import parse_events
from recording import SAMPLE, output_of, report_of

pytestmark = pytest.mark.host_only


@pytest.fixture(scope="module")
def events():
    """Parsing holds each line to today's schema."""
    return parse_events(SAMPLE.read_bytes())


def test_it_has_every_type(events):
    assert set(events.values("type")) == set(
        "start present ready fork exec comm exit untracked thread_start thread_exit marker span "
        "stats attach detach stopped match lost summary".split())


def test_the_report_takes_in_all_of_it(proctap, events):
    report = report_of(proctap, SAMPLE)
    assert (report["events"], report["unknown_events"]) == (len(events), 0)
    assert [run["complete"] for run in report["runs"]] == [True] * 4
    assert report["loss"] == dict(events=19, stages={"rate_limit": 19}, missing_lines=0,
                                  torn_lines=0, bad_lines=0, damaged_files=0, unfinished_runs=0)
    ended = {it["proc_id"]: it for it in report["processes"] if it["state"] == "ended"}
    assert len(ended) == len(events.of("exit")) == len(report["processes"]) - 1
    for event in events.of("exit"):
        for field in "exit_code", "signal", "duration_ns", "user_ns", "max_rss_kb":
            assert ended[event["proc_id"]].get(field) == event.get(field)
    counts = collections.Counter(events.of("marker").values("name"))
    for event in events.of("stats", lambda it: "sum_ns" not in it):
        counts[event["name"]] += event["count"]
    assert {it["name"]: it["count"] for it in report["markers"] if it["count"]} == counts
    assert [(it["name"], it["count"], it["unfinished"]) for it in report["spans"]] == [
        ("work", 3, 1)]
    assert output_of(proctap, "report", SAMPLE).startswith("LOSS: 19 events")


def test_erlang_traffic(proctap, events):
    erlang = report_of(proctap, SAMPLE)["erlang"]
    (cat,) = [port for port in erlang["ports"] if port["port_name"] == "cat"]
    assert (cat["driver"], cat["bytes"]) == ("spawn", len("hello"))
    calls = {it["driver"]: it["calls"] for it in erlang["drivers"]}
    assert sum(calls.values()) == len(events.of("marker", provider="erlang"))
    assert events.of(name="driver__stop_select", args={"name": "udp_ine"})
    assert calls["udp_inet"] == 11 and "udp_ine" not in calls


def test_the_perfetto_export_has_every_hit(proctap, events):
    trace = json.loads(output_of(proctap, "export", "--to", "perfetto", SAMPLE))["traceEvents"]
    hits = [it for it in trace if it["cat"] in ("test", "erlang")]
    originals = events.of(where=lambda it: it["type"] in ("marker", "span"))
    assert len(hits) == len(originals)
    for hit, event in zip(hits, originals):
        assert (hit["name"], hit["tid"]) == (event["name"], event["tid"])
        assert event["args"].items() <= hit["args"].items()
    assert sum(it["ph"] == "C" for it in trace) == len(events.of("stats"))
