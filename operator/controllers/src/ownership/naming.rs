//! Names derived from other names. They are stored at Lizard and in clusters, so none of this may ever change.

use lizard_crds::naming::{digest, shorten};

/// A Volume's name at Lizard: `k8s-<name>-<hashes>`, at most 64 characters.
///
/// Volumes have no tags, so the hashes of the cluster and of the namespace stand apart, for [`is_volume_of`].
pub fn volume_name(cluster: &str, namespace: &str, name: &str) -> String {
    let readable = shorten(name, 28).replace('.', "-");
    format!("k8s-{readable}-{}{}", volume_scope(cluster, Some(namespace)), digest(&[cluster, namespace, name], 16))
}

/// Whether [`volume_name`] gives such names in this cluster and, if there is one, this namespace.
pub fn is_volume_of(cluster: &str, namespace: Option<&str>, volume: &str) -> bool {
    scope_of_volume(volume).is_some_and(|scope| scope.starts_with(&volume_scope(cluster, namespace)))
}

/// The [`volume_scope`] of the namespace that it was made for, if [`volume_name`] gives such names.
pub fn scope_of_volume(volume: &str) -> Option<&str> {
    volume.strip_prefix("k8s-")?.rsplit('-').next().filter(|hashes| hashes.len() == 28)?.get(..12)
}

/// A SandboxSnapshot's name at Lizard is this and then a nonce of 16 digits: at most 64 characters.
pub fn snapshot_prefix(cluster: &str, namespace: &str, name: &str) -> String {
    let readable = shorten(name, 14).replace('.', "-");
    format!("k8s-{readable}-{}{}-", volume_scope(cluster, Some(namespace)), digest(&[cluster, namespace, name], 16))
}

/// Whether [`snapshot_prefix`] gives such names in this cluster and, if there is one, this namespace.
pub fn is_snapshot_of(cluster: &str, namespace: Option<&str>, snapshot: &str) -> bool {
    scope_of_snapshot(snapshot).is_some_and(|scope| scope.starts_with(&volume_scope(cluster, namespace)))
}

pub fn scope_of_snapshot(snapshot: &str) -> Option<&str> {
    snapshot.rsplit_once('-').and_then(|(prefix, _nonce)| scope_of_volume(prefix))
}

pub fn volume_scope(cluster: &str, namespace: Option<&str>) -> String {
    digest(&[cluster], 6) + &namespace.map(|namespace| digest(&[cluster, namespace], 6)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use lizard_crds::naming::with_suffix;

    use super::*;

    fn awkward_names() -> Vec<String> {
        let long = |length: usize, last: &str| format!("{}{last}", "a".repeat(length - 1));
        let cut_at_a_dot = format!("{}.{}", "a".repeat(27), "b".repeat(225));
        vec![long(63, "x"), long(64, "x"), long(253, "x"), long(253, "y"), cut_at_a_dot, "1.b".into(), "1-b".into()]
    }

    #[test]
    fn volume_names_never_change() {
        assert_eq!(volume_name("prod", "team-a", "data"), "k8s-data-6754af7f2052d32faf1813407207");
    }

    #[test]
    fn volume_names_are_valid_and_distinct() {
        let mut names: Vec<_> = awkward_names().iter().map(|name| volume_name("c", "n", name)).collect();
        names.extend([volume_name("c", "a-b", "c"), volume_name("c", "a", "b-c"), volume_name("d", "a", "b-c")]);
        for name in &names {
            assert!(
                name.len() <= 64 && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')),
                "{name}"
            );
        }
        assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len());
    }

    #[test]
    fn a_volume_name_tells_its_cluster_and_namespace() {
        let name = volume_name("prod", "team-a", "data");
        assert!(is_volume_of("prod", None, &name) && is_volume_of("prod", Some("team-a"), &name));
        assert!(!is_volume_of("test", None, &name) && !is_volume_of("prod", Some("team-b"), &name));
        assert!(!is_volume_of("prod", None, "k8s-data"));
    }

    #[test]
    fn snapshot_names_never_change_fit_and_tell_their_cluster() {
        let name = snapshot_prefix("prod", "team-a", "data") + "0123456789abcdef";
        assert_eq!(name, "k8s-data-6754af7f2052d32faf1813407207-0123456789abcdef");
        assert!(is_snapshot_of("prod", Some("team-a"), &name) && !is_snapshot_of("test", None, &name));
        let prefixes: BTreeSet<_> = awkward_names().iter().map(|name| snapshot_prefix("c", "n", name)).collect();
        assert!(prefixes.len() == awkward_names().len() && prefixes.iter().all(|prefix| prefix.len() + 16 <= 64));
    }

    #[test]
    fn suffixed_names_fit_and_stay_distinct() {
        assert_eq!(with_suffix("web", "port"), "web-port");
        let names: BTreeSet<_> = awkward_names().iter().map(|name| with_suffix(name, "port")).collect();
        assert_eq!(names.len(), awkward_names().len());
        assert!(names.iter().all(|name| name.len() <= 253 && name.ends_with("-port") && !name.contains(".-")));
    }
}
