//! A seeded simulation of the operator, against models of Lizard, its guests and the API server.
//!
//! The controllers, the pass, admission, the caches, the topics, the quotas, and each account's circuit breaker and
//! inventory are the real ones. Only what does I/O is modelled: the store, the actors, the periodic list and the timers.
//!
//! Each run is a storm, a calm and a teardown. In the storm users apply, edit, pause, restart, delete, copy and restore
//! objects, while replicas crash, freeze, lead at the same time and read stale caches, steps exit, and Lizard lags, fails
//! and loses replies. `promises` watches every side effect, and inspects the world after the calm and after the teardown.
//!
//! `./dev simulate --runs 100000` runs more seeds, `--from N` continues such a run, and `./dev simulate --seed N` prints
//! the story of one.
//!
//! Each module imports only those below it here:
//!
//! | Module | Holds |
//! |---|---|
//! | `runs`, `mutants` | The tests, and the broken planners that they have to catch |
//! | `users`, `deployment` | What people do, and what keeps a replica running |
//! | `replica`, `gateway` | One operator process, and one gateway |
//! | `lizard`, `api_server` | How the two behave |
//! | `promises` | What must never happen |
//! | `world`, `state` | The truth, which only the models and the promises see |
//! | `executor`, `scenario`, `weather` | Time, and what a seed decides |

#![cfg(test)]

mod api_server;
mod deployment;
mod executor;
mod gateway;
mod lizard;
mod mutants;
mod promises;
mod replica;
mod runs;
mod scenario;
mod state;
mod users;
mod weather;
mod world;
