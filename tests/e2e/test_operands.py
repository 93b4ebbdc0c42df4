"""Every form of operand, written out in assembler so that no compiler's choice hides one."""

import base64
import os
import struct
import zlib

import pytest

from harness import REPO

pytestmark = [pytest.mark.portable, pytest.mark.kernel]

UNSUPPORTED, UNREADABLE = "unsupported", "unreadable"
DATA = bytes(range(0x80, 0xC0)) + struct.pack("<dfxxxxd", -2.5e-300, 0.375, float("nan"))


def integer(raw, size):
    """`size` as a note has it: negative if signed."""
    return int.from_bytes(raw[:abs(size)], "little", signed=size < 0)


def pattern(register):
    """What a register is loaded with: every byte differs, and has its top bit set."""
    return bytes(0x80 + (8 * register + i) % 127 for i in range(8))


def at(offset, size, location):
    return f"{size}@{location}", integer(DATA[offset:], size)


def x86_groups(fixed):
    """Pairs of the instructions that set registers, and (operand, value) pairs to read then."""
    names = [(f"r{n}x", f"e{n}x", f"{n}x", f"{n}l") for n in "abcd"]
    names += [(f"r{n}", f"e{n}", n, f"{n}l") for n in ("si", "di", "bp")]
    names += [(f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)]
    yield [f"movabs ${integer(pattern(i), 8)}, %{row[0]}" for i, row in enumerate(names)], [
        *((f"{size}@%{name}", integer(pattern(i), size))
          for i, row in enumerate(names) for name, width in zip(row, (8, 4, 2, 1))
          for size in (width, -width)),
        *((f"{size}@%{n}h", integer(pattern(i)[1:], size))
          for i, n in enumerate("abcd") for size in (1, -1)),
        ("-1@%rax", integer(pattern(0), -1)),
    ]
    yield ["lea data+16(%rip), %rax", "mov $3, %ebx", "mov $-2, %rcx", "mov $8, %edx",
           "mov 48(%rax), %rsi", "mov 56(%rax), %edi", "mov %rsi, -8(%rsp)"], [
        *(at(16, size, "(%rax)") for size in (1, -1, 2, -2, 4, -4, 8, -8)),
        at(3, 4, "-13(%rax)"), at(32, 2, "0x10(%rax)"), at(19, 1, "(%rax,%rbx)"),
        at(44, -4, "4(%rax,%rbx,8)"), at(8, -2, "(%rax,%rcx,4)"), at(0, 8, "data(%rip)"),
        at(40, -4, "40+data(%rip)"), at(12, 4, "data+12(%rip)"), at(24, 8, "data(,%rbx,8)"),
        at(5, 1, "data+2(%rbx)"),
        at(11, 1, "data(%rdx,%rbx,1)") if fixed else ("1@data(%rdx,%rbx,1)", UNSUPPORTED),
        ("8f@48(%rax)", -2.5e-300), ("4f@56(%rax)", 0.375), ("8f@%rsi", -2.5e-300),
        ("4f@%edi", 0.375), ("8f@-8(%rsp)", -2.5e-300), ("8f@64(%rax)", UNSUPPORTED),
        ("8f@%xmm0", UNSUPPORTED), ("-4@$-42", -42), ("4@absent(%rip)", UNSUPPORTED),
        ("4@$0xdeadbeef", 0xDEADBEEF), ("4@(%rdx)", UNREADABLE), ("1@$-1", 255),
        ("-1@$200", -56), ("8@$-1", 2**64 - 1), ("-8@$-9223372036854775808", -2**63),
    ]


def arm64_groups(_fixed):
    yield [f"ldr x{i}, ={integer(pattern(i), 8)}" for i in range(31)], [
        (f"{size}@{'x' if abs(size) == 8 else 'w'}{i}", integer(pattern(i), size))
        for i in range(31) for size in (8, -4, (1, -1, 2, -2, 4, -8)[i % 6])
    ]
    yield ["adrp x7, data", "add x0, x7, :lo12:data", "add x0, x0, 16", "mov x1, 3", "mov w2, -2",
           "mov x3, 8", "ldr x4, [x0, 48]", "ldr w5, [x0, 56]", "str x4, [sp, 96]",
           "ldr x6, =0x700000002"], [
        *(at(16, size, "[x0]") for size in (1, -1, 2, -2, 4, -4, 8, -8)),
        at(3, 4, "[x0, -13]"), at(32, 2, "[x0, #0x10]"), at(19, 1, "[x0, x1]"),
        at(40, -8, "[x0, x1, lsl 3]"), at(8, -4, "[x0, w2, sxtw 2]"),
        at(20, 2, "[x0, w6, uxtw #1]"), at(4, 4, "[x7, #:lo12:data+4]"),
        ("8f@[x0, 48]", -2.5e-300), ("4f@[x0, 56]", 0.375), ("8f@x4", -2.5e-300),
        ("4f@w5", 0.375), ("8f@[sp, 96]", -2.5e-300), ("8f@[x0, 64]", UNSUPPORTED),
        ("8f@v0", UNSUPPORTED), ("-4@-42", -42), ("4@[x7, :lo12:absent]", UNSUPPORTED),
        ("4@0xdeadbeef", 0xDEADBEEF), ("4@[x3]", UNREADABLE), ("8@xzr", 0), ("1@-1", 255),
        ("8f@1.5e+0", 1.5), ("8@-1", 2**64 - 1),
    ]


