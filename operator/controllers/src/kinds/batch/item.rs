//! The Sandbox of an item, and the checks that every item can have one.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};
use lizard_crds::{
    EnvValueFrom, EnvVar, File, Reason, Sandbox, SandboxBatch, SandboxBatchSpec, SandboxSpec, SandboxTemplateSpec,
    batch::{
        BatchItem, ITEM_PATH, ItemAttempt,
        items::{Names, Row},
    },
    names::{FINALIZER, INTENT_ANNOTATION},
    naming::is_object_name,
};

use super::{NewItem, Observed};
use crate::{
    kinds::{common::Occasion, sandbox::prepare_start},
    object::{Cause, Object},
};

const MOST_VARIABLES: usize = 256;
const MOST_FILES: usize = 64;

/// What a row of `itemsFrom` adds to the template.
pub fn of_row(row: &Row) -> BatchItem {
    let file = File { path: ITEM_PATH.to_owned(), content: Some(row.json.clone()), value_from: None, mode: None };
    BatchItem { name: row.name.clone(), env: Vec::new(), files: vec![file] }
}

fn spec_of(template: &SandboxSpec, item: &BatchItem, attempt: &ItemAttempt) -> SandboxSpec {
    let mut spec = template.clone().for_item();
    let own = [
        ("LIZARD_ITEM_INDEX", attempt.index.to_string()),
        ("LIZARD_ITEM_NAME", attempt.name.clone()),
        ("LIZARD_ITEM_ATTEMPT", attempt.attempt.to_string()),
    ];
    if spec.fork_of().is_some() {
        // A fork has the variables of its source, and Lizard takes no others for it.
        let assignments = own.map(|(name, value)| format!("{name}={value}"));
        spec.command.splice(..0, ["env".to_owned()].into_iter().chain(assignments));
    } else {
        let own = own.map(|(name, value)| EnvVar { name: name.to_owned(), value: Some(value), value_from: None });
        for variable in item.env.iter().cloned().chain(own) {
            spec.env.retain(|earlier| earlier.name != variable.name);
            spec.env.push(variable);
        }
    }
    for file in &item.files {
        spec.files.retain(|earlier| earlier.path != file.path);
        spec.files.push(file.clone());
    }
    spec
}

/// The Sandbox of one try.
pub fn new_item(
    observed: &Observed,
    template: &SandboxTemplateSpec,
    item: &BatchItem,
    attempt: &ItemAttempt,
) -> NewItem {
    let batch: &Object<SandboxBatch> = observed.object;
    let mut sandbox = Sandbox::new("", spec_of(&template.sandbox, item, attempt));
    sandbox.metadata.namespace = batch.meta.namespace.clone();
    // The default of a policy may change while the batch runs.
    if let Ok(Some(record)) = &observed.record {
        sandbox.spec.output_store = record.checkpoint.store.clone().map(Box::new);
    }
    attempt.mark(batch.name(), &mut sandbox.metadata);
    template.copy_metadata_to(&mut sandbox.metadata);
    sandbox.annotations_mut().remove(INTENT_ANNOTATION);
    sandbox.owner_references_mut().extend(batch.controller_owner_ref(&()).map(|mut reference| {
        // Blocking would need the right to update the batch's finalizers.
        reference.block_owner_deletion = None;
        reference
    }));

    // The Sandbox has no UID yet, so its intent names that of the batch.
    let mut unborn = Object::<Sandbox> {
        meta: sandbox.metadata.clone(),
        intent: None,
        annotation_bytes: 0,
        spec: Ok(sandbox.spec.clone()),
        status: Default::default(),
    };
    unborn.meta.uid = batch.meta.uid.clone();
    let snapshot = unborn.snapshot_name().and_then(|name| observed.snapshots.get(batch.namespace(), &name));
    let occasion = Occasion { nonce: observed.occasion.nonce.wrapping_add(attempt.index.into()), ..observed.occasion };
    let intent = prepare_start(&unborn, snapshot.as_deref(), observed.settings, occasion);
    if let Some(text) = intent.as_ref().and_then(|intent| intent.held().intent) {
        sandbox.annotations_mut().insert(INTENT_ANNOTATION.to_owned(), text);
        sandbox.finalizers_mut().push(FINALIZER.to_owned());
    }
    NewItem { sandbox, nonce: intent.map(|intent| intent.detail.nonce) }
}

