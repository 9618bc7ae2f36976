//! Which of a user's ways to log in counts, and what it gives at this moment.

use std::{fs, path::Path};

use anyhow::{Result, anyhow, bail, ensure};
use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};

use crate::{
    basic_auth::BasicAuth,
    exec, oidc,
    schema::{Cluster, User},
    target::Target,
    tls::{Identity, Material, Trust},
};

/// How often files are read again. The kubelet replaces a pod's token and CA while it runs.
const REREAD_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

#[derive(Clone)]
pub struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub tls: Material,
    pub expiry: Expiry,
}

#[derive(Clone, Copy)]
pub enum Expiry {
    /// They come from files, and go on working if those cannot be read then.
    Reread(Timestamp),
    /// They come from a login, and stop working then.
    Renew(Timestamp),
}

impl Expiry {
    pub fn next_reread() -> Self {
        Self::Reread(Timestamp::now() + REREAD_INTERVAL)
    }

    pub fn has_come(self) -> bool {
        let (Self::Reread(time) | Self::Renew(time)) = self;
        time <= Timestamp::now()
    }
}

impl Credentials {
    pub async fn obtain(target: &Target) -> Result<Self> {
        let (user, in_url) = (&target.user, BasicAuth::of(&target.server).map(|login| login.header()));
        // Credentials never cross the network in the clear. `kubectl proxy` adds its own.
        if target.server.scheme() == "http" {
            return Ok(Self { authorization: in_url, tls: Material::default(), expiry: Expiry::Renew(Timestamp::MAX) });
        }
        let mut tls = Material { trust: trust(&target.cluster)?, identity: identity(user)? };
        let (mut authorization, mut expiry) = (written_authorization(user)?, Expiry::next_reread());
        match (&user.auth_provider, &user.exec) {
            (Some(_), Some(_)) => bail!("the kubeconfig's user has both auth-provider and exec: remove one"),
            (Some(provider), None) if authorization.is_none() => {
                let (token, renew_at) = oidc::token(provider, target).await?;
                (authorization, expiry) = (Some(bearer(&token)?), Expiry::Renew(renew_at));
            }
            (None, Some(plugin)) if authorization.is_none() && tls.identity.is_none() => {
                let status = exec::run(plugin, &target.cluster, &tls.trust).await?;
                if !status.token.is_empty() {
                    authorization = Some(bearer(&status.token)?);
                }
                if !status.client_certificate_data.is_empty() {
                    let (certificate, key) = (status.client_certificate_data.into(), status.client_key_data.into());
                    tls.identity = Some(Identity { certificate, key });
                }
                expiry = Expiry::Renew(status.expiration_timestamp.unwrap_or(Timestamp::MAX));
            }
            _ => {}
        }
        Ok(Self { authorization: authorization.or(in_url), tls, expiry })
    }
}

fn trust(cluster: &Cluster) -> Result<Trust> {
    let authorities =
        pem("certificate-authority", &cluster.certificate_authority, &cluster.certificate_authority_data)?;
    Ok(match (authorities, cluster.insecure_skip_tls_verify) {
        (Some(_), true) => bail!("the cluster has both certificate-authority and insecure-skip-tls-verify: remove one"),
        (Some(authorities), false) => Trust::Authorities(authorities),
        (None, true) => Trust::Anyone,
        (None, false) => Trust::System,
    })
}

fn identity(user: &User) -> Result<Option<Identity>> {
    let Some(certificate) = pem("client-certificate", &user.client_certificate, &user.client_certificate_data)? else {
        return Ok(None);
    };
    let key = pem("client-key", &user.client_key, &user.client_key_data)?;
    let key = key.ok_or_else(|| anyhow!("there is a client-certificate: add its client-key"))?;
    Ok(Some(Identity { certificate, key }))
}

/// What a pair of fields such as `client-key` and `client-key-data` holds.
fn pem(name: &str, file: &Path, data: &str) -> Result<Option<Vec<u8>>> {
    match (file.as_os_str().is_empty(), data.is_empty()) {
        (true, true) => Ok(None),
        (false, false) => bail!("the kubeconfig has both {name} and {name}-data: remove one"),
        (false, true) => fs::read(file).map(Some).map_err(|error| unreadable(name, file, &error)),
        (true, false) => BASE64
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .map_err(|_| anyhow!("the kubeconfig's {name}-data is not base64: copy it again, whole")),
    }
}

/// The token or the password that the kubeconfig has or points to.
fn written_authorization(user: &User) -> Result<Option<HeaderValue>> {
    let mut token = user.token.clone();
    if !user.token_file.as_os_str().is_empty() {
        match fs::read_to_string(&user.token_file) {
            Ok(text) if !text.trim().is_empty() => token = text,
            Ok(_) if token.is_empty() => bail!("the tokenFile {} is empty: log in again", user.token_file.display()),
            Err(error) if token.is_empty() => return Err(unreadable("tokenFile", &user.token_file, &error)),
            _ => {}
        }
    }
    if user.username.is_empty() {
        return if token.is_empty() { Ok(None) } else { bearer(&token).map(Some) };
    }
    ensure!(token.is_empty(), "the kubeconfig's user has both a token and a username: remove one");
    Ok(Some(BasicAuth { user: user.username.clone(), password: user.password.clone() }.header()))
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim_start_matches('\u{feff}').trim()));
    let mut header = header.map_err(|_| anyhow!("the token has a line break in it: copy it again, as one line"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn unreadable(name: &str, file: &Path, error: &std::io::Error) -> anyhow::Error {
    anyhow!("cannot read the {name} {} ({error}): correct that path", file.display())
}
