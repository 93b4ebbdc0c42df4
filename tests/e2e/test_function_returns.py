"""-F with `->`: every return is seen, and no way of leaving a function harms its process."""

import collections
import json
import platform
import re
import subprocess

import pytest

from harness import REPO, need


def outcomes(spans, argument):
    return [(each["args"][argument], "unfinished" if each.get("unfinished") else
             each["args"]["result"]) for each in spans]


@pytest.fixture
def program(programs):
    return programs.build("functions.c")


@pytest.mark.kernel
def test_a_tail_call_is_followed_to_its_return(proctap, program):
    events = proctap.record("-F", "functions:forward(n:int) -> int", "--", program, "tails")
    span = events.one("span")
    assert span["args"] == {"n": 20, "result": 41}
    assert span["duration_ns"] >= 20_000_000
    # The function that it jumps to is also called directly, and that is no hit.
    assert events.summary["hits"]["function:forward"] == {
        "fired": 2, "written": 2, "filtered": 0, "lost": 0}


def test_both_ends_of_a_tail_call_can_be_traced(proctap, program):
    events = proctap.record("-F", "functions:forward(n:int) -> int",
                            "-F", "functions:finish(n:int) -> int",
                            "-F", "functions:is_even(n:int) -> int", "--", program, "tails")
    assert outcomes(events.of("span", name="forward"), "n") == [(20, 41)]
    assert outcomes(events.of("span", name="finish"), "n") == [(40, 41), (41, 42)]
    assert outcomes(events.of("span", name="is_even"), "n") == [(5, 0)]


def test_a_tail_call_to_another_file_ends_the_span_without_a_result(proctap, program):
    events = proctap.record("-F", "functions:forward_far(name:str) -> int", "--", program, "tails")
    assert events.one("span")["partial"] == {"args.result": "unsupported"}
    assert "ends at the jump" in events.one("warning")["cause"]


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-pie -no-pie", "-O2 -fcf-protection"])
def test_a_jump_table_ends_no_call(proctap, programs, flags):
    program = programs.build("functions.c", *flags.split())
    events = proctap.record("-F", "functions:dispatch(n:int) -> int", "--", program, "switch")
    assert events.of("span").values("args.result") == [11, 21, -31, 42, 55, 64, -1]
    assert events.of("warning") == []


def test_a_loop_at_the_entry_is_one_call(proctap, program):
    events = proctap.record("-F", "functions:count_down(n:int) -> int", "--", program, "loop")
    assert outcomes(events.of("span"), "n") == [(4, 7), (1, 7), (2, 7)]


@pytest.mark.kernel
def test_calls_that_longjmp_leaves_are_unfinished(proctap, program):
    events = proctap.record("-F", "functions:descend(depth:int) -> int", "--", program, "longjmp")
    assert outcomes(events.of("span"), "depth") == [
        (2, 20), (3, 21), (0, "unfinished"), (1, "unfinished")]
    assert events.summary["lost"] == 0


def test_a_call_that_ends_its_thread_is_unfinished_at_once(proctap, programs, program):
    target = programs.start(program)
    trace = proctap.trace("-p", target.pid, "-F", "functions:quit_thread(code:int) -> void")
    target.ask("thread")
    assert outcomes([trace.wait_for("span")], "code") == [(5, "unfinished")]


@pytest.mark.kernel
def test_a_seccomp_filter_sees_no_system_call_of_ours(proctap, program):
    events = proctap.record("-F", "functions:factorial(n:int) -> int", "--", program, "seccomp")
    assert events.of("span").values("args.result") == [1, 2, 6]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_exception_passes_through(proctap, programs, compiler):
    program = programs.build("functions.cpp", "-g", compiler=compiler)
    events = proctap.record("-F", "functions:risky", "-F", "functions:guarded", "--spans",
                            "--", program)
    assert outcomes(events.of("span", name="risky"), "n") == [
        (1, "unfinished"), (2, 1), (3, "unfinished"), (4, 2)]
    assert outcomes(events.of("span", name="guarded"), "n") == [
        (1, -1), (2, 101), (3, -1), (4, 102)]


