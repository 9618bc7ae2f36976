"""What the operations share: their failures, the sandbox's variables, and the meaning of a user's paths."""

from __future__ import annotations

import errno
import functools
import os
import pwd
import queue
import threading
from typing import Any, Callable

Json = dict[str, Any]

MOST_IDLE_THREADS = 8

KINDS = {
    errno.ENOENT: "not_found",
    errno.EEXIST: "already_exists",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.ENOSPC: "no_space",
    errno.EDQUOT: "no_space",
    errno.EISDIR: "invalid",
    errno.ENOTDIR: "invalid",
    errno.ENOTEMPTY: "invalid",
    errno.EINVAL: "invalid",
    errno.ELOOP: "invalid",
    errno.ENAMETOOLONG: "invalid",
    errno.E2BIG: "invalid",
}


class Failure(Exception):
    """An operation was refused. `kind` is one of those of `FailureKind` in Rust."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def failed(error: Exception) -> Json:
    """The event that reports an error."""
    if isinstance(error, Failure):
        kind, message = error.kind, str(error)
    elif isinstance(error, OSError) and error.errno:
        kind, message = KINDS.get(error.errno, "other"), os.strerror(error.errno).lower()
        if error.filename is not None:
            message = f"{error.filename}: {message}"
    elif isinstance(error, ValueError):
        # Such as a NUL in a path, or a "=" in the name of a variable.
        kind, message = "invalid", str(error)
    else:
        kind, message = "other", repr(error)
    return {"type": "failed", "kind": kind, "message": message}


@functools.cache
def sandbox_variables() -> dict[str, str]:
    """What Lizard gives each command of this user. `os.environ` also has what Python has added."""
    with open("/proc/self/environ", "rb") as file:
        entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
    return {name: value for name, _, value in entries if name not in ("", "_", "PWD", "OLDPWD", "SHLVL")}


def account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise Failure("invalid", f"the sandbox has no user {name!r}: name root or user") from None


def resolve(path: str, user: str) -> str:
    """The absolute path. One that is relative, or starts with `~`, is in the user's home."""
    home = account(user).pw_dir
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    return "/" + os.path.normpath(os.path.join(home, path)).lstrip("/")


# The inbox of each thread that has nothing to do.
idle_threads: list[queue.SimpleQueue[Callable[[], object]]] = []


def in_background(function: Callable[..., object], *arguments: object) -> None:
    """Never queues behind other work. A few threads are kept, since starting one is much of a short command's time."""
    try:
        inbox = idle_threads.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=work_through, args=[inbox], daemon=True).start()
    inbox.put(functools.partial(function, *arguments))


def work_through(inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
    while True:
        inbox.get()()
        if len(idle_threads) >= MOST_IDLE_THREADS:
            return
        idle_threads.append(inbox)
