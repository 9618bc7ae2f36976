//! Why the operator has not carried out an object's spec, as an [`Error`].
//!
//! The conditions' reason and `status.lastError` decide. A message never does.

use lizard_crds::{
    Condition, LastError, Reason,
    names::condition::{FINISHED, READY, RECONCILING, STALLED},
};

use super::{
    error::{Error, LizardDetails},
    objects::Kind,
    wording::for_caller,
};

/// Whether there is nothing more to wait for: the object is Ready, or has a [`final_error`].
pub fn is_settled<K: Kind>(object: &K) -> bool {
    object.current_condition(READY).is_some() || final_error(object).is_some()
}

/// Why there is no point in waiting for the operator, if there is none.
pub fn final_error<K: Kind>(object: &K) -> Option<Error> {
    if let Some(condition) = object.current_condition(STALLED).or(object.current_condition(FINISHED)) {
        return Some(stall_error(object, condition));
    }
    let condition = object.current_condition(RECONCILING)?;
    let message = for_caller(condition);
    match condition.known_reason()? {
        Reason::PaymentRequired => Some(Error::PaymentRequired { message, details: details_of(object, 402) }),
        Reason::RegionUnavailable => Some(Error::RegionUnavailable(message)),
        // No wait that a caller would put up with refills a budget.
        Reason::BudgetSpent => Some(Error::limit_reached(message)),
        Reason::KeyRejected | Reason::ProjectNotFound => Some(Error::upstream(message)),
        _ => None,
    }
}

/// Like [`final_error`], for a call that does not queue for room at Lizard or under a policy either.
pub fn final_or_quota_error<K: Kind>(object: &K) -> Option<Error> {
    if let Some(error) = final_error(object) {
        return Some(error);
    }
    let Condition { message, .. } = object.current_condition(RECONCILING)?;
    if !matches!(object.reason(), Some(Reason::QuotaExceeded | Reason::Queued)) {
        return None;
    }
    Some(lizards_refusal(object, message).unwrap_or_else(|| Error::limit_reached(message)))
}

/// Why the operator has not got there, now that the wait is over.
pub fn error_after_waiting<K: Kind>(object: &K) -> Error {
    if let Some(error) = final_error(object) {
        return error;
    }
    let Some(condition) = object.current_condition(RECONCILING) else {
        return Error::TimedOut(format!(
            "No word on the {} within --create-wait: Lizard is slow to answer, or the operator does not run or does not \
             watch this namespace",
            K::NOUN
        ));
    };
    let message = for_caller(condition);
    match condition.known_reason() {
        Some(Reason::QuotaExceeded | Reason::Queued) => {
            Error::LimitReached { message, details: details_of(object, 429) }
        }
        Some(Reason::RateLimited) => Error::StartsLimited { message, details: details_of(object, 429) },
        Some(Reason::LedgerUnavailable) => Error::Unavailable(message),
        Some(Reason::VolumeInUse | Reason::LizardBusy | Reason::WaitingForSandbox) => Error::Conflict(message),
        _ => Error::TimedOut(format!("The {} is not ready yet: {message}", K::NOUN)),
    }
}

fn stall_error<K: Kind>(object: &K, condition: &Condition) -> Error {
    use Reason::*;

    let lizards_words = last_error(object).and_then(|last_error| last_error.message.clone());
    let message = &lizards_words.unwrap_or_else(|| for_caller(condition));
    let error: fn(String) -> Error = match condition.known_reason() {
        Some(RegionNotAllowed) => return Error::RegionUnavailable(message.clone()),
        Some(DeletedByBudget) => return Error::limit_reached(message),
        Some(InvalidSpec | InvalidEnv | EgressLimited) => Error::Invalid,
        Some(Expired | DeadlineExceeded | Lost | VolumeLost | SnapshotUnusable) => Error::Conflict,
        Some(SecretConflict | SpecMismatch | AccountMismatch | SourceHasVolume) => Error::Conflict,
        Some(NetworkNotEnforced | EnvironmentNotConfirmed) => Error::upstream,
        Some(SnapshotFailed | PauseFailed | ResumeFailed) => Error::upstream,
        _ => Error::Forbidden,
    };
    lizards_refusal(object, message).unwrap_or_else(|| error(message.clone()))
}

fn last_error<K: Kind>(object: &K) -> Option<&LastError> {
    object.summary()?.last_error.as_deref()
}

