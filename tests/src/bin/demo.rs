//! `./dev demo`: walks through examples/ with kubectl, on a throwaway control plane and the emulator.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use lizard_crds::Reason;
use lizard_tests::process::free_port;
use lizard_tests::programs::repository;
use lizard_tests::{
    Cluster, Door, EXPOSED_PORT, Fixture, Object, Operator, Person, Release, SANDBOX, State, VOLUME, janitor,
};
use serde_json::json;

/// Walks through examples/ on a throwaway control plane. Your own cluster and Lizard account are not touched.
#[derive(Parser)]
#[command(name = "./dev demo", bin_name = "./dev demo")]
struct Options {
    /// Leave the control plane, the emulator, the operator, the gateway and the router running afterwards
    #[arg(long)]
    keep: bool,
}

// Ctrl-C needs no handler: the janitor cleans up however this process ends.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Options::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("\nThe demo failed: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(options: Options) -> Result<()> {
    std::env::set_current_dir(repository(""))?;

    heading("Starting etcd, kube-apiserver and kube-controller-manager on 127.0.0.1");
    let cluster = Cluster::start_without_crds().await?;
    heading("Starting the Lizard emulator, installing the chart, and running its operator and gateway as processes");
    let demo = Fixture::on(cluster, "default").await?;
    let router_port = free_port()?;
    let (operator, gateway_url) = install(&demo, router_port).await?;
    let person = Person { kubeconfig: demo.cluster.kubeconfig(), gateway_url, home: demo.directory().to_owned() };

    walk_through(&demo, &person).await?;

    if options.keep {
        return leave_running(demo, operator, &person, router_port);
    }
    drop(demo);
    heading("Done, and cleaned up. `./dev demo --keep` leaves it running for you to try");
    Ok(())
}

/// Installs the chart as the manual does, so that its pages apply. Gives the operator, and the gateway's URL.
async fn install(demo: &Fixture, router_port: u16) -> Result<(Operator, String)> {
    let mut release = Release::in_namespace(demo, "lizard-system").await?;
    release.values["gateway"] = json!({"enabled": true});
    release.values["router"] = json!({"enabled": true, "domain": format!("localhost:{router_port}")});
    release.values["log"] = json!({"format": "text"});
    release.deploy().await?;
    // Without its controller, a ResourceQuota refuses every create.
    demo.cluster.await_crds_with(&["resourcequota"]).await?;
    let operator = release.start_operator().await?;
    let gateway = release.command("gateway").await?.env("LIZARD_OPERATOR_ADDR", "127.0.0.1:0");
    let gateway = gateway.env("LIZARD_OPERATOR_ROUTER_ADDR", format!("127.0.0.1:{router_port}"));
    Ok((operator, Door::to(demo, gateway.spawn()?, "").await?.url))
}

async fn walk_through(demo: &Fixture, person: &Person) -> Result<()> {
    heading("A manifest becomes a sandbox");
    kubectl(demo, "apply -f examples/sandbox.yaml").await?;
    demo.ready(SANDBOX, "hello").await?;
    kubectl(demo, "get lsb").await?;
    show_lizard(demo).await?;

    heading("A job runs, and its output stays when its sandbox has gone");
    kubectl(demo, "apply -f examples/work/job.yaml").await?;
    let runs_commands = run_job(demo).await?;

    heading("A server gets a URL that never changes, with its token in a Secret");
    kubectl(demo, "apply -k examples/work/preview").await?;
    if runs_commands {
        fetch_page(demo).await?;
    } else {
        println!("    NOT RUN: it needs commands too");
    }

    heading("kubectl lizard goes inside, for a person who has no key");
    if runs_commands {
        plugin(person, &["run", "--rm", "--", "python3", "-c", "print(6 * 7, 'from a sandbox of its own')"]).await?;
        plugin(person, &["cp", "preview:/etc/hosts", "hosts"]).await?;
        plugin(person, &["logs", "job"]).await?;
        plugin(person, &["status", "preview"]).await?;
    }
    plugin(person, &["extend", "hello", "30m"]).await?;
    plugin(person, &["status"]).await?;

    heading("One sandbox mounts a volume; another gets a credential and one host to reach");
    kubectl(demo, "apply -f examples/volume.yaml -f examples/restricted.yaml").await?;
    demo.ready(SANDBOX, "notebook").await?;
    demo.ready(SANDBOX, "agent").await?;
    demo.phase(VOLUME, "workspace", "Attached").await?;
    kubectl(demo, "get lvol").await?;

    heading("A sandbox expires after 10 seconds, and its object stays");
    kubectl(demo, "apply -f examples/expiry.yaml").await?;
    demo.phase(SANDBOX, "brief", "Expired").await?;
    kubectl(demo, "get lsb").await?;
    show_lizard(demo).await?;

    heading("Deleting the objects leaves nothing at Lizard");
    kubectl(demo, "delete lizard --all").await?;
    show_lizard(demo).await?;
    demo.lizard.ensure_empty().await?;
    ensure!(demo.kubectl.run(["get", "lizard", "-o", "name"]).await?.is_empty(), "some objects are still there");
    Ok(())
}

