"""Files and watches, with the newest SDK and with the pinned one."""

import io
import random
from datetime import UTC, datetime

import httpx
import pytest
from e2b import FileNotFoundException, FilesystemEventType, FileType, InvalidArgumentException


def test_text_and_bytes_come_back_as_they_were_under_any_name(sandbox):
    for name, content in [
        ("empty", b""),
        ("a b/é&c=%2F#?'$(x)'.bin", bytes(range(256))),
        ("-rf", b"\xef\xbb\xbfa\r\n"),
    ]:
        assert sandbox.files.write(name, content).path == f"/home/user/{name}"
        assert sandbox.files.read(name, format="bytes") == content
    assert sandbox.files.write("~/note", "é", user="root").path == "/root/note"
    assert sandbox.files.read("note", user="root") == "é"
    assert len(sandbox.files.read("/proc/sys/kernel/random/boot_id")) == 37


def test_several_files_go_in_one_call(sandbox):
    files = {"many/a.txt": "1", 'many/deep/"b"\\c.txt': "2"}
    written = sandbox.files.write_files([{"path": path, "data": data} for path, data in files.items()])
    assert {info.path.removeprefix("/home/user/"): sandbox.files.read(info.path) for info in written} == files


def test_a_file_beyond_lizards_limit_is_streamed_both_ways(sandbox):
    content = random.Random(1).randbytes(16 << 20)
    sandbox.files.write("large", io.BytesIO(content), request_timeout=300)
    assert b"".join(sandbox.files.read("large", format="stream", request_timeout=300)) == content
    sandbox.files.write("large", "ab" * 100_000, gzip=True)
    assert sandbox.files.read("large", gzip=True) == "ab" * 100_000


def test_entries_are_made_listed_moved_and_removed(sandbox):
    files = sandbox.files
    assert files.make_dir("tree/b/c") and not files.make_dir("tree/b")
    files.write("tree/a", "four", metadata={"author": "ada"})
    sandbox.commands.run("chmod 640 tree/a; ln -s a tree/link; touch tree/b/$'\\xff'")
    files.write("tree/a", "fives", metadata={"editor": "bo"})
    listed = [entry.path.removeprefix("/home/user/tree/") for entry in files.list("tree", depth=2)]
    assert listed == ["a", "b", "b/c", "b/?", "link"]
    assert files.get_info("tree/link").symlink_target == "/home/user/tree/a"

    moved = files.rename("tree/a", "/workspace/new/a")
    assert (moved.type, moved.size, moved.mode, moved.permissions) == (FileType.FILE, 5, 0o640, "-rw-r-----")
    assert abs(datetime.now(UTC) - moved.modified_time.replace(tzinfo=UTC)).days == 0
    assert files.rename("/workspace/new/a", "/workspace/b").path == "/workspace/b"
    assert files.write("tagged", "", metadata={"author": "ada"}).metadata == {"author": "ada"}
    assert not files.write("tagged", "").metadata
    files.remove("tree")
    files.remove("tree")
    assert not files.exists("tree/b") and files.exists("/workspace/b")


def test_each_mistake_has_its_exception(sandbox):
    files = sandbox.files
    files.write("plain", "")
    for call in (files.read, files.get_info, files.list, files.watch_dir, lambda path: files.rename(path, "other")):
        with pytest.raises(FileNotFoundException):
            call("absent")
    for call, path, words in [
        (files.read, "/tmp", "is a directory"),
        (files.read, "/dev/zero", "not a regular file"),
        (files.list, "plain", "not a directory"),
        (files.make_dir, "plain", "not a directory"),
        (files.remove, "", "name what to remove"),
        (lambda path: files.write(path, ""), "/tmp", "is a directory"),
    ]:
        with pytest.raises(InvalidArgumentException, match=words):
            call(path)


def test_a_watcher_collects_changes_in_new_folders_too(sandbox):
    sandbox.files.make_dir("watched")
    watcher = sandbox.files.watch_dir("watched", recursive=True)
    sandbox.files.write("watched/new/a", "1")
    assert (FilesystemEventType.CREATE, "new/a") in [(event.type, event.name) for event in watcher.get_new_events()]
    sandbox.commands.run("cd watched/new; echo >>a; chmod 600 a; mv a b; rm b")
    seen = [f"{event.type.value} {event.name}" for event in watcher.get_new_events()]
    assert seen == ["write new/a", "chmod new/a", "rename new/a", "create new/b", "remove new/b"]
    watcher.stop()


def test_a_signed_url_opens_its_one_file_until_it_expires(sandbox):
    assert httpx.post(sandbox.upload_url("signed"), files={"file": b"by URL"}, timeout=60).is_success
    url = sandbox.download_url("signed", use_signature_expiration=600)
    assert httpx.get(url, timeout=60).text == "by URL"
    for refused in (
        httpx.get(url.replace("path=signed", "path=plain"), timeout=60),
        httpx.post(url, content=b"other", timeout=60),
        httpx.get(sandbox.download_url("signed", use_signature_expiration=-10), timeout=60),
    ):
        assert (refused.status_code, "signature" in refused.json()["message"]) == (401, True)
