//! examples/teams, installed by real Helm on a cluster that has no CRDs yet, and used by people of each team.

use lizard_emulator::control::Network;
use lizard_tests::programs::repository;

use super::*;
use crate::chart::on_an_empty_cluster;

#[tokio::test]
async fn each_team_of_the_example_gets_its_own_account_rules_and_budget_and_cannot_change_them() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    let example = repository("examples/teams");
    f.cluster.kubectl("").run(["apply".into(), "-f".into(), example.join("namespaces.yaml")]).await?;
    f.lizard.configure(|it| it.projects.push("research".into())).await?;

    let mut release = Release::new(&f).await?;
    let mut values: Value = serde_saphyr::from_str(&std::fs::read_to_string(example.join("values.yaml"))?)?;
    values["lizard"] = release.values["lizard"].take();
    (values["accounts"][0]["projectID"], values["accounts"][0]["apiURL"]) = ("research".into(), json!(f.lizard.url));
    release.values = values;
    f.home().await?.apply_object(SECRET, "research-key", json!({"stringData": {"api-key": f.lizard.key}})).await?;
    release.deploy().await?;
    f.cluster.await_crds().await?;
    release.start_operator().await?;

    let (research, grading) = (f.other_namespace("research").await?, f.other_namespace("grading").await?);
    let apply_as_member = async |team: &Namespace, kind, spec| {
        let args = ["apply", "--as=someone", &format!("--as-group={}", team.name), "-f-"];
        anyhow::Ok(team.kubectl.output(args, &manifest(kind, "mine", spec)).await?.status.success())
    };
    for (team, project, size, network) in
        [(&research, "research", "small", Network::Open), (&grading, &*f.lizard.project, "mini", Network::Offline)]
    {
        team.ready(POLICY, "team").await?;
        assert!(apply_as_member(team, SANDBOX, "{}").await? && !apply_as_member(team, POLICY, "{}").await?);
        let real = f.lizard.sandbox(&team.ready(SANDBOX, "mine").await?).await?;
        assert_eq!((real.project.as_str(), real.size.as_str(), real.network), (project, size, network));
        team.wait(POLICY, "team", "spending", |it| !matches!(it.text("/status/used/usd"), "" | "0")).await?;
    }
    refused(&grading, SANDBOX, "online", json!({"network": {"egress": "Open"}}), &["allowed.egress is [None]"]).await?;
    refused(&research, SANDBOX, "elsewhere", json!({"accountRef": {"name": "default"}}), &["allowed.accounts"]).await?;
    grading.apply(SANDBOX, "theirs", json!({"accountRef": {"name": "research"}})).await?;
    grading.stalled(SANDBOX, "theirs", Reason::AccountUnavailable).await?;
    f.apply(SANDBOX, "stray", json!({})).await?;
    f.stalled(SANDBOX, "stray", Reason::PolicyRequired).await?;

    // The first install had to make them in a hook, and the next has to take them over.
    let before = grading.get(POLICY, "team").await?;
    release.values["policies"][1]["limits"]["running"] = 1.into();
    release.deploy().await?;
    assert_eq!(grading.ready(POLICY, "team").await?["metadata"]["uid"], before["metadata"]["uid"]);
    queued(&grading, SANDBOX, "second", json!({})).await.map(drop)
}
