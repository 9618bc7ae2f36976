//! The files in the repository that are made from this crate.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use strum::{EnumMessage, IntoEnumIterator};

use crate::{Reason, manifests};

const REASONS_INTRO: &str = "\
<!-- Made by ./dev generate from crds/src/reason.rs. -->
# Conditions and reasons

Every kind that has a status reports its state in the same way, which `kubectl wait`, Helm, Flux and other readers of kstatus understand.

| State | Conditions | kstatus |
|---|---|---|
| Not yet seen | none, and `status.observedGeneration` is -1 | InProgress |
| Pending, Starting, Building, waiting, retrying, Terminating | `Ready=False`, `Reconciling=True` | InProgress |
| Running, Available, Attached, Exposed | `Ready=True` | Current |
| Paused, Sleeping | `Paused=True`, and no `Ready` | Current |
| Succeeded, Expired | `Finished=True`, and no `Ready` | Current |
| Refused | `Ready=False`, `Stalled=True` | Failed |
| Failed, Lost | `Ready=False`, `Stalled=True`, `Finished=True` | Failed |

`Reconciling` clears by itself once its cause is gone. `Stalled` needs a person. Neither holds back expiry or deletion,
except for `ClusterMismatch`, `ProjectMismatch` and `DuplicateClusterID`. `kubectl get lizard` shows the reason wherever
`Ready` is `False`, `-o wide` adds the message, and `kubectl describe` adds the Events.

| Reason | Meaning | Remedy |
|---|---|---|
";

/// The path and the content of each.
pub fn files() -> Vec<(PathBuf, String)> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let header = "# Made by ./dev generate from crds/src.\n";
    let yaml = manifests().into_iter().map(|(name, yaml)| (here.join(name), format!("{header}{yaml}")));
    yaml.chain([(here.join("../docs/reasons.md"), reasons_page())]).collect()
}

fn reasons_page() -> String {
    Reason::iter().fold(REASONS_INTRO.to_owned(), |mut page, reason| {
        let meaning = reason.get_documentation().unwrap_or_default().trim().replace('\n', " ");
        let _ = writeln!(page, "| `{reason}` | {meaning} | {} |", reason.get_message().unwrap_or("None needed."));
        page
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_files_are_up_to_date() {
        for (path, content) in super::files() {
            let committed = std::fs::read_to_string(&path).unwrap_or_default();
            assert!(committed == content, "{} is out of date: run ./dev generate", path.display());
        }
    }
}
