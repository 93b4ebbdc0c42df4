#!/usr/bin/python3
"""Usage: scripts/tidy-units.py BUILD <FILES

Joins C++ files that share a part of the tree and a build target into units, in BUILD/tidy, and
prints the units, largest first. clang-tidy spends most of its time in library headers, which it
then reads once for a unit and not once for a file.
"""

import json
import re
import sys
from pathlib import Path

UNNAMED_NAMESPACE = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.M | re.S)
DECLARED = re.compile(r"^(?:struct|class|enum class) (\w+)|^(?=[\w\[]).*?(\w+)(?:[({\[]| =)", re.M)


def private_names(source: Path) -> set[str]:
    return {kind or other for block in UNNAMED_NAMESPACE.findall(source.read_text())
            for kind, other in DECLARED.findall(block)}


def without_clashes(sources: list[Path]) -> list[list[Path]]:
    """Divides the files so that no two in a unit declare the same private name."""
    units: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        names = private_names(source)
        for members, taken in units:
            if taken.isdisjoint(names):
                members.append(source)
                taken.update(names)
                break
        else:
            units.append(([source], names))
    return [members for members, _ in units]


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    entries = {(build / entry["file"]).resolve(): entry
               for entry in json.loads((build / "compile_commands.json").read_text())}
    groups: dict[tuple[Path, Path], list[Path]] = {}
    for name in sys.stdin.read().splitlines():
        source = Path(name).resolve()
        target = Path(entries[source]["output"]).parent if source in entries else source
        groups.setdefault((Path(*Path(name).parts[:2]), target), []).append(source)
    units = [unit for sources in groups.values() for unit in without_clashes(sources)]

    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    commands = list(entries.values())
    for number, sources in enumerate(sorted(units, key=len, reverse=True)):
        unit = sources[0]
        if len(sources) > 1:
            # The analyzer looks into included files only under a name that begins like this.
            unit = folder / f"UnifiedSource{number}.cpp"
            unit.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
            like = entries[sources[0]]
            command = like["command"].removesuffix(like["file"]) + str(unit)
            commands.append({**like, "file": str(unit), "command": command})
        print(unit)
    (folder / "compile_commands.json").write_text(json.dumps(commands))


if __name__ == "__main__":
    main()
