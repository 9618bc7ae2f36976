"""Commands and terminals. Each outlives the call that started it, and any number of callers can follow it."""

from __future__ import annotations

import base64
import contextlib
import fcntl
import math
import os
import select
import shutil
import signal
import struct
import subprocess
import termios
import threading
import time

from .common import Failure, Json, resolve, sandbox_variables
from .reply import Reply

# A child that a command leaves behind may hold its pipes for ever, and what it writes after this long is thrown away.
OUTPUT_GRACE_SECONDS = 1.0
EXIT_POLL_MILLISECONDS = 200
CHUNK = 64 << 10
# A session's leader gets the first terminal that it opens as its controlling one.
OPEN_TERMINAL = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0']

running: dict[int, Process] = {}


class Process:
    def __init__(self, request: Json, reply: Reply) -> None:
        self.command: Json = request["command"]
        self.deadline = time.monotonic() + (request["timeout_ms"] or math.inf) / 1000
        self.terminal: int | None = None
        self.input: int | None = None
        self.input_lock = threading.Lock()
        self.has_ended = threading.Event()
        self._followers = [reply]
        self._followers_lock = threading.Lock()
        self._ending: Json | None = None
        # The stream that each descriptor carries.
        self._outputs: dict[int, str] = {}

        folder = resolve(self.command["folder"] or "~", request["user"])
        if not os.path.isdir(folder):
            raise Failure("invalid", f"cwd '{folder}' does not exist")
        variables = {**sandbox_variables(), "PWD": folder, **request["extra_variables"], **self.command["variables"]}
        argv = [find_program(self.command["program"], folder, variables), *self.command["arguments"]]
        with contextlib.ExitStack() as childs_ends:
            if request["terminal"]:
                self.terminal, other_end = os.openpty()
                self.input, self._outputs = os.dup(self.terminal), {self.terminal: "terminal"}
                set_size(self.terminal, request["terminal"])
                argv, ends = [*OPEN_TERMINAL, os.ttyname(other_end), *argv], [other_end] * 3
            else:
                (stdout, stdout_end), (stderr, stderr_end) = os.pipe(), os.pipe()
                self._outputs = {stdout: "stdout", stderr: "stderr"}
                stdin_end, self.input = os.pipe() if request["has_input"] else (os.open(os.devnull, os.O_RDONLY), None)
                ends = [stdin_end, stdout_end, stderr_end]
            for end in set(ends):
                childs_ends.callback(os.close, end)
            try:
                self._child = subprocess.Popen(
                    argv,
                    cwd=folder,
                    env=variables,
                    stdin=ends[0],
                    stdout=ends[1],
                    stderr=ends[2],
                    start_new_session=True,
                    # None of ours can be inherited, and looking for them takes time.
                    close_fds=False,
                )
            except Exception:
                self.close_input()
                for output in self._outputs:
                    os.close(output)
                raise
        self.pid = self._child.pid

    def supervise(self) -> None:
        """Passes its output on until it has ended, and then says how it did."""
        self._pass_output_on()
        code = self._child.wait()
        del running[self.pid]
        self.has_ended.set()
        with self._followers_lock:
            self._ending = {"type": "exited", "code": code} if code >= 0 else killed_by(-code)
        for follower in self._followers:
            follower.send(self._ending, is_last=True)

        self.close_input()
        for output in self._outputs:
            while read(output):
                pass
            os.close(output)

    def _pass_output_on(self) -> None:
        poller, open_outputs, last_moment = select.poll(), set(self._outputs), None
        for output in open_outputs:
            poller.register(output, select.POLLIN)
        while open_outputs:
            is_last_round = last_moment is not None and time.monotonic() >= last_moment
            for output, _ in poller.poll(0 if is_last_round else EXIT_POLL_MILLISECONDS):
                data = read(output)
                if data:
                    self._send({"type": "output", "stream": self._outputs[output], "data": as_text(data)})
                else:
                    poller.unregister(output)
                    open_outputs.remove(output)
            if is_last_round:
                return
            if last_moment is None and self._child.poll() is not None:
                last_moment = time.monotonic() + OUTPUT_GRACE_SECONDS

    def _send(self, event: Json) -> None:
        with self._followers_lock:
            followers = self._followers = [follower for follower in self._followers if not follower.is_abandoned]
        for follower in followers:
            follower.send(event)

    def follow(self, reply: Reply) -> bool:
        """Says whether there is more to come."""
        with self._followers_lock:
            reply.send({"type": "started", "pid": self.pid})
            if self._ending:
                reply.send(self._ending)
                return False
            self._followers = [*self._followers, reply]
            return True

    def signal(self, number: int) -> None:
        """Reaches its children too, but for those that have left its group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def close_input(self) -> None:
        with self.input_lock:
            if self.input is not None:
                os.close(self.input)
                self.input = None


def read(output: int) -> bytes:
    """All that a pipe of the usual size holds. A terminal ends with an error where a pipe ends with nothing."""
    try:
        return os.read(output, CHUNK)
    except OSError:
        return b""


def as_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def killed_by(number: int) -> Json:
    return {"type": "killed", "signal": (signal.strsignal(number) or str(number)).lower()}


def find_program(name: str, folder: str, variables: dict[str, str]) -> str:
    if shutil.which(os.path.join(folder, name) if "/" in name else name, path=variables.get("PATH")):
        return name
    # E2B's SDKs ask for bash unasked, and Alpine has none.
    if name == "/bin/bash":
        return "/bin/sh"
    raise Failure("invalid", f"the sandbox has no program {name!r}")


def set_size(terminal: int, size: Json) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", size["rows"], size["columns"], 0, 0))


def kill_overdue() -> None:
    for process in list(running.values()):
        if time.monotonic() >= process.deadline:
            process.signal(signal.SIGKILL)


def name_other_users(reply: Reply) -> None:
    """Each user has a supervisor of its own, in a folder that ends with the user's name."""
    parent, own = os.path.split(os.getcwd())
    prefix = own[: own.index("@") + 1]
    for name in sorted(os.listdir(parent)):
        if name.startswith(prefix) and name != own:
            reply.send({"type": "other_user", "name": name[len(prefix) :]})


