//! The text of each script as it is sent: the prelude and then its files, with the shared names filled in.

use std::sync::LazyLock;

use crate::names::fill_in;

const PRELUDE: &str = include_str!("../scripts/prelude.sh");

macro_rules! scripts {
    ($($name:ident = $($file:literal),+;)+) => {
        $(pub static $name: LazyLock<String> =
            LazyLock::new(|| fill_in(&[PRELUDE, $(include_str!(concat!("../scripts/", $file))),+].concat()));)+

        #[cfg(test)]
        static ALL: &[&LazyLock<String>] = &[$(&$name),+];
    };
}

scripts! {
    INSPECT = "steps/boot.sh", "steps/probe.sh", "steps/inspect.sh";
    AWAIT = "steps/await.sh";
    BUSY = "steps/busy.sh";
    OUTPUT = "steps/output.sh";
    STEP_RUNNER = "log.sh", "steps/runner.sh";
    HOLD = "log.sh", "steps/hold.sh";
    RENEW = "steps/renew.sh";
    RELEASE = "steps/release.sh";
    SEEK = "log.sh", "steps/seek.sh";
    COLLECT = "steps/boot.sh", "outputs/collect.sh";
    PACK_OUTPUTS = "log.sh", "outputs/stop.sh", "outputs/pack.sh";
    CUT_OUTPUT = "outputs/cut.sh";
    PREPARE = "exec/prepare.sh";
    LAUNCH = "exec/launch.sh";
    EXEC_RUNNER = "exec/runner.sh";
    FEED = "exec/feed.sh";
    STOP = "exec/stop.sh", "exec/remove.sh";
    STOP_AND_KEEP = "exec/stop.sh", "excerpt/stopped.sh";
    SUMMARY = "excerpt/summary.sh";
    READ_EXCERPT = "excerpt/read.sh";
    TERMINAL = "exec/terminal.sh";
    PACK = "copy/pack.sh";
    CUT = "copy/cut.sh";
    PLACE = "copy/place.sh";
    FOLLOW = "log.sh", "follow.sh";
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_script_has_a_name_that_is_not_filled_in() {
        for line in super::ALL.iter().flat_map(|script| script.lines()) {
            let has_a_name = line.split('@').skip(1).any(|rest| rest.starts_with(char::is_uppercase));
            assert!(!has_a_name, "names.rs lacks a name in: {line}");
        }
    }
}
