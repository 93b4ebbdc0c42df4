"""Reloads that change what a job's programs need, or who names its output."""

import pathlib

import pytest
from harness import parse_events

TICK = "test:tick(n:int)"


def test_a_job_is_restarted_for_its_first_span_and_for_no_later_one(service, target, marker):
    keys = {"exe": marker, "marker": TICK}
    timed = {"a": {"function": f"{marker.name}:tick -> void"}}
    service.start(jobs={"a": {}}, **keys)
    for jobs in (timed, {"a": {}}, timed):
        assert service.reload(jobs=jobs, **keys) == "collecting"
    target.ask("tick 1")
    events = service.stop()
    assert events.one("span", name="tick")["job"] == "a"
    assert events.one("gap", reason="unwatched")["job"] == "a"


def test_a_file_passes_between_the_top_level_and_a_job(service, target, marker, workdir):
    keys, other = {"exe": marker, "marker": TICK}, workdir / "other.jsonl"
    service.start(**keys)
    for change in ({"output": other, "jobs": {"a": {"output": service.output}, "b": {}}},
                   {"jobs": {"a": {}}}, {}):
        assert service.reload(**change, **keys) == "collecting"
        target.ask("tick 1")
    events = service.stop()
    assert [hit.get("job") for hit in events.of("marker")] == ["a", "a", None]
    assert not events.of("gap", reason="unwatched")
    events = parse_events(other.read_bytes())
    events.check_run()
    assert events.of("marker").values("job") == ["b"]


@pytest.mark.parametrize("first", ["top level", "job"])
def test_a_collector_that_had_jobs_moves_its_output(service, target, marker, workdir, first):
    keys, own, moved = {"exe": marker, "marker": TICK}, workdir / "own", workdir / "moved"
    service.start(jobs={"a": {"output": own}}, output=own if first != "job" else moved, **keys)
    for output in (own, moved):
        assert service.reload(output=output, **keys) == "collecting"
    target.ask("tick 1")
    assert len(service.stop(own, moved).of("marker")) == 1
    assert len(parse_events(moved.read_bytes()).of("marker")) == 1


def test_a_new_file_does_not_repeat_the_targets_of_a_job_that_has_ended(service, target, marker):
    service.start(exe=marker, marker=TICK, jobs={"few": {"count": 1}, "all": {}})
    tasks = pathlib.Path(f"/proc/{service.process.pid}/task")
    threads = [comm for comm in tasks.glob("*/comm") if comm.read_text() == "proctap-job\n"]
    assert len(threads) == 2
    target.ask("tick 1")
    service.process.until(lambda: not all(map(pathlib.Path.exists, threads)), "the first to end")
    rotated = service.output.rename(service.output.with_suffix(".old"))
    assert "reload failed" in service.reload(no_such_key=1)
    service.stop(rotated, service.output)
    assert parse_events(service.output.read_bytes()).of("present").values("job") == ["all"]
