//! What RBAC cannot say: an agent destroys only what it made, and the gateway makes only its own Secrets.

use super::*;
use crate::chart_values::account;

const VOLUMES: &str = "/api/projects/any/volumes";
const MAKER: &str = "sandbox.lizard.build/created-by";
const INTENT: &str = "sandbox.lizard.build/intent";

/// Someone at the API server.
struct User<'a> {
    f: &'a Fixture,
    name: String,
}

impl User<'_> {
    /// What kubectl had against a command, which is empty if it succeeded.
    async fn complaint(&self, args: &[&str], input: &str) -> Result<String> {
        let output = self.f.kubectl.output(["--as", &self.name].iter().chain(args), input).await?;
        Ok(if output.status.success() { String::new() } else { String::from_utf8(output.stderr)? })
    }

    async fn create(&self, kind: Kind, metadata: Value, fields: Value) -> Result<String> {
        let mut object = fields;
        (object["apiVersion"], object["kind"]) = (kind.resource().api_version.into(), kind.name.into());
        object["metadata"] = metadata;
        self.complaint(&["create", "-f", "-"], &object.to_string()).await
    }

    async fn patch(&self, object: &str, patch: Value) -> Result<String> {
        self.complaint(&["patch", object, "--type=merge", "-p", &patch.to_string()], "").await
    }

    async fn delete(&self, object: &str) -> Result<String> {
        self.complaint(&["delete", object], "").await
    }
}

fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

#[tokio::test]
async fn an_agent_deletes_only_the_volumes_and_snapshots_that_it_made() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let (agent, other) = (User { f: &g, name: g.agent.username() }, Agent::create(&g).await?);
    provide(&g, SANDBOX, "box", json!({})).await?;
    provide(&g, VOLUME, "declared", json!({})).await?;
    provide(&g, SNAPSHOT, "declared", snapshot_of("box")).await?;
    let make = async |door: &Door, name: &str| {
        door.ok(&format!("POST {VOLUMES}"), json!({"name": name})).await?;
        let snapshot = Object(door.ok("POST /api/sandboxes/box/snapshot", NO_BODY).await?);
        anyhow::Ok(snapshot.text("/id").to_owned())
    };
    let others = make(&g.door.with_key(&other.token), "others").await?;
    for (volume, snapshot, why) in [("declared", "declared", "declared"), ("others", &others, &other.username())] {
        for route in [format!("DELETE {VOLUMES}/{volume}"), format!("DELETE /api/sandbox-snapshots/{snapshot}")] {
            assert_mentions(&g.door.refused(&route, NO_BODY, 403).await?, &[why, "only what it made", "lizard-edit"]);
        }
        for object in [format!("lvol/{volume}"), format!("lsnap/{snapshot}")] {
            assert_mentions(&agent.delete(&object).await?, &["may delete only", "lizard-edit"]);
        }
    }
    let everything = format!("/apis/sandbox.lizard.build/v1alpha1/namespaces/{}/volumes", g.name);
    assert_mentions(&agent.complaint(&["delete", "--raw", &everything], "").await?, &["cannot deletecollection"]);

    let own = make(&g.door, "first").await?;
    assert_eq!([agent.delete("lvol/first").await?, agent.delete(&format!("lsnap/{own}")).await?], ["", ""]);
    let metadata = json!({"name": "second", "annotations": {MAKER: agent.name}});
    assert_eq!(agent.create(VOLUME, metadata, json!({})).await?, "");
    g.ready(VOLUME, "second").await?;
    g.door.ok(&format!("DELETE {VOLUMES}/second"), NO_BODY).await?;
    let left = g.lizard.state().await?;
    assert_eq!([left.volumes.len(), left.snapshots.len()], [2, 2]);
    Ok(())
}