/// Says whether it ran. Not every machine lets the emulator isolate commands, and the rest of the walk needs none.
async fn run_job(demo: &Fixture) -> Result<bool> {
    let is_over = |job: &Object| matches!(State::of(job), Ok(State::Finished | State::Failed | State::Stalled));
    let job = demo.wait(SANDBOX, "job", "over", is_over).await?;
    if job.reason() == Reason::BootRefused.to_string() {
        println!("    NOT RUN: {}\n    docs/guides/emulator.md says what commands need", job.message());
        return Ok(false);
    }
    ensure!(job.phase() == "Succeeded", "the job is {}: {}", job.phase(), job.message());
    kubectl(demo, "get lsb/job").await?;
    kubectl(demo, "get secret job-output -o go-template='{{.data.output|base64decode}}'").await?;
    Ok(true)
}

async fn fetch_page(demo: &Fixture) -> Result<()> {
    demo.ready(SANDBOX, "preview").await?;
    demo.ready(EXPOSED_PORT, "preview").await?;
    kubectl(demo, "get lport").await?;
    println!("    GET of the routeURL in the Secret preview-port:");
    let response = demo.lizard.browse(&demo.secret_value("preview-port", "routeURL").await?).await?;
    print_indented(&response.error_for_status()?.text().await?);
    Ok(())
}

fn leave_running(demo: Fixture, operator: Operator, person: &Person, router_port: u16) -> Result<()> {
    let janitor_id = janitor::hand_over()?;
    heading("Still running. To use it:");
    println!("    export KUBECONFIG={}", quoted(&demo.cluster.kubeconfig().to_string_lossy()));
    println!(
        "    export PATH={}:\"$PATH\"  # for kubectl, its plugin and helm",
        quoted(&Person::path()?.to_string_lossy())
    );
    println!("    export LIZARD_GATEWAY_URL={}", person.gateway_url);
    println!("    kubectl apply -f examples/work/job.yaml && kubectl get lizard");
    println!("    kubectl lizard run --rm    # a terminal in a new sandbox");
    println!("    kubectl apply -k examples/work/preview && kubectl lizard url preview --open");
    println!("\n    It has no node, so no pod runs. To go on, see docs/tutorials/README.md.");
    println!("\n    Operator log: {}", operator.log_path().display());
    println!("    Metrics:      {}/metrics", operator.url);
    println!("    Router:       http://*.localhost:{router_port}");
    println!("    Emulator:     {} (key {}, project {})", demo.lizard.url, demo.lizard.key, demo.lizard.project);
    heading("To stop it and remove its files:");
    println!("    kill {janitor_id}");
    // Dropping them would stop the processes.
    std::mem::forget((demo, operator));
    Ok(())
}

fn heading(text: &str) {
    println!("\n==> {text}");
}

async fn kubectl(demo: &Fixture, arguments: &str) -> Result<()> {
    println!("    $ kubectl {arguments}");
    print_indented(&demo.kubectl.run(arguments.replace('\'', "").split(' ')).await?);
    Ok(())
}

async fn plugin(person: &Person, arguments: &[&str]) -> Result<()> {
    let typed = arguments
        .iter()
        .map(|argument| if argument.contains(' ') { format!("{argument:?}") } else { (*argument).to_owned() });
    println!("    $ kubectl lizard {}", typed.collect::<Vec<_>>().join(" "));
    let ran = person.kubectl(&[&["lizard"], arguments].concat()).await?;
    ensure!(ran.code == 0, "it exited with {}: {}", ran.code, ran.stderr);
    print_indented(&ran.text());
    Ok(())
}

fn print_indented(text: &str) {
    text.lines().for_each(|line| println!("    {line}"));
}

async fn show_lizard(demo: &Fixture) -> Result<()> {
    let state = demo.lizard.state().await?;
    println!("    At the emulator: sandboxes {}, volumes {}", state.sandboxes.len(), state.volumes.len());
    Ok(())
}

/// The text as one word of a shell command.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
