//! Likely mistakes in a spec that is valid, as sentences for the status.

use lizard_crds::SandboxSpec;
use lizard_guest::{ScriptDefect, WorkStep, is_shell_name};

/// Why `step` may have exited with `code`.
pub fn for_failure(spec: &SandboxSpec, step: WorkStep, code: u8) -> Option<String> {
    if code == 0 || step == WorkStep::Files {
        return None;
    }
    let mut defects =
        spec.files.iter().filter_map(|file| ScriptDefect::of(&file.path, file.content.as_ref()?.as_bytes()));
    if let Some(defect) = defects.find(|defect| defect.explains(code)) {
        return Some(defect.message);
    }
    if step == WorkStep::Command
        && let Some(index) = spec.command.iter().position(|argument| argument.contains("\r\n"))
    {
        return Some(format!("command[{index}] has CRLF line endings, which break a script: save it with LF"));
    }
    for_unexpanded(spec)
}

/// The first reference to a variable that a Pod or a shell would have expanded.
pub fn for_unexpanded(spec: &SandboxSpec) -> Option<String> {
    for variable in &spec.env {
        let (name, value) = (&variable.name, variable.value.as_deref().unwrap_or_default());
        if !value.contains('$') {
            continue;
        }
        let to_itself =
            [format!("${name}"), format!("${{{name}}}")].into_iter().find(|written| value.contains(written));
        if let Some(written) = to_itself.or_else(|| pod_reference(value, spec).map(|other| format!("$({other})"))) {
            return Some(format!(
                "{name} in env has {written:?}, and values are not expanded: write out the whole value"
            ));
        }
    }
    spec.command.iter().enumerate().find_map(|(index, argument)| {
        let name = pod_reference(argument, spec)?;
        Some(format!("command[{index}] has \"$({name})\", which is not expanded: run it with sh -c, and write ${name}"))
    })
}

/// The name in the first `$(NAME)` of `text` that is more likely a variable than a command for a shell.
fn pod_reference<'a>(text: &'a str, spec: &SandboxSpec) -> Option<&'a str> {
    let is_upper_case = |name: &str| is_shell_name(name) && !name.contains(|letter: char| letter.is_ascii_lowercase());
    let is_declared = |name: &str| spec.env.iter().any(|variable| variable.name == name);
    let mut names = text.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    names.find(|name| (1..=253).contains(&name.len()) && (is_upper_case(name) || is_declared(name)))
}

/// `message`, followed by the hint if there is one.
pub fn append(message: String, hint: Option<String>) -> String {
    match hint {
        Some(hint) => format!("{message}. {hint}"),
        None => message,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_looks_like_a_variable_is_said_not_to_be_expanded() {
        let env = |name, value| json!({"env": [{"name": "host"}, {"name": name, "value": value}]});
        for (spec, words) in [
            (env("PATH", "/opt/bin:$PATH"), Some(r#"PATH in env has "$PATH""#)),
            (env("PYTHONPATH", "/lib:${PYTHONPATH}"), Some(r#"has "${PYTHONPATH}""#)),
            (env("URL", "http://$(host)/"), Some(r#"URL in env has "$(host)""#)),
            (env("URL", "http://$(FROM_A_SECRET)/"), Some("$(FROM_A_SECRET)")),
            (env("PASSWORD", "pa$$word$()"), None),
            (json!({"command": ["serve", "--port=$(PORT)"]}), Some(r#"command[1] has "$(PORT)""#)),
            (json!({"command": ["sh", "-c", "echo $(date) $((A + 1)) $((B)) $HOME"]}), None),
        ] {
            let hint = for_unexpanded(&serde_json::from_value(spec.clone()).unwrap());
            assert_eq!(hint.is_some(), words.is_some(), "{spec}: {hint:?}");
            assert!(hint.zip(words).is_none_or(|(hint, words)| hint.contains(words)), "{spec}");
        }
    }
}
