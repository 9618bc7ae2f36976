use serde_json::{Value, json};

use super::*;

fn resolve(spec: Value) -> Result<Value, (State, Reason, String)> {
    let data =
        |entries: &[(&str, &[u8])]| Content::of(entries.iter().map(|(key, value)| ((*key).into(), value.to_vec())));
    let mixed =
        Keys { data: [("TEXT".into(), b"text".into())].into(), binary_data: [("logo".into(), vec![0xff])].into() };
    let sources = Sources(BTreeMap::from([
        (Source::Secret("s".into()), data(&[("A", b"secret"), ("B", b"secret")])),
        (Source::Secret("binary".into()), data(&[("K", b"\xff")])),
        (Source::Secret("large".into()), data(&[("K", &vec![b'a'; 1 << 20])])),
        (Source::Secret("private".into()), Content::NotShared),
        (Source::ConfigMap("c".into()), data(&[("B", b"map"), ("C", b"map")])),
        (Source::ConfigMap("big".into()), Content::of((0..257).map(|n| (n.to_string(), vec![])))),
        (Source::ConfigMap("mixed".into()), Content::Data(mixed)),
    ]));
    let resolved = sources.resolve(&serde_json::from_value(spec).unwrap());
    resolved.map(|variables| json!(variables)).map_err(|(state, cause)| (state, cause.reason, cause.message))
}

#[test]
fn later_sources_override_earlier_ones_and_optional_ones_may_be_missing() {
    let variables = resolve(json!({
        "envFrom": [
            {"secretRef": {"name": "s"}},
            {"configMapRef": {"name": "c"}},
            {"secretRef": {"name": "s"}, "prefix": "X_"},
            {"secretRef": {"name": "absent", "optional": true}},
        ],
        "env": [
            {"name": "C", "value": "$(A)"},
            {"name": "EMPTY"},
            {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "absent", "optional": true}}},
        ],
    }));
    let expected = json!({"A": "secret", "B": "map", "C": "$(A)", "EMPTY": "", "X_A": "secret", "X_B": "secret"});
    assert_eq!(variables, Ok(expected));
}

#[test]
fn each_obstacle_is_named() {
    use {Reason::*, State::*};
    let from = |source| json!({"envFrom": [source]});
    let key = json!({"env": [{"name": "T", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]});
    let large_file = json!({"path": "/a", "valueFrom": {"secretKeyRef": {"name": "large", "key": "K"}}});
    let many_large: Vec<_> = (0..40).map(|n| json!({"name": format!("V{n}"), "value": "a".repeat(30_000)})).collect();
    for (spec, state, reason, words) in [
        (from(json!({"configMapRef": {"name": "s"}})), Progressing, WaitingForConfigMap, r#"ConfigMap "s""#),
        (key, Progressing, WaitingForSecret, r#"Secret "s" to have the key "k""#),
        (from(json!({"secretRef": {"name": "private", "optional": true}})), Stalled, SecretNotShared, SHARE_LABEL),
        (from(json!({"secretRef": {"name": "binary"}})), Stalled, InvalidEnv, r#"Key "K" of Secret "binary""#),
        (json!({"envFrom": vec![json!({"secretRef": {"name": "large"}}); 5]}), Stalled, InvalidEnv, "than 4 MiB"),
        (
            from(json!({"secretRef": {"name": "large"}})),
            Stalled,
            InvalidEnv,
            "variable K is over Linux's limit of 128 KiB",
        ),
        (json!({"env": many_large}), Stalled, InvalidEnv, "more than 1 MiB in all"),
        (json!({"files": vec![large_file; 5]}), Stalled, InvalidEnv, "than 4 MiB"),
        (from(json!({"configMapRef": {"name": "big"}})), Stalled, InvalidEnv, "257 variables"),
        (json!({"env": [{"name": "N", "value": "a\0"}]}), Stalled, InvalidEnv, "N has a NUL"),
    ] {
        let obstacle = resolve(spec).unwrap_err();
        assert!((obstacle.0, obstacle.1) == (state, reason) && obstacle.2.contains(words), "{obstacle:?}");
    }
}

#[test]
fn what_the_kubelet_never_passes_on_is_no_obstacle() {
    let logo = |optional| json!({"configMapKeyRef": {"name": "mixed", "key": "logo", "optional": optional}});
    let variables = resolve(json!({
        "envFrom": [{"configMapRef": {"name": "mixed"}}, {"secretRef": {"name": "binary"}}],
        "env": [{"name": "K", "value": "overridden"}, {"name": "LOGO", "valueFrom": logo(true)}],
    }));
    assert_eq!(variables, Ok(json!({"K": "overridden", "TEXT": "text"})));

    let (_, _, message) = resolve(json!({"env": [{"name": "LOGO", "valueFrom": logo(false)}]})).unwrap_err();
    assert!(message.contains("is in binaryData"), "{message}");
}
