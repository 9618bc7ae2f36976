//! The fleet as tables, and one sandbox as a tree.

use std::io::stdout;

use lizard_crds::{Reason, names::phase};

use super::model::{BatchRow, Detail, Fleet, Part, Why};
use crate::screen::{Colour, paint, printable};

type Cell = (String, Option<Colour>);

fn plain(text: impl ToString) -> Cell {
    (text.to_string(), None)
}

fn or_dash(value: Option<impl ToString>) -> Cell {
    value.map_or_else(|| plain("-"), plain)
}

fn coloured(phase: &str) -> Cell {
    let colour = match phase {
        phase::RUNNING | phase::SUCCEEDED | phase::AVAILABLE | phase::ATTACHED | phase::EXPOSED => Some(Colour::Green),
        phase::PENDING | phase::STARTING | phase::TERMINATING => Some(Colour::Yellow),
        phase::PAUSED | phase::SLEEPING | phase::SUSPENDED | phase::EXPIRED => None,
        _ => Some(Colour::Red),
    };
    (phase.to_owned(), colour)
}

fn painted((text, colour): &Cell) -> String {
    colour.map_or_else(|| printable(text), |colour| paint(&stdout(), colour, &printable(text)))
}

fn dollars(amount: f64) -> String {
    // A sandbox that has only just started has cost next to nothing, and not nothing.
    if amount < 0.0001 { "<$0.0001".to_owned() } else { format!("${amount:.4}") }
}

/// The first column is the namespace, and is left out unless `everywhere`.
fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [Cell; N]>, everywhere: bool) -> String {
    let rows: Vec<_> =
        [headings.map(|heading| (heading.to_owned(), Some(Colour::Bold)))].into_iter().chain(rows).collect();
    let width = |cell: &Cell| cell.0.chars().count();
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or_default());
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).skip(usize::from(!everywhere));
        let line: String = cells.map(|(cell, widest)| painted(cell) + &" ".repeat(widest - width(cell) + 3)).collect();
        line.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn fleet(Fleet { sandboxes, batches, cost, limits }: &Fleet, everywhere: bool) -> String {
    let mut sections = Vec::new();
    if !sandboxes.is_empty() {
        let rows = sandboxes.iter().map(|row| {
            let reason = row.why.as_ref().map(|why| why.reason.as_str()).filter(|reason| *reason != row.phase);
            let reason = match (reason, &row.paused_for) {
                (Some(reason), Some(time)) if reason == <&str>::from(Reason::Idle) => {
                    Some(format!("Asleep for {time}"))
                }
                (reason, _) => reason.map(str::to_owned),
            };
            [
                plain(&row.namespace),
                plain(&row.name),
                coloured(&row.phase),
                or_dash(row.size.as_ref()),
                or_dash(row.time_left.as_ref()),
                or_dash(row.cost.map(dollars)),
                plain(reason.unwrap_or_default()),
            ]
        });
        sections.push(table(["NAMESPACE", "NAME", "PHASE", "SIZE", "TIME LEFT", "COST", "REASON"], rows, everywhere));
        let count = |phase| sandboxes.iter().filter(|row| row.phase == phase).count();
        let (running, sleeping) = (count(phase::RUNNING), count(phase::SLEEPING));
        let sleeping = if sleeping > 0 { format!(", {sleeping} sleeping") } else { String::new() };
        sections.push(format!("{running} of {} running{sleeping}, {} so far", sandboxes.len(), dollars(*cost)));
        let paused = sandboxes
            .iter()
            .filter(|row| row.phase != phase::SLEEPING)
            .filter_map(|row| Some([plain(&row.namespace), plain(&row.name), plain(row.paused_for.as_ref()?)]));
        if paused.clone().next().is_some() {
            sections.push(table(["NAMESPACE", "PAUSED DISK", "BILLING FOR"], paused, everywhere));
        }
    }
    if !batches.is_empty() {
        let rows = batches.iter().map(|row| {
            let [active, succeeded, failed] = [row.active, row.succeeded, row.failed].map(plain);
            let (namespace, name, cost) = (plain(&row.namespace), plain(&row.name), or_dash(row.cost.map(dollars)));
            [namespace, name, coloured(&row.phase), or_dash(row.total), active, succeeded, failed, cost]
        });
        let headings = ["NAMESPACE", "BATCH", "PHASE", "ITEMS", "ACTIVE", "SUCCEEDED", "FAILED", "COST"];
        sections.push(table(headings, rows, everywhere));
    }
    if !limits.is_empty() {
        let rows = limits.iter().map(|row| {
            let (used, limit) = if row.resource.starts_with("usd/") {
                (or_dash(row.used.map(dollars)), format!("${}", row.limit))
            } else {
                (or_dash(row.used), row.limit.to_string())
            };
            let used = (used.0, (row.used >= Some(row.limit)).then_some(Colour::Red));
            [plain(&row.namespace), plain(&row.policy), plain(&row.resource), used, plain(limit)]
        });
        sections.push(table(["NAMESPACE", "POLICY", "RESOURCE", "USED", "LIMIT"], rows, everywhere));
    }
    sections.join("\n\n")
}

