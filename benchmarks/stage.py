"""The API (nginx), its document, and the servers that are measured. All on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE = ["taskset", "-c", str(CORES[-1])]
OTHER_CORES = ["taskset", "-c", ",".join(map(str, CORES[:-1] or CORES))]
OURS = str(Path(sys.executable).with_name("openapi-mcp"))
NODE_PEER = "@ivotoby/openapi-mcp-server"
SIZES = {"small": 1_000, "large": 50_000, "huge": 10_000_000}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None:
                raise RuntimeError(f"{command} exited")
            time.sleep(0.05)
        yield process
    finally:
        process.terminate()
        process.wait()


def records(size):
    def record(number):
        return {
            "id": number,
            "name": f"Item {number}",
            "price": number * 1.25,
            "tags": ["alpha", "beta"],
            "owner": {"id": 7, "login": "shop"},
            "active": True,
        }

    items = [record(number) for number in range(size // 108)]
    return json.dumps({"marker": "benchmark", "items": items}, separators=(",", ":"))


def document(url):
    def answer(media_type):
        return {
            "200": {"description": "ok", "content": {media_type: {"schema": {"type": "object"}}}}
        }

    parameters = [
        {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}},
        {"name": "q", "in": "query", "schema": {"type": "string"}},
    ]
    paths = {
        f"/{name}/{{id}}": {
            "get": {
                "operationId": name,
                "parameters": parameters,
                "responses": answer("application/json"),
            }
        }
        for name in (*SIZES, "download", "slow")
    }
    file = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
    item = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
    rows = {"type": "object", "properties": {"items": {"type": "array", "items": item}}}
    for name, media_type, schema in (
        ("upload", "multipart/form-data", file),
        ("bulk", "application/json", rows),
    ):
        body = {"required": True, "content": {media_type: {"schema": schema}}}
        paths[f"/{name}"] = {
            "post": {
                "operationId": name,
                "requestBody": body,
                "responses": answer("application/json"),
            }
        }
    return {
        "openapi": "3.0.3",
        "info": {"title": "Bench", "version": "1"},
        "servers": [{"url": url}],
        "paths": paths,
    }


def nginx_command(folder, name, block):
    config = folder / f"{name}.conf"
    temporary = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config.write_text(
        f"daemon off; master_process off; pid {folder}/{name}.pid;"
        "events { worker_connections 4096; }"
        f"http {{ access_log off; keepalive_requests 10000000; {temporary} {block} }}"
    )
    return ["nginx", "-e", "stderr", "-c", str(config)]


class Stage:
    def __init__(self, folder, peers):
        self.folder, self.peers = folder, peers
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.spec = folder / "api.json"
        self.spec.write_text(json.dumps(document(self.url)))

    def api(self):
        for name, size in SIZES.items():
            (self.folder / name).write_text(records(size))
        (self.folder / "download").write_bytes(os.urandom(SIZES["huge"]))
        files = "".join(f"location /{name}/ {{ try_files /{name} =404; }}" for name in SIZES)
        block = f"""server {{ listen 127.0.0.1:{self.port} backlog=4096;
            root {self.folder}; etag off;
            open_file_cache max=16; sendfile on; client_max_body_size 64m; types {{}}
            default_type application/json; {files}
            location /download/ {{ default_type application/zip; try_files /download =404; }}
            location /slow/ {{ sendfile off; limit_rate 25k; try_files /large =404; }}
            location / {{ return 200 '{{"marker":"benchmark"}}'; }} }}"""
        return listening([*OTHER_CORES, *nginx_command(self.folder, "api", block)], self.port)

    def plain_proxy(self, port):
        block = f"""upstream api {{ server 127.0.0.1:{self.port};
            keepalive 64; keepalive_requests 10000000; }}
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://api;
            proxy_http_version 1.1; proxy_set_header Connection ""; }} }}"""
        return nginx_command(self.folder, "proxy", block)

    def command(self, server, port=None, spec=None):
        """A server with its default settings: over HTTP with a port, or else over stdio."""
        spec = str(spec or self.spec)
        if server == "openapi-mcp":
            return [
                OURS,
                "serve",
                spec,
                "--base-url",
                self.url,
                *(["--port", str(port)] if port else ["--stdio"]),
            ]
        if server == "FastMCP":
            python = str(self.peers / "fastmcp/bin/python")
            return [python, str(HERE / "fastmcp_peer.py"), spec, self.url, str(port or "")]
        if server == "mcpify":
            http = ["--http", f"127.0.0.1:{port}"] if port else []
            return [
                str(self.peers / "mcpify-openapi/bin/mcpify"),
                "serve",
                spec,
                "--base-url",
                self.url,
                *http,
            ]
        http = ["--transport", "http", "--host", "127.0.0.1", "--port", str(port)] if port else []
        program = str(self.peers / "node/node_modules/.bin/openapi-mcp-server")
        return [program, "--api-base-url", self.url, "--openapi-spec", spec, *http]

    def install_peers(self):
        for package in ("fastmcp", "mcpify-openapi"):
            if not (self.peers / package).exists():
                subprocess.run([sys.executable, "-m", "venv", self.peers / package], check=True)
                subprocess.run(
                    [self.peers / package / "bin/pip", "install", "-q", package], check=True
                )
        if not (self.peers / "node/node_modules" / NODE_PEER).exists():
            subprocess.run(
                ["npm", "install", "--silent", "--prefix", self.peers / "node", NODE_PEER],
                check=True,
            )
