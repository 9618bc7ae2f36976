//! Sending a create, once everything that it needs is there.

use lizard_client::NewSandbox;
use lizard_crds::{
    Lifetime, Reason, SandboxSpec, SandboxStatus,
    names::{RESTART_ANNOTATION, phase},
};
use lizard_daemon::time::Moment;

use super::{cleanup, coverage, deadline, environment, lifetime::LifetimeState, next_intent, step::Step};
use crate::{
    admission::LizardAction,
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{
            Action, Observed, Plan,
            desired::{allowed_hosts, lifetime_obstacle, network_of, template_of},
            env::Source,
            observe::VolumeState,
            source::{CopyState, SnapshotState},
            work::work_of,
        },
    },
    object::{Cause, OnFailure, State, Status},
    ownership::sandbox::{Intent, LifetimeClock, Start, Succession, spec_hash},
    quota::SandboxRequest,
    remote::Tags,
    settings::Defaults,
};

/// The intent grows later, with a successor and an outcome, and a write that failed then would strand the sandbox.
const MOST_ANNOTATION_KIB: usize = 240;

/// The first attempt of a start, or the one after those of `earlier`.
pub fn attempt(observed: &Observed, earlier: Option<&Intent>) -> Plan {
    let is_copy_needed = matches!(observed.copy, CopyState::Ours { is_current: true, .. });
    if let Some(Step::Act(delete)) = cleanup::of_copy(observed).filter(|_| !is_copy_needed) {
        return Plan::act(delete, pending());
    }
    prepare(observed, earlier).unwrap_or_else(|(state, cause)| Plan::pending(state, cause))
}

fn pending() -> OnFailure<SandboxStatus> {
    OnFailure::Report(SandboxStatus::default().in_phase(phase::PENDING))
}

fn prepare(observed: &Observed, earlier: Option<&Intent>) -> Result<Plan, Obstacle> {
    let Observed { object, settings, .. } = *observed;
    let spec = object.spec.as_ref().map_err(|cause| (State::Stalled, cause.clone()))?;
    let mut intent = intent(observed, spec, earlier);
    if let Some(plan) = hold_back(observed, spec, &intent)? {
        return Ok(plan);
    }

    let Start { defaults, lifetime, nonce, .. } = &intent.detail;
    let (volume_id, volume_region) = volume(observed)?.unzip();
    let network = network_of(spec, defaults);
    let ownership = Tags {
        cluster: settings.cluster_id.clone(),
        namespace: object.namespace().to_owned(),
        name: object.name().to_owned(),
        nonce: nonce.clone(),
    };
    let (now, disk) = (observed.occasion.now, observed.disk());
    let term = LifetimeState { lifetime: *lifetime, start: now, ..LifetimeState::of(observed, &intent) };
    let mut new = Box::new(NewSandbox {
        project_id: settings.project.as_str().into(),
        template: disk
            .and_then(|disk| disk.template.as_deref())
            .unwrap_or(template_of(Some(spec), defaults))
            .to_owned(),
        size: disk.and_then(|disk| disk.size.as_ref()).or(spec.size.as_ref()).unwrap_or(&defaults.size).clone(),
        region: region(observed, spec, defaults, volume_region),
        timeout: now.wait_until(deadline::target(&term, settings, now)),
        tags: spec.tags.clone().into_iter().chain(ownership.entries()).collect(),
        envs: Default::default(),
        environment: None,
        volume_id: volume_id.map(Into::into),
        snapshot_id: disk.map(|disk| disk.id.as_str().into()),
        internet_access: allowed_hosts(network).map(|_| false),
        allowed_hosts: allowed_hosts(network).unwrap_or_default().to_vec(),
    });

    let Some(sources) = observed.sources(spec) else {
        let read = Action::ReadSources { sources: Source::all_of(spec), create: Action::Create(new).call() };
        return Ok(Plan::act(read, pending()));
    };
    new.envs = sources.resolve(spec)?;
    // Nothing is rented for work that cannot be installed.
    work_of(spec, sources)?;
    let Some(environment) = environment::choose(spec, settings)? else {
        return Ok(Plan::act(Action::ReadEnvironments, pending()));
    };
    new.environment.clone_from(&environment.name);
    if let Some(plan) = source(observed)? {
        return Ok(plan);
    }
    let (template, size, region) = (Some(new.template.as_str()), Some(new.size.as_str()), new.region.as_deref());
    judge(observed, &SandboxRequest { template, size, region, ..wish(observed, spec, &intent) })?;

    let previous = earlier.map_or_else(|| next_intent::vacant(&intent), Intent::held);
    intent.detail.environment = if environment.needs_echo { environment.name } else { None };
    intent.detail.size = settings.rules.govern().then(|| new.size.clone());
    let claim = coverage::claim_start(observed, &term, &mut intent, &mut new);
    Ok(Plan::create(intent.held(), previous, Action::Create(new)).claiming(claim))
}

