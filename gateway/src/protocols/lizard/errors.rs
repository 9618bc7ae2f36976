//! The service's errors as Lizard would send them. The SDK picks its exception by the status alone.

use crate::{
    proxy::ApiError,
    service::{Error, LizardDetails, SizeProblem},
};

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Unauthenticated(message) => Self::new(401, message),
            Error::Forbidden(message) => Self::new(403, message),
            Error::Invalid(message) => Self::new(400, message),
            Error::InvalidSize { problem: SizeProblem::TooSmall, message } => {
                Self::new(400, message).or_code("invalid_volume_size")
            }
            Error::InvalidSize { problem: SizeProblem::WouldShrink, message } => {
                Self::new(400, message).or_code("volume_shrink_unsupported")
            }
            Error::TooLarge(message) => Self::new(413, message),
            Error::NotFound(message) => Self::new(404, message),
            Error::Conflict(message) => Self::new(409, message),
            Error::PaymentRequired { message, details } => detailed(402, message, details).or_code("PAYMENT_REQUIRED"),
            Error::LimitReached { message, details } => {
                detailed(429, message, details).or_code("SANDBOX_LIMIT_REACHED")
            }
            Error::StartsLimited { message, details } => {
                detailed(429, message, details).or_code("SANDBOX_RATE_LIMITED")
            }
            Error::Throttled { message, retry_after_seconds } => {
                Self { retry_after_seconds: Some(retry_after_seconds), ..Self::new(429, message) }
            }
            // On this code the SDK tries again without its default region.
            Error::RegionUnavailable(message) => Self::new(503, message).or_code("region_unavailable"),
            Error::Unavailable(message) => Self::new(503, message),
            Error::TimedOut(message) => Self::new(504, message),
            Error::Upstream { message, details } => detailed(502, message, details),
            Error::Refused { lizard_status, message, details } => detailed(lizard_status, message, details),
        }
    }
}

fn detailed(status: u16, message: String, details: LizardDetails) -> ApiError {
    let LizardDetails { code, retry_after_seconds, fields } = details;
    ApiError { status, code, message, retry_after_seconds, details: fields }
}
