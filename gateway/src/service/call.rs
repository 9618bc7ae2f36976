//! One call by an authenticated caller: its rights, and the objects that they let it find.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::{Stream, TryStreamExt, future::Either, stream};
use kube::{Resource, ResourceExt};
use tokio_util::task::TaskTracker;

use super::{
    audit::AuditEntry,
    error::Error,
    limits::Limits,
    objects::{Kind, Objects, is_plain_name, not_a_plain_name, not_found},
    wake::Waker,
};
use crate::auth::{Authorizer, Caller, Permission, Verb, session};

/// Of a list, so many rows take as long as a call does.
const ROWS_PER_CALL: usize = 5;

pub struct Call {
    pub(super) caller: Arc<Caller>,
    pub(super) objects: Objects,
    pub(super) audit: Arc<AuditEntry>,
    pub(super) waker: Arc<Waker>,
    authorizer: Arc<Authorizer>,
    limits: Option<Arc<Limits>>,
    is_charged_for_the_cluster: AtomicBool,
}

impl Call {
    pub(super) fn new(
        caller: Arc<Caller>,
        objects: Objects,
        authorizer: Arc<Authorizer>,
        limits: Option<Arc<Limits>>,
        waker: Arc<Waker>,
        audit: Arc<AuditEntry>,
    ) -> Self {
        Self { caller, objects, audit, waker, authorizer, limits, is_charged_for_the_cluster: AtomicBool::new(false) }
    }

    /// The caller's namespace, which is the only one that it reaches.
    pub fn namespace(&self) -> &str {
        &self.caller.namespace
    }

    /// Whether the caller came with the token of a SandboxSession.
    pub fn has_session(&self) -> bool {
        self.caller.session.is_some()
    }

    /// Where to spawn what goes on after the answer, such as a tunnel, so that a shutdown waits for it.
    pub fn tasks(&self) -> &TaskTracker {
        self.objects.tasks()
    }

    /// Waits until the caller's session is over or deleted. For a caller that has none, it waits for ever.
    pub fn session_ended(&self) -> impl Future<Output = ()> + Send + use<> {
        let ended = self.caller.session.clone().map(|session| session::ended(self.objects.api(), session));
        async move {
            match ended {
                Some(ended) => ended.await,
                None => std::future::pending().await,
            }
        }
    }

    /// A reply that the end of the caller's session breaks off with an error, so that it cannot be taken for a whole one.
    pub fn until_session_ends<T, S>(&self, reply: S) -> impl Stream<Item = io::Result<T>> + use<T, S>
    where
        S: Stream<Item = io::Result<T>>,
    {
        if !self.has_session() {
            return Either::Left(reply);
        }
        let state = (Box::pin(reply), Box::pin(self.session_ended()));
        Either::Right(stream::try_unfold(state, |(mut reply, mut ended)| async {
            let item = tokio::select! {
                biased;
                () = &mut ended => return Err(io::Error::other("the session ended")),
                item = reply.try_next() => item?,
            };
            Ok(item.map(|item| (item, (reply, ended))))
        }))
    }

    /// Counts this call as so many against the caller's limit.
    pub(super) async fn charge(&self, calls: usize) -> Result<(), Error> {
        let Some(limits) = &self.limits else { return Ok(()) };
        limits.calls.charge(&self.caller, calls).await
    }

    /// A call counts once however many requests it makes, so that none is refused half way.
    pub(super) async fn charge_for_the_cluster(&self) -> Result<(), Error> {
        match &self.limits {
            Some(limits) if !self.is_charged_for_the_cluster.swap(true, Ordering::Relaxed) => {
                limits.cluster_calls.charge(&self.caller, 1).await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn charge_for_a_kill(&self) -> Result<(), Error> {
        let Some(limits) = &self.limits else { return Ok(()) };
        self.is_charged_for_the_cluster.store(true, Ordering::Relaxed);
        limits.kills.charge(&self.caller, 1).await
    }

    /// Every object of a kind, in the order of their names. The caller checks the right.
    pub(super) async fn list<K: Kind>(&self) -> Result<Vec<Arc<K>>, Error> {
        if let Some(Ok(all)) = self.objects.mirror().map(|mirror| mirror.list(self.namespace())) {
            return Ok(all);
        }
        self.charge_for_the_cluster().await?;
        Ok(self.objects.list().await?.into_iter().map(Arc::new).collect())
    }

    pub(super) async fn charge_for_rows(&self, rows: usize) -> Result<(), Error> {
        self.charge(rows / ROWS_PER_CALL).await
    }

    pub(super) async fn authorize<K: Resource<DynamicType = ()>>(
        &self,
        verb: Verb,
        name: Option<&str>,
    ) -> Result<(), Error> {
        let permission = Permission { verb, resource: K::plural(&()), name: name.map(str::to_owned) };
        Ok(self.authorizer.authorize(&self.caller, permission).await?)
    }

    /// The object with this name, or else with this id at Lizard, if the caller may do `verb` to it. The right is
    /// checked first, so that a refusal says nothing of what exists.
    pub(super) async fn find<K: Kind>(&self, verb: Verb, name_or_id: &str) -> Result<K, Error> {
        if !is_plain_name(name_or_id) {
            return Err(not_a_plain_name(&format!("The id of a {}", K::NOUN)));
        }
        self.audit.set_object(K::NOUN, name_or_id);
        self.authorize::<K>(verb, Some(name_or_id)).await?;
        let mut object = self.read::<K>(name_or_id).await?.ok_or_else(|| not_found::<K>(name_or_id))?;
        let name = object.name_any();
        if name != name_or_id {
            self.audit.set_object(K::NOUN, &name);
            self.authorize::<K>(verb, Some(&name)).await?;
        }
        if let Some(session) = &self.caller.session
            && object.meta().uid.as_ref() != Some(&session.spec.sandbox_ref.uid)
        {
            return Err(session::out_of_reach(session).into());
        }
        let has_pod = object.owner_references().iter().any(|owner| owner.kind == "Pod");
        if has_pod && object.is_deleting() {
            // Only the operator can tell whether the pod is still shutting down.
            object = self.objects.watch(object, K::is_observed).await.ok_or_else(|| not_found::<K>(name_or_id))?;
        }
        if object.is_deleting() { Err(object.gone()) } else { Ok(object) }
    }

    /// The object is fresh from the API server. The mirror only says which name to ask for, if any.
    async fn read<K: Kind>(&self, name_or_id: &str) -> Result<Option<K>, Error> {
        let has_the_id = |object: &K| object.lizard_id() == Some(name_or_id);
        if let Some(mirror) = self.objects.mirror::<K>()
            && let Ok(found) = mirror.find(self.namespace(), name_or_id).await
        {
            let Some(name) = found.map(|object| object.name_any()) else { return Ok(None) };
            self.charge_for_the_cluster().await?;
            return Ok(self.objects.get(&name).await?.filter(|object| name == name_or_id || has_the_id(object)));
        }
        self.charge_for_the_cluster().await?;
        match self.objects.get(name_or_id).await? {
            Some(object) => Ok(Some(object)),
            None => Ok(self.objects.list().await?.into_iter().find(has_the_id)),
        }
    }
}
