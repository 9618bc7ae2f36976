//! The queue, case by case and against a model.

use std::collections::BTreeMap;

use lizard_crds::Sandbox;
use lizard_runtime::ReservationOutcome;
use serde_json::json;
use strum::IntoEnumIterator;

use crate::{
    quota::{Amounts, Claim, QueuePosition, QuotaQueue, Resource, Subject, Usage, Wait},
    remote::Call,
    testing::{self, at, rules},
};

fn position(age: usize) -> QueuePosition {
    QueuePosition::of(&testing::object::<Sandbox>(&format!("{age:03}"), json!({})))
}

fn start(nonce: usize, size: &str) -> Claim {
    let subject = Subject::Start { nonce: nonce.to_string(), attempts: 1 };
    Claim {
        subject,
        amounts: Amounts::sandbox(size),
        charge: None,
        account: "default".into(),
        is_wake: false,
        unseen_lifetime: None,
        at: at(0),
        until: at(120),
    }
}

fn usage(running: &BTreeMap<usize, Amounts>) -> Usage {
    let things = running.iter().map(|(nonce, amounts)| (nonce.to_string(), *amounts)).collect();
    Usage { things, listed: Resource::iter().map(|resource| ("default".into(), resource)).collect() }
}

#[test]
fn in_any_order_of_passes_no_limit_is_passed_nobody_is_overtaken_and_all_start() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits = rules(&[json!({"limits": {"running": rng.u8(1..6), "vcpus": rng.u8(8..20)}})]);
        let claims: Vec<_> = (0..20).map(|age| start(age, rng.choice(["nano", "small", "large"]).unwrap())).collect();
        let mut queue = QuotaQueue::default();
        let mut running = BTreeMap::new();
        claims.iter().enumerate().for_each(|(age, claim)| queue.expect(position(age), claim.amounts));
        let (mut waiting, mut woken): (Vec<_>, Vec<_>) = ((0..20).collect(), (0..20).collect());
        queue.recount(usage(&running), Vec::new());

        for _ in 0..2_000 {
            rng.shuffle(&mut woken);
            match rng.u8(..4) {
                0 => drop(rng.choice(running.keys().copied().collect::<Vec<_>>()).map(|index| running.remove(&index))),
                1 => {
                    queue.recount(usage(&running), Vec::new());
                    let due = queue.due(&limits, at(0));
                    woken.extend(waiting.iter().filter(|age| due.contains(&&position(**age))));
                }
                _ => {
                    let Some(age) = woken.pop().filter(|age| waiting.contains(age)) else { continue };
                    if queue.reserve(&limits, position(age), &claims[age], Call::None).is_ok() {
                        queue.settle(&position(age), &claims[age], ReservationOutcome::Used);
                        queue.leave(&position(age));
                        running.insert(age, claims[age].amounts);
                        waiting.retain(|other| *other != age);
                        let older = waiting.iter().filter(|other| **other < age).map(|other| claims[*other].amounts);
                        let total: Amounts = running.values().copied().chain(older).sum();
                        let fits = |resource| total[resource] <= limits.limit(resource).unwrap().0;
                        assert!(total.resources().all(fits), "seed {seed}: {age} left no room for those before it");
                    }
                }
            }
        }
        assert_eq!(waiting, [0; 0], "seed {seed}");
    }
}

/// The claim of a create at this second.
fn create(nonce: usize, second: i64) -> Claim {
    Claim { amounts: Amounts::sandbox("nano").plus(Amounts::START), at: at(second), ..start(nonce, "nano") }
}

