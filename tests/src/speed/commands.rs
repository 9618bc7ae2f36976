//! One short command after another, through the gateway and the emulator, in Lizard's protocol and in E2B's.

use std::time::Duration;

use anyhow::{Result, ensure};
use lizard_emulator::control::Operation;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Options, Round, in_turn, percentile};
use crate::{Fixture, GatewayFixture};

/// What E2B's SDKs send for `echo hello`. Both protocols run just this, as the same user.
const ARGV: [&str; 4] = ["/bin/bash", "-l", "-c", "echo hello"];
/// Before each command, so that what the last one left to clean up counts against neither protocol.
const PAUSE: Duration = Duration::from_millis(3);

pub async fn run(round: &mut Round, number: usize, options: &Options) -> Result<()> {
    let f = Fixture::on(options.cluster().await?, &format!("commands-{}", crate::random_word(8))).await?;
    f.operator().flag("--resync-interval", "1h").start().await?;
    let g = GatewayFixture::on(f, &[]).await?;
    let name = g.door.create(json!({"template": "interpreter", "timeoutMs": 3_600_000})).await?;

    let message = json!({"process": {"cmd": ARGV[0], "args": ARGV[1..]}, "stdin": false}).to_string();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes()[..], message.as_bytes()].concat();
    let milliseconds = async |protocol: &str| {
        let (request, success) = if protocol == "E2B" {
            let request = g.door.request("POST /process.Process/Start").header("e2b-sandbox-id", &name);
            (request.header("connect-timeout-ms", "60000").body(frame.clone()), "exit status 0")
        } else {
            let request = g.door.request(&format!("POST /api/sandboxes/{name}/exec"));
            (request.json(&json!({"cmd": ARGV, "user": "user"})), r#""exitCode":0"#)
        };
        let began = Instant::now();
        let reply = request.send().await?.text().await?;
        ensure!(reply.contains(success), "a command in {protocol}'s protocol was answered {reply:?}");
        Ok(began.elapsed().as_secs_f64() * 1e3)
    };

    // The first boots the sandbox, and the second starts its supervisor.
    milliseconds("Lizard").await?;
    round.note("E2B", "first command, ms", milliseconds("E2B").await?);
    g.lizard.forget_calls().await?;
    let mut times: Vec<_> =
        in_turn(vec!["Lizard", "E2B"], number).into_iter().map(|whose| (whose, Vec::new())).collect();
    let began = Instant::now();
    while times[0].1.is_empty() || began.elapsed() < options.duration / 10 {
        for (protocol, times) in &mut times {
            sleep(PAUSE).await;
            times.push(milliseconds(protocol).await?);
        }
    }
    let each = times[0].1.len() as f64;
    round.note("E2B", "execs for each command", (g.lizard.count(Operation::Exec).await? as f64 - each) / each);
    for (protocol, mut times) in times {
        round.note(protocol, "p50, ms", percentile(&mut times, 0.5));
        round.note(protocol, "p99, ms", percentile(&mut times, 0.99));
    }
    Ok(())
}
