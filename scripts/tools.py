"""Installs pinned tools inside the checkout: `tools.py TOOLSET...`.

Each toolset is a conda-forge environment in .dev/tools/NAME, with its programs linked into .dev/tools/bin. This file
runs on the machine's own Python, 3.9 or later, and needs only pip from it. Nothing is written outside .dev/.
"""

from __future__ import annotations

import asyncio
import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEV = ROOT / ".dev"
TOOLS = DEV / "tools"
CACHE = DEV / "cache"

# The last release that runs on Python 3.9. scripts/lint-requirements.txt repeats it, for mypy.
RATTLER = "py-rattler==0.25.0"
PYTHON = ("python==3.12.15", "pip")
# Every minor version that the project supports, oldest first. The README and the chart name the oldest.
KUBERNETES = ("1.32.3", "1.33.4", "1.34.3")


@dataclass(frozen=True)
class Toolset:
    """Tools that are needed together."""

    packages: tuple[str, ...]
    """From conda-forge."""
    programs: tuple[str, ...] = ()
    """What to link into .dev/tools/bin."""
    requirements: str | None = None
    """A file for pip to install, which needs PYTHON among the packages."""
    precompiled: bool = field(default=True, repr=False)
    """Whether pip compiles every module, which is wasted on a large framework of which tests import a part."""


TOOLSETS = {
    "cluster": Toolset(
        packages=("etcd==3.4.16", f"kubernetes-server=={KUBERNETES[-1]}", f"kubernetes-client=={KUBERNETES[-1]}"),
        programs=("etcd", "kube-apiserver", "kube-controller-manager", "kubectl"),
    ),
    # The servers of one version, for `--kubernetes VERSION`. They run with the etcd and the kubectl of "cluster".
    **{f"kubernetes-{version}": Toolset(packages=(f"kubernetes-server=={version}",)) for version in KUBERNETES},
    # Argo CD embeds Lua 5.1.
    "gitops": Toolset(
        packages=("flux==2.8.8", "kustomize==5.8.1", "lua==5.1.5"),
        programs=("flux", "kustomize", "lua"),
    ),
    "monitoring": Toolset(packages=("prometheus==2.34.0",), programs=("prometheus",)),
    # The object store that outputs go to.
    "store": Toolset(packages=("minio-server==2025.01.20.14.49.07",), programs=("minio",)),
    "helm": Toolset(packages=("kubernetes-helm==4.2.0",), programs=("helm",)),
    # For the plugin's completion.
    "shells": Toolset(packages=("zsh==5.9", "fish==4.6.0"), programs=("zsh", "fish")),
    "actions": Toolset(packages=("actionlint==1.7.12",), programs=("actionlint",)),
    "sdk": Toolset(packages=PYTHON, requirements="tests/sdk/requirements.txt"),
    "adapters": Toolset(packages=PYTHON, requirements="tests/adapters/requirements.txt", precompiled=False),
    # E2B's SDKs, and the frameworks that use them: the newest, and those that the OpenAI Agents SDK pins.
    # The sandboxes of their tests get the first as their Python, and its Node as theirs.
    "e2b": Toolset(packages=(*PYTHON, "nodejs==22.22.3"), requirements="tests/e2b/newest.txt", precompiled=False),
    "e2b-pinned": Toolset(packages=PYTHON, requirements="tests/e2b/pinned.txt", precompiled=False),
    # For tests/sdk. A curl before 7.78 does not know that *.localhost is loopback.
    "callers": Toolset(packages=("nodejs==22.22.3", "curl==8.23.0")),
    # What the emulator makes sandboxes from. They get this Python, with a Jupyter kernel for the SDK's run_code.
    "guest": Toolset(
        packages=(*PYTHON, "bubblewrap==0.11.1"),
        programs=("bwrap",),
        requirements="scripts/guest-requirements.txt",
    ),
    # What tests/node makes the agents' image from.
    "agent": Toolset(packages=PYTHON, requirements="examples/agents/requirements.txt"),
    # The ingress proxy of tests/node, and what drives Debian's Chromium there.
    "browser": Toolset(packages=(*PYTHON, "traefik==3.7.1"), requirements="tests/node/browser-requirements.txt"),
    # The official MCP client.
    "mcp": Toolset(packages=PYTHON, requirements="tests/mcp/requirements.txt", precompiled=False),
    # The operator that the benchmark compares with.
    "peer": Toolset(packages=PYTHON, requirements="tests/peer/requirements.txt"),
    "lint": Toolset(
        packages=(*PYTHON, "shellcheck==0.11.0"),
        programs=("shellcheck", "ruff"),
        requirements="scripts/lint-requirements.txt",
    ),
}


