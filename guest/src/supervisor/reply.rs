//! Reads the lines that calls print as the events of one reply. reply.py writes them.
//!
//! ```text
//! data OFFSET LENGTH BYTES;    a piece of the reply, in which each event is JSON that ends with a |
//! file OFFSET LENGTH           the same, to be downloaded
//! end | more | later | lost    the call's last line
//! ```
//!
//! Each piece says where it belongs, so a line that Lizard drops, repeats or cuts is noticed, and can be asked for again.

use std::collections::VecDeque;

use super::event::Event;
use crate::Unreadable;

/// Of one event, which may be an image.
const LARGEST_EVENT: usize = 32 << 20;
const LARGEST_FILE: usize = 4 << 20;

/// What a line of a call asks of its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    /// Take the events that there are, and read on.
    Data,
    /// Download so many bytes for [`Reply::add`], and read on.
    File(usize),
    /// The reply is whole.
    End,
    /// Call again.
    More,
    /// Call again after a pause, since many other calls are waiting.
    Later,
    /// The supervisor does not have the reply, or not from this offset.
    Lost,
    /// No supervisor runs, so nothing was done.
    Absent,
}

pub struct Reply {
    name: String,
    offset: u64,
    whole_events: VecDeque<Vec<u8>>,
    partial_event: Vec<u8>,
}

impl Reply {
    /// The reply to a request that has yet to be sent.
    pub fn expected() -> Self {
        Self { name: random_name(), offset: 0, whole_events: VecDeque::new(), partial_event: Vec::new() }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// How many of its bytes have come.
    pub fn received(&self) -> u64 {
        self.offset
    }

    /// The message of the first call, with a request's JSON.
    pub fn to_request(&self, request: &str) -> String {
        format!(r#"{{"name":"{}","request":{request}}}"#, self.name)
    }

    /// The message of the first call, after the request has been uploaded.
    pub fn to_request_by_upload(&self) -> String {
        format!(r#"{{"name":"{0}","upload":"{0}.request"}}"#, self.name)
    }

    /// The message of any later call. It is safe to repeat.
    pub fn to_continue(&self) -> String {
        format!(r#"{{"name":"{}","offset":{}}}"#, self.name, self.offset)
    }

    /// The message that says that nobody will read any more.
    pub fn to_leave(&self) -> String {
        format!(r#"{{"name":"{}","leave":true}}"#, self.name)
    }

    /// A line that is refused changes nothing.
    pub fn read_line(&mut self, line: &str) -> Result<Line, Unreadable> {
        let is_next = |offset: &str| offset.parse() == Ok(self.offset);
        match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["end"] if self.partial_event.is_empty() => Ok(Line::End),
            ["more"] => Ok(Line::More),
            ["later"] => Ok(Line::Later),
            ["lost"] => Ok(Line::Lost),
            ["absent"] => Ok(Line::Absent),
            ["file", offset, length] if is_next(offset) => match length.parse() {
                Ok(length @ 1..=LARGEST_FILE) => Ok(Line::File(length)),
                _ => Err(Unreadable),
            },
            ["data", offset, length, rest] if is_next(offset) => {
                let piece = rest.strip_suffix(';').filter(|piece| length.parse() == Ok(piece.len()));
                self.add(piece.ok_or(Unreadable)?.as_bytes())?;
                Ok(Line::Data)
            }
            _ => Err(Unreadable),
        }
    }

    /// Takes the next bytes of the reply.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), Unreadable> {
        if self.partial_event.len() + bytes.len() > LARGEST_EVENT {
            return Err(Unreadable);
        }
        self.offset += bytes.len() as u64;
        for (index, piece) in bytes.split(|byte| *byte == b'|').enumerate() {
            if index > 0 {
                self.whole_events.push_back(std::mem::take(&mut self.partial_event));
            }
            self.partial_event.extend_from_slice(piece);
        }
        Ok(())
    }

    /// `None` if no further event has come whole.
    pub fn next_event(&mut self) -> Result<Option<Event>, Unreadable> {
        self.whole_events.pop_front().map(|event| serde_json::from_slice(&event).map_err(|_| Unreadable)).transpose()
    }
}

/// For a reply, a pipe or an upload.
pub fn random_name() -> String {
    format!("{:032x}", fastrand::u128(..))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// `PARSER_SEEDS=1000000` makes a long run of it.
    fn seeds() -> std::ops::Range<u64> {
        0..std::env::var("PARSER_SEEDS").map_or(500, |count| count.parse().unwrap())
    }

    fn drain(reply: &mut Reply) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| reply.next_event().unwrap())
    }

    #[test]
    fn every_event_comes_once_and_in_order_whatever_is_done_to_the_lines() {
        for seed in seeds() {
            let mut random = Rng::with_seed(seed);
            let texts: Vec<String> = (0..random.usize(..8))
                .map(|_| (0..random.usize(..30)).map(|_| random.choice([' ', ';', 'x', '7']).unwrap()).collect())
                .collect();
            let whole: String = texts.iter().map(|data| format!(r#"{{"type":"content","data":"{data}"}}|"#)).collect();

            let (mut reply, mut events) = (Reply::expected(), Vec::new());
            while (reply.offset as usize) < whole.len() {
                let offset = reply.offset as usize;
                let line_at = |start: usize, random: &mut Rng| {
                    let piece = &whole[start..random.usize(start + 1..=whole.len())];
                    format!("data {start} {} {piece};", piece.len())
                };
                let line = line_at(offset, &mut random);
                let other = random.usize(..whole.len());
                let damaged = match random.u8(..4) {
                    0 => Some(line[..random.usize(..line.len())].to_owned()),
                    1 if other != offset => Some(line_at(other, &mut random)),
                    _ => None,
                };
                match damaged {
                    Some(damaged) => assert_eq!(reply.read_line(&damaged), Err(Unreadable), "seed {seed}: {damaged}"),
                    None => assert_eq!(reply.read_line(&line), Ok(Line::Data), "seed {seed}: {line}"),
                }
                let is_between_events = reply.offset == 0 || whole[..reply.offset as usize].ends_with('|');
                assert_eq!(reply.read_line("end").is_ok(), is_between_events, "seed {seed}");
                events.extend(drain(&mut reply));
            }
            let expected: Vec<_> = texts.into_iter().map(|data| Event::Content { data }).collect();
            assert_eq!(events, expected, "seed {seed}");
        }
    }

    #[test]
    fn no_line_causes_a_panic_or_an_endless_event() {
        let words = ["data", "file", "end", " ", " ", "0", "1", "-1", "99999999999999999999", ";", "|", "é", "{}"];
        for seed in seeds() {
            let (mut random, mut reply) = (Rng::with_seed(seed), Reply::expected());
            for _ in 0..20 {
                let line: String = (0..random.usize(..10)).map(|_| random.choice(words).unwrap()).collect();
                let _ = (reply.read_line(&line), reply.next_event());
            }
        }
        let mut reply = Reply::expected();
        assert_eq!(reply.read_line(&format!("file 0 {}", LARGEST_FILE + 1)), Err(Unreadable));
        assert_eq!(reply.add(&vec![b'x'; LARGEST_EVENT + 1]), Err(Unreadable));
    }
}
