//! `paused`, `onExpiry: Pause` and `keepPausedFor`.

use crate::support::*;

async fn pause(f: &Fixture, name: &str) -> Result<Object> {
    edit(f, name, json!({"paused": true})).await?;
    f.wait(SANDBOX, name, "paused", |it| State::of(it).ok() == Some(State::Paused)).await
}

async fn resume(f: &Fixture, name: &str) -> Result<Object> {
    edit(f, name, json!({"paused": false})).await?;
    f.ready(SANDBOX, name).await
}

#[tokio::test]
async fn files_stay_and_the_command_and_its_ports_come_back() -> Result<()> {
    let f = start_without_resync().await?;
    f.lizard.quirk(Quirk::ResumeDropsPorts).await?;
    let spec = json!({
        "template": "base",
        "files": [{"path": "/www/index.html", "content": "files\n"}],
        "setup": ["echo setup >>index.html"],
        "command": shell("echo command >>index.html; exec httpd -f -p 3000"),
        "workingDir": "/www",
        "readinessProbe": {"port": 3000},
    });
    let before = provide(&f, SANDBOX, "web", spec).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("web", 3000)).await?;

    let paused = pause(&f, "web").await?;
    assert_eq!(f.lizard.sandbox(&paused).await?.status, "paused");
    assert!(paused["status"]["expirationTime"].is_null() && !paused.text("/status/estimatedCost").is_empty());
    f.waiting(EXPOSED_PORT, "web", Reason::WaitingForSandbox).await?;

    assert_eq!(resume(&f, "web").await?.id(), before.id());
    f.ready(EXPOSED_PORT, "web").await?;
    let page = f.lizard.browse(&f.secret_value("web-port", "url").await?).await?;
    assert_eq!(page.text().await?, "files\nsetup\ncommand\ncommand\n");
    Ok(())
}

#[tokio::test]
async fn a_port_withdrawn_during_a_pause_is_closed_after_the_resume() -> Result<()> {
    let f = start_without_resync().await?;
    let sandbox = provide(&f, SANDBOX, "web", json!({})).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("web", 3000)).await?;
    pause(&f, "web").await?;
    f.delete(EXPOSED_PORT, "web").await?;
    assert_mentions(f.phase(EXPOSED_PORT, "web", "Terminating").await?.message(), &["closed when it resumes"]);

    resume(&f, "web").await?;
    f.gone(EXPOSED_PORT, "web").await?;
    assert!(f.lizard.sandbox(&sandbox).await?.ports.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_step_that_a_pause_cut_short_runs_again_and_one_with_a_result_does_not() -> Result<()> {
    let f = Fixture::start().await?;
    let setup = ["echo first >>/runs".to_owned(), format!("echo second >>/runs; {}", until_there_is("/go"))];
    f.apply(SANDBOX, "job", json!({"setup": setup, "command": ["cat", "/runs"]})).await?;
    let job = f.wait(SANDBOX, "job", "at its second step", |it| it["status"]["step"] == "setup[1]").await?;
    prints(&f, &job, "cat /runs", "first\nsecond\n").await?;
    pause(&f, "job").await?;
    edit(&f, "job", json!({"paused": false})).await?;
    f.waiting(SANDBOX, "job", Reason::SettingUp).await?;

    f.lizard.run(job.id(), "touch /go").await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "first\nsecond\nsecond\n");
    Ok(())
}

#[tokio::test]
async fn the_lifetime_stands_still_here_and_at_lizard() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "app", json!({"lifetime": "1h"})).await?;
    let paused = pause(&f, "app").await?;
    f.listings(5).await?;
    edit(&f, "app", json!({"lifetime": "2h"})).await?;
    assert_eq!(f.phase(SANDBOX, "app", "Paused").await?["status"]["lifetime"], "1h", "until Lizard has agreed");

    let resumed = resume(&f, "app").await?;
    let used = paused.time("/status/startTime")?.duration_until(paused.time("/status/pauseTime")?);
    let expiry = resumed.time("/status/resumeTime")? + SignedDuration::from_hours(2) - used;
    assert_eq!(resumed.time("/status/expirationTime")?, expiry);
    let deadline = f.lizard.sandbox(&resumed).await?.deadline.context("it has no deadline")?;
    assert!(deadline.duration_since(expiry).abs() <= SignedDuration::from_secs(3), "{deadline} is not {expiry}");
    Ok(())
}

