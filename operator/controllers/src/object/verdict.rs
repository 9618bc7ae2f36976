//! A planner's view of an object, and the one place that turns it into conditions.

use jiff::Timestamp;
use lizard_crds::{
    Condition,
    ConditionStatus::{self, False, True},
    LastError, Reason, Summary,
    names::condition::{FINISHED, PAUSED, READY, RECONCILING, STALLED},
};
use lizard_daemon::time::Moment;
use lizard_runtime::Notice;

use super::Status;

/// The API server refuses a longer note in an Event. Conditions get the same text.
const LONGEST_MESSAGE: usize = 1024;

/// Why something is so, for programs and for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
    /// Lizard's answer, if that is what the message tells of.
    pub last_error: Option<Box<LastError>>,
    /// For a create that was turned down: the hash of the defaults that it had.
    pub refused_defaults: Option<Box<str>>,
}

impl Cause {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        Self { reason, message, last_error: None, refused_defaults: None }
    }

    /// The cause as a line in the log and an Event.
    pub fn notice(&self) -> Notice {
        Notice { reason: self.reason.into(), message: self.message.clone(), is_warning: is_alarming(self.reason) }
    }

    /// The cause as a Warning, whatever its reason.
    pub fn warning(&self) -> Notice {
        Notice { is_warning: true, ..self.notice() }
    }

    /// The same cause, Lizard's answer included, in other words.
    #[must_use]
    pub fn reworded(&self, reason: Reason, message: impl Into<String>) -> Self {
        let mut last_error = self.last_error.clone();
        if let Some(last_error) = &mut last_error {
            // `lastError.message` stands for the old words, and would hide the new ones from the gateway's callers.
            last_error.message = None;
        }
        Self { last_error, refused_defaults: self.refused_defaults.clone(), ..Self::new(reason, message) }
    }

    /// Whether it is about a create that had other defaults than those with this hash.
    pub fn predates(&self, defaults_hash: &str) -> bool {
        self.refused_defaults.as_deref().is_some_and(|refused| refused != defaults_hash)
    }

    /// Lizard's refusal, with the advice to edit the spec. `lastError.message` keeps the words without that advice, for
    /// the gateway's callers, who have no spec.
    #[must_use]
    pub fn not_retried(&self, reason: Reason) -> Self {
        let advice = match self.refused_defaults {
            Some(_) => "For another try, correct the spec or the default that it relies on",
            None => "For another try, edit the spec",
        };
        let mut cause = self.reworded(reason, format!("{}. {advice}", self.message));
        if let Some(last_error) = &mut cause.last_error {
            last_error.message = Some(self.message.clone());
        }
        cause
    }
}

/// Whether a person should hear of it even though the object is not stalled.
fn is_alarming(reason: Reason) -> bool {
    use Reason::*;
    matches!(reason, KeyRejected | ProjectNotFound | PaymentRequired | QuotaExceeded | RateLimited | RegionUnavailable)
        || matches!(
            reason,
            LizardUnavailable | KubernetesError | PausedAtLizard | SleepFailed | TagsDropped | TwinDeleted
        )
        || matches!(reason, Abandoned | TTLIgnored | RetainWithoutClusterID | CommandRestarting | ResumeFailed)
        || matches!(reason, BudgetSpent | DeletedByBudget | LedgerUnavailable | OutputStoreUnavailable)
        || matches!(reason, LifetimeDiffers | SecretRefused | AnnotationNotUnderstood | NoNamespaceSelected)
}

/// A row of the conditions table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Working or waiting.
    Progressing,
    Ready,
    Paused,
    /// Needs a person.
    Stalled,
    /// Over, as planned.
    Finished,
    /// Over, and not as planned.
    Failed,
}

impl State {
    /// `Paused` and `Finished` have no `Ready`, because Helm and Flux would wait for ever on `Ready=False`.
    fn conditions(self) -> &'static [(&'static str, ConditionStatus)] {
        match self {
            Self::Progressing => &[(READY, False), (RECONCILING, True)],
            Self::Ready => &[(READY, True)],
            Self::Paused => &[(PAUSED, True)],
            Self::Stalled => &[(READY, False), (STALLED, True)],
            Self::Finished => &[(FINISHED, True)],
            Self::Failed => &[(READY, False), (STALLED, True), (FINISHED, True)],
        }
    }
}

/// The whole status that an object should have.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict<S> {
    pub state: State,
    pub cause: Cause,
    /// The kind's own fields. Its summary is ignored.
    pub fields: S,
}

impl<S: Status> Verdict<S> {
    /// The status to store. It equals `previous` when nothing has changed, whatever the time.
    pub fn render(&self, previous: &S, generation: i64, now: Timestamp) -> S {
        let conditions = self.state.conditions().iter().map(|&(type_, status)| {
            let unchanged = previous
                .summary()
                .conditions
                .iter()
                .find(|condition| condition.type_ == type_ && condition.status == status);
            Condition {
                type_: type_.to_owned(),
                status,
                reason: self.cause.reason.to_string(),
                message: self.cause.message.clone(),
                observed_generation: generation,
                last_transition_time: unchanged.map_or(now.whole(), |condition| condition.last_transition_time),
            }
        });
        self.fields.clone().with_summary(Summary {
            observed_generation: generation,
            conditions: conditions.collect(),
            last_error: self.cause.last_error.clone(),
            refused_defaults: self.cause.refused_defaults.as_deref().map(str::to_owned),
        })
    }

    /// Whether it is worth an Event and a log line.
    pub fn is_news(&self, previous: &S) -> bool {
        previous.summary().conditions.first().is_none_or(|before| {
            before.reason != <&str>::from(self.cause.reason)
                || (self.state == State::Stalled && before.message != self.cause.message)
        })
    }
}

#[cfg(test)]
mod tests {
    use lizard_crds::VolumeStatus;
    use lizard_daemon::time::seconds;

    use super::*;

    fn verdict(state: State, message: &str) -> Verdict<VolumeStatus> {
        Verdict { state, cause: Cause::new(Reason::LizardBusy, message), fields: VolumeStatus::default() }
    }

    #[test]
    fn a_transition_time_moves_only_with_its_status() {
        let first = Timestamp::UNIX_EPOCH;
        let later = Timestamp::UNIX_EPOCH.plus(seconds(60));
        let waiting = verdict(State::Progressing, "a").render(&VolumeStatus::default(), 1, first);
        assert_eq!(verdict(State::Progressing, "a").render(&waiting, 1, later), waiting);

        let stalled = verdict(State::Stalled, "b").render(&waiting, 2, later).summary;
        let times: Vec<_> = stalled
            .conditions
            .iter()
            .map(|condition| (condition.type_.as_str(), condition.last_transition_time))
            .collect();
        assert_eq!(times, [(READY, first), (STALLED, later)]);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        assert_eq!(Cause::new(Reason::Refused, format!("a{}", "é".repeat(600))).message.len(), LONGEST_MESSAGE - 1);
    }
}
