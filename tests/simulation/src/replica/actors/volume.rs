//! The actions of a Volume.

use lizard_client::Class;
use lizard_controllers::{
    admission::Permit,
    kinds::volume::{Action, VolumeController},
    object::{Failure, Object},
    remote::Call,
};
use lizard_crds::Volume;
use lizard_runtime::Actor;

use crate::{promises, replica::turn::Turn};

impl Actor<VolumeController> for Turn<'_, VolumeController> {
    async fn act(&self, object: &Object<Volume>, (): &mut (), action: &Action, permit: Permit) -> Result<(), Failure> {
        self.begin_action(object, action);
        let (caller, permit) = self.caller(permit)?;
        let (account, project) = (&caller.account, caller.project);
        match action.clone() {
            Action::Create(new) => {
                promises::before_volume_create(&mut self.sim().world(), object, project);
                let made = caller.send(permit, move |world| world.create_volume(project, &new)).await?;
                account.inventory().volumes.heard(made, account.now());
                Ok(())
            }
            Action::Look => caller.list_volumes(Call::Upkeep).await,
            Action::Get(id) => caller.read_volume(permit, &id).await,
            Action::Resize { id, size_gb } => {
                let answer = caller.ask(permit, &id, move |world, id| world.resize_volume(id, size_gb)).await;
                account.learn(|inventory| &mut inventory.volumes, &id, answer.map(Some))
            }
            Action::Delete(id) => {
                promises::before_volume_delete(&mut self.sim().world(), object, &id);
                let answer = caller.ask(permit, &id, |world, id| world.delete_volume(id)).await;
                if answer.as_ref().is_err_and(|refusal| matches!(refusal.error.class, Class::Busy | Class::Refused)) {
                    caller.try_read(async |permit| caller.read_volume(permit, &id).await).await;
                }
                account.learn(|inventory| &mut inventory.volumes, &id, answer.map(|()| None))
            }
        }
    }
}
