"""Reading the files of Erlang VMs and drivers, which needs no privileges."""

import random
import re
import struct

import pytest

from harness import REPO
from tour import DRIVER_FLAGS, DRIVERS, build_tour

PT_LOAD, PT_NOTE = 1, 4
NEW_RELEASE = """
To support another release of OTP:
1. Add its row to src/beam/releases.h. Take the values from its erts/emulator/beam: struct
   _erl_drv_port in erl_port.h, erts_driver_t_ in global.h, _PID_NUM_SIZE in erl_term.h, and
   ErtsPTabReadOnlyData in erl_ptab.h. If erts_ptab_id2data has changed, so must
   bpf/marker/beam_ids.bpf.c.
2. Add it to the defaults of scripts/test-otp, and run that: it compares each id with the VM's.
3. Change the range of releases in README.md, docs/erlang.md and catalog/beam.json.
"""


def segment_headers(image, kind):
    first, count = *struct.unpack_from("<Q", image, 32), *struct.unpack_from("<H", image, 56)
    return [header for header in range(first, first + 56 * count, 56)
            if struct.unpack_from("<I", image, header) == (kind,)]


def enlarge_segments(file):
    image = bytearray(file.read_bytes())
    for header in segment_headers(image, PT_LOAD):
        struct.pack_into("<QQ", image, header + 32, 200 << 20, 200 << 20)
    file.write_bytes(image)


@pytest.mark.otp
def test_the_release_is_known(proctap, stock_beam):
    result = proctap.run("list", stock_beam.smp, "-m", DRIVERS, "-m", "beam:callback")
    assert (result.returncode, result.stderr) == (0, ""), NEW_RELEASE


def test_each_known_release_is_tested_and_named():
    known = re.findall(r"Release\{(\d+),", (REPO / "src/beam/releases.h").read_text())
    assert known == [str(number) for number in range(25, int(known[-1]) + 1)], NEW_RELEASE
    tested = re.search(r"\|\| releases=\((.*)\)", (REPO / "scripts/test-otp").read_text())[1]
    assert set(known[1:]) <= set(tested.split()), NEW_RELEASE  # Debian 12 has the first
    for page in ("README.md", "docs/erlang.md", "catalog/beam.json"):
        assert f"OTP {known[0]} to {known[-1]}" in (REPO / page).read_text(), NEW_RELEASE


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("way", [1, 2, 3, 4, 5])
def test_callbacks_that_are_set_at_loading_are_noticed(proctap, programs, way, level):
    """programs/odd_drv.c has the ways. The last sets no callback."""
    driver = programs.library("odd_drv.c", *DRIVER_FLAGS, f"-DSET_LATER={way}", level)
    result = proctap.run("list", driver, "-m", DRIVERS)
    assert "driver__control" in result.stdout
    assert ("may set callbacks when it is loaded" in result.stderr) == (way != 5)


def test_data_that_is_full_of_possible_nifs_is_not_searched(proctap, stock_beam):
    """The segment of notes becomes writable data, in which every word is a NIF's version."""
    image = bytearray(stock_beam.smp.read_bytes())
    image += bytes(-len(image) % 4096)
    versions = struct.pack("<II", 2, 16) * 100_000
    struct.pack_into("<IIQQQQQQ", image, segment_headers(image, PT_NOTE)[0], PT_LOAD, 6, len(image),
                     1 << 30, 1 << 30, len(versions), len(versions), 4096)
    stock_beam.smp.write_bytes(image + versions)
    result = proctap.run("list", stock_beam.smp)
    assert "over 16384 places in the VM's data look like NIFs" in result.stderr
    assert "beam:io" not in result.stdout and "driver__control" in result.stdout


def test_a_large_file_that_is_no_driver_is_not_refused(proctap, programs):
    plugin = programs.library("plugin.c", text="int driver_init(void) { return 0; }")
    enlarge_segments(plugin)
    assert "256 MiB" not in proctap.run("list", plugin).stderr


def test_segments_that_are_too_large_together_are_not_read(proctap, stock_beam, programs):
    for file in stock_beam.smp, build_tour(programs)[0]:
        enlarge_segments(file)
        assert "its segments have over 256 MiB" in proctap.run("list", file).stderr


def test_a_damaged_driver_does_no_harm(proctap, programs):
    driver = build_tour(programs)[0]
    whole = driver.read_bytes()
    table = whole.index(b"\xed\xee\xee\xfe") - 128
    choose = random.Random(13)
    statuses = set()
    for _ in range(40):
        damaged = bytearray(whole)
        # The headers and relocations, the code, and the table of callbacks.
        for start, size in [(64, 3000), (4096, 2000), (table, 176)]:
            for _ in range(choose.choice([0, 2, 20])):
                damaged[start + choose.randrange(size)] = choose.randrange(256)
        driver.write_bytes(damaged)
        statuses.add(proctap.run("list", driver, "-m", DRIVERS, "-m", "beam:callback").returncode)
    assert statuses == {0, 1}
