//! One module for each command, and what those that go inside a sandbox share.

mod batch;
mod complete;
mod cp;
mod delete;
mod edit;
mod exec;
mod local;
mod logs;
mod outputs;
mod port_forward;
mod ports;
mod proxy;
mod readiness;
mod results;
mod run;
mod selection;
mod shell;
mod status;
mod visit;

use anyhow::Result;
use lizard_crds::SandboxStatus;

pub use self::complete::complete;
use self::{
    readiness::{await_running, is_set_up, is_up},
    selection::for_each,
};
use crate::{
    args::{Cli, Command, DryRun},
    cleanup::Cleanup,
    cluster::Cluster,
    exit::Code,
    gateway::{Gateway, Session},
    guest,
    output::Stream,
    retry,
};

pub async fn run(Cli { command, connection }: Cli, cleanup: &Cleanup) -> Result<Code> {
    let role = if matches!(command, Command::Status(_)) { "lizard-view" } else { "lizard-edit" };
    let connect = async || Cluster::connect(&connection, role).await;
    retry::set_limit(connection.reconnect_timeout);
    match command {
        Command::Run(flags) if flags.dry_run == Some(DryRun::Client) && flags.from.is_none() => {
            run::print(&flags, &connection).await?
        }
        Command::Run(flags) => {
            let request = run::Request::new(&flags)?;
            return run::run(&connect().await?, request, &flags, cleanup).await;
        }
        Command::Batch(flags) => return batch::batch(connect, &flags, cleanup).await,
        Command::Results(flags) => return results::results(&connect().await?, &flags, cleanup).await,
        Command::Exec(flags) => {
            let execute = async |session: &Session| exec::exec(session, &flags.command, flags.input, cleanup).await;
            return enter(&connect().await?, &flags.name, is_set_up, cleanup, execute).await;
        }
        Command::Attach { name, bookmark } => {
            let attach = async |session: &Session| guest::attach(session, bookmark, cleanup).await;
            return enter(&connect().await?, &name, is_set_up, cleanup, attach).await;
        }
        Command::Shell { name } => {
            let open = async |session: &Session| shell::open(session, &[], cleanup).await;
            return enter(&connect().await?, &name, is_up, cleanup, open).await;
        }
        Command::Cp { source, destination } => {
            let copy = cp::Transfer::parse(&source, &destination, connection.namespace.as_deref())?;
            let mut cluster = connect().await?;
            cluster.namespace = copy.namespace.clone().unwrap_or(cluster.namespace);
            enter(&cluster, &copy.sandbox, is_set_up, cleanup, async |session| copy.run(session, cleanup).await)
                .await?;
        }
        Command::Logs(flags) => return logs::logs(&connect().await?, &flags, cleanup).await,
        Command::Outputs(flags) => outputs::outputs(&connect().await?, &flags, cleanup).await?,
        Command::Expose { target, port, route } => ports::expose(&connect().await?, &target, port, route).await?,
        Command::PortForward { name, ports } => {
            match port_forward::forward(&connect().await?, &name, ports, cleanup).await? {}
        }
        Command::Url(flags) => ports::url(&connect().await?, &flags, cleanup).await?,
        Command::Extend { targets, duration } => {
            let extend = async |cluster: &Cluster, target: &_| edit::extend(cluster, target, duration).await;
            return for_each(&connect().await?, &targets, extend).await;
        }
        Command::Pause(targets) => return for_each(&connect().await?, &targets, edit::pause).await,
        Command::Resume(targets) => return for_each(&connect().await?, &targets, edit::resume).await,
        Command::Restart(targets) => return for_each(&connect().await?, &targets, edit::restart).await,
        Command::Delete(flags) => return delete::delete(&connect().await?, &flags).await,
        Command::Snapshot { target, snapshot } => edit::snapshot(&connect().await?, &target, snapshot).await?,
        Command::Status(flags) => status::show(&connect().await?, &flags).await?,
        Command::Proxy(flags) => return proxy::proxy(connect(), &flags, cleanup).await,
        Command::Mcp => local::start(&connect().await?, &[], cleanup).await?.serve_mcp().await?,
        Command::Completion { shell } => Stream::Out.write(complete::script(shell).into()).await?,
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
    let sandbox = cluster.sandbox(name).await?;
    let gateway = Gateway::require(cluster).await?;
    visit::visit(cluster, &gateway, &await_running(cluster, sandbox, suffices).await?, cleanup, work).await
}
