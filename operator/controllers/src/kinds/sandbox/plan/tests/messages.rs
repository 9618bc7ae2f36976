//! A situation for each reason that a Sandbox can show.

use Progress::*;
use WorkStep::{Command, Setup};
use lizard_crds::{OnExceeded, names::KEEP_ANNOTATION};
use lizard_daemon::cluster;

use super::*;
use crate::{
    accounts::{Membership, Presence},
    kinds::sandbox::{
        Sources,
        env::Source,
        pod::{PodLife, PodState},
        secret,
    },
    object::Switch,
    quota::Rules,
    remote::{Call, Isolation, Owner},
    settings::AccountAccess,
    transcript::assert_snapshot,
};

impl Case {
    /// Follows one plan of a pass that has found these things out.
    fn knows(&mut self, notes: &Notes) {
        let now = at(self.second);
        let occasion = Occasion { now, began: now, nonce: 0 };
        let observed =
            Observed::gather(&self.object, &self.settings, &self.inventory, Neighbours::default(), notes, occasion);
        let plan = plan(&observed);
        self.object.follow(&plan, now);
    }

    fn is_told(&mut self, class: Class, status: u16, words: &str) -> &mut Self {
        let error = lizard::Error { status: Some(status), ..lizard::Error::new(class, words) };
        self.fails_with(Call::Resync.explain(&error))
    }

    /// Plans at `second`, and Lizard does what was asked.
    fn goes_on(&mut self, second: i64) -> &mut Self {
        self.plans_at(second);
        self.succeeds()
    }
}

fn booted(spec: Value) -> Case {
    let mut case = Case::creating(spec);
    case.is_made("sb").plans();
    case
}

#[test]
fn before_a_start() {
    assert_snapshot("sandbox-start", || {
        for spec in [
            json!({"paused": true}),
            json!({"lifetime": "3h"}),
            json!({"lifetime": "soon"}),
            json!({"command": ["a\0"]}),
            json!({"env": [{"name": "A", "value": "\0"}]}),
            json!({"volumeRef": {"name": "data"}}),
            json!({"source": {"snapshotRef": {"name": "saved"}}}),
            json!({"projectEnvironment": "prod"}),
        ] {
            let mut case = Case::applied(spec);
            case.settings.max_lifetime = lifetime("2h");
            case.plans();
        }
        let from_secret =
            json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]});
        let from_map =
            json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "app", "key": "mode"}}}]});
        for (spec, is_shared) in [(from_secret.clone(), true), (from_secret, false), (from_map, true)] {
            let mut case = Case::applied(spec);
            let wanted = Source::all_of(case.object.spec.as_ref().unwrap());
            let sources = if is_shared { Sources::holding(&wanted, "") } else { Sources::not_shared(&wanted) };
            case.knows(&Notes { sources: Some(sources), ..Notes::default() });
        }
        Case::applied(json!({})).edit(|object| object.annotation_bytes = 1 << 20).plans();

        for policy in [
            json!({"allowed": {"sizes": ["nano", "mini"]}}),
            json!({"allowed": {"templates": []}}),
            json!({"allowed": {"regions": ["eu"]}}),
            json!({"allowed": {"maxLifetime": "30m"}}),
            json!({"allowed": {"egress": ["None"]}}),
            json!({"limits": {"vcpus": 1}}),
        ] {
            Case::applied(json!({"region": "us", "lifetime": "1h"})).under(policy).plans();
        }
        let mut case = Case::applied(json!({}));
        case.settings.rules = Rules::new(Vec::new(), true).into();
        case.plans();

        let mut case = Case::applied(json!({}));
        case.settings.isolation =
            Some(Isolation::Unavailable { default_has_variables: true, why: "the key cannot make one".into() });
        case.plans();
        for presence in [
            Presence::Missing,
            Presence::NotServed,
            Presence::Declared { is_open: true, has_key: false, is_held: true },
        ] {
            let mut case = Case::applied(json!({}));
            let membership = Membership { account: Some("team-a".into()), ..Membership::default() };
            case.settings.access = AccountAccess::of(&membership, presence);
            case.plans();
        }
    });
}