X86_SAVED = ["rbx", "rbp", "r12", "r13", "r14", "r15"]
ARM64_SAVED = [f"x{19 + i}, x{20 + i}, [sp, {8 * i}]" for i in range(0, 12, 2)]
# The groups, then the code that enters and leaves a function which may change any register.
GROUPS, ENTER, LEAVE = {
    "x86_64": (x86_groups, [f"push %{name}" for name in X86_SAVED],
               [f"pop %{name}" for name in reversed(X86_SAVED)]),
    "aarch64": (arm64_groups, ["sub sp, sp, 112", *(f"stp {pair}" for pair in ARM64_SAVED)],
                [*(f"ldp {pair}" for pair in ARM64_SAVED), "add sp, sp, 112"]),
}[os.uname().machine]


def write_program(fixed):
    """Returns C source, and for each marker that it fires, its (operand, value) pairs."""
    def quoted(instructions):
        return [f'"{instruction}\\n"' for instruction in instructions]

    lines, markers = quoted([".text", ".balign 4", ".globl fire", "fire:", *ENTER]), []
    for setup, cases in GROUPS(fixed):
        lines += quoted(setup)
        for first in range(0, len(cases), 12):
            markers.append(cases[first:first + 12])
            operands = " ".join(operand for operand, _ in markers[-1])
            lines.append(f'RAW_MARKER("m{len(markers)}", "0", "{operands}")')
    lines += quoted([*LEAVE, "ret"])
    return "\n".join([
        '#include "raw_note.h"',
        f"_Alignas(128) unsigned char data[] = {{{', '.join(map(str, DATA))}}};",
        "__asm__(", *lines, ");",
        "void fire(void);",
        "int main(void) { fire(); }",
    ]), markers


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie", "-fno-pie"]], ids=["pie", "fixed"])
def test_each_operand_has_its_exact_value_or_says_why_not(proctap, programs, flags):
    source, markers = write_program(fixed="-no-pie" in flags)
    program = programs.build("operands.c", *flags, text=source)
    hits = proctap.record("-m", "test:*", "--", program).of("marker")
    assert len(hits) == len(markers)
    for hit, cases in zip(hits, markers):
        partial = hit.get("partial", {})
        seen = [partial[f"args.{name}"] if value is None else value
                for name, value in hit["args"].items()]
        assert list(zip((operand for operand, _ in cases), seen)) == cases
        assert list(hit["args"]) == [f"arg{i + 1}" for i in range(len(cases))]


def test_a_type_decides_only_how_the_value_is_shown(proctap, programs):
    program = programs.build("shown.c", text="""
        #include <sys/sdt.h>
        int main(void) { STAP_PROBE6(test, shown, -1L, 4096, 256, 0, 0x3FF8000000000000L, 5); }""")
    pattern = "test:shown(a:uint, b:ptr, c:bool, d:bool, e:float)"
    events = proctap.record("-m", pattern, "--", program)
    assert events.one("marker")["args"] == {
        "a": 2**64 - 1, "b": "0x1000", "c": True, "d": False, "e": 1.5, "arg6": 5}


WIDE_INTEGERS = [77, 0, -5, 2**63, -2**63 - 1, 2**100 + 3]
WIDE_PROGRAM = """
    #include <sys/sdt.h>
    #include <unistd.h>
    __attribute__((noinline)) void fire(__int128 whole, long double real) {
      STAP_PROBE4(test, wide, whole, (unsigned __int128)whole, real, "after");
    }
    int main(void) {
      __int128 values[] = {%s};
      for (int i = 0; i < 6; ++i) fire(values[i] * !!getpid(), (i - 1) * 2.5L * !!getpid());
      STAP_PROBE1(test, constant, (__int128)-9);
    }""" % ", ".join(f"(unsigned __int128){n % 2**128 >> 64}u << 64 | {n % 2**64}u"
                     for n in WIDE_INTEGERS)


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_integers_of_16_bytes_are_bytes_and_a_long_double_is_a_float(
        proctap, programs, compiler, level):
    program = programs.build("wide.c", level, text=WIDE_PROGRAM, compiler=compiler)
    events = proctap.record("-m", "test:*", "--", program)
    hits = events.of("marker", name="wide")
    for field in ("args.arg1", "args.arg2"):
        assert [integer(base64.b64decode(raw), -16) for raw in hits.values(field)] == WIDE_INTEGERS
    assert integer(base64.b64decode(events.one(name="constant")["args"]["arg1"]), -16) == -9
    if os.uname().machine == "x86_64":  # arm64 may keep it in a vector register
        assert hits.values("args.arg3") == [(i - 1) * 2.5 for i in range(6)]


