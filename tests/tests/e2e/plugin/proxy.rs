//! `proxy`: unchanged programs, with a person's login and no right beyond `lizard-edit`.

use std::process::Command;
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use lizard_crds::SandboxSession;
use lizard_tests::process::{Process, Signal};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::*;

const CREATE: &str = "POST /api/sandboxes";

/// The proxy around a program that has Lizard's SDK.
fn around(person: &Person, flags: &[&str], program: &str) -> Result<Command> {
    let mut command = person.command(&[&["proxy"], flags, &["--"]].concat())?;
    command.arg(programs::sdk_python()?.get_program()).args(["-uc", program]);
    Ok(command)
}

/// A proxy with no command, and the way in that it prints.
async fn serve(g: &GatewayFixture, person: &Person) -> Result<Door> {
    let process = person.start("proxy", "Serving until").await?;
    let log = process.log();
    let value = |name: &str| {
        let line = log.lines().find_map(|line| line.strip_prefix(&format!("export {name}=")));
        anyhow::Ok(line.with_context(|| format!("no {name} in {log}"))?.trim_matches('\'').to_owned())
    };
    let mut door = g.door.with_key(&value("LIZARD_API_KEY")?);
    (door.url, door.process) = (value("LIZARD_API_URL")?, Arc::new(process));
    Ok(door)
}

async fn await_only(g: &GatewayFixture, names: &[&str]) -> Result<()> {
    let left = async || Ok(g.list(SANDBOX).await?.iter().map(|sandbox| sandbox.name().to_owned()).collect::<Vec<_>>());
    g.until(&format!("only {names:?} to be left"), left, |left| left == names).await.map(drop)
}

#[tokio::test]
async fn an_unchanged_program_runs_with_no_key_and_only_what_is_named_or_paused_outlasts_it() -> Result<()> {
    let (g, person) = start().await?;
    provide(&g, SANDBOX, "declared", json!({})).await?;
    let program = r#"
from lizard import Sandbox
box = Sandbox.create("interpreter", project="research", envs={"TOKEN": "sesame"}, timeout_ms=0)
box.fs.write("/tmp/a b", "written ")
box.process.exec_("cat '/tmp/a b'; echo $TOKEN", on_stdout=print)
print(box.fs.read("/tmp/a b"), Sandbox.connect("declared").process.exec_("echo visited").stdout)
Sandbox.create("base", project_id="any", metadata={"k8s-name": "named"}, envs={"TOKEN": "sesame"})
paused = Sandbox.create("base", project_id="any")
paused.pause()
print(paused.sandbox_id)
raise SystemExit(7)
"#;
    let mut command = around(&person, &["--project", "research"], program)?;
    // Nothing listens there, so a call that took this proxy would fail.
    command.env("http_proxy", format!("http://127.0.0.1:{}", process::free_port()?));
    let ran = Person::finish(command, b"").await?;
    assert_eq!((ran.code, &ran.stderr[..]), (7, ""), "{ran:?}");
    let text = ran.text();
    assert_mentions(&text, &["written sesame\n", "written  visited\n"]);
    let paused = text.lines().last().context("it printed nothing")?;
    await_only(&g, &["declared", "named", paused]).await?;
    assert_eq!(g.list(SESSION).await?, []);

    let named = g.get(SANDBOX, "named").await?;
    assert!(!named.0.to_string().contains("sesame"), "whoever may view it can read the variable: {named:?}");
    assert_eq!(named["metadata"]["annotations"]["sandbox.lizard.build/created-by"], "person");
    prints(&g, &named, "printf $TOKEN", "sesame").await?;

    let resume = format!("from lizard import Sandbox; Sandbox.connect('{paused}').resume()");
    assert_eq!(Person::finish(around(&person, &[], &resume)?, b"").await?.code, 0);
    await_only(&g, &["declared", "named"]).await?;
    let absent = Person::finish(person.command(&["proxy", "--", "absent"])?, b"").await?;
    assert_eq!(absent.code, 127, "{absent:?}");
    Ok(())
}

#[tokio::test]
async fn an_unchanged_e2b_program_runs_in_python_and_in_typescript() -> Result<()> {
    let (g, person) = start().await?;
    let python = r#"
from e2b_code_interpreter import Sandbox
box = Sandbox.create(envs={"TOKEN": "sesame"})
box.files.write("a.bin", bytes(range(256)) * 4000)
assert box.files.read("a.bin", format="bytes") == bytes(range(256)) * 4000
cat = box.commands.run("cat; echo $TOKEN", background=True, stdin=True)
box.commands.send_stdin(cat.pid, "open ")
box.commands.close_stdin(cat.pid)
context = box.create_code_context()
box.run_code("x = 6", context=context)
print(cat.wait().stdout.strip(), box.run_code("x * 7", context=context).text)
box.pause()
assert Sandbox.connect(box.sandbox_id).files.exists("a.bin")

idle = Sandbox.create(metadata={"k8s-name": "idle", "k8s-idle-timeout": "3s"})
idle.commands.run("true")
"#;
    let typescript = r#"
import { Sandbox } from "@e2b/code-interpreter";
const box = await Sandbox.create({ envs: { TOKEN: "sesame" } });
await box.files.write("a", "open ");
console.log((await box.commands.run("cat a; echo $TOKEN")).stdout.trim(), (await box.runCode("6 * 7")).text);
"#;
    for (runtime, arguments) in [("python", ["-I", "-c", python]), ("node", ["--input-type=module", "-e", typescript])]
    {
        let mut proxy = person.command(&["proxy", "--"])?;
        proxy.arg(programs::toolset("e2b", runtime)?.get_program()).args(arguments);
        proxy.current_dir(programs::repository("tests/e2b/typescript")).env("E2B_DEBUG", "true");
        let ran = Person::finish(proxy, b"").await?;
        assert_eq!((ran.code, &ran.text()[..]), (0, "open sesame 42\n"), "{runtime}: {}", ran.stderr);
    }
    await_only(&g, &["idle"]).await?;
    // The supervisor that ran its command never exits, and must not count as work.
    g.phase(SANDBOX, "idle", "Sleeping").await.map(drop)
}

