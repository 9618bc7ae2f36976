//! Getting a job's outputs and its whole log out of its sandbox.
//!
//! ```text
//! collect, until it has a list --> for each file: read it, or if it is large, cut and read each part in turn
//! ```

use lizard_client::{Class, Client};

use crate::{
    Answer, Guest, ScriptError, WorkStep,
    call::flag,
    names::{OUTPUTS, PART},
    scripts,
};

/// What to pack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collection {
    /// Files and folders, by their absolute paths.
    pub paths: Vec<String>,
    /// The steps whose logs make one more file, after those. With none there is no such file.
    pub logs: Vec<WorkStep>,
    /// Whether the steps are to be stopped first.
    pub stops: bool,
}

/// What has become of one path, or of the logs. A number is a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collected {
    File(u64),
    /// As a .tar.gz.
    Folder(u64),
    /// Logs of which a part was lost.
    Incomplete(u64),
    Missing,
    /// Neither a file nor a folder.
    Special,
    Unreadable,
}

impl Collected {
    fn read(item: &str) -> Option<Self> {
        let (word, size) = item.split_once(':')?;
        let size = size.parse().ok()?;
        Some(match word {
            "file" => Self::File(size),
            "folder" => Self::Folder(size),
            "incomplete" => Self::Incomplete(size),
            "missing" => Self::Missing,
            "special" => Self::Special,
            "unreadable" => Self::Unreadable,
            _ => return None,
        })
    }
}

impl Guest {
    /// Has the files packed, once in each boot. `None` for as long as that lasts, and then an item for each file.
    pub async fn collect(&self, client: &Client, collection: &Collection) -> Answer<Option<Vec<Collected>>> {
        let Collection { paths, logs, stops } = collection;
        let steps = logs.iter().map(|step| step.in_guest()).collect::<Vec<_>>().join(" ");
        let fixed = [scripts::PACK_OUTPUTS.as_str(), flag(*stops), &steps];
        let arguments: Vec<&str> = fixed.into_iter().chain(paths.iter().map(String::as_str)).collect();
        let printed = self.run(client, &scripts::COLLECT, &arguments).await?;
        Ok(printed.and_then(|printed| read_list(&printed, paths.len() + usize::from(!logs.is_empty()))))
    }

    /// Makes the part `number` of a file that has more than [`OUTPUT_PART`](crate::OUTPUT_PART) bytes.
    pub async fn cut(&self, client: &Client, index: usize, number: u64) -> Answer<()> {
        Ok(self.run(client, &scripts::CUT_OUTPUT, &[&index.to_string(), &number.to_string()]).await?.map(drop))
    }

    /// The first `length` bytes of a small file, or of the part that was cut last.
    pub async fn read_collected(
        &self,
        client: &Client,
        index: usize,
        part: Option<u64>,
        length: usize,
    ) -> Answer<Vec<u8>> {
        let name = part.map_or_else(|| index.to_string(), |number| format!("{PART}{index}.{number}"));
        match client.read_file(&self.id, &format!("{}/{OUTPUTS}/{name}", self.folder.path()), length).await {
            Ok(bytes) if bytes.len() == length => Ok(Ok(bytes)),
            // A missing file is a 404 too, so this one says nothing of the sandbox.
            Err(error) if error.class != Class::NotFound => Err(error),
            _ => Ok(Err(ScriptError::Changed)),
        }
    }
}

fn read_list(printed: &str, count: usize) -> Result<Option<Vec<Collected>>, ScriptError> {
    let words: Vec<&str> = printed.split_ascii_whitespace().collect();
    let list = match words[..] {
        ["packing"] => return Ok(None),
        ["collected", ref items @ ..] if items.len() == count => {
            items.iter().map(|item| Collected::read(item)).collect()
        }
        _ => None,
    };
    list.map(Some).ok_or(ScriptError::UnreadableReport)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_only_if_it_has_a_known_word_and_a_size_for_each_file() {
        assert_eq!(read_list("packing\n", 2), Ok(None));
        assert_eq!(
            read_list("collected\nfolder:7 missing:0 \n", 2),
            Ok(Some(vec![Collected::Folder(7), Collected::Missing]))
        );
        for printed in ["", "collected\nfile:1", "collected\nfile:1 file:-1", "collected\nfile:1 $(id):0"] {
            assert_eq!(read_list(printed, 2), Err(ScriptError::UnreadableReport), "{printed}");
        }
    }
}
