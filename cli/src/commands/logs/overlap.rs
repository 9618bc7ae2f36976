//! Joining the end of an output, which is all that the operator keeps of a long one, to what has been printed of it.

/// Fewer bytes than this may be alike by chance.
const LEAST_OVERLAP: usize = 256;

/// The rest of `saved`, after the longest beginning with which `printed` ends.
fn unprinted<'a>(printed: &[u8], saved: &'a [u8]) -> &'a [u8] {
    // A step may have written more after its output was saved at an expiry.
    let overlap = (0..=saved.len().min(printed.len())).rev().find(|length| printed.ends_with(&saved[..*length]));
    if printed.starts_with(saved) { &[] } else { &saved[overlap.unwrap_or_default()..] }
}

/// The rest of a `saved` that has lost its beginning. After a gap it starts with a whole line, on a line of its own.
pub fn after_gap(printed: &[u8], saved: &[u8]) -> Vec<u8> {
    let rest = unprinted(printed, saved);
    if saved.len() - rest.len() >= LEAST_OVERLAP {
        return rest.to_vec();
    }
    let newline: &[u8] = if printed.last().is_some_and(|byte| *byte != b'\n') { b"\n" } else { b"" };
    let start = saved.iter().position(|byte| *byte == b'\n').map(|end| end + 1).filter(|start| *start < saved.len());
    [newline, &saved[start.unwrap_or_default()..]].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_line_is_made_of_the_two_sides_of_a_gap() {
        for (printed, saved, rest) in
            [("1\n2\n", "\n8\n", "8\n"), ("1\n2", "27\n28\n", "\n28\n"), ("", "abc\n", "abc\n")]
        {
            assert_eq!(super::after_gap(printed.as_bytes(), saved.as_bytes()), rest.as_bytes(), "{printed} {saved}");
        }
        let shared = "a".repeat(super::LEAST_OVERLAP);
        assert_eq!(super::after_gap(shared.as_bytes(), format!("{shared}b\n").as_bytes()), b"b\n");
    }

    #[test]
    fn what_was_printed_is_not_printed_again() {
        for (printed, saved, rest) in [
            ("", "abc", "abc"),
            ("aa", "aaa", "a"),
            ("abc", "abc", ""),
            ("abcd", "cdef", "ef"),
            ("ab", "yz", "yz"),
            ("abc", "ab", ""),
        ] {
            assert_eq!(super::unprinted(printed.as_bytes(), saved.as_bytes()), rest.as_bytes(), "{printed} {saved}");
        }
    }
}
