//! `status`: it gathers once, and prints that as text or as an object.

mod batch;
mod model;
mod text;
mod why;

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use lizard_crds::{
    Duration, HasStatus, Lifetime, Sandbox, SandboxPolicy, SandboxStatus, Volume,
    names::{BATCH_LABEL, condition::FINISHED, phase},
};

use self::{
    model::{Detail, Fleet, Limit, Part, Row, Why},
    why::why,
};
use super::ports::ports_of;
use crate::{args::Status, batches::Named, cluster::Cluster, objects::Reported, output, screen};

pub async fn show(cluster: &Cluster, flags: &Status) -> Result<()> {
    let Some(name) = &flags.name else { return show_fleet(cluster, flags).await };
    let name = &match cluster.resolve(name).await? {
        Named::Sandbox(name) => name,
        Named::Batch(found) => {
            let row = batch::row(&found);
            return output::print(flags.output, &row, &text::batch(&row)).await;
        }
    };
    let sandbox: Sandbox = cluster.get(name).await?;
    let (volume, ports) = tokio::join!(volume_of(cluster, &sandbox), ports_of(cluster, name));
    let ports = ports.map(|ports| {
        let parts = ports.into_iter().map(|port| {
            let status = port.status.clone().unwrap_or_default();
            Part { port: Some(port.spec.port), url: status.route_url.or(status.url), ..part(&port, status.phase) }
        });
        parts.collect()
    });
    // What could be read is shown all the same.
    let mut whole = Ok(());
    let detail = Detail {
        sandbox: row(&sandbox, Timestamp::now()),
        volume: or_note(volume, &mut whole),
        ports: or_note(ports, &mut whole),
    };
    output::print(flags.output, &detail, &text::tree(&detail)).await.and(whole)
}

async fn show_fleet(cluster: &Cluster, flags: &Status) -> Result<()> {
    let (everywhere, now) = (flags.all_namespaces, Timestamp::now());
    let (sandboxes, policies) =
        tokio::join!(cluster.list::<Sandbox>(everywhere), cluster.list::<SandboxPolicy>(everywhere));
    let mut sandboxes = sandboxes?;
    if let Some(selector) = &flags.selector {
        let selected: HashSet<_> =
            cluster.select(selector, everywhere).await?.into_iter().map(|found| found.uid).collect();
        sandboxes.retain(|sandbox| selected.contains(&sandbox.metadata.uid));
    } else {
        // Their batch's row stands for them, and there may be thousands.
        sandboxes
            .retain(|sandbox| !sandbox.labels().contains_key(BATCH_LABEL) || sandbox.condition(FINISHED).is_none());
    }
    let batches = cluster.batches(flags.selector.as_deref().unwrap_or_default(), everywhere).await?;
    let batches = batches.iter().map(batch::row).collect();
    let (sandboxes, mut whole): (Vec<_>, _) = (sandboxes.iter().map(|sandbox| row(sandbox, now)).collect(), Ok(()));
    let cost = rounded(sandboxes.iter().filter_map(|row| row.cost).fold(0.0, |sum, cost| sum + cost));
    let fleet =
        Fleet { sandboxes, batches, cost, limits: or_note(policies, &mut whole).iter().flat_map(limits).collect() };
    if fleet.sandboxes.is_empty() && fleet.batches.is_empty() && flags.output.is_none() {
        let place =
            if everywhere { "any namespace".to_owned() } else { format!("the namespace {}", cluster.namespace) };
        let labels = flags.selector.as_ref().map(|selector| format!(" with the labels {selector}")).unwrap_or_default();
        screen::note(&format!("There is no Sandbox{labels} in {place}."));
        if fleet.limits.is_empty() {
            return whole;
        }
    }
    output::print(flags.output, &fleet, &text::fleet(&fleet, everywhere)).await.and(whole)
}

fn or_note<T: Default>(read: Result<T>, whole: &mut Result<()>) -> T {
    read.unwrap_or_else(|error| {
        *whole = Err(error);
        T::default()
    })
}

async fn volume_of(cluster: &Cluster, sandbox: &Sandbox) -> Result<Option<Part>> {
    let Some(reference) = &sandbox.spec.volume_ref else { return Ok(None) };
    Ok(Some(match cluster.find::<Volume>(&reference.name).await? {
        Some(volume) => {
            let status = volume.status.clone().unwrap_or_default();
            Part { size_gb: status.size_gb, ..part(&volume, status.phase) }
        }
        None => Part { name: reference.name.clone(), phase: "Missing".to_owned(), ..Part::default() },
    }))
}

fn part(object: &impl Reported, phase: Option<String>) -> Part {
    let phase = phase.unwrap_or_else(|| phase::PENDING.to_owned());
    Part { name: object.name_any(), phase, why: why(object), ..Part::default() }
}