#[tokio::test]
async fn no_edit_makes_data_an_agents_own_or_decides_its_fate() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let agent = User { f: &g, name: g.agent.username() };
    provide(&g, VOLUME, "data", json!({"deletionPolicy": "Retain"})).await?;
    g.apply(SNAPSHOT, "data", json!({"sandboxRef": {"name": "absent"}, "deletionPolicy": "Retain"})).await?;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": g.agent.name, "uid": g.agent.pod["metadata"]["uid"]});
    for edit in [
        annotated(MAKER, agent.name.as_str()),
        annotated("sandbox.lizard.build/abandon", "true"),
        json!({"metadata": {"ownerReferences": [pod]}}),
        json!({"metadata": {"finalizers": ["example.com/other"]}}),
        json!({"metadata": {"labels": {"app.kubernetes.io/instance": "pruned"}}}),
        json!({"spec": {"deletionPolicy": "Delete"}}),
        json!({"spec": {"deletionPolicy": null}}),
    ] {
        for object in ["lvol/data", "lsnap/data"] {
            assert_mentions(&agent.patch(object, edit.clone()).await?, &["may change only sizeGB"]);
        }
    }
    assert_eq!(agent.patch("lvol/data", json!({"spec": {"sizeGB": 6}})).await?, "");

    let marked = json!({MAKER: agent.name});
    for (annotations, spec, complaint) in [
        (json!({}), json!({}), format!("{MAKER}: {}", agent.name)),
        (json!({MAKER: "another"}), json!({}), format!("{MAKER}: {}", agent.name)),
        (json!({MAKER: agent.name, INTENT: "{}"}), json!({}), "is the operator's".to_owned()),
        (marked, json!({"existingName": "theirs", "deletionPolicy": "Delete"}), "made elsewhere".to_owned()),
    ] {
        let metadata = json!({"name": "new", "annotations": annotations});
        assert_mentions(&agent.create(VOLUME, metadata, json!({"spec": spec})).await?, &[&complaint]);
    }
    g.door.ok(&format!("POST {VOLUMES}"), json!({"name": "own"})).await?;
    assert_mentions(&agent.patch("lvol/own", annotated(INTENT, Value::Null)).await?, &["is the operator's"]);
    assert_eq!(agent.patch("lvol/own", json!({"spec": {"deletionPolicy": "Retain"}})).await?, "");
    Ok(())
}

#[tokio::test]
async fn an_agents_volume_that_finds_retained_data_never_destroys_it() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let agent = User { f: &g, name: g.agent.username() };
    let retained = provide(&g, VOLUME, "data", json!({"deletionPolicy": "Retain"})).await?;
    g.remove(VOLUME, "data").await?;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": g.agent.name, "uid": g.agent.pod["metadata"]["uid"]});
    let metadata = json!({"name": "data", "annotations": {MAKER: agent.name}, "ownerReferences": [pod]});
    assert_eq!(agent.create(VOLUME, metadata, json!({})).await?, "");
    assert_eq!(g.ready(VOLUME, "data").await?.id(), retained.id());
    assert_mentions(&g.door.refused(&format!("DELETE {VOLUMES}/data"), NO_BODY, 403).await?, &["retained data"]);
    assert_mentions(&agent.delete("lvol/data").await?, &["may delete only"]);

    // The same name again, with no data behind it.
    for _ in 0..2 {
        g.door.ok(&format!("POST {VOLUMES}"), json!({"name": "scratch"})).await?;
        g.door.ok(&format!("DELETE {VOLUMES}/scratch"), NO_BODY).await?;
    }
    g.delete(POD, &g.agent.name).await?;
    g.gone(VOLUME, "data").await?;
    let left = g.lizard.state().await?;
    assert!(left.volumes.len() == 1 && left.volume(retained.id()).is_some(), "{left:#?}");
    Ok(())
}

#[tokio::test]
async fn editors_gitops_tools_and_the_deletion_of_a_namespace_are_not_hindered() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let roles = Person::roles().await?;
    let editing = &roles.iter().find(|role| role["metadata"]["name"] == "lizard-edit").context("lizard-edit")?["rules"];
    let rule = |resources: &[&str]| {
        let verbs = ["get", "list", "watch", "create", "patch", "delete"];
        json!({"apiGroups": ["sandbox.lizard.build"], "resources": resources, "verbs": verbs})
    };
    let agent_and_editor = json!([editing[0], rule(&["sandboxes/exec"])]);
    for rules in [editing.clone(), json!([rule(&["volumes"])]), json!([rule(&["*"])]), agent_and_editor.clone()] {
        let user = User { f: &g, name: Agent::with_rules(&g, rules.clone()).await?.username() };
        g.door.ok(&format!("POST {VOLUMES}"), json!({"name": "data"})).await?;
        let edit = json!({"spec": {"deletionPolicy": "Delete"}});
        assert_eq!([user.patch("lvol/data", edit).await?, user.delete("lvol/data").await?], ["", ""], "{rules}");
    }
    provide(&g, VOLUME, "declared", json!({})).await?;
    let editor = Agent::with_rules(&g, agent_and_editor).await?;
    g.door.with_key(&editor.token).ok(&format!("DELETE {VOLUMES}/declared"), NO_BODY).await?;

    g.apply(SNAPSHOT, "waiting", snapshot_of("absent")).await?;
    g.kubectl.run(["delete", "namespace", &g.name, "--wait=false"]).await?;
    g.gone(SNAPSHOT, "waiting").await
}

