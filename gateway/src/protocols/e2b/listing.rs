//! Lists of sandboxes, with their filters, and the pages of any list.

use axum::{Json, response::IntoResponse};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderValue;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    context::{Context, Reply},
    error::E2bError,
    headers::NEXT_TOKEN,
    sandboxes::{details_json, started_at, state, template_id},
};
use crate::{
    proxy::Upload,
    service::{map_in_turns, sandboxes::SandboxInfo},
};

const DEFAULT_PAGE_SIZE: usize = 100;

/// Where an item stands in a list: its time, and its name.
pub type Place = (Timestamp, String);

pub async fn list(context: Context, _: Upload) -> Reply {
    let mut sandboxes = context.service.sandboxes.list(&context.call).await?;
    let metadata = metadata_filter(&context.parameter("metadata").unwrap_or_default());
    let states = context.parameters("state").join(",");
    let states: Vec<_> = states.split(',').filter(|state| !state.is_empty()).collect();
    if states.iter().any(|state| !matches!(*state, "running" | "paused")) {
        return Err(invalid("state", "running, paused or both"));
    }
    let earliest = context.parameter("startedAfter").map(|time| time.parse::<Timestamp>()).transpose();
    let earliest = earliest.map_err(|_| invalid("startedAfter", "a time such as 2030-01-01T12:00:00Z"))?;
    let template = context.parameter("template");

    sandboxes.retain(|sandbox| {
        state(sandbox).is_some_and(|state| states.is_empty() || states.contains(&state))
            && metadata.iter().all(|(key, value)| sandbox.metadata.get(key) == Some(value))
            && earliest.is_none_or(|earliest| started_at(sandbox) >= earliest)
            && template.as_ref().is_none_or(|template| template == template_id(sandbox))
    });
    let item = |sandbox: SandboxInfo| ((started_at(&sandbox), sandbox.name.clone()), sandbox);
    page(&context, sandboxes.into_iter().map(item).collect(), |sandbox| details_json(&context, &sandbox)).await
}

/// The page that the query asks for, newest first unless it says otherwise. A page's token is the place of its last item,
/// so no item is skipped or repeated when others come and go in between.
pub async fn page<T>(context: &Context, mut items: Vec<(Place, T)>, render: impl Fn(T) -> Value) -> Reply {
    let size = match context.parameter("limit").map(|limit| limit.parse::<usize>()) {
        None => DEFAULT_PAGE_SIZE,
        Some(Ok(size @ 1..)) => size,
        Some(_) => return Err(invalid("limit", "a whole number from 1")),
    };
    let is_ascending = match context.parameter("order").as_deref() {
        Some("asc") => true,
        Some("desc") | None => false,
        Some(_) => return Err(invalid("order", "asc or desc")),
    };
    let compare = |first: &Place, second: &Place| if is_ascending { first.cmp(second) } else { second.cmp(first) };
    items.sort_by(|first, second| compare(&first.0, &second.0));
    if let Some(token) = context.parameter("nextToken") {
        let last =
            BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice::<Place>(&json).ok());
        let last = last.ok_or_else(|| invalid("nextToken", "the token of the page before"))?;
        items.retain(|item| compare(&item.0, &last).is_gt());
    }

    let last_place = if items.len() > size { serde_json::to_vec(&items[size - 1].0).ok() } else { None };
    items.truncate(size);
    let mut response = Json(map_in_turns(items, |(_, item)| render(item)).await).into_response();
    if let Some(Ok(token)) = last_place.map(|place| HeaderValue::try_from(BASE64_URL_SAFE_NO_PAD.encode(place))) {
        response.headers_mut().insert(NEXT_TOKEN, token);
    }
    Ok(response)
}

/// The filter is a form of its own inside one value of the query, and its keys and values are encoded once more.
fn metadata_filter(form: &str) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    url::form_urlencoded::parse(form.as_bytes()).map(|(key, value)| (decoded(&key), decoded(&value))).collect()
}

fn invalid(parameter: &str, expected: &str) -> E2bError {
    E2bError::new(400, format!("The parameter {parameter} is not valid: write {expected}"))
}
