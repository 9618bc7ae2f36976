//! The tools that read and write files.

use base64::prelude::{BASE64_STANDARD, Engine};
use lizard_guest::FileKind;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    arguments::absolute,
    definition::{Arguments, Effect},
    text::whole_characters,
};
use crate::service::{Call, Error, Operation, Service, excerpts, sandboxes::Connection};

/// As text or as base64, this stays under the 50,000 characters above which some clients put a result into a file.
const LONGEST_PART: usize = 30_000;
/// As base64 this is 5 MB, which is the most that some models take.
pub const LARGEST_IMAGE: usize = 3_750_000;
/// The shell's numbers have a sign.
const LARGEST_OFFSET: u64 = 1 << 53;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// A file or a folder. A relative path starts at /workspace.
    path: String,
    /// How many bytes to skip. A result that is cut gives the offset of the next part.
    offset: Option<u64>,
    /// Return the bytes as base64, for a binary file.
    base64: Option<bool>,
}

impl Arguments for Read {
    const NAME: &'static str = "read_file";
    const TITLE: &'static str = "Read a file";
    const DESCRIPTION: &'static str = "\
Read a file in a sandbox, or list a folder. A PNG, JPEG, GIF or WebP file comes back as an image that you can see. Text \
comes in parts of 30,000 bytes, and a part that is not the last is followed by the offset of the next.";
    const EFFECT: Effect = Effect::Reads;
    const OPERATION: Operation = Operation::Guest("read_file");

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let (path, offset) = (absolute("path", &self.path)?, self.offset.unwrap_or(0).min(LARGEST_OFFSET));
        let connection = service.sandboxes.connect(call, &self.sandbox).await?;
        // One byte more says whether there is more, even of a file that has no size.
        let excerpt = excerpts::read(&connection, &path, offset, LONGEST_PART + 1).await?;
        let (size, has_more) = (excerpt.size, excerpt.bytes.len() > LONGEST_PART);
        let mut part = &excerpt.bytes[..excerpt.bytes.len().min(LONGEST_PART)];
        let text = match excerpt.kind {
            FileKind::Missing => return Err(Error::NotFound(format!("There is nothing at {path}: list its folder"))),
            FileKind::Special => {
                return Err(Error::Invalid(format!(
                    "{path} is a device, a pipe or a socket: read it with run_command"
                )));
            }
            _ if part.is_empty() && offset == 0 => "[The file is empty]".to_owned(),
            _ if part.is_empty() => format!("[There is nothing from this offset on. It has {size} bytes]"),
            _ if self.base64 == Some(true) => BASE64_STANDARD.encode(part),
            _ if let (0, Some(media_type)) = (offset, image_type(part)) => {
                return image(&connection, &path, media_type).await;
            }
            _ if part.contains(&0) => {
                return Err(Error::Invalid(format!(
                    "{path} is binary, and has {size} bytes: look into it with run_command, or set base64"
                )));
            }
            _ => {
                if has_more {
                    part = whole_characters(part);
                }
                String::from_utf8_lossy(part).into_owned()
            }
        };
        let mut content = vec![ContentBlock::text(text)];
        if has_more {
            let next = offset + part.len() as u64;
            let whole = size.max(next + 1);
            content.push(ContentBlock::text(format!(
                "[Cut at byte {next} of {whole}. For more, call again with offset {next}]"
            )));
        }
        Ok(CallToolResult::success(content))
    }
}

async fn image(connection: &Connection<'_>, path: &str, media_type: &str) -> Result<CallToolResult, Error> {
    let too_large = || {
        Error::TooLarge(format!("{path} is an image of over {LARGEST_IMAGE} bytes: make a smaller copy, and read that"))
    };
    let bytes = match excerpts::read_whole(connection, path, LARGEST_IMAGE).await {
        Err(Error::Refused { lizard_status: 413, .. }) => None,
        other => other?,
    };
    let encoded = BASE64_STANDARD.encode(bytes.ok_or_else(too_large)?);
    Ok(CallToolResult::success(vec![ContentBlock::image(encoded, media_type)]))
}

/// It goes by the content, since a model's API refuses the whole conversation over an image that is not what it says.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', rest @ ..] if rest.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// A relative path starts at /workspace.
    path: String,
    /// All that the file is to hold.
    content: String,
    /// Says that `content` is base64, for a binary file.
    base64: Option<bool>,
}

impl Arguments for Write {
    const NAME: &'static str = "write_file";
    const TITLE: &'static str = "Write a file";
    const DESCRIPTION: &'static str = "\
Write a file in a sandbox, replacing any that is there and making the folders that it needs. Prefer this to `echo` or a \
here-document, since the content needs no quoting.";
    const EFFECT: Effect = Effect::Destroys { is_idempotent: true };
    const OPERATION: Operation = Operation::Guest("write_file");

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let (path, mut content) = (absolute("path", &self.path)?, self.content.into_bytes());
        if self.base64 == Some(true) {
            content.retain(|byte| !byte.is_ascii_whitespace());
            content = BASE64_STANDARD
                .decode(content)
                .map_err(|error| Error::Invalid(format!("content is not base64: {error}")))?;
        }
        let connection = service.sandboxes.connect(call, &self.sandbox).await?;
        excerpts::write(&connection, &path, &content).await?;
        Ok(CallToolResult::success(vec![ContentBlock::text(format!("Wrote {} bytes to {path}", content.len()))]))
    }
}
