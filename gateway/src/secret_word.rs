//! Random words that must not be guessed.

use ring::rand::{SystemRandom, generate};

/// 160 bits, as lower-case hex. `None` if the system has no randomness.
pub fn secret_word() -> Option<String> {
    let bytes = generate::<[u8; 20]>(&SystemRandom::new()).ok()?.expose();
    Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
