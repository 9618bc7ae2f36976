use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};
use lizard_daemon::time::seconds;
use serde_json::json;

use crate::{
    admission::EffectiveSettings,
    kinds::{common::Occasion, snapshot, volume},
    object::Object,
    ownership::{
        TaggedSandbox,
        intent::Intent,
        provenance::{History, OtherCluster, Provenance, Survey},
    },
    remote::{Inventory, RemoteSandbox, Tags},
    testing::{self, at},
};

const MEMORY: SignedDuration = seconds(1_000);

/// A leader that begins at `second` in a cluster with this history.
fn leader(history: &History, term: u64, second: i64) -> Provenance {
    Provenance {
        term: Some(history.next_term(term, at(second))),
        history: history.clone().into(),
        ..Default::default()
    }
}

/// Gives the nonce.
fn start(leader: &mut Provenance, second: i64) -> String {
    let nonce = leader.nonce(7, at(second));
    Arc::make_mut(&mut leader.history).record(&nonce, leader.term.as_ref().unwrap(), at(second));
    nonce
}

fn unclaimed(nonce: &str, is_running: bool) -> TaggedSandbox {
    let tags = Tags { cluster: "here".into(), namespace: "team".into(), name: "a".into(), nonce: nonce.into() };
    TaggedSandbox { id: "x".into(), tags, started_at: None, is_running }
}

#[test]
fn the_stamp_and_the_history_never_change() {
    let mut first = leader(&History::default(), 0xab, 0);
    assert_eq!(start(&mut first, 5), format!("{:032x}-00000000000000ab-00000000000000ab-1800000005", 7));
    let other = OtherCluster { sandbox_id: "x".into(), is_clone: true, proved_until: Some(at(60)) };
    Arc::make_mut(&mut first.history).note(other);
    let stored = json!({
        "terms": {"00000000000000ab": {"lineage": "00000000000000ab", "lastStart": "2027-01-15T08:00:05Z"}},
        "nonces": {},
        "otherCluster": {"sandboxID": "x", "isClone": true, "provedUntil": "2027-01-15T08:01:00Z"},
    });
    assert_eq!(json!(*first.history), stored);
}

#[test]
fn what_each_unclaimed_sandbox_tells_a_clone() {
    let mut original = leader(&History::default(), 1, 0);
    let before_the_copy = start(&mut original, 10);
    let clone = leader(&original.history, 2, 100);
    let after_the_copy = start(&mut original, 11);
    let since = start(&mut original, 101);
    let strangers = start(&mut leader(&History::default(), 3, 0), 101);
    let sign = |is_clone| Some((is_clone, None));
    let proof = |is_clone| Some((is_clone, Some(at(1_101))));

    for (nonce, is_running, second, expected) in [
        (before_the_copy.as_str(), true, 200, None),
        (&after_the_copy, true, 200, sign(true)),
        (&after_the_copy, false, 200, None),
        (&since, false, 200, proof(true)),
        (&since, true, 1_101, sign(true)),
        (&since, false, 1_101, None),
        (&strangers, true, 200, proof(false)),
        ("0123456789abcdef0123456789abcdef", true, 200, None),
        ("a-b-c-99999999999999999999", true, 200, None),
    ] {
        let found = clone.survey([&unclaimed(nonce, is_running)], MEMORY, at(second));
        assert_eq!(found.map(|other| (other.is_clone, other.proved_until)), expected, "{nonce} at {second}");
    }
}

#[test]
fn a_nonce_from_an_edited_intent_is_ours_once_sent_and_moves_no_term() {
    let mut own = leader(&History::default(), 1, 0);
    let term = own.term.clone().unwrap();
    let later = own.nonce(8, at(500));
    for nonce in ["unstamped", "r-lineage-term-1800000050", &own.nonce(9, at(9_000))] {
        Arc::make_mut(&mut own.history).record(nonce, &term, at(60));
        assert_eq!(own.survey([&unclaimed(nonce, true)], MEMORY, at(70)), None);
        assert!(own.history.has(nonce) && !own.history.has(&later));
    }
}

#[test]
fn merging_loses_no_start_but_those_of_the_oldest_terms() {
    let mut all = History::default();
    let mut nonces = Vec::new();
    for number in 0..250 {
        let mut next = leader(&History::default(), number, 0);
        nonces.push(start(&mut next, number as i64));
        let early = History::clone(&next.history);
        nonces.push(start(&mut next, number as i64 + 1));
        all.merge(History::clone(&next.history));
        all.merge(early);
    }
    let (forgotten, kept) = nonces.split_at(100);
    assert!(kept.iter().all(|nonce| all.has(nonce)) && !forgotten.iter().any(|nonce| all.has(nonce)));
}

