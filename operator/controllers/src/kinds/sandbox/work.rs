//! Checks a Sandbox's `files`, `setup` and `command`, and makes of them the work to upload.

use lizard_client::EnvValue;
use lizard_crds::{Reason, SandboxSpec};
use lizard_guest::{File, Work, restoring_variables};
use secrecy::ExposeSecret;

use super::{Sources, env::LONGEST_STRING};
use crate::{
    kinds::common::Obstacle,
    object::{Cause, State},
};

/// With the most that variables may hold, this stays within the 2 MiB that Linux passes to a program.
const MOST_COMMAND_KIB: usize = 512;

/// The work, or what the Sandbox waits for or stalls on.
pub fn work_of(spec: &SandboxSpec, sources: &Sources) -> Result<Work, Obstacle> {
    refuse_nul(spec)?;
    refuse_long_arguments(spec)?;
    sources.check_size(spec)?;
    let mut files = Vec::new();
    for file in &spec.files {
        let mode = file.octal_mode();
        files.extend(sources.content(file)?.map(|content| File { path: file.path.clone(), mode, content }));
    }

    let mut command = Vec::new();
    if !spec.command.is_empty() {
        let variables = sources.resolve(spec)?;
        let in_clear = variables.iter().map(|(name, value)| match value {
            EnvValue::Plain(text) => (name.as_str(), text.as_str()),
            EnvValue::Secret(secret) => (name.as_str(), secret.expose_secret()),
        });
        command = restoring_variables(in_clear, &spec.command);
    }
    Ok(Work::new(files, &spec.setup, command, spec.working_dir.as_deref().unwrap_or("/root")))
}

fn refuse_nul(spec: &SandboxSpec) -> Result<(), Obstacle> {
    let paths = spec.files.iter().map(|file| ("files", &file.path));
    let mut texts = paths
        .chain(spec.setup.iter().map(|line| ("setup", line)))
        .chain(spec.command.iter().map(|argument| ("command", argument)))
        .chain(spec.outputs.iter().map(|output| ("outputs", &output.path)))
        .chain(spec.working_dir.iter().map(|path| ("workingDir", path)));
    let Some((field, _)) = texts.find(|(_, text)| text.contains('\0')) else { return Ok(()) };
    let message = format!("spec.{field} has a NUL character, which no path or argument can hold: remove it");
    Err((State::Stalled, Cause::new(Reason::InvalidSpec, message)))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_nul_is_refused_wherever_it_would_cut_a_string_short() {
        for spec in [
            json!({"files": [{"path": "/a\0"}]}),
            json!({"setup": ["a\0"]}),
            json!({"command": ["a", "\0"]}),
            json!({"outputs": [{"name": "a", "path": "/a\0"}]}),
            json!({"workingDir": "/\0"}),
        ] {
            let field = spec.as_object().unwrap().keys().next().unwrap().clone();
            let (_, cause) = work_of(&serde_json::from_value(spec).unwrap(), &Sources::default()).unwrap_err();
            assert!(cause.message.starts_with(&format!("spec.{field} has a NUL")), "{cause:?}");
        }
    }
}
