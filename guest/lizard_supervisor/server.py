"""Takes calls from call.sh, and runs the request of each once. Its folder is its working directory."""

from __future__ import annotations

import contextlib
import json
import os
import select
import threading
import time
from typing import Callable

from . import contexts, files, processes, usage, watch
from .common import Json, failed, in_background
from .reply import Reply

EXPIRY_INTERVAL_SECONDS = 15
# How late a command may be killed at its timeout.
TICK_SECONDS = 0.1
# The shell exits when its pipe closes. That and our own cleanup would take the cores while the last line is on its way.
LINGER_SECONDS = 0.001
SPARE_PIPES = [f"spare.{number}" for number in range(8)]

# A reply ends when its operation returns.
OPERATIONS: dict[str, Callable[[Json, Reply], None]] = {
    "ping": lambda request, reply: None,
    "start": processes.start,
    "attach": processes.attach,
    "list_processes": processes.list_all,
    "signal": processes.send_signal,
    "send_input": processes.send_input,
    "close_input": processes.close_input,
    "resize": processes.resize,
    "stat": files.stat_one,
    "list_folder": files.list_folder,
    "make_folder": files.make_folder,
    "move": files.move,
    "remove": files.remove,
    "read": files.read,
    "stage": files.stage,
    "write": files.write,
    "watch": watch.stream,
    "create_watcher": watch.create,
    "read_watcher": watch.read,
    "remove_watcher": watch.remove,
    "run_code": contexts.run_code,
    "create_context": contexts.create,
    "list_contexts": contexts.list_all,
    "restart_context": contexts.restart,
    "remove_context": contexts.remove,
    "usage": usage.measure,
}

replies: dict[str, Reply] = {}
replies_lock = threading.Lock()


def serve(lock: int) -> None:
    os.set_inheritable(lock, False)
    # call.sh looks for this name, and a user's `pkill python3` misses it.
    name = f"lizard-{os.urandom(4).hex()}"
    with open("/proc/self/comm", "w") as comm, open(f"named.{name}", "w"):
        comm.write(name)
    for pipe in ("calls", *SPARE_PIPES):
        os.mkfifo(pipe, 0o600)
    for pipe in SPARE_PIPES:
        in_background(answer, pipe)
    calls = os.open("calls", os.O_RDWR)
    os.symlink(f"/proc/{os.getpid()}", "process")
    print("ready", flush=True)
    for output in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)

    unread, next_expiry = b"", 0.0
    while True:
        if select.select([calls], [], [], TICK_SECONDS)[0]:
            *lines, unread = (unread + os.read(calls, 1 << 16)).split(b"\n")
            for line in lines:
                # With no thread to be had, that call times out, and the commands that run are left alone.
                with contextlib.suppress(RuntimeError):
                    in_background(answer, line.decode())
        processes.kill_overdue()
        if time.monotonic() >= next_expiry:
            next_expiry = time.monotonic() + EXPIRY_INTERVAL_SECONDS
            expire()


def answer(pipe_name: str) -> None:
    """The request comes through the pipe, and the reply then goes back through it."""
    try:
        with open(pipe_name, "rb", buffering=0) as request:
            call = json.load(request)
        # Opened before any work, so that the shell sees the pipe end if that work kills this process.
        with open(pipe_name, "wb") as pipe:
            reply = take_up(call)
            if reply:
                reply.serve(pipe, call.get("offset", 0))
            else:
                pipe.write(b"lost\n")
            pipe.flush()
            time.sleep(LINGER_SECONDS)
    finally:
        # Its reader may still have it open, so the next call gets a new one.
        os.remove(pipe_name)
        if pipe_name in SPARE_PIPES:
            os.mkfifo(pipe_name, 0o600)
            in_background(answer, pipe_name)
            os.remove(f"{pipe_name}.claim")


def take_up(call: Json) -> Reply | None:
    """Finds the reply that a call is about, and begins its request if that is new."""
    name = call["name"]
    with replies_lock:
        is_new = name not in replies and ("request" in call or "upload" in call or "leave" in call)
        if is_new:
            replies[name] = Reply(name)
        reply = replies.get(name)
    if reply and "leave" in call:
        reply.abandon()
    elif reply and is_new and call.get("request", {}).get("operation") == "start":
        start_at_once(call["request"], reply)
    elif reply and is_new:
        in_background(conclude, reply, perform, call, reply)
    return reply


def start_at_once(request: Json, reply: Reply) -> None:
    """On this thread, since another would have to wake first, and then compete with this one for the interpreter."""
    try:
        in_background(conclude, reply, processes.launch(request, reply).supervise)
    except Exception as error:
        reply.send(failed(error), is_last=True)


def perform(call: Json, reply: Reply) -> None:
    request = call.get("request") or take_upload(call["upload"])
    OPERATIONS[request["operation"]](request, reply)


def conclude(reply: Reply, work: Callable[..., None], *arguments: object) -> None:
    """Ends the reply when the work is done, or has failed."""
    try:
        work(*arguments)
    except Exception as error:
        reply.send(failed(error))
    finally:
        reply.finish()


def take_upload(path: str) -> Json:
    """A request that was too large for a variable."""
    with open(path, "rb") as file:
        os.remove(path)
        request: Json = json.load(file)
        return request


def expire() -> None:
    with replies_lock:
        expired = [replies.pop(name) for name, reply in list(replies.items()) if reply.has_expired()]
    for reply in expired:
        reply.abandon()
    files.expire_staged()
