"""Seeded C functions with random parameters: proctap must see the values that they are called with,
and those that they return."""

import random

import pytest

INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# By value, each of these is passed in another way. All have a member `n`.
STRUCTS = {
    "struct Small": "int16_t pad; int16_t n;",
    "struct Two": "int64_t pad; int32_t more; int32_t n;",
    "struct Mixed": "double pad; int64_t n;",
    "struct Shared": "float pad; int32_t n;",
    "struct Large": "int64_t pad[3]; int8_t n;",
}
UNREAD = {"float": "1.5f", "double": "2.5", "long double": "3.5L", "struct Reals": "{1, 2}"}
FUNCTIONS = 30


def number(chance, kind):
    bits = int("".join(filter(str.isdigit, kind)))
    value = chance.choice([0, 2**bits - 1, 2**(bits - 1), chance.getrandbits(bits)])
    return value - 2**bits if kind.startswith("int") and value >= 2**(bits - 1) else value


def literal(kind, value):
    return f"({kind}){value % 2**64:#x}ULL"


def parameter(chance, name):
    """Its type, what it is called with, how the function uses it, and the argument of a signature
    that reads it, with its value."""
    kind = chance.choice([*INTEGERS, *INTEGERS, "const char*", *STRUCTS, *UNREAD])
    if kind in INTEGERS:
        value = number(chance, kind)
        return kind, literal(kind, value), name, f"{name}:{kind[:-2].rstrip('123468')}", value
    if kind in STRUCTS:
        value = chance.randint(-128, 127)
        return kind, f"({kind}){{.n = {value}}}", f"{name}.n", f"{name}:int = {name}.n", value
    if kind in UNREAD:
        return kind, f"({kind}){UNREAD[kind]}", name + ".a" * (kind == "struct Reals"), None, None
    text = f"text {chance.random()}"
    return kind, f'"{text}"', f"{name}[0]", f"{name}:str", text


def write_program(seed):
    """Returns C source, and for each function its pattern, whether it is static, and its values."""
    chance = random.Random(seed)
    lines = ["#include <stdint.h>", "volatile int64_t sink;", "struct Reals { float a, b; };",
             *(f"{name} {{ {members} }};" for name, members in STRUCTS.items())]
    calls, functions = [], []
    for n in range(FUNCTIONS):
        parameters = [parameter(chance, f"p{i}") for i in range(chance.randint(1, 12))]
        kinds, given, uses, arguments, values = zip(*parameters)
        is_static = n % 3 == 0
        expected = {f"p{i}": value for i, value in enumerate(values) if arguments[i]}
        if n % 5 == 4:
            returns, result = "struct Large", "(struct Large){}"
        else:
            returns = chance.choice(INTEGERS)
            expected["result"] = number(chance, returns)
            result = f"{literal(returns, expected['result'])} + sink"
        # The compiler may drop a parameter of a static function, or put in its constant.
        lines += ["static __attribute__((noinline))" if is_static else "__attribute__((weak))",
                  f"{returns} f{n}({', '.join(f'{kind} p{i}' for i, kind in enumerate(kinds))}) {{",
                  *(f"sink = {use};" for use in uses if chance.random() < 0.9),
                  f"sink = 0; return {result};", "}"]
        call = f"f{n}({', '.join(given)})"
        calls.append(f"sink = {call}{'.n' * (returns == 'struct Large')};")
        arrow = "" if "result" in expected else " -> void"
        functions.append((f"random:f{n}({', '.join(filter(None, arguments))}){arrow}", is_static,
                          expected))
    return "\n".join([*lines, "int main(void) {", *calls, "}"]), functions


BUILDS = [f"{compiler} -O{level}" for level in range(4) for compiler in ("gcc", "clang")]


def cases():
    for seed in range(200):
        marks = [pytest.mark.portable] if seed in (4, 5) else []
        # In 15, clang puts a constant in place of a struct that it still gives a location.
        # In 198, gcc finds two functions to be the same, and gives one no address in DWARF.
        is_quick = seed < len(BUILDS) or seed in (15, 198)
        yield pytest.param(seed, BUILDS[seed % len(BUILDS)],
                           marks=marks if is_quick else pytest.mark.slow)


@pytest.mark.parametrize("seed, build", cases())
def test_values_equal_those_of_the_call(proctap, programs, seed, build):
    source, functions = write_program(seed)
    compiler, level = build.split()
    program = programs.build("random.c", "-w", "-g", level, text=source, compiler=compiler)
    patterns = [word for pattern, _, _ in functions for word in ("-F", pattern)]
    spans = proctap.record(*patterns, "--spans", "--", program).of("span")
    assert spans.values("name") == [f"f{n}" for n in range(FUNCTIONS)]

    read = total = 0
    for span, (pattern, is_static, expected) in zip(spans, functions):
        assert span["args"].keys() == expected.keys()
        for name, value in span["args"].items():
            total += 1
            if value is None:
                assert span["partial"][f"args.{name}"] == "unsupported"
                assert level != "-O0" and (is_static or compiler == "clang"), (pattern, name)
            else:
                assert value == expected[name], (pattern, name)
                read += 1
    assert read > total * 0.7
