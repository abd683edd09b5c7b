"""Load over stdio and over HTTP. An answer counts only if it holds the API's marker."""

import json
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path
from statistics import median

from benchmarks.stage import OTHER_CORES

IN_FLIGHT = 32
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
INITIALIZED = '{"jsonrpc":"2.0","method":"notifications/initialized"}'
ARGUMENTS = {"id": 7, "q": "text"}
_WRK_SCRIPT = """
wrk.method, wrk.body = %s, %s
for name, value in pairs({%s}) do wrk.headers[name] = value end
good, refused, id = 0, 0, 0
local threads = {}
function setup(thread) table.insert(threads, thread) end
function request()
  id = id + 1
  return wrk.format(nil, nil, nil, wrk.body and (wrk.body:gsub('"id":0', '"id":' .. id, 1)))
end
function response(status, headers, body)
  if status == 200 and body:find("benchmark", 1, true) then good = good + 1 end
  if status == 503 then refused = refused + 1 end
end
function done(summary, latency)
  local t = threads[1]
  print(string.format("RESULT %%d %%d %%d %%d %%d %%d", t:get("good"), t:get("refused"),
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99)))
end
"""


def message(method, params, number=0):
    return json.dumps(
        {"jsonrpc": "2.0", "id": number, "method": method, "params": params}, separators=(",", ":")
    )


def status_of(process):
    """Resident and peak memory in MB, and open files."""
    text = Path(f"/proc/{process.pid}/status").read_text()
    now, peak = (int(re.search(rf"{key}:\s+(\d+)", text)[1]) / 1024 for key in ("VmRSS", "VmHWM"))
    return now, peak, len(os.listdir(f"/proc/{process.pid}/fd"))


class Stdio:
    def __init__(self, command):
        started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=1 << 20,
        )
        self.ask("initialize", HELLO)
        self.send(INITIALIZED + "\n")
        listing = self.ask("tools/list", {})
        self.start_seconds = time.perf_counter() - started
        self.tools = json.loads(listing)["result"]["tools"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def send(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def ask(self, method, params):
        self.send(message(method, params) + "\n")
        return self.process.stdout.readline()

    def rate(self, tool, seconds, in_flight=IN_FLIGHT):
        """Calls a second, and the time between answers."""
        line = (
            message("tools/call", {"name": tool, "arguments": ARGUMENTS}).replace(
                '"id":0', '"id":%d'
            )
            + "\n"
        )
        sent = done = 0
        output, moments = self.process.stdout.fileno(), [time.perf_counter()]
        while (running := moments[-1] < moments[0] + seconds) or done < sent:
            if running:
                self.send(
                    "".join(line % number for number in range(sent + 1, done + in_flight + 1))
                )
                sent = done + in_flight
            chunk = b""
            while b"\n" not in chunk:
                chunk = os.read(output, 1 << 20)
                if not chunk or b'"isError":true' in chunk[-200:] or b'"error":' in chunk[:200]:
                    raise RuntimeError(f"a call failed: {chunk[:300]}")
            done += chunk.count(b"\n")
            moments.append(time.perf_counter())
        return done / (moments[-1] - moments[0]), moments


def handshake(url, headers):
    """The headers for calls, with a session for a server that insists on one."""
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        **headers,
    }
    request = urllib.request.Request(url, message("initialize", HELLO, 1).encode(), headers)
    with urllib.request.urlopen(request) as answer:
        session = answer.headers["Mcp-Session-Id"]
    headers |= {"MCP-Protocol-Version": "2025-06-18"} | (
        {"Mcp-Session-Id": session} if session else {}
    )
    urllib.request.urlopen(urllib.request.Request(url, INITIALIZED.encode(), headers)).close()
    return headers


def wrk(folder, url, seconds, connections=IN_FLIGHT, tool=None, headers=None):
    """Calls a tool; without one, GETs the URL. Latencies are in milliseconds."""
    body = message("tools/call", {"name": tool, "arguments": ARGUMENTS})
    named = ", ".join(f"[ [[{name}]] ] = [[{value}]]" for name, value in (headers or {}).items())
    script = folder / "load.lua"
    script.write_text(
        _WRK_SCRIPT % (('"POST"', f"[[{body}]]", named) if tool else ('"GET"', "nil", ""))
    )
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "20s",
        "-s",
        script,
        url,
    ]
    output = subprocess.run(
        [*OTHER_CORES, *command], capture_output=True, text=True, check=True
    ).stdout
    good, refused, total, micros, p50, p99 = map(int, output.partition("RESULT")[2].split())
    counts = {"good": good, "refused": refused, "failed": total - good - refused}
    return counts | {"rate": good / micros * 1e6, "p50": p50 / 1000, "p99": p99 / 1000}


def in_turns(measures, rounds):
    """The median of each, taken in turns so that a noisy moment hits them alike."""
    return [
        median(some)
        for some in zip(*([one() for one in measures] for _ in range(rounds)), strict=True)
    ]


def starts(commands, rounds):
    """Each stdio server's median seconds to its first listing, and its peak MB."""
    peaks = {}

    def seconds(command):
        with Stdio(command) as server:
            peaks[tuple(command)] = status_of(server.process)[1]
            return server.start_seconds

    taken = in_turns([lambda one=one: seconds(one) for one in commands], rounds)
    return list(zip(taken, peaks.values(), strict=True))
