//! Lists and sweeps the project of each LizardAccount, from when it has a key until it has gone.

use std::{rc::Rc, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use lizard_daemon::leader::Leadership;
use tokio::sync::mpsc::UnboundedReceiver;
use tracing::Instrument;

use crate::{
    accounts::{DeclaredAccount, KeyCopies},
    sweeper::Resync,
    topic::{Topic, Topics},
};

pub struct Supervisor {
    pub resync: Rc<Resync>,
    pub key_copies: Arc<KeyCopies>,
    pub topics: Arc<Topics>,
    pub leadership: Leadership,
}

impl Supervisor {
    pub async fn run(self, mut arrivals: UnboundedReceiver<Arc<DeclaredAccount>>) {
        let mut served = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(declared) = arrivals.recv() => served.push(self.serve(declared)),
                Some(()) = served.next() => {}
                else => return,
            }
        }
    }

    async fn serve(&self, declared: Arc<DeclaredAccount>) {
        let account = &declared.account;
        let report = |listed| {
            declared.state().listed = Some(listed);
            self.topics.announce(&Topic::AccountState(account.name.clone()));
        };
        let resync = async {
            account.keyed.wait().await;
            self.resync.run(account, report).await;
        };
        let span = tracing::error_span!("resync", account = account.name);
        declared.gone.run_until_cancelled(resync.instrument(span)).await;
        // The object may have lost its finalizer to a person, and so have gone while in use.
        let is_served = declared.state().is_served;
        if is_served && self.leadership.holds() {
            self.key_copies.set(&declared.uid, None).await;
        }
    }
}