/// The settings of a leader that began at second 100, after one that started the nonce which is given too.
fn knowing(survey: Survey) -> (EffectiveSettings, String) {
    let mut earlier = leader(&History::default(), 1, 0);
    let nonce = start(&mut earlier, 10);
    let mut provenance = leader(&earlier.history, 2, 100);
    if let Survey::Found(other @ OtherCluster { proved_until: Some(_), .. }) = &survey {
        Arc::make_mut(&mut provenance.history).note(other.clone());
    }
    (EffectiveSettings { provenance: Provenance { survey, ..provenance }, ..testing::settings() }, nonce)
}

fn found(is_clone: bool, proved_until: Option<Timestamp>) -> Survey {
    Survey::Found(OtherCluster { sandbox_id: "theirs".into(), is_clone, proved_until })
}

const HELD: &str = "Terminating/Progressing/DuplicateClusterID";
const OCCASION: fn() -> Occasion = || Occasion { now: at(200), began: at(200), nonce: 0 };

#[test]
fn a_deleted_sandbox_waits_only_if_the_other_cluster_may_have_it() {
    let clone = found(true, Some(at(900)));
    let stranger = found(false, Some(at(900)));
    for (survey, made_by, is_listed, expected) in [
        (Survey::Pending, "an earlier leader", true, "until 200"),
        (Survey::Pending, "this leader", true, "Delete"),
        (found(true, None), "an earlier leader", true, HELD),
        (found(false, None), "another cluster", true, "Delete"),
        (clone.clone(), "an earlier leader", true, HELD),
        (clone.clone(), "an earlier leader", false, "Get"),
        (clone, "this leader", true, "Delete"),
        (stranger.clone(), "an earlier leader", true, "Delete"),
        (stranger, "another cluster", true, HELD),
    ] {
        let (settings, earlier) = knowing(survey.clone());
        let nonce = match made_by {
            "an earlier leader" => earlier,
            "this leader" => settings.provenance.nonce(0, at(150)),
            _ => leader(&History::default(), 3, 0).nonce(0, at(10)),
        };
        let mut object = testing::object::<Sandbox>("a", json!({}));
        let start =
            json!({"nonce": nonce, "since": at(0), "defaults": settings.defaults, "lifetime": "1h", "specHash": ""});
        let start: crate::ownership::sandbox::Start = serde_json::from_value(start).unwrap();
        object.set_metadata(&Intent::new(&object, &settings, start, at(0)).held());
        object.status.sandbox_id = Some("x".into());
        object.delete();
        let mut inventory = Inventory::new(settings.create_window);
        let row =
            is_listed.then(|| RemoteSandbox::row(lizard_client::Sandbox { id: "x".into(), ..Default::default() }));
        inventory.sandboxes.take_list(row.into_iter().collect(), at(190), at(190));

        let notes = Default::default();
        let observed = crate::kinds::sandbox::Observed::gather(
            &object,
            &settings,
            &inventory,
            Default::default(),
            &notes,
            OCCASION(),
        );
        let plan = crate::kinds::sandbox::plan(&observed);
        assert_eq!(object.follow(&plan, at(200)), expected, "made by {made_by}, with {survey:?}");
    }
}

#[test]
fn deleted_storage_waits_for_the_first_list_and_on_any_sign() {
    crate::transcript::assert_snapshot("other-cluster", delete_storage);
}

fn delete_storage() {
    let looking = "until 200";
    for (survey, taken_at, of_volume, of_snapshot) in [
        (Survey::Alone, 10, "Delete", "Delete"),
        (Survey::Pending, 10, looking, looking),
        (found(false, None), 10, HELD, HELD),
        (found(true, Some(at(900))), 150, HELD, "Delete"),
    ] {
        let (settings, _) = knowing(survey.clone());
        let mut inventory = Inventory::new(settings.create_window);

        let mut object = testing::object::<Volume>("data", json!({}));
        let claim = crate::ownership::volume::VolumeIntent { volume_id: Some("v".into()), ..Default::default() };
        object.set_metadata(&Intent::new(&object, &settings, claim, at(taken_at)).held());
        object.delete();
        let existence =
            lizard_client::Volume { id: "v".into(), name: object.remote_name(&settings), ..Default::default() };
        inventory.volumes.heard(existence, at(190));
        let users: [Arc<Object<Sandbox>>; 0] = [];
        let plan = volume::plan(&volume::Observed::gather(&object, &settings, &inventory, &users, at(200), at(200)));
        assert_eq!(object.follow(&plan, at(200)), of_volume, "{survey:?}");

        let mut object = testing::object::<SandboxSnapshot>("saved", json!({"sandboxRef": {"name": "a"}}));
        let take = crate::ownership::snapshot::SnapshotIntent { snapshot_id: Some("s".into()), ..Default::default() };
        object.set_metadata(&Intent::new(&object, &settings, take, at(taken_at)).held());
        object.delete();
        let name = object.remote_name(&settings, "");
        inventory.snapshots.heard(lizard_client::Snapshot { id: "s".into(), name, ..Default::default() }, at(190));
        let plan = snapshot::plan(&snapshot::Observed::gather(&object, &settings, &inventory, None, OCCASION()));
        assert_eq!(object.follow(&plan, at(200)), of_snapshot, "{survey:?}");
    }
}
