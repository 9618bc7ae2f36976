//! A model of volumes: a name is unique in its project, and a volume is attached to one sandbox at a time.

use lizard_client::{Class, NewVolume, Volume};

use super::request::{Answer, error};
use crate::world::World;

impl World {
    pub fn create_volume(&mut self, project: &'static str, new: &NewVolume) -> Answer<Volume> {
        let existing =
            self.list_volumes(project).into_iter().find(|volume| volume.name == new.name).map(|volume| volume.id);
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
            self.lizard.projects.insert(id.clone(), project);
            id.into()
        });
        self.get_volume(&id)
    }

    pub fn list_volumes(&self, project: &str) -> Vec<Volume> {
        let ids = self.lizard.volumes.keys().filter(|id| self.lizard.is_in(project, id));
        ids.filter_map(|id| self.get_volume(id).ok()).collect()
    }

    pub fn get_volume(&self, id: &str) -> Answer<Volume> {
        let Some(volume) = self.lizard.volumes.get(id) else { return error(Class::NotFound) };
        let holder = self
            .lizard
            .machines
            .values()
            .find(|machine| machine.exists(self.now) && machine.volume.as_deref() == Some(id));
        Ok(Volume { attached_to: holder.map(|machine| machine.record.id.clone()), ..volume.clone() })
    }

    pub fn resize_volume(&mut self, id: &str, size_gb: i32) -> Answer<Volume> {
        self.lizard
            .volumes
            .entry(id.to_owned())
            .and_modify(|volume| volume.size_gb = volume.size_gb.max(Some(size_gb)));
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
