//! One run of a script, for a caller that has its own way to the sandbox.

/// What a script printed is not what it should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sandbox's answer cannot be read")]
pub struct Unreadable;

/// A script with its arguments, whose answer is a `T`. It has succeeded if it exits with 0.
pub struct Call<T> {
    argv: Vec<String>,
    read: fn(&str) -> Option<T>,
}

impl Call<()> {
    /// Does nothing, and so shows that the sandbox can be reached.
    pub fn ping() -> Self {
        Self::new("true", &[])
    }

    pub(crate) fn new(script: &str, arguments: &[&str]) -> Self {
        let argv = ["/bin/sh", "-c", script, "kubectl-lizard"].into_iter().chain(arguments.iter().copied());
        Self { argv: argv.map(str::to_owned).collect(), read: |_| Some(()) }
    }

    pub(crate) fn answered_by<T>(self, read: fn(&str) -> Option<T>) -> Call<T> {
        Call { argv: self.argv, read }
    }
}

impl<T> Call<T> {
    /// The program to run, and its arguments.
    pub fn argv(&self) -> &[String] {
        &self.argv
    }

    /// The answer, from the last line of the script's standard output. That is empty if it printed nothing.
    pub fn read(&self, last_line: &str) -> Result<T, Unreadable> {
        (self.read)(last_line).ok_or(Unreadable)
    }
}

/// A condition as the scripts take it.
pub(crate) fn flag(is_set: bool) -> &'static str {
    if is_set { "yes" } else { "" }
}
