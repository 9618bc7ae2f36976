//! A Sandbox's `files`, `setup` and `command`, as what is uploaded. Users' text enters the script only through `quote`.

use std::{borrow::Cow, fmt};

use lizard_client::EnvValue;
use lizard_crds::{Reason, SandboxSpec};
use secrecy::ExposeSecret;

use super::WorkStep;
use crate::{
    runner::{Cause, State},
    sandbox::{Obstacle, Sources, env::LONGEST_STRING},
};

const RUNNER: &str = include_str!("runner.sh");
/// With the most that variables may hold, this stays within the 2 MiB that Linux passes to a program.
const MOST_COMMAND_KIB: usize = 512;
/// Variables that a shell sets for itself, whatever it was given.
const SHELLS_OWN: [&str; 6] = ["IFS", "OPTIND", "PPID", "PS1", "PS2", "PS4"];

/// It may hold secrets, so it does not print.
#[derive(Clone)]
pub struct Work {
    files: Vec<File>,
    /// Each later step, and its program and arguments.
    programs: Vec<(WorkStep, Vec<String>)>,
    working_dir: String,
}

#[derive(Clone)]
struct File {
    path: String,
    mode: String,
    content: Vec<u8>,
}

impl Work {
    /// The work, or what the Sandbox waits for or stalls on.
    pub fn of(spec: &SandboxSpec, sources: &Sources) -> Result<Self, Obstacle> {
        refuse_nul(spec)?;
        refuse_long_arguments(spec)?;
        sources.check_size(spec)?;
        let mut files = Vec::new();
        for file in &spec.files {
            let is_secret = file.value_from.as_ref().is_some_and(|from| from.secret_key_ref.is_some());
            let mode = file.mode.as_deref().unwrap_or(if is_secret { "0600" } else { "0644" }).to_owned();
            files.extend(sources.content(file)?.map(|content| File { path: file.path.clone(), mode, content }));
        }

        let shell = |line: &String| ["/bin/sh", "-e", "-c", "--", line].map(str::to_owned).to_vec();
        let mut programs: Vec<_> = (0..=u8::MAX).map(WorkStep::Setup).zip(spec.setup.iter().map(shell)).collect();
        if !spec.command.is_empty() {
            programs.push((WorkStep::Command, [restored_variables(spec, sources)?, spec.command.clone()].concat()));
        }
        Ok(Self { files, programs, working_dir: spec.working_dir.as_deref().unwrap_or("/root").to_owned() })
    }

    /// Each path and its content. The script is the last, so that it never names a file that is not there.
    pub(super) fn uploads<'a>(&'a self, folder: &str) -> Vec<(String, Cow<'a, [u8]>)> {
        let staged = self.files.iter().enumerate().map(|(index, file)| (format!("{folder}/{index}"), &file.content));
        let script = (format!("{folder}/work"), self.script(folder).into_bytes().into());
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
            self.programs.iter().map(|(step, argv)| format!("{}) lz_exec {} ;;\n", step.in_guest(), words(argv)));
        let steps: Vec<String> = self.steps().into_iter().map(WorkStep::in_guest).collect();
        format!(
            "lz_steps={}\nlz_working_dir={}\nlz_perform() {{\ncase $1 in\nfiles) {}true ;;\n{}esac\n}}\n{RUNNER}",
            quote(&steps.join(" ")),
            quote(&self.working_dir),
            installs.collect::<String>(),
            programs.collect::<String>(),
        )
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Work").field(&self.steps()).finish()
    }
}

/// What to put before the command so that it gets the variables which the runner's shell drops or resets.
fn restored_variables(spec: &SandboxSpec, sources: &Sources) -> Result<Vec<String>, Obstacle> {
    let survives = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !name.starts_with(|first: char| first.is_ascii_digit())
            && !name.starts_with("lz_")
            && !SHELLS_OWN.contains(&name)
    };
    let lost = sources.resolve(spec)?.into_iter().filter(|(name, _)| !survives(name));
    let mut prefix = vec!["/usr/bin/env".to_owned(), "--".to_owned()];
    prefix.extend(lost.map(|(name, value)| match value {
        EnvValue::Plain(text) => format!("{name}={text}"),
        EnvValue::Secret(secret) => format!("{name}={}", secret.expose_secret()),
    }));
    if prefix.len() == 2 {
        return Ok(Vec::new());
    }
    // `env` would take such a program for one more variable.
    if spec.command.first().is_some_and(|program| program.contains('=')) {
        prefix.extend(["nice", "-n", "0"].map(str::to_owned));
    }
    Ok(prefix)
}

fn refuse_nul(spec: &SandboxSpec) -> Result<(), Obstacle> {
    let paths = spec.files.iter().map(|file| ("files", &file.path));
    let mut texts = paths
        .chain(spec.setup.iter().map(|line| ("setup", line)))
        .chain(spec.command.iter().map(|argument| ("command", argument)))
        .chain(spec.working_dir.iter().map(|path| ("workingDir", path)));
    texts.find(|(_, text)| text.contains('\0')).map_or(Ok(()), |(field, _)| {
        let message = format!("spec.{field} has a NUL character, which no path or argument can hold: remove it");
        Err((State::Stalled, Cause::new(Reason::InvalidSpec, message)))
    })
}

fn refuse_long_arguments(spec: &SandboxSpec) -> Result<(), Obstacle> {
    let stall = |message: String| Err((State::Stalled, Cause::new(Reason::InvalidSpec, message)));
    for (field, texts) in [("setup", &spec.setup), ("command", &spec.command)] {
        if let Some(index) = texts.iter().position(|text| text.len() >= LONGEST_STRING) {
            return stall(format!("spec.{field}[{index}] is over Linux's limit of 128 KiB: put it into files"));
        }
    }
    if spec.command.iter().map(String::len).sum::<usize>() > MOST_COMMAND_KIB << 10 {
        return stall(format!("spec.command is over {MOST_COMMAND_KIB} KiB in all: put its data into files"));
    }
    Ok(())
}

/// Between single quotes a POSIX shell gives no character a meaning, but the quote that ends them.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn words<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    texts.into_iter().map(|text| quote(text)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use serde_json::json;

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

    #[test]
    fn a_nul_is_refused_wherever_it_would_cut_a_string_short() {
        for spec in [
            json!({"files": [{"path": "/a\0"}]}),
            json!({"setup": ["a\0"]}),
            json!({"command": ["a", "\0"]}),
            json!({"workingDir": "/\0"}),
        ] {
            let field = spec.as_object().unwrap().keys().next().unwrap().clone();
            let (_, cause) = Work::of(&serde_json::from_value(spec).unwrap(), &Sources::default()).unwrap_err();
            assert!(cause.message.starts_with(&format!("spec.{field} has a NUL")), "{cause:?}");
        }
    }
}
