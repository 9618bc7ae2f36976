//! A program on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::poll::{Probe, poll};

pub struct Terminal {
    ours: File,
    child: Child,
    screen: Arc<Mutex<Vec<u8>>>,
    /// Its settings before the program started.
    settings: String,
}

impl Terminal {
    /// With 100 columns and 30 rows.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let ours = File::from(openpt(flags)?);
        unlockpt(&ours)?;
        tcsetwinsize(&ours, size(100, 30))?;
        let (theirs, settings) = (ioctl_tiocgptpeer(&ours, flags)?, format!("{:?}", tcgetattr(&ours)?));
        let child = command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs).spawn()?;

        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (shared, mut reader) = (screen.clone(), ours.try_clone()?);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                shared.lock().extend(&buffer[..length]);
            }
        });
        Ok(Self { ours, child, screen, settings })
    }

    pub fn press(&self, keys: &str) -> Result<()> {
        Ok((&self.ours).write_all(keys.as_bytes())?)
    }

    /// Waits until this has been shown.
    pub async fn shows(&self, text: &str) -> Result<()> {
        let screen = || String::from_utf8_lossy(&self.screen.lock()).into_owned();
        poll(&format!("{text:?}"), async || Ok(Probe::when(screen(), |shown| shown.contains(text)))).await.map(drop)
    }

    /// It is not the program's controlling terminal, so the signal is sent in the kernel's place.
    pub fn resize(&self, columns: u16, rows: u16) -> Result<()> {
        tcsetwinsize(&self.ours, size(columns, rows))?;
        self.signal(Signal::WINCH)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn is_raw(&self) -> Result<bool> {
        Ok(!tcgetattr(&self.ours)?.local_modes.intersects(LocalModes::ICANON | LocalModes::ECHO))
    }

    /// Waits for the program's exit code, and checks that it has left the terminal as it found it.
    pub async fn exit(&mut self) -> Result<Option<i32>> {
        let status = poll("the program to end", async || Ok(Probe::some(self.child.try_wait()?, String::new))).await?;
        anyhow::ensure!(format!("{:?}", tcgetattr(&self.ours)?) == self.settings, "the terminal was not restored");
        Ok(status.code())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }
}

fn size(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}
