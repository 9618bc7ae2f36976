//! Sends each request to the supervisor that it is for.

use std::{collections::BTreeMap, pin::pin};

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{Stream, StreamExt};
use lizard_guest::{
    KEEPS_AWAKE,
    supervisor::{Event, FailureKind, LONGEST_INLINE_REQUEST, Request, Supervisor, random_name},
};
use parking_lot::Mutex;

use super::{
    error::{CallError, GuestError},
    events::Events,
    link::Link,
};
use crate::service::{
    call::Call,
    error::Error,
    sandboxes::{Connection, Sandboxes},
};

/// The account without privileges that Lizard's templates have.
pub const DEFAULT_USER: &str = "user";
const MOST_OTHER_USERS: usize = 8;
/// A larger file is written in pieces of this size, so that the gateway never holds all of it.
const PIECE_SIZE: usize = 3 << 20;

/// The inside of a running sandbox, for a caller that may exec in it.
pub struct Guest<'a> {
    connection: Connection<'a>,
    link: Link,
    /// The last supervisor that has answered.
    running: Mutex<Option<Supervisor>>,
}

impl<'a> Guest<'a> {
    /// Wakes a sandbox that sleeps.
    pub async fn enter(sandboxes: &'a Sandboxes, call: &'a Call, name_or_id: &'a str) -> Result<Self, GuestError> {
        let connection = sandboxes.connect(call, name_or_id).await?;
        let link = Link {
            account: connection.account.clone(),
            id: connection.id.clone(),
            tasks: call.tasks().clone(),
            _keep_awake: connection.keep_awake.clone(),
        };
        Ok(Self { connection, link, running: Mutex::default() })
    }

    /// Returns once the reply has begun, so a request that is turned down is an error here.
    ///
    /// A command runs as `user`. Files and code are handled by root, with `user`'s home and as the owner of what is made.
    pub async fn send(&self, user: &str, mut request: Request) -> Result<Events, GuestError> {
        if let Request::Start(start) = &mut request
            && self.connection.can_sleep
        {
            start.extra_variables.insert(KEEPS_AWAKE.to_owned(), "1".to_owned());
        }
        let json = request.to_json(user);
        let mut events = match request {
            Request::Start(_) => self.deliver(user, &json).await?.0,
            Request::Attach { .. }
            | Request::Signal { .. }
            | Request::SendInput { .. }
            | Request::CloseInput { .. }
            | Request::Resize { .. } => self.deliver_to_process(&json).await?,
            _ => self.deliver("root", &json).await?.0,
        };
        if let Some(Event::Failed(failure)) = events.peek().await? {
            return Err(GuestError::Failed(failure.clone()));
        }
        Ok(events)
    }

    /// The whole reply to a request that ends by itself.
    pub async fn ask(&self, user: &str, request: Request) -> Result<Vec<Event>, GuestError> {
        self.send(user, request).await?.all().await
    }

    /// Asks Lizard, since the Sandbox may be a moment behind.
    pub async fn ensure_running(&self) -> Result<(), GuestError> {
        self.explained(self.link.probe().await).await
    }

    /// Those of every user.
    pub async fn list_processes(&self) -> Result<Vec<Event>, GuestError> {
        let json = Request::ListProcesses.to_json(DEFAULT_USER);
        let (events, other_users) = self.deliver(DEFAULT_USER, &json).await?;
        let mut processes = events.all().await?;
        for user in other_users {
            processes.extend(self.deliver(&user, &json).await?.0.all().await?);
        }
        Ok(processes)
    }

    /// The file is not touched until all of `content` has come.
    pub async fn write_file<E: From<GuestError>>(
        &self,
        user: &str,
        path: String,
        metadata: BTreeMap<String, String>,
        content: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Vec<Event>, E> {
        let (mut content, upload, mut offset, mut piece) = (pin!(content), random_name(), 0, Vec::new());
        while let Some(chunk) = content.next().await {
            piece.extend_from_slice(&chunk?);
            if piece.len() >= PIECE_SIZE {
                let data = BASE64_STANDARD.encode(&piece);
                self.ask(user, Request::Stage { upload: upload.clone(), offset, data }).await?;
                offset += piece.len() as u64;
                piece.clear();
            }
        }
        let data = BASE64_STANDARD.encode(&piece);
        Ok(self.ask(user, Request::Write { path, upload, offset, data, metadata }).await?)
    }

    /// A request names no user for a process, and most are the default user's.
    async fn deliver_to_process(&self, json: &str) -> Result<Events, GuestError> {
        let (mut events, other_users) = self.deliver(DEFAULT_USER, json).await?;
        for user in other_users {
            if !matches!(events.peek().await?, Some(Event::Failed(failure)) if failure.kind == FailureKind::NotFound) {
                break;
            }
            events = self.deliver(&user, json).await?.0;
        }
        Ok(events)
    }

    /// The reply, and the other users with a supervisor that it has named.
    async fn deliver(&self, user: &str, json: &str) -> Result<(Events, Vec<String>), GuestError> {
        let supervisor = Supervisor::of(user).ok_or_else(|| {
            Error::Invalid("A user's name has 1 to 32 letters, digits, '-', '_' and '.': name root or user".to_owned())
        })?;
        let is_known_to_run = self.running.lock().as_ref() == Some(&supervisor);
        if json.len() > LONGEST_INLINE_REQUEST && !is_known_to_run {
            // An upload would otherwise make the supervisor's folder, which has to be private and its user's.
            self.begin(&supervisor, &Request::Ping.to_json(user)).await?.all().await?;
        }
        let (mut events, mut other_users) = (self.begin(&supervisor, json).await?, Vec::new());
        *self.running.lock() = Some(supervisor);
        while let Some(Event::OtherUser { name }) = events.peek().await? {
            if other_users.len() < MOST_OTHER_USERS {
                other_users.push(name.clone());
            }
            events.next().await?;
        }
        Ok((events, other_users))
    }

    async fn begin(&self, supervisor: &Supervisor, json: &str) -> Result<Events, GuestError> {
        self.explained(Events::of_request(&self.link, supervisor, json).await).await
    }

    async fn explained<T>(&self, result: Result<T, CallError>) -> Result<T, GuestError> {
        match result {
            Err(CallError::Refused(error)) => Err(self.connection.explain(*error).await.into()),
            other => Ok(other?),
        }
    }
}
