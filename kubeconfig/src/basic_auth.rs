//! A user and a password, for the API server or for a proxy.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

pub struct BasicAuth {
    pub user: String,
    pub password: String,
}

impl BasicAuth {
    pub fn of(url: &Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let has_any = !url.username().is_empty() || url.password().is_some();
        has_any.then(|| Self { user: decode(url.username()), password: decode(url.password().unwrap_or_default()) })
    }

    pub fn header(&self) -> HeaderValue {
        let encoded = BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password));
        let mut header = HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header");
        header.set_sensitive(true);
        header
    }
}
