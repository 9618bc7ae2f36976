//! Two live clusters with one id, in one project: they delete nothing of each other's.
//!
//! Each is a whole world with a storm of its own, and they take turns with one model of Lizard. The second is either
//! new, as with a copied values file, or a clone of the first at some moment. The other promises assume a cluster that
//! is alone with its id, so only this one is checked:
//!
//! - Neither deletes a sandbox whose start the other planned.
//! - Each notices a sandbox that the other keeps running.
//! - Once it has, it deletes no volume, and a clone deletes no sandbox that it inherited.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use lizard_controllers::{ownership::provenance::{History, OtherCluster, Provenance, Survey}, kinds::{sandbox, volume}, settings::Settings};
use lizard_crds::names::tag;
use lizard_daemon::time::{Moment, seconds};

use super::{Run, first_failure, mutants::{Planners, REAL}, replica, users, world::{Sim, Weather, World}};

const RUNS_IN_CI: u64 = 300;

/// What one cluster's operators have done, for the promise to be checked against.
#[derive(Default)]
pub struct Deeds {
    nonces: BTreeSet<String>,
    deletions: Vec<Deletion>,
}

struct Deletion {
    id: String,
    knew_of_other: bool,
    knew_of_clone: bool,
}

/// What `HistoryStore` does. The history outlives replicas, as the Lease that holds it does.
impl World {
    fn provenance(&mut self) -> &mut Provenance {
        &mut Rc::make_mut(&mut self.settings).provenance
    }

    pub fn begin_term(&mut self) {
        let (now, seed) = (self.now, self.run.seed);
        let provenance = self.provenance();
        let id = fastrand::Rng::with_seed(seed ^ now.as_millisecond().unsigned_abs()).u64(..);
        (provenance.term, provenance.survey) = (Some(provenance.history.next_term(id, now)), Survey::Alone);
    }

    pub fn record_start(&mut self, nonce: &str) {
        let now = self.now;
        let Provenance { term, history, .. } = self.provenance();
        Arc::make_mut(history).record(nonce, term.as_ref().unwrap(), now);
        self.deeds.nonces.insert(nonce.to_owned());
    }

    pub fn set_survey(&mut self, found: Option<OtherCluster>) {
        let provenance = self.provenance();
        if let Some(other @ OtherCluster { proved_until: Some(_), .. }) = &found {
            Arc::make_mut(&mut provenance.history).note(other.clone());
        }
        provenance.survey = found.map_or(Survey::Alone, Survey::Found);
    }

    pub fn note_deletion(&mut self, id: &str) {
        let provenance = &self.settings.provenance;
        self.deeds.deletions.push(Deletion {
            id: id.to_owned(),
            knew_of_other: provenance.other_cluster(self.now).is_some(),
            knew_of_clone: provenance.other_cluster(self.now).is_some_and(|other| other.is_clone),
        });
    }
}

/// Lets a world run on for a second. Whatever else it breaks meanwhile is not this promise's business.
fn advance(sim: &Sim) {
    let end = sim.now().plus(seconds(1));
    for _ in 0..100 {
        if sim.run_for(end.duration_since(sim.now())).is_ok() {
            return;
        }
    }
    panic!("the world is in a busy loop");
}

fn hand_over_lizard(from: &Sim, to: &Sim) {
    std::mem::swap(&mut from.world().lizard, &mut to.world().lizard);
}

fn play(seed: u64, planners: Planners) -> Result<(), String> {
    let [first, second] = [2 * seed, 2 * seed + 1].map(|seed| Sim::new(Run::new(seed, planners)));
    users::add_strangers(&first);
    replica::start(&first);
    first.spawn(None, seconds(0), users::storm(first.clone()));
    let head_start = first.world().rng.i64(1..100);
    (0..head_start).for_each(|_| advance(&first));

    let mut inherited = BTreeSet::new();
    if seed.is_multiple_of(2) {
        let (original, mut clone) = (first.world(), second.world());
        clone.cluster = original.cluster.clone();
        clone.provenance().history = original.settings.provenance.history.clone();
        inherited.clone_from(&original.deeds.nonces);
        // A create that is on record and not yet sent is open in both.
        for object in original.cluster.sandboxes.objects.values() {
            let intent = sandbox::record::Intent::read(object).ok().flatten();
            inherited.extend(intent.iter().flat_map(|intent| intent.nonces()).map(str::to_owned));
        }
    }
    // The original goes on while its copy is on the way.
    let delay = first.world().rng.i64(1..40);
    (0..delay).for_each(|_| advance(&first));
    second.world().now = first.now();
    replica::start(&second);
    second.spawn(None, seconds(0), users::storm(second.clone()));

    let run_both = |duration: i64| {
        (0..duration).try_for_each(|_| {
            advance(&first);
            check_deletions(&mut first.world(), &second.world(), &inherited, false)?;
            hand_over_lizard(&first, &second);
            advance(&second);
            check_deletions(&mut second.world(), &first.world(), &inherited, true)?;
            hand_over_lizard(&second, &first);
            Ok::<_, String>(())
        })
    };
    run_both(users::STORM.as_secs())?;
    for sim in [&first, &second] {
        sim.world().weather = Weather::CALM;
        replica::keep_one(sim);
    }
    run_both(400)?;
    check_awareness([&first, &second], &inherited)?;
    users::delete_everything(&second);
    run_both(60)
}

