//! The chance of each fault. Each run draws its own, so that some have only a few kinds, and have them often.

#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub crash: f64,
    pub freeze: f64,
    pub stale_cache: f64,
    pub api_failure: f64,
    pub lizard_failure: f64,
    pub lost_reply: f64,
    pub slow_request: f64,
    pub lag: f64,
    pub ignored_limits: f64,
    /// Of a pause or a resume: this one, or every one of a sandbox.
    pub power_failure: f64,
    /// Of a step, or of the building of a snapshot.
    pub step_failure: f64,
    /// Of other objects waiting for a pass to end.
    pub full_lane: f64,
    /// Whether two replicas may lead at once.
    pub has_rivals: bool,
}

impl Weather {
    pub fn calm() -> Self {
        Self::default()
    }

    pub fn draw(rng: &mut fastrand::Rng) -> Self {
        let has_rivals = rng.bool();
        let mut up_to = |most: f64| if rng.bool() { most * rng.f64() } else { 0.0 };
        Self {
            crash: up_to(0.15),
            freeze: up_to(0.01),
            stale_cache: up_to(0.4),
            api_failure: up_to(0.15),
            lizard_failure: up_to(0.4),
            lost_reply: up_to(0.5),
            slow_request: up_to(0.3),
            lag: up_to(1.0),
            ignored_limits: up_to(0.5),
            power_failure: up_to(0.6),
            step_failure: up_to(0.5),
            full_lane: up_to(1.0),
            has_rivals,
        }
    }
}
