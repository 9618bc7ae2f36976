"""Types each tutorial into `./dev demo --keep`, and checks what it prints. LIZARD_DEMO_BIN names the demo's binary.

The tutorials mostly wait, so they all run at once on one demo, each with a terminal and a kubeconfig of its own.
"""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from terminal import PATIENCE_S, Terminal
from tutorial import is_shown, steps_of

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "docs" / "tutorials"
TUTORIALS = sorted(page.stem for page in FOLDER.glob("*.md") if page.name != "README.md")
# Nothing listens here. A command that misses its own URL fails, where it would otherwise call a hosted service.
NOWHERE = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def exports():
    """Starts the demo, and gives the lines that it tells its reader to paste."""
    binary = os.environ.get("LIZARD_DEMO_BIN")
    if not binary:
        pytest.fail("set LIZARD_DEMO_BIN to the demo binary, or run ./dev test", pytrace=False)
    demo = subprocess.run([binary, "--keep"], capture_output=True, text=True, timeout=2 * PATIENCE_S, check=False)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    keeper = int(re.search(r"^ +kill (\d+)$", demo.stdout, re.M)[1])
    yield "".join(re.findall(r"^ +export .*\n", demo.stdout, re.M))
    os.kill(keeper, signal.SIGTERM)


def follow(name, exports, home):
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": f"{ROOT}/.dev/tools/callers/bin:/usr/bin:/bin",
        "LIZARD_API_URL": NOWHERE,
        "HTTPS_PROXY": NOWHERE,
        "NO_PROXY": "127.0.0.1,localhost",
    }
    terminal = Terminal(ROOT, environment, home)
    try:
        assert terminal.run(f'{exports}cp "$KUBECONFIG" ~/kubeconfig\nexport KUBECONFIG=~/kubeconfig\n') == (0, "")
        for step in steps_of((FOLDER / f"{name}.md").read_text()):
            if not step.runs_on_the_demo:
                continue
            if step.may_repeat:
                code, printed = terminal.run_until(step.commands, partial(is_shown, shown=step.output))
            else:
                code, printed = terminal.run(step.commands)
            story = f"{name}.md:{step.line}:\n{step.commands}\nexited with {code}, and printed:\n{printed}"
            assert code == step.exit_code, story
            assert step.output is None or is_shown(printed, step.output), f"{story}\nThe page shows:\n{step.output}"
    finally:
        terminal.close()


@pytest.fixture(scope="module")
def readers(request, exports, tmp_path_factory):
    """Begins each tutorial that the filter has selected."""
    names = [item.callspec.params["name"] for item in request.session.items if "readers" in item.fixturenames]
    with ThreadPoolExecutor(len(names)) as pool:
        yield {name: pool.submit(follow, name, exports, tmp_path_factory.mktemp(name)) for name in names}


@pytest.mark.parametrize("name", TUTORIALS)
def test_the_tutorial_prints_what_it_shows(name, readers):
    readers[name].result()


def test_only_the_build_and_the_install_are_left_out():
    steps = {name: steps_of((FOLDER / f"{name}.md").read_text()) for name in TUTORIALS}
    assert [name for name in steps for step in steps[name] if not step.runs_on_the_demo] == ["production"] * 2
    assert all(any(step.output for step in steps[name]) for name in steps)


@pytest.mark.parametrize(
    ("printed", "shown", "agree"),
    [
        ("a   b\n\nc", "a b\nc\n", True),
        ("sb-1 Running\n", "sb-… Running\n", True),
        ("sb-1 Pending\n", "sb-… Running\n", False),
        ("a\nb\nc\n", "…\nc\n…\n", True),
        ("a\nwarning\n", "a\n", False),
        ("a\nb\n", "a…\n", False),
        ("142\n", "…\n42\n", False),
    ],
)
def test_output_may_differ_only_where_the_page_says_so(printed, shown, agree):
    assert is_shown(printed, shown) == agree


def test_a_failure_anywhere_in_a_block_counts(tmp_path):
    terminal = Terminal(tmp_path, {"PATH": "/usr/bin:/bin"}, tmp_path)
    try:
        assert terminal.run("word=kept\n(exit 3) | cat\necho on >&2\n") == (3, "on\n")
        assert terminal.run("echo $word\n") == (0, "kept\n")
        assert terminal.run("echo 'left open\n")[0] != 0
    finally:
        terminal.close()
