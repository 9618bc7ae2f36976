//! Starting commands in a boot, reading what they print, and signalling them.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustix::fs::{Dir, Mode, OFlags, openat};
use rustix::process::{Signal, pidfd_send_signal};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Child;

use super::enter::Entrance;
use super::{Boot, Command, Error, MAX_COMMANDS, Result};

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub enum Ending {
    Exited(i32),
    TimedOut,
    /// The whole guest was stopped.
    Stopped,
}

pub(super) enum Wiring {
    /// Pipes for its output, and this for its input.
    Pipes(Stdio),
    Terminal(OwnedFd),
}

pub(super) struct Spawned {
    /// Its id in the guest.
    pub pid: i32,
    /// An error if the program is missing, or could not be executed.
    pub child: io::Result<Child>,
}

/// A command that has started.
pub struct Running {
    boot: Arc<Boot>,
    program: String,
    spawned: Spawned,
}

impl Boot {
    pub fn run(self: &Arc<Self>, command: Command) -> Result<Running> {
        // Held throughout, so that calls which arrive together cannot pass the limit.
        let mut commands = self.commands.lock();
        if commands.len() >= MAX_COMMANDS {
            return Err(Error::Busy);
        }
        let spawned = self.spawn(&command, Wiring::Pipes(Stdio::null()))?;
        let program = command.argv[0].clone();
        commands.insert(spawned.pid, (command, Timestamp::now()));
        Ok(Running { boot: self.clone(), program, spawned })
    }

    /// The id, command and start of each command that is running.
    pub fn running(&self) -> Vec<(i32, Command, Timestamp)> {
        self.commands.lock().iter().map(|(pid, (command, started))| (*pid, command.clone(), *started)).collect()
    }

    pub(super) fn spawn(&self, command: &Command, wiring: Wiring) -> Result<Spawned> {
        let Command { argv, envs, user, directory } = command;
        let (program, arguments) = argv.split_first().ok_or_else(|| Error::Refused("The command is empty".into()))?;
        if argv.iter().chain(envs.keys()).chain(envs.values()).any(|text| text.contains('\0')) {
            return Err(Error::Refused("A command and its variables cannot hold a NUL character".into()));
        }
        if let Some(name) = envs.keys().find(|name| name.is_empty() || name.contains('=')) {
            return Err(Error::Refused(format!("{name:?} cannot be the name of a variable")));
        }
        let no_directory = || self.blame(Error::Refused(format!("There is no directory {directory:?} to work in")));
        self.open(directory, OFlags::PATH | OFlags::DIRECTORY).map_err(|_| no_directory())?;

        let mut process = tokio::process::Command::new(program);
        process.args(arguments).env_clear();
        process.envs([("PATH", PATH), ("HOME", user.home()), ("USER", user.name()), ("LANG", "C.UTF-8")]).envs(envs);
        let has_terminal = matches!(wiring, Wiring::Terminal(_));
        match wiring {
            Wiring::Pipes(input) => process.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()),
            Wiring::Terminal(end) => process.stdin(end.try_clone()?).stdout(end.try_clone()?).stderr(end),
        };
        let (mut reported, report) = io::pipe()?;
        let directory = CString::new(directory.as_str()).map_err(|_| no_directory())?;
        Entrance { init: self.init.clone(), user: *user, directory, has_terminal, report }.apply(&mut process);
        let child = process.spawn();
        drop(process);

        let mut pid = [0; size_of::<i32>()];
        match (reported.read_exact(&mut pid), child) {
            (Ok(()), child) => Ok(Spawned { pid: i32::from_ne_bytes(pid), child }),
            (Err(error), Ok(_)) | (_, Err(error)) => {
                Err(self.blame(io::Error::other(format!("cannot enter the sandbox: {error}"))))
            }
        }
    }

    /// Signals a running command, the rest of its session, and all that descends from them.
    pub fn signal(&self, pid: i32, signal: Signal) -> Result<()> {
        if !self.commands.lock().contains_key(&pid) {
            return Err(Error::NotFound("Process"));
        }
        let all = self.processes().map_err(|error| self.blame(error))?;
        let mut tree = BTreeSet::new();
        while let Some(next) = all
            .iter()
            .find(|process| !tree.contains(&process.pid) && (process.session == pid || tree.contains(&process.parent)))
        {
            tree.insert(next.pid);
        }
        all.iter().filter(|process| tree.contains(&process.pid)).for_each(|process| process.signal(signal));
        Ok(())
    }

    /// Kills a command, but not what has detached itself from it.
    pub(super) fn kill_session(&self, leader: i32) {
        let all = self.processes().unwrap_or_default();
        all.iter().filter(|process| process.session == leader).for_each(|process| process.signal(Signal::KILL));
    }

    fn processes(&self) -> Result<Vec<Process>> {
        let proc = self.open("/proc", OFlags::DIRECTORY)?;
        let pids = Dir::read_from(&proc)?.filter_map(|entry| entry.ok()?.file_name().to_str().ok()?.parse().ok());
        Ok(pids.filter_map(|pid| Process::read(&proc, pid)).collect())
    }
}

