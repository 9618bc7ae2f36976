//! What the API server refuses at `kubectl apply`, and how it says what to write instead.

use crate::support::*;

async fn assert_refused(f: &Fixture, kind: Kind, name: &str, cases: &[(&str, &str)]) -> Result<()> {
    for (spec, advice) in cases {
        assert_mentions(&f.kubectl.refused(&manifest(kind, name, spec)).await?, &[advice]);
    }
    Ok(())
}

#[tokio::test]
async fn a_wrong_duration_is_refused_with_examples() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let examples = "such as 90s, 1h30m or 14d";
    let cases = [
        ("{lifetime: 30 minutes}", examples),
        ("{lifetime: '30'}", examples),
        ("{lifetime: 1.5h}", examples),
        ("{lifetime: -5m}", examples),
        ("{lifetime: ''}", examples),
        ("{lifetime: 99999999999999999999d}", examples),
        ("{lifetime: 0s}", "(at least 1s), or unlimited"),
        ("{lifetime: 30}", "such as 90s, 1h30m or 14d"),
        ("{ttlAfterFinished: 0}", "such as 90s, 1h30m or 14d"),
        ("{size: 0}", "write the name of a size"),
        ("{size: '0'}", "write the name of a size"),
        ("{ttlAfterFinished: unlimited}", examples),
    ];
    assert_refused(&f, SANDBOX, "bad", &cases).await
}

#[tokio::test]
async fn a_sandbox_that_contradicts_itself_is_refused() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let cases = [
        ("{lifetme: 1h}", "unknown field \"spec.lifetme\""),
        ("{tags: {k8s-name: other}}", "keys that start with k8s- are the operator's"),
        ("{env: [{name: A=B}]}", "without spaces or '='"),
        ("{env: [{name: A}, {name: A}]}", "Duplicate value"),
        ("{env: [{name: A, value: b, valueFrom: {secretKeyRef: {name: s, key: k}}}]}", "either value or valueFrom"),
        ("{env: [{name: A, valueFrom: {}}]}", "exactly one of secretKeyRef and configMapKeyRef"),
        ("{envFrom: [{prefix: A}]}", "exactly one of secretRef and configMapRef"),
        ("{volumeRef: {name: other/data}}", "write the name of an object in this namespace"),
        ("{network: {allowedHosts: [example.com]}}", "spec.network.egress: Required value"),
        ("{network: {egress: Closed}}", "supported values: \"Open\", \"AllowList\", \"None\""),
        ("{network: {egress: AllowList}}", "list at least one"),
        ("{network: {egress: Open, allowedHosts: [example.com]}}", "write egress: AllowList"),
        ("{network: {egress: AllowList, allowedHosts: ['https://example.com']}}", "with no scheme, port or path"),
    ];
    assert_refused(&f, SANDBOX, "bad", &cases).await
}

#[tokio::test]
async fn work_that_could_not_be_done_as_written_is_refused() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let cases = [
        ("{files: [{path: app/main.py}]}", "write the absolute path of a file"),
        ("{files: [{path: /a}, {path: /a}]}", "Duplicate value"),
        ("{files: [{path: /a, mode: 755}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: 400}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: -1}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: '75'}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: '0758'}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: 'u+x'}]}", "octal digits in quotes"),
        ("{files: [{path: /a, mode: '00755'}]}", "octal digits in quotes"),
        (
            "{files: [{path: /a, content: x, valueFrom: {secretKeyRef: {name: s, key: k}}}]}",
            "either content or valueFrom",
        ),
        ("{command: ['', x]}", "write the program first"),
        ("{command: [x], workingDir: app}", "write an absolute path"),
        ("{workingDir: /app}", "applies only to setup and command"),
        ("{readinessProbe: {port: 80, path: healthz}}", "starts with '/'"),
        ("{source: {}}", "exactly one of snapshotRef and sandboxRef"),
        ("{source: {sandboxRef: {name: bad}}}", "cannot be a copy of itself"),
        ("{source: {snapshotRef: {name: s}}, size: large}", "a source decides the size"),
        ("{source: {snapshotRef: {name: s}}, template: base}", "a source decides the template"),
        ("{desktop: {}, network: {egress: None}}", "write egress: Open"),
        ("{keepPausedFor: 0s}", "(at least 1s), or unlimited"),
    ];
    assert_refused(&f, SANDBOX, "bad", &cases).await?;
    let modes = manifest(SANDBOX, "good", "{files: [{path: /a, mode: '600'}, {path: /b, mode: '4755'}]}");
    f.kubectl.apply(&modes).await.map(drop)
}

