//! What the users do. It follows from the seed alone; how it interleaves with the faults does not.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::story::{Author, Fate, Step};
use super::work::PLOTS;

/// One story in so many is from `work`. Most of those have steps, which cost real processes.
const STORIES_PER_PLOT: usize = 6;

/// Dealt in turn rather than drawn, so that a short run has each of them too.
const FATES: [Fate; 16] = {
    use Fate::*;
    [
        Stays,
        Deleted,
        Aborted,
        Deleted,
        Expires,
        Orphaned,
        Deleted,
        Retagged,
        Stays,
        Deleted,
        Aborted,
        Deleted,
        Shortened,
        Deleted,
        Aborted,
        CleansItselfUp,
    ]
};

pub struct Script {
    /// Each is played in order, and many at once.
    pub stories: Vec<Vec<Step>>,
    /// The phase of each object that is left afterwards. No two objects share a name, whatever their kinds.
    pub survivors: BTreeMap<String, &'static str>,
}

impl Script {
    /// A script that applies `count` Sandboxes.
    pub fn new(count: usize, seed: u64) -> Self {
        let mut author = Author { dice: Rng::with_seed(seed), sandboxes: 0, survivors: BTreeMap::new() };
        let (mut stories, mut plots) = (Vec::new(), 0);
        while author.sandboxes < count {
            let has_room_for_two = count - author.sandboxes > 1;
            if has_room_for_two && stories.len() % STORIES_PER_PLOT == 0 {
                stories.push(author.work_story(PLOTS[plots % PLOTS.len()]));
                plots += 1;
            } else {
                stories.push(author.story(FATES[(stories.len() - plots) % FATES.len()], has_room_for_two));
            }
        }
        author.dice.shuffle(&mut stories);
        Self { stories, survivors: author.survivors }
    }
}
