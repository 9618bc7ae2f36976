//! Binding a volume, and what stands in the way of that.

use lizard_crds::{Reason, VolumeSpec};

use super::{Observed, Plan};
use crate::{
    kinds::common::PlanExt,
    object::Cause,
    ownership::volume::{Intent, VolumeIntent},
    quota::VolumeRequest,
};

/// Why the policies do not allow a volume of this size in this region, if so.
pub(super) fn breach(observed: &Observed, spec: &VolumeSpec, size_gb: i32, region: Option<&str>) -> Option<Cause> {
    let settings = observed.settings;
    let namespace = observed.object.namespace();
    // Where there is no policy, what is bound already goes on.
    let needs_permission = observed.bound.is_none() || settings.rules.govern();
    let existing_name = if needs_permission { spec.existing_name.as_deref() } else { None };
    let request = VolumeRequest { namespace, size_gb, region, account: settings.account_name(), existing_name };
    settings.rules.judge_volume(&request).err()
}

/// A retained volume stays where it is. It is not bound, so that `region` can still be corrected.
pub(super) fn region_obstacle(observed: &Observed, spec: &VolumeSpec) -> Option<Cause> {
    let actual = observed.namesake.as_ref()?.last.as_ref()?.region.as_ref()?;
    spec.region.as_ref().filter(|wanted| *wanted != actual).map(|wanted| {
        let message =
            format!("The volume {} already exists in {actual}, not in {wanted}: write that region", observed.name);
        Cause::new(Reason::SpecMismatch, message)
    })
}

/// The id goes into the intent before the status, so that no backup has a Volume with data and no record of it.
pub(super) fn bind(observed: &Observed, intent: &Intent, id: &str) -> Plan {
    let mut own = intent.taken_over_by(observed.object);
    own.detail = VolumeIntent { volume_id: Some(id.to_owned()), lost: false, ..own.detail };
    let plan = Plan::record(own.held());
    if intent.is_for(observed.object) { plan } else { plan.noting(Reason::Restored, format!("Took back volume {id}")) }
}
