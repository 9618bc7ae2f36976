"""Contexts, in which code keeps its variables from one run to the next. Each has a process, its kernel.

A kernel takes two descriptors as its last arguments. It reads each run from the first. To the second it writes events,
as lines of JSON, and then `{"type": "done"}`. What it prints is read from its ordinary output.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time

from .common import Failure, Json, in_background, resolve, sandbox_variables
from .files import make_folders
from .reply import Reply

PACKAGE = os.path.dirname(os.path.abspath(__file__))
PYTHON_LAUNCH = "import sys; sys.path[0] = sys.argv.pop(1); from lizard_supervisor.kernel import serve; serve()"
KERNELS = {
    "python": [sys.executable, "-c", PYTHON_LAUNCH, os.path.dirname(PACKAGE)],
    "javascript": ["node", f"{PACKAGE}/kernel.cjs", "javascript"],
    "typescript": ["node", "--disable-warning=ExperimentalWarning", f"{PACKAGE}/kernel.cjs", "typescript"],
    "bash": ["bash", f"{PACKAGE}/kernel.sh"],
}
ALIASES = {"js": "javascript", "ts": "typescript"}
POLL_SECONDS = 0.2
# A kernel that is still busy after so many interrupts, a second apart, is killed.
MOST_INTERRUPTS = 5


class Kernel:
    def __init__(self, language: str, folder: str) -> None:
        self.has_ended = False
        self._language, self._runs = language, 0
        self._reply: Reply | None = None
        self._is_idle = threading.Event()
        (runs_end, runs), (self._events, events_end) = os.pipe(), os.pipe()
        self._runs_pipe = os.fdopen(runs, "wb")
        try:
            self._child = subprocess.Popen(
                [*KERNELS[language], str(runs_end), str(events_end)],
                cwd=folder,
                env={**sandbox_variables(), "PWD": folder},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[runs_end, events_end],
                start_new_session=True,
            )
        finally:
            os.close(runs_end)
            os.close(events_end)
        assert self._child.stdout and self._child.stderr
        self._outputs = {self._child.stdout.fileno(): "stdout", self._child.stderr.fileno(): "stderr"}
        self._decoders = {output: codecs.getincrementaldecoder("utf-8")("replace") for output in self._outputs}
        for output in self._outputs:
            os.set_blocking(output, False)
        in_background(self._listen)

    def run(self, code: str, variables: dict[str, str], reply: Reply) -> None:
        """A caller that hangs up interrupts its code, so that the next need not wait for it."""
        run = encode_run(self._language, code, variables)
        self._runs += 1
        reply.send({"type": "run_count", "count": self._runs})
        self._is_idle.clear()
        self._reply = reply
        with contextlib.suppress(BrokenPipeError):
            self._runs_pipe.write(run)
            self._runs_pipe.flush()
        interrupts = 0
        while not self.has_ended and not self._is_idle.wait(1 if interrupts else POLL_SECONDS):
            if reply.is_abandoned:
                interrupts += 1
                self.signal(signal.SIGINT if interrupts <= MOST_INTERRUPTS else signal.SIGKILL)
        if self._reply:
            message = f"The kernel ended with status {self._child.returncode}, and its variables are lost"
            reply.send({"type": "exception", "name": "KernelDied", "value": message, "traceback": ""})

    def signal(self, number: int) -> None:
        if not self.has_ended:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, number)

    def _listen(self) -> None:
        poller, unread = select.poll(), bytearray()
        for descriptor in (*self._outputs, self._events):
            poller.register(descriptor, select.POLLIN)
        try:
            while self._child.poll() is None:
                for descriptor, _ in poller.poll(1000):
                    if descriptor in self._outputs:
                        if not self._pass_on(descriptor):
                            poller.unregister(descriptor)
                    elif data := os.read(descriptor, 1 << 20):
                        unread += data
                        if b"\n" in data:
                            *lines, unread = unread.split(b"\n")
                            for line in lines:
                                self._handle(json.loads(line, parse_constant=lambda _: None))
                    else:
                        return
        finally:
            self.signal(signal.SIGKILL)
            self._child.wait()
            self._drain()
            os.close(self._events)
            self.has_ended = True

    def _pass_on(self, output: int) -> bool:
        """Says whether the output is still open."""
        try:
            data = os.read(output, 1 << 20)
        except BlockingIOError:
            return True
        text = self._decoders[output].decode(data)
        if text:
            self._send({"type": "text", "stream": self._outputs[output], "text": text, "time": time.time_ns()})
        return bool(data)

    def _drain(self) -> None:
        for output in self._outputs:
            self._pass_on(output)

    def _handle(self, event: Json) -> None:
        self._drain()
        if event["type"] == "done":
            self._reply = None
            self._is_idle.set()
        else:
            self._send(event)

    def _send(self, event: Json) -> None:
        if self._reply:
            self._reply.send(event)


def encode_run(language: str, code: str, variables: dict[str, str]) -> bytes:
    for name, value in variables.items():
        is_valid = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*" if language == "bash" else r"[^=\0]+", name)
        if not is_valid or "\0" in value:
            raise Failure("invalid", f"{name!r} or its value cannot be a variable: use letters, digits and '_'")
    if language != "bash":
        return json.dumps({"code": code, "variables": variables}).encode() + b"\n"
    if "\0" in code:
        raise Failure("invalid", "bash cannot run code that has a NUL character")
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return " ".join([*settings, "eval", shlex.quote(code)]).encode() + b"\0"


class Context:
    def __init__(self, name: str, language: str, folder: str) -> None:
        self.description = {"type": "context", "id": name, "language": language, "folder": folder}
        self.language, self._folder = language, folder
        self.run_lock = threading.Lock()
        self._kernel: Kernel | None = None

    def kernel(self) -> Kernel:
        """Starts one if there is none, or the last has ended."""
        if self._kernel is None or self._kernel.has_ended:
            self._kernel = Kernel(self.language, self._folder)
        return self._kernel

    def stop(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            kernel.signal(signal.SIGKILL)


contexts: dict[str, Context] = {}


def is_installed(language: str) -> bool:
    return shutil.which(KERNELS[language][0], path=sandbox_variables().get("PATH")) is not None


def language_of(request: Json) -> str:
    asked = (request["language"] or "python").strip().lower()
    language = ALIASES.get(asked, asked)
    if language not in KERNELS:
        raise Failure("invalid", f"there is no kernel for {asked}: use {', '.join(KERNELS)}, or run it as a command")
    if not is_installed(language):
        raise Failure("invalid", f"the sandbox has no {KERNELS[language][0]}: use the template interpreter")
    return language


def default_context(language: str, user: str) -> Context:
    """Its id is its language."""
    return contexts.setdefault(language, Context(language, language, resolve("~", user)))


def find(request: Json) -> Context:
    if request["id"] not in contexts:
        raise Failure("not_found", f"Context {request['id']} not found. A pause ends every context: create another")
    return contexts[request["id"]]


def run_code(request: Json, reply: Reply) -> None:
    context = find(request) if request["id"] else default_context(language_of(request), request["user"])
    with context.run_lock:
        if not reply.is_abandoned:
            context.kernel().run(request["code"], request["variables"], reply)


def create(request: Json, reply: Reply) -> None:
    name, folder = os.urandom(16).hex(), resolve(request["folder"] or "~", request["user"])
    context = Context(name, language_of(request), folder)
    make_folders(folder, request["user"])
    context.kernel()
    contexts[name] = context
    reply.send(context.description)


def list_all(request: Json, reply: Reply) -> None:
    for language in filter(is_installed, ("python", "javascript")):
        default_context(language, request["user"])
    for name in sorted(contexts, key=lambda name: name not in KERNELS):
        reply.send(contexts[name].description)


def restart(request: Json, reply: Reply) -> None:
    find(request).stop()


def remove(request: Json, reply: Reply) -> None:
    find(request).stop()
    contexts.pop(request["id"], None)
