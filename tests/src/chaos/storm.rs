//! What goes wrong: the operator is killed, the API server restarts, and Lizard fails, loses replies and lags.

use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use kube::api::ListParams;
use lizard_emulator::control::{Fault, Operation};
use tokio::time::{Instant, sleep};

use super::report::{FAULTY_SHARE, Tally};
use super::story::Step;
use super::users::Users;
use crate::poll::{Probe, poll};
use crate::{Fixture, Operator, SANDBOX};

pub const CLUSTER_ID: &str = "chaos";

/// Longer than the operator waits before it repeats an unanswered create, so that there are twins.
const LAG: Duration = Duration::from_secs(10);
/// Some creates take effect only after the operator that sent them has been killed.
const LATE_CREATE: Duration = Duration::from_secs(7);
/// The operator's promises hold only if this covers the two above, and the writes that precede a create. Those take
/// several seconds while the API server restarts on a busy machine.
const CREATE_WINDOW: &str = "32s";
/// Long enough for kills and deletes to land in the middle of creates.
const CREATE_LATENCY: Duration = Duration::from_millis(400);
/// The same for snapshots that are being built.
const SNAPSHOT_TIME: Duration = Duration::from_secs(2);

const LARGE_BACKLOG: usize = 60;
const LONGEST_REPRIEVE: Duration = Duration::from_secs(15);
/// The API server restarts in the third round, and then once in so many.
const ROUNDS_PER_RESTART: usize = 20;

pub struct Storm<'a> {
    fixture: &'a Fixture,
    users: &'a Users<'a>,
    operator: Operator,
    dice: Rng,
    rounds: usize,
    pub tally: Tally,
}

impl<'a> Storm<'a> {
    /// Starts the operator, against a Lizard that lags from now on.
    pub async fn gather(fixture: &'a Fixture, users: &'a Users<'a>, other_namespace: &str, seed: u64) -> Result<Self> {
        let lizard = &fixture.lizard;
        lizard
            .configure(|config| {
                (config.list_lag, config.not_found_lag, config.snapshot_list_lag) = (LAG, LAG, LAG);
                config.create_latency = CREATE_LATENCY;
                config.snapshot_time = SNAPSHOT_TIME;
            })
            .await?;
        let command = fixture.operator().flag("--cluster-id", CLUSTER_ID).flag("--create-window", CREATE_WINDOW);
        let command = command.flag("--namespaces", &format!("{},{other_namespace}", fixture.name));
        // A sweeper in such a hurry has every chance to take what is not an orphan.
        let operator = command.flag("--orphan-grace", "2s").start().await?;
        Ok(Self { fixture, users, operator, dice: Rng::with_seed(seed), rounds: 0, tally: Tally::default() })
    }

    /// Rages while the users play `stories`, lets the stragglers finish in the calm, and leaves everything running.
    pub async fn during(&mut self, stories: &[Vec<Step>]) -> Result<()> {
        let calls_before = self.fixture.lizard.calls().await?.total();
        let faults = self.inject_faults().await?;
        let users = self.users;
        users.calm_since.set(None);
        tokio::try_join!(users.play(stories), async {
            self.rage().await?;
            self.calm(faults, calls_before).await
        })?;
        Ok(())
    }

    async fn rage(&mut self) -> Result<()> {
        while self.users.are_busy() {
            self.let_it_work().await;
            self.rounds += 1;
            if self.rounds % ROUNDS_PER_RESTART == 3 {
                self.restart_api_server().await?;
            } else {
                self.kill_operator().await?;
            }
        }
        // The last Sandboxes that wait to be orphaned need one more.
        self.kill_operator().await
    }

    async fn calm(&mut self, faults: Vec<u64>, calls_before: u64) -> Result<()> {
        let lizard = &self.fixture.lizard;
        for id in faults {
            self.tally.faults += lizard.fault(id).await?.struck as usize;
        }
        self.tally.calls += (lizard.calls().await?.total() - calls_before) as usize;
        self.tally.stragglers += self.users.stragglers.get();
        self.users.calm_since.set(Some(Instant::now()));
        lizard.clear_faults().await
    }

    /// A few seconds, and some more while the operator is far behind or has yet to get to an object from before this
    /// round. On a busy machine it would otherwise spend all its lives starting up and going over the settled ones.
    async fn let_it_work(&mut self) {
        let history = self.users.history;
        let inherited = history.borrow().backlog();
        let is_behind = || {
            let backlog = history.borrow().backlog();
            backlog.len() > LARGE_BACKLOG || !backlog.is_disjoint(&inherited)
        };
        sleep(Duration::from_millis(self.dice.u64(1_000..5_000))).await;
        let began = Instant::now();
        while is_behind() && began.elapsed() < LONGEST_REPRIEVE {
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// Returns the ids of those that take the place of a reply.
    async fn inject_faults(&mut self) -> Result<Vec<u64>> {
        let lizard = &self.fixture.lizard;
        lizard
            .inject(Fault::delay(LATE_CREATE).on(Operation::CreateSandbox).with_chance(0.1, self.dice.u64(..)))
            .await?;

        let faults =
            [Fault::status(500), Fault::dropped_request(), Fault::status(504).after_effect(), Fault::lost_reply()];
        let (share, mut ids) = (FAULTY_SHARE / faults.len() as f64, Vec::new());
        for fault in faults {
            // Each sees only the calls that those before it have spared.
            let spared = 1.0 - share * ids.len() as f64;
            ids.push(lizard.inject(fault.with_chance(share / spared, self.dice.u64(..))).await?);
        }
        Ok(ids)
    }

    pub fn ensure_operator_runs(&self) -> Result<()> {
        self.operator.ensure_running().context("the operator ended by itself")
    }

    async fn kill_operator(&mut self) -> Result<()> {
        self.ensure_operator_runs()?;
        self.operator.kill();
        self.tally.kills += 1;
        self.users.make_orphans().await?;
        self.operator.restart().await
    }

    /// The operator lives through it, and for long enough afterwards to act on what it then believes.
    async fn restart_api_server(&mut self) -> Result<()> {
        self.users.is_api_server_down.set(true);
        // A new cache knows no earlier version. Served from etcd, the audit's watch resumes where it broke off.
        self.fixture.cluster.start_api_server_with(&["--watch-cache=false"]).await?;
        poll("Sandboxes to be served again", async || {
            let listed = self.fixture.api(SANDBOX).list_metadata(&ListParams::default().limit(1)).await;
            Ok(Probe::when(listed.map(drop), Result::is_ok))
        })
        .await??;
        self.users.is_api_server_down.set(false);
        self.tally.restarts += 1;
        Ok(())
    }
}
