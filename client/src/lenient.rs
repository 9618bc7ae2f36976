//! Readers for the fields of a reply. Lizard publishes no schema, and one odd field must not hide a whole sandbox.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// Longer than any id, name or word that Lizard is known to send. Callers store these in fields with a bound.
const LONGEST_WORD: usize = 255;

/// The value, or `None` if it is null or of another type.
pub(crate) fn value<'de, D: Deserializer<'de>, T: DeserializeOwned>(field: D) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(Value::deserialize(field)?).ok())
}

/// A short string that is not empty.
pub(crate) fn word<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    Ok(value::<_, String>(field)?.filter(|text| (1..=LONGEST_WORD).contains(&text.len())))
}

/// Lizard's words on why something failed, made safe to show.
pub(crate) fn complaint<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    Ok(value::<_, String>(field)?.map(|text| crate::redact::scrub(&text, &[])).filter(|text| !text.is_empty()))
}

/// A finite number that is not negative, bare or in a string.
pub(crate) fn amount<'de, D: Deserializer<'de>>(field: D) -> Result<Option<f64>, D::Error> {
    let number = match Value::deserialize(field)? {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    Ok(number.filter(|number| (0.0..1e9).contains(number)))
}

/// A time as ISO 8601 or as Unix milliseconds, where 0 means none.
pub(crate) fn time<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Timestamp>, D::Error> {
    let from_millis = |millis: f64| if millis > 0.0 { Timestamp::from_millisecond(millis as i64).ok() } else { None };
    Ok(match Value::deserialize(field)? {
        Value::String(text) => text.parse().ok().or_else(|| text.parse().ok().and_then(from_millis)),
        other => other.as_f64().and_then(from_millis),
    })
}

/// The entries of an object whose values are strings.
pub(crate) fn strings<'de, D: Deserializer<'de>>(field: D) -> Result<Option<BTreeMap<String, String>>, D::Error> {
    let Value::Object(entries) = Value::deserialize(field)? else { return Ok(None) };
    Ok(Some(entries.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))).collect()))
}
