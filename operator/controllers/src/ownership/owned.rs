//! Objects that the operator makes for one of ours, such as a Secret with a token. One that is someone else's is never
//! overwritten or deleted.

use kube::{Resource, ResourceExt, api::ObjectMeta};
use lizard_crds::names::is_inherited_label;
use lizard_daemon::cluster;

use crate::object::{Kind, Object};

/// Whether it was made for `owner`, or for an earlier object of the same kind and name.
///
/// `marker` is the annotation that names its owner. Unlike an owner reference, that survives a backup.
pub fn is_for<K: Kind>(made: &ObjectMeta, owner: &Object<K>, marker: &str) -> bool {
    match made.owner_references.iter().flatten().find(|reference| reference.controller == Some(true)) {
        Some(controller) if controller.uid == owner.uid() => true,
        Some(controller) if controller.kind != K::kind(&()) || controller.name != owner.name() => false,
        _ => made.annotations.as_ref().and_then(|all| all.get(marker)).is_some_and(|name| name == owner.name()),
    }
}

/// Whether the garbage collector ties it to this very object.
pub fn is_controlled_by<K: Kind>(made: &ObjectMeta, owner: &Object<K>) -> bool {
    made.owner_references
        .iter()
        .flatten()
        .any(|reference| reference.controller == Some(true) && reference.uid == owner.uid())
}

/// Gives it the labels of `source`, since admission policies and chargeback tools ask for the same ones on everything.
pub fn copy_labels<K: Kind>(made: &mut impl Resource, source: &Object<K>) {
    let labels = source.meta.labels.iter().flatten().filter(|(key, _)| is_inherited_label(key));
    made.labels_mut().extend(labels.map(|(key, value)| (key.clone(), value.clone())));
}

/// Labels `made` as ours and gives it an owner reference, so that it is deleted with `owner`.
pub fn adopt<K: Kind>(made: &mut impl Resource, owner: &Object<K>, marker: &str) {
    copy_labels(made, owner);
    made.labels_mut().insert("app.kubernetes.io/managed-by".to_owned(), cluster::MANAGER.to_owned());
    made.annotations_mut().insert(marker.to_owned(), owner.name().to_owned());
    let owners = made.owner_references_mut();
    owners.retain(|reference| reference.controller != Some(true));
    owners.extend(owner.controller_owner_ref(&()).map(|mut reference| {
        // Blocking would need the right to update the owner's finalizers, and would gain nothing.
        reference.block_owner_deletion = None;
        reference
    }));
}
