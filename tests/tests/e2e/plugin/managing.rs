//! The commands that edit and report, and what every command shares with kubectl.

use std::fs;

use super::*;

#[tokio::test]
async fn edits_wait_for_their_result_and_one_that_is_refused_is_taken_back() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[("--max-lifetime", "2h")]).await?, &[]).await?;
    let person = Person::join(&g).await?;
    let json =
        async |line: &str| anyhow::Ok(Object(serde_json::from_str(&person.ok(&format!("{line} -o json")).await?)?));
    let first = json("run box --lifetime 30m").await?;
    assert_eq!(first.phase(), "Running");

    assert_eq!(json("extend box 45m").await?["status"]["lifetime"], "1h15m");
    assert_mentions(&person.fails("extend box 1h").await?, &["LifetimeTooLong", "taken back"]);
    assert_eq!(g.ready(SANDBOX, "box").await?["spec"]["lifetime"], "1h15m");

    g.lizard.configure(|settings| settings.pause_error = Some("the disk is busy".into())).await?;
    assert_mentions(&person.fails("pause box").await?, &["PauseFailed", "taken back"]);
    g.lizard.configure(|settings| settings.pause_error = None).await?;
    g.ready(SANDBOX, "box").await?;
    assert_eq!(json("pause box").await?.phase(), "Paused");
    assert_mentions(
        &person.fails("exec box -- true").await?,
        &["Paused", &format!("`kubectl lizard resume box -n {}`", g.name)],
    );
    assert_mentions(&person.ok("status").await?, &["PAUSED DISK", "BILLING FOR"]);
    assert_mentions(&person.ok("status box").await?, &["paused for: "]);
    assert_mentions(&person.ok("extend box 5m").await?, &["extended to 1h20m"]);
    assert_eq!(json("resume box").await?.reason(), "Running");

    assert_eq!(json("snapshot box saved").await?.phase(), "Available");
    g.lizard.inject(Fault::reply(400, json!({"error": "not today"})).on(Operation::CreateSandbox).times(1)).await?;
    assert_mentions(&person.fails("restart box").await?, &["not today"]);
    let second = json("restart box").await?;
    assert!(second.phase() == "Running" && second.id() != first.id(), "{second:?}");
    person.ok("pause box").await?;
    let third = json("restart box").await?;
    assert!(third.phase() == "Running" && third.id() != second.id(), "{third:?}");

    person.ok("pause box").await?;
    g.apply(POLICY, "team", json!({"limits": {"running": 1}})).await?;
    g.ready(POLICY, "team").await?;
    person.ok("run other").await?;
    assert_mentions(&person.fails("resume box --timeout 1s").await?, &["stays in force", "kubectl lizard pause box"]);
    assert_mentions(
        &person.fails("run late --volume absent --timeout 1s").await?,
        &["waited 1s", "absent", "still there", "kubectl lizard delete late -n"],
    );
    Ok(())
}

#[tokio::test]
async fn a_url_comes_with_its_token_and_status_tells_the_whole_story() -> Result<()> {
    let (g, person) = start().await?;
    g.apply(VOLUME, "data", json!({"sizeGB": 3})).await?;
    crate::policies::grant_ledger(&g).await?;
    g.apply(POLICY, "team", json!({"limits": {"running": 5}, "budget": {"usd": "50"}})).await?;
    let server = json!({"template": "base", "command": ["httpd", "-f", "-p", "3000", "-h", "/etc"], "readinessProbe": {"port": 3000}, "volumeRef": {"name": "data"}});
    g.apply(SANDBOX, "web", server).await?;
    person.ok("run screen --desktop").await?;
    g.apply(SANDBOX, "stuck", mounting("absent")).await?;

    assert_mentions(&person.fails("url web").await?, &["kubectl lizard expose web PORT"]);
    assert_mentions(&person.fails("url web --desktop").await?, &["kubectl lizard run --desktop"]);
    let exposed = person.ok("expose web 3000").await?;
    assert_eq!(person.ok("expose web 3000").await?, exposed);
    assert_mentions(&exposed, &[g.get(EXPOSED_PORT, "web-3000").await?.text("/status/url")]);
    let url = person.ok("url web").await?;
    assert_eq!(url.trim(), g.secret_value("web-3000-port", "url").await?);
    assert_eq!(g.lizard.browse(&url.trim().replace("/?", "/hostname?")).await?.text().await?, "sandbox\n");
    let mut open = person.command(&["url", "screen", "--view-only", "--open"])?;
    open.env("BROWSER", "/bin/echo");
    assert_eq!(Person::finish(open, b"").await?.text().trim(), g.secret_value("screen-desktop", "viewOnlyURL").await?);

    let fleet = person.ok("status").await?;
    assert_mentions(&fleet, &["TIME LEFT", "$0.0", "WaitingForVolume", "2 of 3 running", "usd/month", "$50"]);
    assert!(!fleet.contains('\x1b'), "{fleet}");
    let fleet: Value = serde_saphyr::from_str(&person.ok("status -o yaml").await?)?;
    assert!(fleet["sandboxes"][0]["timeLeft"].as_str().is_some_and(|left| left.starts_with('5')), "{fleet}");
    assert!(fleet["costUSD"].as_f64() > Some(0.0) && fleet["limits"][0]["limit"] == 5.0, "{fleet}");
    assert_mentions(
        &person.ok("status web").await?,
        &["├─ Volume data  Attached  3 GB", "└─ ExposedPort web-3000  Exposed  port 3000"],
    );
    assert_mentions(
        &person.ok("status stuck").await?,
        &["Why: WaitingForVolume", "What to do: Create it", "absent  Missing"],
    );
    Ok(())
}

