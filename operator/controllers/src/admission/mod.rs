//! Where our objects meet the runtime: which account and which rules a pass runs under, and whether its action may be
//! taken now.

mod admit;
mod managed;
mod membership;
mod tenancy;

pub use self::{
    admit::{AccountAdmission, LizardAction, Permit, ProvenanceSource},
    membership::InAccount,
    tenancy::{EffectiveSettings, Tenancy},
};
