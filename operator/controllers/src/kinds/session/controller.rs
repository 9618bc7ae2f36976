//! Gives each SandboxSession the output that it asks for, and deletes it when it is over.
//!
//! The deletion is only tidying. The gateway reads the same clock, and refuses a session that is over whether or not it is there.

mod output;

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Api, ResourceExt, core::DeserializeGuard, runtime::watcher::Event};
use lizard_crds::SandboxSession;
use lizard_daemon::{
    cluster::{self, Scope},
    time::Moment,
};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{context::Context, runner::watch};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub fn serve(context: &Arc<Context>, scope: &Scope) -> impl Future<Output = ()> + use<> {
    let (kube, mut timers) = (context.kube.clone(), HashMap::new());
    let api = scope.api::<DeserializeGuard<SandboxSession>>(&kube);
    watch(api, context.health.probe("sandboxsessions", scope), move |event| match event {
        Event::Init => timers.clear(),
        // The timer of one that a finalizer holds would otherwise delete it again at each change.
        Event::Apply(session) | Event::InitApply(session) => {
            timers
                .entry(session.uid())
                .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(serve_until_over(kube.clone(), session))));
        }
        Event::Delete(session) => drop(timers.remove(&session.uid())),
        Event::InitDone => {}
    })
}

async fn serve_until_over(kube: kube::Client, session: DeserializeGuard<SandboxSession>) {
    // One that cannot be read opens nothing.
    if let Ok(readable) = &session.0 {
        let left = || Timestamp::now().wait_until(readable.end());
        if !left().is_zero() {
            // Whatever came of it, the session lasts until its end.
            let _ = timeout(left(), output::deliver(&kube, readable)).await;
        }
        sleep(left()).await;
    }
    let (namespace, name) = (session.namespace().unwrap_or_default(), session.name_any());
    let api = Api::<DeserializeGuard<SandboxSession>>::namespaced(kube, &namespace);
    let params = cluster::only_if(session.uid(), None);
    let mut pause = Duration::from_secs(1);
    loop {
        match cluster::request(api.delete(&name, &params)).await {
            Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => return,
            Err(error) => tracing::warn!(%error, namespace, name, "cannot delete a SandboxSession that is over"),
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
