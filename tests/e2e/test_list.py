"""proctap list, --defs, and the built-in catalog against the notes of the real runtimes."""

import glob
import json
import os
import re
import subprocess

import pytest

from harness import REPO, need

pytestmark = pytest.mark.host_only

PROVIDER_FILE = """\ufeff#define Count long\r
provider test {\r
  /* One step of the count. */\r
  probe tick(Count step);\r
  probe text(const char *word);\r
  probe twice(int, int);\r
};\r
"""


def listed(proctap, *args):
    result = proctap.run("list", "--json", *args)
    assert result.returncode == 0, result.stderr
    return {f"{m['provider']}:{m['name']}": m for m in map(json.loads, result.stdout.splitlines())}


def test_the_table_shows_sites_semaphores_and_what_is_unsupported(proctap, programs):
    program = programs.build("shop.c", text=r"""
        #include "raw_note.h"
        __attribute__((section(".probes"))) unsigned short guard;
        __asm__(RAW_MARKER("pay", "guard", "8f@%xmm0 -4@%eax")
                RAW_MARKER("pay", "0", "8f@%rax -4@$1")
                RAW_MARKER("idle", "guard", "") RAW_MARKER("\\033[2J", "0", "8@%rax"));
        int main(void) {}""")
    assert proctap.run("list", program).stdout.splitlines() == [
        str(program),
        "MARKER        SITES  SEMAPHORE  ARGUMENTS",
        "test:\\x1b[2J      1  no         arg1:uint",
        "test:idle         1  yes        -",
        "test:pay          2  some       arg1:float, arg2:int",
        "    arg1 is unsupported at 1 of 2 sites (8f@%xmm0): "
        "it is in a floating-point or vector register",
    ]


def test_json_agrees_with_readelf(proctap, marker):
    notes = subprocess.check_output([need("readelf"), "-n", marker], text=True)
    expected = re.findall(r"Name: (\w+)\s+Location: (\w+),.*\n +Arguments: (.*)", notes)
    markers = listed(proctap, marker).values()
    assert sorted((m["name"], int(site["address"], 16), " ".join(site["operands"]))
                  for m in markers for site in m["locations"]) == sorted(
        (name, int(address, 16), operands) for name, address, operands in expected)
    assert {m["build_id"] for m in markers} == set(re.findall(r"Build ID: (\w+)", notes))
    assert {m["name"]: m["span"] for m in markers if m["span"]} == {
        "work__start": "work", "work__done": "work"}


def test_a_process_is_listed_with_its_deleted_libraries(proctap, programs, target, marker):
    library = programs.library("late.c", text="""
        #include <sys/sdt.h>
        void fire(void) { STAP_PROBE(late, loaded); }""")
    target.ask(f"dlopen {library}")
    if os.geteuid() == 0:
        library.unlink()
    markers = listed(proctap, "-p", target.pid, "-m", "late:*", "-m", "twice")
    assert {name: (m["file"], m["pid"], m["sites"]) for name, m in markers.items()} == {
        "test:twice": (str(marker), target.pid, 2), "late:loaded": (str(library), target.pid, 1)}


def test_bad_files_are_each_named_and_the_good_one_is_still_listed(proctap, marker, workdir):
    (workdir / "script").write_text("#!/bin/sh\n")
    (workdir / "cut").write_bytes(marker.read_bytes()[:4000])
    os.mkfifo(workdir / "fifo")
    names = ["script", "cut", "fifo", "absent"]
    result = proctap.run("list", *(workdir / name for name in names), "--binary", marker)
    assert result.returncode == 1
    assert "test:tick" in result.stdout
    for cause in ["script: not an ELF file", "cut: the ELF file is cut short",
                  "fifo: not a regular file", "absent: No such file"]:
        assert cause in result.stderr
    assert result.stderr.count("hint: ") == len(names)


def test_no_markers_is_an_answer_but_a_missing_one_is_a_failure(proctap, programs, marker):
    plain = programs.copy("/bin/true", "beam.smp")
    result = proctap.run("list", plain)
    assert (result.returncode, result.stdout) == (0, "")
    assert "--with-dynamic-trace=systemtap" in result.stderr
    result = proctap.run("list", marker, "-m", "test:tik")
    assert (result.returncode, result.stdout) == (1, "")
    assert "did you mean test:tick" in result.stderr
    assert proctap.run("list").returncode == 2


