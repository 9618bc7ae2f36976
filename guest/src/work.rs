//! A Sandbox's `files`, `setup` and `command`, as what is uploaded. Users' text enters the script only through `quote`.

use std::{borrow::Cow, fmt};

use crate::{ScriptDefect, Upload, WorkStep, call::flag, line_endings::with_lf, names, scripts};

/// Variables that a shell sets for itself, whatever it was given.
const SHELLS_OWN: [&str; 6] = ["IFS", "OPTIND", "PPID", "PS1", "PS2", "PS4"];

/// It may hold secrets, so it does not print.
#[derive(Clone)]
pub struct Work {
    files: Vec<File>,
    /// Each later step, and its program and arguments.
    programs: Vec<(WorkStep, Vec<String>)>,
    working_dir: String,
    keeps_log: bool,
}

/// A file to put in place before any other step.
#[derive(Clone)]
pub struct File {
    /// Where it goes.
    pub path: String,
    /// Its permissions, in octal.
    pub mode: String,
    /// What it holds.
    pub content: Vec<u8>,
}

impl Work {
    /// `setup` is lines for the shell. `command` is a program and its arguments, or empty if there is none.
    pub fn new(files: Vec<File>, setup: &[String], command: Vec<String>, working_dir: &str) -> Self {
        let shell = |line: &String| ["/bin/sh", "-e", "-c", "--", &with_lf(line)].map(str::to_owned).to_vec();
        let mut programs: Vec<_> = (0..=u8::MAX).map(WorkStep::Setup).zip(setup.iter().map(shell)).collect();
        if !command.is_empty() {
            programs.push((WorkStep::Command, command));
        }
        Self { files, programs, working_dir: working_dir.to_owned(), keeps_log: false }
    }

    /// The same work, whose logs are kept whole however long they grow, or else rotated.
    #[must_use]
    pub fn keeping_log(self, keeps_log: bool) -> Self {
        Self { keeps_log, ..self }
    }

    /// Each path and its content. The script is the last, so that it never names a file that is not there.
    pub fn uploads(&self, upload: &Upload) -> Vec<(String, Cow<'_, [u8]>)> {
        let folder = upload.path();
        let staged = self.files.iter().enumerate().map(|(index, file)| (format!("{folder}/{index}"), &file.content));
        let script = (format!("{folder}/{}", names::WORK), self.script(folder).into_bytes().into());
        staged.map(|(path, content)| (path, content.into())).chain([script]).collect()
    }

    /// The steps that the guest is to run.
    pub fn steps(&self) -> Vec<WorkStep> {
        [WorkStep::Files].into_iter().chain(self.programs.iter().map(|(step, _)| *step)).collect()
    }

    fn script(&self, folder: &str) -> String {
        let installs = self.files.iter().enumerate().map(|(index, file)| {
            format!("lz_install {} && ", words([&format!("{folder}/{index}"), &file.path, &file.mode]))
        });
        let programs =
            self.programs.iter().map(|(step, argv)| format!("{}) lz_start {} ;;\n", step.in_guest(), words(argv)));
        let defects = self.files.iter().filter_map(|file| ScriptDefect::of(&file.path, &file.content));
        let explanations = defects.map(|defect| {
            let line = quote(&format!("lizard-operator: {}", defect.message));
            format!("case $1 in {}) printf '%s\\n' {line} ;; esac\n", defect.exit_codes())
        });
        let steps: Vec<String> = self.steps().into_iter().map(WorkStep::in_guest).collect();
        format!(
            "lz_keeps_log={}\nlz_steps={}\nlz_working_dir={}\nlz_perform() {{\ncase $1 in\nfiles) {}true ;;\n{}esac\n}}\n\
             lz_explain() {{\n{}true\n}}\n{}",
            flag(self.keeps_log),
            quote(&steps.join(" ")),
            quote(&self.working_dir),
            installs.collect::<String>(),
            programs.collect::<String>(),
            explanations.collect::<String>(),
            *scripts::STEP_RUNNER,
        )
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Work").field(&self.steps()).finish()
    }
}

/// `command`, behind whatever gives it back those of `variables` that the runner's shell drops or resets.
pub fn restoring_variables<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>, command: &[String]) -> Vec<String> {
    let lost = variables.filter(|(name, _)| !survives_a_shell(name));
    let assignments: Vec<String> = lost.map(|(name, value)| format!("{name}={value}")).collect();
    if assignments.is_empty() {
        return command.to_vec();
    }
    let mut argv = vec!["/usr/bin/env".to_owned(), "--".to_owned()];
    argv.extend(assignments);
    // `env` would take such a program for one more variable.
    if command.first().is_some_and(|program| program.contains('=')) {
        argv.extend(["nice", "-n", "0"].map(str::to_owned));
    }
    argv.extend_from_slice(command);
    argv
}

fn survives_a_shell(name: &str) -> bool {
    is_shell_name(name) && !name.starts_with("lz_") && !SHELLS_OWN.contains(&name)
}

/// Whether a shell can have a variable of this name. It may drop any other from the environment.
pub fn is_shell_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit())
}

/// Between single quotes a POSIX shell gives no character a meaning, but the quote that ends them.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(crate) fn words<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    texts.into_iter().map(|text| quote(text)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn any_text_reaches_a_program_as_it_was_written() {
        let pieces =
            ["'", "\"", "\\", " ", "\n", "\t", "$(id)", "`id`", "$HOME", "*", "~", ";", "#", "é", "😀", "-", "a"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let texts: Vec<String> = (0..500).map(|_| text()).collect();

        let printed = Command::new("sh").args(["-c", &format!(r"printf '%s\0' {}", words(&texts))]).output().unwrap();
        assert_eq!(String::from_utf8(printed.stdout).unwrap().split_terminator('\0').collect::<Vec<_>>(), texts);
    }
}
