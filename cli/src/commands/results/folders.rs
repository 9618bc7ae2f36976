//! The folder of each item. Its name is a user's text, and has to stay one folder inside `--dir`.

use std::{collections::HashSet, fmt::Write, path::PathBuf};

/// File systems take 255 bytes, and an index may follow.
const LONGEST_NAME: usize = 240;

pub struct Folders {
    root: PathBuf,
    /// In lower case, since the file systems of macOS cannot tell `a` from `A`.
    taken: HashSet<String>,
}

impl Folders {
    pub fn new(root: PathBuf) -> Self {
        Self { root, taken: HashSet::new() }
    }

    pub fn next(&mut self, index: u32, item: &str) -> PathBuf {
        let mut name = String::new();
        for (position, character) in item.char_indices() {
            // A dot or a dash in front would hide the folder, lead out of `--dir`, or read as a flag.
            let is_special = character.is_ascii_control() || "/\\%~".contains(character);
            if is_special || (position == 0 && ".-".contains(character)) {
                let _ = write!(name, "%{:02X}", character as u32);
            } else {
                name.push(character);
            }
        }
        if name.is_empty() || name.len() > LONGEST_NAME || !self.taken.insert(name.to_lowercase()) {
            name = format!("{}~{index}", &name[..name.floor_char_boundary(LONGEST_NAME)]);
        }
        self.root.join(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_one_folder_of_its_own() {
        let mut folders = Folders::new("out".into());
        let (long, cut) = ("/".repeat(100), "%2F".repeat(80) + "~8");
        let cases = [
            ("django__django-11099", "django__django-11099"),
            ("HumanEval/0", "HumanEval%2F0"),
            ("HumanEval%2F0", "HumanEval%252F0"),
            ("..", "%2E."),
            ("/etc", "%2Fetc"),
            ("-rf é", "%2Drf é"),
            ("humaneval/0", "humaneval%2F0~6"),
            ("", "~7"),
            (&long, &cut),
        ];
        for (index, (name, folder)) in (0..).zip(cases) {
            assert_eq!(folders.next(index, name), PathBuf::from("out").join(folder));
        }
    }
}
