//! What the flags of `batch` ask for: a SandboxBatch, and the files of its items.

use anyhow::{Result, ensure};
use lizard_crds::{
    OutputStore, Reference, Sandbox, SandboxBatch, SandboxBatchSpec, SandboxSpec, SandboxTemplate, SandboxTemplateSpec,
    Source, TemplateMetadata, batch::ItemsFrom,
};

use super::items;
use crate::{
    args::{Batch, NewBatch, Usage},
    cluster::Cluster,
    commands::run::{fill_in, sort_files, variables},
    objects::random_word,
};

pub struct Request {
    /// It has no template until [`Self::complete`].
    pub batch: SandboxBatch,
    /// The items as JSON Lines, each part for one ConfigMap.
    pub parts: Vec<String>,
    /// What the flags say of each item's Sandbox.
    job: Sandbox,
}

impl Request {
    /// `None` if the flags are about a batch that exists.
    pub async fn new(flags: &Batch) -> Result<Option<Self>> {
        if flags.items.is_none() && flags.count.is_none() {
            return Ok(None);
        }
        let job = job(&flags.new)?;
        let name = flags.name.clone().unwrap_or_else(|| format!("batch-{}", random_word(6)));
        let parts = match &flags.items {
            Some(path) => items::read(path).await?,
            None => Vec::new(),
        };
        let files = items::keys(&name, &parts);
        let spec = SandboxBatchSpec {
            count: flags.count,
            items_from: (!files.is_empty())
                .then_some(ItemsFrom { config_map_key_ref: None, config_map_key_refs: files }),
            parallelism: flags.parallelism,
            backoff_limit: flags.new.retries,
            max_failed: flags.new.max_failed,
            ttl_after_finished: flags.new.ttl,
            ..SandboxBatchSpec::default()
        };
        let mut batch = SandboxBatch::new(&name, spec);
        batch.metadata.labels.clone_from(&job.metadata.labels);
        Ok(Some(Self { batch, parts, job }))
    }

    /// Gives the batch its template, which is a copy of `--from` with the other flags in it.
    pub async fn complete(&mut self, cluster: &Cluster, flags: &Batch) -> Result<()> {
        let mut job = self.job.clone();
        if let Some(name) = &flags.new.from {
            fill_in(&mut job, &cluster.get::<SandboxTemplate>(name).await?.spec, false)?;
        }
        ensure!(
            job.spec.is_job(),
            Usage("an item is a job, and the template has none: write a command after --".to_owned())
        );
        let (labels, annotations) =
            (job.metadata.labels.unwrap_or_default(), job.metadata.annotations.unwrap_or_default());
        let metadata = Some(TemplateMetadata { labels, annotations }).filter(|all| *all != TemplateMetadata::default());
        self.batch.spec.template = Some(SandboxTemplateSpec { metadata, sandbox: job.spec.for_item() });
        Ok(())
    }

    /// Whether the same command has made `existing`. A key has the hash of its items, and a name is random.
    pub fn has_made(&self, existing: &SandboxBatch) -> bool {
        let fixed = |spec: &SandboxBatchSpec| {
            let keys: Vec<_> = spec.item_files().iter().map(|file| file.key.clone()).collect();
            (spec.template.clone(), spec.count, keys, spec.backoff_limit, spec.max_failed)
        };
        existing.metadata.deletion_timestamp.is_none() && fixed(&self.batch.spec) == fixed(&existing.spec)
    }
}

fn job(flags: &NewBatch) -> Result<Sandbox> {
    ensure!(
        !flags.command.is_empty() || flags.from.is_some(),
        Usage("write what to run for each item: a command after --, or --from with a template that has one".to_owned())
    );
    let (files, copies) = sort_files(&flags.file)?;
    if let Some(copy) = copies.first() {
        let why = "a batch holds only text files, of 64 KiB in all: put it into a snapshot, and use --snapshot";
        return Err(Usage(format!("{} does not fit, since {why}", copy.local.display())).into());
    }
    let is_repeated = |name: &&String| flags.output.iter().filter(|output| output.name == **name).count() > 1;
    if let Some(name) = flags.output.iter().map(|output| &output.name).find(is_repeated) {
        return Err(Usage(format!("--output names {name} twice")).into());
    }
    let store = flags.output_store.clone().zip(flags.output_store_secret.clone());
    let spec = SandboxSpec {
        template: flags.template.clone(),
        source: flags
            .snapshot
            .clone()
            .map(|name| Box::new(Source { snapshot_ref: Some(Reference { name }), ..Source::default() })),
        size: flags.size.clone(),
        lifetime: flags.lifetime,
        network: flags.network.clone(),
        env: variables(&flags.env_file, &flags.env)?,
        files,
        command: flags.command.clone(),
        outputs: flags.output.clone(),
        output_store: store.map(|(url, name)| Box::new(OutputStore { url, secret_ref: Reference { name } })),
        ..SandboxSpec::default()
    };
    let mut job = Sandbox::new("", spec);
    job.metadata.labels = (!flags.label.is_empty()).then(|| flags.label.iter().cloned().collect());
    Ok(job)
}
