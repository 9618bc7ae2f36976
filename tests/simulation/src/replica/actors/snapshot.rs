//! The actions of a SandboxSnapshot.

use lizard_client::Class;
use lizard_controllers::{
    admission::Permit,
    kinds::snapshot::{Action, SnapshotController},
    object::{Failure, Object},
    remote::Call,
};
use lizard_crds::SandboxSnapshot;
use lizard_runtime::Actor;

use crate::{promises, replica::turn::Turn};

impl Actor<SnapshotController> for Turn<'_, SnapshotController> {
    async fn act(
        &self,
        object: &Object<SandboxSnapshot>,
        (): &mut (),
        action: &Action,
        permit: Permit,
    ) -> Result<(), Failure> {
        self.begin_action(object, action);
        let (caller, permit) = self.caller(permit)?;
        let account = &caller.account;
        match action.clone() {
            Action::Create { sandbox_id, name } => {
                promises::before_take(&mut self.sim().world(), object, &name, self.began);
                let made = caller.ask(permit, &sandbox_id, move |world, id| world.create_snapshot(id, &name)).await;
                if made.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::NotFound)) {
                    caller.try_read(async |permit| caller.read_sandbox(permit, &sandbox_id).await).await;
                }
                account.inventory().snapshots.heard(made?, account.now());
                Ok(())
            }
            Action::Look => caller.list_snapshots(Call::Upkeep).await,
            Action::Get(id) => caller.read_snapshot(permit, &id).await,
            Action::Delete(id) => {
                promises::before_snapshot_delete(&mut self.sim().world(), object, &id);
                let answer = caller.ask(permit, &id, |world, id| world.delete_snapshot(id)).await;
                account.learn(|inventory| &mut inventory.snapshots, &id, answer.map(|()| None))
            }
        }
    }
}
