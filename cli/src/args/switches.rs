//! kubectl takes `--flag=true` and `--flag=false` for every flag that needs no value, and scripts write them.
//!
//! They are rewritten before clap reads them. As a flag with a value, `--all=false` would count as given.

use std::ffi::OsString;

use clap::{ArgAction, Command};

/// The same words, with `--flag` for each `--flag=true`, and without each flag that is last set to false.
pub fn without_values(mut root: Command, words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    root.build();
    let (mut command, mut words, mut rewritten) = (&root, words.into_iter(), Vec::<OsString>::new());
    for word in words.by_ref() {
        let text = word.to_str().unwrap_or_default();
        command = command.find_subcommand(text).unwrap_or(command);
        let is_switch = |flag: &str| {
            let mut switches = command.get_arguments().filter(|known| matches!(known.get_action(), ArgAction::SetTrue));
            switches.any(|known| known.get_long().is_some_and(|long| flag.strip_prefix("--") == Some(long)))
        };
        match text.split_once('=') {
            Some((flag, "true" | "True" | "TRUE" | "t" | "T" | "1")) if is_switch(flag) => rewritten.push(flag.into()),
            Some((flag, "false" | "False" | "FALSE" | "f" | "F" | "0")) if is_switch(flag) => {
                rewritten.retain(|earlier| earlier != flag);
            }
            _ => rewritten.push(word.clone()),
        }
        if word == "--" {
            break;
        }
    }
    rewritten.extend(words);
    rewritten
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Cli;

    #[test]
    fn only_a_switch_of_the_plugin_loses_its_value() {
        for (typed, expected) in [
            ("exec a --stdin=true --tty=false -- b --stdin=false", "exec a --stdin -- b --stdin=false"),
            ("delete --all --all=false", "delete"),
            ("--insecure-skip-tls-verify=1 logs a --tail=0", "--insecure-skip-tls-verify logs a --tail=0"),
            ("logs a --follow=maybe --rm=false", "logs a --follow=maybe --rm=false"),
        ] {
            let words = without_values(Cli::command(), typed.split(' ').map(OsString::from));
            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }
}
