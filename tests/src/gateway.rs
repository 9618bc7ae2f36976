//! The gateway and the sidecar, and programs that are run against them as an agent would be.
//!
//! ```text
//! let g = GatewayFixture::start().await?;
//! let mut python = programs::sdk_python()?;
//! g.door.run(python.arg("agent.py")).await?;               // straight to the gateway, with the token as its key
//! g.https_sidecar().await?.run(python.arg("agent.py")).await?;   // through a sidecar, over HTTPS
//! ```

use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::process::Process;
use crate::{Agent, Certificate, Fixture, Identity, Operator, OperatorCommand, Role};

/// A whole suite may be one program.
const LONGEST_RUN: Duration = Duration::from_secs(15 * 60);

/// A fixture with an operator, a gateway and one agent. It has the methods of its [`Fixture`] too.
pub struct GatewayFixture {
    pub gateway: Operator,
    /// The gateway's ServiceAccount, with the roles of deploy/gateway-rbac.yaml.
    pub gateway_identity: Identity,
    pub agent: Agent,
    /// The gateway over HTTP, as that agent.
    pub door: Door,
    fixture: Fixture,
}

impl GatewayFixture {
    pub async fn start() -> Result<Self> {
        Self::on(Fixture::start().await?, &[]).await
    }

    /// Adds a gateway with these flags, and an agent, to a fixture.
    pub async fn on(fixture: Fixture, flags: &[(&str, &str)]) -> Result<Self> {
        let gateway_identity = fixture.add_identity().await?;
        gateway_identity.grant(Role::Gateway, Some(&fixture.name)).await?;
        gateway_identity.grant(Role::GatewayReviews, None).await?;
        let command = gateway_command(&fixture, &gateway_identity).flags(flags);
        let (gateway, agent) = tokio::try_join!(command.start(), Agent::create(&fixture))?;
        let door = Door::to(&fixture, gateway.process(), &agent.token).await?;
        Ok(Self { gateway, gateway_identity, agent, door, fixture })
    }

    /// For another replica.
    pub fn gateway_command(&self) -> OperatorCommand {
        gateway_command(self, &self.gateway_identity)
    }

    /// The file from which sidecars read the agent's token.
    pub fn token_file(&self) -> PathBuf {
        self.directory().join("token")
    }

    /// A sidecar in the agent's pod. It has neither the key nor a kubeconfig.
    pub fn sidecar_command(&self) -> Result<OperatorCommand> {
        fs::write(self.token_file(), &self.agent.token)?;
        let command = self.command("sidecar").without("KUBECONFIG").without("LIZARD_API_KEY");
        let command = command.flag("--addr", "127.0.0.1:0").flag("--gateway-url", &self.door.url);
        Ok(command.flag("--token-file", &self.token_file().to_string_lossy()))
    }

    /// Starts a sidecar, and gives the way in through it, with a key that is no token.
    pub async fn sidecar(&self, command: OperatorCommand) -> Result<Door> {
        Door::to(self, command.spawn()?, "sidecar").await
    }

    /// Like [`Self::sidecar`], over HTTPS, which some adapters insist on.
    pub async fn https_sidecar(&self) -> Result<Door> {
        let certificate = Certificate::create(self.directory())?;
        self.sidecar(certificate.serve(self.sidecar_command()?)).await?.trusting(&certificate)
    }
}

