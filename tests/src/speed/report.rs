//! The targets, and the tables that hold the rounds against them.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Write;

use super::Scenario::{
    self, Batch, Burst, Commands, Expiry, Fleet, Flood, Gateway, Jobs, LargeBatch, Outputs, Queue, Sleep, Steady,
    Tenants,
};
use super::flood::FLOODS;
use super::round::number;
use super::{Round, percentile};

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A target's value in one round, from its figures.
type Value = fn(&dyn Fn(&str) -> f64) -> f64;

#[rustfmt::skip]
const TARGETS: &[(Scenario, &str, Bound, Value)] = {
    use Bound::{AtLeast, AtMost};
    &[
        (Burst, "Burst: starts a second, over the floor's", AtLeast(0.85),
            |of| of("operator starts a second") / of("floor starts a second")),
        (Burst, "Burst: starts a second, over Kopf's", AtLeast(1.7),
            |of| of("operator starts a second") / of("Kopf starts a second")),
        (Burst, "Burst: deletes a second, over the floor's", AtLeast(0.85),
            |of| of("operator deletes a second") / of("floor deletes a second")),
        (Burst, "Batch: starts a second, over the floor's", AtLeast(1.1),
            |of| of("operator starts a second in a batch") / of("floor starts a second")),
        (Burst, "CPU for each start, over Kopf's", AtMost(0.2),
            |of| of("operator CPU for each start, ms") / of("Kopf CPU for each start, ms")),
        (Steady, "Steady load: p50, over the floor's", AtMost(1.5), |of| of("operator p50, ms") / of("floor p50, ms")),
        (Steady, "Steady load: p99, over the floor's", AtMost(3.0), |of| of("operator p99, ms") / of("floor p99, ms")),
        (Fleet, "Memory when idle, MiB", AtMost(24.0), |of| of("operator memory when idle, MiB")),
        (Fleet, "Memory for each sandbox of the fleet, KiB", AtMost(5.0),
            |of| of("operator memory for each of the fleet, KiB")),
        (Fleet, "Settled fleet: writes", AtMost(0.0), |of| of("operator writes when settled")),
        (Fleet, "Settled fleet: listings for each interval", AtMost(1.0), |of| of("operator listings for each interval")),
        (Fleet, "Settled fleet: % of a core", AtMost(1.0), |of| of("operator CPU when settled, % of a core")),
        (Fleet, "Restart and failover: creates, writes and GETs for settled sandboxes", AtMost(0.0),
            |of| of("operator creates beyond the two new ones") + of("operator requests about settled sandboxes")),
        (Fleet, "Restart: time until a new Sandbox is Ready, over that of listing", AtMost(2.0),
            |of| of("operator time from a restart to Ready, s") / of("floor time to list the fleet, s")),
        (Fleet, "Failover: the same", AtMost(2.0),
            |of| of("operator time from a failover to Ready, s") / of("floor time to list the fleet, s")),
        (Fleet, "From burst to fleet: growth of the time for each, over the floor's", AtMost(1.2), |of| {
            let growth = |whose| {
                of(&format!("{whose} time for each of the rest, ms"))
                    / of(&format!("{whose} time for each of the first burst, ms"))
            };
            growth("operator") / growth("floor")
        }),
        (Fleet, "From burst to fleet: growth of the memory for each", AtMost(1.2),
            |of| of("operator memory for each of the fleet, KiB") / of("operator memory for each of the first burst, KiB")),
        (Tenants, "From a small fleet of tenants to a large one: growth of the CPU for each", AtMost(1.2), |of| {
            let cpu = |which| of(&format!("operator CPU for each of the {which} fleet of tenants, ms"));
            cpu("large") / cpu("small")
        }),
        (Queue, "From a short queue to a long one: growth of the CPU for each", AtMost(1.2),
            |of| of("operator CPU for each of the long queue, ms") / of("operator CPU for each of the short queue, ms")),
        (Expiry, "Expiry: seconds to the last delete, beyond 1.5 times those of bare deletes", AtMost(1.0), |of| {
            of("operator time from the expiry to the last delete, s")
                - 1.5 * of("floor time from the expiry to the last delete, s")
        }),
        (Sleep, "Wake: ms added to Lizard's own resume, at p50", AtMost(100.0),
            |of| of("gateway wake p50, ms") - of("direct wake p50, ms")),
        (Sleep, "Wake: the same at p99", AtMost(300.0), |of| of("gateway wake p99, ms") - of("direct wake p99, ms")),
        (Sleep, "Named fleet with a hundredth awake: % of a core", AtMost(2.0),
            |of| of("operator CPU for the named fleet, % of a core")),
        (Outputs, "One very large output: the operator's peak memory, MiB", AtMost(100.0),
            |of| of("operator peak memory after one output, MiB")),
        (Outputs, "Many large outputs at once: the same", AtMost(100.0),
            |of| of("operator peak memory after many outputs at once, MiB")),
        (Batch, "Batch: % of its places that are busy", AtLeast(90.0), |of| of("operator places busy in the medium batch, %")),
        (Batch, "From a small batch to a medium one: growth of the CPU for each item", AtMost(1.3), |of| {
            of("operator CPU for each item of the medium batch, ms") / of("operator CPU for each item of the small batch, ms")
        }),
        (LargeBatch, "Large batch: most Sandboxes at once, for each place", AtMost(3.0),
            |of| of("operator Sandboxes for each place of the large batch")),
        (LargeBatch, "Large batch: memory, over that with a small one", AtMost(1.3),
            |of| of("operator memory with the large batch, MiB") / of("operator memory with the small batch, MiB")),
        (Gateway, "Gateway: ms added at p50", AtMost(1.0), |of| of("gateway p50, ms") - of("direct p50, ms")),
        (Gateway, "Gateway: ms at p99, beyond nginx's", AtMost(1.0), |of| of("gateway p99, ms") - of("nginx p99, ms")),
        (Gateway, "Gateway: calls a second, over nginx's", AtLeast(0.7),
            |of| of("gateway calls a second") / of("nginx calls a second")),
        (Gateway, "Gateway: MiB added while it streams", AtMost(5.0), |of| of("gateway memory added by the streams, MiB")),
        (Flood, "A quiet tenant's p99 in the worst flood, over that alone", AtMost(2.0), |of| {
            let floods = FLOODS.map(|sort| of(&format!("gateway p99 of a quiet tenant in a flood of {sort}, ms")));
            floods.into_iter().fold(0.0, f64::max) / of("gateway p99 of a quiet tenant alone, ms")
        }),
        (Flood, "The same, over that at a gateway of its own on the same machine", AtMost(2.0), |of| {
            let p99 = |whose, sort| of(&format!("{whose} p99 of a quiet tenant in a flood of {sort}, ms"));
            FLOODS.map(|sort| p99("gateway", sort) / p99("unshared", sort)).into_iter().fold(0.0, f64::max)
        }),
        (Jobs, "From a job's exit to its sandbox's deletion: seconds at p99", AtMost(1.0), |of| {
            let delay = |which| of(&format!("operator time from the exit of a {which} job to its deletion, p99, s"));
            delay("short").max(delay("long"))
        }),
        (Jobs, "Deleting, pausing or running a job beside guests that hang, over that alone", AtMost(1.5), |of| {
            let time = |chore, when| of(&format!("operator time to {chore} {when}, s"));
            let chores = ["delete a job", "pause a job", "run a job elsewhere"];
            chores.map(|chore| time(chore, "beside guests that hang") / time(chore, "alone")).into_iter().fold(0.0, f64::max)
        }),
        (Commands, "A command in E2B's protocol: p50, over that in Lizard's", AtMost(1.5),
            |of| of("E2B p50, ms") / of("Lizard p50, ms")),
    ]
};

