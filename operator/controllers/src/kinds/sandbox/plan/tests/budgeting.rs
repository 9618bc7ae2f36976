//! Under a budget, with the real count. The horizon is 240 s, so the margin before a deadline is 60 s.

use lizard_crds::names::OWN_ACCOUNT;

use super::*;
use crate::quota::{AccountInventory, NamespaceQuota, Objects, RemoteUsage, Spend};

const USD_PER_SECOND: f64 = 0.0162 / 3600.0;

impl Case {
    /// Counts at `second`, under a daily budget of which enough is left to run the sandbox for `seconds`. 120 of them go to
    /// Lizard's lateness.
    pub(super) fn can_pay(&mut self, second: i64, seconds: u32, on_exceeded: &str) -> &mut Self {
        let usd = format!("{:.9}", f64::from(seconds) * USD_PER_SECOND);
        let mut quota = NamespaceQuota::default();
        quota.set_rules(testing::rules(&[json!({"budget": {"usd": usd, "period": "Day", "onExceeded": on_exceeded}})]));
        quota.open(Spend::nothing(at(second)));
        let inventories = [AccountInventory { account: OWN_ACCOUNT, inventory: &self.inventory }];
        let objects = Objects { sandboxes: vec![&self.object], ..Objects::default() };
        quota.count(
            &RemoteUsage::new(&self.settings, &inventories, jiff::Timestamp::MIN, at(second)),
            "team",
            &objects,
        );
        self.settings.rules = quota.rules().clone();
        self
    }

    #[track_caller]
    fn moves_to(&mut self, second: i64) -> &mut Self {
        let attempt = self.last.as_ref().unwrap().attempt.clone().unwrap();
        let Action::SetDeadline { id, deadline } = attempt.action else { panic!("{attempt:?}") };
        assert_eq!(deadline, at(second));
        attempt.then.inspect(|metadata| self.object.set_metadata(metadata));
        let moved = lizard::Sandbox {
            deadline: Some(deadline),
            ..self.inventory.sandboxes.trace(&id).unwrap().item.sandbox.clone()
        };
        self.inventory.sandboxes.heard(RemoteSandbox::with_deadline(moved, deadline), at(self.second));
        self
    }

    fn is_covered(&self) -> bool {
        let claim = self.last.as_ref().unwrap().attempt.as_ref().unwrap().claim.as_ref().unwrap();
        self.settings.rules.cover(claim).is_ok()
    }
}

#[test]
fn a_start_needs_its_whole_lifetime_covered_and_takes_what_there_is_of_the_rest() {
    for (spec, seconds, timeout) in [
        (json!({"lifetime": "10m"}), 720, Some(600)),
        (json!({"lifetime": "10m"}), 719, None),
        (json!({"lifetime": "10m", "size": "medium"}), 1_439, None),
        (json!({"lifetime": "10m", "onExpiry": "Pause"}), 9_000, Some(840)),
        (json!({"lifetime": "10m", "onExpiry": "Pause"}), 800, Some(680)),
        (json!({"lifetime": "10m", "onExpiry": "Pause"}), 779, None),
        (json!({"lifetime": "unlimited"}), 9_000, Some(240)),
        (json!({"lifetime": "unlimited"}), 300, Some(180)),
        (json!({"lifetime": "unlimited"}), 239, None),
        // It is 08:00, and today and tomorrow each have to cover their part.
        (json!({"lifetime": "20h"}), 57_600, Some(72_000)),
        (json!({"lifetime": "20h"}), 57_599, None),
        (json!({"lifetime": "7d"}), 86_400, Some(604_800)),
        (json!({"lifetime": "7d"}), 86_399, None),
    ] {
        let mut case = Case::applied(spec.clone());
        let is_covered = case.can_pay(0, seconds, "Block").expect(0, "hold Create").is_covered();
        assert_eq!(is_covered.then_some(case.sent.timeout.as_secs()), timeout, "{spec} with {seconds} s");
    }
}

