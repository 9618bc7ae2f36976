"""Real Jobs that use the gateway: the one that docs/guides/agents.md gives to paste, and those in examples/agents."""

import hashlib
import io
import json
import re
import tarfile
import time
from pathlib import Path
from typing import Any

from support import ROOT, Emulator, Namespace, code_in, run, until

EXAMPLES = ROOT / "examples/agents"
PYTHON = ROOT / ".dev/tools/agent"
# The node copies all of an image for each container, and these are a third of it.
UNUSED = re.compile(r"/(libpython.*|kubernetes/aio|pip|setuptools|idlelib|ensurepip|terminfo|tcl8.*|tk8.*|.*\.a)$")
AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"
CTR = ("ctr", "--namespace", "k8s.io")

HOLD_A_SANDBOX = """
import signal
from lizard import Sandbox
sandbox = Sandbox.create("base", project_id="any", timeout_ms=3_600_000)
print(sandbox.process.exec_("echo $((6 * 7))").stdout, flush=True)
signal.pause()
"""


def from_the_manual(language: str) -> str:
    return code_in("docs/guides/agents.md", language)


def load_images(operator_image: str, folder: Path) -> None:
    """Gives the node every image that the manifests name, so that they are applied as they are."""
    run(*CTR, "images", "tag", operator_image, *re.findall(r"image: (\S*lizard-operator\S*)", from_the_manual("yaml")))

    # This stands in for the examples' Containerfile, whose base cannot be pulled.
    layer = python_and_the_examples()
    config = {
        "os": "linux",
        "architecture": Namespace("default").get("node/node")["status"]["nodeInfo"]["architecture"],
        "config": {"User": "65532", "Env": ["PATH=/python/bin"], "Cmd": ["python3", "-c", from_the_manual("python")]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    names = ["registry.example.com/my-agent:1", "localhost/example-agents:1"]
    manifest = [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": names}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(folder / "agent.tar", "w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    run(*CTR, "images", "import", "--snapshotter=native", folder / "agent.tar")


def python_and_the_examples() -> bytes:
    def trim(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        # Whatever the umask was, the agent's user has to read it.
        entry.mode |= 0o055
        return None if UNUSED.search(entry.name) else entry

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        layer.add(EXAMPLES, "agents", filter=trim)
        layer.add(PYTHON / "lib", "python/lib", filter=trim)
        layer.add((PYTHON / "bin/python3").resolve(), "python/bin/python3", filter=trim)
        # As in any real image. E2B's SDK loads the system's authorities even for plain HTTP.
        layer.add(next(PYTHON.glob("lib/python3.*/site-packages/certifi/cacert.pem")), AUTHORITIES, filter=trim)
        # Conda's Python takes only the C library from the host.
        linked = run("ldd", PYTHON / "bin/python3", *PYTHON.glob("lib/python3.*/**/*.so"))
        for library in set(re.findall(r"(/.+) \(0x", linked)):
            if not library.startswith(str(PYTHON.resolve())):
                layer.add(Path(library).resolve(), library, filter=trim)
    return content.getvalue()


def output_of(namespace: Namespace, job: str) -> str:
    return namespace.kubectl("logs", f"job/{job}", "--container=agent")


def the_manual_s_job_and_the_examples_complete(namespace: Namespace, lizard: Emulator) -> None:
    expected = {"agent": "Linux ", "declared": "Setup left 100 lines\n", "unchanged": "The sum is 500500\n"}
    expected["e2b"] = expected["unchanged"]
    created = lizard.state()["sandboxesCreated"]
    namespace.kubectl("apply", "--filename=-", stdin=from_the_manual("yaml"))
    namespace.kubectl("apply", "--filename", EXAMPLES)
    statuses = until(
        "the Jobs to end",
        lambda: {job["metadata"]["name"]: job["status"] for job in namespace.get("jobs")["items"]},
        lambda seen: all("completionTime" in it for it in seen.values()) or any("failed" in it for it in seen.values()),
    )
    assert statuses.keys() == expected.keys() and not any("failed" in it for it in statuses.values()), statuses
    for job, start in expected.items():
        assert output_of(namespace, job).startswith(start), output_of(namespace, job)
    assert Emulator.KEY not in json.dumps(namespace.get("pods")) and not namespace.get("secrets")["items"]

    # declared.py does not delete its Sandbox, and its Pod is still there.
    until("every Sandbox to go", lambda: namespace.get("lsb")["items"], lambda left: not left)
    state = lizard.state()
    assert (state["sandboxesCreated"], state["sandboxes"]) == (created + len(expected), []), state


def the_manual_s_job(namespace: Namespace, name: str) -> Any:
    """A copy to edit, which is tried only once."""
    pasted = from_the_manual("yaml").split("---\n")[-1]
    job = json.loads(namespace.kubectl("create", "--dry-run=client", "--output=json", "--filename=-", stdin=pasted))
    job["metadata"]["name"], job["spec"]["backoffLimit"] = name, 0
    return job


def job_over_http(namespace: Namespace, name: str, gateway: str, *sidecar_flags: str) -> Any:
    """The manual's Job with an http URL, and without the CA."""
    job = the_manual_s_job(namespace, name)
    pod = job["spec"]["template"]["spec"]
    [sidecar], [volume] = pod["initContainers"], pod["volumes"]
    sidecar["env"] = [variable for variable in sidecar["env"] if "GATEWAY" not in variable["name"]]
    sidecar["args"] += [f"--gateway-url=http://{gateway}", *sidecar_flags]
    volume["projected"]["sources"] = [source for source in volume["projected"]["sources"] if "configMap" not in source]
    return job


def job_without_the_sidecar(namespace: Namespace, gateway: str) -> Any:
    """Here it is Python's own TLS that verifies the gateway."""
    job = the_manual_s_job(namespace, "direct")
    pod = job["spec"]["template"]["spec"]
    [sidecar], [agent] = pod.pop("initContainers"), pod["containers"]
    agent["volumeMounts"] = sidecar["volumeMounts"]
    folder = agent["volumeMounts"][0]["mountPath"]
    variables = {"LIZARD_API_URL": f"https://{gateway}", "SSL_CERT_FILE": f"{folder}/ca.crt"}
    agent["env"] = [{"name": name, "value": value} for name, value in variables.items()]
    set_key = f"import os; os.environ['LIZARD_API_KEY'] = open('{folder}/token').read()\n"
    agent["command"] = ["python3", "-c", set_key + from_the_manual("python")]
    return job


def pods_that_name_http_are_told_what_to_change(namespace: Namespace, gateway: str) -> None:
    namespace.apply(job_over_http(namespace, "insistent", gateway, "--plain-http"))
    namespace.apply(job_over_http(namespace, "unaware", gateway))

    namespace.wait("jsonpath={.status.failed}=1", "job/insistent")
    assert "The gateway serves only HTTPS" in output_of(namespace, "insistent"), output_of(namespace, "insistent")

    restarts = "--output=jsonpath={.items[*].status.initContainerStatuses[0].restartCount}"
    until(
        "its sidecar to give up",
        lambda: namespace.kubectl("get", "pods", "--selector=job-name=unaware", restarts),
        lambda count: count not in ("", "0"),
    )
    until(
        "its sidecar's complaint",
        lambda: namespace.kubectl("logs", "job/unaware", "--container=lizard"),
        lambda log: "in the clear" in log and "lizard-gateway-ca" in log,
    )
    namespace.kubectl("delete", "job", "insistent", "unaware")


def a_job_completes(namespace: Namespace, job: Any) -> None:
    name = job["metadata"]["name"]
    namespace.apply(job)
    until("it to end", lambda: namespace.get(f"job/{name}")["status"], lambda seen: {"succeeded", "failed"} & set(seen))
    assert output_of(namespace, name).startswith("Linux "), output_of(namespace, name)


def a_killed_container_takes_its_sandbox_along(namespace: Namespace, lizard: Emulator) -> None:
    job = the_manual_s_job(namespace, "killed")
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["python3", "-c", HOLD_A_SANDBOX]
    namespace.apply(job)
    namespace.wait("jsonpath={.status.ready}=1", "job/killed")
    assert until("its command", lambda: output_of(namespace, "killed")).split() == ["42"]
    [pod], [sandbox] = namespace.get("pods", "--selector=job-name=killed")["items"], namespace.get("lsb")["items"]
    assert lizard.running() == [(sandbox["metadata"]["name"], sandbox["status"]["sandboxID"])], lizard.running()

    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    killed = time.monotonic()
    run(*CTR, "tasks", "kill", "--signal=SIGKILL", container)
    until("its sandbox to go", lizard.running, lambda left: not left)
    print(f"    the sandbox was gone {time.monotonic() - killed:.1f}s after its agent was killed")

    until("its Sandbox to go", lambda: namespace.get("lsb")["items"], lambda left: not left)
    # So it was not the garbage collector.
    [status] = namespace.get(f"pod/{pod['metadata']['name']}")["status"]["containerStatuses"]
    assert status["state"]["terminated"]["exitCode"] == 137, status