/// A default would contradict a volume or a disk whose region Lizard has not told.
fn region(
    observed: &Observed,
    spec: &SandboxSpec,
    defaults: &Defaults,
    of_volume: Option<Option<String>>,
) -> Option<String> {
    let fixed = of_volume.into_iter().chain(observed.disk().map(|disk| disk.region.clone())).reduce(Option::or);
    spec.region
        .clone()
        .or_else(|| fixed.unwrap_or_else(|| defaults.region.clone().or(observed.settings.rules.region())))
}

/// What is known of its values before its volume and its disk are there.
pub fn wish<'a>(observed: &'a Observed<'a>, spec: &'a SandboxSpec, intent: &'a Intent) -> SandboxRequest<'a> {
    let Start { defaults, lifetime, .. } = &intent.detail;
    let own = (template_of(Some(spec), defaults), spec.size.as_deref().unwrap_or(&defaults.size));
    let original =
        observed.original.map(|status| (status.template.as_deref(), status.size.as_deref())).unwrap_or_default();
    let source = observed.disk().map_or(original, |disk| (disk.template.as_deref(), disk.size.as_deref()));
    let (template, size) = if spec.source.is_some() { source } else { (Some(own.0), Some(own.1)) };
    SandboxRequest {
        namespace: observed.object.namespace(),
        template,
        size,
        region: spec.region.as_deref(),
        network: network_of(spec, defaults),
        lifetime: *lifetime,
        account: observed.settings.account_name(),
        environment: spec.project_environment.as_deref(),
    }
}

fn judge(observed: &Observed, wish: &SandboxRequest) -> Result<(), Obstacle> {
    observed.settings.rules.judge_sandbox(wish).map_err(|cause| (State::Stalled, cause))
}

/// What keeps it from starting, apart from the things that it names.
fn hold_back(observed: &Observed, spec: &SandboxSpec, intent: &Intent) -> Result<Option<Plan>, Obstacle> {
    let Observed { object, settings, occasion, .. } = *observed;
    let waiting = |message: String| Plan::pending(State::Progressing, Cause::new(Reason::Replacing, message));
    // The status is the memory of a refusal, and this write ends it.
    if object.refusal().is_some() && object.asks_for_restart(object.status.observed_restart.as_ref()) {
        return Ok(Some(waiting("Trying again, as the restart annotation asks".to_owned())));
    }
    if let Some(cause) = object.refusal().or_else(|| lifetime_obstacle(intent.detail.lifetime, settings)) {
        return Err((State::Stalled, cause));
    }
    if spec.paused == Some(true) {
        let cause = Cause::new(Reason::Paused, "No sandbox is started while paused is true");
        return Ok(Some(Plan::report(State::Paused, cause, SandboxStatus::default().in_phase(phase::PAUSED))));
    }
    if spec.desktop.is_some() && allowed_hosts(network_of(spec, &intent.detail.defaults)).is_some() {
        let message = "A SandboxPolicy's defaults limit its network, and Lizard gives no desktop to such a sandbox: \
                       write egress: Open, or remove desktop";
        return Err((State::Stalled, Cause::new(Reason::NotAllowed, message)));
    }
    if object.annotation_bytes > MOST_ANNOTATION_KIB << 10 {
        let message = format!(
            "Its annotations have more than {MOST_ANNOTATION_KIB} KiB, which leaves no room for the operator's within \
             Kubernetes' 256 KiB. kubectl apply copies the manifest into one: move large files into a ConfigMap, or \
             delete the object and use kubectl create"
        );
        return Err((State::Stalled, Cause::new(Reason::ManifestTooLarge, message)));
    }
    judge(observed, &wish(observed, spec, intent))?;
    if let Some(Err(cause)) = spec.keep_paused_for.map(|keep| settings.rules.judge_keep_paused_for(keep)) {
        return Err((State::Stalled, cause));
    }
    let mismatch = observed.mismatch.clone().map(|cause| (State::Stalled, cause));
    if let Some(obstacle) = settings.access.start_obstacle().or(mismatch) {
        return Err(obstacle);
    }
    let not_before =
        intent.detail.succession.and_then(|succession| succession.not_before).filter(|time| occasion.now < *time);
    Ok(not_before
        .map(|time| waiting(format!("Sandboxes are lost one after another. The next starts at {time}")).until(time)))
}

