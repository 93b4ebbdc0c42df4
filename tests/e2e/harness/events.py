"""Parsing event lines strictly, and what must hold for every run."""

import collections
import functools
import json
from typing import Any, Callable, Iterable, NoReturn, Optional

import fastjsonschema

from .settings import REPO

Event = dict[str, Any]
Predicate = Optional[Callable[[Event], Any]]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise ValueError("a key appears twice")
    return result


_decoder = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_duplicates)


@functools.cache
def _validator(kind: str) -> Callable[[Event], Any]:
    """The schema without its branches for other types, each of which would cost an exception."""
    schema = json.loads((REPO / "schema/events.schema.json").read_bytes())
    schema["allOf"] = [branch for branch in schema["allOf"]
                       if branch["if"]["properties"]["type"]["const"] == kind]
    return fastjsonschema.compile(schema)


def parse_line(line: bytes) -> Event:
    """Accepts only valid UTF-8 that is strict JSON and fits the schema."""
    try:
        event = _decoder.decode(line.decode("utf-8"))
        if b"\\ud" in line.lower():
            json.dumps(event, ensure_ascii=False).encode("utf-8")  # fails on a lone surrogate
        _validator(str(event.get("type")))(event)
    except ValueError as error:
        raise AssertionError(f"bad event line: {error}\n{line[:2000]!r}") from None
    return event


def matches(event: Event, kind: Optional[str], where: Predicate, fields: Event) -> bool:
    return (kind in (None, event["type"])
            and all(name in event and event[name] == value for name, value in fields.items())
            and (where is None or bool(where(event))))


class Events(list[Event]):
    """Events in order. A query is a type, then a predicate or exact fields, each optional."""

    def of(self, kind: Optional[str] = None, where: Predicate = None, **fields: Any) -> "Events":
        return Events(event for event in self if matches(event, kind, where, fields))

    def one(self, kind: Optional[str] = None, where: Predicate = None, **fields: Any) -> Event:
        found = self.of(kind, where, **fields)
        assert len(found) == 1, f"{len(found)} {kind} events with {fields}, not 1: {found[:5]}"
        return found[0]

    def values(self, field: str) -> list[Any]:
        """One field of each event; `args.name` reaches inside."""
        return [functools.reduce(dict.__getitem__, field.split("."), event) for event in self]

    @property
    def summary(self) -> Event:
        assert self and self[-1]["type"] == "summary", f"the last line is no summary: {self[-1:]}"
        return self[-1]

    def check_sequence(self) -> None:
        for expected, event in enumerate(self):
            assert event["seq"] == expected, f"line {expected} has the wrong seq: {event}"

    def check_run(self) -> None:
        """The promises that hold for a whole run, whatever it traced."""
        self.check_sequence()
        summary = self.summary
        assert self[0]["type"] == "start", self[0]
        assert summary["leaked"] == 0, summary
        assert summary["lost"] == sum(self.of("lost").values("count")), summary
        for hits in summary["hits"].values():
            assert hits["fired"] == hits["written"] + hits["filtered"] + hits["lost"], summary
        lines = collections.Counter(e["type"] for e in self[:-1] if not e.get("repeat"))
        for kind in ("fork", "exec", "exit", "marker", "span", "gap", "warning"):
            assert summary["events"].get(kind, 0) == lines[kind], summary
        gaps = {gap["id"]: gap.get("merged", 1) for gap in self.of("gap")}
        assert summary.get("gaps", 0) == sum(gaps.values()), summary
        self._check_rows()

    def _check_rows(self) -> None:
        """Under --stats, a plain marker's `written` is what its rows and lines hold."""
        rows = self.of("stats", lambda row: "sum_ns" not in row)
        counts: collections.Counter[str] = collections.Counter()
        for row in rows:
            counts[f"{row['provider']}:{row['name']}"] += row["count"]
        for marker in self.of("marker") if rows else []:  # a reload may turn --stats on or off
            counts[f"{marker['provider']}:{marker['name']}"] += 1
        for name, count in counts.items():
            assert self.summary["hits"][name]["written"] == count, (name, count, self.summary)


def parse_events(lines: bytes | Iterable[bytes]) -> Events:
    """Parses a file's contents, or its lines. Call check_run() if they are one whole run."""
    if isinstance(lines, bytes):
        assert lines[-1:] in (b"", b"\n"), f"the last line is torn: {lines[-200:]!r}"
        lines = lines.split(b"\n")[:-1]
    return Events(map(parse_line, lines))