/// Lizard's own refusal, in the operator's words, if that is what the conditions are about.
fn lizards_refusal<K: Kind>(object: &K, message: &str) -> Option<Error> {
    let last_error = last_error(object)?;
    let lizard_status = u16::try_from(last_error.http_status).ok().filter(|status| (400..600).contains(status))?;
    Some(Error::Refused { lizard_status, message: message.to_owned(), details: details(last_error) })
}

/// The details of Lizard's answer if it had this status. Those of any other answer would be about something else.
fn details_of<K: Kind>(object: &K, lizard_status: i32) -> LizardDetails {
    match last_error(object) {
        Some(last_error) if last_error.http_status == lizard_status => details(last_error),
        _ => LizardDetails::default(),
    }
}

fn details(last_error: &LastError) -> LizardDetails {
    LizardDetails {
        code: last_error.code.clone(),
        retry_after_seconds: last_error.retry_after_seconds.and_then(|wait| wait.try_into().ok()),
        fields: last_error.details.clone(),
    }
}

#[cfg(test)]
mod tests {
    use lizard_crds::Sandbox;
    use serde_json::{Value, json};

    use super::*;

    const MESSAGE: &str = "A name that says maxLifetime (HTTP 404 NOT_FOUND)";

    fn sandbox(type_: &str, reason: &str, last_error: &Value) -> Sandbox {
        let condition = json!({
            "type": type_, "status": "True", "reason": reason, "message": MESSAGE,
            "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z",
        });
        let status = json!({"observedGeneration": 1, "conditions": [condition], "lastError": last_error});
        serde_json::from_value(json!({"metadata": {"generation": 1}, "spec": {}, "status": status})).unwrap()
    }

    #[test]
    fn each_condition_gives_the_error_that_says_what_to_do_next() {
        let message = || MESSAGE.to_owned();
        let answer = |status: u16| json!({"httpStatus": status, "code": "CODE"});
        let details = || LizardDetails { code: Some("CODE".to_owned()), ..LizardDetails::default() };
        let refused = |lizard_status, message| Error::Refused { lizard_status, message, details: details() };
        let with_words = json!({"httpStatus": 400, "code": "CODE", "message": "No advice"});
        let not_ready = Error::TimedOut(format!("The sandbox is not ready yet: {MESSAGE}"));
        let unpaid = Error::PaymentRequired { message: message(), details: details() };
        let full = Error::LimitReached { message: message(), details: details() };
        for (type_, reason, last_error, is_final, expected) in [
            (STALLED, "Refused", answer(403), true, refused(403, message())),
            (STALLED, "Refused", with_words, true, refused(400, "No advice".to_owned())),
            (STALLED, "Refused", answer(200), true, Error::Forbidden(message())),
            (STALLED, "LifetimeTooLong", Value::Null, true, Error::Forbidden(message())),
            (STALLED, "OneOfANewerOperator", Value::Null, true, Error::Forbidden(message())),
            (STALLED, "InvalidEnv", Value::Null, true, Error::Invalid(message())),
            (STALLED, "NotAllowed", Value::Null, true, Error::Forbidden(message())),
            (STALLED, "RegionNotAllowed", Value::Null, true, Error::RegionUnavailable(message())),
            (RECONCILING, "PaymentRequired", answer(402), true, unpaid),
            (RECONCILING, "RegionUnavailable", Value::Null, true, Error::RegionUnavailable(message())),
            (RECONCILING, "KeyRejected", answer(401), true, Error::upstream(MESSAGE)),
            (RECONCILING, "QuotaExceeded", answer(403), false, Error::limit_reached(MESSAGE)),
            (RECONCILING, "QuotaExceeded", answer(429), false, full),
            (RECONCILING, "Queued", Value::Null, false, Error::limit_reached(MESSAGE)),
            (RECONCILING, "BudgetSpent", Value::Null, true, Error::limit_reached(MESSAGE)),
            (RECONCILING, "VolumeInUse", Value::Null, false, Error::Conflict(message())),
            (RECONCILING, "LizardUnavailable", Value::Null, false, not_ready),
        ] {
            let mut sandbox = sandbox(type_, reason, &last_error);
            assert_eq!(error_after_waiting(&sandbox), expected, "{reason}: {last_error}");
            assert_eq!(final_error(&sandbox).is_some(), is_final, "{reason}");

            sandbox.metadata.generation = Some(2);
            assert_eq!(final_error(&sandbox), None, "{reason} was about an earlier spec");
        }
    }
}
