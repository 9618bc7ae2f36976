//! Manifests as people write them: with what works in a Pod, and with scripts that were saved on Windows.

use crate::support::*;

async fn finished(f: &Fixture, name: &str) -> Result<(Object, String)> {
    let job = f.wait(SANDBOX, name, "finished", |job| job["status"]["completionTime"].is_string()).await?;
    Ok((job, f.secret_value(&format!("{name}-output"), "output").await?))
}

#[tokio::test]
async fn modes_and_variables_mean_what_they_do_in_a_pod() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply_object(CONFIG_MAP, "app", json!({"data": {"MODE": "fast"}, "binaryData": {"logo": "//79"}})).await?;
    let spec = "{files: [{path: /a, mode: 0755}, {path: /b, mode: 256}, {path: /c, mode: '640'}, {path: /d, mode: 0}], \
                envFrom: [{configMapRef: {name: app}}], \
                env: [{name: A, value: '', valueFrom: {configMapKeyRef: {name: app, key: MODE}}}, {name: B, value: ''}], \
                command: [sh, -c, 'echo $(stat -c %a /a /b /c /d) $MODE $A ${logo-none} ${B+empty}']}";
    f.kubectl.apply(&manifest(SANDBOX, "job", spec)).await?;
    assert_eq!(finished(&f, "job").await?.1, "755 400 640 0 fast fast none empty\n");
    Ok(())
}

#[tokio::test]
async fn setup_runs_as_with_lf_and_a_file_that_crlf_breaks_is_named() -> Result<()> {
    let f = Fixture::start().await?;
    let script = "#!/bin/sh\r\necho ran\r\n";
    f.apply_object(CONFIG_MAP, "scripts", json!({"data": {"run": script}})).await?;
    let from_map = json!({"configMapKeyRef": {"name": "scripts", "key": "run"}});
    let setup = ["\u{feff}if true; then\r\n  echo one \\\r\n two >/out\r\nfi\r\n", "echo three >>/out\r"];
    for (name, spec) in [
        (
            "setup",
            json!({"setup": setup, "files": [{"path": "/run.sh", "content": script}], "command": ["cat", "/out", "/run.sh"]}),
        ),
        ("inline", json!({"files": [{"path": "/job", "content": script, "mode": "0755"}], "command": ["/job"]})),
        (
            "map",
            json!({"template": "base", "files": [{"path": "/job", "valueFrom": from_map, "mode": "0755"}], "setup": ["/job"]}),
        ),
        ("mark", json!({"files": [{"path": "/job.sh", "content": "\u{feff}true\n"}], "command": ["sh", "/job.sh"]})),
    ] {
        f.apply(SANDBOX, name, spec).await?;
    }
    assert_eq!(finished(&f, "setup").await?.1, format!("one two\nthree\n{script}"));
    let blame = r#"The file "/job" has CRLF line endings"#;
    assert_mentions(finished(&f, "inline").await?.0.message(), &[blame]);
    assert_mentions(&finished(&f, "map").await?.1, &[blame]);
    assert_mentions(finished(&f, "mark").await?.0.message(), &["starts with a byte order mark"]);
    Ok(())
}

#[tokio::test]
async fn a_path_that_refers_to_itself_breaks_none_of_our_scripts_and_is_explained() -> Result<()> {
    let f = Fixture::start().await?;
    let env = json!([{"name": "PATH", "value": "/opt/bin:$PATH"}]);
    let files = json!([{"path": "/opt/bin/tool", "content": "#!/bin/sh\necho \"$PATH\"", "mode": "0755"}]);
    f.apply(SANDBOX, "found", json!({"env": env, "files": files, "setup": ["tool"], "command": ["tool"]})).await?;
    f.apply(SANDBOX, "missing", json!({"template": "base", "env": env, "command": ["python3"]})).await?;
    let idle = provide(&f, SANDBOX, "idle", json!({"env": env})).await?;

    assert_eq!(finished(&f, "found").await?.1, "/opt/bin:$PATH\n");
    let (missing, output) = finished(&f, "missing").await?;
    for text in [missing.message(), &output, idle.message()] {
        assert_mentions(text, &["PATH", "are not expanded"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_preloaded_library_that_is_missing_leaves_nothing_of_ours_spinning() -> Result<()> {
    let f = Fixture::start().await?;
    let spec = json!({"env": [{"name": "LD_PRELOAD", "value": "/not-yet-installed.so"}], "setup": ["true"]});
    let sandbox = provide(&f, SANDBOX, "dev", spec).await?;
    // A step's pipe is removed when what copies it to the log has ended.
    prints(&f, &sandbox, "find /var/lib/lizard-operator -type p | wc -l", "0\n").await
}
