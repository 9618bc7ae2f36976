//! The versions of Kubernetes that tests run on.

/// Those that scripts/tools.py pins, oldest first.
pub fn pinned() -> Vec<&'static str> {
    let pins = include_str!("../../scripts/tools.py").lines().find(|line| line.starts_with("KUBERNETES = "));
    pins.expect("scripts/tools.py pins Kubernetes").split('"').skip(1).step_by(2).collect()
}

pub fn newest() -> String {
    pinned().pop().expect("scripts/tools.py pins a version").to_owned()
}

/// The version of this run: that of `./dev test --kubernetes VERSION`, or else the newest.
pub fn chosen() -> String {
    std::env::var("TEST_KUBERNETES_VERSION").unwrap_or_else(|_| newest())
}
