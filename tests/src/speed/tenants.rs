//! A fleet as users have it: namespaces with policies and budgets, two accounts, volumes, ports, and jobs that are left
//! when they have finished. What each Sandbox costs must not grow with the fleet.

use std::fs;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use lizard_crds::names::phase;
use serde_json::{Value, json};

use super::observer::Observer;
use super::requests::AT_ONCE;
use super::trial::{CREATE_TIME, operator};
use super::{Options, Round, usage};
use crate::{ACCOUNT, EXPOSED_PORT, Emulator, Fixture, Namespace, POLICY, Role, SANDBOX, SECRET, VOLUME};

struct Tenant {
    namespace: Namespace,
    observer: Observer,
}

pub async fn run(round: &mut Round, options: &Options) -> Result<()> {
    let f = Fixture::on(options.cluster().await?, &format!("bench-{}", crate::random_word(8))).await?;
    f.identity.grant(Role::Ledger, Some(&f.identity.namespace)).await?;
    let mut tenants = Vec::new();
    for index in 0..options.callers.div_ceil(5) {
        let namespace = f.add_namespace(&index.to_string()).await?;
        tenants.push(Tenant { observer: Observer::start(&namespace, SANDBOX).await?, namespace });
    }
    let names: Vec<_> = tenants.iter().map(|tenant| tenant.namespace.name.as_str()).collect();
    let second = declare_account(&f, &names).await?;
    for lizard in [&f.lizard, &second] {
        lizard.configure(|settings| settings.create_latency = CREATE_TIME).await?;
    }
    for (index, tenant) in tenants.iter().enumerate() {
        let account = (index % 2 == 1).then(|| json!({"name": f.name}));
        tenant.namespace.apply(POLICY, "team", policy(options.fleet, account)).await?;
    }
    let operator = operator(&f, None).flag("--namespaces", &names.join(",")).start().await?.process();
    for tenant in &tenants {
        tenant.namespace.ready(POLICY, "team").await?;
    }

    let cpu = usage::cpu_ms(&operator)?;
    for (which, indexes) in [("small", 0..options.burst), ("large", options.burst..options.fleet)] {
        let count = indexes.end as f64;
        let add = |index: usize| tenants[index % tenants.len()].add(index / tenants.len());
        stream::iter(indexes).map(Ok).try_for_each_concurrent(AT_ONCE, add).await?;
        let cpu = usage::cpu_ms(&operator)? - cpu;
        round.note("operator", &format!("CPU for each of the {which} fleet of tenants, ms"), cpu / count);
    }
    round.note("operator", "memory with the large fleet of tenants, MiB", usage::resident_mib(&operator)?);
    Ok(())
}

/// Everything is counted, and nothing has to wait.
fn policy(fleet: usize, account: Option<Value>) -> Value {
    let mut policy = json!({"limits": {"running": fleet, "volumeGB": 100 * fleet}, "budget": {"usd": "1000000"}});
    if let Some(account) = account {
        policy["defaults"] = json!({"accountRef": account});
    }
    policy
}

/// A LizardAccount with the fixture's name, at an emulator of its own.
async fn declare_account(f: &Fixture, namespaces: &[&str]) -> Result<Emulator> {
    f.identity.grant(Role::Accounts, None).await?;
    f.identity.grant(Role::AccountKeys, Some(&f.identity.namespace)).await?;
    f.identity.grant(Role::KeyCopies, Some(&f.identity.namespace)).await?;
    let directory = f.directory().join("second");
    fs::create_dir(&directory)?;
    let mut lizard = Emulator::start(&directory).await?;
    lizard.project = "second-project".to_owned();
    lizard.configure(|settings| settings.projects = vec![lizard.project.clone()]).await?;
    f.home().await?.apply_object(SECRET, &f.name, json!({"stringData": {"api-key": lizard.key}})).await?;
    let by_name = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
    let spec = json!({
        "secretRef": {"name": f.name},
        "projectID": lizard.project,
        "apiURL": lizard.url,
        "namespaceSelector": {"matchExpressions": [by_name]},
    });
    f.apply(ACCOUNT, &f.name, spec).await?;
    Ok(lizard)
}

impl Tenant {
    /// Applies this tenant's Sandbox with this number, and waits until it has settled.
    async fn add(&self, number: usize) -> Result<()> {
        let (namespace, name) = (&self.namespace, &format!("work-{number:05}"));
        let (is_job, has_volume, has_port) = (number % 2 == 1, number % 10 == 1, number.is_multiple_of(10));
        let mut spec = json!({"template": "base", "lifetime": "1h"});
        if is_job {
            spec["command"] = json!(["true"]);
        }
        if has_volume {
            namespace.apply(VOLUME, name, json!({})).await?;
            spec["volumeRef"] = json!({"name": name});
        }
        namespace.apply(SANDBOX, name, spec).await?;
        if has_port {
            namespace.apply(EXPOSED_PORT, name, json!({"sandboxRef": {"name": name}, "port": 8080})).await?;
        }
        let settled = Some(if is_job { phase::SUCCEEDED } else { phase::RUNNING });
        self.observer
            .count_to(&format!("Sandbox {name} that has settled"), 1, |seen| {
                seen.statuses.get(name).is_some_and(|status| status.phase.as_deref() == settled).into()
            })
            .await?;
        if has_port {
            namespace.ready(EXPOSED_PORT, name).await?;
        }
        Ok(())
    }
}