class InstallError(Exception):
    """A failure whose message says what to do."""


def pip_install(pip: list[str], *arguments: str) -> None:
    """Runs `pip install`, whatever the user's pip is set to prefer about virtual environments and home folders."""
    environment = {**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    options = ["--quiet", "--disable-pip-version-check", "--no-warn-script-location", "--cache-dir", str(CACHE / "pip")]
    if subprocess.run([*pip, "install", *options, *arguments], env=environment, check=False).returncode != 0:
        raise InstallError(f"pip could not install {arguments[-1]}: check that it can reach PyPI, then run this again")


def host_pip() -> list[str]:
    """The command that runs pip for this Python: its own, or the one that it carries for new virtual environments."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    folders = (Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), Path("/usr/share/python-wheels"))
    for folder in folders:
        for wheel in folder.glob("pip-*.whl"):
            return [sys.executable, str(wheel / "pip")]
    raise InstallError(
        f"{sys.executable} has no pip: install the package python3-pip, or name another Python in PYTHON"
    )


def load_rattler() -> None:
    """Makes `rattler`, the conda installer, importable."""
    home = DEV / "bootstrap" / f"{RATTLER}-{sys.implementation.cache_tag}"
    if not home.exists():
        partial = home.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        pip_install(host_pip(), "--only-binary", ":all:", "--target", str(partial), RATTLER)
        partial.rename(home)
    sys.path.insert(0, str(home))


async def conda_install(packages: tuple[str, ...], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=CACHE / "packages", show_progress=sys.stderr.isatty())


def ensure(name: str, toolset: Toolset) -> None:
    """Installs a toolset afresh, unless the same pins were installed to the end in the same place."""
    prefix = TOOLS / name
    stamp = prefix / "installed"
    pins = (ROOT / toolset.requirements).read_text() if toolset.requirements else ""
    wanted = f"{prefix}\n{toolset}\n{pins}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"==> Installing {', '.join(toolset.packages)} in {prefix.relative_to(ROOT)}", file=sys.stderr)
        load_rattler()
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            asyncio.run(conda_install(toolset.packages, prefix))
        except Exception as error:  # rattler's errors share no other base class.
            raise InstallError(f"cannot install from conda-forge; check the network and free space: {error}") from error
        if toolset.requirements:
            pip = [str(prefix / "bin/python"), "-I", "-m", "pip"]
            bytecode = "--compile" if toolset.precompiled else "--no-compile"
            pip_install(pip, bytecode, "-r", str(ROOT / toolset.requirements))
        stamp.write_text(wanted)

    for program in toolset.programs:
        link = TOOLS / "bin" / program
        if not link.is_symlink():
            link.symlink_to(Path("..", name, "bin", program))


def main(names: list[str]) -> None:
    if sys.platform != "linux":
        raise InstallError("the control plane runs only on Linux: use a Linux machine, container or virtual machine")
    if not names or not set(names) <= TOOLSETS.keys():
        raise InstallError(f"name one or more of these toolsets: {', '.join(TOOLSETS)}")
    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    with (DEV / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("==> Waiting for another ./dev to finish installing", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        for name in names:
            ensure(name, TOOLSETS[name])


def exit_status() -> int:
    try:
        main(sys.argv[1:])
    except (InstallError, OSError) as error:
        print(f"dev: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    status = exit_status()
    sys.stdout.flush()
    sys.stderr.flush()
    # rattler's threads may still call into Python, which aborts the process if the interpreter is shutting down.
    os._exit(status)
