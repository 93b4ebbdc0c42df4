"""Marker programs keep their stack frames small.

From Linux 6.13 a frame of 64 bytes or more, after rounding up to 16, is moved to a stack that
belongs to the processor. A uprobe program can be preempted, and the next one would overwrite it.
"""

import re
import subprocess

import pytest

from harness import PROCTAP, REPO, need

pytestmark = pytest.mark.host_only
LIMIT = 48


def disassemble(path):
    return subprocess.check_output(
        [need("llvm-objdump"), "-dr", "--no-show-raw-insn", path], text=True
    )


def frame_sizes(listing):
    """The deepest byte below the frame pointer, r10, that each function uses or points at."""
    sizes, function, copies = {}, None, set()
    for line in listing.splitlines():
        if label := re.match(r"[0-9a-f]+ <(?!LBB)(.+)>:", line):
            function, copies = label[1], set()
            sizes[function] = 0
        elif copy := re.search(r"\b(r\d) = r10$", line):
            copies.add(copy[1])
        elif (moved := re.search(r"\b(r\d) \+= -(\w+)$", line)) and moved[1] in copies:
            copies.remove(moved[1])
            sizes[function] = max(sizes[function], int(moved[2], 0))
        elif access := re.search(r"\(r10 - (\w+)\)", line):
            sizes[function] = max(sizes[function], int(access[1], 0))
    return sizes


def marker_objects():
    """The listing of each object with a uprobe program, and of each that those call into."""
    sources = (REPO / "bpf").rglob("*.bpf.c")
    others = [disassemble(PROCTAP.parent / "bpf" / f"{source.stem}.o") for source in sources]
    found = [each for each in others if "Disassembly of section uprobe" in each]
    for listing in found:  # which grows
        called = set(re.findall(r"R_BPF_64_32\s+(\w+)", listing))
        found += [each for each in others if each not in found and called & set(frame_sizes(each))]
    return found


def test_marker_programs_have_small_frames():
    sizes = [item for listing in marker_objects() for item in frame_sizes(listing).items()]
    assert any(size > 0 for _, size in sizes), "no uprobe program was found"
    assert [(name, size) for name, size in sizes if size > LIMIT] == []


def test_frames_are_measured(workdir):
    source = """
        long stored(void) { volatile long words[7]; words[0] = 1; return words[0]; }
        long passed(void) { long words[9]; return ((long (*)(void*))16)(words); }
        long none(void) { return 0; }"""
    subprocess.run(
        [need("clang"), "-O2", "--target=bpf", "-xc", "-c", "-", "-o", workdir / "o"],
        input=source,
        text=True,
        check=True,
    )
    sizes = frame_sizes(disassemble(workdir / "o"))
    assert (sizes["passed"], sizes["none"]) == (72, 0)
    assert sizes["stored"] >= 8
