//! kubectl's flags, and what each does to the entries of a kubeconfig.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::schema::{Cluster, User};

/// kubectl's flags of these names. One that is empty is not set. It is not `Debug`, since it has a token.
#[derive(Clone, Default)]
pub struct Overrides {
    pub kubeconfig: PathBuf,
    pub context: String,
    pub cluster: String,
    pub user: String,
    pub namespace: String,
    pub server: String,
    pub tls_server_name: String,
    pub certificate_authority: PathBuf,
    pub insecure_skip_tls_verify: bool,
    pub token: String,
    pub client_certificate: PathBuf,
    pub client_key: PathBuf,
    pub as_user: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
}

impl Overrides {
    pub(crate) fn apply_to_cluster(&self, cluster: &mut Cluster) -> Result<()> {
        // The kubeconfig's name for its own server says nothing about another.
        if !self.server.is_empty() || !self.tls_server_name.is_empty() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        replace(&mut cluster.server, &self.server);
        if is_set(&self.certificate_authority) || self.insecure_skip_tls_verify {
            ensure!(
                !(is_set(&self.certificate_authority) && self.insecure_skip_tls_verify),
                "--certificate-authority has no effect with --insecure-skip-tls-verify: leave out the latter"
            );
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            cluster.certificate_authority_data.clear();
            cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify;
        }
        Ok(())
    }

    pub(crate) fn apply_to_user(&self, user: &mut User) -> Result<()> {
        replace(&mut user.token, &self.token);
        for (file, data, flag) in [
            (&mut user.client_certificate, &mut user.client_certificate_data, &self.client_certificate),
            (&mut user.client_key, &mut user.client_key_data, &self.client_key),
        ] {
            if is_set(flag) {
                file.clone_from(flag);
                data.clear();
            }
        }
        replace(&mut user.as_user, &self.as_user);
        replace(&mut user.as_uid, &self.as_uid);
        if !self.as_groups.is_empty() {
            user.as_groups.clone_from(&self.as_groups);
        }
        ensure!(
            !user.as_user.is_empty() || (self.as_groups.is_empty() && self.as_uid.is_empty()),
            "--as-group and --as-uid need a user to impersonate: add --as"
        );
        Ok(())
    }
}

pub(crate) fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

fn replace(field: &mut String, flag: &str) {
    if !flag.is_empty() {
        flag.clone_into(field);
    }
}
