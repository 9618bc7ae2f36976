"""A server for the sandbox behind a route. It starts to listen only once /root/hold is gone."""

import asyncio
from pathlib import Path

from tornado.iostream import StreamClosedError
from tornado.web import Application, RequestHandler, stream_request_body
from tornado.websocket import WebSocketHandler


class Echo(RequestHandler):
    def get(self) -> None:
        request = self.request
        headers = {name.lower(): value for name, value in request.headers.get_all()}
        self.write({"uri": request.uri, "headers": headers, "body": request.body.decode()})

    def post(self) -> None:
        self.get()


class Redirect(RequestHandler):
    def get(self) -> None:
        self.set_cookie("session", "1", domain="localhost")
        self.redirect(f"http://{self.request.host}/next")


class Events(RequestHandler):
    async def get(self) -> None:
        self.set_header("Content-Type", "text/event-stream")
        self.write("data: first\n\n")
        await self.flush()
        await asyncio.Event().wait()


class Endless(RequestHandler):
    async def get(self) -> None:
        try:
            while True:
                self.write(bytes(1 << 20))
                await self.flush()
        except StreamClosedError:
            Path("/tmp/dropped").write_text("yes")


@stream_request_body
class Upload(RequestHandler):
    def data_received(self, chunk: bytes) -> None:
        Path("/tmp/received").write_bytes(chunk)

    def post(self) -> None:
        self.write("done")


class Socket(WebSocketHandler):
    def select_subprotocol(self, subprotocols: list[str]) -> str | None:
        return subprotocols[0] if subprotocols else None

    def on_message(self, message: str | bytes) -> None:
        self.write_message(message.upper())


async def main() -> None:
    while Path("/root/hold").exists():
        await asyncio.sleep(0.1)
    named = [(f"/{handler.__name__.lower()}", handler) for handler in (Redirect, Events, Endless, Upload, Socket)]
    Application([*named, ("/.*", Echo)]).listen(3000, "0.0.0.0")
    await asyncio.Event().wait()


asyncio.run(main())
