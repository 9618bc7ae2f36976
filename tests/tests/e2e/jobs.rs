//! `files`, `setup` and `command`, run to their end in sandboxes that really run them.

use k8s_openapi::api::core::v1::Secret;

use crate::support::*;

/// `base` has busybox's shell and tools, and `interpreter` has dash and GNU's.
const TEMPLATES: [&str; 2] = ["base", "interpreter"];

async fn output_bytes(f: &Fixture, name: &str) -> Result<Vec<u8>> {
    let secret: Secret = serde_json::from_value(f.get(SECRET, &format!("{name}-output")).await?.0)?;
    Ok(secret.data.unwrap_or_default().remove("output").context("the Secret has no output")?.0)
}

#[tokio::test]
async fn a_job_runs_its_steps_in_order_records_its_result_and_is_deleted() -> Result<()> {
    let f = start_without_resync().await?;
    for template in TEMPLATES {
        let spec = json!({
            "template": template,
            "files": [{"path": "/app/run.sh", "content": "#!/bin/sh\ncat order\necho oops >&2\npwd\n", "mode": "0755"}],
            "setup": ["echo one >order", "echo two >>order"],
            "command": ["./run.sh"],
            "workingDir": "/app",
        });
        f.apply(SANDBOX, template, spec.clone()).await?;
        let job = f.phase(SANDBOX, template, "Succeeded").await?;
        assert_eq!(job["status"]["exitCode"], 0);
        assert_eq!(f.secret_value(job.text("/status/outputSecretName"), "output").await?, "one\ntwo\noops\n/app\n");
        f.lizard.ensure_empty().await?;

        f.wait(SANDBOX, template, "without its finalizer", |it| !it.has_finalizer()).await?;
        f.apply(SANDBOX, template, spec).await?;
        f.remove(SANDBOX, template).await?;
        f.gone(SECRET, &format!("{template}-output")).await?;
    }
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 2);
    Ok(())
}

