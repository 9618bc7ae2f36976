//! Without a store.

use std::fs;

use super::*;

#[tokio::test]
async fn outputs_are_saved_however_a_job_ends_and_what_is_not_saved_is_named() -> Result<()> {
    let f = start_without_resync().await?;
    let odd = "/root/-a 'b' $(touch x) *\n;é";
    let score = json!([output("score", "/root/score")]);
    let until_stopped = "trap 'echo partial >score; echo stopped; exit' TERM; touch begun; sleep 600 & wait";
    let mut cases = vec![
        (
            "failed".to_owned(),
            json!({"command": shell("echo 0 >score; exit 3"), "outputs": [output("gone", "/gone"), score[0]]}),
            ("CommandFailed", "0\n", r#""gone" is missing"#),
        ),
        (
            "setup".to_owned(),
            json!({"setup": ["echo early >score; false"], "command": ["true"], "outputs": score}),
            ("SetupFailed", "early\n", "exited with 1"),
        ),
        (
            "unsaved".to_owned(),
            json!({
                "command": shell("echo 1 >score; head -c 921599 /dev/zero >big; mkfifo pipe"),
                "outputs": [score[0], output("big", "/root/big"), output("pipe", "/root/pipe")],
            }),
            ("OutputNotSaved", "1\n", r#""big" has 921599 bytes"#),
        ),
    ];
    for template in ["base", "interpreter"] {
        let outputs = json!([output("score", odd), {"name": "extra", "path": "/absent", "optional": true}]);
        let spec = json!({"template": template, "command": ["sh", "-c", "echo 1 >\"$0\"", odd], "outputs": outputs});
        cases.push((format!("done-{template}"), spec, ("Succeeded", "1\n", "exited with 0")));
        let spec = json!({"template": template, "command": shell(until_stopped), "outputs": score});
        cases.push((format!("late-{template}"), spec, ("DeadlineExceeded", "partial\n", "had not ended")));
    }
    for (name, spec, _) in &cases {
        f.apply(SANDBOX, name, spec.clone()).await?;
    }
    for name in ["late-base", "late-interpreter"] {
        prints(&f, &f.ready(SANDBOX, name).await?, "ls /root/begun", "/root/begun\n").await?;
        edit(&f, name, json!({"lifetime": "1s"})).await?;
    }
    for (name, _, (reason, content, words)) in &cases {
        let job = finished(&f, name).await?;
        assert_eq!((job.reason(), saved(&job)), (*reason, vec!["score"]), "{job:?}");
        assert_mentions(job.message(), &[words]);
        assert_eq!(f.secret_value(&format!("{name}-output"), "score").await?, *content, "{name}");
        let expected = json!({"name": "score", "size": content.len(), "sha256": sha256(content.as_bytes())});
        assert_eq!(job["status"]["outputs"][0], expected);
    }
    assert_mentions(f.get(SANDBOX, "unsaved").await?.text("/status/outputError"), &["\"big\"", "\"pipe\" is neither"]);
    assert_mentions(&f.secret_value("late-base-output", "output").await?, &["stopped"]);
    f.lizard.ensure_empty().await?;

    // What an earlier run has left is not taken for the result of the next.
    let before = f.get(SANDBOX, "done-base").await?;
    edit(&f, "done-base", json!({"updatePolicy": "Recreate", "command": ["true"]})).await?;
    let again = f.phase(SANDBOX, "done-base", "Failed").await?;
    assert!(again.id() != before.id() && saved(&again).is_empty(), "{again:?}");
    assert!(f.get(SECRET, "done-base-output").await?["data"]["score"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_person_who_may_not_read_secrets_gets_outputs_up_to_the_limit() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    let flags = "--template base --output score=score --output report=/root/report --output extra?=/absent";
    let script = "echo 0.9 >score; mkdir -p report/a; echo inner >report/a/b; echo said";
    assert_eq!(person.ok(&format!("run job {flags} --output-dir out -- {script}")).await?, "said\n");
    let read = |name: &str| fs::read_to_string(person.home.join("out").join(name));
    assert_eq!([read("score")?, read("output")?], ["0.9\n", "said\n"]);
    let mut tar = programs::shell()?;
    tar.args(["-c", "tar -xzOf out/report.tar.gz ./a/b"]).current_dir(&person.home);
    assert_eq!(Person::finish(tar, b"").await?.text(), "inner\n");
    assert_eq!(person.ok("outputs job score").await?, "0.9\n");
    assert_mentions(&person.ok("outputs job").await?, &["score", "4 B", "report.tar.gz", "Secret job-output"]);
    assert_mentions(&person.fails("outputs job extra").await?, &["no output extra", "output, score, report"]);
    g.patch(SECRET, "job-output", json!({"stringData": {"score": "1.0\n"}})).await?;
    assert_mentions(&person.fails("outputs job score").await?, &["has been changed"]);

    let script = "head -c 921600 /dev/urandom >full; seq 20000";
    let ran = person.run(&format!("run full --output full=full --output gone=/gone -- {script}")).await?;
    assert_eq!(ran.code, 1, "{}", ran.stderr);
    assert_mentions(&ran.stderr, &[r#""gone" is missing"#]);
    let bytes = person.run("outputs full full").await?.stdout;
    assert_eq!(
        (bytes.len(), &sha256(&bytes)[..]),
        (921_600, finished(&g, "full").await?.text("/status/outputs/0/sha256"))
    );

    for (line, words) in [
        ("run --output a=/a", "only a job"),
        ("run --rm --output a=/a -- true", "only a job"),
        ("run --output ../a=/a -- true", "write a name"),
        ("run --output a=/a --output a=/b -- true", "twice"),
        ("run --output wide", "json, yaml, or NAME=PATH"),
    ] {
        let ran = person.run(line).await?;
        assert!(ran.code == 2 && ran.stderr.contains(words), "{line}: {ran:?}");
    }
    Ok(())
}
