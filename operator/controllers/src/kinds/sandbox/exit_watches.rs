//! Keeps a call open into each long job, which returns when the job exits, so that its sandbox does not bill until the
//! next poll. The polls go on, so a watch that fails, or that there is no room for, costs only those seconds.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use lizard_client::SandboxId;
use lizard_guest::Guest;
use tokio::task::AbortHandle;

use crate::remote::{Account, Call};

/// Each is a connection to Lizard, with its buffers.
const MOST: usize = 1_024;
const MOST_PER_NAMESPACE: usize = 512;

#[derive(Default)]
pub struct ExitWatches(Rc<RefCell<HashMap<SandboxId, Watch>>>);

struct Watch {
    namespace: String,
    task: AbortHandle,
}

impl ExitWatches {
    pub fn watch(&self, account: Arc<Account>, namespace: &str, guest: &Guest) {
        let mut watches = self.0.borrow_mut();
        if watches.contains_key(&guest.id)
            || watches.len() >= MOST
            || watches.values().filter(|watch| watch.namespace == namespace).count() >= MOST_PER_NAMESPACE
        {
            return;
        }
        let (all, watched) = (self.0.clone(), guest.clone());
        let task = tokio::task::spawn_local(async move {
            let has_exited = await_exit(&account, &watched).await;
            all.borrow_mut().remove(&watched.id);
            if has_exited {
                account.inventory().sandboxes.amend(&watched.id, |remote| remote.inspected = None);
                account.announce([watched.id.to_string()]);
            }
        });
        watches.insert(guest.id.clone(), Watch { namespace: namespace.to_owned(), task: task.abort_handle() });
    }

    /// Has to come before a pause or a delete, which would break the call and so look like trouble at Lizard.
    pub fn call_off(&self, id: &SandboxId) {
        if let Some(watch) = self.0.borrow_mut().remove(id) {
            watch.task.abort();
        }
    }
}

/// Says no if it cannot tell.
async fn await_exit(account: &Account, guest: &Guest) -> bool {
    while let Ok(permit) = account.admit(Call::Lengthy) {
        match permit.send("await_exit", guest.await_exit(&account.client)).await {
            Ok(Ok(false)) => {}
            answer => return matches!(answer, Ok(Ok(true))),
        }
    }
    false
}
