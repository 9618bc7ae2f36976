//! What `HistoryStore` keeps. The history outlives replicas, as the Lease that holds it does.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lizard_controllers::ownership::provenance::{Forks, History, LeaderTerm, OtherCluster, Provenance, Survey};

#[derive(Default)]
pub struct HistoryModel {
    pub history: Arc<History>,
    term: Option<LeaderTerm>,
    /// By the account's name.
    surveys: BTreeMap<String, Survey>,
}

impl HistoryModel {
    pub fn begin_term(&mut self, random: u64, now: Timestamp) {
        self.term = Some(self.history.next_term(random, now));
    }

    pub fn provenance(&self, account: &str) -> Provenance {
        let survey = self.surveys.get(account).cloned().unwrap_or_default();
        Provenance { term: self.term.clone(), history: self.history.clone(), survey }
    }

    pub fn record(&mut self, nonce: &str, now: Timestamp) {
        Arc::make_mut(&mut self.history).record(nonce, self.term.as_ref().unwrap(), now);
    }

    pub fn forks(&mut self) -> &mut Forks {
        &mut Arc::make_mut(&mut self.history).forks
    }

    pub fn set_survey(&mut self, account: &str, survey: Survey) {
        if let Survey::Found(other @ OtherCluster { proved_until: Some(_), .. }) = &survey {
            Arc::make_mut(&mut self.history).note(other.clone());
        }
        self.surveys.insert(account.to_owned(), survey);
    }
}
