use lizard_crds::{Reason, names::EMPTY_ENVIRONMENT};

use super::*;
use crate::{remote::Isolation, settings::AccountAccess};

const STALLED: &str = "Pending/Stalled/AccountUnavailable, rest";

fn cause() -> Cause {
    Cause::new(Reason::AccountUnavailable, "closed")
}

#[test]
fn a_create_pins_the_account_and_carries_the_environment() {
    let mut case = Case::applied(json!({"projectEnvironment": "staging"}));
    case.settings.rules = testing::rules(&[json!({"allowed": {"projectEnvironments": ["staging"]}})]).into();
    case.settings.account = Some("a".into());
    case.settings.access = AccountAccess::Waiting(Cause::new(Reason::WaitingForAccount, "soon"));
    case.expect(0, "Pending/Progressing/WaitingForAccount, rest").settings.access = AccountAccess::Open;
    case.expect(0, "hold Create");
    assert_eq!(case.sent.environment.as_deref(), Some("staging"));
    assert!(case.object.finalizer_and_intent().intent.unwrap().contains(r#""account":"a""#));
}

#[test]
fn a_create_names_an_environment_that_keeps_the_default_one_away_or_is_not_sent() {
    let available = |default_has_variables| Some(Isolation::Available { default_has_variables });
    let unavailable = |default_has_variables| Some(Isolation::Unavailable { default_has_variables, why: "no".into() });
    let impossible = Some(Isolation::Impossible("GitHub".into()));
    let create = "hold Create";
    let stall = "Pending/Stalled/EnvironmentUnavailable, rest";
    for (named, isolation, plans, sent, needs_confirmation) in [
        (None, None, "ReadEnvironments", None, false),
        (None, Some(Isolation::NotNeeded), create, None, false),
        (None, available(true), create, Some(EMPTY_ENVIRONMENT), true),
        (None, available(false), create, Some(EMPTY_ENVIRONMENT), false),
        (None, unavailable(false), create, None, false),
        (None, unavailable(true), stall, None, false),
        (None, impossible.clone(), stall, None, false),
        (Some("staging"), unavailable(true), create, Some("staging"), true),
        (Some("staging"), impossible.clone(), stall, None, false),
        (Some("Default"), impossible, create, None, false),
    ] {
        let mut case = Case::applied(json!({"projectEnvironment": named}));
        case.settings.rules = testing::rules(&[json!({"allowed": {"projectEnvironments": ["*"]}})]).into();
        case.settings.isolation = isolation.clone();
        assert_eq!(case.expect(0, plans).sent.environment.as_deref(), sent, "{named:?} with {isolation:?}");
        if plans == create {
            let unechoed = case.is_made("sb").plans();
            assert_eq!(unechoed.contains("EnvironmentNotConfirmed"), needs_confirmation, "{named:?}: {unechoed}");
        }
    }
}

#[test]
fn one_that_is_shut_out_shrinks_pauses_and_expires_but_does_not_grow() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.settings.access = AccountAccess::ShutOut(cause());
    case.expect(10, "until 600");
    case.clone().set_lifetime("1h").expect(10, "Running/Stalled/AccountUnavailable, until 600");
    case.clone().set_lifetime("5m").expect(10, "SetDeadline");
    case.clone().set("paused", json!(true)).expect(10, "Pause");
    case.clone().edit(Object::delete).expect(10, "Delete");
    case.expect(600, "Delete");
}

#[test]
fn an_open_create_without_a_grant_asks_nothing_and_holds_back_no_deletion() {
    for (may_own, deletion) in [(false, "release"), (true, "Terminating/Stalled/AccountUnavailable, rest")] {
        let mut case = Case::creating(json!({}));
        case.settings.access = AccountAccess::Cut { cause: cause(), may_own };
        case.expect(30, STALLED).edit(Object::delete).expect(30, deletion);
    }
}

#[test]
fn another_accounts_settings_read_its_claim_as_it_stands() {
    let case = Case::running(json!({}));
    let mut other = testing::settings();
    other.account = Some("b".into());
    other.project = "another".into();
    let tags = crate::remote::Tags::read(&case.sent.tags).unwrap();
    assert!(case.object.claims(&other, "sb", &tags) && !case.object.claims(&other, "twin", &tags));
}
