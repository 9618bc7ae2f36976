//! What the host has to offer: bubblewrap, busybox, Python, and room for files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::SYSTEM_PATH;
use super::scratch::Scratch;
use super::{Error, Result, blocking, complaint};

/// The flags that give a boot namespaces of its own, with the host's user as their root.
pub(super) const NAMESPACES: [&str; 9] =
    ["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--uid", "0", "--gid", "0"];

/// The programs from which sandboxes are made. The default looks for each in its usual place.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Tools {
    /// The program that isolates sandboxes; without one, nothing runs in them [default: bwrap on PATH]
    #[arg(long, env = "LIZARD_EMULATOR_BUBBLEWRAP", value_name = "FILE", value_parser = program)]
    pub bubblewrap: Option<PathBuf>,
    /// The shell and tools of the template base; without one, it has the host's [default: busybox on PATH]
    #[arg(long, env = "LIZARD_EMULATOR_BUSYBOX", value_name = "FILE", value_parser = program)]
    pub busybox: Option<PathBuf>,
    /// The installation whose bin/python3 sandboxes get; they can read all of it [default: /usr or /usr/local]
    #[arg(long, env = "LIZARD_EMULATOR_PYTHON", value_name = "PREFIX", value_parser = python_prefix)]
    pub python: Option<PathBuf>,
}

fn program(text: &str) -> Result<PathBuf, &'static str> {
    Path::new(text).canonicalize().ok().filter(|path| path.is_file()).ok_or("there is no such file")
}

fn python_prefix(text: &str) -> Result<PathBuf, &'static str> {
    let prefix = Path::new(text).canonicalize().ok().filter(|prefix| has_python(prefix));
    prefix.ok_or("name a directory that holds bin/python3 itself, as a virtual environment does not")
}

/// A link that leads out of the prefix would dangle in a guest.
fn has_python(prefix: &Path) -> bool {
    prefix.join("bin/python3").canonicalize().is_ok_and(|python| python.starts_with(prefix))
}

fn on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| SYSTEM_PATH.into());
    std::env::split_paths(&path).find_map(|directory| directory.join(name).canonicalize().ok())
}

pub struct Host {
    tools: Tools,
    toolset: OnceCell<Arc<Toolset>>,
}

/// The tools, found and tried.
pub(super) struct Toolset {
    pub bubblewrap: PathBuf,
    pub busybox: Option<Busybox>,
    pub python: Option<PathBuf>,
    pub scratch: Scratch,
}

pub(super) struct Busybox {
    pub path: PathBuf,
    pub applets: Vec<String>,
}

impl Host {
    pub fn new(tools: Tools) -> Self {
        Self { tools, toolset: OnceCell::new() }
    }

    /// A failure is not remembered, so installing what was missing needs no restart.
    pub(super) async fn toolset(&self) -> Result<&Arc<Toolset>> {
        let assemble = || {
            let tools = self.tools.clone();
            blocking(move || Toolset::assemble(tools).map(Arc::new).map_err(Error::Unavailable))
        };
        self.toolset.get_or_try_init(assemble).await
    }

    /// Removes every file, and waits until they are gone.
    pub fn clean_up(&self) {
        if let Some(toolset) = self.toolset.get() {
            toolset.scratch.remove();
        }
    }
}

impl Toolset {
    fn assemble(tools: Tools) -> Result<Self, String> {
        let bubblewrap = (tools.bubblewrap.or_else(|| on_path("bwrap")))
            .ok_or("bubblewrap is missing: put bwrap on PATH, or name it with --bubblewrap")?;
        let trial = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"];
        output(Command::new(&bubblewrap).args(NAMESPACES).args(trial))
            .map_err(|cause| format!("{cause} (bubblewrap needs the right to make user namespaces)"))?;

        let busybox = tools.busybox.or_else(|| on_path("busybox")).map(Busybox::at).transpose()?;
        if busybox.is_none() {
            tracing::warn!("found no busybox, so the template base has the host's shell and tools");
        }
        let system_python = || ["/usr", "/usr/local"].map(PathBuf::from).into_iter().find(|prefix| has_python(prefix));
        let scratch = Scratch::new().map_err(|error| format!("cannot keep files in TMPDIR: {error}"))?;
        Ok(Self { bubblewrap, busybox, python: tools.python.or_else(system_python), scratch })
    }
}

impl Busybox {
    fn at(path: PathBuf) -> Result<Self, String> {
        let applets = output(Command::new(&path).arg("--list"))?.lines().map(Into::into).collect();
        Ok(Self { path, applets })
    }
}

fn output(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    match command.env_clear().stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(output) => Err(format!("{program} failed with {}: {}", output.status, complaint(&output.stderr))),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}
