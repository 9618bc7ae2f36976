use super::*;
use crate::ownership::sandbox::Intent;

/// Clusters and backups hold these, so no field may be renamed or change its form.
#[test]
fn an_intent_with_every_field_is_read_and_written_back_whole() {
    let stored = json!({
        "version": 1, "cluster": "here", "namespace": "team", "name": "a", "uid": "uid-a", "project": "project",
        "attempts": 1, "attemptedAt": "2027-01-15T08:00:00Z", "nonce": "n", "since": "2027-01-15T08:00:00Z",
        "defaults": {"template": "interpreter", "size": "small", "lifetime": "1h"}, "lifetime": "1h", "specHash": "h",
        "volume": "v", "restart": "again", "cancelled": true,
        "runningTime": "45s", "pauseTime": "2027-01-15T08:03:00Z", "resumeTime": "2027-01-15T08:02:00Z",
        "succession": {"restarts": 4, "losses": 2, "notBefore": "2027-01-15T08:04:00Z"},
        "outcome": {
            "result": "Failed", "sandboxID": "sb", "startTime": "2027-01-15T08:00:00Z",
            "completionTime": "2027-01-15T08:05:00Z", "region": "eu", "step": "setup[1]", "exitCode": 2,
        },
    });
    let mut case = Case::applied(json!({}));
    case.object.annotate(INTENT_ANNOTATION, &stored.to_string());
    assert_eq!(json!(Intent::read(&case.object).unwrap()), stored);

    case.expect(900, "Failed/Failed/SetupFailed, rest");
    assert_eq!((case.object.status.step.as_deref(), case.object.status.exit_code), (Some("setup[1]"), Some(2)));
}

#[test]
fn a_copy_keeps_its_name_and_its_stamp() {
    let copy = Case::applied(json!({"source": {"sandboxRef": {"name": "original"}}})).object.copy_of("original");
    let hash = lizard_crds::naming::digest(&[r#"{"source":{"sandboxRef":{"name":"original"}}}"#], 16);
    let annotations = json!({
        "sandbox.lizard.build/sandbox": "a",
        "sandbox.lizard.build/written-for": lizard_crds::naming::digest(&["uid-a", &hash, ""], 16),
    });
    assert_eq!((copy.metadata.name.as_deref(), json!(copy.metadata.annotations)), (Some("a-source"), annotations));
}
