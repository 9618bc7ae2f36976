//! The operator's Prometheus metrics. Labels come from closed sets, namespaces and `--cost-labels`, never from an
//! object's name.

mod registry;
mod retention;
mod scrape;

pub use self::{registry::Metrics, scrape::Scraper};
