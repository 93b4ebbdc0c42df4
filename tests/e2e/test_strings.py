"""String arguments: where they lie, how long they are, and what is said when they are imperfect."""

import base64
import signal
import struct

import pytest

from harness import parse_events, process_status, wait_until

TEXT = "test:text(text:str, after:int)"


@pytest.fixture
def strings(programs):
    return programs.build("strings.c")


def letters(count):
    return "".join(chr(ord("a") + i % 26) for i in range(count))


def texts(events):
    """Each hit's text, with its entry in `partial`."""
    return [(hit["args"]["text"], hit.get("partial", {}).get("args.text"))
            for hit in events.of("marker")]


@pytest.mark.kernel
def test_the_verifier_accepts_the_smallest_max_string(proctap, strings):
    events = proctap.record("-m", TEXT, "--max-string", 1, "--", strings, "places")
    assert {len(text) for text, flaw in texts(events) if flaw == "truncated"} == {1}


@pytest.mark.kernel
@pytest.mark.portable
def test_strings_in_awkward_places(proctap, strings):
    events = proctap.record("-m", TEXT, "--", strings, "places")
    assert texts(events) == [
        ("", None),
        (None, None),
        (None, "unreadable"),
        (None, "unreadable"),
        ("edge", None),
        ("never touched", None),
        ("across two pages", None),
        ("naïve 日本語 🙂", None),
        ("bad \ufffd byte", "invalid_utf8"),
        (None, "unreadable"),  # it runs into an unmapped page
    ]
    assert base64.b64decode(events.of("marker")[8]["raw"]["args.text"]) == b"bad \xff byte"
    assert set(events.of("marker").values("args.after")) == {7}


@pytest.mark.kernel
@pytest.mark.portable
def test_pointer_and_length(proctap, strings):
    events = proctap.record("-m", "test:sized(text:str[n], n:int)", "--max-string", 32, "--",
                            strings, "lengths")
    assert texts(events) == [
        ("java/lang", None),
        ("nul\0inside", None),
        ("", None),
        (None, None),
        (None, "unreadable"),
        ("edge", None),
        ("across two", None),
        (letters(32), None),
        (letters(32), "truncated"),
        (None, "unreadable"),
    ]


def test_bytes_are_base64(proctap, strings):
    events = proctap.record("-m", "test:sized(text:bytes[n], n:int)", "--", strings, "lengths")
    assert texts(events)[1] == (base64.b64encode(b"nul\0inside").decode(), None)


@pytest.mark.parametrize("option, limit", [
    ([], 1024), (["--max-string", "100"], 100), (["--max-string", "64K"], 65536)])
def test_only_what_exceeds_the_limit_is_cut(proctap, strings, option, limit):
    lengths = [1, 63, 64, 65, limit // 2, limit - 1, limit]
    events = proctap.record("-m", TEXT, *option, "--", strings, *lengths, limit + 1, 3 * limit)
    assert texts(events) == [*((letters(n), None) for n in lengths),
                             *[(letters(limit), "truncated")] * 2]


def test_a_cut_inside_a_character_leaves_valid_text(proctap, strings):
    words = ["a" * n + "🙂z" for n in (12, 13, 14, 15)]
    events = proctap.record("-m", TEXT, "--max-string", 16, "--", strings, *words)
    assert texts(events) == [("a" * 12 + "🙂", "truncated"),
                             *(("a" * n, "truncated") for n in (13, 14, 15))]


def test_a_higher_limit_costs_short_strings_no_room_in_the_ring(proctap, target):
    def held_by_the_ring(limit):
        trace = proctap.trace("-p", target.pid, "-m", "test:record(a:str, b:str, c:str)",
                              "--ring-size", "1M", "--max-string", limit)
        trace.signal(signal.SIGSTOP)
        wait_until(lambda: process_status(trace.pid)["State"].startswith("T"), "proctap to stop")
        target.ask("record 3000")
        trace.signal(signal.SIGCONT)
        return trace.stop().summary["hits"]["test:record"]["written"]

    # At 64K apiece, the ring would hold five of these hits.
    assert held_by_the_ring("64K") == held_by_the_ring("64") == 3000


STACK = 2048
NULL, WILD, HEAP = -1, -2, -3


def stack_layouts():
    """Pairs of where four arguments point, and the texts that lie at such places."""
    for n in range(71):
        # The first bytes would fool a careless search for a NUL in a whole word.
        text, other = ("\x01Ā\x7f".encode() * (n >= 4) + letters(n).encode())[:n], b"x" * (70 - n)
        yield [n, 200, 300 + n, 500], {n: text, 200: other, 300 + n: b"", 500: b"\x01"}
        yield [100 + n // 2, 100, 100, 100 + n], {100: letters(n).encode()}
        yield [[NULL, WILD, HEAP][n % 3], 90, HEAP, 9], {9: text, 90: other}
        yield [STACK - 1 - n, 1900, STACK - 1, NULL], {1900: other, STACK - 1 - n: text}
        yield [STACK - 1 - n, 1900, 1900, HEAP], {1900: other, STACK - 1 - n: b"z" * (n + 1)}
        yield [8, 930 + n, 8, NULL], {8: other, 930 + n: text}


@pytest.mark.parametrize("limit", [
    63, pytest.param(64, marks=[pytest.mark.kernel, pytest.mark.portable]), 65, 1024])
def test_neighbours_on_the_stack_are_each_read_whole(proctap, programs, workdir, limit):
    """Short texts that lie close together there are fetched in one read."""
    def expected(stack, place):
        if place < 0:
            return {NULL: (None, None), WILD: (None, "unreadable"), HEAP: ("heap", None)}[place]
        text, end, _ = stack[place:].partition(b"\0")
        if not end and len(text) < limit + 2:
            return None, "unreadable"
        return text[:limit].decode(), "truncated" if len(text) > limit else None

    cases = []
    for places, contents in stack_layouts():
        stack = bytearray(b"\x01\x80\xff" * STACK)
        for place, text in contents.items():
            stack[place:place + len(text) + 1] = text + b"\0"
        cases.append((places, bytes(stack[:STACK])))
    (workdir / "records").write_bytes(
        b"".join(struct.pack("<4i", *places) + stack for places, stack in cases))
    events = proctap.record("-m", "test:four(a:str, b:str, c:str, d:str)", "--max-string", limit,
                            "--", programs.build("stack_texts.c"), workdir / "records")
    for hit, (places, stack) in zip(events.of("marker"), cases, strict=True):
        assert [(value, hit.get("partial", {}).get(f"args.{name}"))
                for name, value in hit["args"].items()] == [
            expected(stack, place) for place in places], places


@pytest.mark.parametrize("way", [pytest.param("protect", marks=pytest.mark.kernel), "writable",
                                 "discard", "fork", "exec", "poke", "sizes"])
def test_a_literal_that_changes_is_read_again(proctap, root, programs, way):
    repeats = 80
    first, second = (programs.build("literals.c", "-static", f"-DREPEATS={repeats}",
                                    f'-DWORD="{word}"', name=word) for word in ("one", "two"))
    run = proctap.run("trace", "-m", "test:text(text:str)", "--binary", second, "--no-hold", "--",
                      first, way, second)
    fired = [text for text in run.stderr.splitlines() for _ in range(repeats)]
    assert run.returncode == 0 and len(set(fired)) > 1
    assert parse_events(run.stdout.encode()).of("marker").values("args.text") == fired