/// Two tables in Markdown: the targets, and the figures behind them.
pub fn report(rounds: &[Round]) -> String {
    let mut text = "| Measure | Median (least to most) | Rounds | Target | Met |\n|---|---|---|---|---|\n".to_owned();
    for (scenario, label, bound, value) in TARGETS {
        let values = rounds.iter().filter(|round| round.scenario == *scenario);
        let values = values.filter_map(|round| {
            let is_whole = Cell::new(true);
            let value = value(&|name| {
                is_whole.set(is_whole.get() && round.figures.contains_key(name));
                round.figures.get(name).copied().unwrap_or_default()
            });
            is_whole.get().then_some(value)
        });
        let mut values: Vec<_> = values.collect();
        let median = (!values.is_empty()).then(|| median(&mut values));
        let (target, is_met) = match *bound {
            Bound::AtLeast(least) => (format!("at least {least}"), median.map(|median| median >= least)),
            Bound::AtMost(most) => (format!("at most {most}"), median.map(|median| median <= most)),
        };
        let met = is_met.map_or("", |is_met| if is_met { "yes" } else { "**no**" });
        let _ = writeln!(text, "| {label} | {} | {} | {target} | {met} |", spread(&mut values), values.len());
    }

    let mut figures: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for round in rounds {
        for (name, value) in &round.figures {
            let (whose, what) = name.split_once(' ').unwrap_or_default();
            figures.entry((format!("{:?}", round.scenario), what, whose)).or_default().push(*value);
        }
    }
    text += "\n| Scenario | Figure | Whose | Median (least to most) |\n|---|---|---|---|\n";
    for ((scenario, what, whose), mut values) in figures {
        let _ = writeln!(text, "| {scenario} | {what} | {whose} | {} |", spread(&mut values));
    }
    text
}

fn median(values: &mut [f64]) -> f64 {
    (percentile(values, 0.5) + values[values.len() / 2]) / 2.0
}

fn spread(values: &mut [f64]) -> String {
    if values.is_empty() {
        return "not measured".to_owned();
    }
    let [median, least, most] = [median(values), percentile(values, 0.0), percentile(values, 1.0)].map(number);
    if least == most { median } else { format!("{median} ({least} to {most})") }
}
