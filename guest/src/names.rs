//! The names and sizes that more than one script, or a script and this crate, have to agree on.
//!
//! A script writes one as `@NAME@`, which is filled in before the script is sent.

macro_rules! shared {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)+) => {
        $($(#[$doc])* pub const $name: $type = $value;)+

        /// `source` with the value of each name in its place.
        pub fn fill_in(source: &str) -> String {
            let mut text = source.to_owned();
            $(text = text.replace(concat!("@", stringify!($name), "@"), &$name.to_string());)+
            text
        }
    };
}

shared! {
    // In a start's folder. Sandboxes that an earlier release started hold these, so none of them may change.
    /// The steps and their runner, as one script.
    WORK: &str = "work";
    /// Begins the name of a folder of uploaded files.
    UPLOAD: &str = "upload-";
    /// The last step and its exit code, once the work has ended.
    RESULT: &str = "result";
    /// Exists while the command is to run again when it exits.
    RERUNS: &str = "reruns";
    /// How often the command has been run again.
    RESTARTS: &str = "restarts";
    /// After a boot's name: what that boot's runner is doing.
    STATE: &str = ".state";
    /// The name of the step that runs `spec.command`.
    COMMAND_STEP: &str = "command";
    /// After a step's name: its output, or the last segment of that.
    LOG: &str = ".log";
    /// After a log's name: the end of what it held when it was last cut.
    OLD: &str = ".old";
    /// After a step's name: its exit code, once the disk has been flushed.
    EXIT: &str = ".exit";
    /// After a step's name: the exit code of a command that waits for its output to be read.
    HELD: &str = ".held";
    /// After a log's name: says that some of it could not be written.
    LOST: &str = ".lost";
    /// After a log's name: exists while its writer waits for a reader.
    FULL: &str = ".full";
    /// After a reader's name: the logs that it follows, each with the segment that it has got to.
    LEASE: &str = ".reader";
    /// After the name of a reader's lease or of a runner's file: begins the names of the pieces that it downloads.
    CHUNK: &str = ".chunk";
    /// Stands in for the lease of a held command's reader until that reader comes, for a minute at most.
    AWAITED: &str = "awaited";
    /// How many bytes from the end of a step's output outlast its sandbox.
    LONGEST_OUTPUT: usize = 64 << 10;
    /// The folder of the packed outputs, each under its place in the list.
    OUTPUTS: &str = "outputs";
    /// After a boot's name: the process that packs the outputs in that boot.
    PACKER: &str = ".packer";
    /// After a boot's name: the list of what that has packed, once it is done.
    COLLECTED: &str = ".collected";
    /// How many bytes of an output are read at once. S3 takes parts from 5 MiB, and Lizard serves files up to 15 MiB.
    OUTPUT_PART: usize = 8 << 20;

    // In a scratch folder, which lasts for one command of the plugin's.
    STDIN: &str = "stdin";
    STDOUT: &str = "stdout";
    STDERR: &str = "stderr";
    /// After a stream's name: the pipe that it goes through.
    PIPE: &str = ".pipe";
    /// Before the number of a piece of input.
    INPUT: &str = "input.";
    RUNNER_PID: &str = "runner";
    COMMAND_PID: &str = "command";
    EXIT_CODE: &str = "exit";
    /// The file or archive that is being copied.
    WHOLE: &str = "whole";
    /// Before the number of the part of that which is being downloaded.
    PART: &str = "part.";
    /// The script that a terminal runs.
    TERMINAL: &str = "terminal";

    /// The variable that the gateway gives to each command in a sandbox that can sleep. Children inherit it.
    KEEPS_AWAKE: &str = "LIZARD_KEEPS_AWAKE";

    /// The file that says that a job's files have all been copied.
    COPIED_PATH: &str = "/var/tmp/kubectl-lizard-copied";

    /// The characters in a whole line of follow.sh's.
    BASE64_LINE: usize = 8000;
}
