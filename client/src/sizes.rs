//! What is known of Lizard's sizes before one has started. Each is twice the one before.

const NAMES: [&str; 6] = ["nano", "mini", "small", "medium", "large", "big"];
/// The list price of the smallest size.
pub const NANO_USD_PER_HOUR: f64 = 0.00405;

/// How many times the smallest size it is.
pub fn multiple(size: &str) -> Option<u32> {
    NAMES.iter().position(|name| *name == size).map(|doublings| 1 << doublings)
}

/// The smallest size that is at least so many times the smallest.
pub fn at_least(times: u32) -> Option<&'static str> {
    NAMES.into_iter().find(|size| multiple(size) >= Some(times))
}

/// The size of its disk.
pub fn disk_gb(size: &str) -> Option<u32> {
    multiple(size).map(|times| (5 * times).min(120))
}

/// As Lizard's plans count them, for which `nano`'s half is a whole one.
pub fn vcpus(size: &str) -> Option<u64> {
    multiple(size).map(|times| times.div_ceil(2).into())
}

/// In US dollars an hour. Only for a sandbox whose record has no price, since prices change.
pub fn list_price(size: &str) -> Option<f64> {
    multiple(size).map(|times| f64::from(times) * NANO_USD_PER_HOUR)
}

/// Whether Lizard is known to refuse it a volume.
pub fn takes_no_volume(size: &str) -> bool {
    matches!(size, "nano" | "mini" | "big")
}

/// The list price, or for a size that is not known, that of the largest.
pub fn likely_price(size: &str) -> f64 {
    list_price(size).unwrap_or(NANO_USD_PER_HOUR * f64::from(1 << (NAMES.len() - 1)))
}
