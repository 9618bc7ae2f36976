//! Starts transfers, and tidies up after those that will not be finished.

use std::{panic::AssertUnwindSafe, rc::Rc, sync::Arc};

use futures::{FutureExt, future::join_all};
use lizard_crds::{OutputFolder, Reason, Sandbox, names::OUTPUT_KEY, outputs::file_name};
use tracing::Instrument;

use super::{Job, limits::Limits, reader::Reader, saving::Saving};
use crate::{
    object::{Cause, Object, State},
    remote::Account,
    store::Stores,
};

pub struct Transfers {
    kube: kube::Client,
    stores: Arc<Stores>,
    limits: Rc<Limits>,
}

impl Transfers {
    pub fn new(kube: kube::Client, stores: Arc<Stores>) -> Self {
        Self { kube, stores, limits: Rc::default() }
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// Returns at once. The transfer needs no calling off: it ends when its sandbox is paused or gone.
    pub fn start(&self, account: Arc<Account>, object: Object<Sandbox>, job: Job) {
        let (kube, stores, limits) = (self.kube.clone(), self.stores.clone(), self.limits.clone());
        account.inventory().sandboxes.amend(&job.guest.id, |remote| remote.begin_transfer(job.boot));
        let transfer = async move {
            let reader = Reader { guest: &job.guest, account: &account, limits: &limits };
            let saving = Saving { job: &job, object: &object, reader, kube: &kube, stores: &stores };
            let outcome = AssertUnwindSafe(saving.run()).catch_unwind().await.unwrap_or_else(|_| {
                Err((
                    State::Progressing,
                    Cause::new(Reason::SavingOutputs, "The operator has a bug: please report this"),
                ))
            });
            if let Err((_, cause)) = &outcome {
                tracing::warn!(reason = %cause.reason, error = cause.message, "cannot save the outputs");
            }
            let now = account.now();
            account.inventory().sandboxes.amend(&job.guest.id, |remote| remote.end_transfer(outcome, now));
            account.announce([job.guest.id.to_string()]);
        };
        tokio::task::spawn_local(transfer.in_current_span());
    }

    /// Aborts the uploads that a crash may have left of this Sandbox's results. A store that is down holds nothing up.
    pub async fn abort_uploads(&self, object: &Object<Sandbox>) {
        let Some((store, id)) = object.status.output_store.as_ref().zip(object.status.sandbox_id.as_ref()) else {
            return;
        };
        let Ok(bucket) = self.stores.open(object.namespace(), store).await else { return };
        let outputs = object.spec.iter().flat_map(|spec| &spec.outputs);
        let files = outputs.flat_map(|output| [false, true].map(|is_archive| file_name(&output.name, is_archive)));
        let folder = OutputFolder::of(&object.meta, id);
        let keys: Vec<String> = files.chain([OUTPUT_KEY.to_owned()]).map(|file| folder.key(store, &file)).collect();
        join_all(keys.iter().map(|key| bucket.abort_uploads(key))).await;
    }
}
