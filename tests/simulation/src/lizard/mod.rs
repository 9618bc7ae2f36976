//! A model of Lizard: no idempotency key, no tags in lists, and new sandboxes that are missing for a while.

mod guest;
mod power;
mod snapshots;

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, Error, NewSandbox, NewVolume, Sandbox, SnapshotState, State, Volume};

pub use self::snapshots::Image;
use lizard_daemon::time::{Moment, seconds};

use self::{guest::Inside, power::Flaw};
use super::world::{Sim, World};

/// The promises assume that a create has landed and shows within `--create-window`. These two add up to less.
const LONGEST_REQUEST_MILLIS: i64 = 50_000;
const LONGEST_LAG_MILLIS: i64 = 40_000;

pub struct Machine {
    pub record: Sandbox,
    pub volume: Option<String>,
    pub ports: BTreeSet<u16>,
    /// Until then it is missing from lists, and answers 404.
    pub shows_at: Timestamp,
    /// It is gone at this time or at its deadline, whichever is first.
    pub removed_at: Timestamp,
    /// How long its row outlives it.
    lingers: SignedDuration,
    /// What lists show of it in place of its record, and until when.
    old_row: Option<(Sandbox, Timestamp)>,
    /// Since when its deadline has stood still.
    pub paused_at: Option<Timestamp>,
    pub crashed_at: Timestamp,
    flaw: Option<Flaw>,
    pub inside: Inside,
}

impl Machine {
    fn ends_at(&self) -> Timestamp {
        self.removed_at.min(self.record.deadline.filter(|_| self.paused_at.is_none()).unwrap_or(Timestamp::MAX))
    }

    pub fn dies_at(&self) -> Timestamp {
        self.ends_at().min(self.crashed_at)
    }

    pub fn exists(&self, now: Timestamp) -> bool {
        now < self.ends_at()
    }

    /// Whether it runs, or could be resumed.
    pub fn is_alive(&self, now: Timestamp) -> bool {
        now < self.dies_at()
    }

    pub fn runs(&self, now: Timestamp) -> bool {
        self.exists(now) && self.record.state == State::Running
    }

    pub fn has_flaw(&self) -> bool {
        self.flaw.is_some()
    }

    pub fn fails_to_resume(&self) -> bool {
        self.flaw == Some(Flaw::FailsToResume)
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.record.tags.as_ref()?.get(key).map(String::as_str)
    }
}

#[derive(Default)]
pub struct Lizard {
    pub machines: BTreeMap<String, Machine>,
    pub volumes: BTreeMap<String, Volume>,
    pub snapshots: BTreeMap<String, Image>,
    volumes_made: usize,
}

type Answer<T> = Result<T, Error>;

fn error<T>(class: Class) -> Answer<T> {
    Err(Error::new(class, "from the model"))
}

/// Sends a request. It takes effect when it arrives, even if the sender has crashed by then.
pub async fn send<T: 'static>(sim: &Sim, effect: impl FnOnce(&mut World) -> Answer<T> + 'static) -> Answer<T> {
    let (delay, failure, is_lost) = {
        let mut world = sim.world();
        let is_slow = world.chance(|it| it.slow_request);
        let failure = world.chance(|it| it.lizard_failure).then(|| {
            use Class::*;
            let classes =
                [OutcomeUnknown, OutcomeUnknown, Unreachable, Busy, Unauthorized, RateLimited, Quota, Refused];
            let class = classes[world.rng.usize(..classes.len())];
            Error {
                retry_after: (class == RateLimited).then_some(Duration::from_secs(5)),
                ..Error::new(class, "a fault")
            }
        });
        (world.up_to(if is_slow { LONGEST_REQUEST_MILLIS } else { 200 }), failure, world.chance(|it| it.lost_reply))
    };
    let (answer, there) = (Rc::new(Cell::new(None)), sim.clone());
    let slot = answer.clone();
    sim.spawn(None, delay, async move { slot.set(Some(failure.map_or_else(|| effect(&mut there.world()), Err))) });
    if is_lost {
        // A gateway may give up before the request has even arrived.
        sim.sleep_up_to(2_000).await;
        return error(Class::OutcomeUnknown);
    }
    sim.sleep(delay).await;
    sim.sleep_up_to(200).await;
    answer.take().unwrap()
}

impl World {
    fn lag(&mut self) -> SignedDuration {
        if self.chance(|it| it.lag) { self.up_to(LONGEST_LAG_MILLIS) } else { seconds(0) }
    }

