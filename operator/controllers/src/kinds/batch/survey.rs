//! Makes sense of the template and the ConfigMaps that a batch names. Nothing here does I/O.

use k8s_openapi::api::core::v1::ConfigMap;
use lizard_crds::{
    Reason,
    batch::{
        ItemsKey, Part,
        items::{self, InvalidItems, Row},
    },
};

use crate::{
    kinds::common::Obstacle,
    object::{Cause, State},
};

pub fn missing_template(name: &str) -> Obstacle {
    (State::Progressing, Cause::new(Reason::WaitingForTemplate, format!("Waiting for SandboxTemplate {name:?}")))
}

/// The items in one key of a ConfigMap.
pub fn rows(file: &ItemsKey, config_map: Option<ConfigMap>) -> Result<Vec<Row>, Obstacle> {
    let ItemsKey { name, key } = file;
    let waiting = |message: String| (State::Progressing, Cause::new(Reason::WaitingForConfigMap, message));
    let found = config_map.ok_or_else(|| waiting(format!("Waiting for ConfigMap {name:?}, which has the items")))?;
    let text = found.data.and_then(|mut data| data.remove(key)).map(String::into_bytes);
    let bytes = text.or(found.binary_data.and_then(|mut data| data.remove(key)).map(|bytes| bytes.0));
    let bytes =
        bytes.ok_or_else(|| waiting(format!("ConfigMap {name:?} has no key {key:?}: add it, with the items")))?;
    items::parse(&bytes).map_err(|error| invalid(file, &error))
}

pub fn invalid(ItemsKey { name, key }: &ItemsKey, error: &InvalidItems) -> Obstacle {
    (State::Stalled, Cause::new(Reason::InvalidItems, format!("Key {key:?} of ConfigMap {name:?}: {error}")))
}

/// An index would otherwise stand for one item in the results, and for another in the file.
pub fn ensure_unchanged(file: &ItemsKey, rows: Vec<Row>, expected: &Part) -> Result<Vec<Row>, Obstacle> {
    if Part::of(&rows) == *expected {
        return Ok(rows);
    }
    let ItemsKey { name, key } = file;
    let message = format!(
        "Key {key:?} of ConfigMap {name:?} has other items than when the batch started. Put those back, and it goes on"
    );
    Err((State::Stalled, Cause::new(Reason::InvalidItems, message)))
}
