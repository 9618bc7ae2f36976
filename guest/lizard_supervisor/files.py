"""Files and folders. These run as root, and give what they make to the user that the request names."""

from __future__ import annotations

import base64
import contextlib
import errno
import grp
import os
import pwd
import shutil
import stat
import tempfile
import time
from typing import IO

from .common import Failure, Json, account, resolve
from .reply import Reply

CHUNK = 768 << 10
# Where E2B keeps a file's metadata, so that programs which set it themselves go on working.
ATTRIBUTE_PREFIX = "user.e2b."
LONGEST_STAGING_PAUSE_SECONDS = 300

# The beginnings of large files, each with the time of its last piece. They have no name on the disk, so an upload that
# breaks off leaves nothing, and the file that it was to replace stays whole.
staged: dict[str, tuple[IO[bytes], float]] = {}


def describe(path: str) -> Json:
    """A link has the kind and the mode of what it leads to."""
    own = target = os.lstat(path)
    is_link = stat.S_ISLNK(own.st_mode)
    if is_link:
        with contextlib.suppress(OSError):
            target = os.stat(path)
    kind = {stat.S_IFDIR: "folder", stat.S_IFLNK: "broken_link"}.get(stat.S_IFMT(target.st_mode), "file")
    owner, group = str(own.st_uid), str(own.st_gid)
    with contextlib.suppress(KeyError):
        owner = pwd.getpwuid(own.st_uid).pw_name
    with contextlib.suppress(KeyError):
        group = grp.getgrgid(own.st_gid).gr_name
    return {
        "name": os.path.basename(path) or path,
        "path": path,
        "kind": kind,
        "size": own.st_size,
        "mode": target.st_mode & 0o777,
        "permissions": stat.filemode(own.st_mode),
        "owner": owner,
        "group": group,
        "modified": divmod(own.st_mtime_ns, 10**9),
        "link_target": os.path.realpath(path) if is_link else None,
        "metadata": read_metadata(path),
    }


def read_metadata(path: str) -> dict[str, str]:
    try:
        names = [name for name in os.listxattr(path) if name.startswith(ATTRIBUTE_PREFIX)]
        return {name[len(ATTRIBUTE_PREFIX) :]: os.getxattr(path, name).decode(errors="replace") for name in names}
    except OSError:
        return {}


def send_entry(reply: Reply, path: str) -> None:
    reply.send({"type": "entry", **describe(path)})


def give(path: str, user: str) -> None:
    owner = account(user)
    try:
        os.chown(path, owner.pw_uid, owner.pw_gid)
    except OSError as error:
        # Some file systems, and the emulator, have only one owner.
        if error.errno not in (errno.EINVAL, errno.EPERM, errno.ENOTSUP):
            raise


def make_folders(path: str, user: str) -> None:
    if os.path.isdir(path):
        return
    make_folders(os.path.dirname(path), user)
    try:
        os.mkdir(path)
    except FileExistsError:
        if not os.path.isdir(path):
            raise Failure("invalid", f"path already exists but it is not a directory: {path}") from None
    give(path, user)


def existing_folder(request: Json) -> str:
    path = resolve(request["path"], request["user"])
    if not stat.S_ISDIR(os.stat(path).st_mode):
        raise Failure("invalid", f"path is not a directory: {path}")
    return path


def stat_one(request: Json, reply: Reply) -> None:
    send_entry(reply, resolve(request["path"], request["user"]))


def list_folder(request: Json, reply: Reply) -> None:
    def send_all_in(folder: str, depth: int) -> None:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if reply.is_abandoned:
                return
            # It may have gone since it was listed.
            with contextlib.suppress(FileNotFoundError):
                send_entry(reply, entry.path)
                if depth > 1 and entry.is_dir(follow_symlinks=False):
                    send_all_in(entry.path, depth - 1)

    send_all_in(existing_folder(request), request["depth"])


def make_folder(request: Json, reply: Reply) -> None:
    path = resolve(request["path"], request["user"])
    if os.path.isdir(path):
        raise Failure("already_exists", f"directory already exists: {path}")
    make_folders(path, request["user"])
    send_entry(reply, path)


def move(request: Json, reply: Reply) -> None:
    source, destination = (resolve(request[end], request["user"]) for end in ("source", "destination"))
    os.lstat(source)
    make_folders(os.path.dirname(destination), request["user"])
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV or os.path.isdir(destination):
            raise
        # A volume is another file system. mv keeps the owners, which shutil would not.
        if os.spawnlp(os.P_WAIT, "mv", "mv", "-f", source, destination) != 0:
            raise Failure("other", f"cannot move {source} to another file system") from None
    send_entry(reply, destination)


def remove(request: Json, reply: Reply) -> None:
    if not request["path"]:
        raise Failure("invalid", "the path is empty, which would be the whole home folder: name what to remove")
    path = resolve(request["path"], request["user"])
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def ensure_regular(path: str) -> None:
    """A pipe or a device could hold a call for ever."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise Failure("invalid", f"path '{path}' is a directory")
    if not stat.S_ISREG(mode) and path != os.devnull:
        raise Failure("invalid", f"path '{path}' is not a regular file: use a command")


def read(request: Json, reply: Reply) -> None:
    path = resolve(request["path"], request["user"])
    ensure_regular(path)
    with open(path, "rb") as file:
        data, stated_size = file.read(CHUNK), os.fstat(file.fileno()).st_size
        # Files in /proc and /sys do not have the size that they state.
        if len(data) < CHUNK:
            left: int | None = len(data)
        else:
            left = stated_size if stated_size >= CHUNK else None
        reply.send({"type": "opened", "size": left})
        while data and not reply.is_abandoned:
            reply.send({"type": "content", "data": base64.b64encode(data).decode()})
            left = None if left is None else left - len(data)
            data = file.read(CHUNK if left is None else min(CHUNK, left))
        if left:
            raise Failure("other", f"{path} shrank while it was read: try again")


def take_staged(request: Json) -> IO[bytes] | None:
    if not request["offset"]:
        return None
    file, _ = staged.pop(request["upload"], (None, 0))
    if file is None or file.tell() != request["offset"]:
        raise Failure("other", "the upload was interrupted: write the file again")
    return file


def stage(request: Json, reply: Reply) -> None:
    file = take_staged(request) or tempfile.TemporaryFile(dir=".")  # noqa: SIM115
    file.write(base64.b64decode(request["data"]))
    staged[request["upload"]] = file, time.monotonic()


def expire_staged() -> None:
    for name, (_, last_piece) in list(staged.items()):
        if time.monotonic() - last_piece > LONGEST_STAGING_PAUSE_SECONDS:
            staged.pop(name, None)


def write(request: Json, reply: Reply) -> None:
    """Writes in place, so that a file keeps its mode and its links."""
    path, beginning = resolve(request["path"], request["user"]), take_staged(request)
    is_new = not os.path.exists(path)
    if is_new:
        make_folders(os.path.dirname(path), request["user"])
    else:
        ensure_regular(path)
    with open(path, "wb") as file:
        if is_new:
            give(path, request["user"])
        if beginning:
            beginning.seek(0)
            shutil.copyfileobj(beginning, file)
        file.write(base64.b64decode(request["data"]))
    for name in read_metadata(path):
        os.removexattr(path, ATTRIBUTE_PREFIX + name)
    for name, value in request["metadata"].items():
        os.setxattr(path, ATTRIBUTE_PREFIX + name, value.encode())
    send_entry(reply, path)
