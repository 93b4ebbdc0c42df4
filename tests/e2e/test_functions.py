"""-F: choosing functions, and reading their arguments."""

import json
import signal
import subprocess

import pytest

from harness import need


@pytest.fixture
def plain(programs):
    """With symbols, and no debug information."""
    return programs.build("functions.c")


@pytest.fixture
def debug(programs):
    return programs.build("functions.c", "-g")


def functions(*patterns, file="functions"):
    """Naming the file keeps the probes off the system's libraries."""
    return [word for pattern in patterns for word in ("-F", f"{file}:{pattern}")]


def args_of(events, kind="marker"):
    return events.of(kind).values("args")


def listed(proctap, *args, **options):
    result = proctap.run("list", "--json", *args, **options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.kernel
@pytest.mark.portable
def test_a_signature_reads_arguments_and_results_with_no_debug_information(proctap, plain):
    events = proctap.record(*functions(
        "greet(name:str, times:int)", "pick(colour:int, loud:bool, level:uint8) -> str",
        "many(a:int64, b:int, real:float, c:int16, d:int, e:int, f:int, g:int64, h:int, last:str)",
        "factorial(n:int) -> int", "count_down(n:int)",
    ), "--", plain, "greet", "many", "factorial", "loop")
    greet = events.one("marker", name="greet")
    assert (greet["provider"], greet["module"]) == ("function", "functions")
    assert greet["args"] == {"name": "world", "times": -3}
    assert args_of(events.of(name="pick"), "span") == [
        {"colour": -1, "loud": True, "level": 200, "result": "RED"},
        {"colour": 1, "loud": False, "level": 0, "result": None}]
    many = events.one("marker", name="many")
    assert list(many["args"].values()) == [2**40, -2, None, -3, 4, 5, 6, -7, -8, "nine"]
    assert many["partial"] == {"args.real": "unsupported"}
    assert events.of("span", name="factorial").values("args.result") == [1, 2, 6, 24, 120]
    assert events.of("marker", name="count_down").values("args.n") == [4, 1, 2]


def test_without_a_signature_or_debug_information_there_are_no_arguments(proctap, plain):
    events = proctap.record("-F", "functions:gre?t", "--", plain, "greet")
    assert args_of(events) == [{}]
    assert events.summary["hits"]["function:greet"]["fired"] == 1


@pytest.mark.parametrize("build", ["gcc -O2", "gcc -O0 -gdwarf-4", "clang -O2"])
def test_debug_information_gives_names_and_types(proctap, programs, build):
    compiler, *flags = build.split()
    program = programs.build("functions.c", "-g", *flags, compiler=compiler)
    events = proctap.record(*functions("greet", "pick", "many(last:str, h:int)"), "--spans",
                            "--", program, "greet", "many")
    assert args_of(events, "span") == [
        {"name": "world", "times": -3, "result": -15},
        {"colour": -1, "loud": True, "level": 200, "result": "RED"},
        {"colour": 1, "loud": False, "level": 0, "result": None},
        {"last": "nine", "h": -8, "result": 2**40 - 5 + ord("n")}]


@pytest.mark.kernel
def test_expressions_follow_members_and_survive_wild_pointers(proctap, debug):
    events = proctap.record(*functions("""handle(path:str = request->path, id:int = arg1->next->id,
        host:str = request->peer.host, port:int = (*request).peer.port, size:int = request->size,
        y:int = at.y, raw:str = *(*(request + 0x28) + 8))"""), "--", debug, "handle")
    first, second, wild = events.of("marker")
    assert first["args"] == {"path": "/first", "id": -2, "host": "example", "port": 443,
                             "size": 2**33, "y": -4, "raw": "/second"}
    assert (second["args"]["path"], second["args"]["y"]) == ("/second", 6)
    assert second["partial"] == {"args.id": "unreadable", "args.raw": "unreadable"}
    assert set(wild["partial"].values()) == {"unreadable"}
    assert [name for name, value in wild["args"].items() if value is not None] == ["y"]


def test_expressions_work_for_markers(proctap, plain):
    events = proctap.record(
        "-m", "test:handling(path:str = *(request + 8), request:ptr, id:int = *arg1)",
        "--where", "id != 1", "--", plain, "handle")
    hit = events.one("marker")["args"]
    assert list(hit) == ["path", "request", "id", "arg2"]
    assert (hit["path"], hit["id"], hit["arg2"]) == ("/second", -2, 5)


@pytest.mark.parametrize("flags, argument, words", [
    (["-g"], "request->pth", "request has no member pth, but has path"),
    (["-g"], "request->flag", "flag is a bit-field"),
    (["-g"], "nobody", "has no parameter nobody"),
    (["-g"], "******(arg1 + 0)", "more than 5 reads"),
    ([], "arg1->path", "use *(EXPR + BYTES)"),
])
def test_an_expression_that_does_not_fit_is_unsupported_and_says_why(proctap, programs, flags,
                                                                     argument, words):
    program = programs.build("functions.c", *flags)
    events = proctap.record("-F", f"functions:handle(it:ptr = {argument})", "--", program, "handle")
    assert events.of("marker").values("partial") == [{"args.it": "unsupported"}] * 3
    assert words in events.one("warning")["cause"]


def test_where_and_statistics_apply(proctap, debug):
    events = proctap.record("-F", "functions:dispatch -> int", "--where", "result < 0",
                            "--", debug, "switch")
    assert args_of(events, "span") == [{"n": 2, "result": -31}, {"n": 6, "result": -1}]
    events = proctap.record("-F", "functions:factorial", "--spans", "--stats", "1s",
                            "--", debug, "factorial")
    assert sum(events.of("stats", name="factorial").values("count")) == 5


def test_aliases_give_one_call_and_inlining_draws_a_warning(proctap, debug):
    events = proctap.record(*functions("twice", "other_name", "tw*"), "--", debug, "twice")
    assert args_of(events) == [{"n": 21}]
    assert events.summary["unmatched"] == []
    assert "twice: also inlined" in events.one("warning")["cause"]


def test_an_ifunc_gives_the_calls_of_its_implementation_and_not_of_its_resolver(proctap, plain):
    events = proctap.record("-F", "functions:add(a:int, b:int) -> int", "--", plain, "ifunc")
    assert [(each["name"], each["args"]) for each in events.of("span")] == [
        ("add", {"a": 2, "b": 3, "result": 5})]


CLONES = """
#include <stdio.h>
#include <stdlib.h>
volatile long sink;
struct box { long pad, value; };
static __attribute__((noinline)) void narrowed(struct box* box, int unused, int n) {
  sink = box->value + n;
}
static __attribute__((noinline)) void fixed(int mode, int n) { sink = mode * n + sink / mode; }
void split(int n) {
  if (__builtin_expect(n < 10, 1)) return;
  for (int i = 0; i < n; i++) printf("%d %d %ld", i, n, sink), puts("a"), puts("b"), puts("c");
  puts("d"), puts("e"), puts("f"), puts("g"), puts("h"), puts("i"), puts("j"), puts("k");
}
__attribute__((cold, noinline)) void rarely(int n) { sink = n; }
__attribute__((weak)) int chilly(int n) {
  if (n == 3) { rarely(n); rarely(n + 1); return sink * 77; }
  return n;
}
void (*volatile by_pointer)(int) = split;
int main(int argc, char** argv) {
  freopen("/dev/null", "w", stdout);
  struct box box = {0, argc};
  narrowed(&box, argc, argc + 1), narrowed(&box, argc, argc + 2);
  fixed(7, argc + 3), fixed(7, argc + 4);
  by_pointer(1), by_pointer(11), split(argc + 11), split(argc + 12);
  chilly(2), chilly(3);
}"""


@pytest.mark.parametrize("flags", [["-g"], []])
def test_clones_give_each_call_once_with_right_arguments_or_none(proctap, programs, flags):
    program = programs.build("clones.c", "-w", "-O2", "-fipa-cp-clone", *flags, text=CLONES)
    symbols = subprocess.check_output([need("nm"), program], text=True)
    for suffix in "narrowed.", "fixed.constprop", "split.part", "chilly.cold":
        assert suffix in symbols
    events = proctap.record(*functions(
        "narrowed(box:ptr, unused:int, n:int)", "fixed(mode:int, n:int)", "split(n:int)",
        "chilly(n:int) -> int", file="clones"), "--", program)

    def seen(name, field):
        return events.of("marker", name=name).values(f"args.{field}")

    assert seen("narrowed", "box") == [None, None]
    assert seen("narrowed", "n") == ([2, 3] if flags else [None, None])
    assert seen("fixed", "mode") == ([7, 7] if flags else [None, None])
    assert seen("fixed", "n") == ([4, 5] if flags else [None, None])
    assert seen("split", "n") == ([1, 11, 12, 13] if flags else [1, 11, None, None])
    assert args_of(events, "span") == [{"n": 2, "result": 2}, {"n": 3, "result": 4 * 77}]


def test_both_versions_of_a_symbol_give_each_call_once(proctap, programs, workdir):
    (workdir / "versions").write_text("V1 { global: scale; local: *; }; V2 { global: scale; } V1;")
    (workdir / "scale.c").write_text("""
        __attribute__((noipa, symver("scale@@V2"))) int new_scale(int n) { return n * 10; }
        __attribute__((symver("scale@V1"))) int old_scale(int n) { return new_scale(n) + 1; }""")
    library = workdir / "libscale.so"
    subprocess.run([need("gcc"), "-O2", "-shared", "-fPIC", "-s", "scale.c", "-o", library,
                    "-Wl,--version-script=versions"], cwd=workdir, check=True)
    program = programs.build("scales.c", libraries=[library], text="""
        int scale(int), old(int);
        __asm__(".symver old, scale@V1");
        int main(void) { return scale(1) + old(2) != 31; }""")
    events = proctap.record("-F", "libscale.so:scale(n:int) -> int", "--", program)
    assert args_of(events, "span") == [{"n": 1, "result": 10}, {"n": 2, "result": 21}]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_overloads_and_classes(proctap, programs, compiler):
    program = programs.build("functions.cpp", "-g", compiler=compiler)
    events = proctap.record(*functions(
        "shop::Till::ring -> int", "shop::Till::~Till", "shop::Till::operator()",
        "shop::label(number:int, text:str = prefix._M_dataplus._M_p)", "shop::larger",
    ), "--", program)
    rings = [{name: value for name, value in each.items() if name not in ("this", "item")}
             for each in args_of(events, "span")]
    assert sorted(rings, key=str) == [{"amount": 5, "result": 15}, {"amount": 67, "result": 82},
                                      {"code": "A", "result": 82}]
    events.one("marker", name="shop::Till::~Till")
    assert events.one("marker", name="shop::Till::operator()")["args"]["amount"] == 3
    assert events.one("marker", name="shop::larger<long>")["args"] == {"a": 4, "b": -1}
    assert events.one("marker", name="shop::larger<int>")["args"] == {"a": 3, "b": 9}
    assert events.one("marker", name="shop::label")["args"] == {"number": 7, "text": "no. "}


LIBRARY = "int shared_work(int n) { return n + 1; }"
USER = """
#include <stdio.h>
int shared_work(int);
int main(void) {
  setlinebuf(stdout);
  puts("ready");
  for (int n; scanf("%d", &n) == 1;) printf("%d %x\\n", shared_work(n), *(char*)shared_work & 255);
}"""


@pytest.mark.parametrize("scope, others_pay", [("auto", False), ("file", True)])
def test_a_library_is_armed_for_the_targets_alone(proctap, programs, unique_name, scope,
                                                  others_pay):
    library = programs.library("work.c", text=LIBRARY)
    program = programs.build("user.c", text=USER, libraries=[library], name=unique_name)
    target, other = programs.start(program), programs.start(programs.copy(program, "other"))
    untouched = other.ask("1")
    trace = proctap.trace("--exe", program, "--scope", scope, "-F", "libwork*:shared_work(n:int)")
    assert target.ask("1") != untouched
    assert (other.ask("1") != untouched) == others_pay
    assert [(hit["pid"], hit["module"]) for hit in trace.stop().of("marker")] == [
        (target.pid, "libwork.so")]


def test_a_reload_changes_the_functions(proctap, programs, plain, workdir):
    target = programs.start(plain)
    config = workdir / "proctap.toml"

    def configure(*names):
        patterns = [f"functions:{name}" for name in names]
        config.write_text(f"pid = {target.pid}\nfunction = {json.dumps(patterns)}\n")

    configure()
    trace = proctap.trace("--config", config, command="collect")
    steps = [["greet(name:str)"], ["pick", "greet(who:str)"], ["pick"]]
    for count, patterns in enumerate(steps, 1):
        configure(*patterns)
        trace.signal(signal.SIGHUP)
        trace.wait_for("attach", nth=count)
        target.ask("greet")
    assert args_of(trace.stop()) == [{"name": "world"}, {"who": "world"}, {}, {}, {}, {}]


def test_a_glob_of_too_many_functions_needs_a_higher_limit(proctap, programs, root):
    source = "".join(f"int f{n}(void) {{ return {n}; }}" for n in range(1001))
    program = programs.build("crowd.c", "-O0", text=source + "int main(void) { return f0(); }")
    refused = proctap.run("trace", "-F", "crowd:f[0-9]*", "--", program)
    assert refused.returncode != 0
    assert "matches 1001 functions" in refused.stderr and "--max-functions 1001" in refused.stderr
    events = proctap.record("-F", "crowd:f[0-9]*", "--max-functions", 1001, "--", program)
    assert events.one("attach")["sites"] == 1001
    events.one("marker", name="f0")


def test_a_name_that_is_not_found_gets_near_names(proctap, programs, plain, root):
    result = proctap.run("trace", "-p", programs.start(plain).pid, "-F", "factorail")
    assert result.returncode != 0
    assert "no function matches 'factorail'" in result.stderr
    assert "did you mean factorial" in result.stderr
    cxx = programs.build("functions.cpp", "-g")
    assert "did you mean shop::Till::ring" in proctap.run("list", "-F", "ring", cxx).stderr
    assert "no file has that name" in proctap.run("list", "-F", "nofile:ring", cxx).stderr


def test_a_stripped_file_is_named_with_its_debug_package(proctap):
    result = proctap.run("list", "-F", "no_such_function", "/bin/bash")
    notes = subprocess.check_output([need("readelf"), "-n", "/bin/bash"], text=True)
    assert result.returncode != 0
    assert "bash is stripped" in result.stderr and "bash-dbgsym" in result.stderr
    assert notes.split("Build ID: ")[1].split()[0] in result.stderr


def test_list_shows_functions_of_files_and_processes(proctap, programs, debug):
    rows = proctap.run("list", "-F", "gr*t", "-F", "pick -> str", debug).stdout.splitlines()[2:]
    assert [(row.split()[0], row.split(None, 2)[2]) for row in rows] == [
        ("greet", "name:str, times:int"), ("pick", "colour:int, loud:bool, level:uint -> str")]
    target = programs.start(debug)
    [line] = listed(proctap, "-F", "functions:many", "-p", target.pid)
    assert (line["pid"], line["module"], line["name"]) == (target.pid, "functions", "many")
    assert "vector register" in line["args"][2]["unsupported"]


def objcopy(*args):
    subprocess.run([need("objcopy"), *map(str, args)], check=True)


@pytest.fixture
def stripped(debug, workdir):
    """`debug` without its symbols, which are in the file `symbols` of another folder."""
    (workdir / "apart").mkdir()
    objcopy("--only-keep-debug", debug, workdir / "apart/symbols")
    objcopy("--strip-all", debug)
    return debug


def test_a_debug_file_gives_symbols_and_types(proctap, stripped, workdir):
    assert "is stripped" in proctap.run("list", "-F", "greet", stripped).stderr
    objcopy(f"--add-gnu-debuglink={(workdir / 'apart/symbols').rename(workdir / 'it.debug')}",
            stripped)
    assert args_of(proctap.record("-F", "functions:greet", "--", stripped, "greet")) == [
        {"name": "world", "times": -3}]


def test_mini_debug_info_gives_symbols(proctap, stripped, workdir):
    mini = workdir / "apart/symbols"
    objcopy("--strip-debug", mini)
    subprocess.run([need("xz"), mini], check=True)
    objcopy("--add-section", f".gnu_debugdata={mini}.xz", stripped)
    assert args_of(proctap.record("-F", "functions:greet(name:str)", "--", stripped, "greet")) == [
        {"name": "world"}]


def test_debuginfod_is_asked_only_if_it_is_named(proctap, stripped, workdir, debuginfod):
    debuginfod.serve(workdir / "apart/symbols")
    [line] = listed(proctap, "-F", "greet", stripped, env=debuginfod.env)
    # Not even what is in the cache is used without the variable.
    unnamed = proctap.run("list", "-F", "greet", stripped,
                          env={**debuginfod.env, "DEBUGINFOD_URLS": ""})
    assert line["signature"] == "name:str, times:int"
    assert debuginfod.asked == [f"/buildid/{line['build_id']}/debuginfo"]
    assert "is stripped" in unnamed.stderr


@pytest.mark.no_sanitizer  # libdebuginfod leaks a buffer when it gives up
def test_the_wait_for_debuginfod_can_be_limited(proctap, plain, debuginfod):
    debuginfod.may_answer.clear()
    result = proctap.run("list", "-F", "greet", plain,
                         env={**debuginfod.env, "DEBUGINFOD_MAXTIME": "1"})
    assert "debuginfod gave no debug file" in result.stderr and "greet" in result.stdout


@pytest.mark.host_only
def test_a_function_without_dwarf_does_not_take_that_of_a_namesake(proctap, programs, workdir):
    (workdir / "a.c").write_text("""
        static inline int look(const char* name) { return name[0] + name[1]; }
        int use(const char* name) { return look(name); }""")
    (workdir / "b.c").write_text("long look(long a, long b) { return a + b; } int main() {}")
    for command in ("-O2 -g -c a.c", "-c b.c", "a.o b.o -o both"):
        subprocess.run(["gcc", *command.split()], cwd=workdir, check=True)
    assert [each["args"] for each in listed(proctap, "-F", "look", workdir / "both")] == [[]]
