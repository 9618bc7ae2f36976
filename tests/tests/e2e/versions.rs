//! What must hold on every version of Kubernetes that the project names. `./dev test` runs this module on each.

use std::fs;
use std::path::{Path, PathBuf};

use lizard_tests::programs::repository;
use lizard_tests::versions;

use crate::chart::on_an_empty_cluster;
use crate::chart_values::read_yaml;
use crate::support::*;

/// The 32 of 1.32.3.
fn minor(version: &str) -> Result<u32> {
    Ok(version.split(['.', ' ']).nth(1).with_context(|| format!("{version} has no minor version"))?.parse()?)
}

#[test]
fn tests_run_on_the_oldest_version_that_the_readme_and_the_chart_name_and_on_each_later_one() -> Result<()> {
    let minors = versions::pinned().into_iter().map(minor).collect::<Result<Vec<_>>>()?;
    assert!(minors.windows(2).all(|pair| pair[1] == pair[0] + 1), "scripts/tools.py skips a version: {minors:?}");

    let readme = fs::read_to_string(repository("README.md"))?.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(&readme, &[&format!("Kubernetes 1.{} or later", minors[0])]);
    let chart = &read_yaml("charts/lizard-operator/Chart.yaml")?[0];
    assert_eq!(chart["kubeVersion"], format!(">=1.{}.0-0", minors[0]));
    Ok(())
}

fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(yaml_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            files.push(path);
        }
    }
    Ok(files)
}

/// Whether a document is for the API server itself, and not for Helm, Kustomize, Flux or Argo CD.
fn is_manifest(document: &Value) -> bool {
    let Some(api_version) = document["apiVersion"].as_str() else { return false };
    !["kustomize.config.k8s.io/", "fluxcd.io/", "argoproj.io/"].iter().any(|group| api_version.contains(group))
}

#[tokio::test]
async fn the_chart_installs_and_every_example_is_accepted() -> Result<()> {
    let f = on_an_empty_cluster().await?;
    assert_eq!(minor(&f.client.apiserver_version().await?.git_version)?, minor(&versions::chosen())?);
    f.kubectl.run(["create", "namespace", "argocd"]).await?;
    let namespaces = repository("examples/teams/namespaces.yaml");
    f.cluster.kubectl("").run([Path::new("apply"), Path::new("-f"), &namespaces]).await?;

    let mut release = Release::new(&f).await?;
    let teams = &read_yaml("examples/teams/values.yaml")?[0];
    release.values["policies"] = teams["policies"].clone();
    release.values["accounts"] = teams["accounts"].clone();
    release.values["gateway"] = json!({"enabled": true});
    release.values["networkPolicy"] = json!({"enabled": true});
    release.deploy().await?;
    f.cluster.await_crds().await?;

    let mut accepted = 0;
    for file in yaml_files(&repository("examples"))? {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(&file)?)?;
        for manifest in documents.iter().filter(|document| is_manifest(document)) {
            let kubectl = f.cluster.kubectl(manifest["metadata"]["namespace"].as_str().unwrap_or(&f.name));
            let verb = if manifest["metadata"]["generateName"].is_string() { "create" } else { "apply" };
            let output = kubectl
                .output([verb, "--dry-run=server", "--warnings-as-errors", "-f-"], &manifest.to_string())
                .await?;
            assert!(output.status.success(), "{}: {}", file.display(), String::from_utf8_lossy(&output.stderr));
            accepted += 1;
        }
    }
    assert!(accepted > 20, "only {accepted} manifests were found");
    Ok(())
}
