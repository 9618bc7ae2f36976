//! The commands that messages suggest. Pasted, they have to reach the same cluster as the command that printed them.

use std::sync::OnceLock;

use super::connection::Connection;

static CLUSTER_FLAGS: OnceLock<String> = OnceLock::new();

/// Has every hint repeat the flags that choose the cluster and the user, but none that holds a secret.
pub fn remember(connection: &Connection) {
    let server = connection.login.server.as_ref().map(|url| match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, without_password))) => format!("{scheme}://{without_password}"),
        _ => url.clone(),
    });
    let flags = [
        ("kubeconfig", connection.kubeconfig.as_ref().map(|path| path.display().to_string())),
        ("context", connection.context.clone()),
        ("cluster", connection.cluster.clone()),
        ("server", server),
        ("user", connection.user.clone()),
        ("as", connection.impersonate.clone()),
    ];
    let groups = connection.as_group.iter().map(|group| ("as-group", Some(group.clone())));
    let written = flags.into_iter().chain(groups).filter_map(|(flag, value)| {
        value.filter(|value| !value.is_empty()).map(|value| format!(" --{flag} {}", quote(&value)))
    });
    CLUSTER_FLAGS.get_or_init(|| written.collect());
}

/// One of our commands as a message suggests it, ready to be pasted.
pub fn hint(words: &str, namespace: Option<&str>) -> String {
    let namespace = namespace.map(|name| format!(" -n {name}")).unwrap_or_default();
    format!("kubectl lizard {}{namespace}{}", words.trim_end(), CLUSTER_FLAGS.get().map_or("", String::as_str))
}

fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "-_./:@".contains(letter));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
