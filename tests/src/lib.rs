//! The harness behind the end-to-end tests and the demo.
//!
//! ```text
//! Cluster     etcd, kube-apiserver and kube-controller-manager; one is shared by all tests
//! └ Fixture   what one test has to itself:
//!   ├ Namespace   its objects, as the administrator sees them
//!   ├ Emulator    its own Lizard
//!   └ Operator    any number of processes, as a ServiceAccount with the roles in deploy/rbac.yaml
//! GatewayFixture adds a gateway, an Agent with a Pod and a token, and sidecars
//! RouterFixture  is one whose gateway also serves routes
//! Store          a MinIO, for outputs
//! Release        the chart, installed by Helm, and its operator and gateway as processes
//! Person         runs kubectl lizard, with a client certificate and the role lizard-edit
//! ```
//!
//! Everything listens on loopback, inherits nothing from the environment, and ends with this process.

mod agent;
pub mod audit;
pub mod chaos;
mod cluster;
mod conditions;
mod emulator;
mod fixture;
mod gateway;
mod identity;
pub mod janitor;
mod kubectl;
mod metrics;
mod namespace;
mod object;
mod operator;
mod person;
pub mod poll;
pub mod process;
pub mod programs;
mod relay;
mod release;
mod router;
pub mod speed;
mod store;
mod terminal;
mod tls;
pub mod versions;

pub use agent::{Agent, POD};
pub use cluster::Cluster;
pub use conditions::State;
pub use emulator::{Emulator, Quirk};
pub use fixture::Fixture;
pub use gateway::{Door, GatewayFixture};
pub use identity::{Identity, Role};
pub use kubectl::Kubectl;
pub use metrics::Metrics;
pub use namespace::Namespace;
pub use object::{
    ACCOUNT, BATCH, CONFIG_MAP, EXPOSED_PORT, Kind, LEASE, Object, POLICY, SANDBOX, SECRET, SESSION, SNAPSHOT,
    TEMPLATE, VOLUME,
};
pub use operator::{Operator, OperatorCommand};
pub use person::{Person, Ran};
pub use relay::Relay;
pub use release::Release;
pub use router::{Route, RouterFixture};
pub use store::Store;
pub use terminal::Terminal;
pub use tls::Certificate;

pub fn http_client() -> anyhow::Result<reqwest::Client> {
    lizard_client::install_crypto_provider();
    // Nothing here speaks TLS, and loading the machine's roots is slow.
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(poll::DEADLINE).build()?)
}

fn random_word(length: usize) -> String {
    std::iter::repeat_with(fastrand::lowercase).take(length).collect()
}
