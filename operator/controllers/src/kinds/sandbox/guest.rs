//! Calls to the scripts in a sandbox, made within an account's limits.
//!
//! Each gives `None` if Lizard answered 404, which the inventory has then taken in.

use lizard_crds::Reason;
use lizard_guest::{Answer, Guest, InspectOptions, Report, Work, WorkStep};

use crate::{
    object::{Cause, Failure},
    remote::{Account, Call, CallPermit},
};

pub async fn inspect(
    guest: &Guest,
    account: &Account,
    permit: CallPermit,
    options: &InspectOptions,
) -> Result<Option<Report>, Failure> {
    run(guest, account, permit, guest.inspect(&account.client, options, None)).await
}

pub async fn install(
    guest: &Guest,
    account: &Account,
    mut permit: CallPermit,
    options: &InspectOptions,
    work: &Work,
) -> Result<Option<Report>, Failure> {
    let upload = guest.folder.new_upload();
    for (path, content) in work.uploads(&upload) {
        let written = permit.send("write_file", account.client.write_file(&guest.id, &path, &content)).await;
        if account.settle(&guest.id, written).await?.is_none() {
            return Ok(None);
        }
        permit = account.admit(Call::Upkeep)?;
    }
    run(guest, account, permit, guest.inspect(&account.client, options, Some(&upload))).await
}

/// The last 64 KiB that a step has written.
pub async fn output(
    guest: &Guest,
    account: &Account,
    permit: CallPermit,
    step: WorkStep,
) -> Result<Option<Vec<u8>>, Failure> {
    run(guest, account, permit, guest.output(&account.client, step)).await
}

/// The inventory keeps the answer.
pub async fn check_processes(
    guest: &Guest,
    account: &Account,
    permit: CallPermit,
    generation: i64,
) -> Result<(), Failure> {
    let at = account.now();
    let sent = permit.send("exec", guest.is_busy(&account.client)).await;
    if let Some(is_busy) = account.settle(&guest.id, sent).await? {
        account.inventory().sandboxes.amend(&guest.id, |remote| remote.note_process_check(is_busy, generation, at));
    }
    Ok(())
}

async fn run<T>(
    guest: &Guest,
    account: &Account,
    permit: CallPermit,
    call: impl Future<Output = Answer<T>>,
) -> Result<Option<T>, Failure> {
    let sent = permit.send("exec", call).await;
    account.settle(&guest.id, sent).await?.transpose().map_err(|error| {
        let cause = Cause::new(Reason::LizardBusy, format!("Sandbox {} {error}", guest.id));
        Failure { cause, may_have_happened: true, retry_at: None }
    })
}
