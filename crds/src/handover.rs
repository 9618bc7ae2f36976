//! A job's results as the operator hands them over: the content of the envelope that answers `allOutputs`.
//!
//! It is a line of JSON, followed by the bytes of each file that has no link. In JSON they would need base64 twice, and
//! the largest would then not fit into an object.

use serde::{Deserialize, Serialize};

use crate::SavedOutput;

/// One output, or the log. It may hold secrets, so it does not print.
#[derive(Clone, PartialEq, Eq)]
pub struct HandedFile {
    /// What was saved.
    pub saved: SavedOutput,
    /// How to get it.
    pub content: Content,
}

/// Where the bytes of a [`HandedFile`] are.
#[derive(Clone, PartialEq, Eq)]
pub enum Content {
    /// They were in the Secret.
    Bytes(Vec<u8>),
    /// A presigned URL, which anyone can GET for a short time.
    Link(String),
}

#[derive(Serialize, Deserialize)]
struct Entry {
    saved: SavedOutput,
    link: Option<String>,
    length: usize,
}

/// What to seal.
pub fn pack(files: &[HandedFile]) -> Vec<u8> {
    let (mut entries, mut bodies) = (Vec::new(), Vec::new());
    for HandedFile { saved, content } in files {
        let (link, body) = match content {
            Content::Bytes(bytes) => (None, &bytes[..]),
            Content::Link(link) => (Some(link.clone()), &[][..]),
        };
        entries.push(Entry { saved: saved.clone(), link, length: body.len() });
        bodies.push(body);
    }
    [format!("{}\n", serde_json::json!(entries)).as_bytes()].into_iter().chain(bodies).collect::<Vec<_>>().concat()
}

/// The files in what [`pack`] made.
pub fn unpack(packed: &[u8]) -> Option<Vec<HandedFile>> {
    let (line, mut bodies) = packed.split_at(packed.iter().position(|byte| *byte == b'\n')? + 1);
    let file = |Entry { saved, link, length }| {
        let body = bodies.split_off(..length)?;
        Some(HandedFile { saved, content: link.map_or_else(|| Content::Bytes(body.to_vec()), Content::Link) })
    };
    serde_json::from_slice::<Vec<Entry>>(line).ok()?.into_iter().map(file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_a_short_envelope_is_refused() {
        let saved = SavedOutput { name: "a".into(), size: 0, sha256: String::new(), archive: None, url: None };
        let files = [Content::Bytes(b"\n\0\xff".to_vec()), Content::Link("x\ny".into()), Content::Bytes(b"z".to_vec())]
            .map(|content| HandedFile { saved: saved.clone(), content });
        let packed = pack(&files);
        assert!(unpack(&packed).unwrap() == files);
        assert!(unpack(&packed[..packed.len() - 1]).is_none());
    }
}
