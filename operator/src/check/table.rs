//! The table that `check` prints.

use std::io::Write;

/// One line for each check, printed as soon as it is known.
#[derive(Default)]
pub struct Table {
    failures: usize,
}

impl Table {
    pub fn row(check: &str, result: &str, detail: &str) {
        // A closed pipe must not end the process while it has a sandbox to delete.
        let _ = writeln!(std::io::stdout(), "{check:<18} {result:<8} {detail}");
    }

    /// Says whether it passed.
    pub fn report(&mut self, check: &str, outcome: anyhow::Result<String>) -> bool {
        match &outcome {
            Ok(detail) => Self::row(check, "ok", detail),
            Err(error) => Self::row(check, "FAILED", &format!("{error:#}")),
        }
        self.failures += usize::from(outcome.is_err());
        outcome.is_ok()
    }

    pub fn has_passed(&self) -> bool {
        self.failures == 0
    }

    pub fn skip(checks: &[&str], why: &str) {
        for check in checks {
            Self::row(check, "skipped", why);
        }
    }
}