#[tokio::test]
async fn each_way_to_fail_names_its_step_and_keeps_its_output() -> Result<()> {
    let f = Fixture::start().await?;
    let cases = [
        ("exit", json!({"command": shell("echo bad; exit 3")}), 3, "CommandFailed", "The command exited with 3", "bad"),
        (
            "missing",
            json!({"command": ["no-such-program"]}),
            127,
            "CommandFailed",
            "exited with 127",
            "no-such-program",
        ),
        ("killed", json!({"command": shell("echo last; kill -9 $$")}), 137, "CommandFailed", "with 137", "last"),
        (
            "equals",
            json!({
                "files": [{"path": "/a=b", "content": "#!/bin/sh\necho ran; exit 7", "mode": "0755"}],
                "env": [{"name": "a.b"}],
                "command": ["/a=b"],
            }),
            7,
            "CommandFailed",
            "with 7",
            "ran",
        ),
        (
            "setup",
            json!({"setup": ["true", "echo why; false", "echo never"], "command": ["true"], "restartPolicy": "Always"}),
            1,
            "SetupFailed",
            r#"Step setup[1] ("echo why; false") exited with 1"#,
            "why",
        ),
        ("files", json!({"files": [{"path": "/tmp"}]}), 2, "SetupFailed", "Step files exited", "/tmp"),
        ("runner", json!({"command": shell("echo last; kill -9 $PPID")}), 137, "CommandFailed", "with 137", "last"),
        (
            "wiped",
            json!({"command": shell("sleep 2; rm -r /var/lib/lizard-operator")}),
            125,
            "CommandFailed",
            "125",
            "removed",
        ),
    ];
    for (name, spec, ..) in &cases {
        f.apply(SANDBOX, name, spec.clone()).await?;
    }
    for (name, _, code, reason, message, output) in cases {
        let job = f.phase(SANDBOX, name, "Failed").await?;
        assert_eq!((&job["status"]["exitCode"], job.reason()), (&json!(code), reason), "{job:?}");
        assert_mentions(job.message(), &[message, &format!("{name}-output")]);
        assert_mentions(&f.secret_value(&format!("{name}-output"), "output").await?, &[output]);
    }
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn awkward_text_and_binary_data_arrive_exactly() -> Result<()> {
    let f = Fixture::start().await?;
    let awkward = "-it's a \"$(touch /pwned)\" `x` \\n *\n\tné 😀\n";
    let (folder, bytes) = (format!("/{awkward}"), "AAH//g0KJw==");
    f.apply_object(CONFIG_MAP, "blob", json!({"binaryData": {"bytes": bytes}})).await?;
    share_secret(&f, "key", json!({"text": awkward})).await?;
    // `env` prints what the command itself was given, where a shell would drop a name that it cannot have.
    let script =
        r#"printf '%s|' "$PWD" "$1" "$2" "$PLAIN" "$dir"; cat "$1" secret blob from-setup; stat -c %a secret blob"#;
    for template in TEMPLATES {
        let spec = json!({
            "template": template,
            "env": [{"name": "PLAIN", "value": awkward}, {"name": "dir", "value": "mine"}],
            "files": [
                {"path": format!("{folder}/x{awkward}"), "content": awkward},
                {"path": format!("{folder}/secret"), "valueFrom": {"secretKeyRef": {"name": "key", "key": "text"}}},
                {"path": format!("{folder}/blob"), "valueFrom": {"configMapKeyRef": {"name": "blob", "key": "bytes"}}},
                {"path": "/absent", "valueFrom": {"configMapKeyRef": {"name": "absent", "key": "k", "optional": true}}},
            ],
            "setup": ["cat >from-setup <<'END'\n'é' $HOME\nEND\n[ ! -e /absent ] && [ ! -e /pwned ]"],
            "command": ["sh", "-c", script, "sh", format!("x{awkward}"), ""],
            "workingDir": folder,
        });
        f.apply(SANDBOX, template, spec).await?;
        let odd = json!([{"name": "a.b-c", "value": awkward}, {"name": "IFS", "value": "x"}, {"name": "PATH", "value": "/none"}]);
        f.apply(
            SANDBOX,
            &format!("{template}-env"),
            json!({"template": template, "env": odd, "command": ["/usr/bin/env"]}),
        )
        .await?;
    }
    for template in TEMPLATES {
        f.phase(SANDBOX, template, "Succeeded").await?;
        let text = format!("{folder}|x{awkward}||{awkward}|mine|{awkward}{awkward}");
        let expected = [text.as_bytes(), b"\0\x01\xff\xfe\r\n'", "'é' $HOME\n600\n644\n".as_bytes()].concat();
        assert_eq!(output_bytes(&f, template).await?, expected, "{template}");

        f.phase(SANDBOX, &format!("{template}-env"), "Succeeded").await?;
        let variables = f.secret_value(&format!("{template}-env-output"), "output").await?;
        assert_mentions(&variables, &[&format!("a.b-c={awkward}\n"), "IFS=x\n", "PATH=/none\n"]);
        assert!(!variables.contains("lz_"), "{variables}");
    }
    Ok(())
}

#[tokio::test]
async fn a_step_may_do_what_scripts_do_in_a_container() -> Result<()> {
    let f = Fixture::start().await?;
    let setup = ["trap 'trap \"\" TERM; kill 0' EXIT; sleep 1000 &", "(sleep 0.2; echo late; touch /lived) &"];
    let script = format!(
        "echo out; echo err >/dev/stderr; {}; trap 'echo interrupted' INT; kill -INT $$; echo end",
        until_there_is("/lived")
    );
    for template in TEMPLATES {
        f.apply(SANDBOX, template, json!({"template": template, "setup": setup, "command": shell(&script)})).await?;
    }
    for template in TEMPLATES {
        f.phase(SANDBOX, template, "Succeeded").await?;
        assert_eq!(f.secret_value(&format!("{template}-output"), "output").await?, "out\nerr\ninterrupted\nend\n");
    }
    Ok(())
}

#[tokio::test]
async fn only_the_last_64_kib_are_kept_and_none_of_it_is_told_elsewhere() -> Result<()> {
    let f = Fixture::start().await?;
    let script = "head -c 200000000 /dev/zero; [ $(du -sm /var/lib/lizard-operator | cut -f1) -lt 170 ] || exit 1; \
                  seq 100000; echo sesame$((6 * 7))";
    f.apply(SANDBOX, "loud", json!({"template": "base", "command": shell(script)})).await?;
    let job = f.phase(SANDBOX, "loud", "Succeeded").await?;

    let all: String = (1..=100_000).map(|line| format!("{line}\n")).chain(["sesame42\n".to_owned()]).collect();
    assert!(output_bytes(&f, "loud").await? == all.as_bytes()[all.len() - 65_536..]);
    let told = format!("{job:?}{:?}{}", f.events(SANDBOX, "loud").await?, f.operator_logs());
    assert!(!told.contains("sesame42"), "{told}");
    Ok(())
}

#[tokio::test]
async fn ready_waits_for_setup_and_a_sandbox_without_a_command_is_then_left_alone() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "dev", json!({"setup": ["sleep 1000 &", until_there_is("/go")]})).await?;
    let sandbox = f.wait(SANDBOX, "dev", "at its second step", |it| it["status"]["step"] == "setup[1]").await?;
    assert_eq!((sandbox.phase(), sandbox.reason()), ("Starting", "SettingUp"));

    f.lizard.run(sandbox.id(), "touch /go").await?;
    f.ready(SANDBOX, "dev").await?;
    f.listings(1).await?;
    let (calls, writes) = (f.lizard.count(Operation::Exec).await?, f.writes_to(SANDBOX, "dev")?.len());
    f.listings(3).await?;
    assert_eq!((f.lizard.count(Operation::Exec).await?, f.writes_to(SANDBOX, "dev")?.len()), (calls, writes));
    Ok(())
}

