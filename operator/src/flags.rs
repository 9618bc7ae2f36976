//! The command line. Every flag also has a `LIZARD_OPERATOR_*` variable.

use std::net::SocketAddr;

use anyhow::ensure;
use clap::{ArgAction, Args, Parser, Subcommand, builder::BoolishValueParser};
use lizard_controllers::{
    kinds::sandbox::{CostLabels, FURTHEST_DEADLINE},
    settings::{AccountAccess, Defaults, Settings},
    store::Endpoint,
    sweeper::OrphanPolicy,
};
use lizard_crds::{Duration, Lifetime, naming::digest, route::RouterDomain};
use lizard_daemon::{
    cluster::{self, Scope},
    flags::{address, label},
    logging::{Format, Level},
    time::seconds,
};
use lizard_gateway::flags::{Gateway, Sidecar};

/// Each is on every series of the counter.
const MOST_COST_LABELS: usize = 8;

const ACCOUNT_HELP: &str = "\
The operator's own Lizard account comes from the environment:
  LIZARD_API_KEY       the key, or
  LIZARD_API_KEY_FILE  a file that holds it, read again when it changes
  LIZARD_PROJECT_ID    the project that holds the sandboxes
  LIZARD_API_URL       another URL than the hosted service's, such as the emulator's

With neither a key nor a project, only LizardAccounts are used.

The cluster comes from KUBECONFIG, or from the pod.";

/// Makes Sandboxes and their volumes, ports and snapshots real at Lizard, and cleans up after them.
#[derive(Parser)]
#[command(name = "lizard-operator", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the controllers
    #[command(after_help = ACCOUNT_HELP)]
    Run(Box<Run>),
    /// Serve Lizard's API to pods that have a ServiceAccount and no key
    #[command(after_help = ACCOUNT_HELP)]
    Gateway(Gateway),
    /// Pass a pod's calls to the gateway, with the pod's current token
    Sidecar(Sidecar),
    /// Check the key, the project, the CRDs and RBAC
    #[command(after_help = ACCOUNT_HELP)]
    Check(Check),
    /// Start one Sandbox through an operator that is running, and delete it. It costs some seconds of compute
    SmokeTest(SmokeTest),
    /// Print the CustomResourceDefinitions, and the admission policy that belongs with them
    Crds,
}

/// Which part of which cluster an operator has.
#[derive(Args)]
pub struct Placement {
    /// Watch only these namespaces, separated by commas [default: all]
    #[arg(long, env = "LIZARD_OPERATOR_NAMESPACES", value_delimiter = ',', value_parser = label)]
    namespaces: Vec<String>,

    /// What tells this cluster's sandboxes and volumes from others' in the same project. Set it, to find them again
    /// from a rebuilt cluster [default: the UID of kube-system]
    #[arg(long, env = "LIZARD_OPERATOR_CLUSTER_ID", value_parser = word)]
    pub cluster_id: Option<String>,

    /// Where the Secrets of LizardAccounts, the ledgers of budgets and the Lease for --leader-elect are kept [default:
    /// the pod's or the kubeconfig's namespace]
    #[arg(long, env = "LIZARD_OPERATOR_OPERATOR_NAMESPACE", value_parser = label)]
    operator_namespace: Option<String>,

    /// Serve LizardAccounts, which takes the ClusterRole lizard-operator-accounts [default: true, unless there is both
    /// an account of its own and --namespaces]
    #[arg(long, env = "LIZARD_OPERATOR_ACCOUNTS", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub accounts: Option<bool>,

    /// Act only while holding a Lease, so that several replicas can run
    #[arg(long, env = "LIZARD_OPERATOR_LEADER_ELECT", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    leader_elect: bool,
}

impl Placement {
    pub fn scopes(&self) -> Vec<Scope> {
        Scope::all_of(&self.namespaces)
    }

    pub fn home<'a>(&'a self, kube: &'a kube::Client) -> &'a str {
        self.operator_namespace.as_deref().unwrap_or(kube.default_namespace())
    }

