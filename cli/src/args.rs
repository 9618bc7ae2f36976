//! The command line.

use std::{fmt, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use lizard_crds::{Duration, EnvVar, Lifetime, naming::is_object_name};

/// A Lizard sandbox from the terminal, with your kubeconfig and no Lizard key.
#[derive(Parser)]
#[command(name = "kubectl-lizard", bin_name = "kubectl lizard", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
}

const EXAMPLES: &str = "\
Examples:
  kubectl lizard run --rm -- python3 -c 'print(2**100)'
  kubectl lizard run dev --lifetime 2h
  kubectl lizard cp ./src dev:/app
  kubectl lizard shell dev";

#[derive(Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The namespace. Default: that of the context
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use. Default: KUBECONFIG, or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true)]
    pub user: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// A group to impersonate. It can be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "impersonate")]
    pub as_group: Vec<String>,
    /// Reach the gateway here, and not through the API server
    #[arg(long, global = true, env = "LIZARD_GATEWAY_URL", value_name = "URL")]
    pub gateway_url: Option<String>,
    /// Allow an http --gateway-url that is not on loopback, as when a mesh encrypts the network
    #[arg(long, global = true, env = "LIZARD_PLAIN_HTTP", value_parser = clap::builder::BoolishValueParser::new())]
    pub plain_http: bool,
    /// How long to wait for the operator. It does not limit a command in a sandbox
    #[arg(long, global = true, default_value = "15m", value_name = "DURATION", value_parser = wait_limit)]
    pub timeout: Option<Lifetime>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a sandbox, run a command in it, and exit with the command's code
    Run(Run),
    /// Run a command in a sandbox, and exit with its code
    Exec(Exec),
    /// Open a terminal in a sandbox
    Shell {
        #[arg(value_parser = sandbox_name)]
        name: String,
    },
    /// Copy a file or a folder into or out of a sandbox
    ///
    /// Write the sandbox's side as NAME:PATH. A relative PATH starts at /root. If the destination is a folder that
    /// exists, or ends with a slash, the copy goes inside it.
    Cp { source: String, destination: String },
    /// Print the output of a sandbox's setup and command
    Logs {
        #[arg(value_parser = sandbox_name)]
        name: String,
        /// Go on until they have ended
        #[arg(short, long)]
        follow: bool,
        /// Only the last lines of what there is so far
        #[arg(long, value_name = "LINES")]
        tail: Option<usize>,
    },
    /// Give a port of a sandbox a public URL
    Expose {
        #[command(flatten)]
        target: Target,
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
    },
    /// Print or open the URL of an exposed port or of the desktop, with its token
    Url(Url),
    /// Add to a sandbox's lifetime
    Extend {
        #[command(flatten)]
        target: Target,
        /// How much, such as 30m
        #[arg(value_parser = extension)]
        duration: Duration,
    },
    /// Pause a sandbox. Its files stay, and its processes end
    Pause(Target),
    /// Resume a paused sandbox
    Resume(Target),
    /// Start a sandbox afresh, finished or not. Its disk is lost, and its volume stays
    Restart(Target),
    /// Save a sandbox's disk as a SandboxSnapshot
    Snapshot {
        #[command(flatten)]
        target: Target,
        /// Its name. Default: the sandbox's, and the time
        #[arg(value_parser = object_name)]
        snapshot: Option<String>,
    },
    /// Show time left, cost and use against limits, or one sandbox in detail
    Status(Status),
    /// Print the script with which kubectl completes these commands
    ///
    /// Save it on PATH as an executable named kubectl_complete-lizard. It works wherever kubectl's own completion does.
    Completion,
}

/// A sandbox, and how to print the result.
#[derive(Args)]
pub struct Target {
    #[arg(value_parser = sandbox_name)]
    pub name: String,
    /// Print the resulting object
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Args)]
pub struct Run {
    /// Default: a new one
    #[arg(value_parser = object_name)]
    pub name: Option<String>,
    /// The image to boot, such as base or interpreter
    #[arg(long)]
    pub template: Option<String>,
    /// nano, mini, small, medium, large or big
    #[arg(long)]
    pub size: Option<String>,
    /// How long it may run, such as 30m, or unlimited
    #[arg(long, value_name = "DURATION")]
    pub lifetime: Option<Lifetime>,
    /// A variable. It can be repeated, and is readable by whoever may read the Sandbox
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = variable)]
    pub env: Vec<EnvVar>,
    /// A Volume to mount at /workspace
    #[arg(long, value_parser = object_name)]
    pub volume: Option<String>,
    /// Start a desktop, whose URL `url --desktop` prints
    #[arg(long)]
    pub desktop: bool,
    /// Delete the Sandbox afterwards, on Ctrl-C too. With no command, open a terminal
    #[arg(long)]
    pub rm: bool,
    /// Pass standard input on to the command
    #[arg(short = 'i', long, requires_all = ["rm", "command"], conflicts_with = "dry_run")]
    pub stdin: bool,
    /// Create nothing. `server` also has the API server check the manifest
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// Print the manifest of a dry run, or the Sandbox if there is no command
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// A program and its arguments. With none, the sandbox is left running
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    Client,
    Server,
}

#[derive(Args)]
pub struct Exec {
    #[arg(value_parser = sandbox_name)]
    pub name: String,
    /// Pass standard input on to the command
    #[arg(short = 'i', long)]
    pub stdin: bool,
    /// Refused with the remedy, since it is kubectl's.
    #[arg(short, long, hide = true)]
    pub tty: bool,
    /// A program and its arguments, run as root with no shell
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Url {
    #[arg(value_parser = sandbox_name)]
    pub name: String,
    /// Default: its only exposed port, or else its desktop
    #[arg(conflicts_with_all = ["desktop", "view_only"])]
    pub port: Option<u16>,
    /// The desktop's URL
    #[arg(long)]
    pub desktop: bool,
    /// The desktop's URL for watching only
    #[arg(long)]
    pub view_only: bool,
    /// Open it with BROWSER, or the system's browser, and do not print it
    #[arg(long, conflicts_with = "output")]
    pub open: bool,
    /// Print it as an object
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Args)]
pub struct Status {
    #[arg(value_parser = sandbox_name)]
    pub name: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    pub all_namespaces: bool,
    /// Print it as an object
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

/// Wrong usage that the parser cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// One of our commands as a message suggests it, ready to be pasted.
pub fn hint(words: &str, namespace: Option<&str>) -> String {
    format!("kubectl lizard {}{}", words.trim_end(), namespace.map(|name| format!(" -n {name}")).unwrap_or_default())
}

fn wait_limit(text: &str) -> Result<Lifetime, &'static str> {
    text.parse().map_err(|_| "write how long to wait: at least 1s, such as 90s or 1h30m, or unlimited")
}

fn extension(text: &str) -> Result<Duration, &'static str> {
    let more = text.parse().ok().filter(|more| *more > Duration::from_secs(0));
    more.ok_or("write how much to add: at least 1s, such as 30m or 1h30m")
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.len() <= 253 && is_object_name(text) && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    is_name.then(|| text.to_owned()).ok_or("write a name of up to 253 lower-case letters, digits, '-' and '.'")
}

/// Also as kubectl writes it, such as `lsb/web`.
pub fn sandbox_name(text: &str) -> Result<String, &'static str> {
    let kinds = ["lsb/", "sandbox/", "sandboxes/", "sandbox.sandbox.lizard.build/"];
    object_name(kinds.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

fn variable(text: &str) -> Result<EnvVar, &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write KEY=VALUE")?;
    Ok(EnvVar { name: name.to_owned(), value: Some(value.to_owned()), value_from: None })
}