def find(request: Json, reply: Reply) -> Process:
    selector = request["process"]
    for process in list(running.values()):
        if selector in ({"pid": process.pid}, {"tag": process.command["tag"]}):
            return process
    name_other_users(reply)
    [(field, value)] = selector.items()
    raise Failure("not_found", f"process with {field} {value} not found")


def launch(request: Json, reply: Reply) -> Process:
    process = Process(request, reply)
    running[process.pid] = process
    reply.send({"type": "started", "pid": process.pid})
    return process


def start(request: Json, reply: Reply) -> None:
    launch(request, reply).supervise()


def attach(request: Json, reply: Reply) -> None:
    if find(request, reply).follow(reply):
        reply.wait_until_over()


def list_all(request: Json, reply: Reply) -> None:
    name_other_users(reply)
    for pid, process in sorted(running.items()):
        reply.send({"type": "process", "pid": pid, "command": process.command})


def send_signal(request: Json, reply: Reply) -> None:
    process, number = find(request, reply), signal.Signals[request["signal"]]
    process.signal(number)
    if number == signal.SIGKILL:
        # The caller's next command is not to find it.
        process.has_ended.wait(2 * OUTPUT_GRACE_SECONDS)


def send_input(request: Json, reply: Reply) -> None:
    process, data = find(request, reply), memoryview(base64.b64decode(request["data"]))
    with process.input_lock:
        if process.input is None:
            raise Failure("invalid", "its stdin is not enabled or closed: start the command with stdin enabled")
        try:
            while data:
                data = data[os.write(process.input, data) :]
        except BrokenPipeError:
            raise Failure("invalid", "the process has closed its stdin") from None


def close_input(request: Json, reply: Reply) -> None:
    process = find(request, reply)
    if process.terminal is not None:
        raise Failure("invalid", "a terminal's input cannot be closed: send Ctrl-D (0x04)")
    process.close_input()


def resize(request: Json, reply: Reply) -> None:
    process = find(request, reply)
    if process.terminal is None:
        raise Failure("invalid", "the process has no terminal: start it with pty.create")
    set_size(process.terminal, request["size"])
