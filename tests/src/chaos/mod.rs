//! The chaos run: churns objects of all four kinds through real processes while everything fails.
//!
//! ```text
//! storm: users play the script → calm: compare, with survivors → storm: delete the rest → calm: compare again
//! ```
//!
//! A watch records every object from first to last, since a second binding need leave no trace at the end.

mod audit;
pub mod batch;
mod foreign;
mod history;
mod ledger;
mod report;
mod script;
mod storm;
mod story;
mod users;
mod work;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;
use lizard_emulator::control::State;
use tokio::time::{Instant, sleep, timeout};

pub use self::audit::{Check, Evidence, Finding};
pub use self::history::History;
use self::history::Journal;
pub use self::report::{Comparison, Report, Tally};
use self::script::Script;
use self::storm::{CLUSTER_ID, Storm};
use self::story::Step;
use self::users::{KINDS, SETTLING_TIME, Users};
use crate::{Cluster, Fixture};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// The deletes at the end are spread over this long, so that kills fall among them.
const TEARDOWN_MS: u64 = 5_000;
/// The batch that runs to its end has one item for so many Sandboxes of the stories.
const SANDBOXES_PER_ITEM: usize = 25;

pub struct Options {
    /// How many Sandboxes to apply.
    pub count: usize,
    pub seed: u64,
    /// Gets the logs of all the operator's processes, however the run ends.
    pub log: PathBuf,
}

/// An error means that the run could not be finished. Whether a finished one passed is in [`Report::failures`].
pub async fn run(options: &Options) -> Result<Report> {
    let began = Instant::now();
    eprintln!("Starting a control plane, to churn {} sandboxes with seed {}", options.count, options.seed);
    let fixture = &Fixture::on(Cluster::start().await?, "chaos").await?;
    let foreign = foreign::plant(&fixture.lizard, CLUSTER_ID, &fixture.name).await?;
    let history = &RefCell::default();
    let users = Users::new(fixture, history);
    let run = Run { options, began, fixture, foreign, history, journal: Journal::default(), users };

    let limit = 3 * SETTLING_TIME + Duration::from_secs(options.count as u64);
    let outcome = tokio::select! {
        outcome = timeout(limit, run.conduct()) => outcome.map_err(|_| anyhow!("the run took over {limit:?}")).flatten(),
        Err(error) = try_join_all(KINDS.map(|kind| History::watch(history, fixture, kind))) => Err(error),
        Err(error) = run.show_progress() => Err(error),
    };
    save(&options.log, &fixture.operator_logs()).with_context(|| format!("cannot write {}", options.log.display()))?;
    outcome
}

fn save(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

struct Run<'a> {
    options: &'a Options,
    began: Instant,
    fixture: &'a Fixture,
    foreign: State,
    history: &'a RefCell<History>,
    journal: Journal,
    users: Users<'a>,
}

impl Run<'_> {
    async fn conduct(&self) -> Result<Report> {
        let Options { count, seed, .. } = *self.options;
        let script = Script::new(count, seed);
        // Their Sandboxes follow no script, and so have a namespace of their own.
        let of_batches = self.fixture.add_namespace("batches").await?;
        let mut storm = Storm::gather(self.fixture, &self.users, &of_batches.name, seed).await?;

        self.say("Churning");
        batch::begin(&of_batches, count / SANDBOXES_PER_ITEM).await?;
        let batches = batch::see_through(&of_batches, &self.fixture.lizard, seed);
        let ((), batch_faults) = tokio::try_join!(storm.during(&script.stories), batches)?;
        self.say("The faults are over. Comparing, with the survivors");
        let (with_survivors, evidence) = self.compare(&storm, script.survivors).await?;
        let step_starts = evidence.step_starts();

        self.say("Deleting everything, with the faults back");
        let mut dice = fastrand::Rng::with_seed(seed);
        let deletes = KINDS.into_iter().flat_map(|kind| {
            let of_kind = evidence.objects.iter().filter(move |object| object["kind"] == kind.name);
            of_kind.map(move |object| Step::Delete(kind, object.name().to_owned()))
        });
        let mut stories: Vec<_> =
            deletes.map(|delete| vec![Step::Pause(Duration::from_millis(dice.u64(..TEARDOWN_MS))), delete]).collect();
        dice.shuffle(&mut stories);
        storm.during(&stories).await?;
        self.say("The faults are over. Comparing, with nothing left");
        let (emptied, evidence) = self.compare(&storm, BTreeMap::new()).await?;

        let mut tally = Tally { applied: self.users.applied.get(), step_starts, ..storm.tally };
        tally.complete(&evidence, &self.fixture.operator_logs());
        self.say("Done");
        Ok(Report { tally, with_survivors, emptied, batch_faults })
    }

    /// Gives the operator time to make the two sides agree, and then audits them.
    async fn compare(
        &self,
        storm: &Storm<'_>,
        expected: BTreeMap<String, &'static str>,
    ) -> Result<(Comparison, Evidence)> {
        let (lizard, began) = (&self.fixture.lizard, Instant::now());
        let mut evidence = Evidence { expected, foreign: self.foreign.clone(), ..Evidence::default() };
        let mut told_at = began;
        loop {
            storm.ensure_operator_runs()?;
            let look = Instant::now();
            (evidence.objects, evidence.lizard) = (self.users.objects().await?, lizard.state().await?);
            let unsettled = evidence.unsettled();
            let waiting_for = if began.elapsed() < SETTLING_TIME { unsettled.first() } else { None };
            let Some(Finding { check, detail }) = waiting_for else {
                break;
            };
            if told_at.elapsed() > PROGRESS_INTERVAL {
                self.say(&format!("  {} unsettled, such as {check:?}: {detail}", unsettled.len()));
                told_at = Instant::now();
            }
            // A look at a large run is costly, and must leave the operator most of the machine.
            sleep(Duration::from_secs(1).max(3 * look.elapsed())).await;
        }
        let settled_in = began.elapsed();

        let State { sandboxes, ended_sandboxes, sandboxes_created, .. } = &evidence.lizard;
        let remembered = (sandboxes.len() + ended_sandboxes.len()) as u64;
        ensure!(remembered == *sandboxes_created, "the emulator has forgotten some sandboxes: use a lower --count");
        evidence.ledgers = ledger::collect(self.fixture, &evidence.objects).await?;
        self.journal.catch_up(lizard).await?;
        (evidence.calls, evidence.history) = (self.journal.calls(), self.history.borrow().clone());
        Ok((Comparison { objects: evidence.expected.len(), settled_in, findings: evidence.audit() }, evidence))
    }

    async fn show_progress(&self) -> Result<Infallible> {
        loop {
            sleep(PROGRESS_INTERVAL).await;
            self.journal.catch_up(&self.fixture.lizard).await?;
            let history = self.history.borrow();
            let sandboxes = || history.0.values().filter(|trace| trace.is_sandbox());
            let bound = sandboxes().filter(|trace| !trace.ids.is_empty()).count();
            let gone = sandboxes().filter(|trace| trace.gone_at.is_some()).count();
            self.say(&format!(
                "  {} of {} applied, {bound} bound, {gone} gone",
                self.users.applied.get(),
                self.options.count
            ));
        }
    }

    fn say(&self, text: &str) {
        eprintln!("{:>5}s  {text}", self.began.elapsed().as_secs());
    }
}