    /// Where the election is held, if there is one.
    pub fn lease_namespace<'a>(&'a self, kube: &'a kube::Client) -> Option<&'a str> {
        self.leader_elect.then(|| self.home(kube))
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub placement: Placement,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "LIZARD_OPERATOR_HTTP_ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    pub http_addr: SocketAddr,

    /// The template of a Sandbox that names none
    #[arg(long, env = "LIZARD_OPERATOR_DEFAULT_TEMPLATE", default_value = "interpreter", value_parser = word)]
    default_template: String,

    /// The size of a Sandbox that names none
    #[arg(long, env = "LIZARD_OPERATOR_DEFAULT_SIZE", default_value = "small", value_parser = word)]
    default_size: String,

    /// The lifetime of a Sandbox that names none: a duration such as 30m, or unlimited
    #[arg(long, env = "LIZARD_OPERATOR_DEFAULT_LIFETIME", default_value = "1h")]
    default_lifetime: Lifetime,

    /// Stall a Sandbox that asks for a longer lifetime than this
    #[arg(long, env = "LIZARD_OPERATOR_MAX_LIFETIME", default_value = "unlimited")]
    max_lifetime: Lifetime,

    /// Start nothing in a namespace that has no SandboxPolicy
    #[arg(long, env = "LIZARD_OPERATOR_REQUIRE_POLICY", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    pub require_policy: bool,

    /// The same for just these namespaces, separated by commas. The chart names those of its `policies`
    #[arg(long, env = "LIZARD_OPERATOR_REQUIRE_POLICY_IN", value_delimiter = ',', value_parser = label)]
    pub require_policy_in: Vec<String>,

    /// Where an outputStore may be, separated by commas: aws for S3 itself, the URL of another server such as
    /// https://minio.example.com:9000, or none
    #[arg(long, env = "LIZARD_OPERATOR_OUTPUT_ENDPOINTS", value_delimiter = ',', default_value = "aws")]
    pub output_endpoints: Vec<Endpoint>,

    /// The labels of a Sandbox that the metric of its cost also has, separated by commas: team becomes label_team
    #[arg(long, env = "LIZARD_OPERATOR_COST_LABELS", value_delimiter = ',', value_parser = label_key)]
    cost_labels: Vec<String>,

    /// How often to list the project, to notice what has changed at Lizard
    #[arg(long, env = "LIZARD_OPERATOR_RESYNC_INTERVAL", default_value = "30s", value_parser = Duration::parse_positive)]
    pub resync_interval: Duration,

    /// How long after a create its sandbox may yet appear at Lizard
    #[arg(long, env = "LIZARD_OPERATOR_CREATE_WINDOW", default_value = "2m", value_parser = Duration::parse_positive)]
    create_window: Duration,

    /// How far ahead Lizard's deadline is kept for an unlimited sandbox: the longest that it outlives the operator
    #[arg(long, env = "LIZARD_OPERATOR_DEADLINE_HORIZON", default_value = "24h", value_parser = Duration::parse_positive)]
    deadline_horizon: Duration,

    /// What to do about a sandbox that has our tags and that no object claims
    #[arg(long, env = "LIZARD_OPERATOR_ORPHANS", default_value = "delete")]
    pub orphans: OrphanPolicy,

    /// How long a sandbox has to stay unclaimed to be an orphan
    #[arg(long, env = "LIZARD_OPERATOR_ORPHAN_GRACE", default_value = "10m", value_parser = Duration::parse_positive)]
    pub orphan_grace: Duration,

    /// How long the other replicas wait for a leader that has gone silent
    #[arg(long, env = "LIZARD_OPERATOR_LEASE_DURATION", default_value = "15s", value_parser = Duration::parse_positive)]
    pub lease_duration: Duration,

    /// The name of the Lease. Set it, so that old and new replicas share one while --namespaces changes [default: one
    /// that follows from --namespaces]
    #[arg(long, env = "LIZARD_OPERATOR_LEASE_NAME", value_parser = label, requires = "leader_elect")]
    lease_name: Option<String>,

    /// The Secret in --operator-namespace for copies of the API keys in use, with which cleanup finishes if a key's own
    /// Secret is deleted. The key in LIZARD_API_KEY_FILE is copied only if this is set [default:
    /// lizard-operator-key-copies]
    #[arg(long, env = "LIZARD_OPERATOR_KEY_COPIES", value_parser = label)]
    pub key_copies: Option<String>,

    /// The TLS Secret of the gateway, in --operator-namespace. Its CA is published in each watched namespace, as the
    /// ConfigMap lizard-gateway-ca
    #[arg(long, env = "LIZARD_OPERATOR_GATEWAY_SECRET", value_parser = object_name)]
    pub gateway_secret: Option<String>,

    /// Make and renew --gateway-secret, with a CA of its own and a certificate for these names and addresses, separated
    /// by commas
    #[arg(long, env = "LIZARD_OPERATOR_GATEWAY_HOSTS", value_delimiter = ',', value_parser = host)]
    #[arg(requires = "gateway_secret")]
    pub gateway_hosts: Vec<String>,

    /// The gateway's --router-domain, such as sandboxes.example.com. Without it, no ExposedPort can have a route
    #[arg(long, env = "LIZARD_OPERATOR_ROUTER_DOMAIN")]
    router_domain: Option<RouterDomain>,

    /// The form of log lines, which go to standard error
    #[arg(long, env = "LIZARD_OPERATOR_LOG_FORMAT", default_value = "text")]
    pub log_format: Format,

    /// How much to log. No level logs a key, a Secret's value or a token
    #[arg(long, env = "LIZARD_OPERATOR_LOG_LEVEL", default_value = "info")]
    pub log_level: Level,
}

impl Run {
    /// Refuses flags that contradict each other or Lizard's limits.
    pub fn validate(&self) -> anyhow::Result<()> {
        let Self { default_lifetime, max_lifetime, .. } = self;
        ensure!(
            default_lifetime <= max_lifetime,
            "--default-lifetime ({default_lifetime}) is over --max-lifetime ({max_lifetime}): set a shorter default"
        );
        ensure!(
            (seconds(2)..=FURTHEST_DEADLINE).contains(&self.deadline_horizon.signed()),
            "--deadline-horizon is outside what Lizard takes: write from 2s to 24d"
        );
        ensure!(
            self.cost_labels.len() <= MOST_COST_LABELS,
            "--cost-labels has {} keys: write at most {MOST_COST_LABELS}",
            self.cost_labels.len()
        );
        Ok(())
    }

