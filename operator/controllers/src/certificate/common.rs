//! What the Secret's controller and the publisher of ConfigMaps have in common.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use backon::ExponentialBuilder;
use kube::api::{ObjectMeta, PatchParams};
use lizard_daemon::{backoff, cluster, metrics::register};
use prometheus::{IntGauge, Registry};

pub const CONFIG_MAP: &str = "lizard-gateway-ca";
/// Whatever else keeps rewriting one of these objects is answered no faster than this.
pub const WRITE_SPACING: Duration = Duration::from_secs(1);
pub const RETRY_PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_secs(2), Duration::from_secs(60));

/// What callers should trust, in PEM. `None` until the Secret has been read.
pub type Bundle = Option<Arc<str>>;

#[derive(Clone)]
pub struct CertificateMetrics {
    pub(super) expiry: IntGauge,
    pub(super) unpublished: IntGauge,
}

impl CertificateMetrics {
    pub fn new(registry: &Registry) -> Self {
        let gauge = |name: &str, help: &str| register(registry, IntGauge::new(name, help));
        Self {
            expiry: gauge(
                "lizard_gateway_certificate_expiration_timestamp_seconds",
                "When the certificate that the operator issued for the gateway expires, or 0.",
            ),
            unpublished: gauge(
                "lizard_gateway_ca_unpublished_namespaces",
                "Namespaces in which the gateway's current CA cannot be published.",
            ),
        }
    }
}

/// They mark an object as ours, and let an uninstall find it.
pub fn labels() -> BTreeMap<String, String> {
    [("app.kubernetes.io/name", CONFIG_MAP), ("app.kubernetes.io/managed-by", cluster::MANAGER)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

/// For an apply that replaces the very version that was read. Without one it overwrites nobody else's fields.
pub fn applying(name: &str, resource_version: Option<String>) -> (ObjectMeta, PatchParams) {
    let params = PatchParams { force: resource_version.is_some(), ..PatchParams::apply(cluster::MANAGER) };
    (ObjectMeta { name: Some(name.to_owned()), labels: Some(labels()), resource_version, ..Default::default() }, params)
}
