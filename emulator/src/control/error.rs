//! Why a request to the control API is refused.

/// Why the emulator could not be steered as asked.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ControlError {
    /// The request makes no sense; the text says why.
    #[error("{0}")]
    Invalid(String),
    /// The sandbox, volume, snapshot or fault does not exist.
    #[error("there is no {kind} {id:?}")]
    NotFound {
        /// `sandbox`, `volume`, `snapshot` or `fault`.
        kind: &'static str,
        /// The id that was asked for.
        id: String,
    },
}
