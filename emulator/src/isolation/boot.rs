//! A running guest: a set of namespaces, held open by their first process.
//!
//! When that process ends the kernel kills all the others. It ends with its input, a pipe that only we hold open, so
//! no guest outlives the emulator.

use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{oneshot, watch};

use super::command_table::Commands;
use super::host::{NAMESPACES, Toolset};
use super::scratch::Folder;
use super::{Error, Result, blocking, complaint, enter, layout};

/// Opens the descriptors for bubblewrap: 3 for the id of the first process, and 4 with the id of the boot.
const LAUNCH: &str = "exec \"$@\" 3>&1 4<<END\n$BOOT_ID\nEND";

/// While it waits for its child, a shell reaps orphans too. A guest can kill the child, but not the first process.
const INIT: &str = "echo ready; exec >/dev/null 2>&1; until (read -r _; exit 0); do :; done";

pub struct Boot {
    /// A pidfd of the first process.
    pub(super) init: Arc<OwnedFd>,
    /// The root directory as the guest sees it, mounts included.
    pub(super) root: OwnedFd,
    pub(super) commands: Commands,
    killed: AtomicBool,
    /// Never sent on: its sender is dropped once every process has ended.
    alive: watch::Receiver<()>,
    _lifeline: Option<ChildStdin>,
}

impl Boot {
    pub(super) async fn start(
        toolset: &Toolset,
        template: &str,
        root: Arc<Folder>,
        workspace: Arc<Folder>,
    ) -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCH, "launch"]).arg(&toolset.bubblewrap).args(NAMESPACES);
        layout::mount(&mut command, toolset, template, root.path(), workspace.path());
        command
            .args(["--perms", "0444", "--ro-bind-data", "4", "/proc/sys/kernel/random/boot_id", "--info-fd", "3"])
            .args(["--as-pid-1", "--die-with-parent", "--new-session", "--clearenv", "--cap-drop", "ALL"])
            .args(["--chdir", "/", "/bin/sh", "-c", INIT, "init"])
            .env_clear()
            .env("BOOT_ID", random_uuid())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());

        // --die-with-parent means the parent thread, so each boot has one that lasts as long as it does.
        let (started, boot) = oneshot::channel();
        std::thread::Builder::new().name("boot".into()).spawn(move || {
            let _in_use = (root, workspace);
            supervise(command, started);
        })?;
        boot.await.map_err(io::Error::other)?
    }

    fn attach(bubblewrap: &mut Child, alive: watch::Receiver<()>) -> Option<Self> {
        let lines = BufReader::new(bubblewrap.stdout.take()?).lines().map_while(Result::ok);
        let info: String = lines.take_while(|line| line != "ready").collect();
        let pid = serde_json::from_str::<serde_json::Value>(&info).ok()?["child-pid"].as_i64()?;
        let init = pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        let root = rustix::fs::open(format!("/proc/{pid}/root"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let (commands, killed) = Default::default();
        Some(Self { init: Arc::new(init), root, commands, killed, alive, _lifeline: bubblewrap.stdin.take() })
    }

    pub(super) fn kill(&self) {
        self.killed.store(true, Ordering::SeqCst);
        // It fails only if the process has ended.
        let _ = pidfd_send_signal(&self.init, Signal::KILL);
    }

    pub(super) fn is_over(&self) -> bool {
        self.killed.load(Ordering::SeqCst) || self.alive.has_changed().is_err()
    }

    /// Waits until every process has ended.
    pub(super) async fn gone(&self) {
        let _closed = self.alive.clone().changed().await;
    }

    /// Puts a failure down to the end of the boot, if it has ended.
    pub(super) fn blame(&self, error: impl Into<Error>) -> Error {
        if self.is_over() { Error::Stopped } else { error.into() }
    }

    /// Connects to a port on the guest's loopback, if anything listens there.
    pub async fn connect(&self, port: u16) -> Result<Option<TcpStream>> {
        let init = self.init.clone();
        let socket = blocking(move || Ok(enter::socket(&init)?)).await.map_err(|error| self.blame(error))?;
        Ok(TcpSocket::from_std_stream(socket.into()).connect(([127, 0, 0, 1], port).into()).await.ok())
    }
}

/// Runs bubblewrap to its end, and on the way hands over the boot or the reason why there is none.
fn supervise(mut command: Command, started: oneshot::Sender<Result<Boot>>) {
    let mut bubblewrap = match command.spawn() {
        Ok(child) => child,
        Err(error) => return drop(started.send(Err(error.into()))),
    };
    let (_running, alive) = watch::channel(());
    if let Some(boot) = Boot::attach(&mut bubblewrap, alive) {
        drop(started.send(Ok(boot)));
        drop(bubblewrap.wait());
    } else {
        let said = bubblewrap.wait_with_output().map(|output| complaint(&output.stderr));
        let cause = said.unwrap_or_else(|error| error.to_string());
        drop(started.send(Err(io::Error::other(format!("the sandbox did not boot: {cause}")).into())));
    }
}

fn random_uuid() -> String {
    let group = |length| std::iter::repeat_with(|| fastrand::digit(16)).take(length).collect::<String>();
    [8, 4, 4, 4, 12].map(group).join("-")
}
