//! Environment variables as Go programs read them.

/// The first of these that is set and not empty.
pub fn first_of(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}
