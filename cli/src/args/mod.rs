//! The command line.

mod batch;
mod connection;
mod hint;
mod login;
mod run;
pub mod switches;
mod values;

use std::{ffi::OsString, fmt, path::PathBuf};

use clap::{ArgAction, Args, CommandFactory, Parser, Subcommand, ValueEnum};
use lizard_crds::Duration;

use self::values::{bookmark, extension, object_name, port_pair, sandbox_or_batch, selector};
pub use self::{
    batch::{Batch, NewBatch, Results, RowFormat},
    connection::Connection,
    hint::hint,
    run::{DryRun, LocalFile, Run},
    values::{BATCH_PREFIX, Bookmark, Format, Input, PortPair, SANDBOX_PREFIX, remote_path, sandbox_name},
};

/// A Lizard sandbox from the terminal, with your kubeconfig and no Lizard key.
#[derive(Parser)]
#[command(name = "kubectl-lizard", bin_name = "kubectl lizard", version, after_help = EXAMPLES)]
// As in kubectl, the last of a repeated flag wins, so that one can follow an alias that has it.
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
}

impl Cli {
    /// Reads this process's arguments, and exits if they are wrong.
    pub fn read() -> Self {
        let mut cli = Self::parse_from(switches::without_values(Self::command(), std::env::args_os()));
        cli.connection.namespace.take_if(|name| name.is_empty());
        hint::remember(&cli.connection);
        cli
    }
}

const EXAMPLES: &str = "\
Examples:
  kubectl lizard run --rm -- python3 -c 'print(2**100)'
  kubectl lizard run dev --lifetime 2h
  kubectl lizard cp ./src/. dev:/app
  kubectl lizard shell dev";

#[derive(Subcommand)]
pub enum Command {
    /// Start a sandbox, run a command in it, and exit with the command's code
    Run(Box<Run>),
    /// Run a command once for each item of a file, each time in a new sandbox
    Batch(Box<Batch>),
    /// Print how each item of a batch has ended, and download what it has saved
    Results(Results),
    /// Run a command in a sandbox, and exit with its code
    Exec(Exec),
    /// Go on with a command after the connection to it was given up
    Attach {
        #[arg(value_parser = sandbox_name)]
        name: String,
        /// Which command, and how much of its output you have. The message of the failure has it
        #[arg(value_parser = bookmark)]
        bookmark: Bookmark,
    },
    /// Open a terminal in a sandbox, and exit with its shell's code
    Shell {
        #[arg(value_parser = sandbox_name)]
        name: String,
    },
    /// Copy a file or a folder into or out of a sandbox
    ///
    /// Write the sandbox's side as NAME:PATH. A relative PATH starts at /root. If the destination is a folder that
    /// exists, or ends with a slash, the copy goes inside it. To copy what is in a folder, in a way that can be
    /// repeated, write the source with a slash and a dot, as in app/. for the folder app
    Cp { source: String, destination: String },
    /// Print the output of a sandbox's setup and command, or of a batch's items
    Logs(Logs),
    /// List, print or download what a finished job has saved
    Outputs(Outputs),
    /// Give a port of a sandbox a public URL
    Expose {
        #[command(flatten)]
        target: Target,
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        /// Give it a URL at the router, which never changes and wakes the sandbox. It asks for its token, unless it is
        /// public
        #[arg(long, value_name = "ACCESS", num_args = 0..=1, require_equals = true, default_missing_value = "token")]
        route: Option<Access>,
    },
    /// Serve a port of a sandbox on this machine, for HTTP and WebSockets, and keep the sandbox awake meanwhile
    PortForward {
        #[arg(value_parser = sandbox_name)]
        name: String,
        /// The sandbox's port, after the local one if that is another. With :PORT, the local one is any that is free
        #[arg(value_name = "[LOCAL:]PORT", value_parser = port_pair)]
        ports: PortPair,
    },
    /// Print or open the URL of an exposed port or of the desktop, with its token
    Url(Url),
    /// Add to a sandbox's lifetime
    #[command(allow_missing_positional = true)]
    Extend {
        #[command(flatten)]
        targets: Targets,
        /// How much, such as 30m
        #[arg(value_parser = extension)]
        duration: Duration,
    },
    /// Pause a sandbox. Its files stay, and its processes end
    Pause(Targets),
    /// Resume a paused sandbox
    Resume(Targets),
    /// Start a sandbox afresh, finished or not. Its disk is lost, and its volume stays
    Restart(Targets),
    /// Delete sandboxes with their disks, or batches with their sandboxes, and wait until they are gone. Their volumes stay
    Delete(Delete),
    /// Save a sandbox's disk as a SandboxSnapshot
    Snapshot {
        #[command(flatten)]
        target: Target,
        /// Its name. Default: the sandbox's, and the time
        #[arg(value_parser = object_name)]
        snapshot: Option<String>,
    },
    /// Show time left, cost and use against limits, or one sandbox or batch in detail
    Status(Status),
    /// Run a program that uses Lizard's or E2B's SDK, with your login in place of a key
    ///
    /// It serves both APIs and MCP on 127.0.0.1, and sets the variables that point the SDKs there. With no command it
    /// prints those variables, and serves until Ctrl-C. When it ends, it deletes the sandboxes that were made through
    /// it, unless they are named or paused.
    Proxy(Proxy),
    /// Serve sandboxes to an MCP client, on standard input and output
    ///
    /// When the client exits, this deletes the sandboxes that it made, unless they are named or paused.
    Mcp,
    /// Print a script that completes these commands
    ///
    /// Load the one for your shell, as in `source <(kubectl lizard completion bash)`, after kubectl's own. With no shell,
    /// it prints the script that kubectl's own completion looks for on PATH, as an executable kubectl_complete-lizard.
    Completion { shell: Option<Shell> },
}

