"""The events that answer one request, kept until the caller has shown that it has them.

One command at Lizard gives at most 512 KiB and lasts at most ten minutes. So a reply is a stream of bytes that any
number of calls read, each from the offset that the last one reached, and a call that breaks loses nothing.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from typing import BinaryIO

from .common import Json

# Beyond this, whatever produces the events waits for the caller.
MOST_UNREAD = 16 << 20
# Within Lizard's limits on a command's output and on one line of it.
MOST_FOR_ONE_CALL = 480 << 10
LONGEST_LINE = 32 << 10
# Up to this much, it is faster for the shell to pass the lines on than to start `cat`.
MOST_FOR_THE_SHELL = 1 << 10
# More than this travels as a file, which Lizard serves faster than lines.
SMALLEST_FILE = 256 << 10
LARGEST_FILE = 4 << 20
LONGEST_CALL_SECONDS = 30
# Twice as long as the gateway waits by default for a caller that has stopped reading.
LONGEST_ABSENCE_SECONDS = LONGEST_CALL_SECONDS + 120
# Lizard runs 32 commands at once in a sandbox, which may have two supervisors. Further callers have to poll.
waiting_places = threading.Semaphore(12)
POLLED_CALL_SECONDS = 0.05


def encode(event: Json) -> bytes:
    """JSON in ASCII, ended by a `|` that it has nowhere else."""
    text = json.dumps(event, separators=(",", ":"))
    if "\\ud" in text:
        # A file name that is not UTF-8 has lone surrogates here, which are not valid JSON to the gateway.
        text = json.dumps(json.loads(json.dumps(event, ensure_ascii=False).encode(errors="replace")))
    return text.replace("|", "\\u007c").encode() + b"|"


class Reply:
    def __init__(self, name: str) -> None:
        self.is_abandoned = False
        self._file = f"{name}.reply"
        self._changed = threading.Condition()
        self._unread = bytearray()
        self._offset = 0
        self._is_finished = False
        self._latest_call = 0
        self._last_called = time.monotonic()

    def send(self, event: Json, *, is_last: bool = False) -> None:
        """Waits while the caller is far behind. Does nothing if it has gone."""
        encoded = encode(event)
        with self._changed:
            self._changed.wait_for(lambda: len(self._unread) < MOST_UNREAD)
            if not self.is_abandoned and not self._is_finished:
                self._unread += encoded
                self._is_finished = is_last
                self._changed.notify_all()

    def finish(self) -> None:
        with self._changed:
            self._is_finished = True
            self._changed.notify_all()

    def abandon(self) -> None:
        with self._changed:
            self.is_abandoned = True
            self._unread.clear()
            self._changed.notify_all()
        with contextlib.suppress(FileNotFoundError):
            os.remove(self._file)

    def wait_until_over(self, seconds: float | None = None) -> bool:
        """Says whether it has been finished or abandoned by then."""
        with self._changed:
            return self._changed.wait_for(lambda: self._is_finished or self.is_abandoned, seconds)

    def has_expired(self) -> bool:
        return time.monotonic() - self._last_called > LONGEST_ABSENCE_SECONDS

    def serve(self, pipe: BinaryIO, offset: int) -> None:
        """Answers one call, with all that there is from `offset` on and that comes soon after."""
        with self._changed:
            if self.is_abandoned or not 0 <= offset - self._offset <= len(self._unread):
                pipe.write(b"lost\n")
                return
            del self._unread[: offset - self._offset]
            self._offset, self._last_called = offset, time.monotonic()
            self._latest_call += 1
            call = self._latest_call
            self._changed.notify_all()
        if not waiting_places.acquire(blocking=False):
            pipe.write(self._stream(pipe, call, offset, POLLED_CALL_SECONDS) or b"later\n")
            return
        try:
            pipe.write(self._stream(pipe, call, offset, LONGEST_CALL_SECONDS) or b"more\n")
        finally:
            waiting_places.release()

    def _stream(self, pipe: BinaryIO, call: int, start: int, seconds: float) -> bytes | None:
        """Writes lines of data, and returns the call's last line. That is `None` if the time was up first."""
        deadline, sent, printed = time.monotonic() + seconds, 0, 0

        def is_unwanted() -> bool:
            return self.is_abandoned or call != self._latest_call

        def has_news() -> bool:
            return len(self._unread) > sent or self._is_finished or is_unwanted()

        while True:
            pipe.flush()
            with self._changed:
                if not self._changed.wait_for(has_news, deadline - time.monotonic()):
                    return None
                if is_unwanted():
                    return b"lost\n"
                data = bytes(self._unread[sent : sent + LARGEST_FILE])
                is_last = self._is_finished and sent + len(data) == len(self._unread)
            if len(data) >= SMALLEST_FILE and self._store(data):
                pipe.write(b"file %d %d\n" % (start + sent, len(data)))
                return b"end\n" if is_last else b"more\n"
            for place in range(0, len(data), LONGEST_LINE):
                piece = data[place : place + LONGEST_LINE]
                line = b"data %d %d %s;\n" % (start + sent, len(piece), piece)
                if printed + len(line) > MOST_FOR_ONE_CALL:
                    return b"more\n"
                if printed <= MOST_FOR_THE_SHELL < printed + len(line):
                    pipe.write(b"bulk\n")
                pipe.write(line)
                sent, printed = sent + len(piece), printed + len(line)
            if is_last:
                return b"end\n"
            if time.monotonic() >= deadline:
                return b"more\n"

    def _store(self, data: bytes) -> bool:
        """Says whether the disk had room."""
        try:
            with open(self._file, "wb") as file:
                file.write(data)
        except OSError:
            return False
        return True
