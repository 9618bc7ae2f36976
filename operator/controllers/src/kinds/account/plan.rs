//! Every decision about a LizardAccount. Nothing here does I/O.
//!
//! The finalizer is there only while the account is in use, so an idle one can be deleted without the operator. An object
//! names the account in its status and then waits for `is_held`. To let go, the controller clears `is_held` and then asks
//! the API server for such objects. So whichever comes second sees the first.

use lizard_crds::{LizardAccount, LizardAccountStatus, Reason, names::phase};
use lizard_runtime::{Attempt, FinalizerAndIntent};

use crate::{
    accounts::DeclaredState,
    kinds::common::{KindPlan, PlanExt},
    object::{Cause, Object, OnFailure, State, Status},
};

pub type Plan = KindPlan<LizardAccount, Action>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read its Secret, or else the copy of its key.
    ReadKey,
    /// Copy its key, so that cleanup can finish if the Secret is deleted.
    CopyKey,
    RemoveKeyCopy,
    /// Tell the objects that name it that it has the finalizer.
    Hold,
    /// Take that back.
    Unhold,
    /// Ask the API server whether any object uses it.
    FindUsers,
}

/// What actions have found out in this pass.
#[derive(Clone, Default)]
pub struct Notes {
    /// The API server's word, since the account was last held.
    pub has_users: Option<bool>,
    /// A copy that fails holds nothing back, and is tried again in the next pass.
    pub has_tried_key_copy: bool,
}

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<LizardAccount>,
    pub notes: &'a Notes,
    pub state: DeclaredState,
    /// Whether a cached object uses it.
    pub is_used: bool,
    /// Whether no namespace may use it.
    pub selects_none: bool,
    /// Whether a finalizer on it may be ours, and not that of an operator that watches other namespaces.
    pub may_hold: bool,
    pub is_key_copy_outdated: bool,
    /// What is wrong with its Secret.
    pub secret_problem: Option<String>,
    /// What Lizard has against its key or its bill.
    pub lockout: Option<Cause>,
}

pub fn plan(observed: &Observed) -> Plan {
    if observed.state.is_key_stale {
        return act(Action::ReadKey);
    }
    if !observed.state.is_served {
        return Plan::rest();
    }
    let step = if observed.is_used { hold(observed) } else { let_go(observed) };
    step.unwrap_or_else(|| report(observed))
}

fn act(action: Action) -> Plan {
    Plan::act(action, OnFailure::Retry)
}

fn hold(observed: &Observed) -> Option<Plan> {
    let Observed { object, state, notes, .. } = observed;
    if observed.is_key_copy_outdated && !notes.has_tried_key_copy {
        return Some(act(Action::CopyKey));
    }
    if object.is_deleting() || (object.has_finalizer() && state.is_held) {
        return None;
    }
    // A finalizer in the cache may be on a version from before we let go.
    let attempt = Attempt { needs_fresh_object: true, ..Attempt::new(Action::Hold, OnFailure::Retry) };
    let metadata = FinalizerAndIntent { finalizer: true, ..object.finalizer_and_intent() };
    Some(Plan { metadata: Some(metadata), ..Plan::attempt(attempt) })
}

fn let_go(observed: &Observed) -> Option<Plan> {
    let Observed { object, state, notes, .. } = observed;
    if state.is_held {
        return Some(act(Action::Unhold));
    }
    if !object.has_finalizer() || !(observed.may_hold || object.is_deleting()) {
        return None;
    }
    match notes.has_users {
        None => Some(act(Action::FindUsers)),
        Some(true) => None,
        Some(false) if !notes.has_tried_key_copy => Some(act(Action::RemoveKeyCopy)),
        Some(false) => Some(Plan::release(object)),
    }
}

