//! What a cluster's quotas, admission policies and limits on size can refuse the operator.

use crate::support::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// Has the API server refuse writes of `resource` in the test's namespace unless `expression` holds.
async fn require(f: &Fixture, group: &str, resource: &str, verbs: &[&str], expression: &str) -> Result<()> {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": verbs, "resources": [resource]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": f.name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": expression, "message": "the label team is required"}],
    });
    let binding = json!({"policyName": f.name, "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        let object = json!({"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": f.name}, "spec": spec});
        f.kubectl.apply(&object.to_string()).await?;
    }
    Ok(())
}

const HAS_TEAM: &str = "has(object.metadata.labels) && 'team' in object.metadata.labels";

/// The API server takes a moment to apply a policy.
async fn until_refused(f: &Fixture, args: &[&str]) -> Result<()> {
    let attempt = async || Ok(f.kubectl.run(args).await.err().map(|error| format!("{error:#}")).unwrap_or_default());
    f.until("the refusal", attempt, |error| error.contains("team is required")).await.map(drop)
}

#[tokio::test]
async fn a_job_whose_secret_is_refused_is_paused_and_finishes_once_it_can_be_written() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    require(&f, "", "secrets", &["CREATE", "UPDATE"], HAS_TEAM).await?;
    until_refused(&f, &["create", "secret", "generic", "probe", "--dry-run=server"]).await?;
    f.apply(SANDBOX, "job", json!({"command": shell("echo ran >>/runs; cat /runs")})).await?;

    let held = f.wait(SANDBOX, "job", "paused", |job| job["status"]["pauseTime"].is_string()).await?;
    assert_eq!((held.reason(), f.lizard.sandbox(&held).await?.status.as_str()), ("SecretRefused", "paused"));
    assert_mentions(held.message(), &["job-output", "the label team is required"]);

    f.kubectl.run(["label", "lsb/job", "team=search", "sandbox.lizard.build/share=true"]).await?;
    operator.restart().await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "ran\n");
    let labels = json!({"team": "search", "app.kubernetes.io/managed-by": "lizard-operator"});
    assert_eq!(f.get(SECRET, "job-output").await?["metadata"]["labels"], labels);

    let labelled = json!({"metadata": {"labels": {"team": "search"}}});
    f.apply_object(SANDBOX, "web", labelled).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("web", 3000)).await.map(drop)
}

#[tokio::test]
async fn a_full_quota_of_secrets_stops_the_bill_and_keeps_the_output() -> Result<()> {
    let f = Fixture::start().await?;
    // No controller counts here, so the test writes the quota's status.
    let full = json!({"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}}).to_string();
    f.kubectl.run(["create", "quota", "secrets", "--hard=secrets=0"]).await?;
    f.kubectl.run(["patch", "quota", "secrets", "--subresource=status", "--type=merge", "--patch", &full]).await?;
    f.apply(SANDBOX, "job", json!({"command": shell("echo result; exit 3")})).await?;
    let held = f.wait(SANDBOX, "job", "paused", |job| job["status"]["pauseTime"].is_string()).await?;
    assert_mentions(held.message(), &["exceeded quota"]);

    f.kubectl.run(["delete", "quota", "secrets"]).await?;
    assert_eq!(f.phase(SANDBOX, "job", "Failed").await?["status"]["exitCode"], 3);
    assert_eq!(f.secret_value("job-output", "output").await?, "result\n");
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_refused_finalizer_is_named_and_nothing_is_started() -> Result<()> {
    let f = Fixture::without_operator().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    require(&f, SANDBOX.group, "sandboxes", &["UPDATE"], HAS_TEAM).await?;
    until_refused(&f, &["annotate", "lsb/app", "probe=1", "--dry-run=server"]).await?;
    f.operator().start().await?;
    assert_mentions(f.waiting(SANDBOX, "app", Reason::KubernetesError).await?.message(), &["team is required"]);
    assert_creates_stay_at(&f, 0).await?;

    f.kubectl.run(["label", "lsb/app", "team=search"]).await?;
    f.ready(SANDBOX, "app").await.map(drop)
}

#[tokio::test]
async fn a_large_variable_or_manifest_is_refused_by_name_before_anything_is_rented() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply_object(CONFIG_MAP, "input", json!({"data": {"PROMPT": "a".repeat(200_000)}})).await?;
    f.apply(SANDBOX, "variable", json!({"envFrom": [{"configMapRef": {"name": "input"}}]})).await?;
    assert_mentions(f.stalled(SANDBOX, "variable", Reason::InvalidEnv).await?.message(), &["PROMPT", "128 KiB"]);

    let spec = json!({"files": [{"path": "/data", "content": "a".repeat(261_700)}]}).to_string();
    f.kubectl.apply(&manifest(SANDBOX, "manifest", &spec)).await?;
    assert_mentions(f.stalled(SANDBOX, "manifest", Reason::ManifestTooLarge).await?.message(), &["256 KiB"]);
    assert_creates_stay_at(&f, 0).await?;

    let created = f.kubectl.output(["create", "-f", "-"], &manifest(SANDBOX, "created", &spec)).await?;
    assert!(created.status.success(), "{created:?}");
    f.ready(SANDBOX, "created").await.map(drop)
}
