"""The preview example behind the chart's Ingress, with Traefik as its controller and Chromium as the visitor.

Run alone, this uses the cluster of `./dev demo --keep`, once the variables that the demo prints are exported:

    python3 scripts/tools.py sdk browser && .dev/tools/sdk/bin/python tests/node/preview.py
"""

import json
import socket
import urllib.request
from base64 import b64decode
from contextlib import ExitStack

from support import DEADLINE, ROOT, Namespace, Server, run, until

TOOLS = ROOT / ".dev/tools/browser/bin"


def a_browser_wakes_it(namespace: Namespace, person: tuple[str, ...] = ()) -> None:
    """The chart has to have a router with an Ingress."""
    rendered = namespace.kubectl("create", "--dry-run=client", "-ojson", "-k", ROOT / "examples/work/preview")
    for manifest in _documents(rendered):
        if manifest["kind"] == "Sandbox":
            # A server that takes a while to start, so that the browser is sure to be kept waiting.
            command = ["sh", "-c", 'sleep 3; exec "$@"', "sh", *manifest["spec"]["command"]]
            manifest["spec"] |= {"idleTimeout": "3s", "command": command}
        namespace.apply(manifest)
    namespace.wait("jsonpath={.status.phase}=Sleeping", "lsb/preview")
    namespace.wait("condition=Ready", "lport/preview")
    namespace.kubectl("patch", "lsb/preview", "--type=merge", "--patch", json.dumps({"spec": {"idleTimeout": "1h"}}))
    url = b64decode(namespace.get("secret/preview-port")["data"]["routeURL"]).decode()

    with ExitStack() as stack:
        proxy = _start_traefik(stack, has_tls=url.startswith("https:"))
        run(TOOLS / "python", "-E", "-s", "-B", ROOT / "tests/node/browser.py", url, proxy)

        plugin = ["kubectl", "lizard", "port-forward", "--namespace", namespace.name, *person, "preview", ":3000"]
        address = Server(stack, *plugin).find(r"Forwarding from (127\.0\.0\.1:\d+) ")[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address}/", timeout=DEADLINE) as reply:
            assert b"Hello from a sandbox" in reply.read()
    namespace.kubectl("delete", "-k", ROOT / "examples/work/preview", f"--timeout={DEADLINE}s")


def _documents(text: str) -> list[dict]:
    documents, rest = [], text.strip()
    while rest:
        document, end = json.JSONDecoder().raw_decode(rest)
        documents.append(document)
        rest = rest[end:].lstrip()
    return documents


def _start_traefik(stack: ExitStack, *, has_tls: bool) -> str:
    """It reads Ingresses from the cluster in KUBECONFIG. Returns its address, once it has a server for one."""
    address, api = _free_address(), _free_address()
    options = [f"--entryPoints.web.address={address}", *(["--entryPoints.web.http.tls=true"] if has_tls else [])]
    options += [f"--entryPoints.traefik.address={api}", "--api.insecure", "--api.dashboard=false", "--log.level=INFO"]
    options += ["--providers.kubernetesIngress.allowExternalNameServices", "--global.checkNewVersion=false"]
    traefik = Server(stack, TOOLS / "traefik", *options, "--global.sendAnonymousUsage=false")

    def services() -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://{api}/api/http/services", timeout=DEADLINE) as reply:
                return reply.read().decode()
        except OSError:
            return traefik.output.read_text()

    until("Traefik to have the router", services, lambda text: '"servers":[{' in text)
    return address


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def main() -> None:
    """The demo has no pods, so the chart's Ingress gets a Service that names the router's process."""
    system, namespace = Namespace("lizard-system"), Namespace("preview-test")
    values = json.loads(run("helm", "get", "values", "lizard-operator", "--namespace", system.name, "--output=json"))
    values["router"]["ingress"] = {"enabled": True}
    port = int(values["router"]["domain"].removeprefix("localhost:"))
    namespace.create()
    try:
        chart = ["lizard-operator", ROOT / "charts/lizard-operator", "--show-only=templates/gateway/router.yaml"]
        namespace.kubectl("apply", "-f-", stdin=namespace.helm("template", *chart, "-f-", stdin=json.dumps(values)))
        service = {"type": "ExternalName", "externalName": "localhost", "ports": [{"name": "router", "port": port}]}
        namespace.kubectl(
            "patch", "service/lizard-operator-router", "--type=merge", "-p", json.dumps({"spec": service})
        )
        a_browser_wakes_it(namespace)
    finally:
        run("kubectl", "delete", "namespace", namespace.name, f"--timeout={DEADLINE}s")
    print("==> Passed")


if __name__ == "__main__":
    main()
