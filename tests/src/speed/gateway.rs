//! Small calls, straight to an upstream and through the gateway and nginx, and then large streams through the gateway.

use std::convert::Infallible;
use std::fs;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::http::{Connection, LARGE_FILE, Upstream};
use super::trial::{Contender, Trial, names};
use super::{Options, Round, in_turn, percentile, usage};
use crate::poll::{Probe, poll};
use crate::process::{Process, free_port};
use crate::{Door, Fixture, GatewayFixture, programs};

const CALLS_PER_CONNECTION: usize = 10;
/// Between a caller's calls, while latency is measured. Flat out, it would only be the callers over the rate.
const PACE: Duration = Duration::from_millis(100);
const EXEC: &str = r#"{"cmd":"echo hello"}"#;

pub async fn run(round: &mut Round, number: usize, options: &Options) -> Result<()> {
    let trial = Trial::begin(options.cluster().await?, Contender::Operator, None).await?;
    let names = names("guest", options.callers);
    trial.start_all(&names).await?;
    let (g, upstream) = (GatewayFixture::on(trial.f, &[]).await?, Upstream::start(options.stream_bytes).await?);
    g.gateway.kill();
    let command = g.gateway_command().env("LIZARD_API_URL", format!("http://{}", upstream.address));
    // As many threads as nginx has. All callers have one token, and so would meet one caller's limit.
    let command = command.flags(&[("--threads", "1"), ("--calls-per-second", "1000000")]);
    let door = Door::to(&g, command.spawn()?, &g.agent.token).await?;
    let gateway = door.address()?;
    round.note("gateway", "memory when idle, MiB", usage::resident_mib(&door.process)?);

    let read = |name, file| head(&door.key, &format!("GET /api/sandboxes/{name}/files?path={file}"), 0);
    let callers: Vec<_> = names.iter().map(|name| [exec(&door.key, name), read(name, "small-file")]).collect();

    // Streams come first, while no memory lies free from the small calls that could hide a growth.
    let mut connection = Connection::to(gateway).await?;
    connection.call(&callers[0][0], 0).await?;
    let streams = async {
        let received = connection.call(&read(&names[0], LARGE_FILE), 0).await?;
        ensure!(received == options.stream_bytes, "{received} bytes came of {}", options.stream_bytes);
        connection.call(&head(&door.key, &format!("POST /api/sandboxes/{}/files", names[0]), received), received).await
    };
    let (before, mut most) = (usage::resident_mib(&door.process)?, 0.0);
    tokio::select! { streamed = streams => streamed?, Err(error) = sample(&door.process, &mut most) => return Err(error) };
    round.note("gateway", "memory added by the streams, MiB", most.max(usage::resident_mib(&door.process)?) - before);

    let nginx = if options.with_peers { Some(nginx(&g, upstream.address).await?) } else { None };
    let ways = [("direct", upstream.address), ("gateway", gateway)].into_iter();
    for (whose, address) in in_turn(ways.chain(nginx.as_ref().map(|nginx| ("nginx", nginx.0))).collect(), number) {
        let span = options.duration / 20;
        load(address, &callers, PACE, span / 4).await?;
        let mut times = load(address, &callers, PACE, span).await?;
        round.note(whose, "p50, ms", percentile(&mut times, 0.5));
        round.note(whose, "p99, ms", percentile(&mut times, 0.99));
        let began = Instant::now();
        let calls = load(address, &callers, Duration::ZERO, span).await?.len();
        round.note(whose, "calls a second", calls as f64 / began.elapsed().as_secs_f64());
    }
    round.note("gateway", "memory at its peak, MiB", usage::peak_mib(&door.process)?);
    Ok(())
}

pub(super) fn head(key: &str, route: &str, length: u64) -> String {
    format!(
        "{route} HTTP/1.1\r\nhost: localhost\r\nx-api-key: {key}\r\ncontent-type: application/json\r\n\
         content-length: {length}\r\n\r\n"
    )
}

pub(super) fn exec(key: &str, sandbox: &str) -> String {
    head(key, &format!("POST /api/sandboxes/{sandbox}/exec"), EXEC.len() as u64) + EXEC
}

async fn sample(process: &Process, most: &mut f64) -> Result<Infallible> {
    loop {
        *most = most.max(usage::resident_mib(process)?);
        sleep(Duration::from_millis(5)).await;
    }
}

/// The milliseconds that each call took. Each caller makes at least one, and sends its messages in turn.
pub(super) async fn load(
    address: SocketAddr,
    callers: &[[String; 2]],
    pace: Duration,
    span: Duration,
) -> Result<Vec<f64>> {
    let began = Instant::now();
    let callers = callers.iter().enumerate().map(async |(index, messages)| {
        let (mut times, mut open) = (Vec::new(), None);
        let mut due = began + pace.mul_f64(index as f64 / callers.len() as f64);
        while times.is_empty() || began.elapsed() < span {
            if !pace.is_zero() {
                sleep_until(due).await;
                due += pace;
            }
            let sent = Instant::now();
            let needs_new_connection = (index + times.len()).is_multiple_of(CALLS_PER_CONNECTION);
            let mut connection = match open.take() {
                Some(connection) if !needs_new_connection => connection,
                _ => Connection::to(address).await?,
            };
            connection.call(&messages[times.len() % 2], 0).await?;
            times.push(sent.elapsed().as_secs_f64() * 1e3);
            open = Some(connection);
        }
        anyhow::Ok(times)
    });
    Ok(try_join_all(callers).await?.concat())
}

async fn nginx(f: &Fixture, upstream: SocketAddr) -> Result<(SocketAddr, Process)> {
    let (address, folder) = (SocketAddr::from(([127, 0, 0, 1], free_port()?)), f.directory());
    let template = fs::read_to_string(programs::repository("tests/peer/nginx.conf"))?;
    let config = template.replace("UPSTREAM", &upstream.to_string()).replace("ADDRESS", &address.to_string());
    fs::write(folder.join("nginx.conf"), config)?;
    let mut command = programs::tool("nginx").context("`./dev bench speed` installs nginx")?;
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    let process = Process::spawn(&mut command, &folder.join("nginx.log"))?;
    poll("nginx to serve", async || {
        process.ensure_running()?;
        Ok(Probe::some(Connection::to(address).await.ok(), || process.tail()))
    })
    .await?;
    Ok((address, process))
}