impl Deref for GatewayFixture {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

fn gateway_command(fixture: &Fixture, identity: &Identity) -> OperatorCommand {
    let command =
        fixture.command("gateway").env("KUBECONFIG", &identity.kubeconfig).flag("--namespaces", &fixture.name);
    command.flag("--addr", "127.0.0.1:0").flag("--http-addr", "127.0.0.1:0").flag("--log-format", "json")
}

/// A URL that serves Lizard's API, and the key to call it with.
#[derive(Clone)]
pub struct Door {
    pub url: String,
    pub key: String,
    /// The gateway or the sidecar that serves it.
    pub process: Arc<Process>,
    project: String,
    authority: Option<PathBuf>,
    directory: PathBuf,
    http: reqwest::Client,
}

impl Door {
    /// Waits until a gateway or a sidecar serves.
    pub async fn to(fixture: &Fixture, process: Arc<Process>, key: &str) -> Result<Self> {
        let find = |line: &str| {
            let start = line.contains("serving the API").then(|| line.find("http"))??;
            Some(line[start..].split(['"', ' ']).next()?.to_owned())
        };
        Ok(Self {
            url: process.find_in_log("the API to be served", find).await?,
            key: key.to_owned(),
            process,
            project: fixture.lizard.project.clone(),
            authority: None,
            directory: fixture.directory().to_owned(),
            http: crate::http_client()?,
        })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.url.split_once("://").context("the URL has no scheme")?.1.parse()?)
    }

    pub fn trusting(self, certificate: &Certificate) -> Result<Self> {
        Ok(Self { authority: Some(certificate.authority.clone()), http: certificate.client()?, ..self })
    }

    #[must_use]
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    /// What points the SDKs and the adapters here.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let mut env = vec![
            ("LIZARD_API_URL", self.url.clone()),
            ("LIZARD_API_KEY", self.key.clone()),
            ("LIZARD_PROJECT_ID", self.project.clone()),
        ];
        if let Some(authority) = &self.authority {
            env.extend(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].map(|name| (name, authority.display().to_string())));
        }
        env
    }

    /// Starts a program with [`Self::env`] added to its environment.
    pub fn spawn(&self, program: &mut Command) -> Result<Process> {
        Process::spawn(program.envs(self.env()), &self.directory.join(format!("program-{}.log", crate::random_word(8))))
    }

    /// Runs a program that must succeed, and returns all that it printed.
    pub async fn run(&self, program: &mut Command) -> Result<String> {
        let (process, deadline) = (self.spawn(program)?, Instant::now() + LONGEST_RUN);
        while process.ensure_running().is_ok() {
            ensure!(Instant::now() < deadline, "the program still runs after {LONGEST_RUN:?}\n{}", process.tail());
            sleep(Duration::from_millis(50)).await;
        }
        let status = process.exit().await?;
        ensure!(status.success(), "the program ended with {status}\n{}\n{}", process.log(), self.process.tail());
        Ok(process.log())
    }

    /// A request such as `GET /api/sandboxes`, with the headers that the SDK sends.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let request =
            self.http.request(Method::from_bytes(method.as_bytes()).expect("a method"), self.url.clone() + path);
        request.header("x-api-key", &self.key).header("content-type", "application/json")
    }

    /// The status and the JSON of a reply. A `body` of null is none.
    pub async fn call(&self, route: &str, body: Value) -> Result<(u16, Value)> {
        let request = if body.is_null() { self.request(route) } else { self.request(route).json(&body) };
        let response = request.send().await.with_context(|| format!("no answer to {route}"))?;
        Ok((response.status().as_u16(), response.json().await?))
    }

    /// The JSON of a call that must succeed.
    pub async fn ok(&self, route: &str, body: Value) -> Result<Value> {
        match self.call(route, body).await? {
            (200..300, reply) => Ok(reply),
            (status, reply) => bail!("{route} was answered {status}: {reply}\n{}", self.process.tail()),
        }
    }

    /// The JSON of a call that must be refused with this status, and in the shape of Lizard's errors.
    pub async fn refused(&self, route: &str, body: Value, status: u16) -> Result<String> {
        let (actual, reply) = self.call(route, body).await?;
        ensure!(
            actual == status && reply["error"].is_string(),
            "{route} should be {status}, and was {actual}: {reply}"
        );
        Ok(reply.to_string())
    }

    /// Creates a sandbox, and returns its id.
    pub async fn create(&self, body: Value) -> Result<String> {
        let reply = self.ok("POST /api/sandboxes", body).await?;
        Ok(reply["sandboxId"].as_str().context("the reply has no sandboxId")?.to_owned())
    }
}
