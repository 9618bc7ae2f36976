use std::time::Duration;

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH.plus(seconds(second))
}

fn start(size: &str, region: &str) -> Call {
    Call::Start {
        namespace: "team".into(),
        size: size.into(),
        region: Some(region.into()),
        volume_id: None,
        has_disk: false,
    }
}

fn delete(id: &str) -> Call {
    Call::Delete(id.into())
}

fn small() -> Call {
    start("small", "us")
}

fn fail(breaker: &mut CircuitBreaker, call: Call, error: &Error, second: i64) {
    let entry = breaker.enter(call, at(second)).unwrap();
    breaker.leave(&entry, Some(Err(error)), at(second));
}

fn succeed(breaker: &mut CircuitBreaker, call: Call, second: i64) -> bool {
    let entry = breaker.enter(call, at(second)).unwrap();
    breaker.leave(&entry, Some(Ok(())), at(second))
}

fn after(class: Class, times: usize) -> CircuitBreaker {
    let mut breaker = CircuitBreaker::default();
    (0..times).for_each(|_| fail(&mut breaker, small(), &Error::new(class, "no"), 0));
    breaker
}

#[test]
fn trouble_holds_back_only_the_scope_that_it_names() {
    let volume = Call::CreateVolume { region: Some("us".into()) };
    let calls = [small(), start("nano", "us"), start("small", "eu"), volume, delete("x"), Call::Resync];
    for (class, times, held) in [
        (Class::Refused, 9, "......"),
        (Class::Busy, 9, "......"),
        (Class::OutcomeUnknown, 4, "......"),
        (Class::OutcomeUnknown, 5, "xxx..."),
        (Class::QuotaForSize, 1, "x.x..."),
        (Class::RegionUnavailable, 1, "xx...."),
        (Class::Quota, 1, "xxx..."),
        (Class::PaymentRequired, 1, "xxx..."),
        (Class::StartsLimited, 1, "xxx..."),
        (Class::NotFound, 1, "xxx..."),
        (Class::Unauthorized, 1, "xxxxx."),
    ] {
        let breaker = after(class, times);
        let seen: String =
            calls.iter().map(|call| if breaker.hold(call, at(0)).is_some() { 'x' } else { '.' }).collect();
        assert_eq!(seen, held, "{class:?} {times} times");
    }
}

#[test]
fn one_probe_goes_at_a_time_at_growing_intervals() {
    let mut breaker = after(Class::PaymentRequired, 1);
    let mut second = 0;
    let mut holds = Vec::new();
    for _ in 0..7 {
        let until = breaker.hold(&small(), at(second)).unwrap().until.as_second();
        holds.push(until - std::mem::replace(&mut second, until));
        let probe = breaker.enter(small(), at(second)).unwrap();
        assert!(breaker.enter(small(), at(second)).is_err());
        breaker.leave(&probe, Some(Err(&Error::new(Class::PaymentRequired, "other words"))), at(second));
    }
    assert_eq!(holds, [1, 2, 4, 8, 16, 30, 30]);
    assert_eq!(breaker.hold(&small(), at(second)).unwrap().cause.message, "Lizard asks for payment: no");
    assert!(breaker.is_locked_out(at(second)));
}

#[test]
fn recovery_lets_one_more_through_for_each_success() {
    let mut breaker = after(Class::Quota, 1);
    assert!(succeed(&mut breaker, small(), 1));
    let admitted = |breaker: &CircuitBreaker| {
        let mut breaker = breaker.clone();
        (0..100).take_while(|_| breaker.enter(small(), at(1)).is_ok()).count()
    };
    assert_eq!(admitted(&breaker), 2);
    (1..RECOVERY_STREAK).for_each(|_| assert!(succeed(&mut breaker, small(), 1)));
    assert_eq!(admitted(&breaker), 100);
}

#[test]
fn retry_after_stops_everything_and_deletes_go_first() {
    let mut breaker = CircuitBreaker::default();
    let in_flight = breaker.enter(Call::Upkeep, at(0)).unwrap();
    let slow_down = Error { retry_after: Some(Duration::from_secs(20)), ..Error::new(Class::RateLimited, "no") };
    fail(&mut breaker, small(), &slow_down, 0);
    breaker.leave(&in_flight, Some(Ok(())), at(1));

    for call in [Call::Resync, delete("x")] {
        assert_eq!(breaker.hold(&call, at(19)).unwrap().until, at(20));
    }
    assert!(succeed(&mut breaker, delete("x"), 20));
    assert_eq!(breaker.hold(&delete("x"), at(20)), None);
    assert_eq!(breaker.hold(&small(), at(20)).unwrap().until, at(21));
}

#[test]
fn an_absurd_retry_after_cannot_stop_deletes_for_long() {
    let mut breaker = CircuitBreaker::default();
    fail(
        &mut breaker,
        delete("x"),
        &Error { retry_after: Some(Duration::MAX), ..Error::new(Class::RateLimited, "") },
        0,
    );
    assert_eq!(breaker.hold(&delete("x"), at(0)).unwrap().until, at(300));
}

#[test]
fn a_delete_makes_a_quota_worth_probing_and_a_list_ends_an_outage() {
    let mut breaker = after(Class::Quota, 1);
    assert!(succeed(&mut breaker, delete("x"), 0));
    assert_eq!(breaker.hold(&small(), at(0)), None);

    let mut breaker = after(Class::Unauthorized, 1);
    assert!(succeed(&mut breaker, Call::Resync, 0));
    assert_eq!((breaker.hold(&delete("x"), at(0)), breaker.is_locked_out(at(0))), (None, false));
}

