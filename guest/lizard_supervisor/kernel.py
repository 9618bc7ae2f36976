"""The kernel for Python: IPython's shell, whose results and exceptions become events. contexts.py has the protocol."""

from __future__ import annotations

import base64
import contextlib
import io
import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any, Callable

from .common import Json

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}
NO_IPYTHON = "This sandbox has no IPython: use the template interpreter, or run `pip install ipython` in it"

Send = Callable[[Json], None]


def result(by_media_type: Json, *, is_main: bool) -> Json:
    formats: Json = {}
    for media_type, value in by_media_type.items():
        place = formats if media_type in FORMATS else formats.setdefault("extra", {})
        place[FORMATS.get(media_type, media_type)] = value
    return {"type": "result", "is_main": is_main, "formats": formats}


def exception(name: str, value: str, lines: str = "") -> Json:
    return {"type": "exception", "name": name, "value": value, "traceback": lines}


def as_json(value: object) -> str:
    """For what `json` does not know: an image's bytes, or the likes of a date."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def further_formats(value: Any) -> Json:
    """What E2B's interpreter adds to IPython's formats. A library that is not imported has made no value."""
    pandas, figures = sys.modules.get("pandas"), sys.modules.get("matplotlib.figure")
    if type(value) is str:
        return {"text/plain": repr(value)[1:-1]}
    if isinstance(value, (list, dict)):
        return {"application/json": json.loads(json.dumps(value))}
    if pandas and isinstance(value, pandas.DataFrame):
        return {"e2b/data": {str(name): column.tolist() for name, column in value.items()}}
    if figures and isinstance(value, figures.Figure):
        from .charts import describe_figure

        return {"e2b/chart": describe_figure(value)}
    return {}


def new_shell(send: Send) -> Any:
    from IPython.core.displayhook import DisplayHook
    from IPython.core.displaypub import DisplayPublisher
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class MainResult(DisplayHook):
        def write_output_prompt(self) -> None:
            pass

        def write_format_data(self, format_dict: Json, md_dict: object = None) -> None:
            send(result(format_dict, is_main=True))

    class Displays(DisplayPublisher):
        def publish(self, data: Json, *arguments: object, **options: object) -> None:
            send(result(data, is_main=False))

        def clear_output(self, wait: bool = False) -> None:
            pass

    class Shell(InteractiveShell):
        # `!command` then writes to the kernel's own output, and not to a terminal, which would add CRs.
        system = InteractiveShell.system_raw

        def enable_gui(self, gui: object = None) -> None:
            pass

        def ask_exit(self) -> None:
            raise SystemExit

        def _showtraceback(self, etype: type, evalue: object, stb: list[str]) -> None:
            send(exception(etype.__name__, str(evalue), "\n".join(stb)))

        def show_usage_error(self, exc: Exception) -> None:
            send(exception("UsageError", str(exc)))

    options = {"colors": "nocolor", "separate_in": "", "separate_out": "", "separate_out2": ""}
    config = Config(HistoryManager={"enabled": False}, InteractiveShell=options)
    shell = Shell.instance(config=config, displayhook_class=MainResult, display_pub_class=Displays)
    usual_formats = shell.display_formatter.format

    def all_formats(value: object, *arguments: object, **options: object) -> tuple[Json, Json]:
        formats, metadata = usual_formats(value, *arguments, **options)
        # A value that cannot be put into a further format still has its usual ones.
        with contextlib.suppress(Exception):
            formats.update(further_formats(value) if formats else {})
        return formats, metadata

    shell.display_formatter.format = all_formats
    return shell


@contextlib.contextmanager
def during_run(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, lambda number, frame: None)
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def serve() -> None:
    signal.signal(signal.SIGINT, lambda number, frame: None)
    descriptors = [int(argument) for argument in sys.argv[1:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    runs, events = os.fdopen(descriptors[0], "rb"), os.fdopen(descriptors[1], "w")
    # Code that parses its arguments is to find none.
    sys.argv = [""]
    outputs = [output for output in (sys.stdout, sys.stderr) if isinstance(output, io.TextIOWrapper)]
    for output in outputs:
        output.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)

    def send(event: Json) -> None:
        line = json.dumps(event, default=as_json, skipkeys=True)
        for output in outputs:
            output.flush()
        print(line, file=events, flush=True)

    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    try:
        shell = new_shell(send)
    except ModuleNotFoundError:
        runs.readline()
        send(exception("ModuleNotFoundError", NO_IPYTHON))
        send({"type": "done"})
        return
    # Only now, so that a file such as random.py in the context's folder cannot break the kernel.
    sys.path[0] = ""
    for line in runs:
        run = json.loads(line)
        try:
            with during_run(run["variables"]):
                shell.run_cell(run["code"], store_history=True)
        except BaseException as error:
            send(exception(type(error).__name__, str(error), traceback.format_exc()))
        send({"type": "done"})