fn row(sandbox: &Sandbox, now: Timestamp) -> Row {
    let status = sandbox.status.clone().unwrap_or_default();
    let (time_left, cost) = (time_left(&status, now), cost(&status, now));
    let paused_for =
        status.paused_since().map(|since| Duration::saturating_from(now.duration_since(since)).to_string());
    Row {
        namespace: sandbox.namespace().unwrap_or_default(),
        name: sandbox.name_any(),
        phase: status.phase.unwrap_or_else(|| phase::PENDING.to_owned()),
        size: status.size.or_else(|| sandbox.spec.size.clone()),
        template: status.template.or_else(|| sandbox.spec.template.clone()),
        region: status.region,
        id: status.sandbox_id,
        time_left: time_left.map(|left| left.to_string()),
        idle_timeout: status.idle_timeout.and_then(Lifetime::limit).map(|timeout| timeout.to_string()),
        paused_for,
        cost,
        exit_code: status.exit_code,
        why: why(sandbox).map(|why| match sandbox.describe_ending(now) {
            Some(message) if sandbox.current_condition(FINISHED).is_some() => Why { message, ..why },
            _ => why,
        }),
    }
}

fn has_ended(status: &SandboxStatus) -> bool {
    status.completion_time.is_some() || status.summary.holding(FINISHED).is_some()
}

fn time_left(status: &SandboxStatus, now: Timestamp) -> Option<Lifetime> {
    if status.start_time.is_none() || has_ended(status) {
        return None;
    }
    let lifetime = status.lifetime?;
    let Lifetime::Limited(lifetime) = lifetime else { return Some(lifetime) };
    let left = lifetime.signed().unsigned_abs().saturating_sub(status.time_run(now));
    let until_expiry = status.expiration_time.map(|end| now.duration_until(end).try_into().unwrap_or_default());
    let left = until_expiry.map_or(left, |until_expiry| left.min(until_expiry));
    Some(Lifetime::Limited(Duration::from_secs(left.as_secs().try_into().unwrap_or(u32::MAX))))
}

/// `estimatedCost` is as of the last change of phase, so it is right only at the end.
fn cost(status: &SandboxStatus, now: Timestamp) -> Option<f64> {
    let dollars = |text: &Option<String>| text.as_ref()?.parse::<f64>().ok();
    let so_far = dollars(&status.price_per_hour).map(|price| price * status.time_run(now).as_secs_f64() / 3600.0);
    match so_far {
        Some(so_far) if !has_ended(status) => Some(rounded(so_far + dollars(&status.earlier_cost).unwrap_or(0.0))),
        _ => dollars(&status.estimated_cost),
    }
}

/// As the operator writes an amount.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e8).round() / 1e8
}

fn limits(policy: &SandboxPolicy) -> Vec<Limit> {
    let (most, used) =
        (policy.spec.limits.unwrap_or_default(), policy.status.as_ref().and_then(|status| status.used.as_ref()));
    let counts = [
        ("running", used.map(|used| used.running), most.running),
        ("vcpus", used.map(|used| used.vcpus), most.vcpus),
        ("volumeGB", used.map(|used| used.volume_gb), most.volume_gb),
        ("snapshots", used.map(|used| used.snapshots), most.snapshots),
    ];
    let counts = counts
        .map(|(name, used, limit)| (name.to_owned(), used.map(|count| count as f64), limit.map(|count| count as f64)));
    let budget = policy.spec.budget.as_ref().map(|budget| {
        let name = format!("usd/{:?}", budget.period.unwrap_or_default()).to_lowercase();
        (name, used.and_then(|used| used.usd.as_ref()?.parse().ok()), budget.usd.parse().ok())
    });
    let (namespace, policy) = (policy.namespace().unwrap_or_default(), policy.name_any());
    let limit = |(resource, used, limit): (String, _, Option<f64>)| {
        Some(Limit { namespace: namespace.clone(), policy: policy.clone(), resource, used, limit: limit? })
    };
    counts.into_iter().chain(budget).filter_map(limit).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn time_left_and_cost_follow_the_clock_and_stand_still_in_a_pause() {
        let (start, later, now) = ("2030-01-01T11:00:00Z", "2030-01-01T11:30:00Z", "2030-01-01T12:00:00Z");
        for (mut status, left, dollars) in [
            (json!({}), Some("1h"), 0.5),
            (json!({"lifetime": "unlimited"}), Some("unlimited"), 0.5),
            (json!({"earlierCost": "2"}), Some("1h"), 2.5),
            (json!({"lifetime": "59m"}), Some("0s"), 0.5),
            (json!({"runningTime": "6m", "pauseTime": later}), Some("1h54m"), 0.05),
            (json!({"runningTime": "6m", "resumeTime": later}), Some("1h24m"), 0.3),
            (json!({"completionTime": later}), None, 0.01),
        ] {
            for (key, value) in
                [("startTime", start), ("lifetime", "2h"), ("pricePerHour", "0.5"), ("estimatedCost", "0.01")]
            {
                status.as_object_mut().unwrap().entry(key).or_insert(value.into());
            }
            let (status, now) = (serde_json::from_value(status).unwrap(), now.parse().unwrap());
            assert_eq!(time_left(&status, now).map(|left| left.to_string()).as_deref(), left, "{status:?}");
            assert_eq!(cost(&status, now), Some(dollars), "{status:?}");
        }
    }
}
