//! Makes Lizard's error messages safe to show. They end up in status, Events and logs, and may echo the request.

use std::collections::HashSet;

use crate::ApiKey;

const MARK: &str = "[redacted]";
const LONGEST_MESSAGE: usize = 600;
/// So many bytes in common with a secret are taken for a piece of it, which catches one that was cut or wrapped.
const PIECE: usize = 8;
/// What follows one of these, in any case, is a credential, whoever's it is: a key, a port's token as a parameter, a
/// cookie or a header, or one of the two in a desktop's URL.
const CREDENTIAL_PREFIXES: [&str; 8] = [
    "liz_",
    "lizard_token=",
    "lizard_access=",
    "x-lizard-access-token: ",
    "token=",
    "token%3d",
    "password=",
    "password%3d",
];

impl ApiKey {
    /// Lizard's words on a request that was sent with this key, as one short line that is safe to show.
    pub fn redact(&self, message: &str) -> String {
        self.redact_with(message, &[])
    }

    /// Pieces of the key are not looked for. Lizard quotes tenants' text, and they could guess the key piece by piece
    /// from what gets hidden.
    pub(crate) fn redact_with(&self, message: &str, secrets: &[&str]) -> String {
        scrub(&message.replace(self.expose(), MARK), secrets)
    }

    /// For a link, or a word of Lizard's own such as a plan's name. Only a whole secret counts there, or else any
    /// variable that is `pro` or starts with `https://` would spoil it.
    pub(crate) fn redact_word(&self, text: &str, secrets: &[&str]) -> String {
        let quotes_a_secret = secrets.iter().any(|secret| secret.trim().len() >= PIECE && text.contains(secret.trim()));
        let is_prose = text.contains(char::is_whitespace);
        self.redact_with(text, if quotes_a_secret || is_prose { secrets } else { &[] })
    }
}

/// `message` as one short line, without `secrets`.
pub(crate) fn scrub(message: &str, secrets: &[&str]) -> String {
    // An echoed body helps no reader, and is where secrets would be, in whatever encoding.
    let prose = ["{\"", "{\\\"", "{'"].iter().filter_map(|opening| message.find(opening)).min().unwrap_or(usize::MAX);
    let searched = &message[..message.floor_char_boundary(prose.min(LONGEST_MESSAGE + PIECE))];

    let mut hidden = vec![false; searched.len()];
    for secret in secrets {
        let quoted = serde_json::Value::from(*secret).to_string();
        hide(searched, secret, &mut hidden);
        hide(searched, &quoted[1..quoted.len() - 1], &mut hidden);
    }
    let lower_case = searched.to_ascii_lowercase();
    for (start, prefix) in CREDENTIAL_PREFIXES.iter().flat_map(|prefix| lower_case.match_indices(prefix)) {
        let rest = searched[start + prefix.len()..].bytes();
        let length = rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.%~+/=".contains(byte)).count();
        hidden[start..start + prefix.len() + length].fill(true);
    }

    let mut shown = String::new();
    for (at, character) in searched.char_indices().take_while(|(at, _)| *at < LONGEST_MESSAGE) {
        if !hidden[at] {
            shown.push(if character.is_control() { ' ' } else { character });
        } else if !shown.ends_with(MARK) {
            shown.push_str(MARK);
        }
    }
    if searched.len() < message.len() || searched.len() > LONGEST_MESSAGE {
        shown.push('…');
    }
    shown.trim().to_owned()
}

fn hide(text: &str, secret: &str, hidden: &mut [bool]) {
    let (text, secret) = (text.as_bytes(), secret.trim().as_bytes());
    let length = secret.len().min(PIECE);
    if length == 0 {
        return;
    }
    let pieces: HashSet<&[u8]> = secret.windows(length).collect();
    let in_a_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    for (at, _) in text.windows(length).enumerate().filter(|(_, window)| pieces.contains(window)) {
        // Hiding a very short secret inside other words would spell it out.
        if length > 3 || !(in_a_word(at.checked_sub(1)) || in_a_word(Some(at + length))) {
            hidden[at..at + length].fill(true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_in_every_form_and_the_rest_stays() {
        for (message, secret, shown) in [
            ("bad value hunter2-hunter2 for T", "hunter2-hunter2", "bad value [redacted] for T"),
            ("bad value hunter2-hun...", "hunter2-hunter2", "bad value [redacted]..."),
            (r#"bad value a\"b\nc"#, "a\"b\nc", "bad value [redacted]"),
            ("bad value pässwörd!", "pässwörd!\n", "bad value [redacted]"),
            ("the e is empty", "e", "the [redacted] is empty"),
            (r#"cannot take {"envs":{"T":"\u0068"}}"#, "h", "cannot take …"),
            ("key liz_other is revoked", "", "key [redacted] is revoked"),
            ("at https://h/?lizard_token=abc&x", "", "at https://h/?[redacted]&x"),
            ("at /vnc.html?token=a+b/c=&password=d", "", "at /vnc.html?[redacted]&[redacted]"),
            ("to %3Flizard_token%3Dabc now", "", "to %3Flizard_[redacted] now"),
            ("X-Lizard-Access-Token: abc; lizard_access=def", "", "[redacted]; [redacted]"),
            ("two\nlines\u{1b}[0m", "", "two lines [0m"),
        ] {
            assert_eq!(scrub(message, &[secret]), shown);
        }
    }

    #[test]
    fn keys_are_hidden_and_a_right_guess_looks_like_a_wrong_one() {
        for (text, key, shown) in [
            ("Bearer liz_sesame, then", "liz_sesame", "Bearer [redacted], then"),
            ("no file /liz_ses", "liz_sesame", "no file /[redacted]"),
            ("no file /liz_wrong", "liz_sesame", "no file /[redacted]"),
            ("no file /sesame", "liz_sesame", "no file /sesame"),
            ("key=other.shape!", "other.shape", "key=[redacted]!"),
        ] {
            assert_eq!(key.parse::<ApiKey>().unwrap().redact(text), shown);
        }
    }

    #[test]
    fn a_link_is_spoilt_only_by_a_secret_that_it_quotes() {
        let (key, secrets) =
            ("liz_key".parse::<ApiKey>().unwrap(), ["https://other.example", "pro", "hunter2-hunter2"]);
        for (text, shown) in [
            ("https://lizard.example/pro", "https://lizard.example/pro"),
            ("/pay?for=hunter2-hunter2", "/pay?for=[redacted]"),
            ("bad value hunter2-hun", "bad value [redacted]"),
        ] {
            assert_eq!(key.redact_word(text, &secrets), shown);
        }
    }

    #[test]
    fn a_long_message_is_cut_without_showing_the_start_of_a_secret() {
        let message = format!("{}sesame-open-now", "é".repeat(LONGEST_MESSAGE / 2 - 1));
        assert!(scrub(&message, &["sesame-open-now"]).ends_with("é[redacted]…"));
    }
}