#[tokio::test]
async fn sizes_and_ports_out_of_range_are_refused() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let volumes = [
        ("{sizeGB: 0}", "greater than or equal to 1"),
        ("{sizeGB: 1099511627776}", "less than or equal to 10000"),
        ("{sizeGB: 5Gi}", "must be of type integer"),
        ("{deletionPolicy: Keep}", "supported values: \"Delete\", \"Retain\""),
    ];
    assert_refused(&f, VOLUME, "bad", &volumes).await?;
    let ports = [
        ("{sandboxRef: {name: web}, port: 70000}", "less than or equal to 65535"),
        ("{sandboxRef: {name: web}, port: 0}", "greater than or equal to 1"),
        ("{sandboxRef: {name: web}, port: 49983}", "Lizard reserves port 49983"),
        ("{port: 80}", "spec.sandboxRef: Required value"),
        ("{sandboxRef: {name: web}, port: 80, secretName: Web_Token}", "write the name of an object"),
    ];
    assert_refused(&f, EXPOSED_PORT, "bad", &ports).await
}

#[tokio::test]
async fn an_object_that_the_operator_has_not_seen_does_not_look_healthy() -> Result<()> {
    let f = Fixture::without_operator().await?;
    for (kind, spec) in [(SANDBOX, ""), (VOLUME, "{}"), (EXPOSED_PORT, "{sandboxRef: {name: new}, port: 80}")] {
        f.kubectl.apply(&manifest(kind, "new", spec)).await?;
        assert_eq!(f.get(kind, "new").await?["status"], json!({"observedGeneration": -1}));
    }
    Ok(())
}

#[tokio::test]
async fn boot_fields_are_fixed_once_the_sandbox_has_started() -> Result<()> {
    let f = Fixture::start().await?;
    f.kubectl.apply(&manifest(SANDBOX, "fixed", "{size: small}")).await?;
    f.ready(SANDBOX, "fixed").await?;

    let cases = [
        ("{size: large}", "size is fixed once the sandbox has started. To change it, set updatePolicy: Recreate"),
        ("{}", "size is fixed"),
        ("{size: small, template: base}", "template is fixed"),
        ("{size: small, region: eu-west-lim-a}", "region is fixed"),
        ("{size: small, env: [{name: A}]}", "env is fixed"),
        ("{size: small, envFrom: [{secretRef: {name: s}}]}", "envFrom is fixed"),
        ("{size: small, tags: {a: b}}", "tags is fixed"),
        ("{size: small, volumeRef: {name: data}}", "volumeRef is fixed"),
        ("{size: small, network: {egress: None}}", "network is fixed"),
        ("{size: small, files: [{path: /a}]}", "files is fixed"),
        ("{size: small, setup: [a]}", "setup is fixed"),
        ("{size: small, command: [a]}", "command is fixed"),
        ("{size: small, command: [a], workingDir: /a}", "workingDir is fixed"),
        ("{size: small, readinessProbe: {port: 1}}", "readinessProbe is fixed"),
        ("{size: small, desktop: {}}", "desktop is fixed"),
        ("{source: {snapshotRef: {name: s}}}", "source is fixed"),
    ];
    assert_refused(&f, SANDBOX, "fixed", &cases).await?;

    let edit = manifest(SANDBOX, "fixed", "{size: small, lifetime: 2h, ttlAfterFinished: 1m}");
    assert_mentions(&f.kubectl.apply(&edit).await?, &["configured"]);
    Ok(())
}

