//! What a person expects who knows kubectl: `-it`, `-l`, `delete`, and the flags of `run`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[tokio::test]
async fn it_gives_a_command_a_terminal_and_input_without_i_is_mentioned() -> Result<()> {
    let (g, person) = start().await?;
    for template in ["base", "interpreter"] {
        let script = r#"stty size; pwd; echo "<$1>"; read -r line; trap 'exit "$line"' INT; echo armed; sleep 600"#;
        let command = ["--", "sh", "-c", script, "-", "a 'b'\t$c"];
        let run = ["run", "-it", template, "--template", template];
        for flags in [&run[..], &["exec", "-it", template]] {
            let mut terminal = Terminal::spawn(person.command(&[flags, &command].concat())?)?;
            terminal.shows("30 100\r\n/root\r\n<a 'b'\t$c>").await?;
            terminal.press("7\r")?;
            terminal.shows("armed").await?;
            g.until(
                "sleep",
                async || g.lizard.exec(g.get(SANDBOX, template).await?.id(), "grep -x sleep /proc/*/comm").await,
                |found| !found.stdout.is_empty(),
            )
            .await?;
            terminal.press("\x03")?;
            assert_eq!(terminal.exit().await?, Some(7), "{flags:?}");
        }
        let ran = Person::finish(person.command(&["shell", template])?, b"exit 3\n").await?;
        assert!(ran.code == 3 && !ran.text().contains("/var/tmp"), "{ran:?}: {}", ran.text());
        prints(&g, &g.get(SANDBOX, template).await?, "ls -A /var/tmp", "").await?;
    }

    for (flags, input, output, warning) in [
        (&["exec", "base"][..], "x\n", "", Some("add -i")),
        (&["run", "job"], "x\n", "", Some("add -i")),
        (&["exec", "base"], "", "", None),
        (&["exec", "base", "-it"], "x\n", "x\n", Some("standard input is not one")),
    ] {
        let ran = Person::finish(person.command(&[flags, &["--", "cat"]].concat())?, input.as_bytes()).await?;
        assert_eq!((ran.code, ran.text().as_str()), (0, output), "{ran:?}");
        assert!(warning.map_or(said(&ran.stderr).is_empty(), |warning| ran.stderr.contains(warning)), "{ran:?}");
    }
    Ok(())
}

#[tokio::test]
async fn labels_select_what_is_shown_edited_and_deleted() -> Result<()> {
    let (g, person) = start().await?;
    for (name, team) in [("one", "a"), ("two", "a"), ("other", "b")] {
        let spec = json!({"setup": [format!("printf 'from {name}'")]});
        g.apply_object(SANDBOX, name, json!({"metadata": {"labels": {"team": team}}, "spec": spec})).await?;
        g.ready(SANDBOX, name).await?;
    }
    let status = person.ok("status -l team=a").await?;
    assert!(status.contains("one") && status.contains("two") && !status.contains("other"), "{status}");
    assert_eq!(person.ok("logs -l team=a --prefix").await?, "[one] from one\n[two] from two\n");
    assert_eq!(person.ok("logs -l team=a -f").await?.lines().count(), 2);
    assert_eq!(person.ok("extend -l team=a 5m").await?.matches("extended to 1h5m").count(), 2);
    person.ok("pause -l team!=b").await?;
    for (name, phase) in [("one", "Paused"), ("two", "Paused"), ("other", "Running")] {
        assert_eq!(g.get(SANDBOX, name).await?.phase(), phase);
    }
    assert_mentions(&person.run("delete -l team=c").await?.stderr, &["no Sandbox with the labels team=c"]);
    assert_mentions(&person.fails("delete -l team=(").await?, &["unable to parse"]);

    assert_mentions(&person.fails("delete absent lsb/one").await?, &["no Sandbox absent"]);
    assert_eq!(person.ok("delete -l team=a").await?, "sandbox.sandbox.lizard.build/two deleted\n");
    assert_eq!(g.list(SANDBOX).await?.len(), 1);
    person.ok("delete one --ignore-not-found").await?;
    person.ok("delete --all").await?;
    g.lizard.ensure_empty().await
}

