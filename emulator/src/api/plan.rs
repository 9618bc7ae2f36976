//! What each plan allows.

use std::time::Duration;

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::reply::timestamp;
use super::{Outcome, Refusal, Reply, Request, account};
use crate::catalog::{self, Region, SIZES, Size};
use crate::control::{Plan, Sandbox};
use crate::world::World;

const TRIAL_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const TRIAL_LIFETIME_MESSAGE: &str = "On the trial a sandbox lives for 1 hour at most";
/// How many of each size may run at once.
const TRIAL_SIZES: [(&str, u64); 3] = [("nano", 2), ("mini", 2), ("small", 1)];
const TRIAL_STARTS_PER_DAY: usize = 100;
const TRIAL_START_RATES: [(usize, Duration); 3] =
    [(6, Duration::from_mins(1)), (30, Duration::from_hours(1)), (TRIAL_STARTS_PER_DAY, Duration::from_hours(24))];
const VOLUME_QUOTA_GB: u64 = 200;

struct Limits {
    tier: &'static str,
    /// Running at once.
    vcpus: Option<u64>,
    max_sandbox_cpus: u64,
}

fn limits_of(plan: Plan) -> Limits {
    let (tier, vcpus, max_sandbox_cpus) = match plan {
        Plan::Unlimited => ("unlimited", None, 16),
        // 4, because Lizard refuses a medium with the trial's own code, and only larger sizes as too large.
        Plan::Trial => ("trial", Some(6), 4),
        Plan::Pro => ("pro", Some(40), 16),
        Plan::Pro5x => ("pro_99", Some(220), 16),
        Plan::Pro20x => ("pro_499", Some(1200), 16),
    };
    Limits { tier, vcpus, max_sandbox_cpus }
}

pub fn limits(world: &mut World, request: &Request) -> Outcome {
    if let Some(project) = request.query("projectId") {
        account::check_project(&world.settings, &project)?;
    }
    let limits = limits_of(world.settings.plan);
    Ok(Reply::ok(json!({
        "tier": limits.tier,
        "unit": "vcpu",
        "limits": { "vcpu": limits.vcpus, "maxSandboxCpus": limits.max_sandbox_cpus },
        "running": SIZES.iter().map(|size| world.sandboxes.running(size.name)).sum::<u64>(),
        "runningVcpu": running_vcpus(world),
    })))
}

fn running_vcpus(world: &World) -> u64 {
    SIZES.iter().map(|size| world.sandboxes.running(size.name) * size.quota_vcpus).sum()
}

pub fn default_size(plan: Plan) -> &'static str {
    if plan == Plan::Trial { "small" } else { "medium" }
}

pub fn allows_region(plan: Plan, region: &Region) -> bool {
    plan != Plan::Trial || region.is_in_us()
}

/// The last check of a create: counts the start if it may go ahead, and returns the lifetime that it gets.
pub fn admit(
    world: &mut World,
    size: &Size,
    region: &Region,
    lifetime: Option<SignedDuration>,
) -> Result<Option<SignedDuration>, Refusal> {
    let plan = world.settings.plan;
    let limits = limits_of(plan);
    if size.quota_vcpus > limits.max_sandbox_cpus {
        let message = format!("Size {} is not available on this plan", size.name);
        return Err(forbidden("SANDBOX_SIZE_NOT_ALLOWED", message).with("maxSandboxCpus", limits.max_sandbox_cpus));
    }
    if plan != Plan::Trial {
        return check_vcpus(world, size, &limits).map(|()| lifetime);
    }
    check_trial(world, size, region, lifetime)?;
    check_vcpus(world, size, &limits)?;
    check_start_rate(world)?;
    world.trial_starts.push_front(world.now());
    world.trial_starts.truncate(TRIAL_STARTS_PER_DAY);
    Ok(lifetime.or(Some(TRIAL_LIFETIME)))
}

fn check_trial(world: &World, size: &Size, region: &Region, lifetime: Option<SignedDuration>) -> Result<(), Refusal> {
    let Some(&(name, limit)) = TRIAL_SIZES.iter().find(|(name, _)| *name == size.name) else {
        let message = format!("The trial runs nano, mini and small sandboxes, not {}", size.name);
        return Err(
            forbidden("TRIAL_SANDBOX_SIZE", message).with("allowedSizes", TRIAL_SIZES.map(|(name, _)| name).to_vec())
        );
    };
    if !allows_region(Plan::Trial, region) {
        return Err(forbidden("TRIAL_SANDBOX_REGION", "The trial runs sandboxes in US regions only"));
    }
    if lifetime > Some(TRIAL_LIFETIME) {
        let max_timeout_ms = TRIAL_LIFETIME.as_secs() * 1000;
        return Err(forbidden("TRIAL_SANDBOX_LIFETIME", TRIAL_LIFETIME_MESSAGE).with("maxTimeoutMs", max_timeout_ms));
    }
    check_trial_room(world, name, limit)
}

