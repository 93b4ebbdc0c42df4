"""scripts/check-layers, on trees that keep its rules and on trees that break one each."""

import subprocess

import pytest

from harness import REPO

pytestmark = pytest.mark.host_only

SOUND = {
    "cli/rows/a.cpp": '#include "trace/a.h"\n#include "cli/a.h"\n#include <elf.h>\n',
    "report/read/a.h": '#include "base/a.h"\n#include "proctap/event.h"\n#include "../a.h"\n',
    "attach/a.h": '#include "sites/a.h"\n#include "catalog/a.h"\n',
    "kernel/a.h": '#include "wire.h"\nwire_shared* shared;\n',
}


def check(src, files):
    for name, text in files.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(text)
    return subprocess.run([REPO / "scripts/check-layers", src], capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name, text, fault", [
    ("base/b.h", '\n#include "elf/a.h"', "base/b.h:2: base/ may not include elf/"),
    ("base/b.h", "# include <cli/a.h>", "base/b.h:1: base/ may not include cli/"),
    ("elf/x/b.h", '#include "../../usdt/a.h"', "elf/x/b.h:1: elf/ may not include usdt/"),
    ("report/b.h", '#include "output/a.h"', "report/b.h:1: report/ may not include output/"),
    ("output/b.h", '#include "trace/a.h"', "output/b.h:1: output/ may not include trace/"),
    ("attach/b.h", '#include "usdt/a.h"', "attach/b.h:1: attach/ may not include usdt/"),
    ("trace/b.h", "wire_shared& s;", "trace/b.h:1: only kernel/ may mention wire_shared"),
    ("misc/b.h", "", "misc: it is not in the list of folders"),
])
def test_each_rule_can_fail(tmp_path, name, text, fault):
    result = check(tmp_path, {**SOUND, name: text})
    assert result.returncode == 1
    assert result.stderr.splitlines()[:-1] == [f"{tmp_path}/{fault}"]
