"""--where."""

import operator
import random

import pytest

NOTE = "pairs:note(id:int, text:str)"
NUMBERS = [-(2**63), -5, -1, 0, 1, 5, 2**32 + 5, 2**63 - 1]
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@pytest.fixture
def kept(proctap, programs):
    """Fires pairs:note with each `ID TEXT`, and returns the hits that pass the options."""
    process = programs.start(programs.build("pairs.c"))

    def run(notes, *options, signature=NOTE):
        trace = proctap.trace("-p", process.pid, "-m", signature, *options)
        for note in notes:
            process.ask(f"note {note}")
        events = trace.stop()
        hits = events.summary["hits"]["pairs:note"]
        assert (hits["fired"], hits["lost"]) == (len(notes), 0)
        return events.of("marker")

    return run


@pytest.mark.parametrize("sign", OPERATORS)
def test_each_comparison_of_signed_integers(kept, sign):
    expected = [number for number in NUMBERS if OPERATORS[sign](number, -1)]
    assert kept(NUMBERS, "--where", f"id {sign} -1").values("args.id") == expected


@pytest.mark.parametrize(
    "kind, condition, expected",
    [
        ("uint", "id>9223372036854775807", [2**63, 2**64 - 5, 2**64 - 1]),
        ("uint", "id == 18446744073709551615", [2**64 - 1]),
        ("int", "id == -9223372036854775808", [-(2**63)]),
        ("int", "id == 5", [5]),
        ("ptr", "id == 0x100000005", ["0x100000005"]),
    ],
)
def test_all_64_bits_count(kept, kind, condition, expected):
    hits = kept(NUMBERS, "--where", condition, signature=f"pairs:note(id:{kind})")
    assert hits.values("args.id") == expected


TEXTS = ["SELECT", "SELECT 1", "SELEC", "select", "a && b", "it's", "größe"]


@pytest.mark.parametrize(
    "condition, expected",
    [
        ("text == SELECT", ["SELECT"]),
        ("text != SELECT", TEXTS[1:]),
        pytest.param("text ^= SELECT", ["SELECT", "SELECT 1"], marks=pytest.mark.kernel),
        ("text == 'SELECT 1'", ["SELECT 1"]),
        ('text=="a && b"', ["a && b"]),
        ("text == \"it's\"", ["it's"]),
        ("text ^= grö", ["größe"]),
        ("text ^= ''", TEXTS),
        ("text *= ''", TEXTS),
        ("text *= 'T 1' || text *= ß", ["SELECT 1", "größe"]),
        ("id == 3 || id < 2 && text *= ' '", ["SELECT 1", "select"]),
        ("(id == 3 || id < 2) && text *= ' '", ["SELECT 1"]),
        ("text ^= SEL && id > 0 && id != 2", ["SELECT 1"]),
    ],
)
def test_text_conditions(kept, condition, expected):
    notes = [f"{index} {text}" for index, text in enumerate(TEXTS)] + ["9"]  # the last is NULL
    assert kept(notes, "--where", condition).values("args.text") == expected


@pytest.mark.parametrize("size", [7, 8, pytest.param(15, marks=pytest.mark.kernel), 16, 17])
@pytest.mark.parametrize("sign", ["==", "!=", "^="])
def test_each_byte_of_a_short_text_counts(kept, size, sign):
    """The first 16 bytes are compared on a way of their own."""
    wanted = "abcdefghijklmnopq"[:size]
    texts = [wanted, wanted + "x", wanted[:-1]]
    texts += [wanted[:place] + "_" + wanted[place + 1:] for place in range(size)]
    holds = OPERATORS.get(sign, str.startswith)
    hits = kept([f"0 {text}" for text in texts], "--where", f"text {sign} {wanted}")
    assert hits.values("args.text") == [text for text in texts if holds(text, wanted)]