def test_slower_than_needs_only_an_arrow(proctap, program):
    events = proctap.record("-F", "functions:forward -> int", "-F", "functions:factorial -> int",
                            "--slower-than",
                            "19ms", "--", program, "tails", "factorial")
    assert "forward" in events.of("span").values("name")
    assert events.summary["hits"]["function:factorial"]["filtered"] > 0


# The bytes after the jump read as a `ret`, or as an instruction that hides the real one.
WITH_DATA = r"""
__asm__(".text\n.type looks_like_ret, @function\n.type hides_ret, @function\n"
  "looks_like_ret: jmp 1f\n 2: .byte 0xc3\n 1: movzbl 2b(%rip), %eax\n ret\n"
  ".size looks_like_ret, . - looks_like_ret\n"
  "hides_ret: jmp 1f\n .byte 0xb8\n 1: mov $0xc3c3c3c3, %eax\n ret\n"
  ".size hides_ret, . - hides_ret\n");
unsigned looks_like_ret(void), hides_ret(void);
int main(void) { return looks_like_ret() != 0xc3 || hides_ret() != 0xc3c3c3c3; }"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")
def test_data_among_the_code_is_never_probed(proctap, programs):
    program = programs.build("data.c", text=WITH_DATA)
    events = proctap.record("-F", "data:*_ret -> uint", "--", program)
    assert events.one("span", name="looks_like_ret")["args"] == {"result": 0xc3}
    events.one("marker", name="hides_ret")
    assert "hides_ret: the returns cannot be probed safely" in events.one("warning")["cause"]


def disassembled(file):
    """Each instruction's mnemonic by its address, as LLVM sees them."""
    text = subprocess.check_output([need("llvm-objdump"), "-d", "--no-show-raw-insn", file],
                                   text=True)
    return {int(address, 16): rest.split() for address, rest in
            re.findall(r"^ *([0-9a-f]+): +\t(.*)$", text, re.MULTILINE)}


def check_probes(proctap, file):
    """Returns the functions, once each of their probes is seen to be on a fitting instruction."""
    result = proctap.run("list", "--json", "-F", "* -> void", file)
    functions = [json.loads(line) for line in result.stdout.splitlines()]
    code = disassembled(file)
    for function in functions:
        assert int(function["address"], 16) in code, function
        for address in function["returns"]:
            assert re.match("ret|rep|jmp|endbr|bnd|b$|br$|adrp|bti", code[int(address, 16)][0]), (
                function, address)
    return functions


@pytest.mark.host_only
def test_every_probe_in_libc_is_on_an_instruction(proctap):
    functions = check_probes(proctap, f"/lib/{platform.machine()}-linux-gnu/libc.so.6")
    assert len(functions) > 1500
    assert sum(function["result"] is None for function in functions) < len(functions) / 20


@pytest.mark.host_only
def test_probes_in_arm64_code(proctap, workdir):
    (workdir / "a.c").write_text("""
        long sink;
        __attribute__((noinline, visibility("hidden"))) long leaf(long n) { return sink = n; }
        long tail(long n) { return leaf(n + 1); }
        long tenth(long a, double real, long b, long c, long d, long e, long f, long g, long h,
                   int i, long j) { return leaf(a + real + b + c + d + e + f + g + h + i) + j; }""")
    subprocess.run([need("clang"), "--target=aarch64-linux-gnu", "-O2", "-g", "-shared", "-fPIC",
                    "-nostdlib", "-fuse-ld=lld", "-mbranch-protection=standard", "a.c",
                    "-o", "a.so"], cwd=workdir, check=True)
    leaf, tail, tenth = check_probes(proctap, workdir / "a.so")
    assert tail["returns"] == leaf["returns"] != tenth["returns"] != []
    assert [each.get("operand") for each in tenth["args"]] == [
        "x0", None, *(f"x{n}" for n in range(1, 8)), "*(sp)", "*(sp+8)"]


@pytest.fixture(scope="module")
def go_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    subprocess.run([need("go"), "build", "-o", folder / "gopher",
                    REPO / "tests/e2e/programs/functions.go"], check=True, cwd=folder,
                   env={"GOCACHE": str(folder / "cache"), "HOME": str(folder), "CGO_ENABLED": "0"})
    return folder / "gopher"


