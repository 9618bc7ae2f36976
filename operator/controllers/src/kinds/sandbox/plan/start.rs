//! Sending a create, once everything that it needs is there.

use lizard_client::NewSandbox;
use lizard_crds::{Lifetime, Reason, SandboxSpec, SandboxStatus, names::phase};
use lizard_daemon::time::Moment;

use super::{
    cleanup, coverage, deadline, environment, fork,
    lifetime::LifetimeState,
    next_intent, start_disks, start_store,
    step::{Step, report_pending},
};
use crate::{
    admission::LizardAction,
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{
            Action, Observed, Plan,
            desired::{allowed_hosts, boot_of, lifetime_obstacle, lifetime_of, network_of, template_of},
            env::Source,
            source::CopyState,
            work::work_of,
        },
    },
    object::{Cause, State, Status},
    ownership::sandbox::{Intent, LifetimeClock, Start, Succession, spec_hash},
    quota::SandboxRequest,
    remote::Tags,
};

/// The intent grows later, with a successor and an outcome, and a write that failed then would strand the sandbox.
const MOST_ANNOTATION_KIB: usize = 240;

/// The first attempt of a start, or the one after those of `earlier`.
pub fn attempt(observed: &Observed, earlier: Option<&Intent>) -> Plan {
    let is_copy_needed = matches!(observed.copy, CopyState::Ours { is_current: true, .. });
    if !is_copy_needed && let Some(Step::Act(delete)) = cleanup::of_copy(observed) {
        return Plan::act(delete, report_pending());
    }
    prepare(observed, earlier).unwrap_or_else(|(state, cause)| Plan::pending(state, cause))
}

fn prepare(observed: &Observed, earlier: Option<&Intent>) -> Result<Plan, Obstacle> {
    let Observed { object, settings, .. } = *observed;
    let spec = object.spec.as_ref().map_err(|cause| (State::Stalled, cause.clone()))?;
    let mut intent = intent(observed, spec, earlier);
    if let Some(plan) = hold_back(observed, spec, &intent)? {
        return Ok(plan);
    }

    let Start { defaults, lifetime, nonce, .. } = &intent.detail;
    let (volume_id, volume_region) = start_disks::volume(observed)?.unzip();
    let network = network_of(spec, defaults);
    let ownership = Tags {
        cluster: settings.cluster_id.as_str().into(),
        namespace: object.namespace().into(),
        name: object.name().into(),
        nonce: nonce.as_str().into(),
    };
    let now = observed.occasion.now;
    let disk = observed.disk();
    let lifetime_state = LifetimeState { lifetime: *lifetime, start: now, ..LifetimeState::of(observed, &intent) };
    let mut new = Box::new(NewSandbox {
        project_id: settings.project.as_str().into(),
        template: disk
            .and_then(|disk| disk.template.as_deref())
            .unwrap_or(template_of(Some(spec), defaults))
            .to_owned(),
        size: disk.and_then(|disk| disk.size.as_ref()).or(spec.size.as_ref()).unwrap_or(&defaults.size).clone(),
        region: start_disks::region(observed, spec, defaults, volume_region),
        timeout: now.wait_until(deadline::target(&lifetime_state, settings, now)),
        tags: spec.tags.clone().into_iter().chain(ownership.clone().entries()).collect(),
        envs: Default::default(),
        environment: None,
        volume_id: volume_id.map(Into::into),
        snapshot_id: disk.map(|disk| disk.id.as_str().into()),
        internet_access: allowed_hosts(network).map(|_| false),
        allowed_hosts: allowed_hosts(network).unwrap_or_default().to_vec(),
    });
    fork::inherit(&intent, &mut new);

    let Some(sources) = observed.sources(spec) else {
        let read = Action::ReadSources { sources: Source::all_of(spec), create: Action::Create(new).call() };
        return Ok(Plan::act(read, report_pending()));
    };
    new.envs = sources.resolve(spec)?;
    // Nothing is rented for work that cannot be installed.
    work_of(spec, sources)?;
    if let Some(plan) =
        spec.store(defaults.output_store.as_deref()).and_then(|store| start_store::check(observed, store))
    {
        return Ok(plan);
    }
    let Some(environment) = environment::choose(spec, settings)? else {
        return Ok(Plan::act(Action::ReadEnvironments, report_pending()));
    };
    new.environment.clone_from(&environment.name);
    if let Some(plan) = start_disks::source(observed)? {
        return Ok(plan);
    }
    let template = Some(new.template.as_str());
    let size = Some(new.size.as_str());
    let region = new.region.as_deref();
    judge(observed, &SandboxRequest { template, size, region, ..sandbox_request(observed, spec, &intent) })?;

    let previous = earlier.map_or_else(|| next_intent::vacant(&intent), Intent::held);
    intent.detail.environment = if environment.needs_confirmation { environment.name } else { None };
    intent.detail.size = settings.rules.govern().then(|| new.size.clone());
    let claim = coverage::claim_start(observed, &lifetime_state, &mut intent, &mut new);
    let defaults_hash = intent.detail.defaults.hash(settings.account_name());
    let action = fork::action(observed, &intent, new, ownership);
    Ok(Plan::create(intent.held(), previous, action).with_defaults(defaults_hash).claiming(claim))
}

