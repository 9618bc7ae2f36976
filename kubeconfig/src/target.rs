//! Which server to reach, as whom and in which namespace: from the flags, the kubeconfig, or the pod that this runs in.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use url::Url;

use crate::{
    env,
    files::Kubeconfig,
    overrides::Overrides,
    proxy::Proxy,
    schema::{Cluster, User},
};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Target {
    pub server: Url,
    pub proxy: Option<Proxy>,
    pub cluster: Cluster,
    pub user: User,
    /// The user's name in the kubeconfig.
    pub user_name: String,
    pub namespace: String,
    pub overrides: Overrides,
}

impl Target {
    pub fn choose(overrides: Overrides) -> Result<Self> {
        let kubeconfig = Kubeconfig::read(&overrides.kubeconfig)?;
        let context_name = or(&overrides.context, &kubeconfig.current_context);
        let context = look_up(&kubeconfig.contexts, "context", context_name, "")?;
        let mut cluster = look_up(&kubeconfig.clusters, "cluster", &overrides.cluster, &context.cluster)?;
        let mut user = look_up(&kubeconfig.users, "user", &overrides.user, &context.user)?;

        let pod = Pod::current();
        let mut is_own_cluster = false;
        if cluster.server.is_empty() && overrides.server.is_empty() {
            if let Some(pod) = &pod {
                (cluster, is_own_cluster) = (pod.cluster(), true);
                user = if overrides.token.is_empty() { Pod::user() } else { User::default() };
            } else {
                // kubectl's last resort is localhost:8080, where no API server has listened since Kubernetes 1.20.
                cluster.server = env::first_of(&["KUBERNETES_MASTER"])
                    .ok_or_else(|| no_server(&kubeconfig, context_name, or(&overrides.cluster, &context.cluster)))?;
            }
        }
        overrides.apply_to_cluster(&mut cluster)?;
        overrides.apply_to_user(&mut user)?;
        let source = if overrides.server.is_empty() { "the cluster's server in the kubeconfig" } else { "--server" };
        let server = server_url(&cluster.server, source)?;
        // A pod's HTTPS_PROXY is its way to Lizard, and nobody outside could reach the cluster's own address.
        let proxy = if is_own_cluster { None } else { Proxy::choose(&cluster.proxy_url, &server)? };

        let fallback = if pod.is_some() { Pod::namespace() } else { String::new() };
        let namespace = or(or(&overrides.namespace, &context.namespace), or(&fallback, "default")).to_owned();
        ensure!(
            namespace.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "{namespace:?} is not the name of a namespace: run `kubectl config set-context --current --namespace NAME`"
        );
        let user_name = or(&overrides.user, &context.user).to_owned();
        Ok(Self { server, proxy, cluster, user, user_name, namespace, overrides })
    }
}

fn or<'a>(first: &'a str, second: &'a str) -> &'a str {
    if first.is_empty() { second } else { first }
}

/// A name that was asked for has to exist. One that a context refers to need not, and then stands for an empty entry.
fn look_up<T: Clone + Default>(entries: &BTreeMap<String, T>, kind: &str, asked: &str, referred: &str) -> Result<T> {
    match entries.get(or(asked, referred)) {
        Some(entry) => Ok(entry.clone()),
        None if asked.is_empty() => Ok(T::default()),
        None => bail!("the kubeconfig has no {kind} {asked:?}: choose one from `kubectl config get-{kind}s`"),
    }
}

fn no_server(kubeconfig: &Kubeconfig, context: &str, cluster: &str) -> anyhow::Error {
    let list = |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ");
    let (found, missing) = (list(&kubeconfig.found), list(&kubeconfig.missing));
    if found.is_empty() {
        anyhow!("there is no kubeconfig at {}: set KUBECONFIG to one", or(&missing, "any path"))
    } else if context.is_empty() {
        anyhow!("there is no current context in {found}: run `kubectl config use-context NAME`, or check KUBECONFIG")
    } else {
        anyhow!("the cluster {cluster:?} of the context {context:?} has no server in {found}: add it to KUBECONFIG")
    }
}

fn server_url(server: &str, source: &str) -> Result<Url> {
    let text = if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
    match Url::parse(&text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => bail!("{source} is no URL: write it as https://HOST:PORT"),
    }
}

/// What the kubelet gives a pod with a ServiceAccount.
struct Pod {
    server: String,
}

impl Pod {
    fn current() -> Option<Self> {
        let host = env::first_of(&["KUBERNETES_SERVICE_HOST"])?;
        let port = env::first_of(&["KUBERNETES_SERVICE_PORT"])?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Self::file("token").is_file().then(|| Self { server: format!("https://{host}:{port}") })
    }

    fn cluster(&self) -> Cluster {
        // Without that file, the system's authorities are trusted.
        let authority = Some(Self::file("ca.crt")).filter(|path| path.exists()).unwrap_or_default();
        Cluster { server: self.server.clone(), certificate_authority: authority, ..Cluster::default() }
    }

    fn user() -> User {
        User { token_file: Self::file("token"), ..User::default() }
    }

    fn namespace() -> String {
        let in_file = || fs::read_to_string(Self::file("namespace")).unwrap_or_default().trim().to_owned();
        env::first_of(&["POD_NAMESPACE"]).unwrap_or_else(in_file)
    }

    fn file(name: &str) -> PathBuf {
        Path::new(SERVICE_ACCOUNT).join(name)
    }
}