#[tokio::test]
async fn on_expiry_pause_keeps_the_disk_until_a_longer_lifetime_or_keep_paused_for() -> Result<()> {
    let f = start_without_resync().await?;
    f.apply(SANDBOX, "app", json!({"lifetime": "1s", "onExpiry": "Pause"})).await?;
    let paused = f.wait(SANDBOX, "app", "paused at its expiry", |it| it.reason() == "PausedAtExpiry").await?;
    assert_eq!(f.lizard.sandbox(&paused).await?.status, "paused");

    edit(&f, "app", json!({"lifetime": "1h"})).await?;
    let resumed = f.ready(SANDBOX, "app").await?;
    let deadline = f.lizard.sandbox(&resumed).await?.deadline.context("it has no deadline")?;
    let slack = deadline.duration_since(resumed.time("/status/expirationTime")?);
    assert!((slack - SignedDuration::from_hours(24)).abs() <= SignedDuration::from_secs(3), "{slack:#}");

    edit(&f, "app", json!({"paused": true, "keepPausedFor": "2s"})).await?;
    assert_mentions(f.phase(SANDBOX, "app", "Expired").await?.message(), &["keepPausedFor"]);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_paused_disk_outlives_an_extension_that_is_refused() -> Result<()> {
    let f = start_with(&[("--max-lifetime", "8h")]).await?;
    f.apply(SANDBOX, "app", json!({"lifetime": "1s", "onExpiry": "Pause"})).await?;
    f.wait(SANDBOX, "app", "paused at its expiry", |it| it.reason() == "PausedAtExpiry").await?;
    f.apply(SANDBOX, "app", json!({"lifetime": "12h"})).await?;
    assert_eq!(f.stalled(SANDBOX, "app", Reason::LifetimeTooLong).await?.phase(), "Paused");
    provide(&f, SANDBOX, "app", json!({"lifetime": "2h"})).await.map(drop)
}

#[tokio::test]
async fn a_sandbox_that_is_applied_paused_does_not_start() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "later", json!({"paused": true})).await?;
    f.phase(SANDBOX, "later", "Paused").await?;
    assert_creates_stay_at(&f, 0).await?;
    resume(&f, "later").await.map(drop)
}

#[tokio::test]
async fn a_failed_or_refused_pause_is_reported_and_not_looped_on() -> Result<()> {
    let f = Fixture::start().await?;
    for (name, quirk, words) in
        [("fails", Quirk::PauseFails("disk busy"), "disk busy"), ("old", Quirk::OldBackend, "501")]
    {
        provide(&f, SANDBOX, name, json!({})).await?;
        f.lizard.quirk(quirk).await?;
        f.lizard.forget_calls().await?;
        edit(&f, name, json!({"paused": true})).await?;
        let stalled = f.stalled(SANDBOX, name, Reason::PauseFailed).await?;
        assert_mentions(stalled.message(), &[words]);
        f.listings(3).await?;
        assert_eq!((f.lizard.count(Operation::PauseSandbox).await?, stalled.phase()), (1, "Running"));

        f.lizard.end_quirk(quirk).await?;
        edit(&f, name, json!({"keepPausedFor": "1d"})).await?;
        f.phase(SANDBOX, name, "Paused").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_failed_resume_is_reported_and_tried_again() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    pause(&f, "app").await?;
    f.lizard.quirk(Quirk::ResumeFails).await?;
    edit(&f, "app", json!({"paused": false})).await?;
    assert_eq!(f.waiting(SANDBOX, "app", Reason::ResumeFailed).await?.phase(), "Paused");
    f.lizard.end_quirk(Quirk::ResumeFails).await?;
    f.ready(SANDBOX, "app").await.map(drop)
}

#[tokio::test]
async fn a_pause_for_non_payment_ends_by_itself_once_the_bill_is_paid() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "app", json!({})).await?;
    let unpaid = json!({"error": "UNPAID_INVOICE", "message": "Pay", "invoiceUrl": "https://pay.example/1"});
    f.lizard.inject(Fault::reply(402, unpaid).on(Operation::ResumeSandbox)).await?;
    f.lizard.meddle(Meddle::Pause { id: sandbox.id().into() }).await?;
    let waiting = f.waiting(SANDBOX, "app", Reason::PaymentRequired).await?;
    assert_mentions(waiting.message(), &["https://pay.example/1"]);
    assert_eq!(waiting.phase(), "Paused");
    f.event(SANDBOX, "app", Reason::PausedAtLizard).await?;

    f.lizard.clear_faults().await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), sandbox.id());
    Ok(())
}

