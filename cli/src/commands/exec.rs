//! `exec`: what `-i` and `-t` make of a command, as in kubectl.

use std::io::{IsTerminal, stdin};

use anyhow::Result;

use super::shell;
use crate::{args::Input, cleanup::Cleanup, exit::Code, gateway::Session, guest, output, screen};

pub async fn exec(session: &Session, command: &[String], input: Input, cleanup: &Cleanup) -> Result<Code> {
    if input.tty && input.stdin && stdin().is_terminal() {
        return shell::open(session, command, cleanup).await;
    }
    mention_what_is_unused(input);
    guest::execute(session, command, input.stdin, cleanup).await
}

/// For a command that gets no terminal.
pub fn mention_what_is_unused(input: Input) {
    match input {
        Input { tty: true, stdin: true } => {
            screen::warn("the command gets no terminal, since standard input is not one")
        }
        Input { tty: true, stdin: false } => screen::warn("the command gets no terminal and no input: write -it"),
        Input { tty: false, stdin: false } if output::has_waiting_input() => {
            screen::warn("standard input is not passed on to the command: add -i");
        }
        Input { tty: false, .. } => {}
    }
}
