//! Everything that the emulator knows, and the ways to steer it.
//!
//! No lock is held across an await, and no two are held at once.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::control::{Calls, ControlError, Fault, FaultStatus, Meddle, Settings, State};
use crate::faults::Faults;
use crate::isolation::Tools;
use crate::journal::Journal;
use crate::world::World;

/// One emulated account. Its public methods are the [control API](crate::control) without HTTP.
pub struct Service {
    pub(crate) control_key: String,
    pub(crate) journal: Mutex<Journal>,
    pub(crate) faults: Mutex<Faults>,
    world: Mutex<World>,
    /// Tells [`Service::keep_time`] that something may fall due sooner.
    touched: Notify,
}

impl Service {
    /// An account with nothing in it, whose sandboxes are made from the default [`Tools`].
    pub fn new(settings: Settings) -> Result<Self, ControlError> {
        Self::with_tools(settings, Tools::default())
    }

    /// An account with nothing in it, whose sandboxes are made from these tools.
    pub fn with_tools(settings: Settings, tools: Tools) -> Result<Self, ControlError> {
        check(&settings)?;
        Ok(Self {
            control_key: settings.api_key.clone(),
            journal: Mutex::default(),
            faults: Mutex::default(),
            world: Mutex::new(World::new(settings, tools)),
            touched: Notify::new(),
        })
    }

    /// The world, brought up to the present.
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        let world = self.advanced();
        self.touched.notify_one();
        world
    }

    fn advanced(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock();
        world.advance(jiff::Timestamp::now());
        world
    }

    /// Moves the world on whenever something falls due, so that processes die on time even if nobody calls.
    pub(crate) async fn keep_time(self: Arc<Self>) {
        loop {
            let wait = self.advanced().time_to_next_event().unwrap_or(Duration::MAX);
            let _ = tokio::time::timeout(wait, self.touched.notified()).await;
        }
    }

    /// What exists, and what has lately ended.
    pub fn state(&self) -> State {
        self.world().state()
    }

    /// The calls so far.
    pub fn calls(&self) -> Calls {
        self.journal.lock().calls()
    }

    /// Empties the log and zeroes the counts.
    pub fn forget_calls(&self) {
        self.journal.lock().forget();
    }

    /// Adds a fault after those that exist.
    pub fn add_fault(&self, fault: Fault) -> Result<FaultStatus, ControlError> {
        self.faults.lock().add(fault).map_err(ControlError::Invalid)
    }

    /// The faults that have not been cleared, used up or not.
    pub fn faults(&self) -> Vec<FaultStatus> {
        self.faults.lock().statuses()
    }

    /// Clears one fault, and releases the calls that wait on it.
    pub fn clear_fault(&self, id: u64) -> Result<(), ControlError> {
        let cleared = self.faults.lock().clear(id);
        cleared.then_some(()).ok_or_else(|| ControlError::NotFound { kind: "fault", id: id.to_string() })
    }

    /// Clears every fault, and releases every waiting call.
    pub fn clear_faults(&self) {
        self.faults.lock().clear_all();
    }

    /// The settings of the moment.
    pub fn settings(&self) -> Settings {
        self.world().settings.clone()
    }

    /// Changes the settings, all at once or not at all.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<Settings, ControlError> {
        self.replace_settings(|mut settings| {
            change(&mut settings);
            Ok(settings)
        })
    }

    pub(crate) fn replace_settings(
        &self,
        replace: impl FnOnce(Settings) -> Result<Settings, ControlError>,
    ) -> Result<Settings, ControlError> {
        let mut world = self.world();
        let settings = replace(world.settings.clone())?;
        check(&settings)?;
        world.settings = settings.clone();
        Ok(settings)
    }

    /// Changes a sandbox, volume or snapshot behind the caller's back.
    pub fn meddle(&self, meddle: Meddle) -> Result<(), ControlError> {
        self.world().meddle(meddle)
    }
}

fn check(settings: &Settings) -> Result<(), ControlError> {
    let invalid = |message: String| Err(ControlError::Invalid(message));
    if settings.api_key.is_empty() || !settings.api_key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return invalid("the key must be one or more printable ASCII characters, without spaces".into());
    }
    if settings.projects.iter().any(String::is_empty) {
        return invalid("a project id must not be empty".into());
    }
    match settings.closed_regions.iter().find(|id| crate::catalog::region(id).is_none()) {
        Some(id) => invalid(format!("there is no region {id:?} to close: /api/regions lists them")),
        None => Ok(()),
    }
}