/// Asserts that this user can create a Sandbox's Secret of variables, and no other.
async fn assert_makes_only_env_secrets(f: &Fixture, name: String) -> Result<()> {
    let (gateway, sandbox) = (User { f, name }, f.apply(SANDBOX, "box", json!({"paused": true})).await?);
    let owner = |kind: Kind, name: &str| json!({"apiVersion": kind.resource().api_version, "kind": kind.name, "name": name, "uid": sandbox["metadata"]["uid"]});
    let owned = json!({"name": "box-env", "ownerReferences": [owner(SANDBOX, "box")]});
    let mut for_token = owned.clone();
    for_token["annotations"] = json!({"kubernetes.io/service-account.name": "default"});
    let token = json!({"apiVersion": "v1", "kind": "Secret", "metadata": for_token, "type": "kubernetes.io/service-account-token"});
    let try_token = async || gateway.complaint(&["create", "--dry-run=server", "-f", "-"], &token.to_string()).await;
    f.until("the policy to be in force", try_token, |complaint| complaint.contains("only Opaque Secrets")).await?;

    for metadata in [
        json!({"name": "box-env"}),
        json!({"name": "box-env", "ownerReferences": []}),
        json!({"name": "box-env", "ownerReferences": [owner(POD, "box")]}),
        json!({"name": "database", "ownerReferences": [owner(SANDBOX, "box")]}),
    ] {
        assert_mentions(&gateway.create(SECRET, metadata, json!({})).await?, &["only the Secret <sandbox>-env"]);
    }
    assert_eq!(gateway.create(SECRET, owned, json!({})).await?, "");
    assert_mentions(&gateway.complaint(&["get", "secret/box-env"], "").await?, &["cannot get"]);
    Ok(())
}

#[tokio::test]
async fn the_gateway_in_deploy_reads_no_secret_and_makes_only_those_of_sandboxes() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let identity = f.add_identity().await?;
    identity.grant(Role::Gateway, Some(&f.name)).await?;
    assert_makes_only_env_secrets(&f, identity.username()).await
}

#[tokio::test]
async fn the_charts_gateway_is_held_to_the_same_and_its_agents_have_the_policy_in_deploy() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let values = json!({"lizard": account(), "namespaces": [f.name], "gateway": {"enabled": true}});
    let mut objects = render_chart(&f.name, &values).await?;
    let name = format!("lizard-agent-own-data.lizard-operator.{}", f.name);
    let [policy, binding] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
    let shipped = crate::chart_values::read_yaml("deploy/agent-rbac.yaml")?;
    assert_eq!(crate::chart_values::find(&objects, policy, &name)?["spec"], shipped[1]["spec"], "run ./dev generate");
    let bound = json!({"policyName": name, "validationActions": ["Deny"]});
    assert_eq!(crate::chart_values::find(&objects, binding, &name)?["spec"], bound);

    // Without the policy of deploy/ knowing it, so that it is the chart's own which refuses.
    let role = format!("lizard-operator:{}:gateway", f.name);
    objects.retain(|object| {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        name.starts_with(&role) || name.starts_with("lizard-gateway-secrets.")
    });
    for rules in objects.iter_mut().filter_map(|object| object.get_mut("rules")?.as_array_mut()) {
        rules.retain(|rule| rule["resources"] != json!(["sandboxes/env"]));
    }
    objects.retain(|object| object["metadata"]["namespace"] != "kube-public");
    f.kubectl.apply(&objects.iter().map(Value::to_string).collect::<String>()).await?;
    assert_makes_only_env_secrets(&f, format!("system:serviceaccount:{}:lizard-operator-gateway", f.name)).await
}
