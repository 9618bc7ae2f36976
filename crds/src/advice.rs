//! A condition's message may end with advice for whoever wrote the manifest. Other readers get their own in its place.

/// How such advice begins. The operator's messages have to use one of these.
const OPENINGS: [&str; 7] = [
    ". For another run, ",
    ". For another try, ",
    ". If it only needs more time, ",
    ". To go on, ",
    ". To take another, ",
    ". To use it, ",
    ". ttlAfterFinished is not honoured, ",
];

/// What the message says has happened, without a full stop and without advice about a spec or an annotation.
pub fn without_advice(message: &str) -> &str {
    let start = OPENINGS.iter().filter_map(|opening| message.find(opening)).min();
    &message[..start.unwrap_or(message.len())]
}