def test_repeated_options_must_all_hold(kept):
    assert kept(range(5), "--where", "id > 1", "--where", "id < 4").values("args.id") == [2, 3]


def test_the_longest_text_is_compared_to_its_last_byte(kept):
    texts = ["x" * 128, "x" * 127 + "y", "x" * 129, "x" * 127]
    notes = [f"{index} {text}" for index, text in enumerate(texts)]
    assert kept(notes, "--where", f"text == {texts[0]}").values("args.id") == [0]
    assert kept(notes, "--where", f"text ^= {texts[0]}").values("args.id") == [0, 2]


@pytest.mark.parametrize("size", [1, 7, 8, pytest.param(9, marks=pytest.mark.kernel), 128])
def test_a_part_is_found_at_any_place_and_not_past_the_end(kept, size):
    chance = random.Random(size)
    part = "a" * (size - 1) + "b"
    texts = []
    for place in [*range(1, 70), 1024 - size, 1025 - size]:
        # The first leaves the part's last byte in the kernel's workspace, right after the second.
        texts += ["c" * place + part, "c" * place + part[:-1]]
        texts.append("".join(chance.choices("aaab" if size < 10 else "a", k=place)))
    notes = [f"{index} {text}" for index, text in enumerate(texts)]
    expected = [index for index, text in enumerate(texts) if part in text[:1024]]
    assert kept(notes, "--where", f"text *= {part}").values("args.id") == expected


PARTIES = ["-m", "pairs:lend(id:int, sender:str)", "-m", "pairs:repay(id:int, receiver:str)"]


@pytest.mark.parametrize("condition", ["any == ann", "sender == ann || receiver == ann"])
def test_one_value_is_followed_through_several_names(proctap, programs, condition):
    pairs = programs.start(programs.build("pairs.c"))
    trace = proctap.trace("-p", pairs.pid, *PARTIES, "--where", condition)
    pairs.ask("lend 1 ann; lend 2 bob; repay 3 ann; repay 4 bob; repay 5")
    events = trace.stop()
    assert events.of("marker").values("args.id") == [1, 3] and not events.of("warning")


@pytest.mark.parametrize("condition, count", [("any == gamma", 1), ("any != beta", 0),
                                              ("any != bet", 1), ("any *= elt", 0)])
def test_any_is_about_every_text(proctap, marker, condition, count):
    options = ["-m", "test:record(a:str, b:str, c:str, n:int)", "--where", condition]
    assert len(proctap.record(*options, "--", marker, "record 1").of("marker")) == count


def test_markers_that_a_condition_misses_are_named_in_a_warning(proctap, programs):
    pairs = programs.start(programs.build("pairs.c"))
    trace = proctap.trace("-p", pairs.pid, *PARTIES, "--where", "sender == ann && id > 0")
    cause = trace.stop().one("warning")["cause"]
    assert "'sender == ann' does not filter pairs:repay," in cause and cause in trace.stderr


def test_any_needs_a_text_argument(proctap, root, target):
    run = proctap.run("trace", "-p", target.pid, "-m", "test:tick", "--where", "any == 1")
    assert run.returncode == 2 and "ARG:str" in run.stderr


@pytest.mark.parametrize(
    "condition, expected",
    [
        ("id == 1 || code == 20", [1, 2]),
        ("any == x", [1, 3]),
        ("id < 3 && answer == ok || id > 2 && answer == x", [1, 2, 3]),
    ],
)
def test_a_span_is_judged_by_both_its_ends_together(proctap, programs, condition, expected):
    pairs = programs.start(programs.build("pairs.c"))
    ends = ["-m", "job__start(id:int, question:str)", "-m", "job__done(code:int, answer:str)"]
    trace = proctap.trace("-p", pairs.pid, *ends, "--spans", "--where", condition)
    pairs.ask("job__start 4 y; job__start 1 x; job__done 10 ok; job__start 2 y; job__done 20 ok;"
              "job__start 3 y; job__done 30 x; job__done 40 ok")
    assert trace.stop().of("span").values("args.id") == expected


