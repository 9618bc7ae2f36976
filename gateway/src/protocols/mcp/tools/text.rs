//! Bytes from a sandbox, as text for a model.

use std::fmt::Write as _;

use lizard_guest::StreamSummary;

/// `bytes` without the beginning of a character that a cut has left at their end.
pub fn whole_characters(bytes: &[u8]) -> &[u8] {
    let unfinished = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(unfinished).is_err_and(|error| error.error_len().is_none());
    if is_unfinished { &bytes[..bytes.len() - unfinished.len()] } else { bytes }
}

/// One stream under its name, or nothing if it is empty. `path` is the file that has all of it.
pub fn section(name: &str, stream: &StreamSummary, path: &str) -> String {
    if stream.size == 0 && !stream.has_gap {
        return String::new();
    }
    let mut text = format!("\n--- {name} ---\n");
    if stream.tail.is_empty() {
        text += &String::from_utf8_lossy(&stream.head);
    } else {
        let head = whole_characters(&stream.head);
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        let tail = &stream.tail[stream.tail.iter().take(3).take_while(is_continuation).count()..];
        let (offset, left_out) = (head.len(), stream.size.saturating_sub((head.len() + tail.len()) as u64));
        let _ = write!(
            text,
            "{}\n[{left_out} bytes are left out here. For them, call read_file with path {path} and offset {offset}, or \
             search that file with run_command]\n{}",
            String::from_utf8_lossy(head),
            String::from_utf8_lossy(tail),
        );
    }
    if stream.has_gap {
        text += "\n[Some of this could not be written. The sandbox's disk may be full]";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_splits_no_character_and_says_where_the_rest_is() {
        let all = "aé€😀".repeat(3);
        let bytes = all.as_bytes();
        for (head, tail) in (1..12).flat_map(|head| (1..12).map(move |tail| (head, tail))) {
            let (head, tail) = (bytes[..head].to_vec(), bytes[bytes.len() - tail..].to_vec());
            let text = section("stdout", &StreamSummary { size: 30, has_gap: false, head, tail }, "/file");
            let [_, _, head, note, tail] = text.split('\n').collect::<Vec<_>>()[..] else { panic!("{text}") };
            assert!(all.starts_with(head) && all.ends_with(tail), "{text}");
            assert!(note.starts_with(&format!("[{} bytes", 30 - head.len() - tail.len())), "{text}");
            assert!(note.contains(&format!("path /file and offset {},", head.len())), "{text}");
        }
    }
}
