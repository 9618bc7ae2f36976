//! Downloading and uploading files, also by a signed URL.

use std::io;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, stream};
use http::header;
use jiff::Timestamp;
use lizard_guest::supervisor::{Event, Request};
use serde_json::{Value, json};

use super::{
    context::{Context, Reply, ok},
    error::E2bError,
    headers,
    tokens::SignedUrl,
    uploads::Files,
};
use crate::proxy::Upload;

/// A file up to this size is read to its end before the answer begins, so that any failure has a status and a message.
const LARGEST_HELD_FILE: u64 = 256 << 10;

pub async fn download(mut context: Context, _: Upload) -> Reply {
    accept_signature(&mut context, "read").await?;
    let guest = context.enter().await?;
    let path = context.parameter("path").ok_or_else(|| E2bError::new(400, "Name the file in the parameter path"))?;
    let mut events = guest.send(&context.user()?, Request::Read { path }).await?;
    let Some(Event::Opened { size }) = events.next().await? else { return Err(E2bError::unexpected_answer()) };
    let events = if size.is_some_and(|size| size <= LARGEST_HELD_FILE) {
        stream::iter(events.all().await?).map(Ok).boxed()
    } else {
        events.into_stream()
    };
    let chunks = events.map(|event| match event {
        Ok(Event::Content { data }) => BASE64_STANDARD.decode(data).map(Bytes::from).map_err(io::Error::other),
        _ => Err(io::Error::other("the file could not be read to its end")),
    });
    let mut response = context.stream("application/octet-stream", chunks);
    if let Some(size) = size {
        response.headers_mut().insert(header::CONTENT_LENGTH, size.into());
    }
    Ok(response)
}

pub async fn upload(mut context: Context, body: Upload) -> Reply {
    accept_signature(&mut context, "write").await?;
    body.check_length()?;
    let guest = context.enter().await?;
    let (user, metadata) = (context.user()?, headers::file_metadata(&context.head.headers));
    let mut files = Files::of(&context.head.headers, context.parameter("path"), body)?;
    let mut written = Vec::new();
    while let Some((path, content)) = files.next().await? {
        let Some(Event::Entry(entry)) = guest.write_file(&user, path, metadata.clone(), content).await?.pop() else {
            return Err(E2bError::unexpected_answer());
        };
        written.push(json!({"name": entry.name, "type": "file", "path": entry.path, "metadata": entry.metadata}));
    }
    ok(Value::Array(written))
}

/// For a call that names no sandbox, finds the one whose token has signed its URL.
async fn accept_signature(context: &mut Context, operation: &'static str) -> Result<(), E2bError> {
    let (Some(signature), "") = (context.parameter("signature"), context.sandbox.as_str()) else { return Ok(()) };
    let url = SignedUrl {
        path: context.parameter("path").unwrap_or_default(),
        operation,
        user: context.parameter("username").unwrap_or_default(),
        expiration: context.parameter("signature_expiration"),
        signature,
    };
    let sandboxes = context.service.sandboxes.list(&context.call).await?;
    let Some(sandbox) = sandboxes.into_iter().find(|sandbox| url.is_for(sandbox)) else {
        return Err(E2bError::new(401, "invalid signature, or its sandbox has ended: make another URL"));
    };
    let is_valid = |expiration: String| expiration.parse().is_ok_and(|end: i64| Timestamp::now().as_second() <= end);
    if !url.expiration.is_none_or(is_valid) {
        return Err(E2bError::new(401, "signature is already expired"));
    }
    // The signature covers the user in the query, and not one in a header.
    headers::remove_guest_user(&mut context.head.headers);
    context.sandbox = sandbox.name;
    Ok(())
}
