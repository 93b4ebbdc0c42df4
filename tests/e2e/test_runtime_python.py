"""A private copy of Debian's Python."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.host_only
# The tests run on that same Python. From 3.12 it has no markers for functions and lines.
HAS_FUNCTION_MARKERS = sys.version_info < (3, 12)

# Runs each line that it reads, and prints `result`.
EVALUATOR = """
import gc, sys
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    result = None
    exec(line)
    print(result, flush=True)
"""


@pytest.fixture
def python(programs):
    return programs.copy(Path("/usr/bin/python3").resolve())


def hits(events):
    return [(hit["name"], *hit["args"].items()) for hit in events.of("marker")]


def test_nested_and_failed_imports(proctap, python, workdir):
    (workdir / "außen.py").write_text("try:\n    import absent\nexcept ImportError:\n    pass\n")
    events = proctap.record("-m", "python:import__*", "--", python, "-SBc", "import außen",
                            cwd=workdir)
    assert events.one("attach")["file"] == str(python)
    assert hits(events)[-4:] == [
        ("import__find__load__start", ("module", "außen")),
        ("import__find__load__start", ("module", "absent")),
        ("import__find__load__done", ("module", "absent"), ("found", False)),
        ("import__find__load__done", ("module", "außen"), ("found", True)),
    ]


def test_a_collection_counts_what_python_does(proctap, programs, python):
    target = programs.start(python, "-ISc", EVALUATOR)
    target.ask("gc.collect()")
    trace = proctap.trace("-p", target.pid, "-m", "python:gc__*")
    target.ask("for cycle in [[] for _ in range(38)]: cycle.append(cycle)")
    assert target.ask("result = gc.collect(1)") == "37"  # the last one still has a name
    assert hits(trace.stop()) == [("gc__start", ("generation", 1)), ("gc__done", ("collected", 37))]


def test_functions_are_entered_and_left_under_a_profiler(proctap, programs, python, workdir):
    (workdir / "shop.py").write_text("def inner():\n    pass\ndef outer():\n    inner()\n")
    target = programs.start(python, "-SBc", EVALUATOR, cwd=workdir)
    target.ask("import shop; sys.setprofile(lambda *_: None)")
    if not HAS_FUNCTION_MARKERS:
        run = proctap.run("trace", "-p", target.pid, "-m", "python:function__*")
        assert run.returncode != 0 and "python:function__*" in run.stderr
        return
    trace = proctap.trace("-p", target.pid, "-m", "python:function__*")
    target.ask("shop.outer()")
    calls = trace.stop().of("marker", lambda hit: hit["args"]["filename"] == f"{workdir}/shop.py")
    assert [(hit["name"], hit["args"]["function"], hit["args"]["line"]) for hit in calls] == [
        ("function__entry", "outer", 3), ("function__entry", "inner", 1),
        ("function__return", "inner", 2), ("function__return", "outer", 4)]


def test_an_audit_event(proctap, python):
    events = proctap.record("-m", "python:audit", "--", python, "-ISc",
                            "import sys; sys.audit('shop.pay', 5)")
    assert events.of("marker").values("args.event").count("shop.pay") == 1


def test_a_glob_leaves_out_the_line_marker(proctap, python):
    events = proctap.record("-m", "python:*", "--", python, "-ISc", "pass")
    assert events.one("attach")["sites"] == (7 if HAS_FUNCTION_MARKERS else 5)
    assert "python:line" not in events.summary["hits"]