#[tokio::test]
async fn run_takes_a_snapshot_labels_a_network_an_env_file_and_files() -> Result<()> {
    let (g, person) = start().await?;
    let at = |path: &str| person.home.join(path);
    fs::write(at(".env"), "\u{feff}# note\r\nexport A=\"1 $HOME\"\r\nB=file\r\n\r\nc.d=dotted # why\r\n")?;
    fs::write(at("main.sh"), "#!/bin/sh\necho \"$A $B\"\n")?;
    fs::set_permissions(at("main.sh"), fs::Permissions::from_mode(0o750))?;
    fs::create_dir(at("data"))?;
    fs::write(at("data/blob"), noise(300_000))?;

    let flags = "--env-file .env -e B=flag --file main.sh:/app/ --file data:/srv --file data/blob:blob";
    for mode in ["--rm", "job"] {
        let ran = person.run(&format!("run {mode} {flags} -- /app/main.sh; cat /srv/blob blob")).await?;
        assert_eq!((ran.code, said(&ran.stderr)), (0, vec![]), "{mode}");
        assert!(ran.stdout == [b"1 $HOME flag\n".to_vec(), noise(300_000), noise(300_000)].concat(), "{mode}");
    }
    let dotted = person.command(&["run", "--env-file", ".env", "--", "printenv", "c.d"])?;
    assert_eq!(Person::finish(dotted, b"").await?.text(), "dotted\n");

    person.ok("run box --file data/blob:/kept").await?;
    person.ok("snapshot box saved").await?;
    person.ok("run copy --snapshot saved -l a=1,b=2 --label c=3 --network b.example.com,*.example.org").await?;
    let copy = g.get(SANDBOX, "copy").await?;
    assert_eq!(copy["metadata"]["labels"], json!({"a": "1", "b": "2", "c": "3"}));
    assert_eq!(
        copy["spec"]["network"],
        json!({"egress": "AllowList", "allowedHosts": ["*.example.org", "b.example.com"]})
    );
    prints(&g, &copy, "wc -c </kept", "300000\n").await?;
    assert_mentions(&person.ok("run --network none --dry-run -o yaml").await?, &["egress: None"]);

    fs::write(at("bad.env"), "A=1\nB\n")?;
    let before = g.list(SANDBOX).await?.len();
    for (flags, cause) in [
        ("--env-file bad.env", "bad.env: line 2"),
        ("--env-file absent", "--env-file absent"),
        ("--file absent:/a", "--file absent"),
        ("--file main.sh:/a --file .env:/a", "/a twice"),
        ("--file data:/a --dry-run", "only text files"),
    ] {
        assert_mentions(&person.fails(&format!("run {flags}")).await?, &[cause]);
    }
    assert_eq!(g.list(SANDBOX).await?.len(), before);
    Ok(())
}

#[tokio::test]
async fn flags_are_read_as_by_kubectl_and_a_hint_leads_to_the_same_cluster() -> Result<()> {
    let (g, person) = start().await?;
    provide(&g, SANDBOX, "box", json!({"setup": ["seq 2"]})).await?;
    assert_eq!(person.ok("logs box --tail -1 --follow=false").await?, "1\n2\n");
    assert_eq!(person.run("delete --all=false").await?.code, 2);
    assert_mentions(&person.fails("run box").await?, &["Sandbox box already exists: choose another name"]);

    person.ok("pause box").await?;
    fs::copy(&person.kubeconfig, person.home.join("it's"))?;
    let elsewhere = Person { kubeconfig: person.home.join("absent"), ..person.clone() };
    let complaint = elsewhere.fails("exec box --kubeconfig it's --context local -- true").await?;
    let flags = format!(r"-n {} --kubeconfig 'it'\''s' --context local`", g.name);
    assert_mentions(&complaint, &[&format!("`kubectl lizard resume box {flags}")]);

    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let line = format!("status --server http://{} --request-timeout 200ms", silent.local_addr()?);
    assert_mentions(&person.fails(&line).await?, &["did not answer in 200ms"]);

    let held = g.lizard.inject(Fault::hold().on(Operation::DeleteSandbox)).await?;
    person.ok("delete box --wait=false").await?;
    assert!(g.get(SANDBOX, "box").await?["metadata"]["deletionTimestamp"].is_string());
    g.lizard.clear(held).await?;
    g.gone(SANDBOX, "box").await
}
