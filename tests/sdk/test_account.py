"""Projects, regions, plans and errors, through the official SDK."""

import os

import httpx
import lizard
import pytest
from lizard import AuthenticationError, LimitExceededError, LizardError, NotFoundError, PaymentRequiredError, Sandbox


def test_projects_and_regions_are_listed(emulator, client, project):
    emulator.configure(closedRegions=["eu-west-lim-a"])
    assert client.projects.list() == [client.projects.get(project)]
    assert lizard.Lizard(project=project.upper()).project_id() == project
    regions = [(region.id, region.available, region.is_default) for region in client.regions.list()]
    assert regions == [("us-east-1", True, True), ("eu-west-lim-a", False, False)]


def test_a_wrong_key_project_or_url_is_refused():
    with pytest.raises(AuthenticationError, match="Unauthorized"):
        Sandbox.list(api_key="liz_wrong")
    with pytest.raises(NotFoundError, match="Project not found"):
        Sandbox.create(project_id="wrong")
    with pytest.raises(NotFoundError, match="404 Not Found"):
        Sandbox.list(api_url=os.environ["LIZARD_API_URL"] + "/")


@pytest.mark.parametrize(
    ("plan", "options", "error", "status", "code"),
    [
        ("pro", {"template": "interpreter", "size": "nano"}, LizardError, 400, "SANDBOX_SIZE_NOT_ALLOWED"),
        ("trial", {"size": "medium"}, AuthenticationError, 403, "TRIAL_SANDBOX_SIZE"),
        ("trial", {"size": "big"}, AuthenticationError, 403, "SANDBOX_SIZE_NOT_ALLOWED"),
        ("trial", {"region": "eu-west-lim-a"}, AuthenticationError, 403, "TRIAL_SANDBOX_REGION"),
        ("trial", {"timeout_ms": 3_600_001}, AuthenticationError, 403, "TRIAL_SANDBOX_LIFETIME"),
        ("trial", {}, AuthenticationError, 403, "TRIAL_SIZE_RUNNING"),
    ],
)
def test_a_refused_create_raises_the_documented_class(emulator, project, plan, options, error, status, code):
    emulator.configure(plan=plan)
    Sandbox.create(project_id=project)
    with pytest.raises(LizardError) as refusal:
        Sandbox.create(project_id=project, **options)
    assert (refusal.type, refusal.value.status_code, refusal.value.code) == (error, status, code)


def test_a_full_quota_comes_with_its_numbers(emulator, client):
    emulator.configure(plan="pro")
    client.create(size="big")
    client.create(size="big")
    with pytest.raises(LimitExceededError, match="40 vCPU at once") as refusal:
        client.create(size="big")
    error = refusal.value
    assert (error.code, error.unit, error.tier) == ("SANDBOX_LIMIT_REACHED", "vcpu", "pro")
    assert (error.limit, error.running, error.needed) == (40, 32, 16)
    assert client.platform.get("/api/sandboxes/limits")["runningVcpu"] == 32


def test_a_trial_that_starts_too_fast_is_told_when_to_return(emulator, client):
    emulator.configure(plan="trial")
    # Enough to meet the hourly limit, should a slow machine never meet that of a minute.
    with pytest.raises(LimitExceededError, match="Too many sandbox starts") as refusal:
        for _ in range(31):
            client.create().kill()
    assert refusal.value.code == "SANDBOX_RATE_LIMITED"
    assert refusal.value.retry_after_s >= 1


@pytest.mark.parametrize(
    ("status", "code", "words", "page"),
    [
        ("trial_available", "PAYMENT_REQUIRED", "Start a plan", "subscribe"),
        ("past_due", "UNPAID_INVOICE", "Pay the open invoice", "invoice"),
        ("frozen", "INSUFFICIENT_CREDITS", "Add credits", "credits"),
    ],
)
def test_an_unpaid_account_is_sent_to_the_right_page(emulator, client, status, code, words, page):
    emulator.configure(paymentRequired=status)
    with pytest.raises(PaymentRequiredError, match=words) as refusal:
        client.create()
    error = refusal.value
    assert (error.code, error.payment_status, error.url) == (code, status, f"https://lizard.example/billing/{page}")


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        ({"reply": {"status": 504, "body": "Gateway Timeout"}}, lizard.TimeoutError, "Gateway Timeout"),
        ("disconnect", httpx.RemoteProtocolError, "without sending a response"),
    ],
)
def test_a_create_that_fails_late_leaves_an_orphan(emulator, client, action, error, words):
    emulator.fault(action=action, when="afterEffect", operations=["CreateSandbox"])
    with pytest.raises(error, match=words):
        client.create()
    assert len(client.list()) == 1


def test_what_is_not_modelled_says_so(client):
    sandbox = client.create()
    for call in (
        sandbox.schedules,
        client.whoami,
        lambda: sandbox.fs.watch("/tmp"),
    ):
        with pytest.raises(LizardError, match="501: lizard-emulator does not model"):
            call()
