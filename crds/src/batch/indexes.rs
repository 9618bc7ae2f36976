//! A set of items, by their indexes. It is stored, so its two forms may never change.

use std::{collections::BTreeMap, fmt::Write, ops::Range};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::MOST_ITEMS;

const BITMAP_PREFIX: &str = "bits:";
const CUT: &str = "...";

/// It is stored as a list such as `0-4,7`, or as a bitmap where that is shorter. So it never takes more than 17 KB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Indexes {
    /// From the first index of each range to the one after its last. No two ranges touch.
    ranges: BTreeMap<u32, u32>,
    count: u32,
}

impl Indexes {
    /// How many there are.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The index after the highest.
    pub fn end(&self) -> u32 {
        self.ranges.last_key_value().map_or(0, |(_, end)| *end)
    }

    /// Whether this one is among them.
    pub fn contains(&self, index: u32) -> bool {
        self.next_missing(index) != index
    }

    /// The lowest index from `from` on that is not among them.
    pub fn next_missing(&self, from: u32) -> u32 {
        self.ranges.range(..=from).next_back().map_or(from, |(_, end)| from.max(*end))
    }

    /// Adds one.
    pub fn insert(&mut self, index: u32) {
        if !self.contains(index) {
            self.insert_missing(index..index + 1);
        }
    }

    fn insert_missing(&mut self, Range { start, end }: Range<u32>) {
        self.count += end - start;
        let end = self.ranges.remove(&end).unwrap_or(end);
        let before = self.ranges.range(..start).next_back().filter(|(_, before_end)| **before_end == start);
        self.ranges.insert(before.map_or(start, |(before_start, _)| *before_start), end);
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.ranges.iter().flat_map(|(start, end)| *start..*end)
    }

    /// Those that are not among `others`.
    #[must_use]
    pub fn without(&self, others: &Self) -> Self {
        let mut rest = Self::default();
        for (&start, &end) in &self.ranges {
            let mut from = others.next_missing(start);
            while from < end {
                let until = others.ranges.range(from..end).next().map_or(end, |(next, _)| *next);
                rest.insert_missing(from..until);
                from = others.next_missing(until);
            }
        }
        rest
    }

    /// As a list of at most `longest` bytes. One that had to be cut ends in `...`.
    pub fn list(&self, longest: usize) -> String {
        let mut text = String::new();
        for (start, end) in &self.ranges {
            let whole = text.len();
            let _ = if start + 1 == *end { write!(text, "{start},") } else { write!(text, "{start}-{},", end - 1) };
            if text.len() + CUT.len() > longest {
                text.truncate(whole);
                return text + CUT;
            }
        }
        text.pop();
        text
    }
}

impl FromIterator<u32> for Indexes {
    fn from_iter<T: IntoIterator<Item = u32>>(all: T) -> Self {
        let mut indexes = Self::default();
        all.into_iter().for_each(|index| indexes.insert(index));
        indexes
    }
}

impl From<Indexes> for String {
    fn from(indexes: Indexes) -> Self {
        let bytes = indexes.end().div_ceil(8) as usize;
        let list = indexes.list((bytes * 4 / 3).max(256));
        if !list.ends_with(CUT) {
            return list;
        }
        let mut bitmap = vec![0_u8; bytes];
        indexes.iter().for_each(|index| bitmap[index as usize / 8] |= 1 << (index % 8));
        format!("{BITMAP_PREFIX}{}", BASE64_STANDARD_NO_PAD.encode(bitmap))
    }
}

impl TryFrom<String> for Indexes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const MALFORMED: &str = "not a set of indexes";
        if let Some(encoded) = text.strip_prefix(BITMAP_PREFIX) {
            let bitmap = BASE64_STANDARD_NO_PAD.decode(encoded).map_err(|_| MALFORMED)?;
            let bits = (0..MOST_ITEMS).take(bitmap.len() * 8);
            return Ok(bits.filter(|index| bitmap[*index as usize / 8] & (1 << (index % 8)) != 0).collect());
        }
        let mut indexes = Self::default();
        for range in text.split_terminator(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (first.parse::<u32>(), last.parse::<u32>()) {
                (Ok(first), Ok(last)) if indexes.end() <= first && first <= last && last < MOST_ITEMS => {
                    indexes.insert_missing(first..last + 1);
                }
                _ => return Err(MALFORMED),
            }
        }
        Ok(indexes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_in_any_order() {
        let indexes: Indexes = [7, 2, 0, 4, 1, 3, 3, 9].into_iter().collect();
        assert_eq!((String::from(indexes.clone()).as_str(), indexes.count()), ("0-4,7,9", 7));
        assert_eq!([0, 4, 5, 7].map(|from| indexes.next_missing(from)), [5, 5, 5, 8]);
        assert_eq!(indexes.without(&[0, 2, 8, 9].into_iter().collect()).list(99), "1,3-4,7");
        assert_eq!(indexes.list(10), "0-4,7,...");
    }

    #[test]
    fn the_largest_set_is_small_however_it_is_scattered_and_reads_back() {
        for step in [1, 2, 3, 10, 1_000, 200_000] {
            let indexes: Indexes = (0..MOST_ITEMS).filter(|index| index % step == step - 1).collect();
            let stored = String::from(indexes.clone());
            assert!(stored.len() < 17_000, "every {step}: {}", stored.len());
            assert_eq!(Indexes::try_from(stored), Ok(indexes), "every {step}");
        }
        assert_eq!(Indexes::try_from("bits:BQE".to_owned()).unwrap().list(99), "0,2,8");
    }

    #[test]
    fn what_is_no_set_is_refused() {
        for text in ["a", "3-1", "1,1", "5,2", "0-4294967295", "100000", "1,...", "bits:?"] {
            assert!(Indexes::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
