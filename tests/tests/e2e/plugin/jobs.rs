//! `run` and `logs`.

use lizard_tests::process::Signal;

use super::*;

#[tokio::test]
async fn run_exits_with_the_commands_code_and_rm_leaves_nothing() -> Result<()> {
    let (g, person) = start().await?;
    let ran = person.run("run --rm --env A=1 --env A=b=c -- seq 100000; echo $A >&2; exit 3").await?;
    assert_eq!((ran.code, ran.text().lines().count(), said(&ran.stderr)), (3, 100_000, vec!["b=c"]));
    for (line, sign) in [("run --rm -- echo begun; sleep 600", "begun"), ("run --rm --volume absent -- true", "absent")]
    {
        let process = person.start(line, sign).await?;
        process.signal(Signal::INT)?;
        assert_eq!(process.exit().await?.code(), Some(130), "{}", process.log());
    }
    assert_mentions(
        &person.fails("run --rm --template typo -- true").await?,
        &["Refused", "typo", "Correct the flags"],
    );
    let (borrowed, kept) = tokio::join!(
        person.fails("run --rm --lifetime 6s -- sleep 600"),
        person.fails("run brief --lifetime 6s -- sleep 600")
    );
    for complaint in [borrowed?, kept?] {
        assert_mentions(&complaint, &["the lifetime of Sandbox", "(6s) ended at 20", "--lifetime"]);
        assert!(!complaint.contains("still") && !complaint.contains("connection"), "{complaint}");
    }
    g.remove(SANDBOX, "brief").await?;
    assert_none(&g, SANDBOX).await?;
    g.lizard.ensure_empty().await?;

    let ran = person.run("run job -- echo out; echo err >&2; exit 4").await?;
    assert_eq!((ran.code, ran.text().as_str(), said(&ran.stderr)), (4, "out\n", vec!["err"]), "{ran:?}");
    g.phase(SANDBOX, "job", "Failed").await?;
    assert_mentions(&person.fails("run job --rm -- true").await?, &["already exists"]);
    let kept = person.ok("logs job").await?;
    assert!(["out\nerr\n", "err\nout\n"].contains(&kept.as_str()), "{kept}");
    assert_eq!(person.ok("logs job --tail 1").await?, kept[4..]);
    let logs = format!("`kubectl lizard logs job -n {}`", g.name);
    assert_mentions(&person.fails("exec job -- true").await?, &["Sandbox job failed at 20", "exited with 4", &logs]);

    let numbers = numbers(300_000);
    for template in ["base", "interpreter"] {
        let ran = person.run(&format!("run {template} --template {template} -- seq 300000; exit 5")).await?;
        assert_eq!((ran.code, said(&ran.stderr)), (5, vec![]));
        assert!(ran.text() == numbers, "{template} gave {} lines", ran.text().lines().count());
    }
    g.phase(SANDBOX, "base", "Failed").await?;
    let ran = person.run("logs base").await?;
    assert!(numbers.ends_with(&format!("\n{}", ran.text())), "it begins with half a line");
    assert_mentions(&ran.stderr, &["output is missing", "64 KiB"]);
    assert_mentions(&person.fails("logs base -f").await?, &["output is missing", "not all of the output"]);
    assert_eq!(person.ok("logs base -f --tail 1").await?, "300000\n");

    let flags = "--template base --size mini --lifetime 90s --env A=b --volume data";
    let manifest = person.ok(&format!("run dry {flags} --dry-run -o yaml -- true")).await?;
    assert!(g.find(SANDBOX, "dry").await?.is_none());
    g.kubectl.apply(&manifest).await?;
    let spec = json!({
        "template": "base", "size": "mini", "lifetime": "1m30s", "env": [{"name": "A", "value": "b"}],
        "volumeRef": {"name": "data"}, "command": shell("true"),
    });
    assert_eq!(g.get(SANDBOX, "dry").await?["spec"], spec);
    assert_mentions(&person.fails("run --size 2 --dry-run=server").await?, &["nano, mini"]);
    assert_none(&g, SESSION).await
}

#[tokio::test]
async fn logs_has_setup_and_command_while_they_run_and_each_line_once() -> Result<()> {
    let (g, person) = start().await?;
    let setup = ["echo one".to_owned(), format!("echo two; {}", until_there_is("/go"))];
    let command = shell(&format!("echo three; {}; echo four", until_there_is("/stop")));
    g.apply(SANDBOX, "job", json!({"setup": setup, "command": command})).await?;
    let following = person.start("logs job -f", "two").await?;
    assert_eq!(person.ok("logs job").await?, "one\ntwo\n");
    let tailing = person.start("logs job -f --tail 1", "two").await?;

    let sandbox = g.get(SANDBOX, "job").await?;
    g.lizard.run(sandbox.id(), "touch /go").await?;
    following.find_in_log("the command", |line| (line == "three").then_some(())).await?;
    tailing.find_in_log("the command", |line| (line == "three").then_some(())).await?;
    tailing.signal(Signal::INT)?;
    tailing.exit().await?;
    assert_eq!(said(&tailing.log()), ["two", "three"]);
    // The stream is cut and the sandbox deleted while the plugin is not looking, so the rest has to come from the Secret.
    following.signal(Signal::STOP)?;
    g.delete(SESSION, g.list(SESSION).await?[0].name()).await?;
    g.lizard.run(sandbox.id(), "touch /stop").await?;
    g.phase(SANDBOX, "job", "Succeeded").await?;
    following.signal(Signal::CONT)?;
    assert!(following.exit().await?.success(), "{}", following.log());
    assert_eq!(said(&following.log()), ["one", "two", "three", "four"]);

    let late = person.run("logs job -f").await?;
    assert_eq!((late.code, late.text().as_str()), (1, "three\nfour\n"));
    assert_mentions(&late.stderr, &["the output of setup is missing"]);
    assert_eq!(person.ok("logs job -f --tail 2").await?, "three\nfour\n");

    let without_gateway = Person { gateway_url: String::new(), ..person };
    assert_eq!(without_gateway.ok("logs job").await?, "three\nfour\n");
    let admin = Person { kubeconfig: g.cluster.kubeconfig(), ..without_gateway };
    assert_eq!(admin.ok(&format!("logs job -n {}", g.name)).await?, "three\nfour\n");
    Ok(())
}

#[tokio::test]
async fn every_command_says_that_a_sandbox_expired_and_when() -> Result<()> {
    let (g, person) = start().await?;
    g.apply(SANDBOX, "over", json!({"lifetime": "1s"})).await?;
    let end = g.phase(SANDBOX, "over", "Expired").await?.time("/status/completionTime")?;
    let expired = format!("Sandbox over expired at {end}");
    let inside = ["exec over -- true", "shell over", "cp over:/etc/hosts .", "logs over", "url over"];
    for line in
        inside.into_iter().chain(["expose over 80", "extend over 1h", "pause over", "resume over", "snapshot over"])
    {
        assert_mentions(&person.fails(line).await?, &[&expired]);
    }
    assert_mentions(&person.ok("status over").await?, &[&expired]);
    Ok(())
}
