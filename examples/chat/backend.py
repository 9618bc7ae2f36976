"""A chat backend with a workspace for each user, which sleeps between visits and keeps its files.

It holds no state and no key, so any replica can serve any user, one message at a time.
A message is Python, as a model's tool call would be.
Put it behind your own login: it believes the user that the path names.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote
from weakref import WeakValueDictionary

from lizard import CodeSandbox, LimitExceededError, LizardError

IDLE_TIMEOUT = os.environ.get("IDLE_TIMEOUT", "10m")
LONGEST_MESSAGE = 100_000

# The SDK's run_code fails if two calls start a workspace's Python at once, so a user's messages take turns.
turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
turns_lock = threading.Lock()


def answer(user: str, message: str) -> dict[str, str]:
    # Not in a `with`, which would delete the workspace at its end.
    box = CodeSandbox.create(
        "workspace", project_id="any", metadata={"k8s-name": f"chat-{user}", "k8s-idle-timeout": IDLE_TIMEOUT}
    )
    with turns_lock:
        turn = turns.setdefault(user, threading.Semaphore())
    with turn:
        execution = box.run_code(message)
    return {"output": execution.stdout, "error": execution.error.message if execution.error else ""}


class Chat(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        user, length = unquote(self.path.removeprefix("/")), self.headers.get("Content-Length", "")
        if not user or not length.isdecimal() or int(length) > LONGEST_MESSAGE:
            self.reply(400, {"error": f"POST a message of up to {LONGEST_MESSAGE} bytes to /USER"})
            return
        try:
            self.reply(200, answer(user, self.rfile.read(int(length)).decode(errors="replace")))
        except LimitExceededError as error:
            self.reply(429, {"error": str(error)})
        except LizardError as error:
            self.reply(502, {"error": str(error)})

    def reply(self, status: int, body: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")


with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Chat) as server:
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
