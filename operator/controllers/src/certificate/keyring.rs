//! The gateway's CAs and its serving certificate, and when each is replaced.
//!
//! ```text
//!  month   0         6    9   12   15   18
//!  CA 1    ###############.....
//!  CA 2              .....##########.....      # signs    . is only trusted
//!  CA 3                        .....#####
//! ```
//!
//! A CA is trusted for months before it signs and after it has stopped. So it does not matter in which order the
//! gateway and its callers see a change, or whether the operator is down for some weeks.

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::Moment;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;
const CA_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// How far behind ours the clock of a caller's node may be.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

/// It holds private keys, so it has no `Debug`. Certificates and keys are in PEM.
#[derive(Serialize, Deserialize)]
pub struct Keyring {
    version: u32,
    /// The oldest first.
    authorities: Vec<Authority>,
    pub serving: Serving,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authority {
    name: String,
    created: Timestamp,
    signs_from: Timestamp,
    expires: Timestamp,
    certificate: String,
    key: String,
}

/// The gateway's own certificate. It expires with its CA.
#[derive(Serialize, Deserialize)]
pub struct Serving {
    issuer: String,
    hosts: Vec<String>,
    pub expires: Timestamp,
    pub certificate: String,
    pub key: String,
}

impl Keyring {
    /// `None` for what this version cannot read. The parser's error is dropped, since it may quote a key.
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(json).ok().filter(|keyring| keyring.version == FORMAT_VERSION)
    }

    /// What `previous` should be at `now`. It comes back unchanged unless something is due.
    pub fn renew(previous: Option<Self>, hosts: &[String], now: Timestamp) -> Result<Self, rcgen::Error> {
        let (mut authorities, serving) =
            previous.map_or((Vec::new(), None), |old| (old.authorities, Some(old.serving)));
        authorities.retain(|authority| now < authority.expires);
        match authorities.last() {
            None => authorities.push(Authority::create(now, now)?),
            Some(newest) if now >= halfway(newest.created, newest.expires) => {
                authorities.push(Authority::create(now, halfway(now, newest.expires))?);
            }
            Some(_) => {}
        }
        let signer = authorities.iter().rfind(|authority| now >= authority.signs_from).unwrap_or(&authorities[0]);
        let serving = match serving {
            Some(serving) if serving.issuer == signer.name && serving.hosts == hosts => serving,
            _ => signer.issue(hosts, now)?,
        };
        Ok(Self { version: FORMAT_VERSION, authorities, serving })
    }

    /// The certificates that callers should trust.
    pub fn bundle(&self) -> String {
        self.authorities.iter().map(|authority| authority.certificate.as_str()).collect()
    }
}

impl Authority {
    fn create(now: Timestamp, signs_from: Timestamp) -> Result<Self, rcgen::Error> {
        let name = format!("lizard-gateway-ca-{:08x}", fastrand::u32(..));
        let expires = now.plus(CA_LIFETIME).whole();
        let key = new_key()?;
        let certificate = authority_params(&name, now, expires).self_signed(&key)?.pem();
        Ok(Self { name, created: now, signs_from, expires, certificate, key: key.serialize_pem() })
    }

