"""-F on unusual and hostile files: the result is right, or a warning says what is missing."""

import json
import platform
import struct
import subprocess

import pytest

from harness import need

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 code")


def listing(proctap, pattern, file):
    """The functions, and the warnings."""
    result = proctap.run("list", "--json", "-F", f"{file.name}:{pattern}", file)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def assembled(workdir, text):
    """An arm64 library, which is quick to decode."""
    (workdir / "a.s").write_text(text + "\n")
    subprocess.run([need("clang"), "--target=aarch64-linux-gnu", "-shared", "-nostdlib",
                    "-fuse-ld=lld", "a.s", "-o", "a.so"], cwd=workdir, check=True)
    return workdir / "a.so"


def function(name, code="ret"):
    return f".type {name}, %function\n{name}:\n{code}\n.size {name}, . - {name}\n"


def test_a_width_never_widens_the_operand_of_a_marker(proctap, programs):
    program = programs.build("widths.c", text="""
        #include <sys/sdt.h>
        int main(int n, char** words) { STAP_PROBE2(test, widths, -n, n + 0x100); }""")
    events = proctap.record("-m", "test:widths(n:int64, low:uint8, again:int64 = n)", "--", program)
    assert events.one("marker")["args"] == {"n": -1, "low": 1, "again": -1}


def test_a_float_in_memory_has_the_width_that_its_type_gives(proctap, programs):
    program = programs.build("reals.c", text="""
        struct reals { double wide; float narrow, next; } reals = {2.25, 1.5, 7};
        __attribute__((noipa)) int take(struct reals* from) { return from->next != 7; }
        int main(void) { return take(&reals); }""")
    events = proctap.record("-F", "reals:take(wide:float64 = *arg1, narrow:float32 = *(arg1 + 8))",
                            "--", program)
    assert events.one("marker")["args"] == {"wide": 2.25, "narrow": 1.5}


def test_an_exact_name_is_no_glob(proctap, programs):
    program = programs.build("times.cpp", text="""
        struct N { int operator*(int); int operator+(int); };
        int N::operator*(int n) { return n * 3; }
        int N::operator+(int n) { return n + 3; }
        int main() {}""")
    assert [each["name"] for each in listing(proctap, "N::operator*", program)[0]] == [
        "N::operator*"]
    assert len(listing(proctap, "N::op*", program)[0]) == 2


def test_a_call_that_is_passed_on_through_the_plt_counts_once(proctap, programs):
    library = programs.library("till.cpp", "-O0", text="""
        struct Till { virtual ~Till(); };
        Till::~Till() {}
        void close_tills() { delete new Till; delete new Till; Till third; }""")
    program = programs.build("tills.cpp", libraries=[library],
                             text="void close_tills(); int main() { close_tills(); }")
    events = proctap.record("-F", "libtill.so:Till::~Till -> void", "--", program)
    assert [each.get("unfinished", False) for each in events.of("span")] == [False] * 3


def test_an_ifunc_that_looks_its_code_up_draws_a_warning(proctap, programs):
    program = programs.build("lookup.c", text="""
        static int fallback(void) { return 0; }
        void* (*volatile look_up)(void);
        static void* resolve(void) { return look_up && look_up() ? 0 : fallback; }
        int now(void) __attribute__((ifunc("resolve")));
        int main(void) { return now(); }""")
    events = proctap.record("-F", "lookup:now", "--", program)
    events.one("marker")
    assert "now: an IFUNC that may choose code outside" in events.one("warning")["cause"]


@only_x86
def test_a_jump_through_a_table_of_functions_draws_a_warning(proctap, programs):
    program = programs.build("table.c", "-O2", "-fno-pie", "-no-pie", text="""
        static int zero(void) { return 0; }
        int (*table[])(void) = {zero, zero};
        __attribute__((noipa)) int choose(long n) { return table[n](); }
        int main(void) { return choose(1); }""")
    events = proctap.record("-F", "table:choose -> int", "--", program)
    assert "ends at the jump" in events.one("warning")["cause"]


@pytest.mark.host_only
def test_a_missing_shared_debug_file_draws_a_warning(proctap, programs, workdir):
    program = programs.build("functions.c", "-g")
    (workdir / "link").write_bytes(b"missing.debug\0" + bytes(range(20)))
    subprocess.run([need("objcopy"), "--add-section", ".gnu_debugaltlink=link", program],
                   cwd=workdir, check=True)
    assert "made by dwz" in listing(proctap, "greet", program)[1]


@pytest.mark.host_only
def test_entries_whose_siblings_are_their_children_are_read_once(proctap, workdir):
    file = assembled(workdir, function("f") + """
        .section .debug_abbrev
        .byte 1, 0x11, 1, 0, 0            // a unit
        .byte 2, 0x0b, 1, 1, 0x13, 0, 0   // a block with DW_AT_sibling
        .byte 0
        .section .debug_info
        0: .long 1f - 0b - 4
        .short 4
        .long 0
        .byte 8, 1
        .rept 60
        .byte 2
        .long . + 4 - 0b
        .endr
        .zero 61
        1:""")
    assert len(listing(proctap, "f", file)[0]) == 1


@pytest.mark.host_only
def test_only_so_many_instructions_of_a_file_are_decoded(proctap, workdir):
    file = assembled(workdir, function("large", "ret\n.zero 1000000") +
                     "".join(function(f"f{n:02}", "b large") for n in range(20)))
    result = proctap.run("list", "-F", "a.so:f* -> void", file)
    assert "f14" in result.stdout
    assert "over 4 million instructions" in result.stdout + result.stderr


@pytest.mark.host_only
def test_only_so_many_bytes_of_names_are_kept(proctap, workdir):
    file = assembled(workdir, function("first") + function("x" * 4000) + function("y" * 5000) +
                     "".join(function(f"f{n}") for n in range(70_000)))
    assert proctap.run("list", "--json", "-F", "a.so:y*", file).stdout == ""
    # All the later symbols get the long name.
    data = bytearray(file.read_bytes())
    headers, count = struct.unpack_from("<Q12xH", data, 40)
    sections = [struct.unpack_from("<4xI16xQQI", data, headers + 64 * n) for n in range(count)]
    [(start, size, link)] = [rest for kind, *rest in sections if kind == 2]
    names = sections[link][1]
    name = data.index(b"x" * 4000, names) - names
    for at in range(start + 24 * 10, start + size, 24):
        struct.pack_into("<I", data, at, name)
    file.write_bytes(data)
    found, warnings = listing(proctap, "first", file)
    assert len(found) == 1
    assert "over 256 MiB of names" in warnings