fn intent(observed: &Observed, spec: &SandboxSpec, earlier: Option<&Intent>) -> Intent {
    let Observed { object, settings, occasion, .. } = *observed;
    let mut intent = earlier.map(|intent| intent.with_another_attempt(occasion.now)).unwrap_or_else(|| {
        let (last, hash) = (object.vacant_intent().map(|intent| intent.detail), spec_hash(spec));
        // An edit or a restart since then has earned a new clock.
        let continued =
            last.as_ref().filter(|last| last.spec_hash == hash && !object.asks_for_restart(last.restart.as_ref()));
        let start = Start {
            nonce: settings.provenance.nonce(occasion.nonce, occasion.now),
            since: occasion.now,
            defaults: last
                .as_ref()
                .map_or_else(|| settings.rules.defaults(&settings.defaults), |last| last.defaults.clone()),
            lifetime: settings.defaults.lifetime,
            volume: object.volume_name().map(str::to_owned),
            restart: object.restart(),
            clock: continued
                .map(|last| last.clock)
                .filter(|clock| !clock.banked().is_zero())
                .map_or_else(LifetimeClock::default, |clock| LifetimeClock::from_spent(clock.banked())),
            succession: continued.and_then(|last| last.succession).or(last.as_ref().map(|_| Succession::default())),
            spec_hash: hash,
            size: None,
            resume_asked: None,
            successor: None,
            deadline_asked: None,
            environment: None,
            cancelled: false,
            outcome: None,
        };
        Intent::new(object, settings, start, occasion.now)
    });
    intent.detail.lifetime = spec.lifetime.unwrap_or(intent.detail.defaults.lifetime);
    let keep = &mut intent.detail.defaults.keep_paused_for;
    *keep = Some(keep.unwrap_or(Lifetime::Unlimited).min(settings.rules.max_paused_for()))
        .filter(|keep| *keep != Lifetime::Unlimited);
    intent
}

/// The id and the region of the volume to mount, if the spec names one.
fn volume(observed: &Observed) -> Result<Option<(String, Option<String>)>, Obstacle> {
    let Some(name) = observed.object.volume_name() else { return Ok(None) };
    let waiting =
        |reason, why: &str| (State::Progressing, Cause::new(reason, format!("Waiting for Volume {name:?}, {why}")));
    Err(match &observed.volume {
        Some(VolumeState::Free { id, region }) => return Ok(Some((id.clone(), region.clone()))),
        None => waiting(Reason::WaitingForVolume, "which does not exist"),
        Some(VolumeState::NotReady) => waiting(Reason::WaitingForVolume, "which is not ready"),
        Some(VolumeState::Deleting) => waiting(Reason::WaitingForVolume, "which is being deleted"),
        Some(VolumeState::Taken(holder)) => waiting(Reason::VolumeInUse, &format!("which is attached to {holder:?}")),
        Some(VolumeState::Lost) => {
            let message = format!("Volume {name:?} is lost: name another, or delete it and apply it again, empty");
            (State::Stalled, Cause::new(Reason::VolumeLost, message))
        }
    })
}

/// `None` once the disk to start from is there, or if there is to be none. It comes last, so that no copy is taken,
/// and left to grow old, for a Sandbox that cannot start.
fn source(observed: &Observed) -> Result<Option<Plan>, Obstacle> {
    let Some(name) = observed.object.snapshot_name() else { return Ok(None) };
    let waiting = |why: &str| {
        (
            State::Progressing,
            Cause::new(Reason::WaitingForSnapshot, format!("Waiting for SandboxSnapshot {name:?}{why}")),
        )
    };
    let unusable =
        |why: &str| (State::Stalled, Cause::new(Reason::SnapshotUnusable, format!("SandboxSnapshot {name:?} {why}")));
    match (observed.object.original_name(), &observed.copy) {
        (None, _) | (_, CopyState::Ours { is_current: true, .. }) => {}
        (Some(_), CopyState::Foreign) => {
            return Err(unusable(
                "exists and is not this Sandbox's copy: delete it, or give this Sandbox another name",
            ));
        }
        (Some(original), CopyState::Missing) if !observed.notes.has_made_copy => {
            return Ok(Some(Plan::act(Action::MakeCopy(original.to_owned()), pending())));
        }
        (Some(_), _) => return Err(waiting("")),
    }
    Err(match &observed.snapshot {
        Some(SnapshotState::Available(_)) => return Ok(None),
        None => waiting(", which does not exist"),
        Some(SnapshotState::NotReady(None)) => waiting(""),
        Some(SnapshotState::NotReady(Some(cause))) => waiting(&format!(": {}", cause.message)),
        Some(SnapshotState::Deleting) => waiting(", which is being deleted"),
        Some(SnapshotState::Unusable(cause)) if observed.object.original_name().is_some() => unusable(&format!(
            "was to be its copy, and shows {}: see its conditions. For another try, give the annotation {RESTART_ANNOTATION} \
             a new value",
            cause.reason
        )),
        Some(SnapshotState::Unusable(cause)) => unusable(&format!("cannot be started from: {}", cause.message)),
    })
}
