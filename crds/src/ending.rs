//! How and when a Sandbox ended, in the words that the plugin and the gateway both give to someone who names it.

use jiff::Timestamp;
use kube::ResourceExt;

use crate::{HasStatus, Reason, Sandbox, names::condition::FINISHED};

impl Sandbox {
    /// A sentence without its full stop, or `None` if nothing says that the sandbox has ended by `now`.
    pub fn describe_ending(&self, now: Timestamp) -> Option<String> {
        let status = self.status.clone().unwrap_or_default();
        let at = |time: Option<Timestamp>| time.map(|time| format!(" at {time:.0}")).unwrap_or_default();
        let is_overdue =
            !self.spec.keeps_disk_at_expiry(&status) && status.expiration_time.is_some_and(|end| end <= now);
        let ending = match (self.condition(FINISHED), status.exit_code) {
            (Some(finished), _) => {
                let verb = match finished.known_reason() {
                    Some(Reason::Expired | Reason::DeadlineExceeded) => "expired",
                    Some(Reason::Lost) => "was lost",
                    Some(Reason::CommandFailed | Reason::SetupFailed | Reason::OutputNotSaved) => "failed",
                    _ => "ended",
                };
                format!("{verb}{}: {}", at(status.completion_time), crate::without_advice(&finished.message))
            }
            (None, Some(code)) => format!("has just ended: its last step exited with {code}"),
            (None, None) if status.stop_time.is_some() => {
                format!("expired{}: its lifetime was over", at(status.stop_time))
            }
            (None, None) if is_overdue => format!("expired{}: its lifetime was over", at(status.expiration_time)),
            (None, None) => format!("was deleted{}", at(Some(self.metadata.deletion_timestamp.as_ref()?.0))),
        };
        Some(format!("Sandbox {} {ending}", self.name_any()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_ending_has_its_verb_and_its_time() {
        let (noon, later) = ("2030-01-01T12:00:00Z", "2030-01-01T13:00:00Z");
        let finished = |reason: &str| {
            let condition = json!({
                "type": FINISHED, "status": "True", "reason": reason, "message": "why",
                "observedGeneration": 1, "lastTransitionTime": later,
            });
            json!({"status": {"completionTime": noon, "conditions": [condition]}})
        };
        for (mut object, expected) in [
            (finished("Expired"), Some("expired at NOON: why")),
            (finished("DeadlineExceeded"), Some("expired at NOON: why")),
            (finished("Lost"), Some("was lost at NOON: why")),
            (finished("CommandFailed"), Some("failed at NOON: why")),
            (finished("DeletedByBudget"), Some("ended at NOON: why")),
            (json!({"status": {"exitCode": 3}}), Some("has just ended: its last step exited with 3")),
            (json!({"status": {"expirationTime": noon}}), Some("expired at NOON: its lifetime was over")),
            (json!({"status": {"expirationTime": noon}, "spec": {"onExpiry": "Pause"}}), None),
            (json!({"status": {"expirationTime": later}}), None),
            (json!({"status": {}, "metadata": {"deletionTimestamp": noon}}), Some("was deleted at NOON")),
        ] {
            object["metadata"]["name"] = "box".into();
            object["spec"]["size"] = "small".into();
            object["status"]["observedGeneration"] = 1.into();
            let sandbox: Sandbox = serde_json::from_value(object).unwrap();
            let expected = expected.map(|words| format!("Sandbox box {}", words.replace("NOON", noon)));
            assert_eq!(sandbox.describe_ending(noon.parse().unwrap()), expected);
        }
    }
}
