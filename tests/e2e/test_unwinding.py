"""--stack: finding the frames. The truth is the target's own, from backtrace(3)."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import REPO, need

HERE = ["-m", "unwind:here", "--stack"]
NO_POINTERS = ["-fomit-frame-pointer"]
POINTERS = ["-fno-omit-frame-pointer"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
SIGNED = ["-mbranch-protection=pac-ret"] if os.uname().machine == "aarch64" else []
SOURCE = REPO / "tests/e2e/programs/unwind.c"


def functions(hit):
    return [frame["function"] for frame in hit["stack"]]


def callers(hit):
    return [frame["address"] for frame in hit["stack"] if not frame.get("inlined")][1:]


def run(proctap, programs, program, *ways, options=()):
    """For each way, the hit and what the program printed."""
    target = programs.start(program)
    trace = proctap.trace("-p", target.pid, *HERE, *options)
    answers = [target.ask(way).split() for way in ways]
    return list(zip(trace.stop().of("marker"), answers, strict=True))


@pytest.fixture
def perf_map():
    """Gives the path for a pid, and removes the file afterwards."""
    paths = []

    def path_for(pid):
        path = Path(f"/tmp/perf-{pid}.map")
        assert not os.path.lexists(path), "a process of another pid namespace has that file"
        paths.append(path)
        return path
    yield path_for
    for path in paths:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("compiler, flags", [
    pytest.param("gcc", NO_POINTERS + SIGNED, marks=[pytest.mark.kernel, pytest.mark.portable]),
    ("gcc", ["-static"]), ("clang", ["-O3", "-g", *NO_POINTERS])])
def test_through_libc_threads_and_signal_frames(proctap, programs, compiler, flags):
    program = programs.build("unwind.c", *flags, compiler=compiler)
    hits = run(proctap, programs, program, "libc", "thread", "signal", "altstack", "inlined")
    for hit, truth in hits:
        assert callers(hit) == truth and "partial" not in hit
    for hit, _ in hits[2:4]:
        assert functions(hit)[1] == "on_fault" and functions(hit)[3:5] == ["load", "fault"]
        assert hit["stack"][3]["offset"] == 0


@pytest.mark.kernel
@pytest.mark.portable
def test_frame_pointers_lead_on_where_the_copy_ends(proctap, programs):
    program = programs.build("unwind.c", *POINTERS, *SIGNED)
    for hit, truth in run(proctap, programs, program, "large", "aligned"):
        assert callers(hit) == truth and "partial" not in hit


@pytest.mark.host_only
def test_without_them_a_large_frame_cuts_the_stack(proctap, programs):
    [(hit, truth)] = run(proctap, programs, programs.build("unwind.c", *NO_POINTERS), "large")
    assert callers(hit) == truth[:1] and hit["partial"] == {"stack": "truncated"}


@pytest.mark.portable
def test_at_a_first_instruction(proctap, programs):
    program = programs.build("unwind.c", *NO_POINTERS)
    (known, _), *hits = run(proctap, programs, program, "inlined", "entry", "bare_entry")
    for name, (hit, _) in zip(["entry", "bare_entry"], hits):
        assert functions(hit) == [name, *functions(known)[2:]] and "partial" not in hit


def test_at_the_entry_of_a_function_that_is_probed(proctap, programs):
    target = programs.start(programs.build("unwind.c", *NO_POINTERS))
    trace = proctap.trace("-p", target.pid, "-F", "here", "--stack")
    truth = target.ask("thread").split()
    assert callers(trace.stop().one("marker")) == truth


@pytest.mark.parametrize("compiler, arrow", [
    pytest.param("gcc", "", marks=[pytest.mark.kernel, pytest.mark.portable]),
    ("clang", " -> void")])
def test_frame_pointers_at_an_entry_have_the_direct_caller(proctap, programs, compiler, arrow):
    target = programs.start(programs.build("unwind.c", *POINTERS, *SIGNED, compiler=compiler))
    trace = proctap.trace("-p", target.pid, "-F", f"unwind:here{arrow}", "--stack",
                          "--frame-pointers")
    truth = target.ask("inlined").split()
    assert callers(trace.stop().one("span" if arrow else "marker"))[:3] == truth[:3]


@pytest.mark.host_only
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 code")
@pytest.mark.parametrize("way", [[], ["--frame-pointers"]], ids=["unwound", "frame_pointers"])
def test_entries_that_are_probed_after_their_stack_has_grown(proctap, programs, way):
    """Each probe is on the call, and only the second function has made a frame record by then."""
    program = programs.build("grown.c", "-O0", text=r"""
        #define FUNCTION(name, before, after) void name(void); __asm__( \
          ".text; .type " #name ", @function;" #name ": sub $24, %rsp;" before "call leaf;" after \
          "add $24, %rsp; ret; .size " #name ", . - " #name)
        void leaf(void) {}
        FUNCTION(bare, "", "");
        FUNCTION(framed, "mov %rbp, 16(%rsp); lea 16(%rsp), %rbp;", "mov 16(%rsp), %rbp;");
        void caller(void) { bare(); framed(); }
        int main(void) { caller(); }""")
    hits = proctap.record("-F", "grown:bare", "-F", "grown:framed", "--stack", *way, "--",
                          program).of("marker")
    assert [functions(hit)[:3] for hit in hits] == [
        [name, "caller", "main"] for name in ("bare", "framed")]
    assert all(hit["stack"][0]["offset"] > 0 for hit in hits)


@pytest.mark.parametrize("flags", [POINTERS, ["-g", *NO_POINTERS]], ids=["pointers", "debug_frame"])
def test_a_program_without_eh_frame(proctap, programs, flags):
    [(hit, _)] = run(proctap, programs, programs.build("unwind.c", *NO_TABLES, *flags), "libc")
    assert functions(hit)[:2] == ["here", "compare"] and functions(hit)[-1] == "_start"
    assert functions(hit)[-6:-3] == ["sort", "obey", "main"] and "partial" not in hit


def test_a_coroutine_whose_stack_ends_with_its_mapping(proctap, programs):
    [(hit, truth)] = run(proctap, programs, programs.build("unwind.c"), "coroutine")
    assert callers(hit)[:len(truth)] == truth and "sort" in functions(hit)


def line_of(function):
    lines = SOURCE.read_text().splitlines()
    return 1 + next(n for n, line in enumerate(lines) if line.endswith(f"the line in {function}"))


@pytest.mark.parametrize("compiler, flags, apart", [
    ("gcc", ["-g"], False), ("gcc", ["-gdwarf-4"], True), ("clang", ["-g"], True)])
def test_inlined_frames_and_source_lines(proctap, programs, compiler, flags, apart):
    program = programs.build("unwind.c", *flags, compiler=compiler)
    if apart:
        subprocess.run([need("objcopy"), "--only-keep-debug", "--compress-debug-sections", program,
                        f"{program}.debug"], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program],
                       check=True)
    [(hit, truth)] = run(proctap, programs, program, "inlined")
    assert [(frame["address"], frame["function"], frame.get("inlined", False), frame["line"])
            for frame in hit["stack"][1:4]] == [
        (truth[0], name, name != "inlining", line_of(name))
        for name in ("inner", "outer", "inlining")]
    assert {Path(frame["source"]).read_text() for frame in hit["stack"][:5]} == {SOURCE.read_text()}


@pytest.mark.portable
@pytest.mark.parametrize("way", [[], ["--frame-pointers"]], ids=["unwound", "frame_pointers"])
def test_jit_code_is_named_from_a_growing_perf_map(proctap, programs, perf_map, way):
    target = programs.start(programs.build("unwind.c", "-O0"))
    perf_map(target.pid)
    trace = proctap.trace("-p", target.pid, *HERE, *way)
    for nth, name in enumerate([None, "Lazy:first app.js:3", "\x1b[2J second"], 1):
        start = int(target.ask(f"jit {name}" if name else "jit"), 16)
        stack = trace.wait_for("marker", nth=nth)["stack"]
        assert [frame["function"] for frame in stack[:6]] == [
            "here", "inlining", name, "jit", "obey", "main"]
        assert stack[2]["file"] is None
        assert not name or int(stack[2]["address"], 16) == start + stack[2]["offset"]
        assert way or stack[-1]["function"] == "_start"


def test_the_perf_map_is_that_of_the_targets_own_namespaces(proctap, programs, children, root):
    program = programs.build("unwind.c")
    trace = proctap.trace("--exe", program, *HERE)
    target = programs.start(need("unshare"), "--pid", "--mount", "--kill-child", program)
    target.ask("own_tmp")
    target.ask("jit inside")
    hit = trace.wait_for("marker")
    assert hit["ns_pid"] == 1 and functions(hit)[2] == "inside"


@pytest.mark.parametrize("flaw", [None, "owner", "age", "symlink", "fifo"])
def test_a_perf_map_that_is_not_the_targets_is_ignored(proctap, programs, perf_map, workdir, flaw):
    target = programs.start(programs.build("unwind.c"))
    path = perf_map(target.pid)
    line = f"{target.ask('jit')} 20 planted\n"
    if flaw == "fifo":
        os.mkfifo(path)
    else:
        if flaw == "symlink":
            path.symlink_to(workdir / "elsewhere")
        path.write_text(line)
    if flaw == "owner":
        os.chown(path, 65534, -1)
    if flaw == "age":
        os.utime(path, (1, 1))
    trace = proctap.trace("-p", target.pid, *HERE)
    target.ask("jit")
    assert functions(trace.stop().one("marker"))[2:4] == [None if flaw else "planted", "jit"]


def test_events_keep_their_order(proctap, programs):
    script = "for n in $(seq 30); do $0 libc; done >/dev/null"
    program = programs.build("unwind.c")
    events = proctap.record(*HERE, "--binary", program, "--", "sh", "-c", script, program)
    runs = events.of("marker").values("pid")
    assert len(runs) == 30
    for pid in runs:
        kinds = [event["type"] for event in events.of(pid=pid)]
        assert [kind for kind in kinds if kind in ("fork", "exec", "marker", "exit")] == [
            "fork", "exec", "marker", "exit"]
        assert events.one("exec", pid=pid)["argv"] == [str(program), "libc"]
        assert functions(events.one("marker", pid=pid))[-1] == "_start"


def test_a_filling_ring_gets_shorter_copies_and_counts_its_loss(proctap, programs):
    target = programs.start(programs.build("unwind.c", *POINTERS))
    trace = proctap.trace("-p", target.pid, *HERE, "--ring-size", "1M")
    trace.freeze()
    target.ask("burst 1000")
    trace.thaw()
    events = trace.stop()
    hits = events.of("marker")
    # Whole copies would leave room for 24.
    assert len(hits) > 100 and len(hits) + events.summary["lost"] == 1000
    assert {tuple(functions(hit)[:5]) for hit in hits} == {
        ("here", "large", "burst", "obey", "main")}


@pytest.mark.host_only
def test_a_slow_debug_file_delays_events_but_not_arming(proctap, programs, debuginfod):
    program = programs.build("marker.c", "-O0", "-g")
    plugin = programs.library("gate.c", "-g", text="""
        #include <unistd.h>
        #include "markers.h"
        SEMAPHORE(test, armed);
        void fire(void) {
          while (!*(volatile unsigned short*)&test_armed_semaphore) usleep(1000);
          FIRE(test, armed, 1);
        }""")
    debuginfod.serve(program)
    subprocess.run([need("strip"), program], check=True)
    debuginfod.may_answer.clear()
    target = programs.start(program)
    trace = proctap.trace("-p", target.pid, "-m", "test:tick", "-m", "test:armed", "--wait",
                          "--stack", env=debuginfod.env)
    target.ask("tick 1")
    trace.until(lambda: debuginfod.asked, "the request")
    target.ask(f"dlopen {plugin}")
    assert not trace.events.of("marker")
    debuginfod.may_answer.set()
    events = trace.stop()
    assert events.of("marker").values("name") == ["tick", "armed"]
    assert [functions(hit)[0] for hit in events.of("marker")] == ["tick", "fire"]


@pytest.mark.host_only
@pytest.mark.parametrize("where", ["absolute", "relative", "debuginfod", "nowhere"])
def test_the_shared_file_of_dwz(proctap, programs, workdir, debuginfod, where):
    program = programs.build("unwind.c", "-g")
    folder = workdir / ".debug"
    debug, twin, shared = folder / "unwind.debug", folder / "twin.debug", folder / "shared"
    folder.mkdir()
    for each in (debug, twin):
        subprocess.run([need("objcopy"), "--only-keep-debug", program, each], check=True)
    subprocess.run([need("dwz"), "-m", shared, "-M", "shared" if where == "relative" else shared,
                    debug, twin], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    if where == "debuginfod":
        debuginfod.serve(shared)
    if where in ("debuginfod", "nowhere"):
        shared.unlink()
    events = proctap.record(*HERE, "--", program, "inlined", env=debuginfod.env)
    hit = events.one("marker")
    if where == "nowhere":
        assert "made by dwz" in events.one("warning")["cause"] and functions(hit)[1] == "inlining"
    else:
        assert [(frame["function"], frame["line"]) for frame in hit["stack"][1:4]] == [
            (name, line_of(name)) for name in ("inner", "outer", "inlining")]


@pytest.mark.host_only
def test_a_renamed_unwind_table_is_held_to_the_limit(proctap, programs):
    program = programs.build("unwind.c", *POINTERS)
    program.write_bytes(program.read_bytes().replace(b".eh_frame\0", b".my_frame\0"))
    os.truncate(program, 65 << 20)
    events = proctap.record(*HERE, "--", program, "inlined")
    assert "over the limit of 64 MiB" in events.one("warning")["cause"]
    assert functions(events.one("marker"))[:4] == ["here", "inlining", "obey", "main"]


def with_unit(programs, children="", lines=""):
    """A program whose one unit of DWARF has these entries, and this line table."""
    text = f"""
        .pushsection .debug_abbrev
        .byte 1, 0x11, 1, 0x11, 1, 0x12, 7, 0x10, 0x17, 0, 0  /* a unit, its range and its lines */
        .byte 2, 0x0b, 1, 1, 0x13, 0, 0                       /* a block with DW_AT_sibling */
        .byte 0
        .section .debug_info
        0: .long 1f - 0b - 4
        .short 4
        .long 0
        .byte 8, 1
        .quad main, 64
        .long 0
        {children}
        .zero 64
        1: .section .debug_line
        {lines}
        .popsection"""
    return programs.build("unit.c", text=f"""
        #include <sys/sdt.h>
        __asm__({json.dumps(text)});
        int main(void) {{ STAP_PROBE(unwind, here); }}""")


@pytest.mark.host_only
def test_entries_whose_siblings_are_their_children_are_read_once(proctap, programs):
    program = with_unit(programs, children=".rept 60; .byte 2; .long . + 4 - 0b; .endr")
    assert functions(proctap.record(*HERE, "--", program).one("marker"))[0] == "main"


def long_paths(header="", program=""):
    """A line table of DWARF 4 with one directory of 50,000 bytes."""
    return f"""
        .long 3f - . - 4; .short 4; .long 2f - . - 4
        .byte 1, 1, 1, 0, 1, 1
        .fill 50000, 1, 0x61; .byte 0, 0
        {header}
        .byte 0
        2: {program}
        3:"""


@pytest.mark.host_only
@pytest.mark.parametrize("lines", [
    ".long 9 << 20",
    long_paths(header=".rept 10000; .byte 0x62, 0, 1, 0, 0; .endr"),
    long_paths(program=".rept 10000; .byte 0, 6, 3, 0x62, 0, 1, 0, 0; .endr"),
    # DWARF 5, with its directories in .debug_str.
    ".long 18; .short 5; .byte 8, 0; .long 10; .byte 1, 1, 1, 0, 1, 1, 1, 1, 0x0e, 0",
], ids=["size", "files", "defined files", "elsewhere"])
def test_a_huge_line_table_is_not_decoded(proctap, programs, lines):
    events = proctap.record(*HERE, "--", with_unit(programs, lines=lines))
    assert "line table over 8 MiB" in events.one("warning")["cause"]
    assert functions(events.one("marker"))[0] == "main"
