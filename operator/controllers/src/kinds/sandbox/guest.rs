//! Calls to the scripts in a sandbox, made within an account's limits.
//!
//! Each gives `None` if Lizard answered 404, which the inventory has then taken in.

mod work;

use lizard_crds::Reason;
use lizard_guest::Answer;
pub use lizard_guest::{Guest, InspectOptions, Probe, Progress, Report, Work, WorkStep};

pub use self::work::work_of;
use crate::{
    account::{Account, Call, Ticket},
    runner::{Cause, Failure},
};

pub async fn inspect(
    guest: &Guest,
    account: &Account,
    ticket: Ticket<'_>,
    options: &InspectOptions,
) -> Result<Option<Report>, Failure> {
    run(guest, account, ticket, guest.inspect(&account.client, options, None)).await
}

pub async fn install<'a>(
    guest: &Guest,
    account: &'a Account,
    mut ticket: Ticket<'a>,
    options: &InspectOptions,
    work: &Work,
) -> Result<Option<Report>, Failure> {
    let upload = guest.folder.new_upload();
    for (path, content) in work.uploads(&upload) {
        let written = ticket.send("write_file", account.client.write_file(&guest.id, &path, &content)).await;
        if account.settle(&guest.id, written).await?.is_none() {
            return Ok(None);
        }
        ticket = account.admit(Call::Upkeep)?;
    }
    run(guest, account, ticket, guest.inspect(&account.client, options, Some(&upload))).await
}

/// The last 64 KiB that a step has written.
pub async fn output(
    guest: &Guest,
    account: &Account,
    ticket: Ticket<'_>,
    step: WorkStep,
) -> Result<Option<Vec<u8>>, Failure> {
    run(guest, account, ticket, guest.output(&account.client, step)).await
}

async fn run<T>(
    guest: &Guest,
    account: &Account,
    ticket: Ticket<'_>,
    call: impl Future<Output = Answer<T>>,
) -> Result<Option<T>, Failure> {
    let sent = ticket.send("exec", call).await;
    account.settle(&guest.id, sent).await?.transpose().map_err(|error| {
        let cause = Cause::new(Reason::LizardBusy, format!("Sandbox {} {error}", guest.id));
        Failure { cause, may_have_happened: true, retry_at: None }
    })
}