/// Who may use a route.
#[derive(Clone, Copy, ValueEnum)]
pub enum Access {
    Token,
    Public,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// One sandbox, or all that have some labels.
#[derive(Args)]
pub struct Targets {
    #[arg(value_parser = sandbox_name, required_unless_present = "selector")]
    pub name: Option<String>,
    /// Every sandbox with these labels, such as team=a,tier!=prod
    #[arg(short = 'l', long, value_parser = selector, conflicts_with_all = ["name", "output"])]
    pub selector: Option<String>,
    /// Print the resulting object
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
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

#[derive(Args)]
pub struct Exec {
    #[arg(value_parser = sandbox_name)]
    pub name: String,
    #[command(flatten)]
    pub input: Input,
    /// A program and its arguments, run as root with no shell
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Proxy {
    /// The port to listen on. Default: a free one
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    /// A name that the program gives Lizard's SDK as `project`, which looks it up. It can be repeated
    #[arg(long, value_name = "NAME")]
    pub project: Vec<String>,
    /// A program on this machine, and its arguments
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Logs {
    #[arg(value_parser = sandbox_or_batch, required_unless_present = "selector")]
    pub name: Option<String>,
    /// Every sandbox with these labels, such as team=a,tier!=prod
    #[arg(short = 'l', long, value_parser = selector, conflicts_with = "name")]
    pub selector: Option<String>,
    /// Go on until they have ended
    #[arg(short, long)]
    pub follow: bool,
    /// Only the last lines of what there is so far. -1 is all
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..))]
    pub tail: Option<i32>,
    /// Begin each line with the sandbox's name
    #[arg(long)]
    pub prefix: bool,
    /// Of a batch, only the last try of the item with this index
    #[arg(long, conflicts_with = "selector")]
    pub index: Option<u32>,
}

#[derive(Args)]
pub struct Outputs {
    #[arg(value_parser = sandbox_name)]
    pub name: String,
    /// The output to print, or `output` for the log. With none, they are listed
    #[arg(value_name = "OUTPUT")]
    pub saved: Option<String>,
    /// Write them, or that one, into this folder
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Delete {
    #[arg(value_name = "NAME", value_parser = sandbox_or_batch, required_unless_present_any = ["selector", "all"])]
    pub names: Vec<String>,
    /// Every sandbox with these labels, such as team=a,tier!=prod
    #[arg(short = 'l', long, value_parser = selector, conflicts_with_all = ["names", "all"])]
    pub selector: Option<String>,
    /// Every sandbox and every batch of the namespace
    #[arg(long, conflicts_with = "names")]
    pub all: bool,
    /// Succeed if a sandbox is already gone
    #[arg(long)]
    pub ignore_not_found: bool,
    /// With false, return before they are gone at Lizard
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    pub wait: bool,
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
    #[arg(value_parser = sandbox_or_batch)]
    pub name: Option<String>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    pub all_namespaces: bool,
    /// Only the sandboxes with these labels, such as team=a,tier!=prod
    #[arg(short = 'l', long, value_parser = selector, conflicts_with = "name")]
    pub selector: Option<String>,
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
