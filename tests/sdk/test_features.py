"""What runs in a sandbox, through the official SDK. Nothing here steers the emulator: any `endpoint` will do."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest
from lizard import CodeSandbox, ConflictError, NotFoundError, Sandbox

PATIENCE_S = 60
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
SERVE = """
echo hello >index.html
python3 -m http.server 3000 >log 2>&1 &
until python3 -c 'import socket; socket.create_connection(("127.0.0.1", 3000))'; do sleep 0.1; done
"""


def run(sandbox: Sandbox, script: str) -> str:
    result = sandbox.process.exec_(script)
    assert result.exit_code == 0, result
    return result.stdout


def curl(*arguments: str) -> str:
    """The body, followed by the status."""
    command = ["curl", "--disable", "--silent", "--show-error", "--write-out", "%{http_code}", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_S).stdout


def test_a_command_runs_with_its_variables_user_and_directory(client):
    with client.create(envs={"A": "from create"}) as sandbox:
        script = 'echo "$A, $B, $(id -un), $PWD"; echo é >&2; exit 3'
        result = sandbox.process.exec_(script, envs={"B": "b"}, user="user", workdir="/tmp")
        assert (result.stdout, result.stderr, result.exit_code) == ("from create, b, user, /tmp\n", "é\n", 3)
        assert sandbox.process.exec_(["printf", "[%s]", "a b", "$A"]).stdout == "[a b][$A]"


def test_output_is_streamed_and_a_process_is_listed_and_signalled(client):
    events = Queue()
    script = "trap 'echo bye >&2; exit 7' USR1; echo 'a\u2028🦎'; while :; do sleep 1 & wait; done"
    with ThreadPoolExecutor() as pool, client.create() as sandbox:
        call = pool.submit(sandbox.process.exec_, script, on_pid=events.put, on_stdout=events.put)
        pid, line = events.get(timeout=PATIENCE_S), events.get(timeout=PATIENCE_S)
        assert line == "a\u2028🦎"
        assert [(row.pid, row.cmd) for row in sandbox.process.list()] == [(pid, ["/bin/sh", "-c", script])]
        sandbox.process.kill(pid, "SIGUSR1")
        result = call.result(PATIENCE_S)
        assert (result.stderr.splitlines()[-1], result.exit_code) == ("bye", 7)
        assert sandbox.process.list() == []


def test_a_detached_process_outlives_its_command(client):
    with client.create() as sandbox:
        run(sandbox, "mkfifo in out; setsid sh -c 'read word <in; echo $word >out' >/dev/null 2>&1 &")
        assert run(sandbox, "echo alive >in; cat out") == "alive\n"


def test_files_are_written_read_listed_moved_and_removed(client):
    with client.create() as sandbox:
        sandbox.fs.write("/app/a b/é.bin", bytes(range(256)))
        sandbox.fs.write("/app/text", "two\nlines")
        sandbox.fs.make_dir("/app/empty")
        assert sandbox.fs.read_bytes("/app/a b/é.bin") == bytes(range(256))
        listed = [(entry.name, entry.type) for entry in sandbox.fs.list("/app")]
        assert listed == [("a b", "dir"), ("empty", "dir"), ("text", "file")]

        sandbox.fs.move("/app/text", "/workspace/new/text")
        assert (sandbox.fs.read("/workspace/new/text"), sandbox.fs.stat("/workspace/new/text").size) == (
            "two\nlines",
            9,
        )
        sandbox.fs.remove("/app")
        with pytest.raises(NotFoundError, match="File not found"):
            sandbox.fs.read("/app/a b/é.bin")


def test_a_pause_keeps_files_and_ends_processes(client):
    with client.create() as sandbox:
        boot = run(sandbox, f"echo kept >/tmp/a; setsid sleep 1000 >/dev/null 2>&1 & {BOOT_ID}")
        sandbox.pause()
        sandbox.wait_for_status("paused")
        with pytest.raises(ConflictError, match="paused"):
            sandbox.fs.read("/tmp/a")
        sandbox.resume()
        sandbox.wait_for_status("running")
        assert sandbox.fs.read("/tmp/a") == "kept\n"
        assert "sleep" not in run(sandbox, "cat /proc/[0-9]*/cmdline")
        assert run(sandbox, BOOT_ID) != boot


def test_a_snapshot_outlives_its_source_and_a_copy_outlives_the_snapshot(client, project):
    with client.create() as source:
        source.fs.write("/opt/a", "prepared")
        snapshot = Sandbox.wait_for_snapshot(source.snapshot("deps")["id"])
    assert [row["name"] for row in Sandbox.snapshots(project)] == ["deps"]
    with Sandbox.restore(snapshot["id"]) as copy:
        Sandbox.delete_snapshot(snapshot["id"])
        assert copy.fs.read("/opt/a") == "prepared"
    assert Sandbox.my_snapshots() == []


def test_forks_have_their_source_s_files_and_variables_and_outlive_it(client):
    with client.create(envs={"A": "inherited"}) as source:
        source.fs.write("/opt/a", "prepared")
        forks = source.fork(count=2, timeout_ms=600_000)
    assert [fork.error for fork in forks] == [None, None]
    for fork in forks:
        with fork.sandbox as copy:
            assert run(copy, "cat /opt/a; echo , $A; echo own >/opt/a") == "prepared, inherited\n"
    assert client.list() == []


def test_a_volume_carries_data_to_the_next_sandbox(client):
    client.volumes.create("data")
    with client.create(volume_name="data") as first:
        run(first, "echo result >/workspace/a")
        with pytest.raises(ConflictError, match="volume"):
            first.fork()
    with client.create(volume_name="data") as second:
        assert second.fs.read("/workspace/a") == "result\n"
    client.volumes.delete("data")


def test_curl_opens_an_exposed_port_with_its_token(client):
    with client.create() as sandbox:
        run(sandbox, SERVE)
        port = sandbox.expose_port(3000)
        bare = port.url.partition("?")[0]
        assert curl("--location", "--cookie", os.devnull, port.url) == "hello\n200"
        assert curl("--header", f"X-Lizard-Access-Token: {port.access_token}", bare) == "hello\n200"
        assert curl(bare).endswith("401")
        sandbox.unexpose(3000)
        assert curl(port.url).endswith("403")


def test_a_desktop_has_urls_that_survive_a_stop(client):
    with client.create("desktop") as sandbox:
        started = sandbox.desktop.start(width=1920, height=1080)
        assert (started.running, started.width, started.height) == (True, 1920, 1080)
        sandbox.desktop.stop()
        stopped = sandbox.desktop.info()
        assert (stopped.running, stopped.url, stopped.view_only_url) == (False, started.url, started.view_only_url)
        assert "password=" in stopped.url


def test_run_code_keeps_state_between_calls(project):
    with CodeSandbox.create(project_id=project) as sandbox:
        assert sandbox.run_code("answer = 41").success
        assert sandbox.run_code("answer += 1; print(answer)").stdout == "42\n"
        assert [result.data for result in sandbox.run_code("answer * 2").results] == ["84"]
        assert sandbox.run_code("answer", context=sandbox.create_context()).error.name == "NameError"
