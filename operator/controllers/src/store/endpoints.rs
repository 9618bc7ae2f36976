//! Where requests to a store may go: what `--output-endpoints` lists.

use std::str::FromStr;

use object_store::signer::Url;

use super::StoreError;

/// One item of `--output-endpoints`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// S3 itself, in any region.
    Aws,
    /// Stands for an empty list, which a variable cannot tell from one that is not set.
    None,
    /// A scheme, a host and a port.
    Origin(String),
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "aws" => Ok(Self::Aws),
            "none" => Ok(Self::None),
            url => origin(url)
                .map(Self::Origin)
                .ok_or("write aws, none, or an http or https URL with no path, such as https://minio.example.com:9000"),
        }
    }
}

/// The origin to send requests to, for a Secret that names `wanted` and `region`. It is never the Secret's own text.
pub(super) fn choose(listed: &[Endpoint], wanted: Option<&str>, region: &str) -> Result<String, StoreError> {
    let refused = |message: String| Err(StoreError::Refused(message));
    let aws = aws_origin(region);
    let origin = match (wanted, &aws) {
        (Some(url), _) => match origin(url) {
            Some(origin) => origin,
            None => {
                return refused(
                    "has an AWS_ENDPOINT_URL that is no http or https URL, or has a path: correct it".into(),
                );
            }
        },
        (None, Some(aws)) => aws.clone(),
        (None, None) => {
            return refused(
                "has an AWS_REGION that AWS does not: write one such as us-east-1, or add AWS_ENDPOINT_URL".into(),
            );
        }
    };
    let allows = |endpoint: &Endpoint| match endpoint {
        Endpoint::Aws => aws.as_ref() == Some(&origin),
        Endpoint::None => false,
        Endpoint::Origin(listed) => *listed == origin,
    };
    if listed.iter().any(allows) {
        return Ok(origin);
    }
    refused(format!(
        "leads to {origin}, which the operator's --output-endpoints does not list: correct its AWS_ENDPOINT_URL, or ask \
         a cluster admin to add that"
    ))
}

fn origin(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let origin = url.origin().ascii_serialization();
    (url.as_str().strip_suffix('/') == Some(&origin)).then_some(origin)
}

/// Anyone can have a host below amazonaws.com, so only what has the form of a region goes into the name.
fn aws_origin(region: &str) -> Option<String> {
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase());
    let (words, number) = region.rsplit_once('-')?;
    let (area, direction) = words.split_once('-')?;
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    let is_region = area.len() == 2 && is_word(area) && direction.split('-').all(is_word) && is_number;
    is_region.then(|| format!("https://s3.{region}.amazonaws.com{}", if area == "cn" { ".cn" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_origin_is_chosen() {
        let (aws, own) = ("https://s3.eu-west-1.amazonaws.com", "http://store.test:9000");
        for (listed, wanted, region, chosen) in [
            ("aws", None, "eu-west-1", Some(aws)),
            ("aws", Some(aws), "eu-west-1", Some(aws)),
            ("aws", None, "us-gov-west-1", Some("https://s3.us-gov-west-1.amazonaws.com")),
            ("aws", None, "cn-north-1", Some("https://s3.cn-north-1.amazonaws.com.cn")),
            ("aws", None, "s3-eu-west-1", None),
            ("aws", None, "compute-1", None),
            ("aws", None, "eu-store.test/west-1", None),
            ("aws", Some("http://s3.eu-west-1.amazonaws.com"), "eu-west-1", None),
            ("aws", Some(own), "eu-west-1", None),
            ("none", None, "eu-west-1", None),
            (own, None, "eu-west-1", None),
            (own, Some("HTTP://Store.test:9000/"), "auto", Some(own)),
            (own, Some("http://store.test:9001"), "auto", None),
            (own, Some("https://store.test:9000"), "auto", None),
            (own, Some("http://store.test:9000@other.test"), "auto", None),
            (own, Some("http://user@store.test:9000"), "auto", None),
            (own, Some("http://store.test:9000/admin"), "auto", None),
            (own, Some("http://store.test:9000/?a=/"), "auto", None),
        ] {
            let answer = choose(&[listed.parse().unwrap()], wanted, region);
            assert_eq!(answer.as_deref().ok(), chosen, "{listed} {wanted:?} {region}");
        }
    }
}
