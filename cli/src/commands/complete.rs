//! Completion, in the form that kubectl asks of a plugin: a candidate on each line, and then a directive.

use std::time::Duration;

use anyhow::Result;
use clap::{Arg, CommandFactory, FromArgMatches};
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use lizard_crds::{Sandbox, SandboxSnapshot, Volume};

use crate::{
    args::{Cli, Connection, Shell, switches},
    cluster::Cluster,
    exit::Code,
    output::Stream,
};

const LONGEST_SEARCH: Duration = Duration::from_secs(3);
/// The directives: offer files too, offer none, or offer none and put no space after the word.
const FILES: u8 = 0;
const NO_FILES: u8 = 4;
const NO_SPACE: u8 = 6;

/// The script for a shell, or else the one that kubectl runs.
pub fn script(shell: Option<Shell>) -> &'static str {
    match shell {
        Some(Shell::Bash) => include_str!("../../completion/bash.sh"),
        Some(Shell::Zsh) => include_str!("../../completion/zsh.zsh"),
        Some(Shell::Fish) => include_str!("../../completion/fish.fish"),
        None => include_str!("../../kubectl_complete-lizard"),
    }
}

/// `typed` is the words after `kubectl lizard`. The last is the one to complete, and may be empty.
pub async fn complete(typed: &[String]) -> Code {
    let (word, before) = typed.split_last().map_or(("", typed), |(word, before)| (word.as_str(), before));
    let before = switches::without_values(Cli::command(), before.iter().map(Into::into));
    let mut before: Vec<_> = before.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let word = match word.split_once('=').filter(|(flag, _)| flag.starts_with('-')) {
        Some((flag, value)) => {
            before.push(flag.to_owned());
            value
        }
        None => word,
    };
    let found = tokio::time::timeout(LONGEST_SEARCH, candidates(&before, word)).await;
    let (candidates, directive) = found.ok().and_then(Result::ok).unwrap_or((Vec::new(), NO_FILES));
    let lines: String = candidates
        .into_iter()
        .filter(|candidate| candidate.starts_with(word))
        .map(|candidate| candidate + "\n")
        .collect();
    Stream::Out.write(format!("{lines}:{directive}\n").into()).await.map_or(crate::exit::FAILURE, |()| 0)
}

async fn candidates(before: &[String], word: &str) -> Result<(Vec<String>, u8)> {
    let mut root = Cli::command();
    root.build();
    let (mut command, mut pending, mut position, mut connection) = (&root, None, 0, Vec::new());
    for typed in before {
        if let Some(flag) = pending.take() {
            connection.extend(
                Arg::is_global_set(flag).then(|| format!("--{}={typed}", Arg::get_long(flag).unwrap_or_default())),
            );
        } else if typed == "--" {
            return Ok((Vec::new(), NO_FILES));
        } else if let Some((flag, has_value)) =
            command.get_arguments().find_map(|argument| Some((argument, names(argument, typed)?)))
        {
            pending = Some(flag)
                .filter(|flag| !has_value && flag.get_action().takes_values() && !flag.is_require_equals_set());
            connection.extend((pending.is_none() && flag.is_global_set()).then(|| typed.clone()));
        } else if let Some(subcommand) = command.find_subcommand(typed) {
            command = subcommand;
        } else {
            position += 1;
        }
    }

    let described = |name: String, help: Option<&clap::builder::StyledStr>| {
        format!("{name}\t{}", help.cloned().unwrap_or_default())
    };
    if pending.is_none() && word.starts_with('-') {
        let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
        return Ok((
            flags.filter_map(|flag| Some(described(format!("--{}", flag.get_long()?), flag.get_help()))).collect(),
            NO_FILES,
        ));
    }
    let repeated = || command.get_positionals().find(|argument| argument.get_id() == "names");
    let Some(argument) = pending.or_else(|| command.get_positionals().nth(position)).or_else(repeated) else {
        return Ok((
            command
                .get_subcommands()
                .map(|command| described(command.get_name().to_owned(), command.get_about()))
                .collect(),
            NO_FILES,
        ));
    };
    let parser =
        <Connection as clap::Args>::augment_args(clap::Command::new("").no_binary_name(true)).args_override_self(true);
    let connection = Connection::from_arg_matches(&parser.try_get_matches_from(connection)?)?;
    values(command.get_name(), argument, word, &connection).await
}

/// Whether `typed` is this flag, and if so whether it has the value too.
fn names(flag: &Arg, typed: &str) -> Option<bool> {
    let long = flag.get_long().and_then(|long| typed.strip_prefix("--")?.strip_prefix(long));
    let short = || typed.strip_prefix('-')?.strip_prefix(flag.get_short()?);
    long.filter(|rest| rest.is_empty() || rest.starts_with('=')).or_else(short).map(|rest| !rest.is_empty())
}

async fn values(command: &str, argument: &Arg, word: &str, connection: &Connection) -> Result<(Vec<String>, u8)> {
    let cluster = async || Cluster::connect(connection, "lizard-view").await;
    let sandboxes = async || anyhow::Ok(names_of(cluster().await?.list::<Sandbox>(false).await?));
    let kubeconfig = || lizard_kubeconfig::Kubeconfig::read(&connection.kubeconfig.clone().unwrap_or_default());
    let values = match argument.get_id().as_str() {
        "name" if matches!(command, "batch" | "results") => names_of(cluster().await?.batches("", false).await?),
        "name" | "names" if matches!(command, "status" | "logs" | "delete") => {
            [sandboxes().await?, names_of(cluster().await?.batches("", false).await?)].concat()
        }
        "name" | "names" if command != "run" => sandboxes().await?,
        "source" | "destination" => {
            let mut found = sandboxes().await.unwrap_or_default();
            found.retain(|name| !word.is_empty() && name.starts_with(word));
            let directive = if found.is_empty() { FILES } else { NO_SPACE };
            return Ok((found.into_iter().map(|name| name + ":").collect(), directive));
        }
        "snapshot" if matches!(command, "run" | "batch") => {
            names_of(cluster().await?.list::<SandboxSnapshot>(false).await?)
        }
        "network" => vec!["open".to_owned(), "none".to_owned()],
        "certificate_authority" | "client_certificate" | "client_key" => return Ok((Vec::new(), FILES)),
        "kubeconfig" | "env_file" | "items" | "file" | "dir" | "output_dir" => return Ok((Vec::new(), FILES)),
        "volume" => names_of(cluster().await?.list::<Volume>(false).await?),
        "namespace" => names_of(Api::<Namespace>::all(cluster().await?.kube).list(&Default::default()).await?),
        "context" => kubeconfig()?.context_names(),
        "cluster" => kubeconfig()?.cluster_names(),
        "user" => kubeconfig()?.user_names(),
        _ => argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
    };
    Ok((values, NO_FILES))
}

fn names_of(objects: impl IntoIterator<Item: ResourceExt>) -> Vec<String> {
    objects.into_iter().map(|object| object.name_any()).collect()
}
