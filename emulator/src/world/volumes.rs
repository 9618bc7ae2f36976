//! The volumes, by id and by name.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::history::remember;
use crate::control::{EndCause, Ended, Volume};
use crate::isolation::Disk;

#[derive(Default)]
pub struct Volumes {
    created: u64,
    /// Each with its place in the order of creation.
    by_id: HashMap<String, (u64, Volume)>,
    ids_by_project_and_name: HashMap<(String, String), String>,
    /// By id, for those whose data anything has asked for.
    disks: HashMap<String, Arc<Disk>>,
    total_gb: u64,
    ended: VecDeque<Ended<Volume>>,
}

impl Volumes {
    /// The caller has checked that its name is free.
    pub fn insert(&mut self, volume: Volume) {
        self.created += 1;
        self.total_gb += u64::from(volume.size_gb);
        self.ids_by_project_and_name.insert((volume.project.clone(), volume.name.clone()), volume.id.clone());
        self.by_id.insert(volume.id.clone(), (self.created, volume));
    }

    pub fn with_id(&self, project: &str, id: &str) -> Option<&Volume> {
        self.by_id.get(id).map(|(_, volume)| volume).filter(|volume| volume.project == project)
    }

    pub fn named(&self, project: &str, name: &str) -> Option<&Volume> {
        self.with_id(project, self.ids_by_project_and_name.get(&(project.into(), name.into()))?)
    }

    pub fn resize(&mut self, id: &str, size_gb: u32) {
        if let Some((_, volume)) = self.by_id.get_mut(id) {
            self.total_gb = self.total_gb - u64::from(volume.size_gb) + u64::from(size_gb);
            volume.size_gb = size_gb;
        }
    }

    pub(super) fn attach(&mut self, id: &str, sandbox: Option<String>) {
        if let Some((_, volume)) = self.by_id.get_mut(id) {
            volume.attached_to = sandbox;
        }
    }

    pub(super) fn disk(&mut self, id: &str) -> Option<Arc<Disk>> {
        self.by_id.contains_key(id).then(|| self.disks.entry(id.into()).or_default().clone())
    }

    /// Returns whether there was such a volume.
    pub fn end(&mut self, id: &str, at: Timestamp, cause: EndCause) -> bool {
        let Some((_, last)) = self.by_id.remove(id) else { return false };
        self.disks.remove(id);
        self.total_gb -= u64::from(last.size_gb);
        self.ids_by_project_and_name.remove(&(last.project.clone(), last.name.clone()));
        remember(&mut self.ended, Ended { last, at, cause });
        true
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Volume> {
        let mut volumes: Vec<_> = self.by_id.values().collect();
        volumes.sort_unstable_by_key(|(serial, _)| *serial);
        volumes.into_iter().map(|(_, volume)| volume)
    }

    pub(super) fn ended(&self) -> impl Iterator<Item = &Ended<Volume>> {
        self.ended.iter()
    }

    pub fn total_gb(&self) -> u64 {
        self.total_gb
    }
}