#[test]
fn about_its_disks() {
    assert_snapshot("sandbox-disks", || {
        let mut case = Case::applied(json!({"volumeRef": {"name": "data"}}));
        let mut volume = testing::object::<Volume>("data", json!({}));
        volume.status.name = Some(volume.remote_name(&case.settings));
        volume.status.volume_id = Some("vol".into());
        let taken = lizard::Volume { id: "vol".into(), attached_to: Some("other".into()), ..Default::default() };
        case.inventory.volumes.heard(taken, at(0));
        case.volume = Some(volume.clone());
        case.plans();

        case.volume.as_mut().unwrap().status.account = Some("team-b".into());
        case.plans();

        let lost = json!({"type": "Finished", "status": "True", "reason": "Lost", "message": "gone", "observedGeneration": 1, "lastTransitionTime": at(0)});
        volume.status.summary.conditions = vec![serde_json::from_value(lost).unwrap()];
        case.volume = Some(volume);
        case.plans();

        let mut case = Case::applied(json!({"source": {"sandboxRef": {"name": "original"}}}));
        case.snapshot = Some(testing::object("a-source", json!({"sandboxRef": {"name": "another"}})));
        case.plans();
    });
}

#[test]
fn about_a_create() {
    assert_snapshot("sandbox-create", || {
        for (class, status, words) in [
            (Class::NotFound, 404, "Project not found"),
            (Class::Busy, 409, "Volume is attached"),
            (Class::OutcomeUnknown, 502, "Bad gateway"),
            (Class::Unauthorized, 401, "Invalid API key"),
            (Class::PaymentRequired, 402, "No credit is left"),
            (Class::Quota, 429, "Sandbox limit reached."),
            (Class::RateLimited, 429, "Too many requests"),
            (Class::RegionUnavailable, 503, "Region is at capacity"),
        ] {
            Case::creating(json!({})).is_told(class, status, words);
        }
        let mut case = Case::creating(json!({}));
        case.is_told(Class::Refused, 400, "Unknown template").under(json!({"defaults": {"template": "base"}})).plans();

        let mut case = Case::creating(json!({}));
        case.plans_at(1);
        let twins = [case.sandbox("sb"), lizard::Sandbox { started_at: Some(at(5)), ..case.sandbox("twin") }];
        case.finds(9, &twins).plans_at(9);

        booted(json!({"network": {"egress": "None"}}));
        let mut case = Case::applied(json!({}));
        case.settings.isolation = Some(Isolation::Available { default_has_variables: true });
        case.expect(0, "hold Create").is_made("sb").plans();

        let mut case = Case::running(json!({}));
        case.inventory.sandboxes.amend("sb", |remote| remote.owner = Owner::Dropped(remote.tags().unwrap().clone()));
        case.plans();
    });
}

#[test]
fn about_its_steps() {
    assert_snapshot("sandbox-steps", || {
        let server = json!({"setup": ["make"], "command": ["serve"], "readinessProbe": {"port": 80, "path": "/"}});
        for progress in [Running(Setup(0)), Unready(Command), Waiting(1)] {
            booted(server.clone()).says(progress, 0).plans();
        }
        booted(server).is_told(Class::Refused, 400, "Commands are not available");

        let job = json!({"setup": ["make"], "command": ["./run.sh"]});
        let with = |field: &str, value: Value| {
            let mut spec = job.clone();
            spec[field] = value;
            spec
        };
        for (spec, progress) in [
            (job.clone(), Exited(Command, 0)),
            (job.clone(), Exited(Command, 3)),
            (job.clone(), Exited(Setup(0), 2)),
            (with("files", json!([{"path": "/root/run.sh", "content": "#!/bin/sh\r\n"}])), Exited(Command, 127)),
            (with("command", json!(["sh", "-c", "ls\r\nls"])), Exited(Command, 127)),
            (with("env", json!([{"name": "PATH", "value": "/opt/bin:$PATH"}])), Exited(Setup(0), 127)),
        ] {
            booted(spec).says(progress, 0).goes_on(0).goes_on(0).plans();
        }
        Case::running(json!({"env": [{"name": "URL", "value": "http://$(HOST)/"}]}));

        let mut case = booted(job.clone());
        case.says(Ready(Command), 0).plans();
        case.goes_on(3_600).plans();

        let mut case = booted(job);
        case.says(Exited(Command, 0), 0).plans();
        for code in [403, 500] {
            let mut error = cluster::Error::other("the API server's words");
            error.code = Some(code);
            case.clone().fails_with(secret::failure(&error, "write Secret \"a-output\"").cause);
        }
        case.secrets.insert(Purpose::Output, SecretState::Foreign);
        case.plans();
    });
}

