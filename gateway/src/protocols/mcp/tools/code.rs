//! The tool that runs code in a kernel. The kernels are those of E2B's interpreter, in contexts of their own.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lizard_guest::{
    StreamSummary,
    supervisor::{Event, Request, Stream, random_name},
};
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    arguments::{LONGEST_TIMEOUT_SECONDS, timeout},
    definition::{Arguments, Effect},
    files::{LARGEST_IMAGE, image_type},
    text::section,
};
use crate::service::{
    Call, Error, Operation, Service,
    excerpts::{self, HEAD, TAIL, WORKSPACE},
    guest::{Guest, GuestError},
};

const USER: &str = "root";
/// The output is held here until the code ends, so code that prints without end is interrupted.
const LARGEST_OUTPUT: usize = 8 << 20;
const MOST_IMAGES: usize = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCode {
    /// The id that create_sandbox or list_sandboxes gave.
    sandbox: String,
    /// As in a notebook's cell: the value of its last expression is shown.
    code: String,
    /// Default: python. The template `base` has only that.
    language: Option<Language>,
    /// After this long the code is interrupted, and you get its output so far. Default: 50.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT_SECONDS))]
    timeout_seconds: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Language {
    Python,
    JavaScript,
}

impl Arguments for RunCode {
    const NAME: &'static str = "run_code";
    const TITLE: &'static str = "Run code";
    const DESCRIPTION: &'static str = "\
Run Python or JavaScript in a sandbox, as a cell of a notebook that starts in /workspace. Variables and imports stay from one \
call to the next, until the sandbox sleeps. You get what the code prints, the value of its last expression, any exception, \
and its charts as images. Of long output you get the beginning and the end, and the path of a file that has all of it. To \
install a package, use run_command.";
    const EFFECT: Effect = Effect::Destroys { is_idempotent: false };
    const IS_OPEN_WORLD: bool = true;
    const OPERATION: Operation = Operation::Guest("run_code");

    async fn run(self, service: &Service, call: &Call) -> Result<CallToolResult, Error> {
        let limit = timeout(self.timeout_seconds)?;
        let connection = service.sandboxes.connect(call, &self.sandbox).await?;
        let guest = Guest::enter(&service.sandboxes, call, &self.sandbox).await.map_err(service_error)?;
        let id = context(&guest, self.language.unwrap_or(Language::Python).into()).await.map_err(service_error)?;
        let request = Request::RunCode { id: Some(id), language: None, code: self.code, variables: BTreeMap::new() };

        let mut output = Output::default();
        // Dropping the events is what interrupts the code.
        let read = async {
            let mut events = guest.send(USER, request).await?;
            while output.size() <= LARGEST_OUTPUT
                && let Some(event) = events.next().await?
            {
                output.add(event);
            }
            Ok::<_, GuestError>(())
        };
        let ended = tokio::time::timeout(limit, read).await;
        // An exception is an answer, as an exit code is. Only code that did not get to its end has failed as a call.
        let (mut text, has_failed) = match ended {
            Err(_) => {
                (format!("It was interrupted after {} s. For more time, raise timeout_seconds", limit.as_secs()), true)
            }
            Ok(Err(error)) => return Err(service_error(error)),
            Ok(Ok(())) if output.size() > LARGEST_OUTPUT => (
                format!("It was interrupted after {} MiB of output. Write that much to a file", LARGEST_OUTPUT >> 20),
                true,
            ),
            Ok(Ok(())) if output.has_raised => ("It raised an exception".to_owned(), false),
            Ok(Ok(())) => ("It ran to its end".to_owned(), false),
        };
        if output.images_left_out > 0 {
            text += &format!(
                "\n[{} images are left out, as too many or too large. Save them to files, and use read_file]",
                output.images_left_out
            );
        }
        for (name, whole) in [("output", &output.printed), ("errors", &output.errors)] {
            let (stream, path) = (summarize(whole.as_bytes()), format!("/var/tmp/lizard-{name}-{}", random_name()));
            if !stream.tail.is_empty() {
                excerpts::write(&connection, &path, whole.as_bytes()).await?;
            }
            text += &section(name, &stream, &path);
        }
        let content = [ContentBlock::text(text)].into_iter().chain(output.images).collect();
        Ok(if has_failed { CallToolResult::error(content) } else { CallToolResult::success(content) })
    }
}

/// The id of the first context in the workspace. It is looked for after a create too, so that calls at the same time agree.
async fn context(guest: &Guest<'_>, wanted: &str) -> Result<String, GuestError> {
    if let Some(id) = find_context(guest, wanted).await? {
        return Ok(id);
    }
    guest
        .ask(USER, Request::CreateContext { language: Some(wanted.to_owned()), folder: Some(WORKSPACE.to_owned()) })
        .await?;
    let gone = || Error::Unavailable("The kernel was removed as it started: try again".to_owned()).into();
    find_context(guest, wanted).await?.ok_or_else(gone)
}

async fn find_context(guest: &Guest<'_>, wanted: &str) -> Result<Option<String>, GuestError> {
    Ok(guest.ask(USER, Request::ListContexts).await?.into_iter().find_map(|event| match event {
        Event::Context { id, language, folder } if language == wanted && folder == WORKSPACE => Some(id),
        _ => None,
    }))
}

fn service_error(error: GuestError) -> Error {
    match error {
        GuestError::NotRunning(message) => Error::NotFound(message),
        GuestError::Failed(failure) => Error::Invalid(failure.message),
        GuestError::Service(error) => error,
    }
}

fn summarize(whole: &[u8]) -> StreamSummary {
    let (head, tail) =
        if whole.len() > HEAD + TAIL { (&whole[..HEAD], &whole[whole.len() - TAIL..]) } else { (whole, &[][..]) };
    StreamSummary { size: whole.len() as u64, has_gap: false, head: head.to_vec(), tail: tail.to_vec() }
}

#[derive(Default)]
struct Output {
    /// Standard output, and the values that are no images.
    printed: String,
    /// Standard error, and the traceback.
    errors: String,
    has_raised: bool,
    images: Vec<ContentBlock>,
    images_left_out: usize,
}

impl Output {
    fn size(&self) -> usize {
        self.printed.len() + self.errors.len()
    }

    fn add(&mut self, event: Event) {
        match event {
            Event::Text { stream: Stream::Stderr, text, .. } => self.errors += &text,
            Event::Text { text, .. } => self.printed += &text,
            Event::Result { formats, .. } => self.add_value(&formats),
            Event::Exception { name, value, traceback } => {
                self.has_raised = true;
                self.errors += &traceback;
                if !traceback.contains(&name) {
                    self.errors += &format!("\n{name}: {value}\n");
                }
            }
            _ => {}
        }
    }

    fn add_value(&mut self, formats: &Map<String, Value>) {
        let first_of = |names: &[&str]| names.iter().find_map(|name| formats.get(*name)?.as_str());
        let Some(encoded) = first_of(&["png", "jpeg"]) else {
            if let Some(text) = first_of(&["markdown", "text", "html", "svg", "latex"]) {
                self.printed += &format!("{text}\n");
            }
            return;
        };
        let encoded: String = encoded.split_ascii_whitespace().collect();
        let bytes = BASE64_STANDARD.decode(&encoded).unwrap_or_default();
        match image_type(&bytes) {
            Some(media_type) if bytes.len() <= LARGEST_IMAGE && self.images.len() < MOST_IMAGES => {
                self.images.push(ContentBlock::image(encoded, media_type));
            }
            _ => self.images_left_out += 1,
        }
    }
}
