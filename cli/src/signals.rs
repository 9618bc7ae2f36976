//! The signals that end a command.

use anyhow::Result;
use futures::FutureExt;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::exit::{Code, SIGNALLED};

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// From now on none of them ends the process by itself.
    pub fn catch() -> Result<Self> {
        let catch = |signal: Signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT].into_iter().map(catch).collect::<Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let waits = self.0.iter_mut().map(|(signal, arrivals)| Box::pin(arrivals.recv().map(|_| *signal)));
        futures::future::select_all(waits).await.0
    }

    /// Drops those that have come already.
    pub fn forget(&mut self) {
        while self.next().now_or_never().is_some() {}
    }
}

/// What a shell reports for a death by the signal with this number.
pub fn code_for(signal: i32) -> Code {
    SIGNALLED.saturating_add(signal.try_into().unwrap_or_default())
}