def test_an_integer_of_16_bytes_is_a_number_if_it_is_typed_so_and_fits(proctap, programs):
    program = programs.build("wide.c", text=WIDE_PROGRAM)
    pattern = "test:wide(a:int, b:uint, c:float, d:str)"
    hits = proctap.record("-m", pattern, "--", program).of("marker")
    assert hits.values("args.a") == [77, 0, -5, None, None, None]
    assert hits.values("args.b") == [77, 0, None, 2**63, None, None]
    assert hits[-1]["partial"]["args.a"] == UNREADABLE and set(hits.values("args.d")) == {"after"}
    chosen = proctap.record("-m", pattern, "--where", "a < 10", "--", program).of("marker")
    assert chosen.values("args.a") == [0, -5]


if os.uname().machine == "x86_64":
    def test_a_struct_in_memory_is_its_bytes(proctap, programs):
        program = programs.build("structs.c", text=r"""
            #include "raw_note.h"
            char text[] = "abcdefghijklmnopqrstuvwxyz";
            int main(void) {
              __asm__ volatile(RAW_MARKER("structs", "0",
                                          "3@(%%rax) 16@1(%%rax,%%rcx,2) 24@text(%%rip) 16@(%%rcx)")
                               :: "a"(text), "c"(2L) : "memory");
            }""")
        hit = proctap.record("-m", "test:*", "--max-string", 20, "--", program).one("marker")
        assert [value and base64.b64decode(value) for value in hit["args"].values()] == [
            b"abc", b"fghijklmnopqrstu", b"abcdefghijklmnopqrst", None]
        assert hit["partial"] == {"args.arg3": "truncated", "args.arg4": UNREADABLE}

    def test_each_nop_gives_its_hits_or_is_skipped_by_name(proctap, programs):
        nops = [f".nops {size}" for size in range(1, 12)] + [
            "nopq (%rax)", "nop %eax", "nopl 8(%rip)", ".byte 0x66, 0x66, 0x66, 0x90",
            ".byte 0x48, 0x8d, 0x76, 0", ".fill 5, 1, 0x66; .nops 10"]
        sites = "\n".join(f'"990: {nop}\\n" RAW_NOTE("990b", "n{i}", "0", "8@-8(%rsp)")'
                          for i, nop in enumerate(nops))
        program = programs.build("nops.c", text=r"""
            #include "raw_note.h"
            long fire(long);
            __asm__(".text\nfire: mov %rdi, -8(%rsp)\n" SITES "mov -8(%rsp), %rax\nret\n");
            int main(void) { return fire(1) + fire(2) + fire(3) != 6; }""".replace("SITES", sites))
        trace = proctap.trace("-m", "test:*", "--", program)
        hits = trace.end().of("marker")
        skipped = [i for i in range(len(nops)) if f"test:n{i} at" in trace.stderr]
        assert {nops[i] for i in skipped} <= {".nops 5"}
        assert [(hit["name"], hit["args"]["arg1"]) for hit in hits] == [
            (f"n{i}", value) for value in (1, 2, 3) for i in range(len(nops)) if i not in skipped]

    def test_a_probe_moves_to_a_long_nop_only_if_that_is_no_padding(proctap, programs):
        program = programs.build("long_nop.c", text=r"""
            #include "raw_note.h"
            #define LONG_NOP ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
            int count;
            void own(void), padded(void), past_the_marker(void);
            __asm__(".text\n.balign 16\n"
                    "own:\n" RAW_MARKER("own", "0", "-4@count(%rip)") LONG_NOP "ret\n"
                    ".balign 16\n.skip 5, 0xcc\n"
                    "padded:\n" RAW_MARKER("padded", "0", "-4@count(%rip)")
                    "past_the_marker:\n" LONG_NOP "ret\n");
            int main(void) {
              for (count = -1; count < 2; ++count) own(), padded(), past_the_marker();
            }""")
        hits = proctap.record("-m", "test:*", "--", program).of("marker")
        assert [(hit["name"], hit["args"]["arg1"]) for hit in hits] == [
            (name, count) for count in (-1, 0, 1) for name in ("own", "padded")]

    def test_markers_with_long_nops_fire_wherever_they_lie_in_a_page(proctap, programs):
        header, starts = REPO / "scripts/long-nop/sys/sdt.h", range(4080, 4096)
        sites = "".join(f'__asm__ volatile(".balign 4096\\n.nops {start}");\n'
                        f"STAP_PROBE2(test, at, {start}, count);\n"
                        '__asm__ volatile("clc");\n' for start in starts)
        program = programs.build("page_ends.c", "-O2", f"-I{header.parent.parent}", text=f"""
            // The cache must see a change of the header: {zlib.crc32(header.read_bytes())}
            #include <sys/sdt.h>
            int count;
            int main(void) {{
              for (count = 0; count < 3; ++count) {{ {sites} }}
            }}""")
        assert program.read_bytes().count(bytes.fromhex("90662e0f1f840000000000f8")) == len(starts)
        hits = proctap.record("-m", "test:*", "--", program).of("marker")
        assert [tuple(hit["args"].values()) for hit in hits] == [
            (start, count) for count in range(3) for start in starts]
