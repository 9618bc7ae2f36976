//! One sandbox's disks and power switch.

use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::Frozen;
use super::{Boot, Disk, Error, Host, Result, layout};

pub struct Machine {
    host: Arc<Host>,
    template: String,
    root: Disk,
    /// The volume, if there is one.
    workspace: Arc<Disk>,
    power: Mutex<Power>,
    /// Held while a boot starts, so that calls which arrive together share it.
    starting: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Power {
    times_cut: u64,
    /// The latest, which may be over.
    boot: Option<Arc<Boot>>,
}

/// A machine's files at one time.
#[derive(Clone, Default)]
pub struct Image {
    root: Frozen,
    workspace: Frozen,
}

/// The right to use a machine, which lapses when it is powered off. So a call that found its sandbox running cannot
/// boot it after a pause.
pub struct MachinePermit {
    machine: Arc<Machine>,
    times_cut: u64,
}

impl Machine {
    pub fn new(host: Arc<Host>, template: String, image: Image, volume: Option<Arc<Disk>>) -> Self {
        let workspace = volume.unwrap_or_else(|| Arc::new(Disk::starting_from(image.workspace)));
        let (power, starting) = Default::default();
        Self { host, template, root: Disk::starting_from(image.root), workspace, power, starting }
    }

    pub fn permit(self: &Arc<Self>) -> MachinePermit {
        MachinePermit { machine: self.clone(), times_cut: self.power.lock().times_cut }
    }

    /// Kills every process.
    pub fn power_off(&self) {
        let mut power = self.power.lock();
        power.times_cut += 1;
        if let Some(boot) = &power.boot {
            boot.kill();
        }
    }

    pub fn has_booted(&self) -> bool {
        self.power.lock().boot.is_some()
    }

    /// Copies its files, without booting or stopping it.
    pub async fn image(&self) -> Result<Image> {
        Ok(Image { root: self.root.freeze(&self.host).await?, workspace: self.workspace.freeze(&self.host).await? })
    }
}

impl MachinePermit {
    /// The running boot, which is started if there is none.
    pub async fn boot(&self) -> Result<Arc<Boot>> {
        let Machine { host, template, root, workspace, starting, .. } = &*self.machine;
        let _alone = starting.lock().await;
        let latest = self.power()?.boot.clone();
        match latest {
            Some(boot) if !boot.is_over() => return Ok(boot),
            Some(boot) => boot.gone().await,
            None => {}
        }
        let (toolset, name) = (host.toolset().await?, template.clone());
        let root = root.open(toolset, move |toolset, path| layout::format(toolset, &name, path)).await?;
        let workspace = workspace.open(toolset, |_, _| Ok(())).await?;
        let boot = Arc::new(Boot::start(toolset, template, root, workspace).await?);
        self.power()?.boot = Some(boot.clone());
        Ok(boot)
    }

    fn power(&self) -> Result<parking_lot::MutexGuard<'_, Power>> {
        Some(self.machine.power.lock()).filter(|power| power.times_cut == self.times_cut).ok_or(Error::Stopped)
    }
}