#[tokio::test]
async fn nothing_is_rented_for_work_that_cannot_be_installed() -> Result<()> {
    let f = Fixture::start().await?;
    let from = json!([{"path": "/key", "valueFrom": {"secretKeyRef": {"name": "key", "key": "k"}}}]);
    f.apply(SANDBOX, "nul", json!({"command": ["echo", "a\0b"]})).await?;
    f.apply(SANDBOX, "job", json!({"files": from, "command": ["cat", "/key"]})).await?;
    assert_mentions(f.stalled(SANDBOX, "nul", Reason::InvalidSpec).await?.message(), &["spec.command has a NUL"]);
    f.waiting(SANDBOX, "job", Reason::WaitingForSecret).await?;
    f.apply_object(SECRET, "key", json!({"stringData": {"k": "v"}})).await?;
    f.stalled(SANDBOX, "job", Reason::SecretNotShared).await?;
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 0);

    share_secret(&f, "key", json!({"k": "v"})).await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "v");
    Ok(())
}

#[tokio::test]
async fn a_result_waits_rather_than_overwrite_a_secret_or_be_lost() -> Result<()> {
    let f = start_without_resync().await?;
    f.apply_object(SECRET, "job-output", json!({"stringData": {"output": "someone else's"}})).await?;
    f.apply(SANDBOX, "job", json!({"command": ["echo", "result"]})).await?;
    let job = f.stalled(SANDBOX, "job", Reason::SecretConflict).await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "someone else's");
    f.lizard.sandbox(&job).await?;

    f.delete(SECRET, "job-output").await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "result\n");
    Ok(())
}

#[tokio::test]
async fn a_job_that_runs_out_of_time_expires_and_keeps_its_output() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "slow", json!({"command": shell("echo so far; sleep 1000")})).await?;
    let job = f.ready(SANDBOX, "slow").await?;
    let age = job.time("/status/startTime")?.duration_until(Timestamp::now()).as_secs();
    edit(&f, "slow", json!({"lifetime": format!("{}s", age + 10)})).await?;

    let job = f.phase(SANDBOX, "slow", "Expired").await?;
    assert!(job["status"]["exitCode"].is_null());
    assert_eq!(f.secret_value(job.text("/status/outputSecretName"), "output").await?, "so far\n");
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_refusal_to_run_anything_is_reported_and_not_repeated() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.inject(Fault::reply(501, json!({"error": "no exec here"})).on(Operation::Exec)).await?;
    f.apply(SANDBOX, "job", json!({"command": ["true"]})).await?;
    assert_mentions(f.stalled(SANDBOX, "job", Reason::BootRefused).await?.message(), &["no exec here"]);
    f.listings(3).await?;
    assert_eq!(f.lizard.count(Operation::Exec).await?, 1);

    f.lizard.clear_faults().await?;
    edit(&f, "job", json!({"lifetime": "2h"})).await?;
    f.phase(SANDBOX, "job", "Succeeded").await.map(drop)
}

#[tokio::test]
async fn a_setup_entry_stops_at_its_first_line_that_fails() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "job", json!({"setup": ["echo first\nsh -c 'exit 7'\necho last\n"], "command": ["true"]})).await?;
    let job = f.wait(SANDBOX, "job", "finished", |job| job["status"]["completionTime"].is_string()).await?;
    assert_eq!((job.reason(), &job["status"]["exitCode"]), ("SetupFailed", &json!(7)));
    assert_eq!(f.secret_value("job-output", "output").await?, "first\n");
    Ok(())
}

#[tokio::test]
async fn a_job_that_hangs_until_its_lifetime_ends_fails_with_what_python_printed() -> Result<()> {
    let f = Fixture::start().await?;
    let command = ["python3", "-c", "import time; print('so far'); open('/printed', 'w'); time.sleep(600)"];
    let job = provide(&f, SANDBOX, "job", json!({"command": command})).await?;
    prints(&f, &job, "ls /printed", "/printed\n").await?;
    let age = Timestamp::now().duration_since(job.time("/status/startTime")?).as_secs();
    edit(&f, "job", json!({"lifetime": format!("{}s", age + 6)})).await?;

    let job = f.phase(SANDBOX, "job", "Expired").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "so far\n");
    assert_eq!((State::of(&job)?, job.reason()), (State::Failed, "DeadlineExceeded"));
    Ok(())
}
