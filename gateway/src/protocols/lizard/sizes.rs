//! The figures that Lizard reports for a size. A status has only the size's name.

use lizard_client::sizes;
use serde_json::{Value, json};

/// `null` for a size that is not known.
pub fn cpus(size: Option<&str>) -> Value {
    match size.and_then(sizes::multiple) {
        None => Value::Null,
        Some(1) => json!(0.5),
        Some(multiple) => json!(multiple / 2),
    }
}

/// `null` for a size that is not known.
pub fn memory_mb(size: Option<&str>) -> Value {
    json!(size.and_then(sizes::multiple).map(|multiple| 1024 * multiple))
}