/// Finds what would have the API server refuse a Sandbox, while nothing has been spent yet.
pub fn check(spec: &SandboxBatchSpec, template: &SandboxSpec) -> Result<(), Cause> {
    if !template.is_job() {
        let message =
            "An item is a job: give the template a command, and neither a readinessProbe nor restartPolicy: Always";
        return Err(Cause::new(Reason::InvalidSpec, message));
    }
    if template.fork_of().is_some()
        && (!template.setup.is_empty() || spec.items.iter().any(|item| !item.env.is_empty()))
    {
        let message =
            "A fork takes no variables, so only its command can learn of its item: remove setup, and the env of items";
        return Err(Cause::new(Reason::InvalidSpec, message));
    }
    let row = of_row(&Row { line: 0, name: None, json: String::new() });
    let plain = if spec.items_from.is_some() { row } else { BatchItem::default() };
    check_size(template, &plain)
        .map_err(|cause| Cause::new(Reason::InvalidSpec, format!("The template is too large: {cause}")))?;
    let mut names = Names::default();
    for (index, item) in spec.items.iter().enumerate() {
        let checked = names.add(item.name.as_deref()).and(check_size(template, item)).and(check_fields(item));
        checked.map_err(|cause| {
            Cause::new(
                Reason::InvalidItems,
                format!("spec.items[{index}]: {cause}. Then delete the batch, and apply it again"),
            )
        })?;
    }
    Ok(())
}

fn check_size(template: &SandboxSpec, item: &BatchItem) -> Result<(), String> {
    let attempt = ItemAttempt { run: String::new(), round: 0, index: 0, attempt: 1, name: String::new() };
    let spec = spec_of(template, item, &attempt);
    if spec.env.len() > MOST_VARIABLES || spec.files.len() > MOST_FILES {
        return Err(format!(
            "a Sandbox has at most {MOST_VARIABLES} variables and {MOST_FILES} files, those of the batch included: remove some"
        ));
    }
    Ok(())
}

/// The rules of a Sandbox's `env` and `files`, which the schema of a batch cannot afford.
fn check_fields(item: &BatchItem) -> Result<(), String> {
    for EnvVar { name, value, value_from } in &item.env {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'=') {
            return Err(format!("{name:?} is no name of a variable: write printable ASCII, without spaces or '='"));
        }
        if value.as_ref().is_some_and(|value| value.contains('\0')) {
            return Err(format!("the value of {name} has a NUL character: pass it as a file"));
        }
        check_source(name, value.as_ref().is_some_and(|value| !value.is_empty()), value_from.as_ref())?;
    }
    for File { path, content, value_from, mode } in &item.files {
        if !path.starts_with('/') || path.ends_with('/') || path.contains('\0') {
            return Err(format!("{path:?} is not the absolute path of a file: write one such as /app/main.py"));
        }
        let is_mode = match mode {
            Some(IntOrString::String(digits)) => {
                matches!(digits.len(), 3 | 4) && digits.bytes().all(|digit| matches!(digit, b'0'..=b'7'))
            }
            Some(IntOrString::Int(bits)) => (0..=0o777).contains(bits) && ![400, 440, 444, 500].contains(bits),
            None => true,
        };
        if !is_mode {
            return Err(format!(
                "the mode of {path} is none: write three or four octal digits in quotes, such as \"0755\""
            ));
        }
        check_source(path, content.is_some(), value_from.as_ref())?;
    }
    Ok(())
}

fn check_source(subject: &str, has_value: bool, source: Option<&EnvValueFrom>) -> Result<(), String> {
    let Some(source) = source else { return Ok(()) };
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    let is_name = |name: &str| is_object_name(name) && !name.contains(char::is_uppercase);
    match (&source.secret_key_ref, &source.config_map_key_ref) {
        (Some(only), None) | (None, Some(only)) if !has_value && is_name(&only.name) && is_key(&only.key) => Ok(()),
        _ => Err(format!("for {subject}, write either its value, or the name and key of one Secret or ConfigMap")),
    }
}
