"""Records what a release leaves for its successor: `record.py BINARIES >state.json`.

BINARIES is the folder with that release's lizard-operator and lizard-emulator. KUBECONFIG names an empty, throwaway
cluster. The record has each call that changed something at Lizard, and the objects as they were in the end.
"""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

KEY, PROJECT, HOME = "liz_recorded", "test-project", "released-operator"
KINDS = "lizardaccounts,sandboxpolicies,volumes,sandboxes,exposedports,sandboxsnapshots,secrets,configmaps"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def kubectl(*arguments: str, stdin: str = "") -> str:
    return subprocess.run(["kubectl", *arguments], input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"these did not settle:\n{kubectl('get', 'lizard', '--all-namespaces', '--output=wide')}")
        time.sleep(0.5)


def call(url: str, method: str, body: bytes) -> tuple[int, bytes]:
    request = urllib.request.Request(url, body or None, {"x-api-key": KEY, "content-type": "application/json"})
    request.method = method
    try:
        with direct.open(request) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def start_recorder(emulator: str, calls: list[dict[str, Any]]) -> str:
    """Serves as Lizard by relaying to the emulator, and adds to `calls` each change the first time that it is made."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, answer = call(emulator + self.path, self.command, body)
            request = {"method": self.command, "path": self.path, "body": json.loads(body or "null")}
            if self.command != "GET" and status < 300 and not any(request.items() <= seen.items() for seen in calls):
                calls.append(request | {"answer": json.loads(answer or "null")})
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = do_PATCH = do_DELETE = relay

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def stored_objects() -> list[dict[str, Any]]:
    objects = json.loads(kubectl("get", KINDS, "--all-namespaces", "--output=json"))["items"]
    for stored in objects:
        del stored["metadata"]["resourceVersion"]
    ours = [stored for stored in objects if stored["metadata"].get("namespace", HOME).startswith("released")]
    return [stored for stored in ours if stored["metadata"]["name"] != "released-key"]


def phases() -> set[str]:
    return set(kubectl("get", "lizard", "--all-namespaces", "--output=custom-columns=:status.phase").split())


def main(binaries: Path) -> None:
    operator = binaries / "lizard-operator"
    kubectl("create", "--filename=-", stdin=subprocess.check_output([operator, "crds"], text=True))
    kubectl("wait", "crds", "--all", "--for=condition=Established")
    for namespace in (HOME, "released", "released-open"):
        kubectl("create", "namespace", namespace)
    kubectl("create", "secret", "generic", "released-key", "--namespace", HOME, f"--from-literal=api-key={KEY}")
    # A spend that is worth losing. The operator takes it in, and writes the ledger again in its own words.
    seed = json.dumps({"version": 1, "meteredUntil": now(), "dayUSD": 12.5, "monthUSD": 12.5})
    kubectl("create", "configmap", "lizard-spend-released", "--namespace", HOME, f"--from-literal=ledger.json={seed}")

    calls: list[dict[str, Any]] = []
    environment = os.environ | {"LIZARD_API_KEY": KEY, "LIZARD_PROJECT_ID": PROJECT}
    with ExitStack() as running:

        def start(*command: str | Path) -> subprocess.Popen[str]:
            process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        emulator = start(binaries / "lizard-emulator", "--addr=127.0.0.1:0")
        assert emulator.stdout
        url = environment["LIZARD_API_URL"] = start_recorder(emulator.stdout.readline().strip(), calls)
        call(f"{url}/api/projects/{PROJECT}/volumes", "POST", b'{"name": "models", "sizeGb": 2}')
        manifests = Path(__file__).with_name("objects.yaml").read_text().replace("LIZARD_URL", url)
        kubectl("create", "--filename=-", stdin=manifests)
        start(operator, "run", "--cluster-id=production", f"--operator-namespace={HOME}", "--http-addr=127.0.0.1:0")

        settled = {"Running", "Succeeded", "Available", "Attached", "Exposed"}
        until(lambda: phases() == settled)
        kubectl("patch", "lsb/paused", "--namespace=released", "--type=merge", '--patch={"spec": {"paused": true}}')
        until(lambda: phases() == settled | {"Paused"})
        until(lambda: all(stored.get("data") != {"ledger.json": seed} for stored in stored_objects()))
        record = {"recordedAt": now(), "url": url, "calls": calls, "objects": stored_objects()}
        print(json.dumps(record, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
