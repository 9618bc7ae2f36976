//! The flags of `batch` and `results`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum, value_parser};
use lizard_crds::{Duration, Lifetime, Network, Output};

use super::{
    run::{LocalFile, local_file, network, pair},
    values::{batch_name, job_output, object_name},
};

#[derive(Args)]
#[command(group(ArgGroup::new("source").args(["items", "count"])))]
pub struct Batch {
    /// Default: a new one. With nothing else, follow the batch of this name
    #[arg(value_parser = batch_name, required_unless_present = "source")]
    pub name: Option<String>,
    /// The items, as JSON Lines or CSV, or - for standard input. Each is /lizard/item.json in its sandbox
    #[arg(long, value_name = "FILE")]
    pub items: Option<PathBuf>,
    /// In place of --items: so many items, which differ only in LIZARD_ITEM_INDEX
    #[arg(long, value_parser = value_parser!(i32).range(1..=100_000))]
    pub count: Option<i32>,
    /// How many items may run at once. Default: 10
    #[arg(long, value_parser = value_parser!(i32).range(1..=5_000))]
    pub parallelism: Option<i32>,
    /// Run the items of a finished batch again that have not succeeded
    #[arg(long, conflicts_with = "source")]
    pub retry_failed: bool,
    /// Return once the batch has started
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub new: NewBatch,
}

/// What only a new batch can be given.
#[derive(Args)]
#[group(requires = "source")]
pub struct NewBatch {
    /// How many further tries an item gets after it has failed. Default: 0
    #[arg(long, value_parser = value_parser!(i32).range(0..=20))]
    pub retries: Option<i32>,
    /// Start no further item once more than this many have failed
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(0..=100_000))]
    pub max_failed: Option<i32>,
    /// Delete the batch and its Sandboxes so long after it has finished, such as 7d
    #[arg(long, value_name = "DURATION")]
    pub ttl: Option<Duration>,
    /// A SandboxTemplate to copy. The other flags win over it
    #[arg(long, value_name = "TEMPLATE", value_parser = object_name)]
    pub from: Option<String>,
    /// A file or a folder to save from each item. NAME?=PATH may be missing. It can be repeated
    #[arg(long, value_name = "NAME=PATH", value_parser = job_output)]
    pub output: Vec<Output>,
    /// Save results below this s3:// URL, which more than 1,000 items need
    #[arg(long, value_name = "URL", requires = "output_store_secret")]
    pub output_store: Option<String>,
    /// The Secret with that store's keys
    #[arg(long, value_name = "SECRET", value_parser = object_name, requires = "output_store")]
    pub output_store_secret: Option<String>,
    /// The image to boot, such as base or interpreter
    #[arg(long)]
    pub template: Option<String>,
    /// A SandboxSnapshot to start from, which also decides the size
    #[arg(long, value_parser = object_name, conflicts_with_all = ["template", "size"])]
    pub snapshot: Option<String>,
    /// nano, mini, small, medium, large or big
    #[arg(long)]
    pub size: Option<String>,
    /// How long each try may run, such as 30m
    #[arg(long, value_name = "DURATION")]
    pub lifetime: Option<Lifetime>,
    /// A label for the batch and its Sandboxes. It can be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    pub label: Vec<(String, String)>,
    /// What each may reach: open, none, or hosts such as api.example.com,*.example.org
    #[arg(long, value_name = "EGRESS", value_parser = network)]
    pub network: Option<Network>,
    /// A variable. It can be repeated, and is readable by whoever may read the batch
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// A file of variables, which are as readable as those of --env. It can be repeated, and --env wins
    #[arg(long, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
    /// A text file to put into each sandbox. It can be repeated, for 64 KiB in all
    #[arg(long, value_name = "LOCAL:REMOTE", value_parser = local_file)]
    pub file: Vec<LocalFile>,
    /// A program and its arguments, run once for each item. Default: the template's
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Results {
    #[arg(value_parser = batch_name)]
    pub name: String,
    /// Download each item's log and outputs into a folder of its own below this one
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
    /// Print a row for each item, with its small outputs. Default: a table
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<RowFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RowFormat {
    Csv,
    Jsonl,
}
