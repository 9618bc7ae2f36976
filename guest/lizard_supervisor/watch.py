"""Changes in a folder, from inotify: as a stream, or collected until a caller asks for them."""

from __future__ import annotations

import contextlib
import os
import select
import struct
import threading
from collections.abc import Iterator

from .common import Failure, Json, failed, in_background
from .files import describe, existing_folder
from .reply import Reply

# inotify's bits for each kind of change.
KINDS = {"create": 0x100 | 0x80, "write": 0x2, "remove": 0x200, "rename": 0x40, "chmod": 0x4}
OVERFLOW, WATCH_GONE, IS_FOLDER = 0x4000, 0x8000, 0x4000_0000
EVENT_HEAD = struct.Struct("iIII")
MOST_UNREAD = 100_000
STOP_POLL_MILLISECONDS = 500

watchers: dict[str, Watcher] = {}


class Inotify:
    def __init__(self, request: Json) -> None:
        # Importing it takes time that the first command should not wait for.
        import ctypes

        self._root, self._request = existing_folder(request), request
        self._libc, self._errno = ctypes.CDLL(None, use_errno=True), ctypes.get_errno
        self._folders: dict[int, str] = {}
        self._descriptor = self._checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        try:
            self._add(self._root)
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    def _checked(self, result: int) -> int:
        if result < 0:
            raise OSError(self._errno(), "inotify failed", "inotify")
        return result

    def _add(self, folder: str) -> list[str]:
        """Returns the paths that are in it already, if the watch is recursive."""
        watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), sum(KINDS.values()))
        self._folders[self._checked(watch)] = folder
        found = []
        for entry in os.scandir(folder) if self._request["is_recursive"] else ():
            found.append(entry.path)
            if entry.is_dir(follow_symlinks=False):
                with contextlib.suppress(FileNotFoundError):
                    found += self._add(entry.path)
        return found

    def wait(self) -> None:
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        poller.poll(STOP_POLL_MILLISECONDS)

    def changes(self) -> Iterator[Json]:
        """Those that have happened since the last call."""
        for watch, bits, name in self._events():
            if bits & OVERFLOW:
                raise Failure("other", "changes came too fast, and some were lost: watch the folder again")
            if bits & WATCH_GONE and self._folders.pop(watch, None) == self._root:
                raise Failure("not_found", f"{self._root} was removed")
            if watch not in self._folders or not name:
                continue
            path = os.path.join(self._folders[watch], name)
            yield from (self._change(kind, path) for kind, its_bits in KINDS.items() if bits & its_bits)
            if self._request["is_recursive"] and bits & IS_FOLDER and bits & KINDS["create"]:
                # What was made in it before it had a watch has caused no event.
                with contextlib.suppress(FileNotFoundError):
                    yield from [self._change("create", inner) for inner in self._add(path)]

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with contextlib.suppress(BlockingIOError):
            while True:
                data, place = os.read(self._descriptor, 1 << 16), 0
                while place < len(data):
                    watch, bits, _, length = EVENT_HEAD.unpack_from(data, place)
                    place += EVENT_HEAD.size + length
                    yield watch, bits, os.fsdecode(data[place - length : place].rstrip(b"\0"))

    def _change(self, kind: str, path: str) -> Json:
        entry = None
        if self._request["with_entries"] and kind not in ("remove", "rename"):
            with contextlib.suppress(OSError):
                entry = describe(path)
        return {"type": "change", "kind": kind, "name": os.path.relpath(path, self._root), "entry": entry}


class Watcher:
    """Collects changes in the background, so that a new folder gets its watch at once."""

    def __init__(self, request: Json) -> None:
        self.is_stopped = False
        self._inotify, self._lock = Inotify(request), threading.Lock()
        self._unread: list[Json] = []
        self._failure: Json | None = None
        in_background(self._collect_until_stopped)

    def _collect_until_stopped(self) -> None:
        while not self.is_stopped:
            self._inotify.wait()
            self._collect()
        with self._lock:
            self._inotify.close()

    def _collect(self) -> None:
        with self._lock:
            try:
                for change in () if self.is_stopped else self._inotify.changes():
                    self._unread.append(change)
                    if len(self._unread) > MOST_UNREAD:
                        raise Failure("other", f"{MOST_UNREAD} changes went unread: watch the folder again")
            except Exception as error:
                self._failure, self.is_stopped = failed(error), True

    def take(self) -> list[Json]:
        """The changes so far. A failure is told once those before it have been."""
        self._collect()
        with self._lock:
            changes, self._unread = self._unread, []
        return [self._failure] if self._failure and not changes else changes


def stream(request: Json, reply: Reply) -> None:
    with contextlib.closing(Inotify(request)) as inotify:
        reply.send({"type": "watching", "id": ""})
        while not reply.is_abandoned:
            inotify.wait()
            for change in inotify.changes():
                reply.send(change)


def create(request: Json, reply: Reply) -> None:
    name = os.urandom(8).hex()
    watchers[name] = Watcher(request)
    reply.send({"type": "watching", "id": name})


def find(request: Json) -> Watcher:
    if request["id"] not in watchers:
        raise Failure("not_found", f"watcher with id {request['id']} not found: a pause ends every watch")
    return watchers[request["id"]]


def read(request: Json, reply: Reply) -> None:
    for event in find(request).take():
        reply.send(event)


def remove(request: Json, reply: Reply) -> None:
    find(request).is_stopped = True
    watchers.pop(request["id"], None)
