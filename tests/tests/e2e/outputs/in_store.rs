//! With a store, also while it, Lizard or the operator fails.

use lizard_tests::speed::peak_mib;

use super::*;

/// Three parts, of which the last is short.
const DATA: &str = "head -c 17000000 /dev/urandom >data; sha256sum <data | cut -c1-64 >sum";

fn job_with_data(store: &Value) -> Value {
    let outputs = json!([output("data", "/root/data"), output("sum", "/root/sum")]);
    json!({"template": "base", "command": shell(DATA), "outputs": outputs, "outputStore": store})
}

async fn assert_data_is_whole(f: &Fixture, store: &Store, name: &str) -> Result<()> {
    let job = finished(f, name).await?;
    assert_eq!(job.reason(), "Succeeded", "{job:?}");
    let made = String::from_utf8(store.get(job.text("/status/outputs/1/url")).await?)?;
    let stored = sha256(&store.get(job.text("/status/outputs/0/url")).await?);
    assert_eq!([&stored, job.text("/status/outputs/0/sha256")], [made.trim_end(); 2]);
    Ok(())
}

/// Applies a job, and returns once its upload has begun, with the fault that keeps that from going on.
async fn begin_upload(f: &Fixture, store: &Store, name: &str, output_store: &Value) -> Result<u64> {
    let hold = f.lizard.inject(Fault::hold().on(Operation::ReadFile)).await?;
    f.apply(SANDBOX, name, job_with_data(output_store)).await?;
    f.until("the upload to begin", async || Ok(store.unfinished_uploads()), |count| *count == 1).await?;
    Ok(hold)
}

#[tokio::test]
async fn large_outputs_and_a_whole_log_pass_through_a_small_operator_to_a_person() -> Result<()> {
    let (f, operator, store, output_store) = start_with_store().await?;
    f.apply(POLICY, "defaults", json!({"defaults": {"outputStore": output_store}})).await?;
    f.ready(POLICY, "defaults").await?;
    let before = peak_mib(&operator)?;
    f.lizard.inject(Fault::status(503).on(Operation::ReadFile).with_chance(0.2, 1)).await?;
    // Without a store, a log loses its beginning once its sixth segment begins.
    let script = "for next in 1 2 3 4 5; do head -c 16777216 /dev/zero; \
                  until [ -e /var/lib/lizard-operator/*/command.log.$next ]; do echo; done; done; echo last";
    let noisy = json!({"setup": ["echo first"], "command": shell(script)});
    f.apply(SANDBOX, "noisy", noisy).await?;
    let mut data = job_with_data(&output_store);
    data["outputStore"]["url"] = "s3://results".into();
    f.apply(SANDBOX, "data", data).await?;
    let server = provide(&f, SANDBOX, "server", json!({})).await?;
    assert!(server["status"]["outputStore"].is_null(), "only a job takes the default");

    let noisy = finished(&f, "noisy").await?;
    let url = format!("s3://results/evals/{}/sandboxes/noisy/{}/output", f.name, noisy.id());
    assert_eq!((noisy.reason(), noisy.text("/status/log/url")), ("Succeeded", &url[..]), "{noisy:?}");
    let log = store.get(&url).await?;
    assert!(log.len() > 5 << 24 && log.starts_with(b"first\n\0") && log.ends_with(b"last\n"), "{}", log.len());
    assert_eq!(noisy["status"]["log"]["size"], log.len());
    assert!(f.secret_value("noisy-output", "output").await?.ends_with("last\n"));
    assert_data_is_whole(&f, &store, "data").await?;
    assert!(!f.get(SANDBOX, "data").await?.text("/status/log/url").contains("evals"), "its own store wins");
    let growth = peak_mib(&operator)? - before;
    assert!(growth < 60.0, "the operator grew by {growth} MiB");

    let g = GatewayFixture::on(f, &[]).await?;
    let person = Person { gateway_url: String::new(), ..Person::join(&g).await? };
    person.ok("outputs data --dir out").await?;
    let downloaded = sha256(&std::fs::read(person.home.join("out/data"))?);
    assert_eq!(person.ok("outputs data sum").await?.trim_end(), downloaded);
    let shown = format!("{:?} {:?} {}", g.list(SANDBOX).await?, g.lizard.state().await?, g.operator_logs());
    assert!(!shown.contains(&store.key_id) && !shown.contains(&store.secret_key), "a key has leaked");
    Ok(())
}

#[tokio::test]
async fn neither_a_store_that_is_down_nor_a_crash_loses_an_output_or_leaves_an_upload() -> Result<()> {
    let (f, mut operator, store, output_store) = start_with_store().await?;
    let hold = begin_upload(&f, &store, "outage", &output_store).await?;
    // The upload holds up nothing else.
    f.apply(SANDBOX, "other", json!({"template": "base", "command": ["true"]})).await?;
    f.phase(SANDBOX, "other", "Succeeded").await?;
    store.relay.refuse();
    f.lizard.clear(hold).await?;
    f.waiting(SANDBOX, "outage", Reason::OutputStoreUnavailable).await?;
    let job = f.wait(SANDBOX, "outage", "paused", |job| job["status"]["pauseTime"].is_string()).await?;
    assert_mentions(job.message(), &["s3://results/evals", "cannot be reached"]);
    // Neither the end of its lifetime nor a new operator gives it up.
    edit(&f, "outage", json!({"lifetime": "1s"})).await?;
    operator.restart().await?;
    f.listings(2).await?;
    assert_eq!((f.lizard.state().await?.sandboxes.len(), f.lizard.count(Operation::ResumeSandbox).await?), (1, 0));
    store.relay.cut();
    assert_data_is_whole(&f, &store, "outage").await?;
    assert_eq!(store.unfinished_uploads(), 0);

    let hold = begin_upload(&f, &store, "crash", &output_store).await?;
    operator.kill();
    f.lizard.clear(hold).await?;
    operator.restart().await?;
    assert_data_is_whole(&f, &store, "crash").await?;
    assert_eq!(store.unfinished_uploads(), 0);

    let hold = begin_upload(&f, &store, "deleted", &output_store).await?;
    operator.kill();
    f.delete(SANDBOX, "deleted").await?;
    f.lizard.clear(hold).await?;
    operator.restart().await?;
    f.gone(SANDBOX, "deleted").await?;
    assert_eq!(store.unfinished_uploads(), 0);
    f.lizard.ensure_empty().await
}
