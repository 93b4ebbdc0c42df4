"""Parses each line of standard input with OpenTelemetry's own protobuf definitions, strictly.

It runs in the Python that scripts/test-otlp fetches, and fails at the first bad line.
"""

import base64
import importlib
import json
import pkgutil
import re
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating import attributes

REQUESTS = {"resourceSpans": ExportTraceServiceRequest, "resourceLogs": ExportLogsServiceRequest,
            "resourceMetrics": ExportMetricsServiceRequest}
ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}
ENUMS = {"kind", "code", "severityNumber", "aggregationTemporality"}
CONVENTIONAL = {
    value for module in pkgutil.iter_modules(attributes.__path__)
    for name, value in vars(importlib.import_module(f"{attributes.__name__}.{module.name}")).items()
    if name.isupper() and isinstance(value, str)}


def as_protobuf_json(members):
    """Checks where OTLP's JSON departs from protobuf's, and undoes that."""
    for name, value in members.items():
        assert "_" not in name, f"{name} is not in camel case"
        assert name not in ENUMS or isinstance(value, int), f"{name} is not a number"
        if name in ID_DIGITS:
            assert re.fullmatch(f"[0-9a-f]{{{ID_DIGITS[name]}}}", value), f"{name} is not in hex"
            members[name] = base64.b64encode(bytes.fromhex(value)).decode()
    key = members.get("key", "proctap.")
    assert (key in CONVENTIONAL or key.startswith(("proctap.", "process.environment_variable."))
            ), f"{key} is not in the semantic conventions"
    return members


for number, line in enumerate(sys.stdin.buffer, 1):
    try:
        request = json.loads(line, object_hook=as_protobuf_json)
        [signal] = request
        json_format.ParseDict(request, REQUESTS[signal](), ignore_unknown_fields=False)
    except (AssertionError, KeyError, ValueError, json_format.ParseError) as error:
        sys.exit(f"line {number}: {error}\n{line[:3000]!r}")
