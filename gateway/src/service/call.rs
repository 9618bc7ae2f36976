//! One call by an authenticated caller: its rights, and the objects that they let it find.

use std::{io, sync::Arc};

use futures::{Stream, TryStreamExt, future::Either, stream};
use kube::{Resource, ResourceExt};
use tokio_util::task::TaskTracker;

use super::{
    audit::AuditEntry,
    error::Error,
    objects::{Kind, Objects, is_plain_name, not_a_plain_name, not_found},
    wake::Waker,
};
use crate::auth::{Authorizer, Caller, Permission, Verb, session};

pub struct Call {
    pub(super) caller: Arc<Caller>,
    pub(super) objects: Objects,
    pub(super) audit: Arc<AuditEntry>,
    pub(super) waker: Arc<Waker>,
    authorizer: Arc<Authorizer>,
}

impl Call {
    pub(super) fn new(
        caller: Arc<Caller>,
        objects: Objects,
        authorizer: Arc<Authorizer>,
        waker: Arc<Waker>,
        audit: Arc<AuditEntry>,
    ) -> Self {
        Self { caller, objects, audit, waker, authorizer }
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
        let mut object = match self.objects.get::<K>(name_or_id).await? {
            Some(object) => object,
            None => self.find_by_lizard_id(verb, name_or_id).await?,
        };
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

    async fn find_by_lizard_id<K: Kind>(&self, verb: Verb, id: &str) -> Result<K, Error> {
        let all = self.objects.list::<K>().await?;
        let object = all.into_iter().find(|object| object.lizard_id() == Some(id)).ok_or_else(|| not_found::<K>(id))?;
        let name = object.name_any();
        self.audit.set_object(K::NOUN, &name);
        self.authorize::<K>(verb, Some(&name)).await?;
        Ok(object)
    }
}
