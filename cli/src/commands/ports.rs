//! `expose` and `url`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::Method;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use lizard_crds::{ExposedPort, ExposedPortSpec, Reference, Route, RouteAccess, Sandbox, naming::with_suffix, route};
use serde_json::{Value, json};

use super::readiness::{await_running, ensure_will_run, is_set_up};
use crate::{
    args::{Access, Target, Url, hint},
    cleanup::Cleanup,
    cluster::Cluster,
    gateway::Gateway,
    objects::{MANAGER, Reported, if_timed_out, owned_by, qualified},
    output, screen,
};

pub async fn ports_of(cluster: &Cluster, sandbox: &str) -> Result<Vec<ExposedPort>> {
    let mut ports = cluster.list::<ExposedPort>(false).await?;
    ports.retain(|exposed| exposed.spec.sandbox_ref.name == sandbox && exposed.metadata.deletion_timestamp.is_none());
    // That of a port-forward goes when the command ends.
    ports.retain(|exposed| exposed.owner_references().iter().all(|owner| owner.kind != "SandboxSession"));
    ports.sort_by_key(|exposed| (exposed.spec.port, exposed.spec.route.is_none()));
    Ok(ports)
}

pub async fn expose(
    cluster: &Cluster,
    Target { name, output }: &Target,
    port: u16,
    access: Option<Access>,
) -> Result<()> {
    let route = access.map(|access| match access {
        Access::Token => Route { access: Some(RouteAccess::Token) },
        Access::Public => Route { access: Some(RouteAccess::Public) },
    });
    let sandbox: Sandbox = cluster.get(name).await?;
    ensure_will_run(&sandbox)?;
    let object = match ports_of(cluster, name).await?.into_iter().find(|exposed| exposed.spec.port == i32::from(port)) {
        Some(existing) if route.is_some() => {
            let (api, name) = (cluster.api::<ExposedPort>(), existing.name_any());
            let params = PatchParams { field_manager: Some(MANAGER.to_owned()), ..Default::default() };
            let patch = Patch::Merge(json!({"metadata": {"uid": existing.uid()}, "spec": {"route": route}}));
            cluster.repeat(|| api.patch(&name, &params, &patch)).await?
        }
        Some(existing) => existing,
        None => {
            let spec = ExposedPortSpec {
                sandbox_ref: Reference { name: name.clone() },
                port: port.into(),
                secret_name: None,
                route,
            };
            let metadata = owned_by(&sandbox, with_suffix(name, &port.to_string()));
            cluster.create(&ExposedPort { metadata, spec, status: None }, false).await?
        }
    };
    let object = cluster.ready(object).await;
    let object =
        object.map_err(|error| if_timed_out(error, "The ExposedPort stays, and is published as soon as it can be."))?;
    let status = object.status.clone().unwrap_or_default();
    let url = status.route_url.or(status.url).unwrap_or_default();
    output::print(*output, &object, &format!("{} is at {url}", qualified(&object))).await?;
    if status.route_access != Some(RouteAccess::Public) {
        screen::note(&format!("It needs a token, which `{}` adds", sandbox.hint("url", &port.to_string())));
    }
    Ok(())
}

/// Where a URL is to be had: from the gateway, or with the user's own rights from a Secret.
struct Source {
    method: Method,
    route: String,
    field: &'static str,
    secret: String,
    key: &'static str,
}

pub async fn url(cluster: &Cluster, flags: &Url, cleanup: &Cleanup) -> Result<()> {
    if let Some(url) = route_url(cluster, flags).await? {
        return show(flags, &url).await;
    }
    let sandbox = await_running(cluster, cluster.get(&flags.name).await?, is_set_up).await?;
    let Source { method, route, field, secret, key } = choose(cluster, flags, &sandbox).await?;
    let served = async |gateway: Gateway| {
        let reply = gateway.enter(cluster, &sandbox, cleanup).await?.call(method, &route, None).await?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        reply[field].as_str().map(str::to_owned).context("the sandbox runs no desktop")
    };
    let kept = async || anyhow::Ok(String::from_utf8(cluster.secret_value(&secret, key).await?)?);
    let has_none = route == "desktop" && sandbox.spec.desktop.is_none();
    let advice = format!("A desktop is asked for at the start: `{}`", hint("run --desktop", Some(&cluster.namespace)));
    let url = match Gateway::find(cluster).await? {
        None if has_none => bail!("the sandbox runs no desktop\n{advice}"),
        None => kept().await?,
        Some(gateway) => match served(gateway).await {
            Ok(url) => url,
            Err(first) if has_none => bail!("{first}\n{advice}"),
            Err(first) => kept().await.map_err(|second| anyhow!("{first}\nOr else: {second}"))?,
        },
    };
    show(flags, &url).await
}

