//! Takes the Volume planner's actions.

use lizard_client::Class;
use lizard_crds::{Reason, Volume};
use lizard_runtime::Actor;

use super::{Action, VolumeController};
use crate::{
    admission::Permit,
    object::{Cause, Failure, Object},
    remote::Call,
};

pub struct VolumeActor;

impl Actor<VolumeController> for VolumeActor {
    async fn act(&self, _: &Object<Volume>, (): &mut (), action: &Action, permit: Permit) -> Result<(), Failure> {
        let (account, permit) = permit.for_lizard()?;
        let client = &account.client;
        let project = &account.project;
        match action {
            Action::Create(new) => {
                let made = permit.send("create_volume", client.create_volume(project, new)).await?;
                let is_as_asked = made.name == new.name;
                account.inventory().volumes.heard(made, account.now());
                if is_as_asked { Ok(()) } else { Err(not_done("named the volume otherwise")) }
            }
            Action::Look => account.list_volumes(Call::Upkeep).await,
            Action::Get(id) => account.read_volume(permit, id).await,
            Action::Resize { id, size_gb } => {
                let answer = permit.send("resize_volume", client.resize_volume(project, id, *size_gb)).await;
                let has_grown = answer.as_ref().is_ok_and(|volume| volume.size_gb >= Some(*size_gb));
                account.learn(|inventory| &mut inventory.volumes, id, answer.map(Some))?;
                if has_grown { Ok(()) } else { Err(not_done("did not grow the volume")) }
            }
            Action::Delete(id) => {
                let answer = permit.send("delete_volume", client.delete_volume(project, id)).await;
                // Lizard's way of saying "attached" is not documented, so any refusal may mean that.
                if answer.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::Refused)) {
                    account.reread_volume(id).await;
                }
                account.learn(|inventory| &mut inventory.volumes, id, answer.map(|()| None))
            }
        }
    }
}

/// An answer that leaves the plan as it was. As a failure it gets backoff, where a success would be repeated at once.
fn not_done(what: &str) -> Failure {
    let cause = Cause::new(Reason::LizardBusy, format!("Lizard answered, but {what}"));
    Failure { cause, may_have_happened: true, retry_at: None }
}