@pytest.mark.host_only
@pytest.mark.parametrize("dwarf", [True, False])
def test_go_arguments(proctap, programs, go_build, dwarf):
    program = programs.copy(go_build)
    if dwarf:
        patterns = ["main.greet", "main.spill(a:str, h:str, small:int, last:int)",
                    "main.(*Server).Handle(path:str = r.Path, id:int = r->ID, code:int)"]
    else:
        subprocess.run([need("objcopy"), "--strip-debug", program], check=True)
        patterns = ["main.greet(name:str, times:int, loud:bool) -> str",
                    "main.spill(a:str, b:ptr, b2:int, c:ptr, c2:int, d:str) -> int"]
    events = proctap.record(*(word for each in patterns for word in ("-F", each)), "--spans",
                            "--", program)
    assert events.of("span", name="main.greet").values("args") == [
        {"name": "gopher", "times": 2, "loud": False, "result": "go"},
        {"name": "", "times": 0, "loud": True, "result": "!"}]
    spill = events.one("span", name="main.spill")["args"]
    assert (spill["a"], spill["result"]) == ("a", 2**40 + 5)
    if dwarf:
        assert (spill["h"], spill["small"], spill["last"]) == ("h", -3, 2**40)
        assert events.one("span", name="main.(*Server).Handle")["args"] == {
            "path": "/index", "id": -7, "code": -20, "result": -9}
    else:
        assert spill["d"] == "d"


@pytest.mark.host_only
def test_go_stacks_move_and_panics_are_recovered(proctap, programs, go_build):
    events = proctap.record("-F", "main.deep", "-F", "main.fail", "-F", "main.survive", "--spans",
                            "--", programs.copy(go_build))
    assert sorted(tuple(each.values()) for each in events.of("span", name="main.deep").values(
        "args")) == [(worker, depth, worker + depth) for worker in (1000, 2000, 3000, 4000)
                     for depth in range(51)]
    assert outcomes(events.of("span", name="main.survive"), "n") == [(1, -1), (0, 0)]
    assert sorted(outcomes(events.of("span", name="main.fail"), "n")) == [(0, 0), (1, "unfinished")]
    assert events.summary["lost"] == 0


@pytest.mark.host_only
@pytest.mark.parametrize("dwarf, way", [(True, []), (False, []), (True, ["--frame-pointers"])])
def test_go_stacks_are_whole_and_weigh_their_own_time(proctap, programs, go_build, workdir, dwarf,
                                                      way):
    program, path = programs.copy(go_build), workdir / "events.jsonl"
    if not dwarf:
        subprocess.run([need("objcopy"), "--strip-debug", program], check=True)
    events = proctap.record("-F", "main.deep -> int", "--stack", *way, "--", program)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    total = collections.Counter()
    for span in events.of("span"):
        names = [frame["function"] for frame in span["stack"]]
        assert names[-1].startswith("runtime.goexit") and "stack" not in span.get("partial", {})
        total[names.count("main.deep")] += span["duration_ns"]
    assert sorted(total) == list(range(1, 52))
    lines = proctap.run("export", "--to", "folded", path).stdout.splitlines()
    assert {line.count(";main.deep"): int(line.split()[-1]) for line in lines} == {
        depth: time - total[depth + 1] for depth, time in total.items()}


@pytest.mark.host_only
@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2 -Csymbol-mangling-version=v0"])
def test_rust_arguments_and_panics(proctap, workdir, flags):
    subprocess.run([need("/usr/bin/rustc"), "-g", *flags.split(), "-o", workdir / "crab",
                    REPO / "tests/e2e/programs/functions.rs"], check=True)
    events = proctap.record(
        "-F", "crab:functions::shop::ring(label:str, amount:int, item:str = order->item)",
        "-F", "crab:*::halve", "--spans", "--", workdir / "crab", "till")
    assert events.one("span", name="functions::shop::ring")["args"] == {
        "label": "till", "amount": -2, "item": "tea", "result": -4}
    assert outcomes(events.of("span", name="functions::shop::halve"), "n") == [
        (2, 1), (3, "unfinished"), (4, 2)]