#[test]
fn exactly_those_are_woken_that_would_be_let_in() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits =
            json!({"running": rng.u8(1..8), "vcpus": rng.u8(8..20), "startsPerDay": rng.u8(1..8), "volumeGB": 2});
        let (limits, mut queue) = (rules(&[json!({"limits": limits})]), QuotaQueue::default());
        queue.merge_starts(&Default::default());
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        // Half of the queues hold only starts.
        let sorts = if rng.bool() { 0..5 } else { 2..5 };
        let claims = Vec::from_iter((0..20).map(|age| {
            let plain = start(age, rng.choice(["nano", "small", "large"]).unwrap());
            match rng.u8(sorts.clone()) {
                0 => Claim { subject: Subject::Resume { id: age.to_string() }, is_wake: rng.bool(), ..plain },
                1 => Claim { subject: Subject::Volume { name: age.to_string() }, amounts: Amounts::volume(1), ..plain },
                _ => Claim { amounts: plain.amounts.plus(Amounts::START), ..plain },
            }
        }));
        let reserve = |queue: &mut QuotaQueue, age| queue.reserve(&limits, position(age), &claims[age], Call::None);
        let (admitted, waiting): (Vec<_>, Vec<_>) = (0..20).partition(|age| reserve(&mut queue, *age).is_ok());
        for age in admitted {
            queue.settle(&position(age), &claims[age], ReservationOutcome::Used);
        }
        queue.keep_for_successor(&position(rng.usize(..20)).uid, rng.bool().then_some(Amounts::sandbox("nano")));
        queue.recount(usage(&BTreeMap::new()), Vec::new());

        assert_eq!(queue.queued(), waiting.len(), "seed {seed}");
        for age in waiting {
            let is_woken = queue.due(&limits, at(0)).contains(&&position(age));
            assert_eq!(is_woken, reserve(&mut queue.clone(), age).is_ok(), "seed {seed}: {age}");
        }
    }
}

#[test]
fn starts_wait_in_order_for_the_window_and_only_those_with_a_place_are_woken() {
    let limits = rules(&[json!({"limits": {"startsPerMinute": 2, "startsPerDay": 5}})]);
    let mut queue = QuotaQueue::default();
    for age in 0..7 {
        assert_eq!(queue.reserve(&limits, position(age), &create(age, 0), Call::None), Err(Wait::ForLedger));
    }
    queue.merge_starts(&Default::default());
    let mut started = Vec::new();
    let mut wakes = 0;
    let mut next = Some(at(0));
    while let Some(now) = next {
        let second = now.duration_since(at(0)).as_secs();
        queue.starts.as_mut().unwrap().advance(now);
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        let due: Vec<_> = (0..7).rev().filter(|age| queue.due(&limits, now).contains(&&position(*age))).collect();
        wakes += due.len();
        for age in due {
            let claim = create(age, second);
            if queue.reserve(&limits, position(age), &claim, Call::None).is_ok() {
                queue.settle(&position(age), &claim, ReservationOutcome::Used);
                queue.leave(&position(age));
                started.push((age, second));
            }
        }
        next = queue.starts.as_ref().unwrap().next_expiry();
    }
    started.sort_unstable();
    assert_eq!(started, [(0, 0), (1, 0), (2, 61), (3, 61), (4, 122), (5, 87_000), (6, 87_000)]);
    // All seven hear that the ledger has been read, and then five that their turn has come.
    assert_eq!(wakes, 12);
}

#[test]
fn a_start_that_was_refused_does_not_count_and_one_that_waits_for_the_window_holds_back_no_resume() {
    let limits = rules(&[json!({"limits": {"startsPerDay": 1, "running": 2}})]);
    let mut queue = QuotaQueue::default();
    queue.merge_starts(&Default::default());
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    for (age, outcome) in [(0, ReservationOutcome::Unused), (1, ReservationOutcome::Used)] {
        queue.reserve(&limits, position(age), &create(age, 0), Call::None).unwrap();
        queue.leave(&position(age));
        queue.settle(&position(age), &create(age, 0), outcome);
    }
    queue.recount(usage(&BTreeMap::from([(1, Amounts::sandbox("nano"))])), Vec::new());
    assert!(queue.reserve(&limits, position(2), &create(2, 0), Call::None).is_err());
    let resume = Claim { subject: Subject::Resume { id: "paused".into() }, ..start(3, "nano") };
    assert_eq!(queue.reserve(&limits, position(3), &resume, Call::None), Ok(()));
    assert_eq!(queue.used()[Resource::StartsPerDay], 1);
}

