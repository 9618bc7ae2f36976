//! What the planners' tests and the simulation share.

use std::fmt::Debug;

use jiff::Timestamp;
use lizard_crds::{
    Lifetime,
    names::{FINALIZER, INTENT_ANNOTATION},
};
use lizard_daemon::time::{Moment, seconds};
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use crate::{
    admission::EffectiveSettings,
    kinds::common::KindPlan,
    object::{Kind, Object, Status},
    quota::Rules,
    remote::Isolation,
    settings::{AccountAccess, Defaults, Settings},
};

/// So many seconds into a test.
pub fn at(second: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0).plus(seconds(second))
}

pub fn lifetime(text: &str) -> Lifetime {
    text.parse().unwrap()
}

pub fn settings() -> EffectiveSettings {
    let general = Settings {
        cluster_id: "here".into(),
        cluster_id_is_chosen: true,
        account: None,
        project: "project".into(),
        access: AccountAccess::Open,
        defaults: Defaults {
            template: "interpreter".into(),
            size: "small".into(),
            lifetime: lifetime("1h"),
            keep_paused_for: None,
            idle_timeout: None,
            region: None,
            network: None,
            output_store: None,
        },
        max_lifetime: Lifetime::Unlimited,
        create_window: seconds(120),
        deadline_horizon: seconds(240),
        router_domain: "example.com".parse().ok(),
    };
    EffectiveSettings {
        general,
        isolation: Some(Isolation::NotNeeded),
        rules: Default::default(),
        provenance: Default::default(),
    }
}

/// The rules of policies with these specs, named `p0`, `p1` and so on.
pub fn rules(specs: &[Value]) -> Rules {
    let named = |(index, spec): (usize, &Value)| (format!("p{index}"), serde_json::from_value(spec.clone()).ok());
    Rules::new(specs.iter().enumerate().map(named).collect(), false)
}

/// An object in the namespace `team`, as it is just after it was applied.
pub fn object<K: Kind>(name: &str, spec: Value) -> Object<K> {
    let metadata = json!({"namespace": "team", "name": name, "uid": format!("uid-{name}"), "generation": 1});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

impl<K: Kind> Object<K> {
    pub fn set_metadata(&mut self, metadata: &FinalizerAndIntent) {
        self.intent.clone_from(&metadata.intent);
        self.meta.finalizers = metadata.finalizer.then(|| vec![FINALIZER.to_owned()]);
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        if key == INTENT_ANNOTATION {
            self.intent = Some(value.into());
        } else {
            self.meta.annotations.get_or_insert_default().insert(key.into(), value.into());
        }
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut K::Spec)) {
        change(self.spec.as_mut().unwrap());
        self.meta.generation = Some(self.generation() + 1);
    }

    /// Edits one field of the spec, by its name in a manifest.
    pub fn set(&mut self, field: &str, value: Value)
    where
        K::Spec: serde::Serialize,
    {
        self.edit(|spec| {
            let mut fields = json!(spec);
            fields[field] = value;
            *spec = serde_json::from_value(fields).unwrap();
        });
    }

    pub fn delete(&mut self) {
        if !self.is_deleting() {
            self.meta.deletion_timestamp = Some(at(0).into());
            self.meta.generation = Some(self.generation() + 1);
        }
    }

    /// As a backup tool brings it back: with a new UID, and no status.
    pub fn restore(&mut self) {
        self.meta.uid = Some(format!("{}-restored", self.uid()));
        self.status = K::Status::default();
    }

    /// Follows plans until one has an action or changes nothing. Gives them in words, and the last in full.
    pub fn follow_all<A: Debug>(
        &mut self,
        now: Timestamp,
        plan: impl Fn(&Self) -> KindPlan<K, A>,
    ) -> (String, KindPlan<K, A>) {
        let mut all = Vec::new();
        loop {
            let next = plan(self);
            let words = self.follow(&next, now);
            let is_last = next.attempt.is_some() || self.is_released() || words == "rest" || words.starts_with("until");
            all.push(words);
            assert!(all.len() < 10, "the plans go round in circles: {all:?}");
            if is_last {
                return (all.join(", "), next);
            }
        }
    }

    /// Writes a plan's status, finalizer and intent, and says in a few words what the plan does.
    pub fn follow<A: Debug>(&mut self, plan: &KindPlan<K, A>, now: Timestamp) -> String {
        #[cfg(test)]
        {
            plan.verdict.iter().for_each(|verdict| crate::transcript::record(Some(verdict.state), &verdict.cause));
            plan.note.iter().for_each(|note| crate::transcript::record(None, note));
        }
        let mut words = Vec::new();
        if let Some(verdict) = &plan.verdict {
            let status = verdict.render(&self.status, self.generation(), now);
            if status != self.status {
                words.push(format!("{}/{:?}/{}", status.phase().unwrap_or("-"), verdict.state, verdict.cause.reason));
            }
            self.status = status;
        }
        if let Some(metadata) = plan.metadata.as_ref().filter(|metadata| **metadata != self.finalizer_and_intent()) {
            words.push(if metadata.finalizer { "hold" } else { "release" }.to_owned());
            self.set_metadata(metadata);
        }
        let action = plan.attempt.as_ref().map(|attempt| format!("{:?}", attempt.action));
        words.extend(action.map(|action| action.chars().take_while(char::is_ascii_alphabetic).collect()));
        if let (true, Some(time)) = (words.is_empty(), plan.wake_at) {
            words.push(format!("until {}", time.duration_since(at(0)).as_secs()));
        }
        if words.is_empty() { "rest".to_owned() } else { words.join(" ") }
    }
}
