//! `kubectl lizard batch` and `results`, run by a person who has only `lizard-edit`, and so may read no Secret.

use std::fs;

use lizard_tests::process::Signal;

use super::{release, running, succeeded, tries};
use crate::support::*;

/// Writes the name as the score, and fails unless the item's `fails` is lower than the attempt.
const SOLVER: &str = r#"echo "log $LIZARD_ITEM_INDEX"; printf %s "$LIZARD_ITEM_NAME" >/score; cp /lizard/item.json /item;
    ! grep -q "\"fails\":\"[$LIZARD_ITEM_ATTEMPT-9]\"" /lizard/item.json"#;
const OUTPUTS: &str = "--template base --output score=/score --output item=/item";

fn rows(jsonl: &str) -> Result<Vec<Value>> {
    Ok(jsonl.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Runs a batch from a spreadsheet's file, and gets its results in every way. `flags` may name a store.
async fn evaluate(g: &GatewayFixture, flags: &str) -> Result<()> {
    let person = Person::join(g).await?;
    let file = "\u{feff}name;fails\r\n=1+$(id);0\r\n;;\r\n\"../a;\"\"b\"\"\";1\r\nbroken;9\r\n";
    fs::write(person.home.join("tasks.csv"), file)?;
    let command = format!("batch swe --items tasks.csv --retries 1 {OUTPUTS}{flags} -- {SOLVER}");
    let ran = person.run(&command).await?;
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_mentions(&ran.text(), &["2 of 3 succeeded, 1 failed, $0."]);
    assert_mentions(&ran.stderr, &["batch swe --retry-failed"]);
    assert_mentions(&person.fails(&command).await?, &["exists already"]);
    assert_mentions(&person.fails("batch swe --count 2 -- true").await?, &["choose another name"]);

    let stale = person.home.join("out/broken/score.tar.gz");
    fs::create_dir_all(person.home.join("out/broken"))?;
    fs::write(&stale, "from an earlier run")?;
    let all = rows(&person.ok("results swe -o jsonl --dir out").await?)?;
    let brief =
        |row: &Value| json!([row["name"], row["phase"], row["exitCode"], row["attempts"], row["outputs"]["score"]]);
    let expected = json!([
        ["=1+$(id)", "Succeeded", 0, 1, "=1+$(id)"],
        ["../a;\"b\"", "Succeeded", 0, 2, "../a;\"b\""],
        ["broken", "Failed", 1, 2, "broken"],
    ]);
    assert_eq!(json!(all.iter().map(brief).collect::<Vec<_>>()), expected);
    assert!(all.iter().all(|row| row["seconds"].is_u64() && row["costUSD"].is_number()), "{all:?}");
    assert!(!stale.exists());
    let read = |path: &str| fs::read_to_string(person.home.join("out").join(path));
    assert_eq!(
        [read("=1+$(id)/output")?, read("%2E.%2Fa;\"b\"/item")?],
        ["log 0\n", r#"{"name":"../a;\"b\"","fails":"1"}"#]
    );
    let csv = person.ok("results swe -o csv").await?;
    assert_mentions(
        &csv,
        &[",message,outputs.score,outputs.item,notShown\n0,'=1+$(id),Succeeded,Succeeded,0,1,", ",,'=1+$(id),"],
    );
    assert_mentions(&person.ok("results swe").await?, &["broken", "exited with 1"]);
    assert_eq!(person.ok("logs swe --index 2").await?, "log 2\n");
    assert_mentions(&person.fails("logs swe --index 3").await?, &["has 3 items"]);
    assert_mentions(&person.ok("status swe").await?, &["SandboxBatch swe", "2 of 3 succeeded", "failed: 2"]);
    assert_mentions(&person.ok("status").await?, &["BATCH", "swe"]);

    assert_eq!(person.run("batch swe --retry-failed").await?.code, 1);
    assert_eq!(g.lizard.state().await?.sandboxes_created, 7, "only the item that had failed has run again");
    assert_eq!(rows(&person.ok("results swe -o jsonl").await?)?.len(), 3);
    g.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_spreadsheet_goes_in_and_every_result_comes_back() -> Result<()> {
    evaluate(&GatewayFixture::start().await?, "").await
}

#[tokio::test]
async fn so_it_does_through_a_store_which_leaves_no_sandbox() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let store = Store::start(f.directory()).await?;
    f.operator().flag("--output-endpoints", &store.endpoint).start().await?;
    let (shared, g) = (Object(store.share(&f).await?), GatewayFixture::on(f, &[]).await?);
    evaluate(&g, &format!(" --output-store {} --output-store-secret s3", shared.text("/url"))).await?;
    g.until("every Sandbox to go", async || g.list(SANDBOX).await, Vec::is_empty).await?;

    // A policy's store will do, and lifts the limit on items. While it is down, no result is given up.
    provide(&g, POLICY, "team", json!({"defaults": {"outputStore": shared.0}})).await?;
    g.apply(BATCH, "big", json!({"template": super::job(&until_there_is("/go")), "count": 100_000, "parallelism": 1}))
        .await?;
    running(&g, 0).await?;
    let keys = g.get(SECRET, "s3").await?;
    g.remove(SECRET, "s3").await?;
    release(&g, 0).await?;
    g.stalled(BATCH, "big", Reason::OutputStoreRefused).await?;
    g.apply_object(SECRET, "s3", json!({"metadata": {"labels": keys["metadata"]["labels"]}, "data": keys["data"]}))
        .await?;
    let batch = succeeded(&g, "big", "0").await?;
    g.until("its Sandbox to go", async || tries(&g, 0).await, Vec::is_empty).await?;
    let record =
        format!("{}/{}/batches/big_{}/0/.result.json", shared.text("/url"), g.name, batch.text("/metadata/uid"));
    assert_eq!(serde_json::from_slice::<Value>(&store.get(&record).await?)?["exitCode"], 0);
    Ok(())
}

#[tokio::test]
async fn a_file_larger_than_a_config_map_runs_on_after_ctrl_c_and_goes_with_its_batch() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    let row = |index| format!("{}\n", json!({"name": format!("task-{index}"), "data": "x".repeat(250_000)}));
    fs::write(person.home.join("tasks.jsonl"), (0..5).map(row).collect::<String>())?;
    let script = format!("wc -c </lizard/item.json; [ $LIZARD_ITEM_INDEX != 0 ] || {}", until_there_is("/go"));
    let plugin =
        person.start(&format!("batch big --items tasks.jsonl --template base -- {script}"), "4 of 5 succeeded").await?;
    plugin.signal(Signal::INT)?;
    assert_eq!(plugin.exit().await?.code(), Some(130));
    assert_mentions(&plugin.log(), &["SandboxBatch big goes on"]);

    let ran = person.run("results big -o jsonl").await?;
    assert_eq!(
        rows(&ran.text())?.iter().map(|row| &row["name"]).collect::<Vec<_>>(),
        ["task-1", "task-2", "task-3", "task-4"]
    );
    assert_mentions(&ran.stderr, &["4 of 5 items have a result"]);
    running(&g, 0).await?;
    assert_eq!(person.ok("logs big").await?.matches("] 250027\n").count(), 5);
    assert_mentions(&person.fails("batch big --retry-failed").await?, &["has not finished"]);

    let parts = async || {
        anyhow::Ok(g.list(CONFIG_MAP).await?.iter().filter(|map| map.name().starts_with("big-items-")).count())
    };
    assert_eq!(parts().await?, 2);
    assert_mentions(&person.ok("delete --all").await?, &["sandboxbatch.sandbox.lizard.build/big deleted"]);
    g.lizard.ensure_empty().await?;
    g.until("the items to go", parts, |count| *count == 0).await?;

    fs::write(person.home.join("bad.csv"), "name,task\na,1\nb,2,3\n")?;
    for (line, cause) in [
        ("batch --items bad.csv -- true", "line 3: column 3 has no name"),
        ("batch --count 1001 -- true", "outputStore"),
        ("batch --count 2", "write what to run"),
        ("batch big --retries 1", "--items"),
        ("delete lbatch/big", "there is no SandboxBatch big"),
    ] {
        assert_mentions(&person.fails(line).await?, &[cause]);
    }
    g.until("no batch to be left", async || g.list(BATCH).await, Vec::is_empty).await.map(drop)
}
