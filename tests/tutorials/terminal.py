"""A reader's terminal: one bash, whose variables and functions last from one block of commands to the next."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

PATIENCE_S = 180


class Terminal:
    def __init__(self, cwd: Path, environment: dict[str, str], scratch: Path):
        self._script, self._output = scratch / "commands.sh", scratch / "output"
        self._bash = subprocess.Popen(
            ["bash", "--noprofile", "--norc", "-o", "pipefail"],
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self, commands: str) -> tuple[int, str]:
        """The exit code of the last command that failed, or else 0, and what was printed on both streams."""
        self._script.write_text(f"trap '_code=$?' ERR\n{commands}trap - ERR\n")
        self._bash.stdin.write(f"_code=0; . '{self._script}' </dev/null >'{self._output}' 2>&1")
        # A syntax error fails the script as a whole, and no command in it.
        self._bash.stdin.write("; echo $(($? ? $? : _code))\n")
        self._bash.stdin.flush()
        has_ended = select.select([self._bash.stdout], [], [], PATIENCE_S)[0]
        code = self._bash.stdout.readline() if has_ended else ""
        printed = self._output.read_text(errors="replace")
        assert code, f"these commands did not end, or ended the shell:\n{commands}\nThey printed:\n{printed}"
        return int(code), printed

    def run_until(self, commands: str, is_done) -> tuple[int, str]:
        """Repeats the commands until `is_done` accepts what they print, or the time is up."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            code, printed = self.run(commands)
            if is_done(printed) or time.monotonic() > deadline:
                return code, printed
            time.sleep(0.2)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()