    pub fn create_sandbox(&mut self, new: &NewSandbox) -> Answer<Sandbox> {
        if let Some(volume) = &new.volume_id
            && self.get_volume(volume)?.attached_to.is_some()
        {
            return error(Class::Busy);
        }
        if let Some(snapshot) = &new.snapshot_id
            && self.snapshot(snapshot)?.record.state != SnapshotState::Ready
        {
            return error(Class::Busy);
        }
        let (now, keeps_limits) = (self.now, !self.chance(|it| it.ignored_limits));
        let (lag, lingers) = (self.lag(), self.lag());
        let flaw = self.chance(|it| it.power_failure).then(|| self.rng.choice(Flaw::ALL)).flatten();
        let record = Sandbox {
            id: format!("sb-{}", self.lizard.machines.len()).into(),
            started_at: Some(now),
            deadline: Some(now + new.timeout.max(lizard_client::MIN_TIMEOUT)),
            size: Some(new.size.clone()),
            price_per_hour: Some(0.0162),
            tags: Some(new.tags.clone()),
            internet_access: new.internet_access.filter(|_| keeps_limits),
            ..Sandbox::default()
        };
        self.tell(format_args!(
            "Lizard made {} for {:?}, showing after {lag:#}, with flaw {flaw:?}",
            record.id, new.tags
        ));
        let reply = Sandbox { started_at: None, tags: None, ..record.clone() };
        let machine = Machine {
            record,
            volume: new.volume_id.clone().map(Into::into),
            ports: BTreeSet::new(),
            shows_at: now.plus(lag),
            removed_at: Timestamp::MAX,
            lingers,
            old_row: None,
            paused_at: None,
            crashed_at: Timestamp::MAX,
            flaw,
            inside: Inside::default(),
        };
        self.lizard.machines.insert(reply.id.to_string(), machine);
        Ok(reply)
    }

    pub fn list_sandboxes(&self) -> Vec<Sandbox> {
        let is_listed = |it: &&Machine| it.shows_at <= self.now && self.now < it.ends_at().plus(it.lingers);
        let row = |it: &Machine| match &it.old_row {
            Some((old, until)) if self.now < *until => Sandbox { tags: None, ..old.clone() },
            _ => Sandbox { tags: None, ..it.record.clone() },
        };
        self.lizard.machines.values().filter(is_listed).map(row).collect()
    }

    pub fn machine(&mut self, id: &str) -> Answer<&mut Machine> {
        let now = self.now;
        let shown = self.lizard.machines.get_mut(id).filter(|it| it.shows_at <= now && it.exists(now));
        shown.map_or_else(|| error(Class::NotFound), Ok)
    }

    pub fn delete_sandbox(&mut self, id: &str) -> Answer<()> {
        self.machine(id)?.removed_at = self.now;
        self.tell(format_args!("Lizard deleted {id}"));
        Ok(())
    }

    pub fn set_timeout(&mut self, id: &str, timeout: Duration) -> Answer<Sandbox> {
        let (now, machine) = (self.now, self.machine(id)?);
        machine.record.deadline = Some(machine.paused_at.unwrap_or(now) + timeout.max(lizard_client::MIN_TIMEOUT));
        Ok(machine.record.clone())
    }

    pub fn create_volume(&mut self, new: &NewVolume) -> Answer<Volume> {
        let existing = self.lizard.volumes.values().find(|it| it.name == new.name).map(|it| it.id.clone());
        let id = existing.unwrap_or_else(|| {
            self.lizard.volumes_made += 1;
            let id = format!("vol-{}", self.lizard.volumes_made);
            self.tell(format_args!("Lizard made {id} as {}", new.name));
            let volume = Volume {
                id: id.as_str().into(),
                name: new.name.clone(),
                size_gb: Some(new.size_gb),
                ..Volume::default()
            };
            self.lizard.volumes.insert(id.clone(), volume);
            id.into()
        });
        self.get_volume(&id)
    }

    pub fn list_volumes(&self) -> Vec<Volume> {
        self.lizard.volumes.keys().filter_map(|id| self.get_volume(id).ok()).collect()
    }

    pub fn get_volume(&self, id: &str) -> Answer<Volume> {
        let Some(volume) = self.lizard.volumes.get(id) else { return error(Class::NotFound) };
        let holder = self.lizard.machines.values().find(|it| it.exists(self.now) && it.volume.as_deref() == Some(id));
        Ok(Volume { attached_to: holder.map(|it| it.record.id.clone()), ..volume.clone() })
    }

    pub fn resize_volume(&mut self, id: &str, size_gb: i32) -> Answer<Volume> {
        self.lizard.volumes.entry(id.to_owned()).and_modify(|it| it.size_gb = it.size_gb.max(Some(size_gb)));
        self.get_volume(id)
    }

    pub fn delete_volume(&mut self, id: &str) -> Answer<()> {
        if self.get_volume(id)?.attached_to.is_some() {
            return error(Class::Busy);
        }
        self.lizard.volumes.remove(id);
        self.tell(format_args!("Lizard deleted {id}"));
        Ok(())
    }
}
