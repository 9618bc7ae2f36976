//! Budgets, and the periods that they are for.

use jiff::{SignedDuration, Timestamp, ToSpan, tz::Offset};
use lizard_crds::{Budget, Period};
use lizard_daemon::time::seconds;

/// How long a sandbox may bill after the deadline that we asked for. Lizard counts a timeout from when the request
/// arrives, which may take a minute, and enforces a deadline up to a minute late.
pub const OVERRUN: SignedDuration = seconds(120);

/// A namespace's budgets, each with the name of its SandboxPolicy.
pub type Budgets = [(String, Budget)];

/// A budget, as the subject of a sentence.
pub fn describe(policy: &str, budget: &Budget) -> String {
    let period = if period_of(budget) == Period::Day { "day" } else { "month" };
    format!("The budget of SandboxPolicy {policy:?}, {} USD a {period}", budget.usd)
}

pub fn period_of(budget: &Budget) -> Period {
    budget.period.unwrap_or_default()
}

/// An amount that cannot be read allows nothing.
pub fn amount_of(budget: &Budget) -> f64 {
    budget.usd.parse().ok().filter(|usd: &f64| usd.is_finite()).unwrap_or(0.0)
}

/// When the period that `time` is in begins, and when the next does.
pub fn bounds(period: Period, time: Timestamp) -> (Timestamp, Timestamp) {
    let date = Offset::UTC.to_datetime(time).date();
    let (first, length) = if period == Period::Day { (date, 1.day()) } else { (date.first_of_month(), 1.month()) };
    let midnight = |date: jiff::civil::Date| Offset::UTC.to_timestamp(date.into());
    (midnight(first).unwrap_or(Timestamp::MIN), first.checked_add(length).and_then(midnight).unwrap_or(Timestamp::MAX))
}

/// To a hundred-millionth, since a second of the smallest size costs about a millionth.
pub fn dollars(amount: f64) -> String {
    format!("{amount:.8}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
