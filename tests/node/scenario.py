"""Installs the packaged chart, uses it, upgrades it and removes it, against the emulator.

With no options, ./dev e2e builds the image and starts a one-node cluster for this, which needs root. A cluster of your
own must not have this operator's CRDs, since they are deleted at the end.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from base64 import b64decode
from contextlib import ExitStack
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import agents
import plugin
import preview
from support import DEADLINE, ROOT, Emulator, Namespace, Server, code_in, run, until

RELEASE = "lizard-operator"
EMULATOR = f"{RELEASE}-emulator"
HOME, APPS, TEAM = Namespace("lizard-e2e"), Namespace("lizard-e2e-apps"), Namespace("lizard-e2e-team")
NAMESPACES = [namespace.name for namespace in (HOME, APPS, TEAM)]
# Only on the one-node cluster. The first is the one in the manual.
SYSTEM, AGENTS = Namespace("lizard-system"), Namespace("agents")
GATEWAY = f"{RELEASE}-gateway.{SYSTEM.name}.svc"
POLICY_KINDS = ["validatingadmissionpolicy", "validatingadmissionpolicybinding"]


def our_crds() -> list[str]:
    return [name for name in run("kubectl", "get", "crds", "--output=name").split() if name.endswith(".lizard.build")]


def bound_sandboxes() -> list[tuple[str, str]]:
    running = [it for it in APPS.get("lsb")["items"] if it["status"].get("phase") == "Running"]
    return sorted((it["metadata"]["name"], it["status"]["sandboxID"]) for it in running)


class NeedsTheNode(Exception):
    """This step and all after it can run only on the one-node cluster."""


class Scenario:
    """Each public method is a step, and builds on those before it."""

    def __init__(self, stack: ExitStack, image: str, node: str | None, emulator: Path | None) -> None:
        self.stack, self.image, self.node, self.emulator = stack, image, node, emulator
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        run("helm", "package", ROOT / "charts/lizard-operator", "--destination", self.folder)
        self.chart = next(self.folder.glob("*.tgz"))
        repository, _, tag = image.rpartition(":")
        self.common = {
            "image": {"repository": repository, "tag": tag},
            "networkPolicy": {"enabled": True},
            # After a create that got no answer, a deletion can wait this long.
            "extraArgs": ["--create-window=30s"],
        }
        self.emulator_ip = ""
        if node:
            first = ip_address(Namespace("default").get("service/kubernetes")["spec"]["clusterIP"])
            self.emulator_ip = str(first + 9)
        # The node's DNS server reads each file that appears here.
        self.hosts = self.folder / "hosts"
        self.hosts.mkdir()

    def _deploy(self, namespace: Namespace, values: dict[str, Any]) -> None:
        command = ["upgrade", "--install", RELEASE, self.chart, "--values=-", "--wait"]
        namespace.helm(*command, stdin=json.dumps(self.common | values))

    def the_chart_installs_into_a_restricted_namespace(self) -> None:
        for namespace in (HOME, APPS, TEAM):
            namespace.create()
        self._deploy(HOME, {"emulator": {"enabled": True, "clusterIP": self.emulator_ip}})
        assert HOME.get(f"deployment/{RELEASE}")["status"]["readyReplicas"] == 2
        self.lizard = Emulator.in_cluster(self.stack, HOME, EMULATOR)

    def helm_test_starts_and_deletes_one_sandbox(self) -> None:
        output = HOME.helm("test", RELEASE, "--logs")
        state = self.lizard.state()
        assert (state["sandboxesCreated"], state["sandboxes"]) == (1, []), state
        assert f"is running as {state['endedSandboxes'][0]['last']['id']}" in output, output

    def the_binary_in_the_pod_checks_the_installation_and_prints_the_crds(self) -> None:
        in_pod = ["exec", f"deployment/{RELEASE}", "--", "lizard-operator"]
        HOME.kubectl(*in_pod, "check")
        printed = HOME.kubectl(*in_pod, "crds")
        accepted = run("kubectl", "apply", "--dry-run=server", "--output=name", "--filename=-", stdin=printed)
        policy = [f"{kind}.admissionregistration.k8s.io/lizard-sandbox-spec" for kind in POLICY_KINDS]
        assert sorted(accepted.split()) == sorted(our_crds() + policy), accepted

    def the_examples_start_once_though_the_leader_is_killed_during_their_creates(self) -> None:
        leader = until("a leader", HOME.leader)
        self.lizard.call("POST", "faults", {"action": "hold", "when": "afterEffect", "operations": ["CreateSandbox"]})
        APPS.kubectl("apply", "--filename", ROOT / "examples")
        unanswered = until("a create", lambda: {it for it in self.lizard.running() if it[0] != "brief"})
        HOME.kubectl("delete", "pod", leader, "--grace-period=1")
        self.lizard.call("DELETE", "faults")

        until("another leader", HOME.leader, lambda pod: pod not in ("", leader))
        APPS.wait("jsonpath={.status.phase}=Expired", "lsb/brief")
        lasting = [name for name in APPS.kubectl("get", "lizard", "--output=name").split() if "/brief" not in name]
        APPS.wait("condition=Ready", *lasting)
        assert bound_sandboxes() == self.lizard.running(), (bound_sandboxes(), self.lizard.running())
        assert unanswered <= set(bound_sandboxes()), (unanswered, bound_sandboxes())
        assert APPS.get("secret/web-port")["data"]["token"]

    def a_snapshot_and_a_copy_need_no_more_than_the_chart_s_roles(self) -> None:
        APPS.declare("SandboxSnapshot", "saved", sandboxRef={"name": "hello"})
        APPS.declare("Sandbox", "restored", source={"snapshotRef": {"name": "saved"}})
        APPS.declare("Sandbox", "copy", source={"sandboxRef": {"name": "restored"}})
        APPS.wait("condition=Ready", "lsnap/saved", "lsb/restored", "lsb/copy")
        saved = APPS.get("lsnap/saved")["status"]["snapshotID"]
        assert self.lizard.state()["guests"][APPS.get("lsb/restored")["status"]["sandboxID"]]["restoredFrom"] == saved
        until("the copy's snapshot to go", lambda: [it["id"] for it in self.lizard.state()["snapshots"]] == [saved])

    def an_upgrade_replaces_the_pods_and_no_sandbox(self) -> None:
        if self.node:
            # From here on the emulator is found by name, through the search path, as on most clusters.
            records = [f"{EMULATOR}.{HOME.name}.svc.cluster.local,{self.emulator_ip}", f"proxy.test,{self.node}"]
            options = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--address=/#/"]
            options += [f"--hostsdir={self.hosts}", *(f"--host-record={record}" for record in records)]
            Server(self.stack, "dnsmasq", *options).find("started")
        old_pods, sandboxes, created = HOME.operator_pods(), bound_sandboxes(), self.lizard.state()["sandboxesCreated"]
        self._deploy(HOME, {"emulator": {"enabled": True}, "namespaces": [APPS.name], "defaults": {"size": "medium"}})
        until("the old pods to go", HOME.operator_pods, old_pods.isdisjoint)

        APPS.declare("Sandbox", "later")
        APPS.wait("condition=Ready", "lsb/later")
        assert APPS.get("lsb/later")["status"]["size"] == "medium"
        assert set(sandboxes) < set(bound_sandboxes()), (sandboxes, bound_sandboxes())
        assert self.lizard.state()["sandboxesCreated"] == created + 1
        assert f"Sandbox {APPS.name}/" in HOME.helm("test", RELEASE, "--logs")

    def a_second_release_reaches_lizard_through_a_proxy_and_a_private_ca(self) -> None:
        if not self.node:
            print("    skipped: the proxy and the TLS server run on the one-node cluster's node")
            return
        proxy, certificate = self._serve_lizard_behind_a_proxy()
        TEAM.kubectl("create", "configmap", "ca", f"--from-file=ca.crt={certificate}")
        TEAM.kubectl("create", "secret", "generic", "key", "--from-literal=api-key=liz_revoked")
        values = {
            # The pod has a localhost of its own, so only the proxy can reach this one.
            "lizard": {"existingSecret": "key", "projectID": "emulator", "apiURL": "https://localhost:8443"},
            "proxy": {"url": "http://proxy.test:3128"},
            "namespaces": [TEAM.name],
            "crds": {"install": False},
            "rbac": {"userRoles": False},
            "replicas": 1,
        }

        def trouble() -> str:
            return json.dumps(TEAM.get("lsb/proxied")["status"].get("conditions"))

        self._deploy(TEAM, values)
        TEAM.declare("Sandbox", "proxied")
        until("the certificate to be refused", trouble, lambda text: "certificate" in text)
        self._deploy(TEAM, values | {"extraCA": {"configMap": "ca"}})
        until("the key to be refused", trouble, lambda text: "KeyRejected" in text)
        pods = until("one pod", TEAM.operator_pods, lambda pods: len(pods) == 1)

        TEAM.kubectl("patch", "secret/key", "--patch", json.dumps({"stringData": {"api-key": Emulator.KEY}}))
        TEAM.wait("condition=Ready", "lsb/proxied")
        assert TEAM.operator_pods() == pods
        # The API server is not among them.
        assert set(proxy.find(r"Request \(.*\): \w+ (\S+)")) == {"localhost:8443"}

    def _serve_lizard_behind_a_proxy(self) -> tuple[Server, Path]:
        key, certificate, config = (self.folder / name for name in ("tls.key", "tls.crt", "tinyproxy.conf"))
        extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
        files = ["-keyout", key, "-out", certificate]
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=localhost", *extensions, *files)
        listen = f"OPENSSL-LISTEN:8443,bind=127.0.0.1,fork,verify=0,cert={certificate},key={key}"
        Server(self.stack, "socat", "-d", "-d", listen, f"TCP:{self.emulator_ip}:4590").find("listening")
        config.write_text(f"Listen {self.node}\nPort 3128\nLogLevel Info\n")
        proxy = Server(self.stack, "tinyproxy", "-d", "-c", config)
        proxy.find("Accepting connections")
        return proxy, certificate

    def the_documented_removal_leaves_nothing(self) -> None:
        run("kubectl", "delete", "lizard", "--all", "--all-namespaces", f"--timeout={DEADLINE}s")
        state = self.lizard.state()
        assert (state["sandboxes"], state["volumes"], state["snapshots"]) == ([], [], []), state
        HOME.kubectl("exec", f"deployment/{RELEASE}", "--", "lizard-operator", "check")

        for namespace in (HOME, TEAM):
            namespace.helm("uninstall", RELEASE, "--ignore-not-found", "--wait")
        ours = "--selector=app.kubernetes.io/name=lizard-operator"
        kinds = ",".join(["crds", *POLICY_KINDS])
        shipped = sum(path.read_text().count("\n---\n") for path in ROOT.glob("crds/*.yaml"))
        assert len(run("kubectl", "delete", kinds, ours, "--output=name").split()) == shipped
        run("kubectl", "delete", "namespace", *NAMESPACES, f"--timeout={DEADLINE}s")
        left = run("kubectl", "get", f"{kinds},clusterroles,clusterrolebindings", ours, "--output=name")
        assert not left, left

    def the_chart_installs_with_a_gateway_and_otherwise_default_values(self) -> None:
        # What follows needs the agents' image and an emulator that runs commands, which are on the node.
        if not (self.node and self.emulator):
            raise NeedsTheNode
        self.lizard = Emulator.on_node(self.stack, self.emulator, self.node, self.folder)
        agents.load_images(self.image, self.folder)
        SYSTEM.create()
        SYSTEM.kubectl("create", "secret", "generic", "key", f"--from-literal=api-key={Emulator.KEY}")
        self._deploy_gateway()
        address = SYSTEM.get(f"service/{RELEASE}-gateway")["spec"]["clusterIP"]
        (self.hosts / "gateway").write_text(f"{address} {GATEWAY}.cluster.local\n")

    def _deploy_gateway(self, router: object = None, **gateway: object) -> None:
        account = {"existingSecret": "key", "projectID": "emulator", "apiURL": f"http://{self.lizard.address}"}
        values = {"lizard": account, "gateway": {"enabled": True, **gateway}, "router": router or {}}
        SYSTEM.helm("upgrade", "--install", RELEASE, self.chart, "--values=-", "--wait", stdin=json.dumps(values))

    def the_readme_s_job_runs_as_written(self) -> None:
        (self.folder / "hello.yaml").write_text(code_in("README.md", "yaml"))
        commands = code_in("README.md", "sh", "hello.yaml")
        printed = run("env", f"--chdir={self.folder}", "bash", "-eo", "pipefail", "-c", commands)
        assert printed.endswith(f"\n{2**100}\n"), printed
        assert not self.lizard.running(), self.lizard.running()

    def agents_in_a_new_namespace_get_sandboxes_over_https_that_end_with_them(self) -> None:
        AGENTS.create()
        agents.the_manual_s_job_and_the_examples_complete(AGENTS, self.lizard)
        agents.a_killed_container_takes_its_sandbox_along(AGENTS, self.lizard)
        agents.a_job_completes(AGENTS, agents.job_without_the_sidecar(AGENTS, GATEWAY))

    def the_certificate_passes_openssl_s_strict_checks(self) -> None:
        """Python makes them since 3.13."""
        authority = self.folder / "ca.crt"
        authority.write_text(AGENTS.get("configmap/lizard-gateway-ca")["data"]["ca.crt"])
        certificate = b64decode(SYSTEM.get(f"secret/{RELEASE}-gateway-certificate")["data"]["tls.crt"]).decode()
        checks = ["-x509_strict", "-purpose", "sslserver", "-verify_hostname", GATEWAY]
        run("openssl", "verify", *checks, "-CAfile", authority, stdin=certificate)

    def plain_http_is_refused_with_the_remedy(self) -> None:
        agents.pods_that_name_http_are_told_what_to_change(AGENTS, GATEWAY)

    def a_person_reaches_a_sandbox_through_the_api_server_s_proxy_once_their_group_is_listed(self) -> None:
        plugin.an_administrator_gets_in_and_a_person_is_told_what_to_ask_for(AGENTS)
        # The next step needs the router, and one upgrade serves both.
        router = {"enabled": True, "domain": "sandboxes.test", "ingress": {"enabled": True}}
        self._deploy_gateway(router, proxyGroups=[plugin.GROUP])
        plugin.a_person_works_in_a_sandbox(AGENTS, SYSTEM, self.lizard, self.folder)

    def a_browser_wakes_a_sleeping_preview_through_an_ingress_proxy(self) -> None:
        preview.a_browser_wakes_it(AGENTS, plugin.PERSON)

    def plain_http_works_when_it_is_asked_for_and_a_rollback_brings_the_same_ca_back(self) -> None:
        def await_rollout() -> None:
            """Helm does not wait for the old pods, which speak the other protocol, to leave the Service."""
            until(
                "the old gateways to go", lambda: len(SYSTEM.get("pods", gateways)["items"]), lambda count: count == 2
            )

        gateways, authority = "--selector=app.kubernetes.io/name=lizard-gateway", "configmap/lizard-gateway-ca"
        published = AGENTS.get(authority)
        self._deploy_gateway(plainHTTP=True)
        await_rollout()
        agents.a_job_completes(AGENTS, agents.job_over_http(AGENTS, "meshed", GATEWAY, "--plain-http"))

        SYSTEM.helm("rollback", RELEASE, "1", "--wait")
        await_rollout()
        agents.a_job_completes(AGENTS, agents.the_manual_s_job(AGENTS, "rolled-back"))
        assert AGENTS.get(authority) == published

    def the_documented_removal_finds_the_ca_in_every_namespace(self) -> None:
        SYSTEM.helm("uninstall", RELEASE, "--wait")
        ours = "--selector=app.kubernetes.io/name=lizard-gateway-ca"
        until("the operator to go", SYSTEM.operator_pods, lambda pods: not pods)
        deleted = run("kubectl", "delete", "configmaps", "--all-namespaces", ours, "--output=name").split()
        assert len(deleted) == len(run("kubectl", "get", "namespaces", "--output=name").split()), deleted


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev e2e", description=__doc__)
    parser.add_argument("--kubeconfig", required=True, type=Path, help="its current context is the cluster to use")
    parser.add_argument("--image", required=True, help="REPOSITORY:TAG of an image that this cluster can run")
    parser.add_argument("--node-address", help=argparse.SUPPRESS)
    parser.add_argument("--emulator", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.kubeconfig.is_file():
        parser.error(f"there is no file {options.kubeconfig}")
    if ":" not in options.image.rpartition("/")[2] or "@" in options.image:
        parser.error("write --image as REPOSITORY:TAG")
    # These could name another cluster, or another way to the gateway.
    for name in [name for name in os.environ if name.startswith(("HELM_KUBE", "LIZARD_GATEWAY_URL"))]:
        del os.environ[name]
    os.environ["KUBECONFIG"] = str(options.kubeconfig.resolve())

    try:
        taken = our_crds() + run("kubectl", "get", "namespace", *NAMESPACES, "--ignore-not-found", "-oname").split()
    except AssertionError as error:
        sys.exit(f"cannot use the cluster in {options.kubeconfig}: {error}")
    if taken:
        sys.exit(f"this test would delete {', '.join(taken)}: use a cluster that has none of them")

    with ExitStack() as stack:
        scenario = Scenario(stack, options.image, options.node_address, options.emulator)
        for step in (name for name in vars(Scenario) if not name.startswith("_")):
            print(f"==> {step.replace('_', ' ')}", flush=True)
            started = time.monotonic()
            try:
                getattr(scenario, step)()
            except NeedsTheNode:
                print("    skipped, with the steps after it: they need the one-node cluster's node")
                break
            except Exception:
                namespaces = [HOME, APPS, TEAM, *([SYSTEM, AGENTS] if options.node_address else [])]
                print(*(namespace.describe() for namespace in namespaces), sep="\n", file=sys.stderr)
                if not options.node_address:
                    print("What was installed is still there: see docs/guides/uninstall.md", file=sys.stderr)
                raise
            print(f"    {time.monotonic() - started:.0f}s", flush=True)
    print("==> Passed")


if __name__ == "__main__":
    main()
