//! A value that is made from files, such as a mounted Secret, and made again when they change.

use std::{
    fs::File,
    io::Read,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context as _, ensure};
use parking_lot::Mutex;

/// As much as a Secret holds. This limit keeps a wrong path from being read whole at every use.
const LARGEST_FILE: u64 = 1 << 20;

type Parse<T> = fn(&[Vec<u8>]) -> anyhow::Result<T>;

pub struct Reloadable<T> {
    /// What the log calls the value.
    what: &'static str,
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// What the files held at the last look, whether or not a value could be made of it. `None` if one was unreadable.
    contents: Option<Vec<Vec<u8>>>,
    value: T,
    checked_at: Instant,
}

impl<T: Clone> Reloadable<T> {
    pub fn new(what: &'static str, paths: Vec<PathBuf>, parse: Parse<T>) -> anyhow::Result<Self> {
        let contents = read(&paths)?;
        let state =
            Mutex::new(State { value: parse(&contents)?, contents: Some(contents), checked_at: Instant::now() });
        Ok(Self { what, paths, parse, state })
    }

    /// The value for the files as they are now. While they are not valid, as halfway through a renewal, the last stays.
    pub fn current(&self) -> T {
        self.no_older_than(Duration::ZERO)
    }

    /// Like [`Self::current`], for a caller that would otherwise read the files thousands of times a second.
    pub fn no_older_than(&self, age: Duration) -> T {
        let mut state = self.state.lock();
        if state.checked_at.elapsed() < age {
            return state.value.clone();
        }
        state.checked_at = Instant::now();
        let contents = read(&self.paths);
        if contents.as_ref().ok() != state.contents.as_ref() {
            state.contents = contents.as_ref().ok().cloned();
            match contents.and_then(|contents| (self.parse)(&contents)) {
                Ok(value) => {
                    tracing::info!("the {} has changed", self.what);
                    state.value = value;
                }
                Err(error) => tracing::warn!(error = format!("{error:#}"), "keeping the old {}", self.what),
            }
        }
        state.value.clone()
    }
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Vec<u8>>> {
    let read_one = |path: &PathBuf| {
        let mut bytes = Vec::new();
        File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is over 1 MiB");
        Ok(bytes)
    };
    paths.iter().map(|path| read_one(path).with_context(|| format!("cannot read {path:?}"))).collect()
}
