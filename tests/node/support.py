"""What the scenario drives: kubectl, Helm, the emulator, and servers on the node."""

import json
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[2]
# Generous, because it is only ever reached by a failure.
DEADLINE = 180


def run(*command: object, stdin: str = "") -> str:
    """Runs a command that must succeed, and returns what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=2 * DEADLINE, check=False)
    assert done.returncode == 0, f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}"
    assert "would violate PodSecurity" not in done.stderr, done.stderr
    return done.stdout


def until[T](what: str, read: Callable[[], T], test: Callable[[T], object] = bool) -> T:
    """Reads something until it passes a test."""
    deadline = time.monotonic() + DEADLINE
    while not test(seen := read()):
        assert time.monotonic() < deadline, f"waited {DEADLINE}s for {what}; last saw: {seen}"
        time.sleep(0.3)
    return seen


def code_in(page: str, language: str, words: str = "") -> str:
    """The first block of code in that language, and with those words, on a page of the manual."""
    blocks: list[str] = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return next(block for block in blocks if words in block)


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def create(self) -> None:
        run("kubectl", "create", "namespace", self.name)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        run("kubectl", "label", "namespace", self.name, *levels)

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments: object, stdin: str = "") -> str:
        return run("helm", "--namespace", self.name, *arguments, f"--timeout={DEADLINE}s", stdin=stdin)

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def apply(self, manifest: dict[str, Any]) -> None:
        self.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))

    def declare(self, kind: str, name: str, **spec: object) -> None:
        manifest = {"apiVersion": "sandbox.lizard.build/v1alpha1", "kind": kind, "metadata": {"name": name}}
        self.apply({**manifest, "spec": spec} if spec else manifest)

    def wait(self, condition: str, *objects: str) -> None:
        self.kubectl("wait", f"--for={condition}", f"--timeout={DEADLINE}s", *objects)

    def operator_pods(self) -> set[str]:
        pods = self.get("pods", "--selector=app.kubernetes.io/name=lizard-operator")["items"]
        return {pod["metadata"]["name"] for pod in pods}

    def leader(self) -> str:
        """The pod that holds the only Lease, or an empty name."""
        leases = self.get("leases")["items"]
        return leases[0]["spec"].get("holderIdentity", "").partition("_")[0] if leases else ""

    def describe(self) -> str:
        """For the report of a failure."""
        labels = ("app.kubernetes.io/name", "job-name")
        logs = (["logs", "--prefix", "--tail=30", "--all-containers", f"--selector={it}"] for it in labels)
        commands = (["get", "pods", "--output=wide"], ["get", "lizard", "--output=wide"], ["events"], *logs)
        kubectl = ["kubectl", "--namespace", self.name, "--request-timeout=20s"]
        outputs = (subprocess.run([*kubectl, *it], capture_output=True, text=True, check=False) for it in commands)
        return f"--- namespace {self.name} ---\n" + "".join(output.stdout for output in outputs)


class Server:
    """A process that runs until the stack is closed."""

    def __init__(self, stack: ExitStack, *command: object) -> None:
        self.output = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        with self.output.open("w") as log:
            process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        stack.callback(process.wait)
        stack.callback(process.kill)

    def find(self, pattern: str) -> list[str]:
        """Waits for the pattern to be in its output, and returns every match."""
        return re.findall(pattern, until(pattern, self.output.read_text, re.compile(pattern).search))


class Emulator:
    """The control API of an emulator."""

    KEY = "liz_emulator"

    def __init__(self, address: str) -> None:
        self.address = address

    @classmethod
    def in_cluster(cls, stack: ExitStack, namespace: Namespace, service: str) -> Self:
        forward = Server(stack, "kubectl", "--namespace", namespace.name, "port-forward", f"service/{service}", ":4590")
        return cls(forward.find(r"Forwarding from (127\.0\.0\.1:\d+) ")[0])

    @classmethod
    def on_node(cls, stack: ExitStack, program: Path, node: str, folder: Path) -> Self:
        """This one runs commands, which that of the chart is too restricted to do."""
        account = [f"--api-key={cls.KEY}", "--project-id=emulator"]
        # Sandboxes cannot mount a /proc where parts of it are covered, as cluster.sh covers them for the kubelet.
        wrappers = ["unshare", "--mount-proc", "env", f"TMPDIR={folder}"]
        server = Server(stack, *wrappers, program, f"--addr={node}:0", *account)
        return cls(server.find(r"http://(\S+)\n")[0])

    def call(self, method: str, route: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        url = f"http://{self.address}/_emulator/{route}"
        request = urllib.request.Request(url, data, {"X-API-Key": self.KEY}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=DEADLINE) as reply:
            return json.loads(reply.read() or "null")

    def state(self) -> Any:
        return self.call("GET", "state")

    def running(self) -> list[tuple[str, str]]:
        """The name of each sandbox's object, and its id."""
        return sorted((sandbox["tags"]["k8s-name"], sandbox["id"]) for sandbox in self.state()["sandboxes"])
