//! Every byte arrives and nothing runs twice, whatever fails on the way.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use lizard_tests::process::{Process, Signal, free_port};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

/// The person's calls to the gateway go through the relay.
async fn start_with_relay() -> Result<(GatewayFixture, Person, Relay)> {
    let (g, person) = start().await?;
    let address = g.door.url.trim_start_matches("http://").parse()?;
    let relay = Relay::start(address).await?;
    let gateway_url = format!("http://{}", relay.address());
    Ok((g, Person { gateway_url, ..person }, relay))
}

fn checksum(bytes: impl AsRef<[u8]>) -> (usize, Vec<u8>) {
    (bytes.as_ref().len(), ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref().to_vec())
}

/// Waits for the command of a job that begins with [`until_there_is`].
async fn at_its_command(g: &GatewayFixture, name: &str) -> Result<Object> {
    g.wait(SANDBOX, name, "at its command", |sandbox| sandbox["status"]["step"] == "command").await
}

#[tokio::test]
async fn every_byte_arrives_and_nothing_runs_twice_while_a_fifth_of_all_calls_fail() -> Result<()> {
    let (g, person, relay) = start_with_relay().await?;
    let sandbox = provide(&g, SANDBOX, "box", json!({"template": "base"})).await?;
    let script = format!("echo begun; {}; seq 400000", until_there_is("/go"));
    g.apply(SANDBOX, "followed", json!({"command": shell(&script)})).await?;
    let following = person.start("logs followed -f", "begun").await?;
    g.lizard.run(at_its_command(&g, "followed").await?.id(), "(sleep 1; touch /go) >/dev/null 2>&1 &").await?;

    let faults = [Fault::status(503), Fault::status(503).after_effect(), Fault::dropped_request(), Fault::lost_reply()];
    let mut ids = Vec::new();
    for (fault, seed) in faults.into_iter().zip(1..) {
        ids.push(g.lizard.inject(fault.with_chance(0.055, seed)).await?);
    }
    let (input, expected) = (noise(1 << 20), numbers(300_000));
    fs::create_dir(person.home.join("tree"))?;
    fs::write(person.home.join("tree/data"), noise(7 << 20))?;
    let work = async {
        let both_streams = "mkdir /once || exit 9; seq 300000 | tee /dev/stderr; exit 3";
        for line in ["run --rm", "run job", "exec box"] {
            let ran = person.run(&format!("{line} -- {both_streams}")).await?;
            assert_eq!(
                (ran.code, checksum(&ran.stdout)),
                (3, checksum(&expected)),
                "{line}: {:?}",
                ran.stderr.lines().last()
            );
            assert_eq!(checksum(said(&ran.stderr).join("\n") + "\n"), checksum(&expected), "{line}");
        }
        let ran = Person::finish(person.command(&["exec", "-i", "box", "--", "cat"])?, &input).await?;
        assert_eq!((ran.code, checksum(ran.stdout)), (0, checksum(&input)), "{}", ran.stderr);
        for _ in 0..8 {
            person.ok("exec box -- echo ran >>/count").await?;
        }
        person.ok("cp tree box:/app").await?;
        person.ok("cp box:/app back").await?;
        assert_eq!(checksum(fs::read(person.home.join("back/data"))?), checksum(noise(7 << 20)));
        assert!(following.exit().await?.success(), "{}", following.tail());
        assert_eq!(
            checksum(said(&following.log()).join("\n") + "\n"),
            checksum(format!("begun\n{}", numbers(400_000)))
        );
        anyhow::Ok(())
    };
    // The emulator fails whole calls, and this breaks them in the middle. Ever more seldom, so that any call gets through.
    let cut = async {
        for tenths in 1.. {
            tokio::time::sleep(Duration::from_millis(100 * tenths)).await;
            relay.cut();
        }
    };
    tokio::select! { done = work => done?, () = cut => {} }

    for id in ids {
        assert!(g.lizard.fault(id).await?.struck > 0);
    }
    g.lizard.clear_faults().await?;
    prints(&g, &sandbox, "wc -l </count; ls /app /var/tmp", "8\n/app:\ndata\n\n/var/tmp:\n").await
}

#[tokio::test]
async fn a_launch_that_arrives_late_runs_nothing() -> Result<()> {
    let (g, person, relay) = start_with_relay().await?;
    let sandbox = provide(&g, SANDBOX, "box", json!({})).await?;
    let held = g.lizard.inject(Fault::hold().on(Operation::Exec).times(1)).await?;
    let cut = async {
        g.until("the launch to be held", async || g.lizard.fault(held).await, |fault| fault.waiting == 1).await?;
        relay.cut();
        Ok(())
    };
    tokio::try_join!(person.ok("exec box -- echo ran >>/count"), cut)?;
    g.lizard.clear(held).await?;
    let is_quiet = "sleep 1; ls /var/tmp; cat /count";
    assert_eq!(g.lizard.run(sandbox.id(), is_quiet).await?, "ran\n");
    Ok(())
}

