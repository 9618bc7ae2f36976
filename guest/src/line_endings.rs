//! Scripts as editors on Windows save them: with CRLF line endings, or a byte order mark.

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What a shell exits with when it cannot run a program, or cannot find it.
const CANNOT_RUN: [u8; 2] = [126, 127];

/// An entry of `setup` as it would be had it been saved with LF.
pub(crate) fn with_lf(script: &str) -> String {
    let script = script.strip_prefix(BYTE_ORDER_MARK).unwrap_or(script);
    script.strip_suffix('\r').unwrap_or(script).replace("\r\n", "\n")
}

/// How the way that a file was saved breaks it as a script. Files are written as given, so this only explains a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptDefect {
    /// A sentence with the cause and the remedy.
    pub message: String,
    /// Other languages read such a file well, and only their `#!` line breaks.
    is_shell: bool,
}

impl ScriptDefect {
    /// `None` for a file that is sound, or is no script.
    pub fn of(path: &str, content: &[u8]) -> Option<Self> {
        let unmarked = content.strip_prefix(BYTE_ORDER_MARK.as_bytes());
        let first_line = unmarked.unwrap_or(content).split_inclusive(|byte| *byte == b'\n').next()?;
        let first_line = String::from_utf8_lossy(first_line);
        let interpreter = first_line.strip_prefix("#!");
        let names_a_shell = |line: &str| line.split_whitespace().any(|word| word.ends_with("sh"));
        let is_shell = path.ends_with(".sh") || interpreter.is_some_and(names_a_shell);
        if !is_shell && interpreter.is_none() {
            return None;
        }
        let has_crlf =
            if is_shell { content.windows(2).any(|pair| pair == b"\r\n") } else { first_line.ends_with("\r\n") };
        let problem = match (has_crlf, unmarked.is_some()) {
            (true, true) => {
                "has CRLF line endings and a byte order mark, which break a script: save it with LF and no mark"
            }
            (true, false) => "has CRLF line endings, which break a script: save it with LF",
            (false, true) => "starts with a byte order mark, which breaks a script: save it without one",
            (false, false) => return None,
        };
        Some(Self { message: format!("The file {path:?} {problem}"), is_shell })
    }

    /// Whether it may be why a step exited with `code`.
    pub fn explains(&self, code: u8) -> bool {
        code != 0 && (self.is_shell || CANNOT_RUN.contains(&code))
    }

    /// The same for a code other than 0, as a pattern of the shell's `case`.
    pub(crate) fn exit_codes(&self) -> String {
        if self.is_shell { "*".to_owned() } else { CANNOT_RUN.map(|code| code.to_string()).join("|") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_blamed_only_for_a_failure_that_it_can_cause() {
        for (path, content, code, blame) in [
            ("/run", "#!/bin/bash -e\r\ntrue\r\n", 2, Some("CRLF")),
            ("/run.sh", "true\ntrue\r\n", 1, Some("CRLF")),
            ("/run.sh", "\u{feff}true\n", 127, Some("byte order mark")),
            ("/run.sh", "true\r\n", 0, None),
            ("/run.sh", "true\n", 127, None),
            ("/main.py", "#!/usr/bin/env python3\r\n", 127, Some("CRLF")),
            ("/main.py", "#!/usr/bin/env python3\r\n", 1, None),
            ("/data.csv", "\u{feff}a,b\r\n", 127, None),
            ("/empty.sh", "", 127, None),
        ] {
            let defect = ScriptDefect::of(path, content.as_bytes()).filter(|defect| defect.explains(code));
            assert_eq!(defect.is_some(), blame.is_some(), "{content:?} with {code}");
            assert!(defect.zip(blame).is_none_or(|(defect, blame)| defect.message.contains(blame)), "{content:?}");
        }
    }
}
