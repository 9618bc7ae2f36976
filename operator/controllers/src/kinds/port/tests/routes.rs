//! A port's route, and its sandbox's sleep.

use std::sync::Arc;

use k8s_openapi::ByteString;
use lizard_crds::{RouteAccess, names::ROTATE_ANNOTATION};
use serde_json::Value;

use super::*;
use crate::{
    admission::EffectiveSettings,
    kinds::port::{Action, RouteSecret, route_secret},
};

const URL: &str = "https://web-team-n3.example.com";

/// An ExposedPort and its Secret, on which every action succeeds.
struct Case {
    object: Object<ExposedPort>,
    settings: EffectiveSettings,
    secret: SecretState,
    route: RouteSecret,
    tokens: u32,
}

impl Case {
    fn new(route: Value) -> Self {
        let mut object = port();
        object.set("route", route);
        Self {
            object,
            settings: testing::settings(),
            secret: SecretState::Missing,
            route: RouteSecret::Missing,
            tokens: 0,
        }
    }

    fn allow(&mut self, answers: &[Value]) {
        let policies: Vec<_> = answers.iter().map(|answer| json!({"allowed": {"publicRoutes": answer}})).collect();
        self.settings.rules = Arc::new(testing::rules(&policies));
    }

    /// One whole pass, in words.
    fn pass(&mut self, target: &Target) -> String {
        let (mut is_read, mut has_published, mut all) = (false, false, Vec::new());
        for _ in 0..10 {
            let (words, last) = self.object.follow_all(at(1), |object| {
                let route = RouteFacts::of(
                    object,
                    &self.settings,
                    if is_read { self.route.clone() } else { RouteSecret::Missing },
                );
                let usual = observing(object, target.clone(), is_read.then(|| self.secret.clone()));
                plan(&Observed { has_published, route, sandbox_can_sleep: true, ..usual })
            });
            all.push(words);
            match last.attempt.map(|attempt| attempt.action) {
                None => return all.join(", "),
                Some(Action::ReadSecret(_)) => is_read = true,
                Some(Action::Publish { .. }) => (self.secret, has_published) = (intact().unwrap(), true),
                Some(Action::RemoveLizardToken(_)) => self.secret = SecretState::Unpublished,
                Some(Action::RemoveRoute(_)) => self.route = RouteSecret::Missing,
                Some(Action::WriteRoute { url, keeps_token, rotate, .. }) => {
                    self.tokens += u32::from(!keeps_token);
                    self.route = RouteSecret::Intact { token_sha256: self.tokens.to_string(), url: Some(url), rotate };
                    if self.secret == SecretState::Missing {
                        self.secret = SecretState::Unpublished;
                    }
                }
                Some(other) => panic!("{other:?} after {all:?}"),
            }
        }
        panic!("the pass does not end: {all:?}")
    }

    /// What the router goes by.
    fn served(&self) -> Option<(&str, &str, RouteAccess)> {
        let status = &self.object.status;
        Some((status.route_url.as_deref()?, status.route_token_sha256.as_deref()?, status.route_access?))
    }
}

#[test]
fn a_route_keeps_its_url_and_token_whatever_its_sandbox_does() {
    let mut case = Case::new(json!({}));
    let booting = Target::Running { id: "sb".into(), is_booting: true };
    for (target, expected) in [
        (Target::Sleeping, "ReadSecret, WriteRoute, hold, Exposed/Ready/Exposed, rest"),
        (Target::Sleeping, "ReadSecret, rest"),
        (booting.clone(), "ReadSecret, Publish, Exposed/Ready/Exposed, rest"),
        (running("sb"), "ReadSecret, rest"),
        (Target::Sleeping, "ReadSecret, Exposed/Ready/Exposed, rest"),
        (booting, "ReadSecret, Publish, Exposed/Ready/Exposed, rest"),
        (Target::Paused, "ReadSecret, Pending/Progressing/WaitingForSandbox, rest"),
        (
            Target::Absent("has finished"),
            "ReadSecret, Pending/Progressing/WaitingForSandbox RemoveLizardToken, release, rest",
        ),
    ] {
        assert_eq!(case.pass(&target), expected, "{target:?}");
        assert_eq!(case.served(), Some((URL, "1", RouteAccess::Token)), "{target:?}");
    }
}