#[test]
fn another_attempt_needs_money_for_a_twin() {
    for (seconds, is_covered) in [(1_440, true), (1_439, false)] {
        let mut case = Case::applied(json!({"lifetime": "10m"}));
        case.can_pay(0, 720, "Block").expect(0, "hold Create").finds(10, &[]).can_pay(10, seconds, "Block");
        assert_eq!(case.expect(10, "hold Create").is_covered(), is_covered);
    }
}

#[test]
fn a_longer_lifetime_waits_for_money_and_is_on_record_before_it_is_sent() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.set_lifetime("20m").can_pay(10, 1_309, "Block").expect(10, "Running/Progressing/BudgetSpent, until 600");
    assert!(case.can_pay(10, 1_310, "Block").expect(10, "hold SetDeadline").is_covered());
    case.moves_to(1_200);
}

#[test]
fn an_unlimited_sandbox_is_renewed_as_far_as_it_is_covered_and_then_paused_until_there_is_money() {
    let mut case = Case::running(json!({"lifetime": "unlimited"}));
    case.can_pay(120, 300, "Block").expect(120, "hold SetDeadline").moves_to(300);
    case.can_pay(180, 240, "Block").expect(180, "until 240");
    case.can_pay(240, 180, "Block").expect(240, "Pause").succeeds().is(241, Power::Paused);
    case.expect(241, "Paused/Paused/BudgetSpent, hold, rest");
    assert!(case.can_pay(900, 240, "Block").expect(900, "hold Resume").is_covered());
}

#[test]
fn a_lowered_budget_brings_in_deadlines_but_with_block_no_lifetime_that_was_granted() {
    let mut limited = Case::running(json!({"lifetime": "10m"}));
    limited.clone().can_pay(10, 300, "Block").expect(10, "until 600");
    limited.can_pay(10, 300, "Pause").expect(10, "SetDeadline").moves_to(190);
    limited.can_pay(130, 180, "Pause").expect(130, "Pause");

    Case::running(json!({"lifetime": "unlimited"})).can_pay(10, 220, "Block").expect(10, "SetDeadline").moves_to(110);
    let mut pausing = Case::running(json!({"lifetime": "10m", "onExpiry": "Pause"}));
    pausing.can_pay(10, 1, "Block").expect(10, "SetDeadline").moves_to(660);
}

#[test]
fn a_lifetime_that_was_let_in_at_too_low_a_price_is_not_kept_to() {
    let mut case = Case::applied(json!({"lifetime": "10m"}));
    case.can_pay(0, 720, "Block").expect(0, "hold Create").is_made("sb");
    case.hears(0, |sandbox| sandbox.price_per_hour = Some(0.0324)).plans();
    case.can_pay(0, 720, "Block").expect(0, "SetDeadline").moves_to(240);
}

#[test]
fn a_resume_needs_money_for_the_deadline_that_stood_still_or_else_shortens_that() {
    let mut case = Case::running(json!({"lifetime": "unlimited"}));
    case.set("paused", json!(true))
        .expect(10, "Pause")
        .succeeds()
        .is(10, Power::Paused)
        .expect(10, "Paused/Paused/Paused, hold, rest");
    case.set("paused", json!(false));
    assert!(case.clone().can_pay(500, 350, "Block").expect(500, "hold Resume").is_covered());
    assert!(!case.clone().can_pay(500, 239, "Block").expect(500, "hold Resume").is_covered());
    case.can_pay(500, 320, "Block").expect(500, "SetDeadline").moves_to(640);
    assert!(case.expect(500, "hold Resume").is_covered());
}

#[test]
fn a_sandbox_runs_on_until_its_own_money_and_what_is_left_cover_a_successor() {
    let mut case = Case::running(json!({"lifetime": "10m"}));
    case.edit(|object| object.annotate(RESTART_ANNOTATION, "1"));
    case.can_pay(300, 719, "Block").expect(300, "Running/Progressing/BudgetSpent, until 600");
    let plans = case.can_pay(300, 720, "Block").plans();
    assert!(plans.ends_with("Pause"), "{plans}");
}
