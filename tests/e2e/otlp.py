"""Reading OTLP JSON lines. Under scripts/test-otlp, protobuf parses each of them too."""

import base64
import json
import os
import subprocess

from harness import REPO

PROTOBUF_PYTHON = os.environ.get("PROCTAP_TEST_OTLP_PYTHON")
SIGNALS = {"resourceSpans": ("scopeSpans", "spans"), "resourceLogs": ("scopeLogs", "logRecords"),
           "resourceMetrics": ("scopeMetrics", "metrics")}


def value_of(any_value):
    [(kind, value)] = any_value.items()
    if kind == "arrayValue":
        return [value_of(item) for item in value["values"]]
    return {"stringValue": str, "intValue": int, "doubleValue": float, "boolValue": bool,
            "bytesValue": base64.b64decode}[kind](value)


def attributes_of(owner):
    attributes = {pair["key"]: value_of(pair["value"]) for pair in owner["attributes"]}
    assert len(attributes) == len(owner["attributes"]), f"a key appears twice in {owner}"
    return attributes


class Telemetry:
    """Each record is one dict of its members, its attributes and those of its resource. A metric's
    has those of its one point too, and `kind`."""

    def __init__(self, data):
        assert data.endswith(b"\n")
        if PROTOBUF_PYTHON:
            subprocess.run([PROTOBUF_PYTHON, "-I", REPO / "tests/e2e/programs/parse_otlp.py"],
                           input=data, check=True)
        self.spans, self.logs, self.metrics = [], [], []
        for line in data.splitlines():
            [(signal, [whole])] = json.loads(line.decode()).items()
            scopes, records = SIGNALS[signal]
            [scope] = whole[scopes]
            for record in scope[records]:
                self._add(records, record, attributes_of(whole["resource"]))
        ids = [span["spanId"] for span in self.spans]
        assert len(set(ids)) == len(ids), "two spans have one id"

    def _add(self, records, record, resource):
        if records == "metrics":
            [kind] = record.keys() - {"name", "unit"}
            [point] = record[kind]["dataPoints"]
            record = {**record, **record[kind], **point, "kind": kind}
        flat = {**resource, **record, **attributes_of(record)}
        flat |= {name: int(value) for name, value in flat.items() if name.endswith("UnixNano")}
        getattr(self, "logs" if records == "logRecords" else records).append(flat)

    def span(self, name):
        [found] = [span for span in self.spans if span["name"] == name]
        return found

    def events(self, kind):
        return [log for log in self.logs if log["eventName"] == f"proctap.{kind}"]

    def ids(self):
        """The trace and the parent of each span."""
        return {span["spanId"]: (span["traceId"], span.get("parentSpanId"), span.get("links"))
                for span in self.spans}

    def tree(self):
        """The spans as nested names. It must be one whole trace."""
        assert len({span["traceId"] for span in self.spans}) == 1
        assert {span.get("parentSpanId") for span in self.spans} <= {None, *self.ids()}

        def below(parent):
            children = [span for span in self.spans if span.get("parentSpanId") == parent]
            children.sort(key=lambda span: span["startTimeUnixNano"])
            return [(span["name"], *below(span["spanId"])) for span in children]

        [root] = below(None)
        return root
