"""Reading the files of Erlang VMs and drivers, which needs no privileges."""

import random
import re

import pytest

from harness import REPO
from tour import DRIVERS, build_tour

NEW_RELEASE = """
To support another release of OTP:
1. Add its row to src/beam/releases.h. Take the values from its erts/emulator/beam: struct
   _erl_drv_port in erl_port.h, erts_driver_t_ in global.h, _PID_NUM_SIZE in erl_term.h, and
   ErtsPTabReadOnlyData in erl_ptab.h. If erts_ptab_id2data has changed, so must
   bpf/marker/beam_ids.bpf.c.
2. Add it to the defaults of scripts/test-otp, and run that: it compares each id with the VM's.
3. Change the range of releases in README.md, docs/erlang.md and catalog/beam.json.
"""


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
