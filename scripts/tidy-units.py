#!/usr/bin/python3
"""Usage: scripts/tidy-units.py BUILD <FILES

Prints the build's units that hold the C++ files, largest first, and writes their compile commands
to BUILD/tidy. Any other file is a unit by itself.
"""

import json
import re
import sys
from pathlib import Path


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    wanted = {Path(name).resolve() for name in sys.stdin.read().splitlines()}
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    commands: list[dict[str, str]] = json.loads((build / "compile_commands.json").read_text())
    sizes: dict[Path, int] = {}
    for entry in list(commands):
        included = re.findall(r"#include<(.*)>", (build / entry["file"]).read_text())
        sources = [path for name in included if (path := (build / name).resolve()) in wanted]
        if not sources:
            continue
        wanted.difference_update(sources)
        # The analyzer looks into included files only under a name that begins like this.
        unit = folder / f"UnifiedSource{len(sizes)}.cpp"
        unit.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
        command = entry["command"].removesuffix(entry["file"]) + str(unit)
        commands.append({**entry, "file": str(unit), "command": command})
        sizes[unit] = sum(source.stat().st_size for source in sources)
    sizes.update(dict.fromkeys(wanted, 0))
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    print(*sorted(sizes, key=lambda unit: -sizes[unit]), sep="\n")


if __name__ == "__main__":
    main()
