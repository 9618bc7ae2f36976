//! The ExposedPort planner, as a table.

mod routes;

use k8s_openapi::api::core::v1::Secret;
use lizard_crds::ExposedPort;
use lizard_runtime::FinalizerAndIntent;
use serde_json::json;

use crate::{
    kinds::port::{Observed, Peers, RouteFacts, SecretState, Target, plan},
    object::Object,
    testing::{self, at},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    New,
    Held,
    /// Earlier in this pass.
    Published,
    Exposed,
    Deleting,
}

fn port() -> Object<ExposedPort> {
    testing::object("web", json!({"sandboxRef": {"name": "a"}, "port": 80}))
}

fn running(id: &str) -> Target {
    Target::Running { id: id.into(), is_booting: false }
}

fn intact() -> Option<SecretState> {
    Some(SecretState::Intact { sandbox_id: "sb".into(), url: "https://host".into(), hostname: "host".into() })
}

fn alone() -> Peers {
    Peers { cache_has_caught_up: true, ..Peers::default() }
}

fn observing(object: &Object<ExposedPort>, target: Target, secret: Option<SecretState>) -> Observed<'_> {
    let route = RouteFacts::default();
    Observed {
        object,
        target,
        peers: alone(),
        secret,
        has_published: false,
        obstacle: None,
        route,
        sandbox_can_sleep: false,
    }
}

fn plans(stage: Stage, target: Target, secret: Option<SecretState>, peers: Peers) -> String {
    let mut object = port();
    object.set_metadata(&FinalizerAndIntent { intent: None, finalizer: stage != Stage::New });
    if matches!(stage, Stage::Exposed | Stage::Deleting) {
        let published = plan(&Observed { has_published: true, ..observing(&object, running("sb"), intact()) });
        object.follow(&published, at(0));
    }
    if stage == Stage::Deleting {
        object.delete();
    }
    let has_published = stage == Stage::Published;
    let next = |object: &Object<ExposedPort>| {
        plan(&Observed { peers: peers.clone(), has_published, ..observing(object, target.clone(), secret.clone()) })
    };
    object.follow_all(at(1), next).0
}

#[test]
fn each_situation_has_its_plan() {
    use {SecretState::*, Stage::*};
    let absent = || Target::Absent("does not exist");
    let paused = Target::Unavailable { id: "sb".into(), why: "is not running" };
    let stays = Peers { one_stays: true, ..alone() };
    let leaves = Peers { one_leaves: Some("old".into()), ..alone() };
    for (stage, target, secret, peers, expected) in [
        (New, absent(), None, alone(), "Pending/Progressing/WaitingForSandbox, rest"),
        (New, Target::Limited, None, alone(), "Pending/Stalled/EgressLimited, rest"),
        (New, running("sb"), None, alone(), "ReadSecret"),
        (New, running("sb"), Some(Foreign), alone(), "Pending/Stalled/SecretConflict, rest"),
        (New, running("sb"), Some(Missing), Peers::default(), "hold, rest"),
        (Held, running("sb"), Some(Missing), leaves, "Pending/Progressing/WaitingForPort, rest"),
        (Held, running("sb"), Some(Missing), stays.clone(), "Publish"),
        (Held, running("sb"), intact(), alone(), "Publish"),
        (Published, running("sb"), intact(), alone(), "Exposed/Ready/Exposed, rest"),
        (Exposed, running("sb"), intact(), alone(), "rest"),
        (Exposed, running("sb"), Some(Outdated), alone(), "Publish"),
        (Exposed, running("its-successor"), intact(), alone(), "Publish"),
        (Exposed, paused.clone(), intact(), alone(), "Pending/Progressing/WaitingForSandbox, rest"),
        (Held, Target::Paused, Some(Unowned), alone(), "Pending/Progressing/WaitingForSandbox AdoptSecret"),
        (Exposed, absent(), intact(), alone(), "Pending/Progressing/WaitingForSandbox DeleteSecret"),
        (Exposed, absent(), Some(Foreign), alone(), "Pending/Progressing/WaitingForSandbox release, rest"),
        (Deleting, running("sb"), None, alone(), "Close"),
        (Deleting, paused, None, alone(), "Close"),
        (Deleting, running("sb"), None, stays, "release"),
        (Deleting, running("sb"), None, Peers::default(), "rest"),
        (Deleting, Target::Unverified, None, alone(), "Terminating/Progressing/WaitingForSandbox, rest"),
        (Deleting, absent(), None, alone(), "release"),
    ] {
        let case = format!("{stage:?} {target:?} {secret:?} {peers:?}");
        assert_eq!(plans(stage, target, secret, peers), expected, "{case}");
    }
}

#[test]
fn a_secret_is_ours_by_its_controller_or_else_by_our_annotation() {
    let owner =
        |kind, name, uid| json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": uid, "controller": true}]);
    for (owners, written_for, expected) in [
        (json!([]), "", SecretState::Foreign),
        (json!([]), "other", SecretState::Foreign),
        (json!([]), "web", SecretState::Unowned),
        (owner("ExposedPort", "web", "uid-web"), "", SecretState::Outdated),
        (owner("ExposedPort", "web", "earlier"), "web", SecretState::Unowned),
        (owner("ExposedPort", "other", "another"), "web", SecretState::Foreign),
        (owner("SealedSecret", "web", "another"), "web", SecretState::Foreign),
    ] {
        let metadata =
            json!({"ownerReferences": owners, "annotations": {"sandbox.lizard.build/exposed-port": written_for}});
        let secret: Secret = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        assert_eq!(SecretState::of(Some(&secret), &port()), expected, "{metadata}");
    }
}

#[test]
fn messages() {
    crate::transcript::assert_snapshot("port", || {
        plans(Stage::Published, running("sb"), intact(), alone());
        plans(Stage::New, Target::Absent("does not exist"), None, alone());
        plans(Stage::New, Target::Limited, None, alone());
        plans(Stage::New, running("sb"), Some(SecretState::Foreign), alone());
        plans(
            Stage::Held,
            running("sb"),
            Some(SecretState::Missing),
            Peers { one_leaves: Some("old".into()), ..alone() },
        );
        plans(Stage::Deleting, Target::Paused, None, alone());
        plans(Stage::Deleting, Target::Sleeping, None, alone());
    });
}
