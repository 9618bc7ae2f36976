//! The scripts of `completion`, each in its real shell.

use std::fs;
use std::process::Command;

use super::*;

/// What is typed, and the last word once it is completed.
const LINES: [(&str, &str); 5] = [
    ("kubectl lizard del", "delete"),
    ("kubectl lizard delete other b", "box"),
    ("kubectl lizard --insecure-skip-tls-verify=true exec b", "box"),
    ("kubectl-lizard cp b", "box:"),
    ("kubectl-lizard status --output=y", "--output=yaml"),
];
/// bash leaves these to readline and to the package bash-completion.
const BEYOND_BASH: [(&str, &str); 2] = [("kubectl lizard run --env-file v", "vars.env"), ("kubectl rollo", "rollout")];

const BASH: &str = r#"eval "$(kubectl lizard completion bash)"; COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1)
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) spec=$(complete -p "$COMP_WORDS"); spec=${spec#*-F }
    ${spec% *}; printf '%s\n' "${COMPREPLY[@]}""#;
/// Ctrl-T prints the line, and clears it.
const ZSHRC: &str = r#"autoload -Uz compinit; compinit -u -D
    source <(kubectl lizard completion zsh)
    show() { print -r -- "<${BUFFER% }>"; BUFFER= }; zle -N show; bindkey '^T' show; PS1='ready> '"#;

fn at_home(person: &Person, mut shell: Command) -> Result<Command> {
    let path = std::env::join_paths(std::env::split_paths(&Person::path()?).chain(["/usr/bin".into(), "/bin".into()]))?;
    shell.env("PATH", path).env("HOME", &person.home).env("KUBECONFIG", &person.kubeconfig).env("TERM", "dumb");
    shell.current_dir(&person.home);
    Ok(shell)
}

#[tokio::test]
async fn bash_zsh_and_fish_complete_with_and_beside_kubectl() -> Result<()> {
    let (g, person) = start().await?;
    g.apply(SANDBOX, "box", json!({"paused": true})).await?;
    fs::write(person.home.join("vars.env"), "")?;

    for (line, expected) in LINES {
        let mut bash = at_home(&person, programs::shell()?)?;
        bash.args(["-c", r#"exec bash -c "$1" - "$2""#, "-", BASH, line]);
        let ran = Person::finish(bash, b"").await?;
        // To bash, an equals sign begins a new word.
        assert_eq!(Some(ran.text().trim_end()), expected.rsplit('=').next(), "bash: {line}: {}", ran.stderr);
    }

    fs::write(person.home.join(".zshrc"), ZSHRC)?;
    let mut zsh = at_home(&person, programs::tool("zsh")?)?;
    zsh.args(["--no-globalrcs", "-i"]);
    let zsh = Terminal::spawn(zsh)?;
    zsh.shows("ready> ").await?;
    for (line, expected) in LINES.into_iter().chain(BEYOND_BASH) {
        zsh.press(&format!("{line}\t\x14"))?;
        zsh.shows(&format!("<{} {expected}>", line.rsplit_once(' ').unwrap_or_default().0)).await?;
    }

    for (line, expected) in LINES.into_iter().chain(BEYOND_BASH) {
        let mut fish = at_home(&person, programs::tool("fish")?)?;
        let script = "kubectl completion fish | source; kubectl lizard completion fish | source; complete -C $argv[1]";
        fish.args(["--no-config", "-c", script, line]);
        let ran = Person::finish(fish, b"").await?;
        assert_eq!(ran.text().split(['\t', '\n']).next(), Some(expected), "fish: {line}: {}", ran.stderr);
    }
    Ok(())
}
