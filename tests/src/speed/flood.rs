//! A quiet tenant's calls, alone and while another floods the gateway in each of the ways that there are.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;

use super::gateway::{exec, head, load};
use super::http::{Connection, Upstream};
use super::trial::{Contender, Trial, names, operator};
use super::{Options, Round, percentile};
use crate::{Agent, Door, GatewayFixture, Role, SANDBOX};

pub const FLOODS: [&str; 5] = ["calls", "lists", "unknown ids", "bad tokens", "creates"];
const PACE: Duration = Duration::from_millis(10);

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    let trial = Trial::begin(options.cluster().await?, Contender::Operator, None).await?;
    let names = names("loud", options.burst.div_ceil(2));
    trial.start_all(&names).await?;
    let quiet = trial.f.add_namespace("quiet").await?;
    let _operator = operator(&trial.f, None).flag("--namespaces", &quiet.name).start().await?;
    quiet.apply(SANDBOX, "quiet", json!({})).await?;
    quiet.ready(SANDBOX, "quiet").await?;

    let (g, upstream) = (GatewayFixture::on(trial.f, &[]).await?, Upstream::start(0).await?);
    g.gateway.kill();
    g.gateway_identity.grant(Role::Gateway, Some(&quiet.name)).await?;
    let start = async |namespaces: &str| {
        let command = g.gateway_command().env("LIZARD_API_URL", format!("http://{}", upstream.address));
        let door = Door::to(&g, command.flag("--namespaces", namespaces).spawn()?, &g.agent.token).await?;
        anyhow::Ok((door.address()?, door))
    };
    let (gateway, door) = start(&format!("{},{}", g.name, quiet.name)).await?;
    // Nobody floods this one. What a flood costs its caller is the price of sharing the machine.
    let (unshared, _door) = start(&quiet.name).await?;

    let call = exec(&Agent::create(&quiet).await?.token, "quiet");
    let (callers, span) = ([[call.clone(), call]], options.duration / 6);
    let p99s = async |span| {
        let in_between = async {
            sleep(PACE / 2).await;
            load(unshared, &callers, PACE, span).await
        };
        let (mut shared, mut unshared) = tokio::try_join!(load(gateway, &callers, PACE, span), in_between)?;
        anyhow::Ok([("gateway", percentile(&mut shared, 0.99)), ("unshared", percentile(&mut unshared, 0.99))])
    };
    p99s(span / 4).await?;
    for (whose, p99) in p99s(span).await? {
        round.note(whose, "p99 of a quiet tenant alone, ms", p99);
    }
    for sort in FLOODS {
        let message = || match sort {
            "calls" => exec(&door.key, &names[fastrand::usize(..names.len())]),
            "lists" => head(&door.key, "GET /api/projects/any/sandboxes", 0),
            "unknown ids" => exec(&door.key, &crate::random_word(12)),
            "bad tokens" => exec(&format!("a.b.{}", crate::random_word(12)), &names[0]),
            _ => head(&door.key, "POST /api/sandboxes", 2) + "{}",
        };
        let floods = try_join_all((0..options.callers.div_ceil(3)).map(|_| flood(gateway, &message)));
        let measure = async {
            sleep(span / 4).await;
            p99s(span).await
        };
        let p99s = tokio::select! { p99s = measure => p99s?, Err(error) = floods => return Err(error) };
        for (whose, p99) in p99s {
            round.note(whose, &format!("p99 of a quiet tenant in a flood of {sort}, ms"), p99);
        }
    }
    Ok(())
}

/// It heeds no answer.
async fn flood(gateway: SocketAddr, message: &impl Fn() -> String) -> Result<Infallible> {
    let mut connection = Connection::to(gateway).await?;
    loop {
        if connection.exchange(&message(), 0).await.is_err() {
            connection = Connection::to(gateway).await?;
        }
    }
}
