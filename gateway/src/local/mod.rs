//! The gateway on a person's own machine, inside `kubectl lizard proxy` and `kubectl lizard mcp`.
//!
//! ```text
//!                                    +-> objects, with the person's login ---------> API server
//!  program -> protocols -> service --+
//!                                    +-> relay, with a SandboxSession for each ----> the cluster's gateway
//! ```
//!
//! It has no Lizard key, and can do nothing that the person could not do with kubectl.

mod key;
mod programs;
mod relay;

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::response::IntoResponse;
use futures::future::{Either, ready};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::Api;
use lizard_daemon::cluster::{self, Scope};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::programs::Variable;
use self::{key::Key, relay::Relay};
pub use crate::upstream::ClusterGateway;
use crate::{
    auth::{Caller, Login},
    protocols::{Protocols, e2b::E2bApi, mcp},
    proxy::{Server, Upload},
    secret_word::secret_word,
    service::{Config, Service, sandboxes::delete_leftovers},
    upstream::{Account, Sessions},
};

/// A program on this machine may stand at a breakpoint half way through a body.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);
/// How long the calls that the end cuts off get, to stop their commands and to take back their creates.
const LONGEST_UNDOING: Duration = Duration::from_secs(6);

pub struct Options {
    /// With the person's login.
    pub kube: kube::Client,
    pub namespace: String,
    pub gateway: ClusterGateway,
    /// What a program may call a project, besides the namespace.
    pub projects: Vec<String>,
    /// How long one call may wait for the operator.
    pub operator_timeout: Duration,
}

pub struct Local {
    service: Arc<Service>,
    sessions: Arc<Sessions>,
    kube: kube::Client,
    namespace: String,
    proxy_id: String,
    key: Key,
    /// Cancelled at the end, which cuts off every call.
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Local {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options { kube, namespace, gateway, projects, operator_timeout } = options;
        let username = username(&kube).await?;
        let proxy_id = secret_word().context("this machine has no randomness")?[..12].to_owned();
        let sessions = Arc::new(Sessions::new(gateway, kube.clone(), namespace.clone(), proxy_id.clone()));
        let (key, tasks) = (Key::generate()?, TaskTracker::new());
        let service = Service::new(Config {
            kube: kube.clone(),
            scopes: vec![Scope::Namespace(namespace.clone())],
            own_account: Some(start_relay(sessions.clone(), &namespace).await?),
            accounts_namespace: None,
            operator_timeout,
            tasks: tasks.clone(),
            metrics: Arc::default(),
            mirror: None,
            limits: None,
        });
        let login = Login { proxy_id: proxy_id.clone(), projects, sessions: sessions.clone() };
        let service = Arc::new(service.only_for(Caller::person(username, namespace.clone(), key.expose(), login)));
        Ok(Self { service, sessions, kube, namespace, proxy_id, key, closing: CancellationToken::new(), tasks })
    }

    /// The value of [`lizard_crds::names::PROXY_LABEL`] on what it makes.
    pub fn id(&self) -> &str {
        &self.proxy_id
    }

    /// Serves every protocol on loopback until [`Self::close`], and returns the variables that point programs there.
    pub async fn listen(&self, port: u16) -> anyhow::Result<Vec<Variable>> {
        let listener = lizard_daemon::listener::bind((Ipv4Addr::LOCALHOST, port).into(), "--port").await?;
        let variables = programs::variables(listener.local_addr()?, &self.key, &self.namespace);
        let (protocols, key) = (Protocols::new(self.service.clone(), STALL_TIMEOUT), self.key.clone());
        let answer = move |mut request| match programs::admit(&mut request, &key) {
            Ok(()) => Either::Left(protocols.answer(request)),
            Err(refusal) => {
                // Dropping an `Upload` reads the rest of the body, so that the caller gets to see the answer.
                let (head, body) = request.into_parts();
                drop(Upload::new(body, STALL_TIMEOUT));
                let is_e2b = E2bApi::claims(&head.uri);
                Either::Right(ready(if is_e2b { E2bApi::refusal(&head.uri, refusal) } else { refusal.into_response() }))
            }
        };
        let (server, mut closing) =
            (Server::on_loopback(listener, STALL_TIMEOUT, self.tasks.clone()), self.closing.clone());
        tokio::spawn(async move { server.serve(&mut closing, answer).await });
        Ok(variables)
    }

    /// Serves MCP on standard input and output, until the input ends.
    pub async fn serve_mcp(&self) -> anyhow::Result<()> {
        mcp::serve_stdio(self.service.clone(), self.key.expose(), self.closing.clone()).await
    }

    /// Cuts off the calls that are open, and deletes the sandboxes that are neither named nor paused.
    pub async fn close(&self) -> anyhow::Result<()> {
        self.closing.cancel();
        self.tasks.close();
        let delete = || delete_leftovers(&self.kube, &self.namespace, &self.proxy_id);
        // At once, since an MCP client kills its server within seconds. And again, for a create that was under way.
        let _ = tokio::join!(delete(), timeout(LONGEST_UNDOING, self.tasks.wait()));
        Ok(delete().await?)
    }

    /// For after [`Self::close`], which needs the sessions to stop commands.
    pub async fn delete_sessions(&self) -> anyhow::Result<()> {
        Ok(self.sessions.delete_all().await?)
    }
}

/// Everyone who is logged in may ask this.
async fn username(kube: &kube::Client) -> anyhow::Result<String> {
    let api = Api::<SelfSubjectReview>::all(kube.clone());
    let review = cluster::request(api.create(&Default::default(), &SelfSubjectReview::default())).await;
    let status = review.context("cannot ask the API server who you are")?.status;
    status.and_then(|status| status.user_info?.username).context("the API server does not say who you are")
}

/// The relay lasts as long as the process, since commands are stopped through it at the very end.
async fn start_relay(sessions: Arc<Sessions>, namespace: &str) -> anyhow::Result<Account> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on 127.0.0.1")?;
    let key = Key::generate()?;
    let account =
        Account::relay(&format!("http://{}", listener.local_addr()?).parse()?, key.expose().parse()?, namespace)?;
    let relay = Arc::new(Relay { sessions, key, stall_timeout: STALL_TIMEOUT });
    let answer = move |request| {
        let relay = relay.clone();
        async move { relay.forward(request).await.into_response() }
    };
    let server = Server::on_loopback(listener, STALL_TIMEOUT, TaskTracker::new());
    tokio::spawn(async move { server.serve(&mut CancellationToken::new(), answer).await });
    Ok(account)
}
