use lizard_crds::Volume;
use serde_json::json;

use super::*;
use crate::{settings::Settings, testing};

fn declared(is_open: bool, has_key: bool, is_held: bool) -> Presence {
    Presence::Declared { is_open, has_key, is_held }
}

fn member(is_on_record: bool, has_started: bool) -> Membership {
    Membership { account: Some("a".into()), is_on_record, has_started }
}

#[test]
fn the_status_decides_then_an_open_create_and_only_then_the_choice() {
    // The intent's account and attempts, the status's account, whether it is bound, and the result.
    for (intent, shown, is_bound, name, is_on_record, has_started) in [
        (None, None, false, "chosen after None", false, false),
        (None, Some("a"), false, "chosen after None", false, false),
        (Some((Some("a"), 0)), None, false, "chosen after Some(\"a\")", false, false),
        (Some((None, 0)), None, false, "chosen after Some(\"default\")", false, false),
        (Some((Some("a"), 1)), None, false, "a", false, true),
        (Some((Some("a"), 1)), Some("a"), false, "a", true, true),
        (Some((Some("b"), 1)), Some("a"), false, "b", false, true),
        (Some((None, 1)), None, false, "default", true, true),
        (Some((Some("b"), 1)), Some("a"), true, "a", true, true),
        (Some((Some("b"), 1)), None, true, "default", true, true),
        (None, Some("a"), true, "a", true, true),
    ] {
        let mut object = testing::object::<Volume>("data", json!({}));
        if let Some((account, attempts)) = intent {
            let settings = Settings { account: account.map(str::to_owned), ..testing::settings().general };
            let mut intent = Intent::new(&object, &settings, AnyKind {}, testing::at(0));
            intent.attempts = attempts;
            object.set_metadata(&intent.held());
        }
        let found = Membership::of(&object, shown, is_bound, |earlier| format!("chosen after {earlier:?}"));
        let found = (found.name(), found.is_on_record, found.has_started);
        assert_eq!(found, (name, is_on_record, has_started), "{intent:?} {shown:?} {is_bound}");
    }
}

#[test]
fn only_a_selected_namespace_starts_and_only_a_grant_outlasts_the_selection() {
    for (membership, presence, expected) in [
        (Membership::default(), Presence::Own, "open"),
        (Membership::default(), Presence::Missing, "cut"),
        (member(true, false), declared(true, true, true), "open"),
        (member(false, false), declared(true, true, true), "waiting"),
        (member(true, false), declared(true, true, false), "waiting"),
        (member(true, true), declared(true, false, true), "waiting"),
        (member(true, true), declared(false, true, true), "shut out"),
        (member(true, false), declared(false, true, true), "cut"),
        (member(false, true), declared(false, true, true), "cut"),
        (member(true, true), Presence::Missing, "cut, and may own"),
        (member(true, true), Presence::NotServed, "cut, and may own"),
    ] {
        let words = match AccountAccess::of(&membership, presence) {
            AccountAccess::Open => "open",
            AccountAccess::Waiting(_) => "waiting",
            AccountAccess::ShutOut(_) => "shut out",
            AccountAccess::Cut { may_own: false, .. } => "cut",
            AccountAccess::Cut { may_own: true, .. } => "cut, and may own",
        };
        assert_eq!(words, expected, "{membership:?} {presence:?}");
    }
}

#[test]
fn without_a_grant_an_account_that_does_not_select_is_one_that_does_not_exist() {
    for membership in [member(false, false), member(false, true), member(true, false)] {
        for (has_key, is_held) in [(false, false), (false, true), (true, false), (true, true)] {
            let missing = AccountAccess::of(&membership, Presence::Missing);
            assert_eq!(AccountAccess::of(&membership, declared(false, has_key, is_held)), missing);
        }
    }
}
