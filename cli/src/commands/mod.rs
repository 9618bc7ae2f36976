//! One module for each command, and what those that go inside a sandbox share.

mod complete;
mod cp;
mod edit;
mod logs;
mod ports;
mod readiness;
mod run;
mod shell;
mod status;
mod visit;

use anyhow::{Result, bail};
use lizard_crds::SandboxStatus;

pub use self::complete::complete;
use self::readiness::{await_running, is_set_up, is_up};
use crate::{
    args::{Cli, Command, DryRun, Usage, hint},
    cleanup::Cleanup,
    cluster::Cluster,
    exit::Code,
    gateway::{Gateway, Session},
    guest,
    output::Stream,
};

pub async fn run(Cli { command, connection }: Cli, cleanup: &Cleanup) -> Result<Code> {
    let role = if matches!(command, Command::Status(_)) { "lizard-view" } else { "lizard-edit" };
    let connect = async || Cluster::connect(&connection, role).await;
    match command {
        Command::Run(flags) if flags.dry_run == Some(DryRun::Client) => run::print(&flags, &connection).await?,
        Command::Run(flags) => {
            run::check(&flags)?;
            return run::run(&connect().await?, &flags, cleanup).await;
        }
        Command::Exec(flags) if flags.tty => {
            let shell = hint(&format!("shell {}", flags.name), connection.namespace.as_deref());
            bail!(Usage(format!("exec has no terminal: use `{shell}`, or leave out -t")));
        }
        Command::Exec(flags) => {
            let execute = async |session: &Session| guest::execute(session, &flags.command, flags.stdin, cleanup).await;
            return enter(&connect().await?, &flags.name, is_set_up, cleanup, execute).await;
        }
        Command::Shell { name } => enter(&connect().await?, &name, is_up, cleanup, shell::open).await?,
        Command::Cp { source, destination } => {
            let copy = cp::Transfer::parse(&source, &destination, connection.namespace.as_deref())?;
            let mut cluster = connect().await?;
            cluster.namespace = copy.namespace.clone().unwrap_or(cluster.namespace);
            enter(&cluster, &copy.sandbox, is_set_up, cleanup, async |session| copy.run(session, cleanup).await)
                .await?;
        }
        Command::Logs { name, follow, tail } => logs::logs(&connect().await?, &name, follow, tail, cleanup).await?,
        Command::Expose { target, port } => ports::expose(&connect().await?, &target, port).await?,
        Command::Url(flags) => ports::url(&connect().await?, &flags, cleanup).await?,
        Command::Extend { target, duration } => edit::extend(&connect().await?, &target, duration).await?,
        Command::Pause(target) => edit::pause(&connect().await?, &target).await?,
        Command::Resume(target) => edit::resume(&connect().await?, &target).await?,
        Command::Restart(target) => edit::restart(&connect().await?, &target).await?,
        Command::Snapshot { target, snapshot } => edit::snapshot(&connect().await?, &target, snapshot).await?,
        Command::Status(flags) => status::show(&connect().await?, &flags).await?,
        Command::Completion => Stream::Out.write(include_bytes!("../../kubectl_complete-lizard").into()).await?,
    }
    Ok(0)
}

async fn enter<T>(
    cluster: &Cluster,
    name: &str,
    suffices: fn(&SandboxStatus) -> bool,
    cleanup: &Cleanup,
    work: impl AsyncFnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let sandbox = cluster.get(name).await?;
    let gateway = Gateway::require(cluster).await?;
    visit::visit(cluster, &gateway, &await_running(cluster, sandbox, suffices).await?, cleanup, work).await
}