#[tokio::test]
async fn a_job_of_40_mb_arrives_whole_with_its_streams_apart() -> Result<()> {
    let (_g, person) = start().await?;
    let ran = person.run("run job -- echo first >&2; seq 5200000; echo last >&2").await?;
    assert_eq!((ran.code, said(&ran.stderr)), (0, vec!["first", "last"]));
    assert_eq!(checksum(ran.stdout), checksum(numbers(5_200_000)));
    Ok(())
}

#[tokio::test]
async fn a_job_waits_for_a_slow_reader_and_not_for_one_that_has_left() -> Result<()> {
    let (g, person) = start().await?;
    let script = format!("echo begun; {}; head -c 200000000 /dev/zero; touch /done", until_there_is("/go"));
    let reading = person.start(&format!("run job --template base -- {script}"), "begun").await?;
    let sandbox = g.get(SANDBOX, "job").await?;
    reading.signal(Signal::STOP)?;
    g.lizard.run(sandbox.id(), "touch /go").await?;
    prints(&g, &sandbox, "ls /done; cd /var/lib/lizard-operator/* && ls *.full", "command.stdout.full\n").await?;
    reading.signal(Signal::INT)?;
    reading.signal(Signal::CONT)?;
    assert_eq!(reading.exit().await?.code(), Some(130));
    g.phase(SANDBOX, "job", "Succeeded").await.map(drop)
}

#[tokio::test]
async fn logs_follows_a_long_log_to_the_end_of_its_job_and_a_gap_is_a_failure() -> Result<()> {
    let (g, person) = start().await?;
    let script = format!("echo begun; {}; seq 2600000", until_there_is("/go"));
    g.apply(SANDBOX, "job", json!({"command": shell(&script)})).await?;
    let following = person.start("logs job -f", "begun").await?;
    g.lizard.run(g.get(SANDBOX, "job").await?.id(), "touch /go").await?;
    assert!(following.exit().await?.success(), "{}", following.tail());
    let log = following.log();
    assert_eq!(
        checksum(&log[log.find("begun").unwrap_or_default()..]),
        checksum(format!("begun\n{}", numbers(2_600_000)))
    );
    g.phase(SANDBOX, "job", "Succeeded").await?;

    // With nobody reading, a log stays within bounds, and its end is found without reading it all.
    let script = format!("head -c 200000000 /dev/zero; echo; seq 3; touch /done; {}", until_there_is("/go"));
    g.apply(SANDBOX, "loud", json!({"template": "base", "command": shell(&script)})).await?;
    let sandbox = at_its_command(&g, "loud").await?;
    let in_folder = |script: &str| format!("cd /var/lib/lizard-operator/* && {script}");
    prints(&g, &sandbox, &in_folder("tail -c 2 command.log; ls command.log.[0-9]* | wc -l"), "3\n5\n").await?;
    g.lizard.run(sandbox.id(), &in_folder("seq 3 >command.log")).await?;
    assert_eq!(person.ok("logs loud --tail 2").await?, "2\n3\n");

    // The log as an earlier release kept it: one file, which has been cut.
    g.lizard.run(sandbox.id(), &in_folder("rm command.log.[0-9]*")).await?;
    let following = person.start("logs loud -f", "output is missing").await?;
    g.lizard.run(sandbox.id(), "touch /go").await?;
    assert_eq!(following.exit().await?.code(), Some(1));
    assert_mentions(&following.log(), &["\n1\n2\n3\n", "not all of the output"]);
    Ok(())
}

#[tokio::test]
async fn a_command_outlasts_a_gateway_and_an_api_server_that_go_away() -> Result<()> {
    let (g, person) = start().await?;
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut gateway = g.gateway_command().flag("--addr", &address).start().await?;
    let kubeconfig = g.directory().join("relayed.kubeconfig");
    let api_server = Relay::for_kubeconfig(&person.kubeconfig, &kubeconfig).await?;
    let person = Person { gateway_url: format!("http://{address}"), kubeconfig, ..person };

    let script = format!("echo before; {}; echo after", until_there_is("/go"));
    let running = person.start(&format!("run box --rm --volume data -- {script}"), "data").await?;
    api_server.cut();
    g.apply(VOLUME, "data", json!({"sizeGB": 1})).await?;
    running.find_in_log("the command", |line| (line == "before").then_some(())).await?;
    gateway.kill();
    api_server.refuse();
    g.lizard.run(g.get(SANDBOX, "box").await?.id(), "touch /go").await?;
    gateway.restart().await?;
    running.find_in_log("the rest", |line| (line == "after").then_some(())).await?;
    api_server.cut();
    assert!(running.exit().await?.success(), "{}", running.log());
    assert_eq!(said(&running.log()), ["before", "after"]);
    assert_none(&g, SANDBOX).await
}