#[test]
fn a_wake_goes_ahead_of_queued_starts_and_behind_older_wakes() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let wake =
        |id: usize| Claim { subject: Subject::Resume { id: id.to_string() }, is_wake: true, ..start(id, "nano") };
    let mut queue = QuotaQueue::default();
    queue.recount(usage(&BTreeMap::from([(9, Amounts::sandbox("nano"))])), Vec::new());
    let claims = [start(0, "nano"), wake(1), wake(2)];
    for (age, claim) in claims.iter().enumerate() {
        assert!(queue.reserve(&limits, position(age), claim, Call::None).is_err());
    }

    for first in [1, 2, 0] {
        queue.recount(usage(&BTreeMap::new()), Vec::new());
        assert_eq!(queue.due(&limits, at(0)), [&position(first)]);
        if first != 0 {
            assert!(queue.reserve(&limits, position(0), &claims[0], Call::None).is_err(), "the start overtook a wake");
        }
        queue.reserve(&limits, position(first), &claims[first], Call::None).unwrap();
        queue.settle(&position(first), &claims[first], ReservationOutcome::Used);
        queue.leave(&position(first));
    }
}

#[test]
fn one_whose_account_is_in_trouble_keeps_its_place_only_before_its_like() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let mut queue = QuotaQueue::default();
    assert_eq!(queue.reserve(&limits, position(0), &start(0, "nano"), Call::Upkeep), Err(Wait::ForList));
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert_eq!(queue.due(&limits, at(0)), [&position(0)]);
    queue.reserve(&limits, position(0), &start(0, "nano"), Call::Upkeep).unwrap();
    queue.settle(&position(0), &start(0, "nano"), ReservationOutcome::Held);
    assert_eq!(queue.reservations(), []);

    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert!(queue.reserve(&limits, position(2), &start(2, "nano"), Call::Upkeep).is_err());
    assert_eq!(queue.reserve(&limits, position(1), &start(1, "nano"), Call::None), Ok(()));
}

#[test]
fn a_call_under_way_counts_whatever_a_recount_finds_and_no_longer_even_if_its_object_has_gone() {
    let limits = rules(&[json!({"limits": {"running": 1}})]);
    let mut queue = QuotaQueue::default();
    let claim = start(0, "nano");
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    queue.reserve(&limits, position(0), &claim, Call::None).unwrap();
    queue.recount(usage(&BTreeMap::new()), Vec::new());
    assert_eq!((queue.used(), queue.reservations()), (claim.amounts, &[claim.clone()][..]));

    queue.leave(&position(0));
    queue.settle(&position(0), &claim, ReservationOutcome::Unused);
    assert_eq!(queue.reservations(), []);
}

#[test]
fn messages() {
    use crate::{object::State, transcript};

    transcript::assert_snapshot("quota", || {
        let mut queue = QuotaQueue::default();
        queue.recount(usage(&BTreeMap::from([(0, Amounts::sandbox("small"))])), Vec::new());
        let full =
            queue.reserve(&rules(&[json!({"limits": {"running": 1}})]), position(1), &start(1, "small"), Call::None);
        let Err(Wait::For(cause)) = full else { panic!("there was room") };
        transcript::record(Some(State::Progressing), &cause);
        transcript::record(Some(State::Progressing), &crate::quota::rules::unread("team"));

        queue.merge_starts(&Default::default());
        let none_left = rules(&[json!({"limits": {"startsPerDay": 0}})]);
        let Err(Wait::For(cause)) = queue.reserve(&none_left, position(1), &create(1, 0), Call::None) else {
            panic!("there was a start left")
        };
        transcript::record(Some(State::Progressing), &cause);
    });
}
