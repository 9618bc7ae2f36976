//! Takes the SandboxSnapshot planner's actions.

use lizard_client::Class;
use lizard_crds::SandboxSnapshot;
use lizard_runtime::Actor;

use super::{Action, SnapshotController};
use crate::{
    admission::Permit,
    object::{Failure, Object},
    remote::Call,
};

pub struct SnapshotActor;

impl Actor<SnapshotController> for SnapshotActor {
    async fn act(
        &self,
        _: &Object<SandboxSnapshot>,
        (): &mut (),
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        let (account, permit) = permit.for_lizard()?;
        match action {
            Action::Create { sandbox_id, name } => {
                let made = permit.send("create_snapshot", account.client.create_snapshot(sandbox_id, name)).await;
                if made.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::NotFound)) {
                    account.reread_sandbox(sandbox_id).await;
                }
                // The answer is to our request, even if it leaves the name out.
                let made = lizard_client::Snapshot { name: name.clone(), ..made? };
                account.inventory().snapshots.heard(made, account.now());
                Ok(())
            }
            Action::Look => account.list_snapshots(Call::Upkeep).await,
            Action::Get(id) => account.read_snapshot(permit, id).await,
            Action::Delete(id) => {
                let answer = permit.send("delete_snapshot", account.client.delete_snapshot(id)).await;
                account.learn(|inventory| &mut inventory.snapshots, id, answer.map(|()| None))
            }
        }
    }
}