#[test]
fn only_a_new_value_of_the_annotation_changes_the_token() {
    let mut case = Case::new(json!({}));
    for (value, token) in [("a", "1"), ("a", "1"), (" ", "1"), ("a", "1"), ("b", "2")] {
        case.object.annotate(ROTATE_ANNOTATION, value);
        case.pass(&running("sb"));
        assert_eq!(case.served(), Some((URL, token, RouteAccess::Token)), "{value}");
    }
    case.settings.router_domain = "example.org".parse().ok();
    case.pass(&running("sb"));
    assert_eq!(case.served(), Some(("https://web-team-n3.example.org", "2", RouteAccess::Token)));

    case.object.set("route", Value::Null);
    assert_eq!(case.pass(&running("sb")), "ReadSecret, RemoveRoute, Exposed/Ready/Exposed, rest");
    assert_eq!(case.served(), None);
}

#[test]
fn a_route_is_public_only_while_the_policies_allow_it() {
    use RouteAccess::*;
    let mut case = Case::new(json!({"access": "Public"}));
    let (yes, no, silent) = (|| json!(true), || json!(false), || Value::Null);
    for (answers, access) in [
        (vec![], Token),
        (vec![silent()], Token),
        (vec![silent(), yes()], Public),
        (vec![yes(), no()], Token),
        (vec![yes()], Public),
        (vec![yes(), json!("unreadable")], Token),
        (vec![yes()], Public),
    ] {
        case.allow(&answers);
        case.pass(&running("sb"));
        assert_eq!(case.served(), Some((URL, "1", access)), "{answers:?}");
        assert_eq!(case.pass(&running("sb")), "ReadSecret, rest", "{answers:?}");
    }
    case.allow(&[]);
    assert_eq!(case.pass(&Target::Unverified), "Exposed/Stalled/NotAllowed, ReadSecret, rest");
    assert_eq!(case.served(), Some((URL, "1", Token)));
}

#[test]
fn a_token_survives_a_restore_but_not_an_edit_or_a_new_object() {
    let owned_by = |uid: &str| {
        let owner = json!({"apiVersion": "v1", "kind": "ExposedPort", "name": "web", "uid": uid, "controller": true});
        let owners = if uid.is_empty() { json!([]) } else { json!([owner]) };
        let mut secret: Secret = serde_json::from_value(json!({"metadata": {"ownerReferences": owners}})).unwrap();
        route_secret::insert(&mut secret, URL, "token", None);
        secret
    };
    let edited = |key: &str| {
        let mut secret = owned_by("uid-web");
        secret.data.get_or_insert_default().insert(key.to_owned(), ByteString("chosen".into()));
        secret
    };
    let token_sha256 = || lizard_crds::route::token_hash("token");
    let intact = |url: Option<&str>| RouteSecret::Intact {
        token_sha256: token_sha256(),
        url: url.map(Into::into),
        rotate: None,
    };
    for (secret, expected) in [
        (owned_by("uid-web"), intact(Some(URL))),
        (owned_by(""), intact(None)),
        (edited("routeURL"), intact(None)),
        (edited("routeToken"), RouteSecret::Outdated),
        (owned_by("earlier"), RouteSecret::Outdated),
    ] {
        assert_eq!(RouteSecret::of(Some(&secret), &port()), expected, "{secret:?}");
    }
}

#[test]
fn messages() {
    crate::transcript::assert_snapshot("route", || {
        Case::new(json!({})).pass(&running("sb"));
        Case::new(Value::Null).pass(&running("sb"));
        Case::new(Value::Null).pass(&Target::Sleeping);
        let mut public = Case::new(json!({"access": "Public"}));
        for answers in [&[][..], &[json!(false)], &[json!("unreadable")]] {
            public.allow(answers);
            public.pass(&running("sb"));
        }
        let mut unrouted = Case::new(json!({}));
        unrouted.settings.router_domain = None;
        for target in [running("sb"), Target::Sleeping] {
            assert!(unrouted.pass(&target).ends_with("Stalled/NoRouter, rest"), "{target:?}");
        }
    });
}
