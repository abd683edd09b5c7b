"""What the tests share: small documents, an API on loopback, and servers as processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
TOOLS = Path(os.environ.get("OPENAPI_MCP_TEST_TOOLS", ROOT / ".ci/work"))
IN_CI = bool(os.environ.get("OPENAPI_MCP_TEST_EVERYTHING"))
COMMAND = [sys.executable, "-m", "openapi_mcp"]
PETS = ROOT / "specs/pets.yaml"
NATIVE = "2026-07-28"
REVISION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def require(found, what):
    """Skip without something that a fresh machine lacks; in CI, fail."""
    if not found:
        (pytest.fail if IN_CI else pytest.skip)(f"needs {what} (see .ci/install)")
    return found


def program(name):
    return require(shutil.which(name), name)


def installed(path):
    return require((TOOLS / path).exists() and TOOLS / path, path)


def shared(path):
    return require((SHARED / path).exists() and SHARED / path, f"../shared/{path}")


def obj(required=(), **fields):
    return {"type": "object", "properties": fields} | (
        {"required": list(required)} if required else {}
    )


def array(items):
    return {"type": "array", "items": items}


def parameter(name, where="query", schema=STRING, **more):
    return {"name": name, "in": where, "schema": schema, "required": where == "path", **more}


def operation(name="run", parameters=(), body=None, media="application/json", answer=None, **more):
    content = {"content": {"application/json": {"schema": answer}}} if answer else {}
    node = {"operationId": name, "summary": f"Does {name}.", "parameters": list(parameters)}
    node["responses"] = {"200": {"description": "ok", **content}}
    if body is not None:
        encoding = {"encoding": more.pop("encoding")} if "encoding" in more else {}
        node["requestBody"] = {"required": True, "content": {media: {"schema": body, **encoding}}}
    return node | more


def document(paths, version="3.1.0", **root):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Things", "version": "1"}, "paths": paths, **root}


def single(*parameters, method=None, path="/things", version="3.1.0", root=None, **details):
    """A document whose one operation is `run`."""
    method = method or ("post" if "body" in details else "get")
    return document(
        {path: {method: operation("run", parameters, **details)}}, version, **root or {}
    )


def read_and_write(**root):
    """`read` is GET /things, and `write` is POST /things."""
    query = [parameter("q")]
    return document(
        {"/things": {"get": operation("read", query), "post": operation("write", query)}}, **root
    )


def secured(schemes, security):
    return {"components": {"securitySchemes": schemes}, "security": security}


def saved(folder, content, name="api.json"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), "utf-8")
    return path


def text_of(result):
    return "\n".join(block.get("text", "") for block in result["content"])


def rpc(method, number=1, revision=NATIVE, meta=None, **params):
    own = {REVISION: revision, CAPABILITIES: {}} if revision == NATIVE else {}
    params |= {"_meta": own | (meta or {})} if own or meta else {}
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(name, arguments=None, **more):
    return rpc("tools/call", name=name, arguments=arguments or {}, **more)


def web(server, address="127.0.0.1", url="http://localhost", app=None, **details):
    """An HTTP client of a server's app, as a caller at this address."""
    transport = httpx.ASGITransport(app or server.app, client=(address, 40000))
    return httpx.AsyncClient(transport=transport, base_url=url, **details)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def cli(*arguments, **details):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **details
    )


def eventually(condition, seconds=20):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never came true"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, **details):
    """A process, once it accepts connections."""
    process = subprocess.Popen(list(map(str, command)), **details)

    def is_up():
        assert process.poll() is None, f"{command} exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(is_up, 60)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(40)
        finally:
            process.kill()


@contextmanager
def serving(*arguments, port=None, command="serve", **details):
    """`openapi-mcp serve` over HTTP. The process has the endpoint's `url`."""
    port = port or free_port()
    with listening([*COMMAND, command, *arguments, "--port", port], port, **details) as process:
        process.url = f"http://127.0.0.1:{port}/mcp"
        yield process


class Stdio:
    def __init__(self, *command, **details):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(list(map(str, command)), **pipes, **details)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate() if not self.process.stdin.closed else self.process.wait()

    def send(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.read()


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes


def reply(body=b"{}", status=200, media="application/json", **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, ({"Content-Type": media} if media else {}) | named, data


class Api(ThreadingHTTPServer):
    """Keeps every request. `answer(seen)` gives a `reply`, or raw bytes in pieces."""

    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.seen = []
        self.answer = lambda seen: reply()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def replies(self, *replies):
        """These in turn, and then the last for ever."""
        waiting = list(replies)
        self.answer = lambda seen: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def after(self, seconds):
        self.answer = lambda seen: time.sleep(seconds) or reply({"target": seen.target})

    def handle_error(self, *_):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._answer

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(seen := Seen(self.command, self.path, self.headers, body))
        answer = self.server.answer(seen)
        if not isinstance(answer, tuple):
            self.close_connection = True
            with suppress(OSError):
                for piece in answer:
                    self.wfile.write(piece)
            return
        status, headers, data = answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    def log_message(self, *_):
        pass
