"""Commands and terminals, with the newest SDK and with the pinned one."""

import base64
import hashlib

import pytest
from e2b import (
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxException,
    TimeoutException,
)
from polling import until


def pids(sandbox):
    return [process.pid for process in sandbox.commands.list()]


def test_a_command_has_its_user_folder_and_variables(sandbox):
    script = 'echo "$(whoami) $PWD $FROM_CREATE $OWN"'
    assert sandbox.commands.run(script).stdout == "user /home/user a 'b' $c \n"
    result = sandbox.commands.run(script, user="root", cwd="/tmp", envs={"OWN": "é|\n", "FROM_CREATE": "x"})
    assert result.stdout == "root /tmp x é|\n\n"
    assert sandbox.commands.run("echo $E2B_SANDBOX $E2B_SANDBOX_ID").stdout == f"true {sandbox.sandbox_id}\n"
    assert "LIZARD" not in sandbox.commands.run("env").stdout


def test_output_is_exact_and_a_failure_has_its_code(sandbox):
    with pytest.raises(CommandExitException) as raised:
        sandbox.commands.run(r"printf 'a\r\n\0 \xe2\x80\xa8  '; printf no-newline >&2; exit 3")
    assert (raised.value.stdout, raised.value.stderr, raised.value.exit_code) == ("a\r\n\0 \u2028  ", "no-newline", 3)


def test_a_plain_command_is_one_call_to_lizard(sandbox, emulator):
    sandbox.commands.run("true")
    before = emulator.get("calls").json()["counts"]
    assert sandbox.commands.run("echo hello").stdout == "hello\n"
    after = emulator.get("calls").json()["counts"]
    assert after["Exec"] == before["Exec"] + 1
    assert (after.get("ReadFile"), after.get("WriteFile")) == (before.get("ReadFile"), before.get("WriteFile"))


def test_output_and_commands_far_beyond_lizards_limits_come_whole(sandbox):
    result = sandbox.commands.run("head -c 6000000 /dev/urandom >big; base64 -w0 big; sha256sum big >&2")
    assert hashlib.sha256(base64.b64decode(result.stdout)).hexdigest() == result.stderr.split()[0]
    assert sandbox.commands.run(f"echo {'x' * 100_000} | wc -c").stdout.strip() == "100001"


def test_a_command_outlasts_lizards_time_limit_and_broken_calls(sandbox, emulator):
    emulator.patch("settings", json={"execLimit": "1s"})
    handle = sandbox.commands.run("for n in $(seq 30); do echo $n; sleep 0.1; done", background=True)
    emulator.post("faults", json={"action": "disconnect", "when": "afterEffect", "operations": ["Exec"], "times": 2})
    assert handle.wait().stdout.split() == [str(n) for n in range(1, 31)]
    assert emulator.get("faults").json()[0]["struck"] > 0


def test_output_comes_while_the_command_runs_and_input_reaches_it(sandbox):
    handle = sandbox.commands.run("echo ready; wc -c", background=True, stdin=True)
    assert next(iter(handle))[0] == "ready\n"
    sandbox.commands.send_stdin(handle.pid, "x" * 200_000)
    sandbox.commands.send_stdin(handle.pid, "é")
    sandbox.commands.close_stdin(handle.pid)
    assert handle.wait().stdout.split() == ["ready", "200002"]
    assert sandbox.commands.run("cat").stdout == ""


@pytest.mark.parametrize("user", ["user", "root"])
def test_a_command_can_be_left_listed_found_again_and_killed(sandbox, user):
    script = "read word; echo got $word; sleep 600"
    handle = sandbox.commands.run(script, background=True, stdin=True, user=user, envs={"A": "b"}, cwd="/tmp")
    handle.disconnect()
    [listed] = [process for process in sandbox.commands.list() if process.pid == handle.pid]
    assert (listed.cmd, listed.args, listed.envs, listed.cwd) == ("/bin/bash", ["-l", "-c", script], {"A": "b"}, "/tmp")

    again = sandbox.commands.connect(handle.pid)
    sandbox.commands.send_stdin(handle.pid, "it\n")
    assert next(iter(again))[0] == "got it\n"
    assert sandbox.commands.kill(handle.pid)
    with pytest.raises(CommandExitException) as raised:
        again.wait()
    assert raised.value.exit_code == -1
    assert handle.pid not in pids(sandbox) and not sandbox.commands.kill(handle.pid)
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(handle.pid)


def test_more_commands_run_at_once_than_lizard_allows(sandbox):
    sandbox.commands.run("rm -f gate; mkfifo gate")
    script = "exec 3<>gate; echo waiting; until [ -e open ]; do read -t 0.5 -u 3; done; echo {}"
    handles = [sandbox.commands.run(script.format(number), background=True, timeout=0) for number in range(36)]
    sandbox.commands.run("touch open")
    assert [handle.wait().stdout for handle in handles] == [f"waiting\n{number}\n" for number in range(36)]


def test_a_timeout_kills_the_command_with_its_children(sandbox):
    with pytest.raises(TimeoutException):
        sandbox.commands.run("sleep 654; echo never", timeout=1)
    until(lambda: "sleep 654" not in sandbox.commands.run("cat /proc/[0-9]*/cmdline | tr '\\0' ' '; true").stdout)


def test_a_child_that_is_left_behind_holds_nothing_up(sandbox):
    assert sandbox.commands.run("sleep 600 & echo started").stdout == "started\n"


def test_mistakes_are_named(sandbox):
    with pytest.raises(InvalidArgumentException, match="cwd '/absent' does not exist"):
        sandbox.commands.run("true", cwd="/absent")
    with pytest.raises(InvalidArgumentException):
        sandbox.commands.run("true", user="nobody-at-all")
    with pytest.raises(InvalidArgumentException, match="letters"):
        sandbox.commands.run("true", user="../root")
    handle = sandbox.commands.run("sleep 600", background=True)
    with pytest.raises(InvalidArgumentException, match="stdin"):
        sandbox.commands.send_stdin(handle.pid, "x")
    handle.kill()


def test_a_terminal_is_resized_interrupted_and_found_again(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80), envs={"WORD": "sesame"})
    sandbox.pty.send_stdin(terminal.pid, b"stty size; sh -c 'echo $((6 * 7))th; exec sleep 600'\n")
    screen = b""
    for _, _, output in terminal:
        screen += output
        if b"42th" in screen:
            break
    assert b"24 80" in screen
    terminal.disconnect()

    again, outputs = sandbox.pty.connect(terminal.pid), []
    sandbox.pty.resize(terminal.pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(terminal.pid, b"\x03")
    sandbox.pty.send_stdin(terminal.pid, b"stty size; echo $WORD; exit 0\n")
    assert again.wait(on_pty=outputs.append).exit_code == 0
    assert b"30 100" in b"".join(outputs) and b"sesame" in b"".join(outputs)


@pytest.mark.parametrize("end", [Sandbox.kill, Sandbox.pause])
def test_a_command_whose_sandbox_stops_is_no_success(end):
    sandbox = Sandbox.create()
    handle = sandbox.commands.run("sleep 600", background=True)
    end(sandbox.sandbox_id)
    with pytest.raises(TimeoutException, match="sandbox was not found running"):
        handle.wait()


def test_a_command_that_kills_the_supervisor_is_no_success_and_runs_once():
    sandbox = Sandbox.create()
    with pytest.raises(SandboxException, match="supervisor"):
        sandbox.commands.run("echo ran >>runs; kill -9 $PPID")
    assert sandbox.commands.run("cat runs").stdout == "ran\n"
