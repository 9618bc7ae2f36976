"""What the tests of E2B's SDKs share. The environment names a sidecar, and the emulator behind its gateway."""

import os
from collections.abc import Generator, Iterator
from typing import Any
from urllib.parse import urlsplit

import httpx
import offline  # noqa: F401
import pytest
from e2b import Sandbox

for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
    assert urlsplit(os.environ.get(name, "")).hostname == "127.0.0.1", f"without {name} the SDK would call E2B"
# The newest SDK connects from Rust, unseen by `offline`. For any other host it gets a proxy that is not there.
os.environ.update(http_proxy="http://127.0.0.1:1", https_proxy="http://127.0.0.1:1", no_proxy="127.0.0.1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, Any, Any]:
    """LangChain's suite skips what it finds missing. Here that fails."""
    try:
        return (yield)
    except pytest.skip.Exception as skip:
        pytest.fail(f"skipped: {skip}")


@pytest.fixture(scope="module", autouse=True)
def nothing_left() -> Iterator[None]:
    yield
    for info in Sandbox.list().next_items():
        Sandbox.kill(info.sandbox_id)


@pytest.fixture(scope="module")
def sandbox() -> Sandbox:
    return Sandbox.create(timeout=1800, envs={"FROM_CREATE": "a 'b' $c"})


@pytest.fixture
def emulator() -> Iterator[httpx.Client]:
    """Its control API. What a test has changed through that is undone."""
    url, key = os.environ["TEST_EMULATOR_URL"], os.environ["TEST_EMULATOR_KEY"]
    hooks = {"response": [httpx.Response.raise_for_status]}
    with httpx.Client(base_url=f"{url}/_emulator", headers={"X-API-Key": key}, event_hooks=hooks, timeout=60) as http:
        settings = http.get("settings").json()
        yield http
        http.delete("faults")
        http.patch("settings", json=settings)


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"