#[tokio::test]
async fn a_signal_reaches_the_program_once_which_is_served_until_it_exits() -> Result<()> {
    let (g, person) = start().await?;
    let program = r#"
import signal
from lizard import Sandbox
wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
box = Sandbox.create("base", project_id="any")
print("ready")
number = signal.sigwait(wanted)
print(box.process.exec_("echo still served").stdout.strip(), "with", len(signal.sigpending()), "more")
signal.signal(number, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, wanted)
signal.raise_signal(number)
"#;
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        // A session of its own has no terminal, whatever the tests were started from.
        let mut command = in_new_session(&around(&person, &[], program)?, &[])?;
        let proxy = Process::spawn(&mut command, &g.directory().join(format!("proxy-{code}.log")))?;
        proxy.find_in_log("a sandbox", |line| (line == "ready").then_some(())).await?;
        proxy.signal(signal)?;
        assert_eq!(proxy.exit().await?.code(), Some(code), "{}", proxy.log());
        assert_eq!(proxy.log(), "ready\nstill served with 0 more\n");
        assert_none(&g, SANDBOX).await?;
    }

    let mut terminal = Terminal::spawn(in_new_session(&around(&person, &[], program)?, &["--ctty"])?)?;
    terminal.shows("ready").await?;
    terminal.press("\x03")?;
    terminal.shows("still served with 0 more").await?;
    assert_eq!(terminal.exit().await?, Some(130));

    // Two signals at once may count as one. Outside the terminal's foreground, a SIGINT can only be the proxy's.
    let apart = format!("import os; os.setpgid(0, 0){program}");
    let mut terminal = Terminal::spawn(in_new_session(&around(&person, &[], &apart)?, &["--ctty"])?)?;
    terminal.shows("ready").await?;
    terminal.press("\x03")?;
    terminal.shows("^C").await?;
    terminal.signal(Signal::TERM)?;
    assert_eq!(terminal.exit().await?, Some(143));
    assert_none(&g, SANDBOX).await?;
    g.lizard.ensure_empty().await
}