#[test]
fn about_pauses_and_lifetimes() {
    assert_snapshot("sandbox-lifetime", || {
        let mut case = Case::running(json!({"keepPausedFor": "1h"}));
        case.set("paused", json!(true)).plans_at(100);
        case.clone().is_told(Class::Refused, 400, "This sandbox cannot be paused");
        case.succeeds().plans();
        case.is(100, Power::Paused).plans();
        case.clone().goes_on(3_700).plans();
        case.set("paused", json!(false)).goes_on(200).is(204, Power::Paused).plans_at(204);

        Case::running(json!({"onExpiry": "Pause"})).goes_on(3_600).is(3_602, Power::Paused).plans_at(3_602);
        Case::running(json!({})).is(9, Power::Paused).plans_at(9);
        Case::running(json!({})).set_lifetime("2h").goes_on(1).plans();
        Case::running(json!({})).vanishes(500).plans_at(500);
        Case::running(json!({"ttlAfterFinished": "0s"}))
            .edit(|object| object.annotate("argocd.argoproj.io/tracking-id", "app"))
            .goes_on(3_600)
            .plans();
        Case::running(json!({"restartPolicy": "Always"})).vanishes(1_000).plans_at(1_000);
        Case::running(json!({})).set_lifetime("2h").can_pay(10, 3_800, "Block").plans_at(10);
        Case::running(json!({})).overspends(OnExceeded::Delete).goes_on(1).plans();
    });
}

#[test]
fn about_whose_it_is() {
    assert_snapshot("sandbox-ownership", || {
        let running = Case::running(json!({}));
        let mut case = running.clone();
        case.edit(Object::restore).restarts().finds(9, &[]).plans_at(9);
        case.finds(9, &[lizard::Sandbox { deadline: Some(at(7_200)), ..running.sandbox("sb") }]).plans();
        running.clone().edit(Object::restore).set("size", json!("large")).plans();
        running.clone().edit(|object| object.annotate(INTENT_ANNOTATION, "{")).edit(Object::restore).plans();
        let changes: [fn(&mut EffectiveSettings); 2] =
            [|settings| settings.project = "new".into(), |settings| settings.cluster_id = "new".into()];
        for change in changes {
            let mut case = running.clone();
            change(&mut case.settings);
            case.plans();
        }

        running.clone().edit(Object::delete).goes_on(1).plans();
        Case::creating(json!({})).edit(Object::delete).finds(118, &[]).plans_at(118);
        for value in ["true", "please"] {
            running.clone().edit(|object| object.annotate(ABANDON_ANNOTATION, value)).edit(Object::delete).plans();
        }

        let mut case = running.clone();
        let owner = json!([{"apiVersion": "v1", "kind": "Pod", "name": "agent", "uid": "uid-agent"}]);
        case.object.meta.owner_references = serde_json::from_value(owner).unwrap();
        let pod = |life| Notes {
            pod: Some(PodState { life, keep: Switch::read(KEEP_ANNOTATION, None) }),
            ..Notes::default()
        };
        case.knows(&pod(PodLife::Over("has succeeded")));
        case.edit(Object::delete).knows(&pod(PodLife::Alive(Some(at(30)))));
    });
}
