"""The recipes in examples/ run as they are, and show what they promise."""

import pytest

from harness import PROCTAP, REPO, parse_events

pytestmark = pytest.mark.host_only


@pytest.fixture
def recipe(root, children, workdir):
    def run(name):
        child = children.start(REPO / f"examples/{name}.sh", "--format", "json",
                               env={"PROCTAP": str(PROCTAP), "TMPDIR": str(workdir)})
        assert child.finish() == 0, child.stderr
        events = parse_events(child.stdout_path.read_bytes())
        events.check_run()
        assert events.one("attach")["file"].startswith(f"{workdir}/")
        assert events.summary["unmatched"] == []
        assert not list(workdir.iterdir())
        return events
    return run


def test_erlang(recipe):
    events = recipe("erlang")
    spawn = events.one("marker", lambda hit: hit["args"].get("mfa") == "erlang:exit/1")
    events.one("marker", args={"process": spawn["args"]["process"], "reason": "out_of_coffee"})


def test_python(recipe):
    events = recipe("python")
    events.one("span", args={"module": "colorsys", "found": True})
    assert 2 in events.of("span", name="gc").values("args.generation")


def test_postgresql(recipe):
    spans = recipe("postgresql").of("span")
    assert spans.values("args.query") == [
        "select count(*) from pg_class", "create role shop password ?",
        "select pg_sleep($1 / ?)\n", "select pg_sleep($1 / ?)\n"]


def test_java(recipe):
    events = recipe("java")
    assert "unfinished" not in events.one("span", name="vm__init")
    assert "Reference Handler" in events.of("marker").values("args.name")


def test_cxx(recipe):
    assert recipe("cxx").of("marker").values("name") == ["throw", "catch"]


def test_tls(recipe):
    args = recipe("tls").one("span", lambda span: span["args"]["size"] > 0)["args"]
    assert (args["data"], args["result"]) == ("GET /secret HTTP/1.0\r\n\r\n", 24)
