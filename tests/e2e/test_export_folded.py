"""`proctap export --to folded`, and functions in the other reports."""

import collections
import json
import re

import pytest

from recording import (MS, NASTY, SECOND, Recording, build, frames, output_of, report_of,
                       with_stacks)

pytestmark = pytest.mark.host_only

RING = "shop::Till::ring(int)"


def weights(text):
    found = collections.Counter()
    for line in text.split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        found[stack] += int(weight)
    return found


@pytest.fixture
def folded(proctap, tmp_path):
    return lambda recording, *args: proctap.run(
        "export", "--to", "folded", *args, recording.save(tmp_path / "a"))


def test_a_real_programs_markers_are_counted(proctap, programs, workdir, root):
    program = programs.build("calls.cpp", "-O0")
    path = workdir / "events.jsonl"
    assert proctap.run("trace", "-o", path, "-m", "calls:here", "--stack", "--follow",
                       "--binary", program, "--", "sh", "-c",
                       f"for n in 2 2 2 1; do {program} $n; done").returncode == 0
    stacks = weights(output_of(proctap, "export", "--to", "folded", path))
    assert all(stack.startswith(f"{program.name};calls:here;") for stack in stacks)
    assert {stack.split(";main;")[1]: count for stack, count in stacks.items()} == {
        f"{RING};descend;descend": 3, f"{RING};descend": 1, "descend": 4}


def test_real_spans_inside_others_are_not_counted_twice(proctap, marker, workdir, root):
    path = workdir / "events.jsonl"
    assert proctap.run("trace", "-o", path, "-m", "test:work__*", "--spans", "--stack", "--",
                       marker, "start 1", "sleep 5", "start 2", "sleep 5", "done 2",
                       "done 1").returncode == 0
    inner, outer = [event["duration_ns"] for event in map(json.loads, path.open())
                    if event["type"] == "span"]
    stacks = weights(output_of(proctap, "export", "--to", "folded", path))
    assert sum(stacks.values()) == outer >= inner + 5 * MS


def test_spans_weigh_their_own_time(folded):
    assert weights(folded(with_stacks()).stdout) == {
        f"shop;main;serve;{RING};pay": 4 * MS, f"shop;main;serve;{RING}": 6 * MS,
        f"shop;main;{RING}": 2 * MS}
    assert set(weights(folded(with_stacks(), "--weight", "count").stdout).values()) == {1}


def test_counts_and_times_are_never_mixed(folded):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"])
    recording.hit(MS, process, "a:tick", {}, stack=frames("f"))
    recording.hit(2 * MS, process, "a:work", {}, MS, stack=frames("g"))
    recording.hit(5 * MS, process, "a:work", {}, MS, stack=frames("g"), unfinished=True)
    recording.end(SECOND)
    child = folded(recording)
    assert (child.stdout, child.stderr) == ("sh;a:tick;f 1\nsh;a:work;g 2\n", "")
    child = folded(recording, "--weight", "time")
    assert child.stdout == f"sh;a:work;g {MS}\n" and "left out 1 marker" in child.stderr


def test_each_name_stays_one_level(folded):
    recording = Recording()
    process = recording.spawn(0, 10, ["# a;b\n"])
    stack = frames(dict(function=None), dict(function=None, file=None), "[u8; 4]", NASTY, "job 12")
    recording.hit(MS, process, "p;:n\n", {}, stack=stack, partial={"stack": "truncated"})
    text = folded(recording.end(SECOND)).stdout
    *levels, nasty, last = text.split(";")
    assert levels == ["_# a:b\\n", "p::n\\n", "[truncated]", "[shop]", "[unknown]", "[u8: 4]"]
    assert nasty.isprintable() and nasty.startswith("</script>") and last == "job_12 1\n"


def test_what_is_missing_is_told(folded):
    recording = with_stacks()
    recording.lines.pop()
    recording.gap(40 * MS, 1, "late", duration=MS)
    child = folded(recording.end(SECOND, lost=2, gaps=1))
    assert child.returncode == 0 and len(weights(child.stdout)) == 3
    assert re.search("2 events lost.*\n.*1 gap in which", child.stderr)


@pytest.mark.no_sanitizer  # too slow
def test_more_stacks_than_its_table_holds(folded):
    recording = Recording()
    process = recording.spawn(0, 10, ["sh"])
    names = [f"{number}{'x' * 100_000}" for number in range(350)]
    for at, name in enumerate(names + names[:1]):
        recording.hit(at, process, "a:b", {}, stack=frames(name))
    text = folded(recording.end(SECOND)).stdout
    assert text.count("\n") == 351
    assert weights(text) == {f"sh;a:b;{name}": 1 + (name == names[0]) for name in names}


def test_nothing_to_export_is_an_error_that_keeps_the_old_file(folded, proctap, tmp_path):
    old = tmp_path / "old"
    old.write_text("kept")
    child = folded(build(), "-o", old)
    assert (child.returncode, old.read_text()) == (1, "kept")
    assert "has no stacks" in child.stderr and "--stack" in child.stderr
    recording = Recording()
    recording.hit(MS, recording.spawn(0, 10, ["sh"]), "a:b", {}, stack=frames("f"))
    child = folded(recording, "--weight", "time")
    assert (child.returncode, child.stdout) == (1, "") and "--weight count" in child.stderr
    child = proctap.run("export", "--to", "html", "--weight", "time", tmp_path / "a")
    assert child.returncode == 2 and "needs --to folded" in child.stderr


def test_functions_keep_their_names_and_modules_elsewhere(proctap, tmp_path):
    path = with_stacks().save(tmp_path / "a")
    text = output_of(proctap, "report", path)
    assert "  shop:shop::Till::ring\n" in text
    assert re.search(r"10.0ms +10  shop::Till::ring", text)
    assert [(it["provider"], it["name"], it["modules"])
            for it in report_of(proctap, path)["spans"]] == [
        ("function", "pay", ["shop"]), ("function", "shop::Till::ring", ["shop"])]
    trace = json.loads(output_of(proctap, "export", "--to", "perfetto", path))["traceEvents"]
    args = next(it["args"] for it in trace if it["name"] == "shop::Till::ring")
    assert (args["module"], args["stack"]) == ("shop", with_stacks().lines[3]["stack"])
