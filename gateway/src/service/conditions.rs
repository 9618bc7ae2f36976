//! What the operator, the API server and Lizard say, as the errors that Lizard would send.

use lizard_client::Class;
use lizard_crds::{
    Condition, Reason,
    names::condition::{FINISHED, RECONCILING, STALLED},
};
use lizard_daemon::cluster;

use super::objects::Kind;
use crate::proxy::Refusal;

const LIMIT_REACHED: &str = "SANDBOX_LIMIT_REACHED";
const KEY_REJECTED: &str = "Lizard does not accept the gateway's API key: put a valid one into its Secret";

/// The same for one that never was, one that has ended, and one in another namespace.
pub fn not_found<K: Kind>(id: &str) -> Refusal {
    Refusal::new(404, format!("There is no {} {id} in this namespace", K::NOUN))
}

pub fn limit_reached(message: &str) -> Refusal {
    Refusal::new(429, message).with_code(LIMIT_REACHED)
}

pub fn of_cluster(error: cluster::Error) -> Refusal {
    let message = format!("Kubernetes refused: {error}");
    match error.code {
        // The API server gives a full quota no reason of its own.
        Some(403) if message.contains("exceeded quota") => limit_reached(&message),
        Some(400 | 422) => Refusal::new(400, message),
        Some(status @ (403 | 404 | 409 | 413)) => Refusal::new(status, message),
        Some(429) => cluster_is_busy(&error),
        _ => Refusal::new(503, format!("The Kubernetes API server failed: {error}")),
    }
}

/// For a 429 of the API server. Priority and fairness gives its wait only in a header, which kube does not keep.
pub fn cluster_is_busy(error: &cluster::Error) -> Refusal {
    let refusal = Refusal::new(429, "The Kubernetes API server has too many requests: try again shortly");
    Refusal { retry_after_seconds: Some(error.retry_after_seconds.unwrap_or(1).into()), ..refusal }
}

/// For a call that the gateway makes of its own accord. Any trouble with its key is a 502 there.
pub fn of_lizard(error: lizard_client::Error) -> Refusal {
    let is_about_the_key = error.class == Class::Unauthorized;
    let refusal = relayed(error);
    let status = if is_about_the_key { 502 } else { refusal.status };
    Refusal { status, message: format!("Lizard: {}", refusal.message), ..refusal }
}

/// Lizard's refusal of the caller's own request.
pub fn relayed(error: lizard_client::Error) -> Refusal {
    let status = match error.status {
        // A 401 would send the caller to look at its token.
        Some(401) => {
            tracing::warn!("{KEY_REJECTED}");
            return Refusal::new(502, KEY_REJECTED);
        }
        Some(status @ (408 | 500..)) => status,
        // A proxy's 404 must not read as a file or a sandbox that is missing.
        Some(status @ 400..) if error.class != Class::OutcomeUnknown => status,
        _ => 502,
    };
    Refusal {
        status,
        code: error.code,
        message: error.message,
        retry_after_seconds: error.retry_after.map(|wait| wait.as_secs_f64().ceil() as u64),
        details: error.details,
    }
}

/// Lizard's own status and fields, with the operator's words, if the object's conditions are about its refusal.
fn as_lizard_answered<K: Kind>(object: &K, message: &str) -> Option<Refusal> {
    let answer = object.summary()?.last_error.as_deref()?;
    Some(Refusal {
        status: u16::try_from(answer.http_status).ok().filter(|status| (400..600).contains(status))?,
        code: answer.code.clone(),
        message: message.to_owned(),
        retry_after_seconds: answer.retry_after_seconds.and_then(|wait| wait.try_into().ok()),
        details: answer.details.clone(),
    })
}

/// A refusal with this status. It has Lizard's fields if that is what Lizard answered, and otherwise this code.
fn with_lizards_fields<K: Kind>(object: &K, status: u16, code: &str, message: &str) -> Refusal {
    let answered = as_lizard_answered(object, message).filter(|refusal| refusal.status == status);
    let mut refusal = answered.unwrap_or_else(|| Refusal::new(status, message));
    refusal.code.get_or_insert_with(|| code.to_owned());
    refusal
}

/// Why there is no point in waiting for the operator to carry out this object's spec, if so.
pub fn at_once<K: Kind>(object: &K) -> Option<Refusal> {
    if let Some(condition) = object.verdict(STALLED).or(object.verdict(FINISHED)) {
        return Some(of_stall(object, condition));
    }
    let condition = object.verdict(RECONCILING)?;
    let message = condition.message.clone();
    match condition.reason.parse().ok()? {
        Reason::PaymentRequired => Some(with_lizards_fields(object, 402, "PAYMENT_REQUIRED", &message)),
        // On this the SDK tries again without its default region.
        Reason::RegionUnavailable => Some(Refusal::new(503, message).with_code("region_unavailable")),
        // No wait that a caller would put up with ends this.
        Reason::BudgetSpent => Some(limit_reached(&message)),
        Reason::KeyRejected | Reason::ProjectNotFound => Some(Refusal::new(502, message)),
        _ => None,
    }
}

/// The refusal for want of room, at Lizard or under a policy, if the object waits because of that.
pub fn for_room<K: Kind>(object: &K) -> Option<Refusal> {
    let lacks_room = matches!(object.reason(), Some(Reason::QuotaExceeded | Reason::Queued));
    let condition = object.verdict(RECONCILING).filter(|_| lacks_room)?;
    Some(as_lizard_answered(object, &condition.message).unwrap_or_else(|| limit_reached(&condition.message)))
}

