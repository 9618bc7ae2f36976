//! The reply to one request, read through as many calls as it takes.

use std::time::Duration;

use backon::ExponentialBuilder;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use lizard_daemon::backoff::{self, Pauses};
use lizard_guest::supervisor::{Event, LONGEST_INLINE_REQUEST, Line, Reply, Supervisor};
use tokio::time::{sleep, timeout};

use super::{
    error::{CallError, GuestError},
    link::{Lines, Link},
};

/// A supervisor that is absent after so many starts is being killed by something in the sandbox.
const MOST_STARTS: usize = 3;
/// With [`RETRY_PAUSES`], these outlast about 20 seconds of trouble.
const MOST_FAILURES_IN_A_ROW: u32 = 10;
const RETRY_PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_millis(100), Duration::from_secs(5));
const POLL_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_LEAVE: Duration = Duration::from_secs(5);
/// Of a reply that is held whole, such as the entries of a folder.
const LARGEST_COLLECTED: u64 = 32 << 20;

/// Dropping it tells the supervisor that nobody reads any more.
pub struct Events {
    link: Link,
    supervisor: Supervisor,
    reply: Reply,
    /// The call that is being read.
    lines: Option<Lines>,
    peeked: Option<Event>,
    is_whole: bool,
    /// Whether the supervisor may be keeping something for this reader: a process's output, or a file.
    must_leave: bool,
    has_downloaded: bool,
    failures: u32,
    pauses: Pauses,
}

impl Events {
    /// Sends a request's JSON, and starts the supervisor first if none runs.
    pub(super) async fn of_request(link: &Link, supervisor: &Supervisor, request: &str) -> Result<Self, CallError> {
        let mut events = Self {
            link: link.clone(),
            supervisor: supervisor.clone(),
            reply: Reply::expected(),
            lines: None,
            peeked: None,
            is_whole: false,
            must_leave: false,
            has_downloaded: false,
            failures: 0,
            pauses: Pauses::new(RETRY_PAUSES),
        };
        if let Err(error) = events.deliver(request).await {
            events.must_leave = matches!(error, CallError::Broken(_)) && events.must_leave;
            return Err(error);
        }
        Ok(events)
    }

    async fn deliver(&mut self, request: &str) -> Result<(), CallError> {
        for _ in 0..MOST_STARTS {
            let message = if request.len() > LONGEST_INLINE_REQUEST {
                self.link.upload(&self.supervisor, self.supervisor.upload_path(&self.reply), request).await?;
                self.reply.to_request_by_upload()
            } else {
                self.reply.to_request(request)
            };
            self.must_leave = true;
            if self.read_line(message).await? != Line::Absent {
                return Ok(());
            }
            self.must_leave = false;
            self.link.start(&self.supervisor).await?;
        }
        Err(CallError::broken("its supervisor does not stay up"))
    }

    /// `None` after the last. A failure in the sandbox is an error.
    pub async fn next(&mut self) -> Result<Option<Event>, GuestError> {
        self.peek().await?;
        match self.peeked.take() {
            Some(Event::Failed(failure)) => Err(GuestError::Failed(failure)),
            other => Ok(other),
        }
    }

    /// Every event, for a reply that ends by itself.
    pub async fn all(mut self) -> Result<Vec<Event>, GuestError> {
        let mut all = Vec::new();
        while let Some(event) = self.next().await? {
            all.push(event);
            if self.reply.received() > LARGEST_COLLECTED {
                return Err(CallError::broken("its answer is over 32 MiB, so ask for less at a time").into());
            }
        }
        Ok(all)
    }

    /// The stream ends after an error.
    pub fn into_stream(self) -> BoxStream<'static, Result<Event, GuestError>> {
        stream::try_unfold(self, |mut events| async move { Ok(events.next().await?.map(|event| (event, events))) })
            .boxed()
    }

    pub(super) async fn peek(&mut self) -> Result<Option<&Event>, GuestError> {
        while self.peeked.is_none() {
            self.peeked = self.reply.next_event().map_err(CallError::from)?;
            // A failure is the last event, and the reply's end is read so that the supervisor need not be told to drop it.
            let has_failed = matches!(self.peeked, Some(Event::Failed(_)));
            if self.is_whole || (self.peeked.is_some() && !has_failed) {
                break;
            }
            self.read_on().await?;
        }
        Ok(self.peeked.as_ref())
    }

    /// Reads one more line, through any trouble that passes.
    async fn read_on(&mut self) -> Result<(), GuestError> {
        let error = match self.read_line(self.reply.to_continue()).await {
            Ok(Line::Lost) => CallError::broken("its answer was not read for minutes, or its supervisor was killed"),
            Ok(Line::Absent) => CallError::broken("the sandbox has been paused since, or its supervisor was killed"),
            Ok(_) => {
                self.failures = 0;
                self.pauses.reset();
                return Ok(());
            }
            Err(error) if error.is_transient() && self.failures < MOST_FAILURES_IN_A_ROW => {
                self.failures += 1;
                sleep(self.pauses.next_pause()).await;
                return Ok(());
            }
            Err(error) => error,
        };
        self.must_leave = false;
        Err(error.into())
    }

    /// `message` is for a new call, if none is open.
    async fn read_line(&mut self, message: String) -> Result<Line, CallError> {
        let mut lines = match self.lines.take() {
            Some(lines) => lines,
            None => self.link.call(&self.supervisor, message).await?,
        };
        let Some(text) = lines.next().await? else {
            // Lizard has cut the call short, or something in the sandbox has.
            sleep(POLL_PAUSE).await;
            return Ok(Line::More);
        };
        let line = self.reply.read_line(&text)?;
        if let Line::File(length) = line {
            self.has_downloaded = true;
            let path = self.supervisor.download_path(&self.reply);
            self.reply.add(&self.link.download(&self.supervisor, path, length).await?)?;
        }
        match line {
            Line::Data | Line::File(_) => self.lines = Some(lines),
            _ => lines.finish(&self.link.tasks),
        }
        match line {
            Line::End => (self.is_whole, self.must_leave) = (true, self.has_downloaded),
            Line::Later => sleep(POLL_PAUSE).await,
            _ => {}
        }
        Ok(line)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        if !self.must_leave {
            return;
        }
        let (link, supervisor, message) = (self.link.clone(), self.supervisor.clone(), self.reply.to_leave());
        // If this fails, the supervisor drops the reply within minutes.
        self.link.tasks.spawn(timeout(LONGEST_LEAVE, async move {
            if let Ok(mut lines) = link.call(&supervisor, message).await {
                while let Ok(Some(_)) = lines.next().await {}
            }
        }));
    }
}
