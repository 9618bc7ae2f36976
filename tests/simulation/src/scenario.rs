//! How the operator is set up in one run: its accounts, its namespace's policy, and its planners.

use lizard_controllers::{
    kinds::{batch, port, sandbox, snapshot, volume},
    ownership::provenance::Provenance,
};
use serde_json::{Value, json};

/// Everything is in this one.
pub const NAMESPACE: &str = "team";
/// The name of the LizardAccount, in the runs that have one beside the operator's own account.
pub const SECOND_ACCOUNT: &str = "second";
pub const OWN_PROJECT: &str = "project";
pub const USD_PER_HOUR: f64 = 0.0162;
/// The seeds from here on have forks. They are apart, so that the others keep their stories.
pub const FIRST_FORK_SEED: u64 = 1_000_000_000;
/// How many seconds of one sandbox each tight budget pays for. The lifetimes that users write are 20 s, 90 s, 2 h and more.
const BUDGETS: [f64; 6] = [250.0, 400.0, 700.0, 1_200.0, 7_400.0, 8_000.0];

#[derive(Clone, Copy)]
pub struct Scenario {
    pub seed: u64,
    /// The project of [`SECOND_ACCOUNT`], if there is that account. It may be the operator's own.
    pub second_project: Option<&'static str>,
    pub policy: Policy,
    pub planners: Planners,
    /// Whether most Sandboxes are jobs with outputs.
    pub has_outputs: bool,
    /// Whether replicas have the controller of batches. Its tasks would change the story of every other seed.
    pub has_batch: bool,
    /// Crash the replica that causes the side effect of this number, straight after it.
    pub crash_after: Option<usize>,
    pub tells_story: bool,
    /// Whether the second Sandbox is a fork of the first.
    pub has_forks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    None,
    Limit,
    /// With a budget that has to cover every start, and always does.
    LimitAndAmpleBudget,
    TightBudget {
        seconds: f64,
        on_exceeded: &'static str,
    },
}

impl Scenario {
    /// Any 24 seeds in a row have each sort of policy with each arrangement of accounts.
    pub fn new(seed: u64, planners: Planners) -> Self {
        let tight = |on_exceeded| Policy::TightBudget { seconds: BUDGETS[(seed / 24 % 6) as usize], on_exceeded };
        let policy = match seed % 8 {
            0..4 => Policy::None,
            4 => Policy::Limit,
            5 => Policy::LimitAndAmpleBudget,
            6 => tight("Block"),
            _ => tight("Pause"),
        };
        let second_project = [None, Some("other-project"), Some(OWN_PROJECT)][(seed % 3) as usize];
        Self {
            seed,
            second_project,
            policy,
            planners,
            has_outputs: false,
            has_batch: false,
            crash_after: None,
            tells_story: false,
            has_forks: seed >= FIRST_FORK_SEED,
        }
    }

    /// With two Sandboxes in the world, 1 is the only limit that they can meet. A fork has to run beside its source, and
    /// meets 2 when an answer is lost.
    pub fn most_running(&self) -> usize {
        if self.has_forks { 2 } else { 1 }
    }

    /// `None` is the operator's own account.
    pub fn project_of(&self, account: Option<&str>) -> &'static str {
        account.and(self.second_project).unwrap_or(OWN_PROJECT)
    }
}

impl Policy {
    /// The spec of the namespace's SandboxPolicy.
    pub fn spec(self, most_running: usize) -> Option<Value> {
        let limits = json!({"running": most_running, "volumeGB": 100, "snapshots": 100});
        match self {
            Self::None => None,
            Self::Limit => Some(json!({"limits": limits})),
            Self::LimitAndAmpleBudget => Some(json!({"limits": limits, "budget": {"usd": "10000"}})),
            Self::TightBudget { seconds, on_exceeded } => {
                let usd = format!("{:.9}", seconds * USD_PER_HOUR / 3600.0);
                Some(json!({"budget": {"usd": usd, "onExceeded": on_exceeded}}))
            }
        }
    }

    pub fn has_limit(self) -> bool {
        matches!(self, Self::Limit | Self::LimitAndAmpleBudget)
    }
}

#[derive(Clone, Copy)]
pub struct Planners {
    pub sandbox: fn(&sandbox::Observed) -> sandbox::Plan,
    pub volume: fn(&volume::Observed) -> volume::Plan,
    pub port: fn(&port::Observed) -> port::Plan,
    pub snapshot: fn(&snapshot::Observed) -> snapshot::Plan,
    pub batch: fn(&batch::Observed) -> batch::Plan,
    /// What the sweeper takes itself to know when it judges the sandbox with this nonce.
    pub sweeper: fn(&Provenance, &str) -> Provenance,
}

pub const REAL: Planners = Planners {
    sandbox: sandbox::plan,
    volume: volume::plan,
    port: port::plan,
    snapshot: snapshot::plan,
    batch: batch::plan,
    sweeper: |provenance, _| provenance.clone(),
};