fn in_new_session(command: &Command, flags: &[&str]) -> Result<Command> {
    let mut shell = programs::shell()?;
    shell.args(["-c", r#"PATH=/usr/bin:/bin exec setsid "$@""#, "sh"]).args(flags);
    shell.arg(command.get_program()).args(command.get_args());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ok(shell)
}

#[tokio::test]
async fn what_a_laptop_that_dies_has_made_has_a_finite_lifetime() -> Result<()> {
    let g = GatewayFixture::on(start_with(&[("--default-lifetime", "unlimited")]).await?, &[]).await?;
    let door = serve(&g, &Person::join(&g).await?).await?;
    for body in [
        json!({"timeoutMs": 0}),
        json!({}),
        json!({"metadata": {"k8s-idle-timeout": "1h"}}),
        json!({"metadata": {"k8s-name": "named"}}),
    ] {
        door.create(body).await?;
    }
    door.process.kill();
    let sandboxes = g.list(SANDBOX).await?;
    assert_eq!(sandboxes.len(), 4);
    for sandbox in sandboxes {
        let left = sandbox.time("/status/expirationTime")?.duration_since(Timestamp::now());
        assert!((23..=24).contains(&left.as_hours()), "{sandbox:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_port_takes_only_its_key_and_outlasts_a_session_that_is_deleted() -> Result<()> {
    let (g, person) = start().await?;
    let door = serve(&g, &person).await?;
    let hex = door.key.strip_prefix("e2b_").context("some of E2B's SDKs would refuse the key")?;
    assert!(hex.len() == 40 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')), "{hex}");
    for route in [CREATE, "POST /mcp", "POST /sandboxes", "GET /files?path=/etc/hosts", "POST /e2b_00/mcp"] {
        for key in ["", "e2b_00", &g.agent.token] {
            let request = door.with_key(key).request(route).header("e2b-sandbox-id", "box");
            let reply = request.header("x-access-token", format!("box~uid~{key}")).send().await?;
            assert_eq!(reply.status(), 401, "{route}");
        }
        for (name, value) in [("origin", "https://page.example"), ("host", "page.example")] {
            assert_eq!(door.request(route).header(name, value).send().await?.status(), 403, "{route} {name}");
        }
    }
    assert_eq!(g.list(SANDBOX).await?, []);

    let name = door.create(json!({})).await?;
    let exec = format!("POST /api/sandboxes/{name}/exec");
    assert!(!door.ok(&exec, json!({"cmd": "env"})).await?.to_string().contains(hex));
    g.kubectl.run(["delete", "sandboxsessions", "--all"]).await?;
    door.refused(&format!("GET /api/sandboxes/{name}/files?path=/absent"), Value::Null, 404).await?;
    assert_eq!(g.list(SESSION).await?.len(), 1);

    let mut request =
        format!("{}/api/sandboxes/terminal?id={name}", door.url.replace("http", "ws")).into_client_request()?;
    request.headers_mut().insert("x-api-key", door.key.parse()?);
    let (mut terminal, _) = tokio_tungstenite::connect_async(request).await?;
    terminal.send(Message::binary("echo $((6 * 7))th; exit\n")).await?;
    let mut screen = String::new();
    while !screen.contains("42th") {
        let message = tokio::time::timeout(poll::DEADLINE, terminal.next()).await?.context("the terminal closed")??;
        screen += &String::from_utf8_lossy(&message.into_data());
    }

    // A pause that does not go through the proxy leaves the proxy's label.
    let paused = door.create(json!({})).await?;
    edit(&g, &paused, json!({"paused": true})).await?;

    let rules = json!([{"apiGroups": ["sandbox.lizard.build"], "resources": ["sandboxes"], "verbs": ["*"]}]);
    g.kubectl.run(["patch", "role", "lizard-edit", "--type=merge", "-p", &json!({"rules": rules}).to_string()]).await?;
    let refusal = g.until(
        "no session to be had",
        async || {
            g.kubectl.run(["delete", "sandboxsessions", "--all"]).await?;
            door.call(&exec, json!({"cmd": "true"})).await
        },
        |reply| reply.0 == 403,
    );
    assert_mentions(&refusal.await?.1.to_string(), &["cannot create resource", "lizard-edit"]);

    door.process.signal(Signal::TERM)?;
    assert_eq!(door.process.exit().await?.code(), Some(143));
    assert!(!g.gateway.log().contains(hex));
    await_only(&g, &[&paused]).await?;
    assert!(g.get(SANDBOX, &paused).await?["metadata"]["deletionTimestamp"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_session_supplies_only_the_secret_that_the_proxy_would_have_named() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let supply = async |name: &str, awaited: &str, supplied: &str| {
        let variable = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": awaited, "key": "0"}}});
        let sandbox = g.apply(SANDBOX, name, json!({"env": [variable]})).await?;
        let token = format!("{}/{name}/sesame", g.name);
        let reference = json!({"name": name, "uid": sandbox.text("/metadata/uid")});
        let spec = json!({"sandboxRef": reference, "tokenSHA256": SandboxSession::hash(&token), "lifetime": "1h"});
        g.apply(SESSION, name, spec).await?;
        let (route, body) =
            (format!("PUT /api/sandboxes/{name}/env"), json!({"secretName": supplied, "envs": {"A": "b"}}));
        g.door.refused(&route, body.clone(), 403).await?;
        anyhow::Ok(
            g.door.with_key("").request(&route).header("x-lizard-session", token).json(&body).send().await?.status(),
        )
    };
    assert_eq!(supply("web", "web-env", "web-env").await?, 403, "a name that a Pod may wait for");
    assert_eq!(supply("db", "db-env-production", "db-env-production").await?, 403);
    assert_eq!(supply("one", "one-env-0123456789ab", "one-env-ba9876543210").await?, 403, "one that it does not name");
    assert_eq!(g.list(SECRET).await?, []);
    assert_eq!(supply("two", "two-env-0123456789ab", "two-env-0123456789ab").await?, 200);
    prints(&g, &g.ready(SANDBOX, "two").await?, "printf $A", "b").await
}

#[tokio::test]
async fn an_unchanged_program_for_e2b_runs_and_its_sandbox_ends_with_it() -> Result<()> {
    let (g, person) = start().await?;
    let program = r#"
import os
assert all(os.environ[name].startswith("http://127.0.0.1:") for name in ("E2B_API_URL", "E2B_SANDBOX_URL"))
from e2b_code_interpreter import Sandbox
box = Sandbox.create(envs={"TOKEN": "sesame"})
box.files.write("large", "x" * 1_000_000)
print(box.commands.run("echo $TOKEN").stdout.strip(), len(box.files.read("large")))
print(box.run_code("echo in a context", context=box.create_code_context(language="bash")).logs.stdout)
"#;
    let mut command = person.command(&["proxy", "--"])?;
    command.arg(programs::toolset("e2b", "python")?.get_program()).args(["-uc", program]);
    let ran = Person::finish(command, b"").await?;
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert_mentions(&ran.text(), &["sesame 1000000", "in a context"]);
    await_only(&g, &[]).await
}
