//! The certificates of the recording servers and of their users. All have one key.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey};

use crate::support::*;

pub struct Certificates {
    pub key: KeyPair,
    /// In DER, by name.
    pub all: BTreeMap<&'static str, Vec<u8>>,
}

impl Certificates {
    pub fn new() -> Result<Self> {
        let params = |name: &str, is_ca: bool| {
            let mut params = CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
            params.distinguished_name.push(DnType::CommonName, name);
            params.is_ca = if is_ca { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
            anyhow::Ok(params)
        };
        let authority = CertifiedIssuer::self_signed(params("ca", true)?, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let mut expired = params("expired", true)?;
        expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
        let all = BTreeMap::from([
            ("ca", authority.der().to_vec()),
            ("server", params("server", false)?.signed_by(&key, &authority)?.der().to_vec()),
            ("self-signed", params("self-signed", true)?.self_signed(&key)?.der().to_vec()),
            ("expired", expired.self_signed(&key)?.der().to_vec()),
            ("carol", params("carol", false)?.signed_by(&key, &authority)?.der().to_vec()),
            ("version-1", version_1(&key)?),
        ]);
        Ok(Self { key, all })
    }

    /// Each file's name and text.
    pub fn files(&self) -> Result<Vec<(String, String)>> {
        let key = self.key.serialize_der();
        let mut files = vec![
            ("user.key".to_owned(), pem("PRIVATE KEY", &key)),
            // `openssl ecparam -genkey` writes the curve first. The label on the key is a common mistake.
            ("untidy.key".to_owned(), pem("EC PARAMETERS", P256) + &pem("EC PRIVATE KEY", &key)),
            ("other.key".to_owned(), KeyPair::generate()?.serialize_pem()),
        ];
        files.extend(self.all.iter().map(|(name, der)| (format!("{name}.crt"), pem("CERTIFICATE", der))));
        Ok(files)
    }
}

/// Object identifiers, in DER.
const P256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
const ECDSA_WITH_SHA256: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";

fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

/// What `openssl x509 -req` made before OpenSSL 3.2, and rcgen cannot: a certificate with no version and no extensions.
fn version_1(key: &KeyPair) -> Result<Vec<u8>> {
    let (integer, bit_string, text, time, sequence, set) = (0x02, 0x03, 0x0c, 0x17, 0x30, 0x31);
    let algorithm = der(sequence, &[ECDSA_WITH_SHA256]);
    let name = der(sequence, &[&der(set, &[&der(sequence, &[COMMON_NAME, &der(text, &[b"version-1"])])])]);
    let validity = der(sequence, &[&der(time, &[b"200101000000Z"]), &der(time, &[b"491231000000Z"])]);
    let body =
        der(sequence, &[&der(integer, &[&[1]]), &algorithm, &name, &validity, &name, &key.subject_public_key_info()]);
    Ok(der(sequence, &[&body, &algorithm, &der(bit_string, &[&[0], &key.sign(&body)?])]))
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let head = match (content.len() as u16).to_be_bytes() {
        [0, length @ ..0x80] => vec![tag, length],
        [0, length] => vec![tag, 0x81, length],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, content].concat()
}
