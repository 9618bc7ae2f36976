//! `exec` and `shell`.

use std::process::Stdio;

use lizard_tests::process::Signal;

use super::*;

#[tokio::test]
async fn exec_passes_every_byte_and_the_exit_code_and_a_revocation_is_a_failure() -> Result<()> {
    let (g, person) = start().await?;
    // More than one command at Lizard may print, under busybox and under dash.
    let input = noise(600_000);
    for template in ["base", "interpreter"] {
        person.ok(&format!("run {template} --template {template}")).await?;
        let script = r#"cat; printf '%s' "$1" >/dev/stderr; printf ! >/dev/stderr; exit 7"#;
        let ran = Person::finish(
            person.command(&["exec", "-i", template, "--", "sh", "-c", script, "-", "a 'b' $c"])?,
            &input,
        )
        .await?;
        assert!(ran.code == 7 && ran.stderr.contains("a 'b' $c!"), "{}: {}", ran.code, ran.stderr);
        assert!(ran.stdout == input, "{template} changed the bytes");
    }
    let missing = Person::finish(person.command(&["exec", "lsb/base", "--", "no-such-program"])?, b"").await?;
    assert_eq!(missing.code, 127, "{missing:?}");
    assert_mentions(&person.fails("exec absent -- true").await?, &["no Sandbox absent", &g.name]);

    let sandbox = g.get(SANDBOX, "base").await?;
    let interrupted = person.start("exec base -- trap 'touch /stopped' TERM; echo begun; sleep 600", "begun").await?;
    interrupted.signal(Signal::INT)?;
    assert_eq!(interrupted.exit().await?.code(), Some(130));
    prints(&g, &sandbox, "ls /stopped; ls /var/tmp", "/stopped\n").await?;
    assert_eq!(g.list(SESSION).await?, []);

    let stubborn = person.start("exec base -- trap '' TERM; echo $$ >/pid; echo begun; sleep 600", "begun").await?;
    stubborn.signal(Signal::INT)?;
    // As in `| head -1`.
    let mut unread = tokio::process::Command::from(person.command(&["exec", "interpreter", "--", "yes"])?);
    let mut unread = unread.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    drop(unread.stdout.take());
    let unread = tokio::time::timeout(lizard_tests::poll::DEADLINE, unread.wait_with_output()).await??;
    assert_eq!((unread.status.code(), said(&String::from_utf8(unread.stderr)?)), (Some(141), vec![]));
    prints(&g, &g.get(SANDBOX, "interpreter").await?, "ls /var/tmp", "").await?;
    assert_eq!(stubborn.exit().await?.code(), Some(130));
    assert_mentions(&stubborn.log(), &["was killed"]);
    prints(&g, &sandbox, "kill -0 $(cat /pid) 2>/dev/null || echo gone; ls /var/tmp", "gone\n").await?;

    let revoked = person.start("exec base -- echo begun; sleep 600", "begun").await?;
    g.delete(SESSION, g.list(SESSION).await?[0].name()).await?;
    assert_eq!(revoked.exit().await?.code(), Some(1), "{}", revoked.log());
    assert_mentions(&revoked.log(), &["SandboxSession", "may still run"]);
    assert_none(&g, SESSION).await
}

#[tokio::test]
async fn shell_follows_resizes_and_restores_the_terminal_however_it_ends() -> Result<()> {
    let (g, person) = start().await?;
    provide(&g, SANDBOX, "box", json!({})).await?;
    for (ending, code) in [("exit", 3), ("signal", 143), ("revocation", 1)] {
        let mut terminal = Terminal::spawn(person.command(&["shell", "box"])?)?;
        terminal.shows("# ").await?;
        assert!(terminal.is_raw()?);
        match ending {
            "exit" => {
                terminal.press("stty size\r")?;
                terminal.shows("30 100").await?;
                terminal.resize(132, 43)?;
                terminal.press(
                    "sh -c 'until stty size | grep ^4; do sleep 0.1; done; echo $((6 * 7))s; exec sleep 600'\r",
                )?;
                terminal.shows("43 132").await?;
                terminal.shows("42s").await?;
                terminal.press("\x03")?;
                terminal.shows("^C").await?;
                terminal.press("exit 3\r")?;
            }
            "signal" => terminal.signal(Signal::TERM)?,
            _ => g.delete(SESSION, g.list(SESSION).await?[0].name()).await?,
        }
        assert_eq!(terminal.exit().await?, Some(code), "{ending}");
        assert_eq!(g.list(SESSION).await?, []);
    }

    let mut named = Terminal::spawn(person.command(&["run", "--rm", "python3"])?)?;
    named.shows("a terminal in a new Sandbox named python3").await?;
    named.shows("# ").await?;
    named.press("exit\r")?;
    assert_eq!(named.exit().await?, Some(0));

    let mut colours = Terminal::spawn(person.command(&["status"])?)?;
    colours.shows("\x1b[32mRunning\x1b[0m").await?;
    assert_eq!(colours.exit().await?, Some(0));
    let waiting = Terminal::spawn(person.command(&["run", "late", "--volume", "absent"])?)?;
    waiting
        .shows(g.waiting(SANDBOX, "late", Reason::WaitingForVolume).await?.message().get(..20).unwrap_or_default())
        .await
}