def test_a_provider_file_names_the_arguments_of_a_trace(proctap, target, workdir):
    defs = workdir / "test.d"
    defs.write_bytes(PROVIDER_FILE.encode())
    assert listed(proctap, "-p", target.pid, "--defs", defs)["test:tick"]["description"] == (
        "One step of the count.")
    trace = proctap.trace("-p", target.pid, "-m", "test:t*", "--defs", defs)
    for command in ("tick 1", "text hello", "twice"):
        target.ask(command)
    assert trace.stop().of("marker").values("args") == [
        {"step": 0}, {"word": "hello"}, {"arg1": 1}, {"arg1": 2}]
    assert trace.stderr.count("warning: test:twice has 1 argument") == 1


def test_a_json_catalog_gives_messages(proctap, marker, workdir, root):
    defs = workdir / "test.json"
    defs.write_text(json.dumps({"provider": "test", "markers": {
        "text": {"args": "word:str", "message": "said {word}!"},
        "tick": {"args": "n:int", "exact_only": True}}}))
    result = proctap.run("trace", "--defs", defs, "-m", "test:t[ei]*", "--format", "bare", "--",
                         marker, "text hello", "tick 2")
    assert (result.returncode, result.stdout) == (0, "said hello!\n")


def test_a_catalog_names_values_and_another_pairs_markers(proctap, marker, workdir, root):
    (workdir / "names.json").write_text(json.dumps({"provider": "test", "markers": {
        "tick": [{"args": "a:int, b:int"}, {"args": "n:int", "names": {"n": {"1": "one\x1b"}}}]}}))
    (workdir / "spans.json").write_text(json.dumps({"provider": "test", "spans": [
        {"name": "lull", "start": "text", "done": "tick"}]}))
    chosen = ["trace", "--defs", "names.json", "--defs", "spans.json", "--format", "bare",
              "-m", "test:tick", "-m", "test:text(word:str)"]
    assert proctap.run(*chosen, "--", marker, "tick 2", cwd=workdir).stdout == (
        "test:tick n=0\ntest:tick n=1(one\\x1b)\n")
    result = proctap.run(*chosen, "--spans", "--", marker, "text a", "text b", "tick 2",
                         cwd=workdir)
    assert re.findall(r"(.*) took", result.stdout) == [
        "test:lull word=b n=0", "test:lull word=a n=1(one\\x1b)"]


def test_a_fault_in_defs_is_named_by_file_and_line(proctap, marker, workdir):
    defs = workdir / "test.d"
    defs.write_bytes(PROVIDER_FILE.replace("word);", "word)").encode())
    result = proctap.run("list", marker, "--defs", defs)
    assert (result.returncode, result.stderr) == (
        2, f"proctap: {defs}:5: expected ';', not 'probe'\n")


# The markers that only one of Debian 12 and 13 has.
IN_ONE_RELEASE = {
    "postgresql": [{"buffer__extend__start", "buffer__extend__done"},
                   {"buffer__write__dirty__start", "buffer__write__dirty__done"}],
    "python": [set(), {"function__entry", "function__return", "line"}],
}


def check_catalog(proctap, provider, path):
    """Every marker of the file has a signature that fits, and every signature has a marker, but
    those of the other release."""
    result = proctap.run("list", "--json", "-m", f"{provider}:*", path)
    assert (result.returncode, result.stderr) == (0, "")
    markers = [json.loads(line) for line in result.stdout.splitlines()]
    catalog = json.loads((REPO / f"catalog/{provider}.json").read_text())["markers"]
    names = {re.sub(r"(?<=^user_trace__n)\d+$", "[0-9]*", m["name"]): m for m in markers}
    assert set(catalog) - set(names) in IN_ONE_RELEASE.get(provider, [set()])
    for name, marker in names.items():
        variants = catalog[name] if isinstance(catalog[name], list) else [catalog[name]]
        assert marker["signature"] in [variant.get("args", "") for variant in variants]
    for marker in markers:
        for arg, operand in zip(marker["args"], marker["locations"][0]["operands"]):
            assert "unsupported" not in arg, marker
            if arg["type"].startswith(("str", "ptr")):
                assert operand.startswith("8@"), marker


@pytest.mark.parametrize("provider, path", [
    ("python", "/usr/bin/python3"),
    ("postgresql", "/usr/lib/postgresql/*/bin/postgres"),
    ("hotspot", "/usr/lib/jvm/default-java/lib/server/libjvm.so"),
    ("libstdcxx", "/usr/lib/*-linux-gnu/libstdc++.so.6"),
])
def test_the_catalog_fits_debians_build(proctap, provider, path):
    found = glob.glob(path)
    if not found:
        pytest.skip(f"{path} is not installed; run scripts/install-packages")
    check_catalog(proctap, provider, found[0])


def test_the_catalog_fits_the_erlang_vm(proctap, beam):
    check_catalog(proctap, "erlang", beam.smp)
    assert len(listed(proctap, beam.smp, "-m", "erlang:driver__*")) == 15