    fn issue(&self, hosts: &[String], now: Timestamp) -> Result<Serving, rcgen::Error> {
        let issuer =
            Issuer::new(authority_params(&self.name, self.created, self.expires), KeyPair::from_pem(&self.key)?);
        let mut params = named_params("lizard-gateway", now, self.expires);
        params.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on it since 3.13.
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Serving {
            issuer: self.name.clone(),
            hosts: hosts.to_vec(),
            expires: self.expires,
            certificate: params.signed_by(&key, &issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn authority_params(name: &str, created: Timestamp, expires: Timestamp) -> CertificateParams {
    let mut params = named_params(name, created, expires);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn named_params(common_name: &str, created: Timestamp, expires: Timestamp) -> CertificateParams {
    let for_rcgen = |time| rcgen::date_time_ymd(1970, 1, 1) + Timestamp::UNIX_EPOCH.wait_until(time);
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = for_rcgen(created.minus(CLOCK_SKEW));
    params.not_after = for_rcgen(expires);
    params
}

fn halfway(from: Timestamp, to: Timestamp) -> Timestamp {
    from.plus(to.duration_since(from) / 2)
}

/// With rcgen's default, P-384, each handshake would cost the gateway ten times as much.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, sync::Arc};

    use rustls::{
        RootCertStore,
        client::{WebPkiServerVerifier, danger::ServerCertVerifier},
        pki_types::{CertificateDer, UnixTime, pem::PemObject},
    };

    use super::*;

    const HOST: &str = "gateway.system.svc";

    fn day(number: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH.plus(SignedDuration::from_hours((20_000 + number) * 24))
    }

    /// Through the stored form, as the operator does it.
    fn renewed(previous: Option<&Keyring>, host: &str, now: Timestamp) -> Keyring {
        let previous = previous.map(|keyring| Keyring::parse(&serde_json::to_vec(keyring).unwrap()).unwrap());
        Keyring::renew(previous, &[host.to_owned()], now).unwrap()
    }

    /// Whether a caller that has the bundle of one keyring accepts a gateway that has the certificate of another.
    fn verify(caller: &Keyring, gateway: &Keyring, host: &str, now: Timestamp) -> Result<(), rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(caller.bundle().as_bytes()).flatten());
        lizard_client::install_crypto_provider();
        let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
        let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build().unwrap();
        let certificate = CertificateDer::from_pem_slice(gateway.serving.certificate.as_bytes()).unwrap();
        let now = UnixTime::since_unix_epoch(Timestamp::UNIX_EPOCH.wait_until(now));
        verifier.verify_server_cert(&certificate, &[], &host.try_into().unwrap(), &[], now).map(drop)
    }

    #[test]
    fn for_years_no_call_fails_though_the_caller_or_the_gateway_is_twelve_weeks_behind() {
        let mut weeks: Vec<Keyring> = Vec::new();
        for week in 0..200_usize {
            let now = day(7 * week as i64);
            weeks.push(renewed(weeks.last(), HOST, now));
            let current = &weeks[week];
            let stale = &weeks[week.saturating_sub(12)];
            for (caller, gateway) in [(current, current), (current, stale), (stale, current)] {
                assert_eq!(verify(caller, gateway, HOST, now), Ok(()), "in week {week}");
            }
            assert!(current.authorities.len() <= 2, "in week {week}");
        }
        let certificates: BTreeSet<_> = weeks.iter().map(|keyring| &keyring.serving.certificate).collect();
        assert_eq!(certificates.len(), 7, "one is issued after nine months, and then one every six");
        assert!(verify(&weeks[0], &weeks[199], HOST, day(7 * 199)).is_err(), "the first CA still signs");
    }

    #[test]
    fn after_a_long_outage_what_is_left_of_the_old_ca_s_life_is_the_overlap() {
        let first = renewed(None, HOST, day(0));
        for (back_on, is_reissued) in [(361, false), (365, true), (2_000, true)] {
            let next = renewed(Some(&first), HOST, day(back_on));
            assert_eq!(next.serving.certificate != first.serving.certificate, is_reissued, "on day {back_on}");
            let later = renewed(Some(&next), HOST, day(back_on + 2));
            assert_eq!(verify(&next, &later, HOST, day(back_on + 30)), Ok(()), "on day {back_on}");
        }
    }

    #[test]
    fn another_host_gets_a_certificate_from_the_same_ca_which_a_slow_clock_accepts() {
        let first = renewed(None, HOST, day(0));
        assert!(verify(&first, &first, "10.96.0.9", day(1)).is_err());
        let second = renewed(Some(&first), "10.96.0.9", day(1));
        assert_eq!(verify(&first, &second, "10.96.0.9", day(1).minus(SignedDuration::from_hours(1))), Ok(()));
    }

    #[test]
    fn a_later_format_is_not_read() {
        let keyring = Keyring { version: 2, ..renewed(None, HOST, day(0)) };
        assert!(Keyring::parse(&serde_json::to_vec(&keyring).unwrap()).is_none());
    }
}