pub fn tree(Detail { sandbox, volume, ports }: &Detail) -> String {
    let parts: Vec<_> =
        volume.iter().map(|part| ("Volume", part)).chain(ports.iter().map(|part| ("ExposedPort", part))).collect();
    let stem = if parts.is_empty() { "  " } else { "│ " };
    let machine = [&sandbox.size, &sandbox.template, &sandbox.region, &sandbox.id].map(Option::clone);
    let time_left = sandbox.time_left.as_ref().map(|left| format!("time left: {left}"));
    let paused = sandbox.paused_for.as_ref().map(|time| format!("paused for: {time}"));
    let idle = sandbox.idle_timeout.as_ref().map(|timeout| format!("idle timeout: {timeout}"));
    let exit = sandbox.exit_code.map(|code| format!("exit code: {code}"));
    let cost = sandbox.cost.map(|cost| format!("cost so far: {}", dollars(cost)));

    let mut lines = vec![heading("Sandbox", &sandbox.name, &sandbox.phase)];
    let facts =
        [listed(machine), listed([time_left, idle, paused, exit, cost])].into_iter().filter(|line| !line.is_empty());
    lines.extend(facts.chain(explained(sandbox.why.as_ref())).map(|line| format!("{stem}{line}")));
    for (index, (kind, Part { name, phase, size_gb, port, url, why })) in parts.iter().enumerate() {
        let (branch, stem) = if index + 1 == parts.len() { ("└─ ", "     ") } else { ("├─ ", "│    ") };
        let facts = [
            size_gb.map(|size| format!("{size} GB at /workspace")),
            port.map(|port| format!("port {port}")),
            url.clone(),
        ];
        lines.push(format!("{branch}{}  {}", heading(kind, name, phase), listed(facts)).trim_end().to_owned());
        lines.extend(explained(why.as_ref()).into_iter().map(|line| format!("{stem}{line}")));
    }
    lines.join("\n")
}

pub fn batch(row: &BatchRow) -> String {
    let counts = row
        .total
        .map(|total| format!("{} of {total} succeeded, {} failed, {} active", row.succeeded, row.failed, row.active));
    let cost = row.cost.map(|cost| format!("cost so far: {}", dollars(cost)));
    let failed = row.failed_indexes.as_ref().map(|indexes| format!("failed: {indexes}"));
    let facts = [listed([counts, cost]), listed([failed])].into_iter().filter(|line| !line.is_empty());
    let lines = facts.chain(explained(row.why.as_ref())).map(|line| format!("\n  {line}"));
    heading("SandboxBatch", &row.name, &row.phase) + &lines.collect::<String>()
}

fn heading(kind: &str, name: &str, phase: &str) -> String {
    format!("{kind} {}  {}", paint(&stdout(), Colour::Bold, name), painted(&coloured(phase)))
}

fn listed<const N: usize>(facts: [Option<String>; N]) -> String {
    printable(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn explained(why: Option<&Why>) -> Vec<String> {
    let Some(Why { reason, message, remedy }) = why else { return Vec::new() };
    let why = format!("Why: {}: {}", printable(reason), printable(message));
    [why].into_iter().chain(remedy.iter().map(|remedy| format!("What to do: {remedy}"))).collect()
}
