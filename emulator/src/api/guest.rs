//! What the calls that reach into a sandbox share.

use std::sync::Arc;

use axum::http::StatusCode;

use super::{Outcome, Refusal, Reply, Request, sandboxes};
use crate::control::Sandbox;
use crate::isolation::{Boot, Error, MachinePermit};
use crate::world::{RUNNING, World};

/// The sandbox in the path, which must be running.
pub fn running<'a>(world: &'a World, request: &Request) -> Result<&'a Sandbox, Refusal> {
    let sandbox = sandboxes::find(world, request)?;
    if sandbox.status != RUNNING {
        return Err(Refusal::conflict(format!("Sandbox is {}", sandbox.status)));
    }
    Ok(sandbox)
}

pub fn permit(world: &mut World, request: &Request) -> Result<MachinePermit, Refusal> {
    let id = running(world, request)?.id.clone();
    Ok(world.machine(&id).ok_or_else(|| Refusal::not_found("Sandbox"))?.permit())
}

/// Does the rest of a call in the sandbox, once the world's lock is released and the sandbox has booted.
pub fn inside<F>(world: &mut World, request: &Request, work: impl FnOnce(Arc<Boot>) -> F + Send + 'static) -> Outcome
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let permit = permit(world, request)?;
    Ok(Reply::later(move |_| async move { work(permit.boot().await?).await }))
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let refusal = |status| Self::new(status, error.to_string());
        match error {
            Error::Unavailable(_) => refusal(StatusCode::NOT_IMPLEMENTED),
            Error::Stopped => refusal(StatusCode::CONFLICT),
            Error::Busy => refusal(StatusCode::TOO_MANY_REQUESTS).code("EXEC_LIMIT_REACHED"),
            Error::NotFound(_) => refusal(StatusCode::NOT_FOUND),
            Error::Refused(_) => refusal(StatusCode::BAD_REQUEST),
            Error::Io(_) => refusal(StatusCode::INTERNAL_SERVER_ERROR),
        }
    }
}
