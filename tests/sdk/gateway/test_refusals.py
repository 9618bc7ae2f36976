"""The exception that either line of the official SDK raises for each refusal of the gateway."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import lizard
import pytest
from lizard import (
    AuthenticationError,
    ConflictError,
    LimitExceededError,
    LizardError,
    NotFoundError,
    PaymentRequiredError,
    Sandbox,
)


@contextmanager
def refused(error: type[LizardError], status: int, words: str, code: str | None = None) -> Iterator[None]:
    """Exactly this class: every other is a LizardError too."""
    with pytest.raises(LizardError, match=words) as refusal:
        yield
    assert (refusal.type, refusal.value.status_code, refusal.value.code) == (error, status, code)


def test_a_caller_without_a_token_or_a_right_is_refused(client):
    gateway = os.environ["TEST_GATEWAY_URL"]
    with refused(AuthenticationError, 401, "token"):
        Sandbox.list(api_url=gateway, api_key="liz_not_a_token")
    with refused(AuthenticationError, 403, "list"):
        Sandbox.list(api_url=gateway, api_key=os.environ["TEST_POWERLESS_TOKEN"])
    with refused(AuthenticationError, 403, "gateway"):
        client.whoami()


def test_a_bad_create_is_refused(client, project):
    with refused(LizardError, 400, "interpreter"):
        client.create("nonesuch")
    with refused(LizardError, 400, "nano", "SANDBOX_SIZE_NOT_ALLOWED"):
        client.create("interpreter", size="nano")
    with refused(AuthenticationError, 403, "lizardToken"):
        Sandbox.create(project_id=project, lizard_token="liz_mine")
    with refused(NotFoundError, 404, "no volume absent"):
        client.create(volume_name="absent")
    with refused(NotFoundError, 404, "no snapshot absent"):
        Sandbox.restore("absent")
    assert client.list() == []


def test_a_call_that_a_sandbox_cannot_take_is_refused(emulator, client):
    sandbox = client.create()
    with refused(LizardError, 400, "timeoutMs"):
        sandbox.set_timeout(0)
    with refused(LizardError, 400, "count"):
        sandbox.fork(count=101)
    sandbox.process.exec_("head -c 16777216 /dev/zero >/tmp/large")
    with refused(LizardError, 413, "15 MiB"):
        sandbox.fs.read_bytes("/tmp/large")
    emulator.fault(action={"reply": {"status": 504, "body": '{"error": "too slow"}'}}, operations=["Exec"], times=1)
    with refused(lizard.TimeoutError, 504, "too slow"):
        sandbox.process.exec_("true")
    sandbox.pause()
    with refused(ConflictError, 409, "paused"):
        sandbox.process.exec_("true", on_stdout=print)
    sandbox.kill()
    with refused(NotFoundError, 404, sandbox.sandbox_id):
        sandbox.process.exec_("true")


def test_a_call_that_a_volume_cannot_take_is_refused(client):
    with refused(LizardError, 400, "sizeGb", "invalid_volume_size"):
        client.volumes.create("data", size_gb=0)
    client.volumes.create("data")
    with refused(ConflictError, 409, "already exists"):
        client.volumes.create("data")
    with client.create(volume_name="data"):
        with refused(ConflictError, 409, "already attached"):
            client.create(volume_name="data")
        with refused(ConflictError, 409, "attached"):
            client.volumes.delete("data")


@pytest.mark.parametrize(
    ("size", "code"), [(4, "volume_shrink_unsupported"), (0, "invalid_volume_size"), (51, "volume_too_large")]
)
def test_a_bad_resize_has_lizards_code(client, size, code):
    client.volumes.create("data")
    with refused(LizardError, 400, "GB|sizeGb", code):
        client.volumes.resize("data", size)
    assert [volume.size_gb for volume in client.volumes.list()] == [5]


def test_what_the_plan_forbids_has_lizards_code(emulator, client):
    emulator.configure(plan="trial")
    with refused(AuthenticationError, 403, "trial", "TRIAL_SANDBOX_SIZE"):
        client.create(size="medium")


def test_a_full_quota_is_a_limit(emulator, client):
    emulator.configure(plan="pro")
    sleeper = client.create(size="big")
    sleeper.pause()
    client.create(size="big")
    client.create(size="big")
    with refused(LimitExceededError, 429, "40 vCPU", "SANDBOX_LIMIT_REACHED"):
        sleeper.resume()


def test_an_unpaid_account_is_sent_to_the_right_page(emulator, client):
    emulator.configure(paymentRequired="past_due")
    with pytest.raises(PaymentRequiredError, match="Pay the open invoice") as refusal:
        client.create()
    assert (refusal.value.code, refusal.value.url) == ("UNPAID_INVOICE", "https://lizard.example/billing/invoice")
