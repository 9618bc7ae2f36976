//! Every manifest in examples/ works as it is, and on its own. Those in examples/work are run by the very commands that
//! their opening comments give.

use std::ffi::OsStr;
use std::fs;

use lizard_emulator::control::Network;
use lizard_tests::process::Process;
use lizard_tests::programs::{repository, shell};

use crate::support::*;

#[tokio::test]
async fn every_example_becomes_healthy_and_leaves_nothing() -> Result<()> {
    let f = Fixture::start().await?;
    let mut examples =
        fs::read_dir(repository("examples"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    examples.retain(|path| path.extension() == Some(OsStr::new("yaml")));
    assert!(!examples.is_empty());

    for example in examples {
        let path = example.to_str().context("the path is not text")?;
        let created = f.lizard.state().await?.sandboxes_created;
        f.kubectl.run(["apply", "--warnings-as-errors", "-f", path]).await?;
        for kind in [VOLUME, SANDBOX, EXPOSED_PORT] {
            for object in f.list(kind).await? {
                let is_healthy = |it: &Object| matches!(State::of(it), Ok(State::Ready | State::Finished));
                f.wait(kind, object.name(), &format!("healthy, from {path}"), is_healthy).await?;
            }
        }
        assert!(f.lizard.state().await?.sandboxes_created > created, "{path} started no sandbox");

        f.kubectl.run(["delete", "-f", path]).await?;
        f.lizard.ensure_empty().await.with_context(|| format!("after deleting {path}"))?;
    }
    Ok(())
}

async fn follow(f: &Fixture, example: &str) -> Result<String> {
    follow_file(f, &format!("examples/work/{example}")).await
}

/// Runs the indented lines of a file's opening comment, which must all succeed, and returns what they printed.
pub async fn follow_file(f: &Fixture, path: &str) -> Result<String> {
    let text = fs::read_to_string(repository(path))?;
    let comment = text.lines().take_while(|line| line.starts_with('#'));
    let commands = comment.filter_map(|line| line.strip_prefix("#   ")).collect::<Vec<_>>().join("\n");
    // kubectl takes no flag before the name of a plugin.
    let kubectl = format!("local verb=$1; shift; command kubectl $verb --namespace {} \"$@\"", f.name);
    let script = format!("PATH=$PATH:{}\nkubectl() {{ {kubectl}; }}\n{commands}", Person::path()?.display());

    let mut command = shell()?;
    command.current_dir(repository("")).env("HOME", f.directory()).env("KUBECONFIG", f.cluster.kubeconfig());
    let session = Process::spawn(command.args(["-exc", &script]), &f.directory().join("session.log"))?;
    // Each command has a deadline to itself.
    let mut seen = 0;
    while session.ensure_running().is_ok() {
        let look = async || Ok((session.ensure_running().is_ok(), session.log()));
        seen = f.until("the next command", look, |(runs, log)| !runs || log.len() > seen).await?.1.len();
    }
    assert!(session.exit().await?.success(), "{}", session.log());
    Ok(session.log().lines().filter(|line| !line.starts_with('+')).map(|line| format!("{line}\n")).collect())
}

#[test]
fn each_example_of_work_has_its_test_here() -> Result<()> {
    for entry in fs::read_dir(repository("examples/work"))? {
        assert_mentions(include_str!("examples.rs"), &[&format!("follow(&f, \"{}", entry?.file_name().display())]);
    }
    Ok(())
}

#[tokio::test]
async fn the_job_prints_its_answer_and_leaves_nothing_running() -> Result<()> {
    let f = Fixture::start().await?;
    assert_mentions(&follow(&f, "job.yaml").await?, &[&format!("2 to the 100th is {}\n", 1u128 << 100)]);
    assert_eq!(f.phase(SANDBOX, "job", "Succeeded").await?["status"]["exitCode"], 0);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn the_second_job_of_the_pipeline_starts_after_the_first_and_reads_its_result() -> Result<()> {
    let f = Fixture::start().await?;
    assert_mentions(&follow(&f, "pipeline.yaml").await?, &["The sum is 500500\n"]);
    let ended = f.lizard.state().await?.ended_sandboxes;
    assert_eq!(ended.iter().map(|it| &it.last.tags["k8s-name"]).collect::<Vec<_>>(), ["produce", "consume"]);
    assert!(ended[0].at <= ended[1].last.started, "{ended:#?}");
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn untrusted_code_runs_with_no_network_and_no_variable() -> Result<()> {
    let f = Fixture::start().await?;
    assert_mentions(&follow(&f, "untrusted.yaml").await?, &["[('i', 4), ('s', 4)]\n"]);
    let [sandbox] = &f.lizard.state().await?.ended_sandboxes[..] else { panic!("expected one sandbox") };
    assert_eq!((&sandbox.last.network, sandbox.last.envs.len()), (&Network::Offline, 0));
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn ten_workers_use_what_was_installed_once() -> Result<()> {
    let f = Fixture::start().await?;
    let printed = follow(&f, "snapshot/prepare.yaml").await?;
    assert_eq!(printed.matches("1229 primes\n").count(), 10, "{printed}");
    let state = f.lizard.state().await?;
    let [snapshot] = &state.ended_snapshots[..] else { panic!("expected one snapshot: {state:#?}") };
    let restored = state.guests.values().filter(|it| it.restored_from.as_ref() == Some(&snapshot.last.id));
    assert_eq!((restored.count(), state.sandboxes_created), (10, 11));
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn the_preview_serves_its_page_and_wakes_to_serve_it_again() -> Result<()> {
    let f = RouterFixture::start().await?;
    assert_mentions(&follow(&f, "preview/preview.yaml").await?, &["<h1>Hello from a sandbox</h1>", "Commit none"]);

    let idle = json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": null}}, "spec": {"idleTimeout": "1s"}});
    f.patch(SANDBOX, "preview", idle).await?;
    f.phase(SANDBOX, "preview", "Sleeping").await?;
    // The commands set the idle timeout back, and have to work on a preview that sleeps.
    assert_mentions(&follow(&f, "preview/preview.yaml").await?, &["<h1>Hello from a sandbox</h1>"]);
    assert_eq!(f.lizard.state().await?.sandboxes_created, 1);
    Ok(())
}
