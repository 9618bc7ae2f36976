"""Installs the supervisor in a folder and starts it, unless one runs there: `install.py FOLDER [NAME TEXT]...`.

This file is not installed itself. It is given to Python as an argument, and so imports nothing of the package.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import stat
import subprocess
import sys

LAUNCH = "import sys; sys.path.insert(0, '.'); from lizard_supervisor.server import serve; serve(int(sys.argv[1]))"


def install(folder: str, files: dict[str, str]) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid():
        sys.exit(f"{folder} belongs to another user: remove it")
    os.chdir(folder)

    # Installers wait for each other on the folder's lock. The supervisor holds the file's for as long as it lives.
    fcntl.flock(os.open(".", os.O_RDONLY), fcntl.LOCK_EX)
    lock = os.open("lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return

    shutil.rmtree("lizard_supervisor", ignore_errors=True)
    for left_over in set(os.listdir()) - {"lock"}:
        os.remove(left_over)
    os.mkdir("lizard_supervisor")
    for name, text in files.items():
        with open(f"lizard_supervisor/{name}", "w") as file:
            file.write(text)

    # Python adds to its own environment, and commands are to get the sandbox's.
    with open("/proc/self/environ", "rb") as environ:
        variables = dict(entry.split(b"=", 1) for entry in environ.read().split(b"\0") if b"=" in entry)
    supervisor = subprocess.Popen(
        [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", LAUNCH, str(lock)],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[lock],
        start_new_session=True,
    )
    assert supervisor.stdout
    said = supervisor.stdout.read().decode(errors="replace").splitlines() or ["it ended at once"]
    if said[-1] != "ready":
        sys.exit(said[-1])


if __name__ == "__main__":
    try:
        install(sys.argv[1], dict(zip(sys.argv[2::2], sys.argv[3::2])))
    except OSError as error:
        sys.exit(str(error))