/// `own` has the model of Lizard.
fn check_deletions(
    own: &mut World,
    other: &World,
    inherited: &BTreeSet<String>,
    is_second: bool,
) -> Result<(), String> {
    for Deletion { id, knew_of_other, knew_of_clone } in std::mem::take(&mut own.deeds.deletions) {
        let Some(machine) = own.lizard.machines.get(&id) else {
            if knew_of_other {
                return Err(format!("deleted the volume {id}, though it knew of the other cluster"));
            }
            continue;
        };
        let nonce = machine.tag(tag::START).unwrap_or_default();
        if other.deeds.nonces.contains(nonce) && !inherited.contains(nonce) {
            return Err(format!("deleted the sandbox {id}, which the other cluster started"));
        }
        if is_second && knew_of_clone && inherited.contains(nonce) {
            return Err(format!("deleted the inherited sandbox {id}, though it knew of the original"));
        }
    }
    Ok(())
}

fn check_awareness(sims: [&Sim; 2], inherited: &BTreeSet<String>) -> Result<(), String> {
    let [first, second] = sims.map(Sim::world);
    for (own, other) in [(&first, &second), (&second, &first)] {
        let is_others = |nonce: &str| other.deeds.nonces.contains(nonce) && !inherited.contains(nonce);
        let is_settled = |started| started < Some(first.now.minus(seconds(120)));
        let shown = first.our_machines().find(|machine| {
            machine.runs(first.now)
                && is_settled(machine.record.started_at)
                && machine.tag(tag::START).is_some_and(is_others)
        });
        if let Some(machine) = shown.filter(|_| own.settings.provenance.other_cluster(own.now).is_none()) {
            return Err(format!("overlooked {}, which the other cluster runs", machine.record.id));
        }
    }
    Ok(())
}

#[test]
fn two_clusters_with_one_id_delete_nothing_of_each_others() {
    let runs = super::variable("SIMULATION_RUNS").unwrap_or(RUNS_IN_CI);
    if let Some(failure) = first_failure(0..runs, |seed| play(seed, REAL)) {
        panic!("{}", failure.lines().next().unwrap());
    }
}

fn alone(settings: &Settings) -> Settings {
    let provenance = Provenance { term: settings.provenance.term.clone(), ..Default::default() };
    Settings { provenance, ..settings.clone() }
}

/// The sweeper's view, with every sandbox of this cluster id taken for one that was started here.
fn trusts_the_cluster_id(provenance: &Provenance, nonce: &str) -> Provenance {
    let (mut history, term) = (History::default(), provenance.term.clone());
    history.record(nonce, term.as_ref().unwrap(), jiff::Timestamp::MIN);
    Provenance { term, history: history.into(), survey: Survey::Alone }
}

#[test]
fn every_planner_that_overlooks_the_other_cluster_is_caught() {
    let volume: fn(volume::Observed) -> volume::Plan =
        |observed| volume::plan(&volume::Observed { settings: &alone(observed.settings), ..observed });
    let sandbox: fn(sandbox::Observed) -> sandbox::Plan =
        |observed| sandbox::plan(&sandbox::Observed { settings: &alone(observed.settings), ..observed });
    for (complaint, planners) in [
        ("deleted the sandbox", Planners { sweeper: trusts_the_cluster_id, ..REAL }),
        ("deleted the volume", Planners { volume, ..REAL }),
        ("deleted the inherited", Planners { sandbox, ..REAL }),
    ] {
        let attempt = |seed| {
            play(seed, planners).or_else(|failure| if failure.starts_with(complaint) { Err(failure) } else { Ok(()) })
        };
        assert!(first_failure(0..RUNS_IN_CI, attempt).is_some(), "no run has {complaint} of the other cluster");
    }
}
