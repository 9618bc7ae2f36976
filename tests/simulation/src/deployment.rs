//! Keeps a replica running, as a Deployment does.

use std::{cell::RefCell, rc::Rc};

use crate::{replica::Replica, world::Sim};

#[derive(Clone)]
pub struct Deployment {
    pub sim: Sim,
    replicas: Rc<RefCell<Vec<Replica>>>,
}

impl Deployment {
    /// It has no replica yet.
    pub fn new(sim: &Sim) -> Self {
        Self { sim: sim.clone(), replicas: Rc::default() }
    }

    /// Those that have not crashed.
    pub fn replicas(&self) -> Vec<Replica> {
        self.replicas.borrow_mut().retain(|replica| !replica.process.crashed.is_set());
        self.replicas.borrow().clone()
    }

    /// It leads at once, whether or not another does.
    pub fn start_replica(&self) {
        let replica = Replica::start(&self.sim);
        let (deployment, crashed) = (self.clone(), replica.process.crashed.clone());
        self.replicas.borrow_mut().push(replica);
        self.sim.spawn(async move {
            crashed.wait().await;
            deployment.sim.sleep_up_to(20_000).await;
            if deployment.replicas().is_empty() {
                deployment.start_replica();
            }
        });
    }

    /// Crashes all replicas but the oldest `count`. If none is left, another comes after a while.
    pub fn keep(&self, count: usize) {
        for replica in self.replicas().iter().skip(count) {
            self.sim.crash(&replica.process);
        }
    }
}