/// What the policies are to judge, as far as that is known before its volume and its disk are there.
pub fn sandbox_request<'a>(
    observed: &'a Observed<'a>,
    spec: &'a SandboxSpec,
    intent: &'a Intent,
) -> SandboxRequest<'a> {
    let Start { defaults, lifetime, .. } = &intent.detail;
    let own = (template_of(Some(spec), defaults), spec.size.as_deref().unwrap_or(&defaults.size));
    let original =
        observed.original.map(|status| (status.template.as_deref(), status.size.as_deref())).unwrap_or_default();
    let source = observed.disk().map_or(original, |disk| (disk.template.as_deref(), disk.size.as_deref()));
    let (template, size) = if spec.source.is_some() { source } else { (Some(own.0), Some(own.1)) };
    let request = SandboxRequest {
        namespace: observed.object.namespace(),
        template,
        size,
        region: spec.region.as_deref(),
        network: network_of(spec, defaults),
        lifetime: *lifetime,
        account: observed.settings.account_name(),
        environment: spec.project_environment.as_deref(),
    };
    fork::request(observed, request)
}

fn judge(observed: &Observed, request: &SandboxRequest) -> Result<(), Obstacle> {
    observed.settings.rules.judge_sandbox(request).map_err(|cause| (State::Stalled, cause))
}

/// What keeps it from starting, apart from the things that it names.
fn hold_back(observed: &Observed, spec: &SandboxSpec, intent: &Intent) -> Result<Option<Plan>, Obstacle> {
    let Observed { object, settings, occasion, .. } = *observed;
    let waiting = |message: String| Plan::pending(State::Progressing, Cause::new(Reason::Replacing, message));
    // The status is the memory of a refusal, and this write ends it.
    if object.refusal().is_some() && object.asks_for_restart(object.status.observed_restart.as_ref()) {
        return Ok(Some(waiting("Trying again, as the restart annotation asks".to_owned())));
    }
    if object.refusal().is_some_and(|cause| cause.predates(&intent.detail.defaults.hash(settings.account_name()))) {
        return Ok(Some(Plan::retry_with_new_defaults()));
    }
    if let Some(cause) = object.refusal().or_else(|| lifetime_obstacle(intent.detail.lifetime, settings)) {
        return Err((State::Stalled, cause));
    }
    if spec.paused == Some(true) {
        let cause = Cause::new(Reason::Paused, "No sandbox is started while paused is true");
        return Ok(Some(Plan::report(State::Paused, cause, SandboxStatus::default().in_phase(phase::PAUSED))));
    }
    if let Some(source) = fork::source(observed)? {
        if spec.desktop.is_some() && allowed_hosts(source.network.as_ref()).is_some() {
            let message =
                "Its source has network limits, and Lizard gives no desktop to such a sandbox: remove desktop";
            return Err((State::Stalled, Cause::new(Reason::NotAllowed, message)));
        }
    } else if spec.desktop.is_some() && allowed_hosts(network_of(spec, &intent.detail.defaults)).is_some() {
        let message = "A SandboxPolicy's defaults limit its network, and Lizard gives no desktop to such a sandbox: \
                       write egress: Open";
        return Err((State::Stalled, Cause::new(Reason::NotAllowed, message)));
    }
    if object.annotation_bytes > MOST_ANNOTATION_KIB << 10 {
        let message = format!(
            "Its annotations have more than {MOST_ANNOTATION_KIB} KiB, which leaves no room for the operator's within \
             Kubernetes' 256 KiB. kubectl apply copies the manifest into one: move large files into a ConfigMap"
        );
        return Err((State::Stalled, Cause::new(Reason::ManifestTooLarge, message)));
    }
    judge(observed, &sandbox_request(observed, spec, intent))?;
    if let Some(Err(cause)) = spec.keep_paused_for.map(|keep| settings.rules.judge_keep_paused_for(keep)) {
        return Err((State::Stalled, cause));
    }
    let mismatch = observed.mismatch.clone().map(|cause| (State::Stalled, cause));
    if let Some(obstacle) = settings.access.start_obstacle().or(mismatch) {
        return Err(obstacle);
    }
    if let Some(time) = intent.detail.succession.and_then(|succession| succession.not_before)
        && occasion.now < time
    {
        return Ok(Some(
            waiting(format!("Sandboxes are lost one after another. The next starts at {time}")).until(time),
        ));
    }
    Ok(None)
}

pub fn intent(observed: &Observed, spec: &SandboxSpec, earlier: Option<&Intent>) -> Intent {
    let Observed { object, settings, occasion, .. } = *observed;
    let mut intent = earlier.map(|intent| intent.with_another_attempt(occasion.now)).unwrap_or_else(|| {
        let last = object.vacant_intent().map(|intent| intent.detail);
        let hash = spec_hash(spec);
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
            sandbox_id: None,
            bound_id: None,
            predecessor: None,
            failed_update: None,
            boot: boot_of(spec),
            deadline_asked: None,
            environment: None,
            fork: None,
            cancelled: false,
            outcome: None,
        };
        Intent::new(object, settings, start, occasion.now)
    });
    intent.detail.fork = fork::source(observed).ok().flatten().cloned().map(Box::new);
    intent.detail.lifetime = lifetime_of(spec, &intent.detail.defaults, settings);
    let keep = &mut intent.detail.defaults.keep_paused_for;
    *keep = Some(keep.unwrap_or(Lifetime::Unlimited).min(settings.rules.max_paused_for()))
        .filter(|keep| *keep != Lifetime::Unlimited);
    intent
}
