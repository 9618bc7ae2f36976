"""The control plane, with the newest SDK. sdks.rs has declared the SandboxTemplate `prepared`."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxNotRunningException,
    SandboxQuery,
    SandboxState,
    Template,
    Volume,
)
from e2b_code_interpreter import Sandbox as CodeSandbox
from polling import until


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds()


def listed(**query):
    return [info.sandbox_id for info in Sandbox.list(query=SandboxQuery(**query)).next_items()]


def is_paused(sandbox):
    return sandbox.get_info().state == SandboxState.PAUSED


def test_a_sandbox_is_described_extended_and_killed():
    sandbox = Sandbox.create(timeout=600, metadata={"team": "a"}, cpu_count=3, allow_internet_access=False)
    info = sandbox.get_info()
    assert (info.template_id, info.state, info.metadata) == ("base", SandboxState.RUNNING, {"team": "a"})
    assert (info.cpu_count, info.memory_mb, info.allow_internet_access) == (4, 8192, False)
    assert sandbox.get_host(80) == f"80-{sandbox.sandbox_id}.no-router.invalid"
    assert sandbox.get_metrics()[0].mem_total > 0

    Sandbox.connect(sandbox.sandbox_id, timeout=10)
    assert 500 < seconds_left(sandbox) <= 601
    Sandbox.connect(sandbox.sandbox_id, timeout=1200)
    assert 1100 < seconds_left(sandbox) <= 1202
    sandbox.set_timeout(200)
    assert 100 < seconds_left(sandbox) <= 202

    assert sandbox.is_running() and sandbox.kill()
    assert not sandbox.is_running() and not sandbox.kill()
    for call in (sandbox.get_info, sandbox.connect, sandbox.pause, sandbox.get_metrics, lambda: sandbox.set_timeout(9)):
        with pytest.raises(SandboxNotFoundException):
            call()
    for call in (sandbox.commands.run, sandbox.files.read, sandbox.files.exists):
        with pytest.raises(SandboxNotRunningException):
            call("true")


def test_a_list_is_filtered_ordered_and_paged():
    metadata = {"a key": "a=b&c %41+é"}
    began = datetime.now(UTC) - timedelta(milliseconds=1)
    ids = [Sandbox.create(template, metadata=metadata).sandbox_id for template in (None, "prepared", None)]
    Sandbox.create(metadata={"a key": "other"})
    Sandbox.pause(ids[0])
    assert listed(metadata=metadata) == ids[::-1]
    assert listed(metadata=metadata, state=[SandboxState.PAUSED]) == ids[:1]
    assert listed(metadata=metadata, template="prepared", started_after=began) == [ids[1]]
    assert listed(started_after=datetime.now(UTC)) == []

    pages = Sandbox.list(query=SandboxQuery(metadata=metadata), limit=2, order="asc")
    assert [info.sandbox_id for info in pages.next_items()] == ids[:2]
    Sandbox.kill(ids[1])
    assert [info.sandbox_id for info in pages.next_items()] == ids[2:] and not pages.has_next


def test_a_pause_keeps_files_until_a_connect():
    sandbox = Sandbox.create()
    sandbox.commands.run("echo kept >file; sleep 600 >/dev/null 2>&1 &")
    assert sandbox.pause() and not sandbox.pause()
    sandbox.set_paused_retention(3600)
    assert sandbox.get_info().paused_expires_at > datetime.now(UTC) and not sandbox.is_running()
    with pytest.raises(SandboxNotRunningException, match="paused"):
        sandbox.files.read("file")
    assert Sandbox.connect(sandbox.sandbox_id).commands.run("cat file").stdout == "kept\n"


def test_at_its_timeout_a_sandbox_ends_pauses_or_sleeps():
    ends = Sandbox.create()
    pauses = Sandbox.create(lifecycle={"on_timeout": "pause"})
    for sandbox in (ends, pauses):
        sandbox.set_timeout(3)
    until(lambda: not ends.is_running() and is_paused(pauses))
    assert not pauses.is_running() and pauses.connect().is_running()

    sleeps = CodeSandbox.create(timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": True})
    assert sleeps.commands.run("echo kept >file; printenv LIZARD_KEEPS_AWAKE").stdout == "1\n"
    # Neither a supervisor nor a kernel keeps it awake.
    sleeps.run_code("true", language="bash")
    until(lambda: is_paused(sleeps))
    assert sleeps.get_info().lifecycle["auto_resume"]
    sleeps.set_timeout(600)
    assert sleeps.files.read("file") == "kept\n" and not is_paused(sleeps)


def test_a_name_or_an_idempotency_key_gives_the_same_sandbox_again():
    for options in ({"metadata": {"k8s-name": "Ada@example.com"}}, {"idempotency_key": "once"}):
        assert Sandbox.create(**options).sandbox_id == Sandbox.create(**options).sandbox_id
    assert len(listed(metadata={"k8s-name": "Ada@example.com"})) == 1
    # A name would keep it from ending with its pod.
    assert Sandbox.create(idempotency_key="once").get_info().metadata == {}
    with pytest.raises(SandboxException, match="not made with these limits on its network"):
        Sandbox.create(metadata={"k8s-name": "Ada@example.com"}, allow_internet_access=False)


def test_templates_are_sandboxtemplates_and_snapshots():
    assert Template.exists("prepared") and Template.exists("base") and not Template.exists("absent")
    sandbox = Sandbox.create("prepared")
    assert sandbox.files.read("/tmp/prepared") == "yes\n"
    snapshot = sandbox.create_snapshot(name="my snapshot")
    assert sandbox.list_snapshots().next_items() == [snapshot] and not Sandbox.list_snapshots(name="x").next_items()
    for name in (snapshot.snapshot_id, "my snapshot"):
        with Sandbox.create(name) as copy:
            assert copy.files.exists("/tmp/prepared")
    assert Sandbox.delete_snapshot(snapshot.snapshot_id) and not Sandbox.delete_snapshot(snapshot.snapshot_id)


def test_each_fork_has_the_files_and_a_life_of_its_own():
    with Sandbox.create(envs={"GREETING": "hello"}) as source:
        source.commands.run("echo shared >file")
        first, second = source.fork(count=2, timeout=900)
    first.files.write("file", "own")
    assert second.commands.run("cat file; echo $GREETING").stdout == "shared\nhello\n"
    assert 800 < seconds_left(second) <= 901
    with pytest.raises(SandboxNotFoundException):
        source.fork()


def test_a_volume_outlives_its_sandbox():
    volume = Volume.create("data")
    with Sandbox.create(volume_mounts={"/workspace": volume}) as sandbox:
        sandbox.files.write("/workspace/file", "kept")
    with Sandbox.create(volume_mounts={"/workspace": "data"}) as sandbox:
        assert sandbox.files.read("/workspace/file") == "kept"
    assert [info.name for info in Volume.list()] == ["data"]
    with pytest.raises(Exception, match="mount the volume"):
        Volume.connect("data").list("/")
    assert Volume.destroy("data") and not Volume.destroy("data")


def test_an_allow_list_is_lizards():
    sandbox = Sandbox.create(network={"deny_out": ["0.0.0.0/0"], "allow_out": ["pypi.org"]})
    assert sandbox.get_info().network == {"allow_out": ["pypi.org"], "deny_out": ["0.0.0.0/0"]}


@pytest.mark.parametrize(
    ("call", "alternative"),
    [
        (lambda _: Sandbox.create("custom-image"), "SandboxTemplate"),
        (lambda _: Template.build(Template().from_python_image("3"), "custom"), "SandboxTemplate"),
        (lambda _: Template.delete("prepared"), "kubectl"),
        (lambda _: Sandbox.create(mcp={"duckduckgo": {}}), "as a command"),
        (lambda _: Sandbox.create(cpu_count=64), "16 CPUs"),
        (lambda _: Sandbox.create(timeout=10**8), "max-lifetime"),
        (lambda _: Sandbox.create(metadata={"k8s-other": "x"}), "k8s-name"),
        (lambda _: Sandbox.create(volume_mounts={"/data": "data"}), "/workspace"),
        (lambda _: Sandbox.create(network={"deny_out": ["8.8.8.8"]}), "allowOut"),
        (lambda _: Sandbox.create(network={"mask_request_host": "a"}), "leave it out"),
        (lambda _: Sandbox.create(lifecycle={"on_timeout": {"action": "pause", "mode": "full"}}), "filesystem"),
        (lambda sandbox: sandbox.pause(mode="full"), "filesystem"),
        (lambda sandbox: sandbox.create_snapshot(mode="full"), "filesystem"),
        (lambda sandbox: sandbox.connect(on_resume={"action": "reboot", "cpu_count": 4}), "larger sandbox"),
        (lambda sandbox: sandbox.update_network({"deny_out": ["0.0.0.0/0"]}), "snapshot"),
    ],
)
def test_what_lizard_cannot_do_names_the_alternative(sandbox, call, alternative):
    with pytest.raises(Exception, match=alternative):
        call(sandbox)
    assert sandbox.is_running()


def test_the_gateway_takes_a_token_as_the_key_and_checks_it():
    url = os.environ["TEST_GATEWAY_URL"]
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_url=url, api_key="e2b_00")
    with pytest.raises(SandboxException, match=r"403.*lizard-agent"):
        Sandbox.create(api_url=url, api_key=os.environ["TEST_POWERLESS_TOKEN"])
    with Sandbox.create(api_url=url, sandbox_url=url, api_key=os.environ["TEST_TOKEN"]) as sandbox:
        assert sandbox.commands.run("whoami", user="root").stdout == "root\n"


def test_no_other_host_can_be_reached_from_these_tests():
    with pytest.raises(Exception, match=r"(?i)tunnel|proxy|refused|only to 127"):
        Sandbox.list(api_url="https://other.invalid", retries=0).next_items()