/// The status names what is most in the way.
fn report(observed: &Observed) -> Plan {
    let Observed { object, state: DeclaredState { spec, listed, .. }, .. } = observed;
    let health = match (&observed.secret_problem, listed, &observed.lockout) {
        (Some(problem), ..) => Some(Err(Cause::new(Reason::WaitingForSecret, problem))),
        (None, Some(Ok(())), Some(lockout)) => Some(Err(lockout.clone())),
        (None, listed, _) => listed.clone(),
    };
    let (state, mut cause) = match health {
        _ if object.is_deleting() && !observed.is_used => return Plan::rest(),
        // What keeps cleanup from working matters more than that cleanup is awaited.
        Some(Err(cause)) => (State::Progressing, cause),
        _ if object.is_deleting() => {
            let message = format!(
                "Waiting for the objects that use it to be deleted. To list them, run: kubectl get lsb,lvol,lsnap -A \
                 --field-selector status.account={}",
                object.name()
            );
            (State::Progressing, Cause::new(Reason::AccountInUse, message))
        }
        // It stays Ready, since Helm and Flux would wait in vain for one whose namespaces come later.
        Some(Ok(())) if observed.selects_none => {
            let message = "Lizard accepts the key, but this account serves no namespace: write a namespaceSelector that \
                           matches the labels of those that may use it";
            (State::Ready, Cause::new(Reason::NoNamespaceSelected, message))
        }
        Some(Ok(())) => (
            State::Ready,
            Cause::new(Reason::Available, format!("Lizard accepts the key for project {}", spec.project_id)),
        ),
        None => return Plan::rest(),
    };
    // Lizard's words for the same trouble may differ each time.
    if let Some(shown) = object.status.summary.conditions.first()
        && shown.known_reason() == Some(cause.reason)
        && !matches!(cause.reason, Reason::WaitingForSecret | Reason::AccountInUse)
    {
        cause.message.clone_from(&shown.message);
    }
    let phase = match state {
        _ if object.is_deleting() => phase::TERMINATING,
        State::Ready => phase::AVAILABLE,
        _ => phase::PENDING,
    };
    Plan::report(state, cause, LizardAccountStatus::default().in_phase(phase))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::testing::{self, at};

    /// The next plan for an account that is served, listed, unused and has no finalizer, but for `change`.
    fn next(change: impl FnOnce(&mut Object<LizardAccount>, &mut Notes, &mut Observed)) -> String {
        let mut object = testing::object::<LizardAccount>("a", json!({"projectID": "p", "secretRef": {"name": "s"}}));
        let unchanged = object.clone();
        let no_notes = Notes::default();
        let mut notes = Notes::default();
        let state = DeclaredState {
            spec: Arc::new(object.spec.clone().unwrap()),
            is_deleting: false,
            has_key: true,
            is_held: false,
            is_served: true,
            is_key_stale: false,
            listed: Some(Ok(())),
        };
        let mut observed = Observed {
            object: &unchanged,
            notes: &no_notes,
            state,
            is_used: false,
            selects_none: false,
            may_hold: true,
            is_key_copy_outdated: false,
            secret_problem: None,
            lockout: None,
        };
        change(&mut object, &mut notes, &mut observed);
        let plan = plan(&Observed { object: &object, notes: &notes, ..observed });
        object.follow(&plan, at(0))
    }

    fn with_finalizer(object: &mut Object<LizardAccount>) {
        object.set_metadata(&FinalizerAndIntent { intent: None, finalizer: true });
    }

    #[test]
    fn an_account_is_held_only_after_its_finalizer_and_let_go_only_on_the_api_servers_word() {
        assert_eq!(next(|_, _, observed| observed.is_used = true), "hold Hold");
        for (is_held, may_hold, has_users, has_tried_key_copy, expected) in [
            (true, true, Some(false), true, "Unhold"),
            (false, true, None, false, "FindUsers"),
            (false, true, Some(true), false, "Available/Ready/Available"),
            (false, true, Some(false), false, "RemoveKeyCopy"),
            (false, true, Some(false), true, "release"),
            (false, false, None, false, "Available/Ready/Available"),
        ] {
            let plan = next(|object, notes, observed| {
                with_finalizer(object);
                observed.state.is_held = is_held;
                observed.may_hold = may_hold;
                *notes = Notes { has_users, has_tried_key_copy };
            });
            assert_eq!(plan, expected);
        }
    }

    #[test]
    fn messages() {
        crate::transcript::assert_snapshot("account", || {
            next(|_, _, _| {});
            next(|_, _, observed| observed.selects_none = true);
            next(|object, _, observed| {
                with_finalizer(object);
                object.delete();
                observed.is_used = true;
            });
        });
    }

    #[test]
    fn the_status_names_what_is_most_in_the_way() {
        let fine = || Some(Ok(()));
        let rejected = || Some(Err(Cause::new(Reason::KeyRejected, "")));
        for (is_deleting, is_used, problem, listed, expected) in [
            (false, false, None, None, "rest"),
            (false, false, None, fine(), "Available/Ready/Available"),
            (false, true, None, rejected(), "Pending/Progressing/KeyRejected"),
            (false, true, Some("gone"), fine(), "Pending/Progressing/WaitingForSecret"),
            (true, true, None, None, "Terminating/Progressing/AccountInUse"),
            (true, true, None, rejected(), "Terminating/Progressing/KeyRejected"),
            (true, false, None, fine(), "rest"),
        ] {
            let plan = next(|object, _, observed| {
                if is_used {
                    with_finalizer(object);
                }
                if is_deleting {
                    object.delete();
                }
                observed.is_used = is_used;
                observed.state.is_held = is_used;
                observed.state.listed = listed;
                observed.secret_problem = problem.map(str::to_owned);
            });
            assert_eq!(plan, expected);
        }
    }
}
