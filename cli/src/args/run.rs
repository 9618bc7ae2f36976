//! The flags of `run`.

use std::{ffi::OsStr, path::PathBuf};

use clap::{
    Arg, Args, Command, ValueEnum,
    builder::{PossibleValue, TypedValueParser},
};
use lizard_crds::{Egress, Lifetime, Network, Output};

use super::values::{Format, Input, job_output, object_name, remote_path};

#[derive(Args)]
pub struct Run {
    /// Default: a new one
    #[arg(value_parser = object_name)]
    pub name: Option<String>,
    /// A SandboxTemplate to copy. The other flags win over it
    #[arg(long, value_name = "TEMPLATE", value_parser = object_name)]
    pub from: Option<String>,
    /// The image to boot, such as base or interpreter
    #[arg(long)]
    pub template: Option<String>,
    /// A SandboxSnapshot to start from, which also decides the size
    #[arg(long, value_parser = object_name, conflicts_with_all = ["template", "size"])]
    pub snapshot: Option<String>,
    /// nano, mini, small, medium, large or big
    #[arg(long)]
    pub size: Option<String>,
    /// How long it may run, such as 30m, or unlimited
    #[arg(long, value_name = "DURATION")]
    pub lifetime: Option<Lifetime>,
    /// How long it may go unused before it sleeps, such as 10m. Any command that goes into it wakes it
    #[arg(long, value_name = "DURATION")]
    pub idle_timeout: Option<Lifetime>,
    /// A label for the Sandbox. It can be repeated
    #[arg(short, long, alias = "labels", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    pub label: Vec<(String, String)>,
    /// What it may reach: open, none, or hosts such as api.example.com,*.example.org
    #[arg(long, value_name = "EGRESS", value_parser = network)]
    pub network: Option<Network>,
    /// A variable. It can be repeated, and is readable by whoever may read the Sandbox
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// A file of variables, which are as readable as those of --env. It can be repeated, and --env wins
    #[arg(long, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
    /// A file or a folder to put there before the command starts. It can be repeated
    #[arg(long, value_name = "LOCAL:REMOTE", value_parser = local_file)]
    pub file: Vec<LocalFile>,
    /// A Volume to mount at /workspace
    #[arg(long, value_parser = object_name)]
    pub volume: Option<String>,
    /// Start a desktop, whose URL `url --desktop` prints
    #[arg(long)]
    pub desktop: bool,
    /// Delete the Sandbox afterwards, on Ctrl-C too. With no command, open a terminal
    #[arg(long)]
    pub rm: bool,
    #[command(flatten)]
    pub input: Input,
    /// Create nothing. `server` also has the API server check the manifest
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    #[arg(conflicts_with_all = ["stdin", "tty"])]
    pub dry_run: Option<DryRun>,
    /// NAME=PATH saves a file or a folder when the command ends, NAME?=PATH one that may be missing. It can be repeated.
    /// json or yaml prints the manifest of a dry run, or the Sandbox if there is no command
    #[arg(short, long, value_name = "NAME=PATH|FORMAT", value_parser = RunOutputParser, hide_possible_values = true)]
    output: Vec<RunOutput>,
    /// Download the job's outputs and its log into this folder when it has ended
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["rm", "stdin", "dry_run"])]
    pub output_dir: Option<PathBuf>,
    /// A program and its arguments. With none, the sandbox is left running
    #[arg(last = true)]
    pub command: Vec<String>,
}

impl Run {
    /// Whether the command is run as `exec` runs it, and so is no part of the Sandbox.
    pub fn is_attached(&self) -> bool {
        self.dry_run.is_none() && (self.rm || self.input.stdin)
    }

    pub fn format(&self) -> Option<Format> {
        self.output
            .iter()
            .rev()
            .find_map(|value| if let RunOutput::Print(format) = value { Some(*format) } else { None })
    }

    pub fn outputs(&self) -> Vec<Output> {
        self.output
            .iter()
            .filter_map(|value| if let RunOutput::Save(output) = value { Some(output.clone()) } else { None })
            .collect()
    }
}

/// `--output` names a format everywhere in kubectl, and a job's result everywhere else.
#[derive(Clone)]
enum RunOutput {
    Print(Format),
    Save(Output),
}

/// A type of its own, so that completion still offers the formats.
#[derive(Clone)]
struct RunOutputParser;

impl TypedValueParser for RunOutputParser {
    type Value = RunOutput;

    fn parse_ref(&self, command: &Command, flag: Option<&Arg>, value: &OsStr) -> Result<RunOutput, clap::Error> {
        run_output.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Format::value_variants().iter().filter_map(Format::to_possible_value)))
    }
}

fn run_output(text: &str) -> Result<RunOutput, &'static str> {
    if text.contains('=') {
        return job_output(text).map(RunOutput::Save);
    }
    Format::from_str(text, false).map(RunOutput::Print).or(Err("write json, yaml, or NAME=PATH for a file to save"))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    Client,
    Server,
}

#[derive(Clone)]
pub struct LocalFile {
    pub local: PathBuf,
    /// The absolute path that it is to have in the sandbox.
    pub remote: String,
}

pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub(super) fn network(text: &str) -> Result<Network, &'static str> {
    let mut allowed_hosts: Vec<String> = text.split(',').map(|host| host.trim().to_ascii_lowercase()).collect();
    allowed_hosts.sort();
    allowed_hosts.dedup();
    match allowed_hosts.as_slice() {
        [word] if word == "open" => Ok(Network { egress: Egress::Open, allowed_hosts: Vec::new() }),
        [word] if word == "none" => Ok(Network { egress: Egress::None, allowed_hosts: Vec::new() }),
        // A word without a dot is a mistyped mode far more often than a host.
        hosts if hosts.iter().all(|host| host.contains('.')) => {
            Ok(Network { egress: Egress::AllowList, allowed_hosts })
        }
        _ => Err("write open, none, or the hosts to allow, such as api.example.com,*.example.org"),
    }
}

pub(super) fn local_file(text: &str) -> Result<LocalFile, &'static str> {
    let paths = text.rsplit_once(':').filter(|(local, remote)| !local.is_empty() && !remote.is_empty());
    let (local, remote) = paths.ok_or("write LOCAL:REMOTE, such as main.py:/app/main.py")?;
    let mut remote = remote_path(remote);
    if remote.ends_with('/') {
        remote += local.trim_end_matches('/').rsplit('/').next().filter(|name| *name != "..").unwrap_or_default();
    }
    Ok(LocalFile { local: local.into(), remote })
}
