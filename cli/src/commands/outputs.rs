//! `outputs`: lists, prints or downloads what one job has saved.

use std::{
    io::{Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use jiff::Timestamp;
use lizard_crds::{
    HasStatus, Lifetime, Sandbox,
    handover::HandedFile,
    names::{OUTPUT_KEY, condition::FINISHED},
};
use lizard_guest::LONGEST_OUTPUT;

use super::readiness::is_ending;
use crate::{
    args::Outputs,
    cleanup::Cleanup,
    cluster::Cluster,
    objects::Reported,
    output::Stream,
    results::{self, Downloader},
    screen::{self, Progress},
};

const LARGEST_PIECE: u64 = 1 << 20;

pub async fn outputs(cluster: &Cluster, flags: &Outputs, cleanup: &Cleanup) -> Result<()> {
    let sandbox = cluster.sandbox(&flags.name).await?;
    ensure!(
        is_ending(&sandbox),
        "{} has not ended, so nothing has been saved yet: wait for it, or use `{}`",
        sandbox.title(),
        sandbox.hint("logs", "-f")
    );
    let sandbox = await_saved(cluster, sandbox, cluster.wait_limit).await?;
    match (&flags.saved, &flags.dir) {
        (None, None) => Stream::Out.write(table(&sandbox).into()).await?,
        (None, Some(folder)) => download(&results::of(cluster, &sandbox, cleanup).await?, folder).await?,
        (Some(name), folder) => {
            let files = results::of(cluster, &sandbox, cleanup).await?;
            let file = files.iter().find(|file| file.saved.name == *name || file.saved.file_name() == *name);
            let Some(file) = file else {
                let names: Vec<_> = files.iter().map(|file| file.saved.name.as_str()).collect();
                let why = output_error(&sandbox).map(|error| format!("\n{error}")).unwrap_or_default();
                bail!("{} has saved no output {name}, only these: {}{why}", sandbox.title(), names.join(", "));
            };
            return match folder {
                Some(folder) => download(std::slice::from_ref(file), folder).await,
                None => print(file).await,
            };
        }
    }
    ensure_complete(&sandbox)
}

/// Waits until the job has ended, and the operator has saved all that it can.
pub async fn await_saved(cluster: &Cluster, sandbox: Sandbox, wait_limit: Lifetime) -> Result<Sandbox> {
    let is_saved = |sandbox: &Sandbox| {
        let has_secret = sandbox.status.as_ref().is_some_and(|status| status.output_secret_name.is_some());
        let is_saved = sandbox.condition(FINISHED).is_some() || (is_ending(sandbox) && has_secret);
        Ok(is_saved || sandbox.ensure_can_be_ready().map(|()| false)?)
    };
    cluster.until_within(wait_limit, sandbox, "to have its outputs saved", is_saved).await
}

/// An error that names the outputs which are missing, if any are.
pub fn ensure_complete(sandbox: &Sandbox) -> Result<()> {
    if let Some(error) = output_error(sandbox) {
        bail!("not all outputs of {} were saved. {error}", sandbox.title());
    }
    if sandbox.status.as_ref().is_none_or(|status| status.output_secret_name.is_none() && status.log.is_none()) {
        let ending = sandbox.describe_ending(Timestamp::now()).unwrap_or_else(|| sandbox.title());
        bail!("{ending}\nThe operator kept none of its output.");
    }
    Ok(())
}

fn output_error(sandbox: &Sandbox) -> Option<&String> {
    sandbox.status.as_ref()?.output_error.as_ref()
}

pub async fn download(files: &[HandedFile], folder: &Path) -> Result<()> {
    let downloader = Downloader::default();
    for file in files {
        let (name, size) = (file.saved.file_name(), HumanBytes(file.saved.size.unsigned_abs()));
        let progress = Progress::on_terminal(&format!("Downloading {name} ({size})"));
        let path = downloader.save(file, folder).await?;
        drop(progress);
        screen::note(&format!("Wrote {} ({size})", path.display()));
        note_cut_log(file);
    }
    Ok(())
}

/// A download that breaks off or was changed prints nothing, so a large one goes by way of a file.
async fn print(file: &HandedFile) -> Result<()> {
    if file.saved.size.unsigned_abs() <= LARGEST_PIECE {
        note_cut_log(file);
        return Stream::Out.write(Downloader::default().read(file).await?).await;
    }
    let mut copy = tempfile::tempfile().context("cannot make a temporary file: set TMPDIR, or use --dir")?;
    Downloader::default().fill(file, &mut copy).await?;
    copy.rewind()?;
    loop {
        let mut piece = Vec::new();
        if copy.by_ref().take(LARGEST_PIECE).read_to_end(&mut piece)? == 0 {
            return Ok(());
        }
        Stream::Out.write(piece).await?;
    }
}

fn note_cut_log(HandedFile { saved, .. }: &HandedFile) {
    if saved.name == OUTPUT_KEY && saved.url.is_none() && saved.size == LONGEST_OUTPUT as i64 {
        screen::note("That is only the last 64 KiB of the log. A job with an outputStore keeps all of it");
    }
}

fn table(sandbox: &Sandbox) -> String {
    let status = sandbox.status.clone().unwrap_or_default();
    let secret = status.output_secret_name.map(|name| format!("Secret {name}"));
    let mut rows = vec![["NAME", "SIZE", "WHERE"].map(str::to_owned)];
    if let (None, Some(secret)) = (&status.log, &secret) {
        rows.push([OUTPUT_KEY.to_owned(), "-".to_owned(), secret.clone()]);
    }
    for saved in status.log.as_deref().into_iter().chain(&status.outputs) {
        let place = saved.url.clone().or(secret.clone()).unwrap_or_default();
        rows.push([saved.file_name(), HumanBytes(saved.size.unsigned_abs()).to_string(), place]);
    }
    let [names, sizes] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or_default());
    rows.iter().map(|[name, size, place]| format!("{name:names$}   {size:sizes$}   {place}\n")).collect()
}