/// The URL of the port's route, if it has one and the user may read its token. Asking for it wakes nothing.
async fn route_url(cluster: &Cluster, flags: &Url) -> Result<Option<String>> {
    if flags.desktop || flags.view_only {
        return Ok(None);
    }
    let status = find_port(cluster, flags).await?.and_then(|port| port.status).unwrap_or_default();
    let (Some(url), Some(secret)) = (status.route_url, status.secret_name) else { return Ok(None) };
    if status.route_access == Some(RouteAccess::Public) {
        return Ok(Some(url));
    }
    match cluster.secret_value(&secret, route::URL_KEY).await {
        Ok(with_token) => Ok(Some(String::from_utf8(with_token)?)),
        Err(error) => {
            screen::warn(&format!(
                "cannot read the token of {url}, so this is Lizard's own URL, which does not wake the sandbox: {error}"
            ));
            Ok(None)
        }
    }
}

/// The ExposedPort for the port that is asked for, or for the only one. One with a route comes first.
async fn find_port(cluster: &Cluster, Url { name, port, .. }: &Url) -> Result<Option<ExposedPort>> {
    let mut ports = ports_of(cluster, name).await?;
    ports.retain(|exposed| port.is_none_or(|port| exposed.spec.port == i32::from(port)));
    let numbers: BTreeSet<_> = ports.iter().map(|exposed| exposed.spec.port).collect();
    ensure!(numbers.len() <= 1, "Sandbox {name} has the ports {numbers:?}: name one");
    Ok(ports.into_iter().next())
}

async fn show(flags: &Url, url: &str) -> Result<()> {
    // Anything else could be an option or a file to the program that opens it.
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("what came back is not the URL of a web page")?;
    if flags.open {
        open(url.as_str()).await
    } else {
        output::print(flags.output, &json!({"url": url.as_str()}), url.as_str()).await
    }
}

async fn choose(cluster: &Cluster, flags: &Url, sandbox: &Sandbox) -> Result<Source> {
    let (name, wants_desktop) = (&flags.name, flags.desktop || flags.view_only);
    let port = if wants_desktop { None } else { find_port(cluster, flags).await? };
    match port {
        Some(port) => {
            let port = cluster.ready(port).await?;
            let secret = port.status.as_ref().and_then(|status| status.secret_name.clone()).unwrap_or(port.name_any());
            Ok(Source {
                method: Method::POST,
                route: format!("expose/{}", port.spec.port),
                field: "url",
                secret,
                key: "url",
            })
        }
        None if wants_desktop || (flags.port.is_none() && sandbox.spec.desktop.is_some()) => {
            let (field, key) = if flags.view_only { ("viewOnlyUrl", "viewOnlyURL") } else { ("url", "url") };
            Ok(Source {
                method: Method::GET,
                route: "desktop".to_owned(),
                field,
                secret: with_suffix(name, "desktop"),
                key,
            })
        }
        None => {
            let port = flags.port.map_or_else(|| "PORT".to_owned(), |port| port.to_string());
            bail!("Sandbox {name} exposes no such port: run `{}`", sandbox.hint("expose", &port))
        }
    }
}

async fn open(url: &str) -> Result<()> {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or_else(|| usual.into());
    let cannot = || format!("cannot open it with {browser:?}: set BROWSER");
    ensure!(tokio::process::Command::new(&browser).arg(url).status().await.with_context(cannot)?.success(), cannot());
    Ok(())
}