/// Why the operator has not carried out this object's spec, now that the wait is over.
pub fn after_waiting<K: Kind>(object: &K) -> Refusal {
    if let Some(refusal) = at_once(object) {
        return refusal;
    }
    let Some(condition) = object.verdict(RECONCILING) else {
        let message = format!(
            "No word on the {} within --create-wait: Lizard is slow to answer, or the operator does not run or does not \
             watch this namespace",
            K::NOUN
        );
        return Refusal::new(504, message);
    };
    let message = &condition.message;
    match condition.reason.parse() {
        Ok(Reason::QuotaExceeded | Reason::Queued) => with_lizards_fields(object, 429, LIMIT_REACHED, message),
        Ok(Reason::LedgerUnavailable) => Refusal::new(503, message),
        Ok(Reason::RateLimited) => with_lizards_fields(object, 429, "SANDBOX_RATE_LIMITED", message),
        Ok(Reason::VolumeInUse | Reason::LizardBusy | Reason::WaitingForSandbox) => Refusal::new(409, message),
        _ => Refusal::new(504, format!("The {} is not ready yet: {message}", K::NOUN)),
    }
}

fn of_stall<K: Kind>(object: &K, condition: &Condition) -> Refusal {
    // The caller has no spec to edit.
    let without_advice = object.summary().and_then(|summary| summary.last_error.as_ref()?.message.as_deref());
    let message = without_advice.unwrap_or(&condition.message);
    let status = match condition.reason.parse() {
        Ok(Reason::RegionNotAllowed) => return Refusal::new(503, message).with_code("region_unavailable"),
        Ok(Reason::NotAllowed) if message.contains("maxLifetime") => {
            let hint =
                "A lifetime is the timeout plus the time run so far, and the SDK has a default timeout: set a shorter";
            return Refusal::new(403, format!("{message}. {hint}"));
        }
        Ok(Reason::DeletedByBudget) => return limit_reached(message),
        Ok(Reason::InvalidSpec | Reason::InvalidEnv | Reason::EgressLimited) => 400,
        Ok(
            Reason::Expired | Reason::DeadlineExceeded | Reason::Lost | Reason::VolumeLost | Reason::SnapshotUnusable,
        ) => 409,
        Ok(Reason::SecretConflict | Reason::SpecMismatch | Reason::AccountMismatch) => 409,
        Ok(Reason::NetworkNotEnforced | Reason::SnapshotFailed | Reason::PauseFailed | Reason::ResumeFailed) => 502,
        Ok(Reason::EnvironmentNotConfirmed) => 502,
        _ => 403,
    };
    as_lizard_answered(object, message).unwrap_or_else(|| Refusal::new(status, message))
}

#[cfg(test)]
mod tests {
    use lizard_crds::Sandbox;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_condition_gives_the_status_on_which_the_sdk_picks_its_exception() {
        let answer = |status: u16, code: Option<&str>| Some(json!({"httpStatus": status, "code": code}));
        let (trial, unpaid, workspace) =
            (Some("TRIAL_SANDBOX_SIZE"), Some("UNPAID_INVOICE"), Some("WORKSPACE_USAGE_LIMIT"));
        for (type_, reason, last_error, is_final, status, code) in [
            (STALLED, "Refused", answer(400, None), true, 400, None),
            (STALLED, "Refused", answer(403, trial), true, 403, trial),
            (STALLED, "Refused", answer(200, None), true, 403, None),
            (STALLED, "LifetimeTooLong", None, true, 403, None),
            (STALLED, "OneOfANewerOperator", None, true, 403, None),
            (STALLED, "InvalidEnv", None, true, 400, None),
            (RECONCILING, "PaymentRequired", answer(402, unpaid), true, 402, unpaid),
            (RECONCILING, "RegionUnavailable", None, true, 503, Some("region_unavailable")),
            (RECONCILING, "KeyRejected", answer(401, None), true, 502, None),
            (RECONCILING, "QuotaExceeded", answer(403, Some("TRIAL_SIZE_RUNNING")), false, 429, Some(LIMIT_REACHED)),
            (RECONCILING, "QuotaExceeded", answer(429, workspace), false, 429, workspace),
            (STALLED, "NotAllowed", None, true, 403, None),
            (STALLED, "RegionNotAllowed", None, true, 503, Some("region_unavailable")),
            (RECONCILING, "Queued", None, false, 429, Some(LIMIT_REACHED)),
            (RECONCILING, "BudgetSpent", None, true, 429, Some(LIMIT_REACHED)),
            (RECONCILING, "VolumeInUse", None, false, 409, None),
            (RECONCILING, "LizardUnavailable", None, false, 504, None),
        ] {
            let condition = json!({
                "type": type_, "status": "True", "reason": reason, "message": "A name that says (HTTP 404 NOT_FOUND)",
                "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z",
            });
            let status_json = json!({"observedGeneration": 1, "conditions": [condition], "lastError": last_error});
            let object = json!({"metadata": {"generation": 1}, "spec": {}, "status": status_json});
            let mut sandbox: Sandbox = serde_json::from_value(object).unwrap();
            let refusal = after_waiting(&sandbox);
            assert_eq!((refusal.status, refusal.code.as_deref()), (status, code), "{reason}: {last_error:?}");
            assert_eq!(at_once(&sandbox).is_some(), is_final, "{reason}");

            sandbox.metadata.generation = Some(2);
            assert_eq!(at_once(&sandbox), None, "{reason} was about an earlier spec");
        }
    }
}