    pub fn cost_labels(&self) -> CostLabels {
        CostLabels::new(self.cost_labels.clone())
    }

    /// The name of the election's Lease, by which other releases know this one too.
    pub fn release_name(&self) -> String {
        self.lease_name.clone().unwrap_or_else(|| default_lease_name(&self.placement.scopes()))
    }

    pub fn settings(&self, cluster_id: String, project: String) -> Settings {
        Settings {
            cluster_id,
            cluster_id_is_chosen: self.placement.cluster_id.is_some(),
            account: None,
            project,
            access: AccountAccess::Open,
            defaults: Defaults {
                template: self.default_template.clone(),
                size: self.default_size.clone(),
                lifetime: self.default_lifetime,
                keep_paused_for: None,
                idle_timeout: None,
                region: None,
                network: None,
                output_store: None,
            },
            max_lifetime: self.max_lifetime,
            create_window: self.create_window.signed(),
            deadline_horizon: self.deadline_horizon.signed(),
            router_domain: self.router_domain.clone(),
        }
    }
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub placement: Placement,

    /// Also start one small sandbox for some seconds, to test what the cleanup guarantees rest on. It costs money
    #[arg(long, env = "LIZARD_OPERATOR_CREATE", value_parser = BoolishValueParser::new())]
    pub create: bool,
}

#[derive(Args)]
pub struct SmokeTest {
    /// Where to create the Sandbox [default: the pod's or the kubeconfig's namespace]
    #[arg(long, env = "LIZARD_OPERATOR_NAMESPACE", value_parser = label)]
    pub namespace: Option<String>,

    /// How long to wait for it to be ready, and again for it to be gone
    #[arg(long, env = "LIZARD_OPERATOR_TIMEOUT", default_value = "90s", value_parser = Duration::parse_positive)]
    pub timeout: Duration,
}

/// Operators that watch different namespaces elect apart, even in one namespace.
fn default_lease_name(scopes: &[Scope]) -> String {
    let watched: Vec<&str> = scopes.iter().filter_map(Scope::namespace).collect();
    match watched[..] {
        [] => cluster::MANAGER.to_owned(),
        _ => format!("{}-{}", cluster::MANAGER, digest(&watched, 8)),
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let name = rustls::pki_types::ServerName::try_from(text.trim());
    name.map(|name| name.to_str().into_owned()).map_err(|_| "write a DNS name or an IP address, with no scheme or port")
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_valid = lizard_crds::naming::is_object_name(text);
    if is_valid { Ok(text.to_owned()) } else { Err("write a name of lower-case letters, digits, '-' and '.'") }
}

fn label_key(text: &str) -> Result<String, &'static str> {
    let key = text.trim();
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    let is_name = word(name).is_ok() && name.starts_with(is_plain) && name.ends_with(is_plain);
    if is_name && prefix.is_none_or(|prefix| prefix.len() <= 253 && object_name(prefix).is_ok()) {
        Ok(key.to_owned())
    } else {
        Err("write the key of a label, such as team or app.kubernetes.io/name")
    }
}

fn word(text: &str) -> Result<String, &'static str> {
    let is_valid = (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_valid { Ok(text.to_owned()) } else { Err("write 1 to 63 letters, digits, '-', '_' or '.'") }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_chart_checks_max_lifetime_against_our_default_lifetime() {
        let cli = Cli::command();
        let flag = cli
            .find_subcommand("run")
            .unwrap()
            .get_arguments()
            .find(|argument| argument.get_id() == "default_lifetime");
        let assumed = format!(".Values.defaults.lifetime | default {:?}", flag.unwrap().get_default_values()[0]);
        let checks = include_str!("../../charts/lizard-operator/templates/checks.yaml");
        assert!(checks.contains(&assumed), "the chart's checks.yaml must have `{assumed}`");
    }

    #[test]
    fn cost_labels_are_a_few_keys_of_labels() {
        let check = |keys: &str| {
            let cli = Cli::try_parse_from(["lizard-operator", "run", "--cost-labels", keys])?;
            let Command::Run(run) = cli.command else { unreachable!() };
            run.validate()
        };
        check("team, app.kubernetes.io/name").unwrap();
        for (keys, words) in [
            ("team=a", "key of a label"),
            ("a/b/c", "key of a label"),
            ("a,,b", "key of a label"),
            ("a,b,c,d,e,f,g,h,i", "at most 8"),
        ] {
            assert!(check(keys).unwrap_err().to_string().contains(words), "{keys}");
        }
    }

    #[test]
    fn every_flag_has_the_variable_of_its_name() {
        Cli::command().debug_assert();
        for flag in Cli::command().get_subcommands().flat_map(|command| command.get_arguments()) {
            let variable = format!("LIZARD_OPERATOR_{}", flag.get_id().as_str().to_uppercase());
            assert_eq!(flag.get_env(), Some(variable.as_ref()));
        }
    }
}
