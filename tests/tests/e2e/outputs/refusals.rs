//! Stores that cannot be used, and where the operator does not go for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

/// A server that gives every request the same status line and headers. Returns its URL, and its count of connections.
async fn answering(head: String) -> Result<(String, Arc<AtomicUsize>)> {
    let (listener, count) = (TcpListener::bind("127.0.0.1:0").await?, Arc::<AtomicUsize>::default());
    let (url, counted) = (format!("http://{}", listener.local_addr()?), count.clone());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            counted.fetch_add(1, Ordering::Relaxed);
            let _ = client.read(&mut [0; 8192]).await;
            let reply = format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            let _ = client.write_all(reply.as_bytes()).await;
        }
    });
    Ok((url, count))
}

#[tokio::test]
async fn a_store_that_cannot_be_used_starts_nothing_until_its_secret_is_corrected() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let store = Store::start(f.directory()).await?;
    let (unlisted, visits) = answering("200 OK".to_owned()).await?;
    let (redirecting, _) = answering(format!("302 Found\r\nLocation: {unlisted}/")).await?;
    assert_mentions(&f.operator().flag("--output-endpoints", "minio:9000").fail().await?, &["write aws, none, or"]);
    // Keys that would work are in the operator's own environment.
    let operator = f.operator().env("AWS_ACCESS_KEY_ID", &store.key_id).env("AWS_SECRET_ACCESS_KEY", &store.secret_key);
    operator.flag("--output-endpoints", &format!("{},{redirecting}", store.endpoint)).start().await?;

    let with = |key: &str, value: &str| {
        let mut keys = store.keys();
        keys[key] = value.into();
        keys
    };
    f.apply_object(SECRET, "private", json!({"stringData": store.keys()})).await?;
    let cases = [
        ("absent", Value::Null, "results", "does not exist"),
        ("private", Value::Null, "results", "is not shared"),
        ("keyless", json!({"AWS_ENDPOINT_URL": store.endpoint}), "results", "has no key AWS_ACCESS_KEY_ID"),
        ("wrong", with("AWS_SECRET_ACCESS_KEY", "mistyped"), "results", "HTTP 403 SignatureDoesNotMatch"),
        ("bucket", store.keys(), "typo", "make the bucket"),
        ("unlisted", with("AWS_ENDPOINT_URL", &unlisted), "results", "--output-endpoints does not list"),
        ("redirect", with("AWS_ENDPOINT_URL", &redirecting), "results", "a redirect, which is never followed"),
    ];
    for (name, keys, bucket, _) in &cases {
        if !keys.is_null() {
            share_secret(&f, name, keys.clone()).await?;
        }
        let output_store = json!({"url": format!("s3://{bucket}"), "secretRef": {"name": name}});
        f.apply(SANDBOX, name, json!({"template": "base", "command": ["echo", "hi"], "outputStore": output_store}))
            .await?;
    }
    for (name, .., words) in cases {
        assert_mentions(f.stalled(SANDBOX, name, Reason::OutputStoreRefused).await?.message(), &[words]);
    }
    assert_eq!((f.lizard.count(Operation::CreateSandbox).await?, visits.load(Ordering::Relaxed)), (0, 0));

    share_secret(&f, "wrong", with("AWS_SECRET_ACCESS_KEY", &format!("\u{feff}{}\r\n", store.secret_key))).await?;
    let job = f.phase(SANDBOX, "wrong", "Succeeded").await?;
    assert_eq!(store.get(job.text("/status/log/url")).await?, b"hi\n");
    let shown = format!("{:?} {}", f.list(SANDBOX).await?, f.operator_logs());
    assert!(!shown.contains(&store.key_id) && !shown.contains(&store.secret_key), "a key has leaked");
    Ok(())
}
