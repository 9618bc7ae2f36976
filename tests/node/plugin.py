"""kubectl lizard with no --gateway-url: through the API server's proxy, as a user who is bound only to lizard-edit."""

import os
import subprocess
from pathlib import Path

from support import DEADLINE, Emulator, Namespace, run, until

GROUP = "developers"
PERSON = ("--as=person", f"--as-group={GROUP}")


def an_administrator_gets_in_and_a_person_is_told_what_to_ask_for(namespace: Namespace) -> None:
    """With nobody in gateway.proxyGroups."""
    lizard = ["kubectl", "lizard", "--namespace", namespace.name]
    run(*lizard, "run", "box", "--template=base")
    assert run(*lizard, "exec", "box", "--", "echo", "hello") == "hello\n"

    namespace.kubectl("create", "rolebinding", "person", "--clusterrole=lizard-edit", "--user=person")
    words = [*lizard, *PERSON, "exec", "box", "--", "true"]
    until(
        "a refusal that names the value",
        lambda: subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE, check=False),
        lambda done: done.returncode != 0 and "gateway.proxyGroups" in done.stderr,
    )
    namespace.kubectl("delete", "lsb", "box", f"--timeout={DEADLINE}s")


def a_person_works_in_a_sandbox(namespace: Namespace, system: Namespace, lizard: Emulator, folder: Path) -> None:
    """kubectl has to find the plugin on PATH, and the chart has to list GROUP."""

    def plugin(command: str, *arguments: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        words = ["kubectl", "lizard", command, "--namespace", namespace.name, *PERSON, *map(str, arguments)]
        return subprocess.run(words, input=stdin, capture_output=True, timeout=DEADLINE, check=False)

    def succeeds(command: str, *arguments: object, stdin: bytes = b"") -> bytes:
        done = plugin(command, *arguments, stdin=stdin)
        assert done.returncode == 0, done
        return done.stdout

    succeeds("run", "box", "--template=base")

    done = plugin("exec", "box", "--", "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (done.returncode, done.stdout) == (3, b"out\n") and done.stderr.endswith(b"err\n"), done
    assert b"42" in succeeds("shell", "box", stdin=b"echo $((6 * 7))\n")

    # The proxy rewrites the links in what it takes for HTML.
    page = b'<html><a href="/link"></a></html>' + os.urandom(2 << 20)
    (folder / "page.html").write_bytes(page)
    succeeds("cp", folder / "page.html", "box:/")
    succeeds("cp", "box:/page.html", folder / "copy.html")
    assert (folder / "copy.html").read_bytes() == page

    # The second time, the output is in a Secret, which this user may not read.
    assert succeeds("run", "job", "--template=base", "--", "echo", "done") == b"done\n"
    namespace.wait("condition=Finished", "lsb/job")
    assert succeeds("logs", "job") == b"done\n"

    metrics = f"/api/v1/namespaces/{system.name}/services/http:lizard-operator-gateway:http/proxy/metrics"
    refused = subprocess.run(["kubectl", *PERSON, "get", "--raw", metrics], capture_output=True, check=False)
    assert b"Forbidden" in refused.stderr, refused

    assert not namespace.get("sandboxsessions")["items"]
    namespace.kubectl("delete", "lsb", "box", "job", f"--timeout={DEADLINE}s")
    assert not lizard.running(), lizard.running()
