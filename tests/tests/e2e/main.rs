//! The operator, from the outside: a real API server on one side, and the emulator on the other.
//!
//! All end-to-end tests are in this one binary, so that they share one cluster. `./dev test NAME` runs some of them.

mod accounts;
mod chaos;
mod chart;
mod chart_cleanup;
mod chart_revisions;
mod chart_values;
mod cluster_refusals;
mod conditions;
mod connecting;
mod cost;
mod demo;
mod endings;
mod env;
mod examples;
mod existing_volumes;
mod external_clients;
mod faults;
mod gateway;
mod gitops;
mod jobs;
mod lifetime;
mod manual;
mod monitoring;
mod network;
mod observability;
mod ordering;
mod pause;
mod plugin;
mod pods;
mod policies;
mod port;
mod project_environments;
mod refusals;
mod replacement;
mod sandbox;
mod schema;
mod servers;
mod snapshot;
mod speed;
mod startup;
mod support;
mod upgrades;
mod versions;
mod volume;
