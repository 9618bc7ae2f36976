//! examples/evaluation, by the commands in its opening comments.

use std::fs;

use lizard_tests::programs::{binary, repository};

use crate::examples::follow_file;
use crate::support::*;

#[tokio::test]
async fn the_evaluation_gives_a_score_for_each_task() -> Result<()> {
    let f = Fixture::start().await?;
    let printed = follow_file(&f, "examples/evaluation/setup.yaml").await?;
    assert_mentions(&printed, &["196 of 200 succeeded, 4 failed", "Some tasks have failed"]);
    let rows: Vec<_> = printed.lines().filter(|line| line.contains(",median-")).collect();
    let count = |part: &str| rows.iter().filter(|row| row.contains(part)).count();
    let scores = ["1,", "0,"].map(|score| rows.iter().filter(|row| row.ends_with(&format!(",,{score}"))).count());
    assert_eq!(
        (rows.len(), count(",Failed,CommandFailed,1,2,"), count(",Succeeded,Succeeded,0,2,")),
        (200, 4, 5),
        "{printed}"
    );
    assert_eq!(scores, [176, 20], "{printed}");
    f.lizard.ensure_empty().await
}

/// The control plane runs no pods, so this does what a kubelet would with the Job's container.
#[tokio::test]
async fn the_nightly_job_runs_with_its_own_rights_and_a_second_pod_runs_nothing_again() -> Result<()> {
    let f = Fixture::start().await?;
    f.kubectl.apply(&fs::read_to_string(repository("examples/evaluation/setup.yaml"))?).await?;
    follow_file(&f, "examples/evaluation/nightly.yaml").await?;
    let job: Value = serde_json::from_str(&f.kubectl.run(["get", "job", "tonight", "-o", "json"]).await?)?;
    let pod = Object(job["spec"]["template"].clone());

    let (folder, kubeconfig) = (f.directory().join("tasks"), f.directory().join("job.kubeconfig"));
    fs::create_dir(&folder)?;
    assert_eq!(pod.text("/spec/containers/0/workingDir"), pod.text("/spec/containers/0/volumeMounts/0/mountPath"));
    let mounted = f.get(CONFIG_MAP, pod.text("/spec/volumes/0/configMap/name")).await?;
    for (name, text) in mounted["data"].as_object().context("the ConfigMap is empty")? {
        fs::write(folder.join(name), text.as_str().unwrap_or_default())?;
    }
    let token = f.kubectl.run(["create", "token", pod.text("/spec/serviceAccountName")]).await?;
    f.cluster.write_kubeconfig(&kubeconfig, token.trim(), &f.name)?;
    let label =
        pod.text("/spec/containers/0/env/0/valueFrom/fieldRef/fieldPath").split('\'').nth(1).unwrap_or_default();
    let (variable, value) =
        (format!("$({})", pod.text("/spec/containers/0/env/0/name")), &pod["metadata"]["labels"][label]);
    let words: Vec<String> = serde_json::from_value(pod["spec"]["containers"][0]["command"].clone())?;

    for _ in 0..2 {
        let mut command = binary(&words[0])?;
        command.args(words[1..].iter().map(|word| word.replace(&variable, value.as_str().unwrap_or_default())));
        command.env("KUBECONFIG", &kubeconfig).current_dir(&folder);
        let ran = Person::finish(command, b"").await?;
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_mentions(&ran.text(), &["/tonight: 3 of 3 succeeded"]);
    }
    assert_eq!(f.lizard.state().await?.sandboxes_created, 5, "the builder, three tasks, and one second try");
    Ok(())
}
