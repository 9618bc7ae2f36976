//! Why an object is where it is.

use lizard_crds::{
    Condition,
    names::condition::{FINISHED, PAUSED},
};

use super::model::Why;
use crate::objects::Reported;

pub fn why(object: &impl Reported) -> Option<Why> {
    if !object.is_observed() {
        return Some(Why {
            reason: "NotSeen".to_owned(),
            message: "The operator has yet to see it, or its last edit".to_owned(),
            remedy: Some("If it lasts, check that the operator runs and watches this namespace.".to_owned()),
        });
    }
    let condition: &Condition =
        object.blocking_condition().or(object.current_condition(PAUSED)).or(object.current_condition(FINISHED))?;
    Some(Why { reason: condition.reason.clone(), message: condition.message.clone(), remedy: object.remedy(condition) })
}
