//! What `status` shows. As an object, this is the output of `-o json` and `-o yaml`.

use serde::Serialize;

#[derive(Serialize)]
pub struct Fleet {
    pub sandboxes: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub batches: Vec<BatchRow>,
    #[serde(rename = "costUSD")]
    pub cost: f64,
    pub limits: Vec<Limit>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    pub name: String,
    pub phase: String,
    pub size: Option<String>,
    pub template: Option<String>,
    pub region: Option<String>,
    #[serde(rename = "sandboxID")]
    pub id: Option<String>,
    /// `None` before its start and after its end.
    pub time_left: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<String>,
    /// How long its disk has been paused, and billing.
    pub paused_for: Option<String>,
    #[serde(rename = "costUSD")]
    pub cost: Option<f64>,
    pub exit_code: Option<i32>,
    pub why: Option<Why>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchRow {
    pub namespace: String,
    pub name: String,
    pub phase: String,
    /// `None` until it has started.
    pub total: Option<i32>,
    pub active: i32,
    pub succeeded: i32,
    pub failed: i32,
    pub failed_indexes: Option<String>,
    /// Of the items that have a result.
    #[serde(rename = "costUSD")]
    pub cost: Option<f64>,
    pub why: Option<Why>,
}

/// Why something is not Ready, and what to do.
#[derive(Serialize)]
pub struct Why {
    pub reason: String,
    pub message: String,
    pub remedy: Option<String>,
}

#[derive(Serialize)]
pub struct Limit {
    pub namespace: String,
    pub policy: String,
    pub resource: String,
    pub used: Option<f64>,
    pub limit: f64,
}

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub sandbox: Row,
    pub volume: Option<Part>,
    pub ports: Vec<Part>,
}

/// A Volume or an ExposedPort.
#[derive(Default, Serialize)]
pub struct Part {
    pub name: String,
    pub phase: String,
    #[serde(rename = "sizeGB", skip_serializing_if = "Option::is_none")]
    pub size_gb: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub why: Option<Why>,
}