#[test]
fn one_create_at_a_time_names_a_volume() {
    let call = Call::Start {
        namespace: "team".into(),
        size: "small".into(),
        region: None,
        volume_id: Some("v".into()),
        has_disk: false,
    };
    let mut breaker = CircuitBreaker::default();
    let first = breaker.enter(call.clone(), at(0)).unwrap();
    assert_eq!(breaker.hold(&call, at(0)).unwrap().cause.reason, Reason::VolumeInUse);
    breaker.leave(&first, None, at(0));
    assert_eq!(breaker.hold(&call, at(0)), None);
}

#[test]
fn creates_give_way_to_every_delete_that_was_held_back_but_not_for_ever() {
    let mut breaker = after(Class::Unauthorized, 1);
    assert!(breaker.enter(delete("a"), at(0)).is_err() && breaker.enter(delete("b"), at(0)).is_err());
    assert!(breaker.hold(&small(), at(5)).is_some());
    succeed(&mut breaker, delete("a"), 5);
    assert_eq!(breaker.hold(&small(), at(9)).unwrap().until, at(15));
    assert!(succeed(&mut breaker, delete("b"), 9));
    assert_eq!(breaker.hold(&small(), at(9)), None);
}

#[test]
fn failing_deletes_are_an_outage_only_if_the_list_fails_too() {
    let mut breaker = CircuitBreaker::default();
    let broken = Error { status: Some(500), ..Error::new(Class::OutcomeUnknown, "sb-1") };
    (0..20).for_each(|_| fail(&mut breaker, delete("x"), &broken, 0));
    assert_eq!((breaker.hold(&small(), at(0)), breaker.hold(&delete("y"), at(0))), (None, None));

    fail(&mut breaker, Call::Resync, &broken, 0);
    let shared = breaker.hold(&delete("y"), at(0)).unwrap().cause.message;
    assert_eq!(shared, "Lizard is not answering: see the operator's log (HTTP 500)");
}

#[test]
fn namespaces_take_turns_at_a_full_plan_whoever_asks_first_and_one_that_has_left_is_not_waited_for() {
    let of = |namespace: &str| Call::Start {
        namespace: namespace.into(),
        size: "small".into(),
        region: None,
        volume_id: None,
        has_disk: false,
    };
    let full = Error::new(Class::Quota, "full");
    let mut breaker = CircuitBreaker::default();
    let mut served = String::new();
    fail(&mut breaker, of("a"), &full, 0);
    let mut room = false;
    for second in 1..=66 {
        // Now and then a delete makes room for one. `a` always asks first and most, and `c` has just two to start.
        if second % 6 == 0 {
            succeed(&mut breaker, delete("x"), second);
            room = true;
        }
        let c_is_done = served.matches('c').count() == 2;
        let askers = ["a", "a", "a", "b", "c", "a", "b"].into_iter();
        for namespace in askers.filter(|namespace| *namespace != "c" || !c_is_done) {
            let Ok(entry) = breaker.enter(of(namespace), at(second)) else { continue };
            let has_room = std::mem::take(&mut room);
            served += if has_room { namespace } else { "" };
            breaker.leave(&entry, Some(if has_room { Ok(()) } else { Err(&full) }), at(second));
        }
    }
    assert_eq!(served, "abcabcababa");
}

#[test]
fn a_create_is_not_given_a_refusal_that_is_older_than_itself() {
    let mut breaker = CircuitBreaker::default();
    let unpaid = Error::new(Class::PaymentRequired, "no");
    [0, 1, 3, 7, 15, 31].into_iter().for_each(|second| fail(&mut breaker, small(), &unpaid, second));
    assert_eq!(breaker.recheck(&small(), at(0), at(40)), None);
    assert_eq!(breaker.hold(&small(), at(40)).unwrap().until, at(61), "those that were told keep backing off");

    assert_eq!(breaker.recheck(&small(), at(40), at(40)), None);
    let probe = breaker.enter(small(), at(40)).unwrap();
    assert!(breaker.recheck(&small(), at(41), at(41)).is_some());
    assert!(breaker.leave(&probe, Some(Err(&unpaid)), at(42)), "those that wait hear of a failed probe too");
    assert_eq!(breaker.recheck(&small(), at(40), at(42)), None);
    assert_eq!(breaker.recheck(&small(), at(41), at(42)), Some(at(43)), "that probe left before this one came");

    succeed(&mut breaker, small(), 43);
    let _in_flight = [(); 2].map(|()| breaker.enter(small(), at(43)).unwrap());
    assert!(breaker.recheck(&small(), at(43), at(43)).is_some(), "waiting for a turn is no refusal");
}

#[test]
fn a_new_create_does_not_cut_short_a_wait_that_lizard_ordered() {
    let mut breaker = CircuitBreaker::default();
    let unpaid = Error { retry_after: Some(Duration::from_secs(20)), ..Error::new(Class::PaymentRequired, "no") };
    fail(&mut breaker, small(), &unpaid, 0);
    assert_eq!(breaker.recheck(&small(), at(5), at(5)), None);
    assert_eq!(breaker.hold(&small(), at(5)).unwrap().until, at(20));
}

#[test]
fn a_snapshot_which_may_take_minutes_is_never_the_probe_that_others_wait_for() {
    let mut breaker = after(Class::RateLimited, 1);
    assert!(breaker.hold(&Call::Lengthy, at(0)).is_some());
    let _under_way = breaker.enter(Call::Lengthy, at(5)).unwrap();
    assert_eq!(breaker.hold(&delete("x"), at(5)), None);
}