pub fn check_room_to_resume(world: &World, sandbox: &Sandbox) -> Result<(), Refusal> {
    let plan = world.settings.plan;
    if let Some(&(name, limit)) = TRIAL_SIZES.iter().find(|(name, _)| plan == Plan::Trial && *name == sandbox.size) {
        check_trial_room(world, name, limit)?;
    }
    catalog::size(&sandbox.size).map_or(Ok(()), |size| check_vcpus(world, size, &limits_of(plan)))
}

fn check_trial_room(world: &World, name: &str, limit: u64) -> Result<(), Refusal> {
    if world.sandboxes.running(name) >= limit {
        let message = format!("The trial runs {limit} {name} at a time: pause or delete one first");
        let refusal = forbidden("TRIAL_SIZE_RUNNING", message).with("size", name).with("sizeLimit", limit);
        return Err(refusal.with("sizeLimits", Value::from_iter(TRIAL_SIZES)));
    }
    Ok(())
}

fn check_vcpus(world: &World, size: &Size, limits: &Limits) -> Result<(), Refusal> {
    let (running, needed) = (running_vcpus(world), size.quota_vcpus);
    let Some(limit) = limits.vcpus.filter(|limit| running + needed > *limit) else { return Ok(()) };
    let message = format!("The plan runs {limit} vCPU at once: {running} are in use, and this sandbox needs {needed}");
    Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
        .code("SANDBOX_LIMIT_REACHED")
        .with("unit", "vcpu")
        .with("limit", limit)
        .with("running", running)
        .with("needed", needed)
        .with("tier", limits.tier))
}

fn check_start_rate(world: &World) -> Result<(), Refusal> {
    let waits = TRIAL_START_RATES.iter().filter_map(|(starts, window)| {
        let oldest_that_counts = world.trial_starts.get(starts - 1)?;
        window.checked_sub(world.age(*oldest_that_counts)).filter(|wait| !wait.is_zero())
    });
    let Some(wait) = waits.max() else { return Ok(()) };
    let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
    Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("Too many sandbox starts: try again in {seconds} s"))
        .code("SANDBOX_RATE_LIMITED")
        .with("retryAfterS", seconds))
}

/// When the trial ends a sandbox that starts now, paused or not.
pub fn trial_end(world: &World) -> Option<Timestamp> {
    (world.settings.plan == Plan::Trial).then(|| world.now() + TRIAL_LIFETIME)
}

pub fn check_deadline(world: &World, sandbox: &Sandbox, deadline: Timestamp) -> Result<(), Refusal> {
    let latest = sandbox.started + TRIAL_LIFETIME;
    if world.settings.plan == Plan::Trial && deadline > latest {
        let latest = timestamp(&world.settings, latest);
        return Err(forbidden("TRIAL_SANDBOX_LIFETIME", TRIAL_LIFETIME_MESSAGE).with("latestExpiresAt", latest));
    }
    Ok(())
}

pub fn check_volume_quota(world: &World, more_gb: u32) -> Result<(), Refusal> {
    let used = world.volumes.total_gb();
    if world.settings.plan != Plan::Unlimited && more_gb > 0 && used + u64::from(more_gb) > VOLUME_QUOTA_GB {
        let message = format!("A workspace may have {VOLUME_QUOTA_GB} GB of volumes, and this one has {used} GB");
        return Err(forbidden("volume_quota_exceeded", message));
    }
    Ok(())
}

fn forbidden(code: &str, message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, message).code(code)
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;
    use crate::catalog::DEFAULT_REGION;
    use crate::control::Settings;

    /// Starts a sandbox every `gap` seconds until one is refused, and returns how many started and the `Retry-After`.
    fn starts_until_refused(gap: i64) -> (i64, String) {
        let mut world = World::new(Settings { plan: Plan::Trial, ..Settings::default() }, crate::Tools::default());
        let refused = (0..1000).find_map(|started| {
            world.advance(Timestamp::from_second(started * gap).unwrap());
            let refusal = admit(&mut world, catalog::size("nano").unwrap(), &DEFAULT_REGION, None).err()?;
            Some((started, refusal.into_response().headers()["retry-after"].to_str().unwrap().to_owned()))
        });
        refused.expect("a start is refused")
    }

    #[test]
    fn trial_starts_are_limited_by_the_minute_the_hour_and_the_day() {
        assert_eq!(starts_until_refused(1), (6, "54".into()));
        assert_eq!(starts_until_refused(10), (30, "3300".into()));
        assert_eq!(starts_until_refused(120), (100, "74400".into()));
    }
}
