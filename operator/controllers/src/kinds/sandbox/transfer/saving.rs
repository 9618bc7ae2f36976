//! One transfer, from the packing to the Secret.

use std::time::Duration;

use lizard_crds::{OutputFolder, Reason, Sandbox, SavedOutput, names::OUTPUT_KEY};
use lizard_guest::{LONGEST_OUTPUT, OUTPUT_PART};
use sha2::{Digest, Sha256};

use super::{
    job::{Job, Packed, problem},
    reader::{Reader, Unsaved},
};
use crate::{
    kinds::{
        common::Obstacle,
        sandbox::secret::{Purpose, SecretState},
    },
    object::{Cause, Object, State},
    remote::Results,
    store::{Bucket, Stores, Upload},
};

const RECENT_CHECK: Duration = Duration::from_secs(5);
const PART: u64 = OUTPUT_PART as u64;
/// As the schema has it.
const LONGEST_ERROR: usize = 4096;

pub struct Saving<'a> {
    pub job: &'a Job,
    pub object: &'a Object<Sandbox>,
    pub reader: Reader<'a>,
    pub kube: &'a kube::Client,
    pub stores: &'a Stores,
}

/// What has been saved so far, and a sentence for each thing that cannot be.
#[derive(Default)]
struct Tally {
    saved: Vec<SavedOutput>,
    problems: Vec<String>,
}

impl Tally {
    /// `None` for what the sandbox cannot give. The others are saved all the same.
    fn take<T>(&mut self, names: &[&str], attempt: Result<T, Unsaved>) -> Result<Option<T>, Obstacle> {
        match attempt {
            Ok(value) => Ok(Some(value)),
            Err(Unsaved::ForNow(obstacle)) => Err(obstacle),
            Err(Unsaved::ForGood(error)) => {
                let what = format!("cannot be read, since the sandbox {error}");
                self.problems.extend(names.iter().map(|name| problem(name, &what)));
                Ok(None)
            }
        }
    }
}

impl Saving<'_> {
    pub async fn run(&self) -> Result<Results, Obstacle> {
        let Self { job, reader, .. } = self;
        let mut tally = Tally::default();
        let mut names: Vec<&str> = job.outputs.iter().map(|output| output.name.as_str()).collect();
        names.extend(job.store.is_some().then_some(OUTPUT_KEY));
        // This comes before the store is asked, since it also stops a job that has run out of time.
        let collected = tally.take(&names, reader.collect(&job.collection()).await)?.unwrap_or_default();
        let (files, problems) = job.sort(&collected);
        tally.problems.extend(problems);

        if let Some(store) = &job.store {
            // Otherwise each transfer to a store that hangs would hold the room that all share, until it timed out.
            let checked = self.stores.open_checked(self.object.namespace(), store, RECENT_CHECK).await;
            let bucket = checked.map_err(|error| error.obstacle())?;
            for file in &files {
                let saved = tally.take(&[&file.name], self.upload(&bucket, file).await)?;
                tally.saved.extend(saved);
            }
        }
        self.write_secret(if job.store.is_some() { &[] } else { &files }, &mut tally).await?;

        let (logs, outputs): (Vec<_>, Vec<_>) = tally.saved.into_iter().partition(|saved| saved.name == OUTPUT_KEY);
        let mut error = tally.problems.join(". ");
        error.truncate(error.floor_char_boundary(LONGEST_ERROR));
        let (log, error) = (logs.into_iter().next().map(Box::new), Some(error).filter(|error| !error.is_empty()));
        Ok(Results { store: job.store.clone(), outputs, log, error })
    }

    async fn upload(&self, bucket: &Bucket, file: &Packed) -> Result<SavedOutput, Unsaved> {
        let key = OutputFolder::of(&self.object.meta, &self.job.guest.id).key(&bucket.store, &file.file_name());
        let hash = if file.size <= PART {
            let _room = self.reader.limits.for_part(file.size).await;
            let (hash, bytes) = hashed(Sha256::new(), self.reader.read(file.index, None, file.size).await?).await?;
            bucket.put(&key, bytes).await?;
            hash
        } else {
            let mut upload = bucket.upload(&key).await?;
            let sent = self.send_parts(&mut upload, file).await;
            if sent.is_err() {
                upload.abort().await;
            }
            sent?
        };
        Ok(file.saved(format!("{:x}", hash.finalize()), Some(bucket.store.url_of(&key))))
    }

    async fn send_parts(&self, upload: &mut Upload<'_>, file: &Packed) -> Result<Sha256, Unsaved> {
        let (mut hash, mut bytes);
        hash = Sha256::new();
        for number in 0..file.size.div_ceil(PART) {
            let length = PART.min(file.size - number * PART);
            self.reader.cut(file.index, number).await?;
            let _room = self.reader.limits.for_part(length).await;
            (hash, bytes) = hashed(hash, self.reader.read(file.index, Some(number), length).await?).await?;
            upload.add(bytes).await?;
        }
        upload.complete().await?;
        Ok(hash)
    }

    /// With the end of the log, which `kubectl lizard logs` reads, and `files`.
    async fn write_secret(&self, files: &[Packed], tally: &mut Tally) -> Result<(), Obstacle> {
        let Self { job, object, reader, kube, .. } = self;
        let _room =
            reader.limits.for_secret(files.iter().map(|file| file.size).sum::<u64>() + LONGEST_OUTPUT as u64).await;
        let mut values = Vec::new();
        for file in files {
            if let Some(bytes) = tally.take(&[&file.name], reader.read(file.index, None, file.size).await)? {
                tally.saved.push(file.saved(format!("{:x}", Sha256::digest(&bytes)), None));
                values.push((file.name.clone(), bytes));
            }
        }
        // As the last call, this also shows that no file was given up only because the whole sandbox had gone.
        let log = tally.take(&[OUTPUT_KEY], reader.end_of_log(job.last_step).await)?.unwrap_or_default();
        let stamp = format!("{} {} results", job.guest.id, job.last_step);
        match Purpose::Output.write_with(kube, object, &stamp, &[&log], values).await {
            Ok(SecretState::Foreign) => Err((State::Stalled, Purpose::Output.conflict(object))),
            Ok(_) => Ok(()),
            Err(failure) => Err((State::Progressing, failure.cause)),
        }
    }
}

/// On another thread, since a part takes long enough to delay every pass.
async fn hashed(hash: Sha256, bytes: Vec<u8>) -> Result<(Sha256, Vec<u8>), Unsaved> {
    let stopping =
        |_| Unsaved::ForNow((State::Progressing, Cause::new(Reason::SavingOutputs, "The operator is stopping")));
    tokio::task::spawn_blocking(move || (hash.chain_update(&bytes), bytes)).await.map_err(stopping)
}
