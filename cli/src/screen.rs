//! What is said to the person on standard error. Only a terminal gets colour, or a line that is redrawn.

use std::{
    fmt,
    io::{IsTerminal, Write, stderr},
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use tokio::{task::JoinHandle, time::sleep};

const ERASE_LINE: &str = "\r\x1b[K";
const SPINNER: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ";
const TICK: Duration = Duration::from_millis(100);
/// A wait that is shorter than this goes unmentioned in a log.
const WORTH_A_LINE: Duration = Duration::from_secs(2);

/// The lines that are being redrawn. indicatif's own target would draw nothing on a terminal without `TERM`.
static PROGRESS_LINES: LazyLock<MultiProgress> = LazyLock::new(|| {
    MultiProgress::with_draw_target(ProgressDrawTarget::term_like_with_hz(Box::new(Term::buffered_stderr()), 20))
});

/// Whether the terminal's last line is a command's output that has no newline yet, and so must not be erased.
static IS_MID_LINE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

fn is_rich(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn paint(stream: &impl IsTerminal, colour: Colour, text: &str) -> String {
    if is_rich(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
        format!("\x1b[{}m{text}\x1b[0m", colour as u8)
    } else {
        text.to_owned()
    }
}

/// Messages quote what others wrote, which must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() && character != '\n' { ' ' } else { character }).collect()
}

/// To be told of all that is written to standard output or error from elsewhere.
pub fn track_output(stream: &impl IsTerminal, written: &[u8]) {
    if stream.is_terminal() && !written.is_empty() {
        IS_MID_LINE.store(!written.ends_with(b"\n"), Ordering::Relaxed);
    }
}

fn end_partial_line() {
    if stderr().is_terminal() && IS_MID_LINE.swap(false, Ordering::Relaxed) {
        let _ = stderr().write_all(b"\n");
    }
}

fn say(label: &str, text: &str) {
    let line = format!("{}{label}{}\n", if is_rich(&stderr()) { ERASE_LINE } else { "" }, printable(text));
    PROGRESS_LINES.suspend(|| {
        end_partial_line();
        let _ = stderr().write_all(line.as_bytes());
    });
}

pub fn note(text: &str) {
    say("", text);
}

pub fn warn(text: &str) {
    say(&paint(&stderr(), Colour::Yellow, "warning: "), text);
}

pub fn error(text: &str) {
    say(&paint(&stderr(), Colour::Red, "error: "), text);
}

/// A line that says what is being waited for, until it is dropped.
pub struct Progress {
    bar: ProgressBar,
    task: Option<JoinHandle<()>>,
}

impl Progress {
    pub fn start(text: &str) -> Self {
        let mut progress = Self::on_terminal(text);
        progress.task.get_or_insert_with(|| tokio::spawn(log(progress.bar.clone())));
        progress
    }

    /// One that never gets into a file, where it would be mixed with a command's own standard error.
    pub fn on_terminal(text: &str) -> Self {
        let bar = ProgressBar::hidden().with_style(style("{spinner} {seconds}s {wide_msg}"));
        let task = is_rich(&stderr()).then(|| tokio::spawn(draw(bar.clone())));
        let progress = Self { bar, task };
        progress.say(text.to_owned());
        progress
    }

    pub fn say(&self, text: String) {
        let text = printable(&text);
        self.bar.set_message(if is_rich(&stderr()) { text.replace('\n', " ") } else { text });
    }

    /// Makes it a bar of items.
    pub fn count_items(&self, done: u64, total: u64) {
        if self.bar.length().is_none() {
            self.bar.set_style(style("[{bar:20}] {percent:>3}% {wide_msg}"));
        }
        self.bar.set_length(total);
        self.bar.set_position(done);
    }

    /// Makes it a bar of bytes.
    pub fn count(&self, done: u64, total: u64) {
        if self.bar.length().is_none() {
            self.bar.set_style(style("[{bar:20}] {percent:>3}% {mebibytes} MiB {wide_msg}"));
            self.bar.set_length(total);
        }
        self.bar.set_position(done);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
        self.bar.finish_and_clear();
    }
}

fn style(template: &'static str) -> ProgressStyle {
    let seconds = |state: &ProgressState, out: &mut dyn fmt::Write| {
        let _ = write!(out, "{}", state.elapsed().as_secs());
    };
    let mebibytes = |state: &ProgressState, out: &mut dyn fmt::Write| {
        let [done, total] = [state.pos(), state.len().unwrap_or(0)].map(|bytes| bytes as f64 / f64::from(1 << 20));
        let _ = write!(out, "{done:.1}/{total:.1}");
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    style.tick_chars(SPINNER).progress_chars("= ").with_key("seconds", seconds).with_key("mebibytes", mebibytes)
}

/// Shows the bar on a terminal, unless the wait is over at once.
async fn draw(bar: ProgressBar) {
    sleep(TICK).await;
    end_partial_line();
    let bar = PROGRESS_LINES.add(bar);
    loop {
        bar.tick();
        sleep(TICK).await;
    }
}

/// Writes each new text of a long wait as a line of its own.
async fn log(bar: ProgressBar) {
    sleep(WORTH_A_LINE).await;
    let mut logged = None;
    loop {
        let text = bar.message();
        if logged.as_ref() != Some(&text) {
            note(&text);
            logged = Some(text);
        }
        sleep(TICK).await;
    }
}
