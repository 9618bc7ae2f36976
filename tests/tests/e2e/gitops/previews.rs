//! The ApplicationSet for pull requests. The test does what Argo CD would: it fills in the template, has Kustomize edit
//! and build a checkout, and applies the result.

use std::fs;

use lizard_tests::process::Process;
use lizard_tests::programs::{repository, tool};

use super::{build, example};
use crate::support::*;

/// The manifests of a pull request whose head is `commit`, and has `page` as its index.html.
async fn render(f: &Fixture, number: &str, commit: &str, page: &str) -> Result<String> {
    let [set, project] = &example("argocd/previews.yaml")?[..] else { panic!("expected two objects") };
    let filled = set["spec"]["template"].to_string().replace("{{.number}}", number).replace("{{.head_sha}}", commit);
    assert!(!filled.contains("{{"), "the generator's other parameters are not filled in here: {filled}");
    let application = Object(serde_json::from_str(&filled)?);
    assert_eq!(application.name(), format!("preview-{number}"));
    assert_eq!(application.text("/spec/source/targetRevision"), commit);

    let checkout = f.directory().join(commit);
    fs::create_dir(&checkout)?;
    for file in fs::read_dir(repository(application.text("/spec/source/path")))?.flatten() {
        fs::copy(file.path(), checkout.join(file.file_name()))?;
    }
    fs::write(checkout.join("index.html"), page)?;
    let setting = |pointer: &str| application.text(&format!("/spec/source/kustomize/{pointer}"));
    for edit in [
        &["set", "namesuffix", "--", setting("nameSuffix")][..],
        &["add", "patch", "--kind", setting("patches/0/target/kind"), "--patch", setting("patches/0/patch")],
    ] {
        let log = f.directory().join("kustomize.log");
        let kustomize = Process::spawn(tool("kustomize")?.current_dir(&checkout).arg("edit").args(edit), &log)?;
        assert!(kustomize.exit().await?.success(), "{}", kustomize.log());
    }

    let manifests = build(checkout.to_str().context("the path is not text")?).await?;
    assert_project_allows(project, &application, &serde_saphyr::from_multiple(&manifests)?);
    Ok(manifests)
}

fn assert_project_allows(project: &Value, application: &Value, objects: &[Value]) {
    let spec = &application["spec"];
    assert_eq!(spec["project"], project["metadata"]["name"]);
    let allows = |list: &str, item: &Value| project["spec"][list].as_array().is_some_and(|all| all.contains(item));
    assert!(allows("sourceRepos", &spec["source"]["repoURL"]) && allows("destinations", &spec["destination"]));
    for object in objects {
        let group = object["apiVersion"].as_str().and_then(|it| it.split_once('/')).unwrap_or_default().0;
        assert!(allows("namespaceResourceWhitelist", &json!({"group": group, "kind": object["kind"]})), "{object}");
    }
}

/// The URL of a preview, and the page at it.
async fn visit(f: &RouterFixture, name: &str) -> Result<(Route, String)> {
    let id = f.ready(SANDBOX, name).await?.id().to_owned();
    f.wait(EXPOSED_PORT, name, "at its present sandbox", |port| port.text("/status/url").contains(&id)).await?;
    let route = f.route(name).await?;
    let page = f.request(reqwest::Method::GET, &route, "/").send().await?.error_for_status()?.text().await?;
    Ok((route, page))
}

#[tokio::test]
async fn each_pull_request_has_a_preview_that_its_next_commit_replaces() -> Result<()> {
    let f = RouterFixture::start().await?;
    let other = render(&f, "8", "0c0c", "Eight\n").await?;
    f.kubectl.apply(&other).await?;
    let untouched = visit(&f, "preview-8").await?;
    assert_eq!(untouched.1, "Eight\n<p>Commit 0c0c</p>\n");

    // The second commit leaves the page as it is, and has a hash that YAML would take for a number.
    let (mut manifests, mut routes) = (String::new(), Vec::new());
    for (commit, page) in [("a1a1", "Seven\n"), ("1234", "Seven\n"), ("b2b2", "Seven, mended\n")] {
        manifests = render(&f, "7", commit, page).await?;
        f.kubectl.apply(&manifests).await?;
        let expected = format!("{page}<p>Commit {commit}</p>\n");
        routes.push(f.until(commit, async || visit(&f, "preview-7").await, |(_, page)| *page == expected).await?.0);
    }
    assert!(routes.iter().all(|route| *route == routes[0] && *route != untouched.0), "{routes:?}");
    let count = async || Ok(f.lizard.state().await?.sandboxes.len());
    f.until("the sandboxes of earlier commits to go", count, |count| *count == 2).await?;
    f.kubectl.apply(&manifests).await?;
    assert_creates_stay_at(&f, 4).await?;
    assert_eq!(visit(&f, "preview-8").await?, untouched);

    for closed in [manifests, other] {
        assert!(f.kubectl.output(["delete", "-f", "-"], &closed).await?.status.success());
    }
    f.lizard.ensure_empty().await
}