/// A process of the guest, with the ids that it has there.
struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    /// Its directory in `/proc`, through which a signal cannot reach a later process with the same id.
    handle: OwnedFd,
}

impl Process {
    fn read(proc: &OwnedFd, pid: i32) -> Option<Self> {
        let handle = openat(proc, pid.to_string(), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let mut stat = Vec::new();
        std::fs::File::from(openat(&handle, "stat", OFlags::CLOEXEC, Mode::empty()).ok()?)
            .read_to_end(&mut stat)
            .ok()?;
        // After the name, which may hold anything, come the state, parent, group and session.
        let stat = String::from_utf8_lossy(&stat);
        let field = |index| stat.rsplit_once(") ")?.1.split(' ').nth(index)?.parse().ok();
        Some(Self { pid, parent: field(1)?, session: field(3)?, handle })
    }

    fn signal(&self, signal: Signal) {
        // It fails only if the process has ended.
        let _ = pidfd_send_signal(&self.handle, signal);
    }
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.spawned.pid
    }

    /// Passes on what it prints until it exits, or until `limit`, at which it is killed. Its children may run on.
    pub async fn finish(mut self, limit: Duration, mut print: impl FnMut(Stream, &[u8])) -> Ending {
        let child = match &mut self.spawned.child {
            Ok(child) => child,
            Err(error) => {
                print(Stream::Stderr, format!("{}: {error}\n", self.program).as_bytes());
                return Ending::Exited(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
            }
        };
        let (mut stdout, mut stderr) = (Pipe(child.stdout.take()), Pipe(child.stderr.take()));
        let mut timeout = std::pin::pin!(tokio::time::sleep(limit));
        let ending = loop {
            tokio::select! {
                bytes = stdout.next() => print(Stream::Stdout, &bytes),
                bytes = stderr.next() => print(Stream::Stderr, &bytes),
                status = child.wait() => match status.ok().and_then(|status| status.code()) {
                    Some(code) if code != 128 + Signal::KILL.as_raw() || !self.boot.is_over() => {
                        break Ending::Exited(code);
                    }
                    _ => break Ending::Stopped,
                },
                () = &mut timeout => {
                    self.boot.kill_session(self.spawned.pid);
                    break Ending::TimedOut;
                }
            }
        };
        print(Stream::Stdout, &stdout.rest().await);
        print(Stream::Stderr, &stderr.rest().await);
        ending
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.boot.commands.lock().remove(&self.spawned.pid);
    }
}

/// One of a command's output streams. Unset once it has ended.
struct Pipe<R>(Option<R>);

impl<R: AsyncRead + AsFd + Unpin + Send + 'static> Pipe<R> {
    /// After the end of the stream, this waits for ever.
    async fn next(&mut self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(16 << 10);
        if let Some(pipe) = &mut self.0
            && let Ok(1..) = pipe.read_buf(&mut bytes).await
        {
            return bytes;
        }
        self.0 = None;
        std::future::pending().await
    }

    /// What is in the pipe now. A child may hold it open for hours, and whatever that writes later is thrown away.
    async fn rest(self) -> Vec<u8> {
        let Some(mut pipe) = self.0 else { return Vec::new() };
        let (mut bytes, waiting) = (Vec::new(), rustix::io::ioctl_fionread(&pipe).unwrap_or(0));
        let _ = (&mut pipe).take(waiting).read_to_end(&mut bytes).await;
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        bytes
    }
}
