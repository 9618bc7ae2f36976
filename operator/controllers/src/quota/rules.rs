//! A namespace's policies, read together. Nothing here does I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::Resource as _;
use lizard_client::sizes;
use lizard_crds::{
    Allowed, Budget, Egress, Lifetime, Limits, Network, OnExceeded, PolicyDefaults, Reason, SandboxPolicy,
    SandboxPolicySpec,
};

use super::{Amounts, Budgets, Charge, Claim, Funds, Resource, hosts};
use crate::{object::Cause, settings::Defaults};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// By name. One that cannot be read allows nothing.
    policies: Vec<(String, Option<SandboxPolicySpec>)>,
    budgets: Vec<(String, Budget)>,
    /// `--require-policy`.
    is_required: bool,
    /// What a budget has set off, and why.
    pub stop: Option<(OnExceeded, Cause)>,
    /// What is left of the budgets, once their ledger has been read. It changes without waking any object.
    pub(super) funds: Option<Funds>,
    /// By account, how many times the list price its sandboxes were last seen to cost.
    pub(super) markups: BTreeMap<String, f64>,
}

/// The effective values of a sandbox. What is not known yet is not judged.
#[derive(Clone, Copy, Debug)]
pub struct SandboxRequest<'a> {
    pub namespace: &'a str,
    pub template: Option<&'a str>,
    pub size: Option<&'a str>,
    pub region: Option<&'a str>,
    pub network: Option<&'a Network>,
    pub lifetime: Lifetime,
    pub account: &'a str,
    pub environment: Option<&'a str>,
}

/// The effective values of a volume.
#[derive(Clone, Copy, Debug)]
pub struct VolumeRequest<'a> {
    pub namespace: &'a str,
    pub size_gb: i32,
    pub region: Option<&'a str>,
    pub account: &'a str,
    pub existing_name: Option<&'a str>,
}

type Judgement = Result<(), Cause>;

impl Rules {
    pub fn new(mut policies: Vec<(String, Option<SandboxPolicySpec>)>, is_required: bool) -> Self {
        policies.sort_by(|a, b| a.0.cmp(&b.0));
        let budgets =
            policies.iter().filter_map(|(name, spec)| Some((name.clone(), spec.as_ref()?.budget.clone()?))).collect();
        Self { policies, budgets, is_required, ..Self::default() }
    }

    /// Whether there is a policy, and so whether the namespace's use is counted.
    pub fn govern(&self) -> bool {
        !self.policies.is_empty()
    }

