"""A debuginfod server on loopback."""

import http.server
import re
import subprocess
import threading
from pathlib import Path

from .settings import need


class Debuginfod(http.server.ThreadingHTTPServer):
    """`env` leads a client to it. Requests wait while `may_answer` is clear."""

    def __init__(self, cache: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
                    "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "*"}
        self.files: dict[str, bytes] = {}
        self.asked: list[str] = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, file: Path) -> None:
        """Offers the file, as it is now, as the debug file for its build id."""
        notes = subprocess.run([need("readelf"), "-n", file], capture_output=True, text=True).stdout
        [build_id] = re.findall(r"Build ID: (\w+)", notes)
        self.files[f"/buildid/{build_id}/debuginfo"] = file.read_bytes()

    def close(self) -> None:
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Debuginfod

    def do_GET(self) -> None:
        self.server.asked.append(self.path)
        self.server.may_answer.wait()
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
