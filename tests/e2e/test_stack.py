"""--stack: naming frames. test_unwinding.py is about finding them."""

import subprocess

import pytest

from harness import need

HERE = ["-m", "calls:here", "--stack"]
CHAIN = ["descend", "descend", "shop::Till::ring(int)", "main"]


@pytest.fixture
def build(programs, unique_name):
    return lambda *flags: programs.build("calls.cpp", "-O0", *flags, name=unique_name)


def functions(event, count=None):
    return [frame["function"] for frame in event["stack"][:count]]


@pytest.mark.parametrize("layout", [pytest.param("-pie", marks=pytest.mark.kernel), "-no-pie"])
def test_frames_are_named_and_demangled(proctap, build, layout):
    program = build(layout)
    parent, child = proctap.record(*HERE, "--", program, 2).of("marker")
    assert functions(parent, 4) == CHAIN and functions(child, 2) == ["descend", "main"]
    assert [frame["file"] for frame in parent["stack"][:4]] == [str(program)] * 4
    assert "libc" in parent["stack"][4]["file"]


def test_an_address_is_its_functions_plus_the_offset(proctap, build):
    program = build("-no-pie")
    table = subprocess.check_output([need("nm"), "-C", "--defined-only", program], text=True)
    starts = {line[19:]: int(line[:16], 16) for line in table.splitlines()}
    for frame in proctap.record(*HERE, "--", program, 2).of("marker")[0]["stack"][:4]:
        assert int(frame["address"], 16) == starts[frame["function"]] + frame["offset"]


@pytest.mark.kernel
def test_a_process_that_has_since_exited_and_whose_file_is_gone(proctap, children, build):
    program = build()
    trace = proctap.trace("--exe", program, *HERE)
    trace.freeze()
    assert children.start(program, 2).wait() == 0
    program.unlink()
    trace.thaw()
    parent, child = trace.stop().of("marker")
    assert functions(parent, 4) == CHAIN and functions(child, 2) == ["descend", "main"]


def test_a_process_that_was_running_before(proctap, programs):
    process = programs.start(programs.build("marker.c", "-O0"))
    trace = proctap.trace("-p", process.pid, "-m", "test:tick", "--stack")
    trace.freeze()
    process.ask("tick 1")
    process.ask(f"exec {programs.build('pairs.c')}")
    trace.thaw()
    assert functions(trace.stop().one("marker"), 3) == ["tick", "obey", "main"]


def test_libraries_that_take_turns_at_one_address(proctap, programs, children, build):
    program = build()
    plugins = [programs.library("plugin.c", "-O0", name=f"lib{n}.so") for n in "ab"]
    known = [word for plugin in plugins for word in ("--binary", plugin)]
    trace = proctap.trace("--exe", program, *known, "-m", "plugin:fire", "--stack")
    trace.freeze()
    children.start(program, 1, *plugins).wait()
    trace.thaw()
    hits = trace.stop().of("marker")
    assert [hit["stack"][0]["file"] for hit in hits] == list(map(str, plugins))
    assert [functions(hit, 2) for hit in hits] == [["fire", "main"]] * 2


@pytest.mark.parametrize("debug_file", [True, False])
def test_a_stripped_program(proctap, build, debug_file):
    program = build("-g")
    link = [f"--add-gnu-debuglink={program}.debug"] * debug_file
    subprocess.run([need("objcopy"), "--only-keep-debug", program, f"{program}.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", *link, program], check=True)
    hit = proctap.record(*HERE, "--", program, 2).of("marker")[0]
    assert functions(hit, 4) == (CHAIN if debug_file else [None] * 4)
    assert hit["stack"][0]["file"] == str(program)


@pytest.mark.parametrize("way", [[], ["--frame-pointers"]], ids=["unwound", "frame_pointers"])
def test_a_deep_stack_is_cut_and_flagged(proctap, build, way):
    deep, shallow = proctap.record(*HERE, *way, "--", build(), 100).of("marker")
    assert functions(deep) == ["descend"] * 64
    assert deep["partial"] == {"stack": "truncated"} and "partial" not in shallow


@pytest.mark.kernel
def test_following_frame_pointers(proctap, build):
    hit = proctap.record(*HERE, "--frame-pointers", "--", build(), 2).of("marker")[0]
    assert functions(hit, 4) == CHAIN and "partial" not in hit


def test_following_frame_pointers_where_there_are_none(proctap, build):
    program = build("-fomit-frame-pointer")
    hit = proctap.record(*HERE, "--frame-pointers", "--", program, 2).of("marker")[0]
    assert functions(hit, 1) == ["descend"] and CHAIN[2] not in functions(hit)


def test_a_span_has_the_stack_of_its_start(proctap, programs):
    program = programs.build("marker.c", "-O0")
    options = ["-m", "test:work__*", "--stack"]
    start, _ = proctap.record(*options, "--", program, "start 1", "done 1").of("marker")
    span = proctap.record(*options, "--spans", "--", program, "start 1", "done 1").one("span")
    assert functions(span, 2) == ["obey", "main"]
    assert span["stack"][0]["offset"] == start["stack"][0]["offset"]


def test_text_shows_a_frame_a_line(proctap, root, build):
    lines = proctap.run("trace", "-t", *HERE, "--", build(), 2).stdout.splitlines()
    hit = next(index for index, line in enumerate(lines) if "calls:here" in line)
    assert all(name in line for name, line in zip(CHAIN, lines[hit + 1 : hit + 5], strict=True))


REUSE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
void here(void) { STAP_PROBE(calls, here); }
int main(int argc, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW);
  void (*call)(void (*)(void)) = dlsym(plugin, "call");
  char* page = (char*)((long)call & -4096L);
  char code[4096];
  memcpy(code, page, sizeof code);
  call(here);
  if (argc == 2) dlclose(plugin);
  mmap(page, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  memcpy(page, code, sizeof code);
  mprotect(page, sizeof code, PROT_READ | PROT_EXEC);
  call(here);
  return getchar() == 0;
}"""


@pytest.mark.host_only
@pytest.mark.parametrize("still_loaded", [False, True])
def test_anonymous_code_at_a_librarys_address(proctap, programs, children, still_loaded):
    """It is a JIT's if the library has been closed, and else a copy of the library's own."""
    program = programs.build("reuse.c", "-O0", "-include", "stdio.h", text=REUSE)
    plugin = programs.library("call.c", "-O0", text="void call(void (*it)(void)) { it(); }")
    trace = proctap.trace("--exe", program, *HERE)
    children.start(program, plugin, *["keep"] * still_loaded)
    before, after = (trace.wait_for("marker", nth=nth) for nth in (1, 2))
    assert before["stack"][1]["address"] == after["stack"][1]["address"]
    assert functions(before, 3) == ["here", "call", "main"]
    assert functions(after, 3) == ["here", "call" if still_loaded else None, "main"]
