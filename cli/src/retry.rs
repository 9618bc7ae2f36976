//! Riding out a failure of the network, the gateway, the API server or Lizard. Only what is safe to repeat comes here.

use std::{
    error::Error as StdError,
    fmt, io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Error, Result, bail};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use lizard_crds::Lifetime;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Cluster, status_of},
    screen::Progress,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(LONGEST_PAUSE)
    .with_jitter()
    .without_max_times();

/// How long calls may fail in a row.
static LIMIT: OnceLock<Option<Lifetime>> = OnceLock::new();
/// Until the API server has answered once, a failure to connect more likely means a wrong kubeconfig than an outage.
static HAS_API_SERVER_ANSWERED: AtomicBool = AtomicBool::new(false);

pub fn set_limit(limit: Option<Lifetime>) {
    LIMIT.get_or_init(|| limit);
}

/// Whether failures that began then have gone on for too long.
pub fn is_hopeless(since: Instant) -> bool {
    matches!(LIMIT.get(), Some(Some(Lifetime::Limited(limit))) if since.elapsed() >= limit.signed().unsigned_abs())
}

/// A call got no answer, or only a part of one. It may have been carried out.
#[derive(Debug)]
pub struct Broken(pub String);

/// Calls failed for all of the limit. This is the last failure.
#[derive(Debug)]
pub struct GaveUp(String, Duration);

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gave up after {} s (--reconnect-timeout): {}", self.1.as_secs(), self.0)
    }
}

impl StdError for Broken {}
impl StdError for GaveUp {}

/// A row of failures.
#[derive(Default)]
pub struct Retries(Option<Outage>);

struct Outage {
    since: Instant,
    pauses: ExponentialBackoff,
    progress: Option<Progress>,
}

impl Retries {
    /// Waits until it is time for another try, or returns the error if there is to be none.
    pub async fn pause_after(&mut self, error: Error) -> Result<()> {
        if !error.is::<Broken>() && !matches!(status_of(&error), Some(408 | 429 | 500 | 502..)) {
            return Err(error);
        }
        let outage =
            self.0.get_or_insert_with(|| Outage { since: Instant::now(), pauses: PAUSES.build(), progress: None });
        if is_hopeless(outage.since) {
            bail!(GaveUp(error.to_string(), outage.since.elapsed()));
        }
        // A line of progress ends a command's unfinished line, which a brief failure is not worth.
        if outage.since.elapsed() > LONGEST_PAUSE {
            outage.progress.get_or_insert_with(|| Progress::on_terminal("")).say(format!("Trying again: {error}"));
        }
        sleep(outage.pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        Ok(())
    }
}

pub async fn repeat<T>(mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let mut retries = Retries::default();
    loop {
        match call().await {
            Ok(answer) => return Ok(answer),
            Err(error) => retries.pause_after(error).await?,
        }
    }
}

impl Cluster {
    /// Like [`Self::request`], for a request that is safe to repeat.
    pub async fn repeat<T, F: Future<Output = kube::Result<T>>>(&self, call: impl Fn() -> F) -> Result<T> {
        repeat(async || match self.request(async { Ok(call().await) }).await? {
            Ok(answer) => {
                HAS_API_SERVER_ANSWERED.store(true, Ordering::Relaxed);
                Ok(answer)
            }
            Err(error) if is_outage(&error) => bail!(Broken(self.explain(error).to_string())),
            Err(error) => Err(self.explain(error)),
        })
        .await
    }
}

fn is_outage(error: &kube::Error) -> bool {
    let was_dropped = causes(error).any(|cause| {
        cause.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_incomplete_message)
            || matches!(io_kind(cause), Some(io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof))
    });
    was_dropped || (is_about_the_network(error) && HAS_API_SERVER_ANSWERED.load(Ordering::Relaxed))
}

/// Whether another try may help. It does not with a refused certificate, nor with a credential plugin that has failed.
pub fn is_about_the_network(error: &kube::Error) -> bool {
    let is_from_http =
        causes(error).any(|cause| cause.is::<hyper::Error>() || cause.is::<hyper_util::client::legacy::Error>());
    is_from_http && !causes(error).any(|cause| io_kind(cause) == Some(io::ErrorKind::InvalidData))
}

/// An I/O error's `source` passes over the error that it wraps, which is the one with the telling kind.
fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |&cause| {
        match cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as &(dyn StdError + 'static)),
            None => cause.source(),
        }
    })
}

fn io_kind(cause: &(dyn StdError + 'static)) -> Option<io::ErrorKind> {
    cause.downcast_ref::<io::Error>().map(io::Error::kind)
}
