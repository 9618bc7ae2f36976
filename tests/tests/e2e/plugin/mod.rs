//! `kubectl lizard`, run by a person who has a client certificate and only `lizard-edit`.
//!
//! The way through the API server's proxy needs pods, and is in tests/node.

mod completion;
mod copying;
mod habits;
mod inside;
mod jobs;
mod managing;
mod proxy;
mod sleeping;
mod streams;

use crate::support::*;

async fn start() -> Result<(GatewayFixture, Person)> {
    let g = GatewayFixture::start().await?;
    let person = Person::join(&g).await?;
    Ok((g, person))
}

async fn assert_none(g: &GatewayFixture, kind: Kind) -> Result<()> {
    g.until(&format!("every {} to go", kind.name), async || g.list(kind).await, Vec::is_empty).await.map(drop)
}

/// The lines that are not about progress, of which a busy machine has more.
fn said(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with("Waiting for") && !line.starts_with("Cleaning up")).collect()
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// What `seq` prints.
fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}