#[tokio::test]
async fn a_paused_disk_is_kept_for_ever_by_default_and_shows_in_check_and_metrics() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().start().await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    let paused = pause(&f, "app").await?;
    assert_mentions(paused.message(), &["bills until it is deleted"]);

    let labels = [("namespace", f.name.as_str())];
    let metrics = operator.wait_for_metric("lizard_paused_disks", &labels, 1.0).await?;
    let since = paused.time("/status/pauseTime")?.as_second() as f64;
    assert_eq!(metrics.sum("lizard_oldest_pause_timestamp_seconds", &labels), Some(since));
    let check = f.command("check").flag("--namespaces", &f.name).spawn()?;
    check.exit().await?;
    assert_mentions(&check.log(), &["paused disks", &format!("{}/app for ", f.name)]);
    Ok(())
}

#[tokio::test]
async fn keep_paused_for_does_not_count_a_pause_that_its_owner_did_not_ask_for() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "app", json!({"keepPausedFor": "1s"})).await?;
    f.lizard.inject(Fault::reply(402, json!({"error": "UNPAID_INVOICE"})).on(Operation::ResumeSandbox)).await?;
    f.lizard.meddle(Meddle::Pause { id: sandbox.id().into() }).await?;
    f.phase(SANDBOX, "app", "Paused").await?;
    f.listings(4).await?;
    assert_eq!(f.lizard.sandbox(&sandbox).await?.status, "paused");

    edit(&f, "app", json!({"paused": true})).await?;
    f.phase(SANDBOX, "app", "Expired").await.map(drop)
}

#[tokio::test]
async fn on_the_trial_a_resume_boots_and_a_later_pause_works_although_the_deadline_cannot_move() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.configure(|settings| settings.plan = lizard_emulator::control::Plan::Trial).await?;
    let spec = json!({"command": shell("echo boot >>/boots; exec sleep 600"), "restartPolicy": "Always"});
    let first = provide(&f, SANDBOX, "app", spec).await?;
    pause(&f, "app").await?;
    f.listings(7).await?;

    let resumed = resume(&f, "app").await?;
    prints(&f, &resumed, "cat /boots", "boot\nboot\n").await?;
    let moved = resumed.time("/status/expirationTime")?.duration_since(first.time("/status/expirationTime")?);
    assert!(moved.abs() <= SignedDuration::from_secs(1), "the trial's hour ran on, and the expiry moved by {moved:#}");
    f.event(SANDBOX, "app", Reason::LifetimeDiffers).await?;
    pause(&f, "app").await?;
    assert_eq!(f.lizard.count(Operation::SetTimeout).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_renewal_that_keeps_failing_holds_back_neither_the_steps_nor_a_pause() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "job", json!({"command": shell(&until_there_is("/go"))})).await?;
    provide(&f, SANDBOX, "app", json!({})).await?;
    f.lizard.inject(Fault::reply(409, json!({"error": "not now"})).on(Operation::SetTimeout)).await?;
    for name in ["job", "app"] {
        edit(&f, name, json!({"lifetime": "2h"})).await?;
        assert_eq!(f.waiting(SANDBOX, name, Reason::LizardBusy).await?["status"]["lifetime"], "1h");
    }
    pause(&f, "app").await?;
    f.lizard.run(sandbox.id(), "touch /go").await?;
    f.phase(SANDBOX, "job", "Succeeded").await.map(drop)
}
