//! What the flags of `run` ask for: a Sandbox, and the files that do not fit into it.

use std::{
    fs,
    io::{IsTerminal, stdin},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use lizard_crds::{Desktop, Duration, EnvVar, File, Reference, Sandbox, SandboxSpec, Source};

use super::env_file;
use crate::{
    args::{LocalFile, Run, Usage},
    objects::random_word,
};

/// With JSON's escapes, this much text leaves room for the rest in a manifest of 256 KiB.
const MOST_INLINE_BYTES: u64 = 64 << 10;
/// A Sandbox takes 64 files, and a job needs one for itself.
const MOST_INLINE_FILES: usize = 63;

pub struct Request {
    pub sandbox: Sandbox,
    /// To be copied once the sandbox is up.
    pub copies: Vec<LocalFile>,
}

impl Request {
    /// Reads the files that the flags name, and refuses flags that do not go together.
    pub fn new(flags: &Run) -> Result<Self> {
        check(flags)?;
        let (files, copies) = sort_files(&flags.file)?;
        if let (Some(copy), Some(_)) = (copies.first(), flags.dry_run) {
            let why = "a manifest holds only text files, of 64 KiB in all: leave out --dry-run, or that --file";
            return Err(Usage(format!("{} does not fit, since {why}", copy.local.display())).into());
        }
        let snapshot = flags.snapshot.clone().map(|name| Reference { name });
        let spec = SandboxSpec {
            template: flags.template.clone(),
            source: snapshot.map(|snapshot| Box::new(Source { snapshot_ref: Some(snapshot), ..Source::default() })),
            size: flags.size.clone(),
            lifetime: flags.lifetime,
            idle_timeout: flags.idle_timeout,
            network: flags.network.clone(),
            env: variables(&flags.env_file, &flags.env)?,
            files,
            volume_ref: flags.volume.clone().map(|name| Reference { name }),
            command: if flags.is_attached() { Vec::new() } else { flags.command.clone() },
            outputs: flags.outputs(),
            desktop: flags.desktop.then(Desktop::default),
            // If the plugin is killed, the object still goes once its lifetime is over.
            ttl_after_finished: flags.rm.then_some(Duration::from_secs(0)),
            ..SandboxSpec::default()
        };
        let mut sandbox = Sandbox::new(&flags.name.clone().unwrap_or_else(|| format!("run-{}", random_word(6))), spec);
        sandbox.metadata.labels = (!flags.label.is_empty()).then(|| flags.label.iter().cloned().collect());
        Ok(Self { sandbox, copies })
    }
}

fn check(flags: &Run) -> Result<()> {
    let is_attached = flags.rm || flags.input.stdin;
    ensure!(
        flags.idle_timeout.is_none() || flags.command.is_empty() || is_attached,
        Usage(
            "a job never sleeps: leave out --idle-timeout, or leave out the command and run that with exec".to_owned()
        )
    );
    let outputs = flags.outputs();
    ensure!(
        outputs.is_empty() || (!is_attached && (!flags.command.is_empty() || flags.from.is_some())),
        Usage("only a job has outputs: write a command after --, and leave out --rm and -i".to_owned())
    );
    if let Some(twice) = outputs.iter().find(|one| outputs.iter().filter(|other| other.name == one.name).count() > 1) {
        return Err(Usage(format!("--output names {} twice", twice.name)).into());
    }
    if flags.dry_run.is_some() {
        return Ok(());
    }
    ensure!(
        flags.format().is_none() || (flags.command.is_empty() && !is_attached),
        Usage("standard output is the command's: add --dry-run to print the manifest".to_owned())
    );
    ensure!(
        !is_attached || !flags.command.is_empty() || stdin().is_terminal(),
        Usage(format!("{} needs a terminal to open, or a command after --", if flags.rm { "--rm" } else { "-i" }))
    );
    ensure!(
        !flags.input.tty || is_attached || !flags.command.is_empty(),
        Usage("-t alone opens no terminal: write -it".to_owned())
    );
    Ok(())
}

/// As in a shell, the last value of a variable counts.
pub fn variables(env_files: &[PathBuf], pairs: &[(String, String)]) -> Result<Vec<EnvVar>> {
    let from_files = env_files.iter().map(|path| env_file::read(path)).collect::<Result<Vec<_>>>()?;
    let mut variables: Vec<EnvVar> = Vec::new();
    for (name, value) in from_files.into_iter().flatten().chain(pairs.iter().cloned()) {
        variables.retain(|earlier| earlier.name != name);
        variables.push(EnvVar { name, value: Some(value), value_from: None });
        ensure!(variables.len() <= 256, "a sandbox takes at most 256 variables: pass the others with --file");
    }
    Ok(variables)
}

/// Small text files go into the spec, where they need no gateway and come back after a restart. The rest are copied.
pub fn sort_files(all: &[LocalFile]) -> Result<(Vec<File>, Vec<LocalFile>)> {
    let (mut files, mut copies, mut room) = (Vec::<File>::new(), Vec::new(), MOST_INLINE_BYTES);
    for (index, file) in all.iter().enumerate() {
        let LocalFile { local, remote } = file;
        ensure!(
            all[..index].iter().all(|earlier| earlier.remote != *remote),
            Usage(format!("--file names {remote} twice"))
        );
        let cannot = || format!("cannot read --file {}", local.display());
        let metadata = fs::metadata(local).with_context(cannot)?;
        ensure!(metadata.is_file() || metadata.is_dir(), "--file {} is neither a file nor a folder", local.display());
        let fits = metadata.is_file() && metadata.len() <= room && files.len() < MOST_INLINE_FILES;
        let text = if fits { String::from_utf8(fs::read(local).with_context(cannot)?).ok() } else { None };
        let is_plain =
            |text: &String| text.chars().all(|character| !character.is_control() || character.is_whitespace());
        match text.filter(is_plain) {
            Some(text) => {
                room = room.saturating_sub(text.len() as u64);
                let mode = Some(IntOrString::String(format!("{:04o}", metadata.permissions().mode() & 0o777)));
                files.push(File { path: remote.clone(), content: Some(text), value_from: None, mode });
            }
            None => copies.push(file.clone()),
        }
    }
    Ok((files, copies))
}
