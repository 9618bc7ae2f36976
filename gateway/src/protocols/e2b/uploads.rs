//! The files in an upload's body, which is one file or a form with several, and may be compressed.

use std::io;

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http::HeaderMap;
use multer::Multipart;
use tokio_util::io::{ReaderStream, StreamReader};

use super::{error::E2bError, headers};
use crate::proxy::{LARGEST_BODY, Upload};

const DECOMPRESSED_CHUNK: usize = 64 << 10;

/// It ends with an error unless the file is whole.
pub type Content = BoxStream<'static, Result<Bytes, E2bError>>;

pub enum Files {
    One(Option<(String, Content)>),
    Form { parts: Multipart<'static>, path: Option<String> },
}

impl Files {
    /// `path` is the one in the query, which wins over the name of a part.
    pub fn of(headers: &HeaderMap, path: Option<String>, body: Upload) -> Result<Self, E2bError> {
        let body = body.into_stream().map_err(E2bError::from).boxed();
        let body = match headers::text(headers, "content-encoding") {
            None | Some("identity") => body,
            Some("gzip") => decompressed(body, LARGEST_BODY),
            Some(_) => return Err(E2bError::new(400, "That Content-Encoding is not served: use gzip, or none")),
        };
        let content_type = headers::text(headers, "content-type").unwrap_or_default();
        if content_type.to_ascii_lowercase().starts_with("multipart/") {
            return Ok(Self::Form { parts: Multipart::new(body, multer::parse_boundary(content_type)?), path });
        }
        let path = path.ok_or_else(|| E2bError::new(400, "Name the file in the parameter path"))?;
        Ok(Self::One(Some((path, body))))
    }

    /// The path and the content of the next. The content of the last has to be dropped first.
    pub async fn next(&mut self) -> Result<Option<(String, Content)>, E2bError> {
        let (parts, path) = match self {
            Self::One(file) => return Ok(file.take()),
            Self::Form { parts, path } => (parts, path),
        };
        let Some(part) = parts.next_field().await? else { return Ok(None) };
        match (part.name() == Some("file"), path.take().or_else(|| part.file_name().map(unescaped))) {
            (true, Some(path)) => Ok(Some((path, part.map_err(E2bError::from).boxed()))),
            _ => {
                Err(E2bError::new(400, "The form is not valid: call each part file, and give its path as the filename"))
            }
        }
    }
}

fn decompressed(body: Content, limit: u64) -> Content {
    let mut decoder = GzipDecoder::new(StreamReader::new(body.map_err(io::Error::other)));
    decoder.multiple_members(true);
    let mut size = 0;
    let within_limit = move |chunk: io::Result<Bytes>| {
        let chunk = chunk?;
        size += chunk.len() as u64;
        if size > limit {
            return Err(E2bError::new(413, format!("The body is over {} MiB: send less at a time", limit >> 20)));
        }
        Ok(chunk)
    };
    ReaderStream::with_capacity(decoder, DECOMPRESSED_CHUNK).map(within_limit).boxed()
}

/// Undoes what HTTP clients do to a file name in a form.
fn unescaped(name: &str) -> String {
    name.replace("%22", "\"").replace("%0A", "\n").replace("%0D", "\r").replace(r"\\", r"\")
}

impl From<multer::Error> for E2bError {
    fn from(error: multer::Error) -> Self {
        if let multer::Error::StreamReadFailed(cause) = &error
            && let Some(own) = cause.downcast_ref::<Self>()
        {
            return own.clone();
        }
        Self::new(400, format!("The form is not valid: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use async_compression::tokio::bufread::GzipEncoder;
    use fastrand::Rng;
    use futures::stream;
    use tokio::io::AsyncReadExt;

    use super::{
        super::connect::tests::{in_pieces, seeds},
        *,
    };

    type File = (String, Vec<u8>);

    async fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut compressed = Vec::new();
        GzipEncoder::new(bytes).read_to_end(&mut compressed).await.unwrap();
        compressed
    }

    /// The files that came whole, and whether the body did.
    async fn read(mut files: Files) -> (Vec<File>, bool) {
        let mut whole = Vec::new();
        loop {
            match files.next().await {
                Ok(Some((path, content))) => match content.try_collect::<Vec<_>>().await {
                    Ok(chunks) => whole.push((path, chunks.concat())),
                    Err(_) => return (whole, false),
                },
                end => return (whole, end.is_ok()),
            }
        }
    }

    #[tokio::test]
    async fn every_file_comes_with_its_exact_bytes_or_not_at_all() {
        let pieces: [&[u8]; 7] = [b"\r\n", b"--", b"\r\n--edg", b"\0", b"\xff", b"e!", b"text"];
        for seed in seeds() {
            let mut random = Rng::with_seed(seed);
            let (is_form, is_compressed, is_cut) = (random.bool(), random.bool(), random.bool());
            let sent: Vec<File> = (0..if is_form { random.usize(1..4) } else { 1 })
                .map(|number| {
                    let content = (0..random.usize(..40)).flat_map(|_| random.choice(pieces).unwrap()).copied();
                    (format!("/tmp/a \"{number}\"; é\\x"), content.collect())
                })
                .collect();

            let (mut headers, mut body) = (HeaderMap::new(), sent[0].1.clone());
            if is_form {
                headers.insert("content-type", "multipart/form-data; boundary=edge-of-it".parse().unwrap());
                let part = |(path, content): &File| {
                    let name = path.replace('"', "%22").replace('\\', r"\\");
                    let head =
                        format!("--edge-of-it\r\ncontent-disposition: form-data; name=\"file\"; filename=\"{name}\"");
                    [head.as_bytes(), &b"\r\n\r\n"[..], &content[..], &b"\r\n"[..]].concat()
                };
                body = sent.iter().flat_map(part).chain(*b"--edge-of-it--").collect();
            }
            if is_compressed {
                headers.insert("content-encoding", "gzip".parse().unwrap());
                body = gzip(&body).await;
            }
            // Only HTTP's own framing can tell that a plain body was cut. A form may be whole without gzip's trailer.
            let is_cut = is_cut && (is_form || is_compressed);
            if is_cut {
                body.truncate(random.usize(..body.len()));
            }

            let path = if is_form { None } else { Some(sent[0].0.clone()) };
            let (whole, is_complete) = read(Files::of(&headers, path, in_pieces(&body, &mut random)).unwrap()).await;
            assert!(sent.starts_with(&whole), "seed {seed}: {whole:?}");
            assert!(!is_complete || whole == sent, "seed {seed}");
            assert!(is_complete != is_cut || (is_cut && is_form && is_compressed), "seed {seed}");
        }
    }

    #[tokio::test]
    async fn the_limit_is_on_what_a_body_becomes() {
        for (size, status) in [(1 << 20, None), ((1 << 20) + 1, Some(413))] {
            let body = stream::iter([Ok(Bytes::from(gzip(&vec![0; size]).await))]).boxed();
            let read = decompressed(body, 1 << 20).try_collect::<Vec<_>>().await;
            assert_eq!(read.err().map(|error| error.status), status);
        }
    }
}