#[tokio::test]
async fn giving_up_keeps_the_work_and_attach_goes_on_from_there() -> Result<()> {
    let (g, person, relay) = start_with_relay().await?;
    let script = format!("echo one; echo two >&2; {}; echo three; echo four >&2; exit 6", until_there_is("/go"));
    let running = person.start(&format!("run box --rm --reconnect-timeout 1s -- {script}"), "one").await?;
    running.find_in_log("both streams", |line| (line == "two").then_some(())).await?;
    relay.refuse();
    assert_eq!(running.exit().await?.code(), Some(1));
    let log = running.log();
    assert_mentions(&log, &["gave up after", "may still run", "was not deleted", "`kubectl lizard delete box -n"]);

    // A sandbox in which nothing was started is not worth keeping.
    assert_mentions(&person.fails("run idle --rm --reconnect-timeout 1s -- true").await?, &["gave up after"]);
    g.gone(SANDBOX, "idle").await?;

    relay.cut();
    g.lizard.run(g.get(SANDBOX, "box").await?.id(), "touch /go").await?;
    let attach = log.split('`').find_map(|quoted| quoted.strip_prefix("kubectl lizard ")).context("no hint")?;
    let ran = person.run(attach).await?;
    assert_eq!((ran.code, ran.text().as_str(), said(&ran.stderr)), (6, "three\n", vec!["four"]));
    assert_mentions(&person.fails(attach).await?, &["no such command"]);
    Ok(())
}

/// Carries plain HTTP, and hangs up in place of the answer to every other POST.
async fn lose_answers(mut client: TcpStream, port: u16, posts: Arc<AtomicU32>) -> Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut up, mut down, mut loses_answer) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        tokio::select! {
            Ok(length @ 1..) = client.read(&mut up) => {
                loses_answer |= up.starts_with(b"POST ") && posts.fetch_add(1, Ordering::Relaxed).is_multiple_of(2);
                server.write_all(&up[..length]).await?;
            }
            read = server.read(&mut down) => match read? {
                length @ 1.. if !loses_answer => client.write_all(&down[..length]).await?,
                _ => return Ok(()),
            }
        }
    }
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_is_recognised() -> Result<()> {
    let (g, person) = start().await?;
    let (port, listener) = (free_port()?, TcpListener::bind("127.0.0.1:0").await?);
    let mut kubectl = programs::tool("kubectl")?;
    kubectl.args(["proxy", &format!("--port={port}")]).env("KUBECONFIG", &person.kubeconfig);
    let proxy = Process::spawn(&mut kubectl, &g.directory().join("proxy.log"))?;
    proxy.find_in_log("the proxy to serve", |line| line.contains("Starting to serve").then_some(())).await?;
    let kubeconfig = json!({
        "clusters": [{"name": "lossy", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
        "contexts": [{"name": "lossy", "context": {"cluster": "lossy", "user": "nobody", "namespace": g.name}}],
        "users": [{"name": "nobody", "user": {}}],
        "current-context": "lossy",
    });
    let person = Person { kubeconfig: g.directory().join("lossy.kubeconfig"), ..person };
    fs::write(&person.kubeconfig, kubeconfig.to_string())?;
    let posts = Arc::<AtomicU32>::default();
    let serve = async {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(lose_answers(client, port, posts.clone()));
        }
    };
    tokio::select! { ran = person.ok("run --rm -- echo hello") => assert_eq!(ran?, "hello\n"), () = serve => {} }
    assert_eq!((posts.load(Ordering::Relaxed), g.lizard.count(Operation::CreateSandbox).await?), (4, 1));
    assert_none(&g, SANDBOX).await
}

#[tokio::test]
async fn a_handshake_that_is_refused_is_not_tried_again() -> Result<()> {
    let (g, person) = start().await?;
    provide(&g, SANDBOX, "box", json!({})).await?;
    let person = Person { gateway_url: g.door.url.replace("http:", "https:"), ..person };
    let complaint = person.fails("exec box --reconnect-timeout unlimited -- true").await?;
    assert_mentions(&complaint, &["the connection to the gateway failed"]);
    assert!(!complaint.contains("may still run"), "{complaint}");
    Ok(())
}
