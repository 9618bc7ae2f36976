//! Reading the file of `--env-file`. As in a Sandbox's `env`, `$NAME` stays text.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

/// All variables of a sandbox together may hold this much.
const LARGEST: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    read.map_err(Into::into)
        .and_then(|_| parse(&bytes))
        .with_context(|| format!("cannot read --env-file {}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<Vec<(String, String)>> {
    ensure!(bytes.len() as u64 <= LARGEST, "it is over 1 MiB: pass large data with --file");
    // A byte order mark wins, so the UTF-16 of PowerShell is read too.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed && !text.contains('\0'), "it is not UTF-8 text: save it as that");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (lines, mut pairs): (Vec<_>, _) = (text.lines().collect(), dotenvpp_parser::parse(&text)?);
    // The parser also reads escapes outside quotes, which would spoil JSON and Windows' paths. Docker and kubectl do not.
    for pair in &mut pairs {
        let line = lines.get(pair.line.wrapping_sub(1)).unwrap_or(&"");
        let is_unquoted = line.split_once('=').is_some_and(|(_, value)| !value.trim_start().starts_with(['"', '\'']));
        if is_unquoted && let Some(literal) = dotenvpp_parser::parse(&line.replace('\\', r"\\"))?.pop() {
            pair.value = literal.value;
        }
    }
    Ok(pairs.into_iter().map(|pair| (pair.key, pair.value)).collect())
}

#[cfg(test)]
mod tests {
    use super::parse;

    const FILE: &str =
        "# it's a=\"comment\n\nexport A=1\n B = two words # why\nC=\"x\\ny\" \nD='$HOME #'\nE=pa$s#1\nF=\nG=\"é\nü\"";

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let expected = [
            ("A", "1"),
            ("B", "two words"),
            ("C", "x\ny"),
            ("D", "$HOME #"),
            ("E", "pa$s#1"),
            ("F", ""),
            ("G", "é\nü"),
        ];
        let windows = format!("\u{feff}{}\r\n", FILE.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [FILE.as_bytes(), windows.as_bytes(), &utf16, FILE.replace('\n', "\r").as_bytes()] {
            assert_eq!(parse(bytes).unwrap(), expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
    }

    #[test]
    fn a_backslash_outside_quotes_is_text() {
        for value in [r#"{"key":"A\nB\"C"}"#, r"C:\new\\temp\"] {
            let file = format!("A='one\ntwo'\n\nexport B={value} # note\n");
            assert_eq!(parse(file.as_bytes()).unwrap()[1], ("B".to_owned(), value.to_owned()));
        }
    }

    #[test]
    fn a_mistake_is_named_and_no_value_is_quoted() {
        for (bytes, cause) in [
            (&b"A=1\nsecret"[..], "line 2: missing `=`"),
            (b"A=\"secret\nB=2", "line 1: unterminated"),
            (b"A=secr\xe9t", "UTF-8"),
            (b"A\0=\0", "UTF-8"),
        ] {
            let error = parse(bytes).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("secr"), "{error}");
        }
    }
}
