//! How fast each caller, and each namespace, may call one replica, so that none can take the time of the others.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use governor::{DefaultDirectRateLimiter as RateLimiter, Quota, clock::Clock};
use tokio::time::sleep;

use super::error::Error;
use crate::auth::Caller;

/// A namespace may call as fast as so many callers.
const CALLERS_PER_NAMESPACE: NonZeroU32 = NonZeroU32::new(3).unwrap();
const MOST_REMEMBERED: u64 = 50_000;
/// A caller that heeds no `Retry-After` would otherwise get more answers past its limit than within it.
const REFUSAL_DELAY: Duration = Duration::from_millis(50);
/// Each token that is not valid costs a review, and there is no caller to hold it against.
const FAILED_LOGINS: Quota = Quota::per_second(NonZeroU32::new(20).unwrap());
const FAILED_LOGIN_DELAY: Duration = Duration::from_millis(250);

pub struct Limits {
    pub calls: Limit,
    /// Of the calls that need the API server.
    pub cluster_calls: Limit,
    /// Apart from the others, so that a caller that polls too hard can still stop what it pays for.
    pub kills: Limit,
    failed_logins: RateLimiter,
}

pub struct Limit {
    what: &'static str,
    flag: &'static str,
    rate: NonZeroU32,
    /// For how many seconds' worth of calls may come at once.
    burst_seconds: NonZeroU32,
    callers: moka::future::Cache<String, Arc<RateLimiter>>,
    namespaces: moka::future::Cache<String, Arc<RateLimiter>>,
}

impl Limits {
    pub fn new(calls: NonZeroU32, cluster_calls: NonZeroU32) -> Self {
        Self {
            calls: Limit::new("calls", "--calls-per-second", calls, 2),
            cluster_calls: Limit::new(
                "calls that read or change objects",
                "--cluster-calls-per-second",
                cluster_calls,
                20,
            ),
            kills: Limit::new("kills", "--cluster-calls-per-second", cluster_calls, 20),
            failed_logins: RateLimiter::direct(FAILED_LOGINS),
        }
    }

    /// Holds back the answer to a failed login, while there are many.
    pub async fn pace_failed_login(&self) {
        if self.failed_logins.check().is_err() {
            sleep_about(FAILED_LOGIN_DELAY).await;
        }
    }
}

impl Limit {
    fn new(what: &'static str, flag: &'static str, rate: NonZeroU32, burst_seconds: u32) -> Self {
        // One that has been idle for so long is as good as new.
        let idle = Duration::from_secs(burst_seconds.into());
        let limiters = || moka::future::Cache::builder().max_capacity(MOST_REMEMBERED).time_to_idle(idle).build();
        let burst_seconds = NonZeroU32::new(burst_seconds).unwrap_or(NonZeroU32::MIN);
        Self { what, flag, rate, burst_seconds, callers: limiters(), namespaces: limiters() }
    }

    /// Counts so many calls, or refuses them. A caller is a pod, or else a ServiceAccount or a session.
    pub async fn charge(&self, caller: &Caller, calls: usize) -> Result<(), Error> {
        let identity = caller.pod.as_ref().map_or(&caller.username, |pod| &pod.uid);
        let calls = u32::try_from(calls).unwrap_or(u32::MAX);
        let Some(calls) = NonZeroU32::new(calls.min(self.rate.get())) else { return Ok(()) };
        // The caller goes first, so that what it is refused costs its neighbours nothing.
        for (whose, limiters, key, rate) in [
            ("caller", &self.callers, identity, self.rate),
            ("namespace", &self.namespaces, &caller.namespace, self.rate.saturating_mul(CALLERS_PER_NAMESPACE)),
        ] {
            let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(self.burst_seconds));
            let limiter = limiters.get_with_by_ref(key, async { Arc::new(RateLimiter::direct(quota)) }).await;
            if let Ok(Err(refusal)) = limiter.check_n(calls) {
                let retry_after_seconds = refusal.wait_time_from(limiter.clock().now()).as_secs() + 1;
                sleep_about(REFUSAL_DELAY).await;
                let Self { what, flag, .. } = self;
                let times = if rate == self.rate { String::new() } else { format!("{CALLERS_PER_NAMESPACE} times ") };
                let weight =
                    if calls.get() > 1 { format!(" This long list counts as {calls}.") } else { String::new() };
                let message = format!(
                    "This {whose} is past its {rate} {what} a second, which is {times}the gateway's {flag}.{weight} Call less often"
                );
                return Err(Error::Throttled { message, retry_after_seconds });
            }
        }
        Ok(())
    }
}

/// With equal delays, the calls of a flood would all come back at once, and others would wait behind them.
async fn sleep_about(delay: Duration) {
    sleep(delay.mul_f32(0.5 + fastrand::f32())).await;
}