#[tokio::test]
async fn it_logs_in_completes_and_names_what_is_missing_as_kubectl_does() -> Result<()> {
    let (g, person) = start().await?;
    provide(&g, SANDBOX, "box", json!({})).await?;
    assert_eq!(person.kubectl(&["lizard", "exec", "box", "--", "echo", "hello"]).await?.text(), "hello\n");
    for (typed, expected) in [
        (&["sh"][..], "shell\t"),
        (&["exec", ""], "box\n:4\n"),
        (&["logs", "-n", &g.name, "b"], "box\n:4\n"),
        (&["cp", "bo"], "box:\n:6\n"),
        (&["run", "--temp"], "--template\t"),
        (&["status", "-o", "y"], "yaml\n"),
        (&["status", "--context", ""], "local\n"),
    ] {
        let offered = person.kubectl(&[&["__complete", "lizard"], typed].concat()).await?.text();
        assert!(offered.starts_with(expected), "{typed:?}: {offered}");
    }

    for (line, remedy) in [
        ("cp a b", "NAME:PATH"),
        ("cp box:/f -", "cat PATH"),
        ("run -t", "write -it"),
        ("run --network nome", "write open, none"),
        ("run --file main.py", "LOCAL:REMOTE"),
        ("run --snapshot a --size small", "--size"),
        ("delete -l=", "write labels"),
        ("attach box ../x.0.0", "copy it from the message"),
        ("extend box 0s", "how much to add"),
        ("run -o json -- true", "--dry-run"),
        ("run --rm", "needs a terminal"),
        ("status --timeout 0s", "how long to wait"),
    ] {
        let ran = person.run(line).await?;
        assert!(ran.code == 2 && ran.stderr.contains(remedy), "{line}: {ran:?}");
    }
    assert_mentions(
        &person.fails("run -n default").await?,
        &["cannot create", "-n default create rolebinding", "lizard-edit"],
    );
    assert_mentions(&person.fails("run --desktop --network none").await?, &["is invalid: spec.desktop: Lizard gives"]);
    assert_mentions(&person.fails("status -A").await?, &["cannot list", "ClusterRoleBinding", "lizard-view"]);
    assert_mentions(&person.fails("status --context typo").await?, &["typo", "get-contexts"]);
    let admin = format!("--kubeconfig {}", g.cluster.kubeconfig().display());
    assert_mentions(&person.ok(&format!("status -A {admin}")).await?, &["NAMESPACE", &g.name]);
    assert_mentions(&person.fails(&format!("status {admin} --as nobody")).await?, &["\"nobody\" cannot list"]);
    let without_gateway = Person { gateway_url: String::new(), ..person.clone() };
    assert_mentions(
        &without_gateway.fails("shell box").await?,
        &["gateway.enabled", "gateway.proxyGroups", "--gateway-url"],
    );

    let (version, credential) = ("client.authentication.k8s.io/v1", person.home.join("credential"));
    let exec = json!({"apiVersion": version, "command": "/bin/cat", "args": [credential], "interactiveMode": "Never"});
    let certificate = Object(person.log_in_with(json!({"exec": exec}))?);
    let [certificate, key] = ["/client-certificate", "/client-key"].map(|it| fs::read_to_string(certificate.text(it)));
    let status = json!({"clientCertificateData": certificate?, "clientKeyData": key?});
    fs::write(&credential, json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string())?;
    assert_eq!(person.ok("exec box -- echo hello").await?, "hello\n");
    person.log_in_with(json!({"token": "expired"}))?;
    assert_mentions(&person.fails("status").await?, &["log in again"]);
    Ok(())
}

#[tokio::test]
async fn the_krew_manifest_has_each_archive_with_its_platform_and_checksum() -> Result<()> {
    let folder = janitor::directory("krew")?;
    let names = ["linux-amd64", "darwin-arm64"].map(|platform| format!("kubectl-lizard-1.2.3-{platform}.tar.gz"));
    names.iter().try_for_each(|name| fs::write(folder.path().join(name), name))?;
    let mut script = programs::shell()?;
    script.args(["-c", r#"exec "$0" "$@""#]).arg(programs::repository("scripts/krew-manifest.sh"));
    script.args(["1.2.3", "https://example.com/r"]).args(&names).current_dir(&folder);
    let manifest: Value = serde_saphyr::from_str(&Person::finish(script, b"").await?.text())?;
    let expected = json!({
        "selector": {"matchLabels": {"os": "darwin", "arch": "arm64"}},
        "uri": format!("https://example.com/r/releases/download/v1.2.3/{}", names[1]),
        "sha256": lizard_crds::naming::digest(&[&names[1]], 64),
        "bin": "kubectl-lizard",
    });
    assert_eq!([&manifest["spec"]["version"], &manifest["spec"]["platforms"][1]], [&json!("v1.2.3"), &expected]);
    Ok(())
}