    /// Each policy's name and its `part`, if it has one.
    fn each<'a, T: 'a>(
        &'a self,
        part: impl Fn(&'a SandboxPolicySpec) -> Option<T>,
    ) -> impl Iterator<Item = (&'a str, T)> {
        self.policies.iter().filter_map(move |(name, spec)| Some((name.as_str(), part(spec.as_ref()?)?)))
    }

    fn allowances(&self) -> impl Iterator<Item = (&str, &Allowed)> {
        self.each(|spec| spec.allowed.as_ref())
    }

    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    pub fn has_budget(&self) -> bool {
        !self.budgets.is_empty()
    }

    pub fn limits(&self) -> impl Iterator<Item = (&str, &Limits)> {
        self.each(|spec| spec.limits.as_ref())
    }

    /// The lowest limit, and the policy that has it.
    pub fn limit(&self, resource: Resource) -> Option<(u64, &str)> {
        self.limits().filter_map(|(name, limits)| Some((resource.limit(limits)?, name))).min()
    }

    pub fn limits_starts(&self) -> bool {
        Resource::STARTS.into_iter().any(|resource| self.limit(resource).is_some())
    }

    pub fn max_lifetime(&self) -> Lifetime {
        self.allowances().filter_map(|(_, allowed)| allowed.max_lifetime).min().unwrap_or(Lifetime::Unlimited)
    }

    pub fn max_paused_for(&self) -> Lifetime {
        self.allowances().filter_map(|(_, allowed)| allowed.max_paused_for).min().unwrap_or(Lifetime::Unlimited)
    }

    pub fn judge_keep_paused_for(&self, wanted: Lifetime) -> Judgement {
        self.allowances().try_for_each(|(policy, allowed)| match allowed.max_paused_for {
            Some(most) if wanted > most => {
                Err(Rule { policy, name: "maxPausedFor" }.refuse_length(format!("keepPausedFor: {wanted}"), most))
            }
            _ => Ok(()),
        })
    }

    fn first_default<T>(&self, field: impl Fn(&PolicyDefaults) -> Option<T>) -> Option<T> {
        self.each(|spec| field(spec.defaults.as_ref()?)).next().map(|(_, value)| value)
    }

    /// The operator's defaults, with the policies' in their place.
    pub fn defaults(&self, general: &Defaults) -> Defaults {
        Defaults {
            template: self
                .first_default(|defaults| defaults.template.clone())
                .unwrap_or_else(|| general.template.clone()),
            size: self.first_default(|defaults| defaults.size.clone()).unwrap_or_else(|| general.size.clone()),
            lifetime: self
                .first_default(|defaults| defaults.lifetime)
                .unwrap_or(general.lifetime)
                .min(self.max_lifetime()),
            keep_paused_for: self.first_default(|defaults| defaults.keep_paused_for),
            idle_timeout: self.first_default(|defaults| defaults.idle_timeout),
            region: self.region(),
            network: self.first_default(|defaults| defaults.network.clone()),
            output_store: self.first_default(|defaults| defaults.output_store.clone().map(Box::new)),
        }
    }

    pub fn account(&self) -> Option<String> {
        self.first_default(|defaults| Some(defaults.account_ref.as_ref()?.name.clone()))
    }

    /// Where regions are limited the choice cannot be left to Lizard.
    pub fn region(&self) -> Option<String> {
        let lists = || self.allowances().filter_map(|(_, allowed)| allowed.regions.as_ref());
        let common = || lists().flatten().find(|region| lists().all(|list| list.contains(region)));
        self.first_default(|defaults| defaults.region.clone())
            .or_else(|| common().or(lists().flatten().next()).cloned())
    }

    /// Why a budget holds back every start, resume and extension, if one does.
    pub fn shortage(&self) -> Option<&Cause> {
        self.stop.as_ref().map(|(_, cause)| cause)
    }

    /// Why a budget has this done to what runs, if one does.
    pub fn orders(&self, action: OnExceeded) -> Option<&Cause> {
        self.stop.as_ref().filter(|(ordered, _)| *ordered == action).map(|(_, cause)| cause)
    }

    /// The latest deadline that the budgets cover, from the claim's earliest to the one that it asks for.
    pub fn cover(&self, claim: &Claim) -> Result<Timestamp, Cause> {
        match (claim.charge, &self.funds, self.budgets().first()) {
            (None, ..) => Ok(Timestamp::MAX),
            (Some(charge), _, None) => Ok(charge.deadline),
            (Some(charge), Some(funds), _) => funds.cover(&self.budgets, claim, charge),
            (Some(_), None, Some((policy, _))) => Err(unread(policy)),
        }
    }

    /// Whether the budgets cover all that the claim asks for.
    pub(super) fn afford(&self, claim: &Claim) -> Judgement {
        let charge = claim.charge.map(|charge| Charge { earliest: charge.deadline, ..charge });
        self.cover(&Claim { charge, ..claim.clone() }).map(drop)
    }

    /// Where the deadline of this sandbox has to be, if it is later than the budgets cover.
    pub fn cutoff(&self, id: &str) -> Option<Timestamp> {
        self.funds.as_ref()?.cutoff(id)
    }

    /// In US dollars an hour. Lizard names a price only in its answer to the create.
    pub fn expected_price(&self, account: &str, size: &str) -> f64 {
        sizes::likely_price(size) * self.markups.get(account).map_or(1.0, |markup| markup.max(1.0))
    }

    pub fn judge_sandbox(&self, request: &SandboxRequest) -> Judgement {
        self.judge_account(request.account)?;
        self.judge_shared(
            request.namespace,
            "projectEnvironments",
            "project environment",
            request.environment,
            |allowed| &allowed.project_environments,
        )?;
        for (policy, allowed) in self.allowances() {
            let rule = |name| Rule { policy, name };
            rule("templates").check("template", request.template, &allowed.templates)?;
            rule("sizes").check("size", request.size, &allowed.sizes)?;
            judge_network(policy, allowed, request.network)?;
            if let Some(most) = allowed.max_lifetime.filter(|most| request.lifetime > *most) {
                return Err(rule("maxLifetime").refuse_length(format!("a lifetime of {}", request.lifetime), most));
            }
        }
        if let (Some(size), Some((_, policy))) = (request.size, self.limit(Resource::Vcpus))
            && sizes::vcpus(size).is_none()
        {
            let message = format!(
                "SandboxPolicy {policy:?} has limits.vcpus, and the vCPUs of size {size:?} are not known: write nano, \
                 mini, small, medium, large or big"
            );
            return Err(Cause::new(Reason::NotAllowed, message));
        }
        self.ensure_fit(Amounts::sandbox(request.size.unwrap_or_default()))?;
        // Last, since the SDK answers this refusal by trying again without its region.
        self.judge_region(request.region)
    }

    pub fn judge_volume(&self, request: &VolumeRequest) -> Judgement {
        self.judge_account(request.account)?;
        self.judge_shared(request.namespace, "existingVolumes", "volume", request.existing_name, |allowed| {
            &allowed.existing_volumes
        })?;
        self.ensure_fit(Amounts::volume(request.size_gb))?;
        self.judge_region(request.region)
    }

    pub fn judge_snapshot(&self, account: &str) -> Judgement {
        self.judge_account(account)?;
        self.ensure_fit(Amounts::SNAPSHOT)
    }

    /// Anyone can wake the sandbox of a public route, and so spend the namespace's money.
    pub fn judge_public_route(&self) -> Judgement {
        let answers = || self.each(|spec| spec.allowed.as_ref()?.public_routes);
        let why = if let Some((policy, _)) = self.policies.iter().find(|(_, spec)| spec.is_none()) {
            format!("SandboxPolicy {policy:?} cannot be read")
        } else if let Some((policy, _)) = answers().find(|(_, is_allowed)| !is_allowed) {
            format!("SandboxPolicy {policy:?} has allowed.publicRoutes: false")
        } else if answers().next().is_none() {
            "This namespace has no SandboxPolicy with allowed.publicRoutes: true".to_owned()
        } else {
            return Ok(());
        };
        let message = format!(
            "{why}, so the route is not public, and asks for its token. Ask a cluster admin to allow public routes"
        );
        Err(Cause::new(Reason::NotAllowed, message))
    }

    fn judge_account(&self, account: &str) -> Judgement {
        self.ensure_in_force()?;
        self.allowances().try_for_each(|(policy, allowed)| {
            Rule { policy, name: "accounts" }.check("account", Some(account), &allowed.accounts)
        })
    }

    /// A name that belongs to the whole project, and that therefore needs a policy, and every policy's permission.
    fn judge_shared(
        &self,
        namespace: &str,
        name: &'static str,
        noun: &str,
        value: Option<&str>,
        list: fn(&Allowed) -> &Option<Vec<String>>,
    ) -> Judgement {
        let Some(value) = value else { return Ok(()) };
        if !self.govern() {
            // JSON, so that any name is quoted right.
            let message = format!(
                "The {noun} {value:?} belongs to the whole Lizard project, and this namespace has no SandboxPolicy that \
                 allows it. A cluster admin can apply this one: {{\"apiVersion\": \"{}\", \"kind\": \"SandboxPolicy\", \
                 \"metadata\": {{\"name\": \"team\", \"namespace\": \"{namespace}\"}}, \
                 \"spec\": {{\"allowed\": {{\"{name}\": {}}}}}}}",
                SandboxPolicy::api_version(&()),
                serde_json::json!([value])
            );
            return Err(Cause::new(Reason::NotAllowed, message));
        }
        let lists = self
            .each(|spec| Some(spec.allowed.as_ref().and_then(|allowed| list(allowed).as_deref()).unwrap_or_default()));
        for (policy, all) in lists {
            if !all.iter().any(|entry| entry == value || entry == "*") {
                return Err(Rule { policy, name }.refuse(format!("the {noun} {value:?}"), all));
            }
        }
        Ok(())
    }

    fn judge_region(&self, region: Option<&str>) -> Judgement {
        self.allowances()
            .try_for_each(|(policy, allowed)| {
                Rule { policy, name: "regions" }.check("region", region, &allowed.regions)
            })
            .map_err(|cause| Cause { reason: Reason::RegionNotAllowed, ..cause })
    }

    fn ensure_in_force(&self) -> Judgement {
        if self.is_required && !self.govern() {
            let message = "This namespace has no SandboxPolicy, and the operator has --require-policy, or names it in \
                           --require-policy-in: ask a cluster admin for one";
            return Err(Cause::new(Reason::PolicyRequired, message));
        }
        let Some((name, _)) = self.policies.iter().find(|(_, spec)| spec.is_none()) else { return Ok(()) };
        let message = format!("SandboxPolicy {name:?} cannot be read, and so allows nothing: see its conditions");
        Err(Cause::new(Reason::NotAllowed, message))
    }

    fn ensure_fit(&self, amounts: Amounts) -> Judgement {
        amounts.resources().try_for_each(|resource| match self.limit(resource) {
            Some((limit, policy)) if amounts[resource] > limit => {
                let remedy = if limit == 0 { "Ask a cluster admin to raise it" } else { "Ask for less" };
                let message = format!(
                    "SandboxPolicy {policy:?} has limits.{resource}: {limit}, and this alone needs {}. {remedy}",
                    amounts[resource]
                );
                Err(Cause::new(Reason::NotAllowed, message))
            }
            _ => Ok(()),
        })
    }
}

/// Why nothing is granted under the budget of `policy` yet.
pub(super) fn unread(policy: &str) -> Cause {
    let message = format!("Waiting to read what was spent of the budget of SandboxPolicy {policy:?}");
    Cause::new(Reason::LedgerUnavailable, message)
}

fn judge_network(policy: &str, allowed: &Allowed, network: Option<&Network>) -> Judgement {
    let egress = network.map_or(Egress::Open, |network| network.egress);
    // A list of hosts would mean nothing beside the whole internet.
    let implied = allowed.hosts.as_ref().map(|_| &[Egress::AllowList, Egress::None][..]);
    if let Some(kinds) = allowed.egress.as_deref().or(implied).filter(|kinds| !kinds.contains(&egress)) {
        let unset = if network.is_none() { ", which a Sandbox without network has" } else { "" };
        let kinds = kinds.iter().map(|kind| format!("{kind:?}")).collect::<Vec<_>>();
        return Err(Rule { policy, name: "egress" }.refuse(format!("egress: {egress:?}{unset}"), &kinds));
    }
    let Some(entries) = &allowed.hosts else { return Ok(()) };
    let mut asked = network.into_iter().flat_map(|network| &network.allowed_hosts);
    match asked.find(|host| !entries.iter().any(|entry| hosts::covers(entry, host))) {
        Some(host) => Err(Rule { policy, name: "hosts" }.refuse(format!("the host {host:?}"), entries)),
        None => Ok(()),
    }
}

/// One field of one policy's `allowed`.
struct Rule<'a> {
    policy: &'a str,
    name: &'static str,
}

impl Rule<'_> {
    fn check(&self, noun: &str, value: Option<&str>, allowed: &Option<Vec<String>>) -> Judgement {
        match (value, allowed) {
            (Some(value), Some(allowed)) if !allowed.iter().any(|entry| entry == value) => {
                Err(self.refuse(format!("the {noun} {value:?}"), allowed))
            }
            (None, Some(allowed)) if allowed.is_empty() => Err(self.refuse(format!("any {noun}"), allowed)),
            _ => Ok(()),
        }
    }

    fn refuse(&self, what: String, allowed: &[String]) -> Cause {
        let remedy = if allowed.is_empty() { "Ask a cluster admin to allow it" } else { "Ask for one of those" };
        self.cause(&what, &format!("[{}]", allowed.join(", ")), remedy)
    }

    fn refuse_length(&self, what: String, most: Lifetime) -> Cause {
        self.cause(&what, &most.to_string(), "Ask for at most that")
    }

    fn cause(&self, what: &str, allowed: &str, remedy: &str) -> Cause {
        let Self { policy, name } = self;
        let message = format!("SandboxPolicy {policy:?} does not allow {what}: allowed.{name} is {allowed}. {remedy}");
        Cause::new(Reason::NotAllowed, message)
    }
}
