//! `shell` and `-it`: this terminal, joined to one in the sandbox.
//!
//! Lizard's terminal takes no command and reports no exit code. So the first line that is typed into it starts a script
//! of ours, and nothing is shown until that script prints its sign.

use std::{
    convert::Infallible,
    io::{IsTerminal, Write, stderr, stdin, stdout},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{Sink, SinkExt, Stream, StreamExt};
use lizard_guest::Event;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use serde_json::json;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, interval, timeout, timeout_at},
};
use tokio_tungstenite::tungstenite::{self, Message, protocol::frame::coding::CloseCode};

use crate::{
    cleanup::Cleanup,
    exit::Code,
    gateway::Session,
    guest::{Detached, Follower, Scratch},
    output, screen,
};

/// They keep an idle connection open through load balancers, and their answers show that it is alive.
const BETWEEN_PINGS: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// If the sign has not come by then, the sandbox's own start-up files are doing something that the person has to see.
const LONGEST_START: Duration = Duration::from_secs(30);
/// Undoes what an editor or a shell that was cut off may have left on: the other screen, a hidden cursor, mouse reports,
/// bracketed paste and colour.
const RESET_MODES: &[u8] = b"\x1b[?1047l\x1b[?25h\x1b[?1000;1002;1003;1006l\x1b[?2004l\x1b[0m";
const BROKEN: &str = "the connection to the sandbox broke, or its session ended";

/// Runs a command on a terminal, or a shell if there is no command, and returns its exit code.
pub async fn open(session: &Session, command: &[String], cleanup: &Cleanup) -> Result<Code> {
    let folder = Scratch::new(session, cleanup).folder;
    let (path, script) = folder.terminal_script(command);
    // A full disk is a good reason to want a shell, so that opens even without the script.
    let start = match session.run(folder.prepare()).await {
        Ok(false) if command.is_empty() => {
            screen::warn(
                "nothing can be written in the sandbox's /var/tmp, so the shell's exit code will not be reported",
            );
            None
        }
        Ok(false) => {
            bail!("nothing can be written in the sandbox's /var/tmp: make room with `{}`", session.hint("shell", ""))
        }
        Ok(true) => {
            session.write_file(&path, script.as_bytes()).await?;
            Some((folder.terminal_line(), folder.terminal_sign()))
        }
        Err(error) => return Err(error),
    };
    let (keyboard, screen) = session.terminal().await?.split();
    let reports_code = start.is_some();
    let ended = async {
        converse(keyboard, screen, start).await?;
        if !reports_code {
            return Ok(0);
        }
        match Follower::new(session, folder.follow_terminal(), false).next().await? {
            Event::End(code) => Ok(code),
            _ => bail!("the terminal was closed with no exit code"),
        }
    };
    ended.await.map_err(|cause: anyhow::Error| {
        let way_back =
            format!("The files are as you left them, and `{}` opens a new terminal.", session.hint("shell", ""));
        if cause.is::<output::Unwritable>() { cause } else { Detached { cause, way_back }.into() }
    })
}

/// `start` is a line to type first, and the sign with which the terminal answers it.
async fn converse(
    mut keyboard: impl Sink<Message> + Unpin,
    mut screen: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    start: Option<(String, String)>,
) -> Result<()> {
    let mut first_output = Vec::new();
    if let Some((line, sign)) = start {
        for message in size().into_iter().chain([Message::binary(line)]) {
            // If the terminal has closed, the other direction has the reason.
            let _ = keyboard.send(message).await;
        }
        first_output = skip_to(sign.as_bytes(), &mut screen).await?;
    }
    let _raw = RawMode::enter()?;
    output::Stream::Out.write(first_output).await?;
    tokio::select! {
        // The end of the shell also makes typing fail, and is what to report.
        biased;
        shown = show(screen) => shown,
        Err(error) = type_into(keyboard) => Err(error),
    }
}

/// Returns what has come after the sign, or all that has come if the sign does not.
async fn skip_to(
    sign: &[u8],
    screen: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> Result<Vec<u8>> {
    let (mut seen, deadline) = (Vec::new(), Instant::now() + LONGEST_START);
    while let Ok(bytes) = timeout_at(deadline, next_output(screen)).await {
        let bytes = bytes?;
        ensure!(bytes.is_some(), "the terminal closed at once: {}", String::from_utf8_lossy(&seen).trim());
        let unsearched = seen.len().saturating_sub(sign.len());
        seen.extend(bytes.unwrap_or_default());
        if let Some(start) = seen[unsearched..].windows(sign.len()).position(|window| window == sign) {
            return Ok(seen.split_off(unsearched + start + sign.len()));
        }
    }
    Ok(seen)
}

/// Puts the terminal back as it was when it is dropped. A signal drops it too.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Option<Self>> {
        if !stdin().is_terminal() {
            return Ok(None);
        }
        let before = tcgetattr(stdin()).context("cannot read the terminal's settings")?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw).context("cannot change the terminal's settings")?;
        Ok(Some(Self(before)))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
        if stderr().is_terminal() {
            let _ = stderr().write_all(RESET_MODES);
        }
    }
}

async fn show(mut screen: impl Stream<Item = tungstenite::Result<Message>> + Unpin) -> Result<()> {
    while let Some(bytes) = next_output(&mut screen).await? {
        output::Stream::Out.write(bytes).await?;
    }
    Ok(())
}

/// `None` once the terminal's program has ended.
async fn next_output(
    screen: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> Result<Option<Vec<u8>>> {
    loop {
        match timeout(LONGEST_SILENCE, screen.next()).await.ok().flatten().and_then(Result::ok).context(BROKEN)? {
            Message::Binary(bytes) => return Ok(Some(bytes.into())),
            Message::Close(Some(frame)) if frame.code == CloseCode::Normal => return Ok(None),
            Message::Close(Some(frame)) => bail!("Lizard closed the terminal with {}: {}", frame.code, frame.reason),
            Message::Close(None) => bail!(BROKEN),
            _ => {}
        }
    }
}

async fn type_into(mut keyboard: impl Sink<Message> + Unpin) -> Result<Infallible> {
    let (mut resizes, mut pings) = (signal(SignalKind::window_change())?, interval(BETWEEN_PINGS));
    let (mut input, mut has_input) = (output::input(), true);
    let mut next = size();
    loop {
        if let Some(message) = next
            && keyboard.send(message).await.is_err()
        {
            // Whether the shell ended or the connection broke, the other direction finds out.
            return std::future::pending().await;
        }
        next = tokio::select! {
            biased;
            _ = resizes.recv() => size(),
            _ = pings.tick() => Some(Message::Ping(Default::default())),
            typed = input.recv(), if has_input => {
                let typed = typed.transpose().map_err(|error| anyhow!("cannot read standard input: {error}"))?;
                has_input = typed.is_some();
                // Ctrl-D would be lost on a shell that is not yet reading.
                Some(Message::binary(typed.unwrap_or_else(|| b"\nexit\n".to_vec())))
            }
        };
    }
}

fn size() -> Option<Message> {
    let size = tcgetwinsize(stdout()).or_else(|_| tcgetwinsize(stdin())).ok().filter(|size| size.ws_col > 0)?;
    Some(Message::text(json!({"type": "resize", "cols": size.ws_col, "rows": size.ws_row}).to_string()))
}