def test_a_text_that_was_cut_does_not_equal_its_beginning(kept):
    notes = ["0 abcdefgh", "1 abcdefghi"]
    assert kept(notes, "--max-string", 8, "--where", "text == abcdefgh").values("args.id") == [0]


def test_a_value_longer_than_max_string_is_refused(proctap, root, target):
    options = ["-m", "test:text(text:str)", "--max-string", 8, "--where", "text == abcdefghi"]
    run = proctap.run("trace", "-p", target.pid, *options, "--duration", "1ms")
    assert run.returncode == 2 and "--max-string" in run.stderr


def test_a_condition_applies_to_the_markers_that_have_its_argument(proctap, target):
    markers = ["-m", "test:tick(n:int)", "-m", "test:text(word:str)", "-m", "test:twice"]
    trace = proctap.trace("-p", target.pid, *markers, "--where", "n >= 2 && word == yes")
    for command in ("tick 3", "text no", "text yes", "twice"):
        target.ask(command)
    hits = trace.stop().of("marker").values("args")
    assert hits == [{"n": 2}, {"word": "yes"}, {"arg1": 1}, {"arg1": 2}]


def test_a_file_that_comes_later_is_filtered_too(proctap, marker):
    options = ["-m", "test:tick", "--where", "arg1 == 1"]
    events = proctap.record(*options, "--", "sh", "-c", f"exec {marker} 'tick 3'")
    assert events.of("marker").values("args.arg1") == [1]


@pytest.mark.kernel
def test_a_rejected_hit_never_reaches_the_ring(proctap, target):
    options = ["-m", "test:tick(n:int)", "--where", "n == 4999", "--ring-size", "64K"]
    trace = proctap.trace("-p", target.pid, *options)
    trace.freeze()
    target.ask("tick 5000")  # five times what the ring holds
    trace.thaw()
    hits = trace.stop().summary["hits"]["test:tick"]
    assert hits == {"fired": 5000, "written": 1, "filtered": 4999, "lost": 0}


@pytest.mark.parametrize("selector", ["-p", "--exe"])
def test_an_unknown_name_is_an_error_that_lists_the_known(proctap, root, target, marker, selector):
    markers = ["-m", "test:tick(count:int)", "-m", "test:text(word:str)"]
    chosen = target.pid if selector == "-p" else marker.name + "-absent"
    run = proctap.run("trace", selector, chosen, *markers, "--where", "size > 1")
    assert run.returncode == 2 and '"type":"ready"' not in run.stdout
    assert all(name in run.stderr for name in ("size", "count", "word"))


def test_an_unknown_name_is_found_out_from_the_file(proctap, root, target):
    run = proctap.run("trace", "-p", target.pid, "-m", "test:tick", "--where", "arg2 > 1")
    assert run.returncode == 2 and "arg2" in run.stderr and "arg1" in run.stderr


@pytest.mark.parametrize(
    "condition",
    [
        "",
        "n",
        "n ==",
        "n => 1",
        "n == 1 &&",
        "n == 1 | n == 2",
        "(n == 1",
        "n *= 1",
        "any > a",
        "n == one",
        "n == 1x",
        "n == 99999999999999999999",
        "n ^= 1",
        "word < a",
        "word == 'open",
        "word == " + "x" * 129,
        " && ".join(["n > 0"] * 17),
    ],
    ids=lambda condition: condition[:24],
)
def test_a_bad_condition_is_wrong_usage(proctap, root, target, condition):
    markers = ["-m", "test:tick(n:int)", "-m", "test:text(word:str)"]
    options = ["--where", condition, "--duration", "1ms"]
    run = proctap.run("trace", "-p", target.pid, *markers, *options)
    assert run.returncode == 2 and "--where" in run.stderr and "hint:" in run.stderr