#[tokio::test]
async fn the_order_of_a_keyed_list_is_not_fixed_and_its_entries_are() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let spec = |order: &[usize], value: &str| {
        // As long as each may be, since the comparison has a budget.
        let list = |most, entry: &dyn Fn(usize) -> Value| {
            Vec::from_iter(order.iter().filter(|n| **n < most).map(|n| entry(*n)))
        };
        json!({
            "command": ["true"],
            "env": list(256, &|n| json!({"name": format!("V{n}"), "value": value})),
            "files": list(64, &|n| json!({"path": format!("/{n}"), "content": value})),
            "outputs": list(16, &|n| json!({"name": format!("o{n}"), "path": format!("/{value}")})),
            "network": {"egress": "AllowList", "allowedHosts": list(50, &|n| json!(format!("{value}{n}.example.com")))},
        })
    };
    let mut order = Vec::from_iter(0..256);
    f.apply(SANDBOX, "lists", spec(&order, "a")).await?;
    let started = kube::api::Patch::Merge(json!({"status": {"startTime": "2030-01-01T00:00:00Z"}}));
    f.api(SANDBOX).patch_status("lists", &Default::default(), &started).await?;

    order.reverse();
    f.patch(SANDBOX, "lists", json!({"spec": spec(&order, "a")})).await?;
    assert_eq!(f.get(SANDBOX, "lists").await?["spec"]["env"][0]["name"], "V255");
    for edit in [spec(&order, "b"), spec(&order[..255], "a")] {
        let refusal = format!("{:#}", f.patch(SANDBOX, "lists", json!({"spec": edit})).await.unwrap_err());
        assert_mentions(&refusal, &["env is fixed", "files is fixed", "outputs is fixed", "network is fixed"]);
    }
    Ok(())
}

#[tokio::test]
async fn every_field_that_contradicts_another_is_named_at_once() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let spec = "{workingDir: /a, template: base, size: small, source: {snapshotRef: {name: s}}}";
    let refusal = f.kubectl.refused(&manifest(SANDBOX, "bad", spec)).await?;
    assert_mentions(&refusal, &["remove workingDir", "remove template", "remove size"]);
    Ok(())
}

#[tokio::test]
async fn the_defaults_in_force_can_be_written_down() -> Result<()> {
    let f = Fixture::start().await?;
    for (kind, spec) in
        [(SANDBOX, "{size: small, template: interpreter, region: us-east-1}"), (VOLUME, "{region: us-east-1}")]
    {
        f.kubectl.apply(&manifest(kind, "plain", "{}")).await?;
        f.ready(kind, "plain").await?;
        f.kubectl.apply(&manifest(kind, "plain", spec)).await?;
        f.wait(kind, "plain", "seen again", |it| it["status"]["observedGeneration"] == 2).await?;
        f.ready(kind, "plain").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_volume_can_neither_shrink_nor_move() -> Result<()> {
    let f = Fixture::start().await?;
    f.kubectl.apply(&manifest(VOLUME, "data", "{sizeGB: 10}")).await?;
    f.ready(VOLUME, "data").await?;
    let cases = [
        ("{sizeGB: 9}", "a volume can only grow"),
        ("{}", "a volume can only grow"),
        ("{sizeGB: 10, region: eu-west-lim-a}", "region is fixed once the volume exists"),
    ];
    assert_refused(&f, VOLUME, "data", &cases).await
}

#[tokio::test]
async fn an_exposed_port_cannot_be_edited() -> Result<()> {
    let f = Fixture::without_operator().await?;
    f.kubectl.apply(&manifest(EXPOSED_PORT, "web", "{sandboxRef: {name: web}, port: 80}")).await?;
    let cases = [
        ("{sandboxRef: {name: web}, port: 81}", "port cannot be edited: delete this ExposedPort and apply it again"),
        ("{sandboxRef: {name: other}, port: 80}", "sandboxRef cannot be edited"),
        ("{sandboxRef: {name: web}, port: 80, secretName: s}", "secretName cannot be edited"),
    ];
    assert_refused(&f, EXPOSED_PORT, "web", &cases).await
}
