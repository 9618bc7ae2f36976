//! Refusals that pass: an unpaid account, a full plan, and an API server that is busy.

use futures::future::try_join_all;
use kube::api::{Patch, PatchParams};

use super::*;

const CREATE: &str = "POST /api/sandboxes";

/// The statuses of so many calls at once.
async fn statuses(door: &Door, count: usize, route: &str, body: Value) -> Result<Vec<u16>> {
    let replies = try_join_all((0..count).map(|_| door.call(route, body.clone()))).await?;
    Ok(replies.into_iter().map(|(status, _)| status).collect())
}

#[tokio::test]
async fn once_the_account_is_paid_the_very_next_calls_succeed() -> Result<()> {
    let g = GatewayFixture::start().await?;
    let sleeper = g.door.create(json!({})).await?;
    g.door.ok(&format!("POST /api/sandboxes/{sleeper}/pause"), NO_BODY).await?;
    let (resume, volumes) = (format!("POST /api/sandboxes/{sleeper}/resume"), "POST /api/projects/any/volumes");
    g.lizard.configure(|settings| settings.payment_required = Some("past_due".into())).await?;
    // Each refusal doubles the time until the operator would ask again by itself.
    for _ in 0..2 {
        assert_eq!(statuses(&g.door, 3, CREATE, json!({})).await?, [402; 3]);
        g.door.refused(&resume, NO_BODY, 402).await?;
        g.door.refused(volumes, json!({"name": "data"}), 402).await?;
    }

    g.lizard.configure(|settings| settings.payment_required = None).await?;
    let (creates, ..) = tokio::try_join!(
        statuses(&g.door, 20, CREATE, json!({})),
        g.door.ok(&resume, NO_BODY),
        g.door.ok(volumes, json!({"name": "data"})),
    )?;
    assert_eq!(creates, [201; 20]);
    Ok(())
}

#[tokio::test]
async fn a_402_and_a_429_keep_the_fields_that_the_sdk_reads() -> Result<()> {
    let unpaid = json!({
        "code": "PAYMENT_REQUIRED", "status": "trial_available",
        "subscribeUrl": "https://lizard.example/trial", "billingUrl": "https://lizard.example/billing",
    });
    let full = json!({"code": "SANDBOX_LIMIT_REACHED", "unit": "vcpu", "limit": 40, "running": 39, "needed": 2, "tier": "pro"});
    let capped = json!({"code": "WORKSPACE_USAGE_LIMIT", "usage": {"cpuVcpus": 2.5}, "limits": {"maxCpuVcpus": 2}});
    let hurried = json!({"code": "SANDBOX_RATE_LIMITED", "retryAfterS": 40});
    let check = async |(status, fields): (u16, Value)| {
        let g = GatewayFixture::on(Fixture::start().await?, &[("--create-wait", "8s")]).await?;
        provide(&g, SANDBOX, "box", json!({})).await?;
        let mut sent = fields.clone();
        (sent["error"], sent["apiKey"]) = ("No".into(), "unlisted".into());
        g.lizard.inject(Fault::reply(status, sent.clone()).on(Operation::CreateSandbox)).await?;
        g.lizard.inject(Fault::reply(status, sent).on(Operation::Exec)).await?;
        for route in [CREATE, "POST /api/sandboxes/box/exec"] {
            let mut reply: Value = serde_json::from_str(&g.door.refused(route, json!({}), status).await?)?;
            reply.as_object_mut().context("an object")?.remove("error");
            assert_eq!(reply, fields, "{route}");
        }
        anyhow::Ok(())
    };
    try_join_all([(402, unpaid), (429, full), (429, capped), (429, hurried)].map(check)).await.map(drop)
}

#[tokio::test]
async fn lizards_answer_is_in_the_status_for_as_long_as_it_holds() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.configure(|settings| settings.payment_required = Some("past_due".into())).await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    let error = &f.waiting(SANDBOX, "app", Reason::PaymentRequired).await?["status"]["lastError"];
    let expected = json!([402, "UNPAID_INVOICE", "https://lizard.example/billing/invoice"]);
    assert_eq!(json!([error["httpStatus"], error["code"], error["url"]]), expected);

    f.lizard.configure(|settings| settings.payment_required = None).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?["status"]["lastError"], Value::Null);
    Ok(())
}

#[tokio::test]
async fn creates_that_lose_the_race_for_a_resource_quota_are_sent_again() -> Result<()> {
    const QUOTA: Kind = Kind { group: "", version: "v1", name: "ResourceQuota", plural: "resourcequotas" };
    let g = GatewayFixture::start().await?;
    let each = |count: u32| json!({"count/sandboxes.sandbox.lizard.build": count, "count/secrets": count});
    g.apply(QUOTA, "all", json!({"hard": each(1000)})).await?;
    // The test's cluster runs no controller for quotas, whose recounts the API server races with.
    let recount = async |used| {
        let status = Patch::Merge(json!({"status": {"hard": each(1000), "used": each(used)}}));
        anyhow::Ok(g.api(QUOTA).patch_status("all", &PatchParams::default(), &status).await?)
    };
    recount(0).await?;
    let create = async || g.door.call(CREATE, json!({})).await;
    g.until("the quota to have a status", create, |(status, _)| *status == 201).await?;

    let recounts = async {
        for used in (0..500).cycle() {
            recount(used).await?;
        }
        anyhow::Ok(())
    };
    tokio::select! {
        creates = statuses(&g.door, 30, CREATE, json!({"envs": {"A": "b"}})) => assert_eq!(creates?, [201; 30]),
        ended = recounts => ended?,
    }
    Ok(())
}

#[tokio::test]
async fn the_api_servers_429_stays_one_and_says_when_to_try_again() -> Result<()> {
    let g = quiet_gateway(&[]).await?;
    let (namespace, name) = (&g.name, g.gateway_identity.username());
    let narrow = format!(
        "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {{name: {namespace}}}
spec: {{type: Limited, limited: {{nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: {{type: Reject}}}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{name: {namespace}}}
spec:
  priorityLevelConfiguration: {{name: {namespace}}}
  rules:
    - subjects: [{{kind: User, user: {{name: '{name}'}}}}]
      resourceRules: [{{apiGroups: ['*'], resources: ['*'], verbs: ['*'], namespaces: ['*'], clusterScope: true}}]
"
    );
    g.kubectl.apply(&narrow).await?;
    let burst = async || {
        let replies = try_join_all((0..40).map(|_| g.door.request("GET /api/projects/any/volumes").send())).await?;
        let failed = replies.into_iter().filter(|reply| reply.status() != 200);
        Ok(failed
            .map(|reply| (reply.status().as_u16(), reply.headers().get("retry-after").cloned()))
            .collect::<Vec<_>>())
    };
    for (status, retry_after) in g.until("a call to be turned away", burst, |failed| !failed.is_empty()).await? {
        assert_eq!((status, retry_after), (429, Some(1.into())));
    }
    Ok(())
}
