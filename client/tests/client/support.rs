//! An emulator with a client for it.

use std::time::Duration;

use lizard_client::{Client, Deadlines, NewSandbox, NewVolume, ProjectId, SandboxId};
use lizard_emulator::control::{Fault, Settings};
use lizard_emulator::{Emulator, Service};

/// Without the `liz_` prefix, so that only knowing the key can hide it.
pub const KEY: &str = "k3y-0f-the-tests";
pub fn project() -> ProjectId {
    Settings::DEFAULT_PROJECT.into()
}
pub const HOUR: Duration = Duration::from_hours(1);
pub const PATIENT: Deadlines = {
    let minute = Duration::from_mins(1);
    Deadlines { connect: minute, create: minute, snapshot: minute, other: minute }
};

pub struct Lizard {
    pub emulator: Emulator,
    pub client: Client,
}

pub fn client(url: &str, key: &str, deadlines: Deadlines) -> Client {
    Client::new(url.parse().unwrap(), key.parse().unwrap(), deadlines).unwrap()
}

impl Lizard {
    pub async fn start() -> Self {
        let settings = Settings { api_key: KEY.into(), record_lag: Duration::ZERO, ..Settings::default() };
        let emulator = Emulator::start(settings).await.unwrap();
        Self { client: client(&emulator.url(), KEY, PATIENT), emulator }
    }

    pub fn service(&self) -> &Service {
        self.emulator.service()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        self.service().configure(change).unwrap();
    }

    /// Strikes the next call only.
    pub fn next(&self, fault: Fault) {
        self.service().add_fault(fault.times(1)).unwrap();
    }

    pub async fn create(&self) -> SandboxId {
        self.client.create_sandbox(&sandbox()).await.unwrap().id
    }
}

pub fn sandbox() -> NewSandbox {
    let (project_id, template, size) = (project(), "base".into(), "small".into());
    NewSandbox { project_id, template, size, timeout: HOUR, ..NewSandbox::default() }
}

pub fn volume(name: &str) -> NewVolume {
    NewVolume { name: name.into(), size_gb: 2, region: None, get_or_create: false }
}
