//! Every decision about a batch. Nothing here does I/O, reads a clock or draws a random number.

mod deletion;
mod finished;
mod report;
mod running;
mod start;
mod writes;

use super::{Observed, Plan};
use crate::kinds::common::PlanExt;

pub fn plan(observed: &Observed) -> Plan {
    let object = observed.object;
    let plan = match (&object.spec, &observed.record) {
        _ if object.is_deleting() => deletion::plan(observed),
        (Err(cause), _) | (_, Err(cause)) => Plan::stall(object, cause.clone()),
        (Ok(spec), Ok(None)) => start::plan(observed, spec),
        (Ok(spec), Ok(Some(record))) if record.checkpoint.completion_time.is_some() => {
            finished::plan(observed, spec, record)
        }
        (Ok(spec), Ok(Some(record))) => running::plan(observed, spec, record),
    };
    plan.until(observed.memory.patience_ends())
}
