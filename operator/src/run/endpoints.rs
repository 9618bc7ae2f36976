//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use lizard_daemon::health::Health;

use crate::{context::Context, metrics::Metrics};

#[derive(Clone, Default)]
pub struct Endpoints {
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    /// Set once this replica leads.
    pub context: Arc<OnceLock<Arc<Context>>>,
}

impl Endpoints {
    pub fn router(self) -> Router {
        Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(async |State(it): State<Self>| answer(it.health.liveness())))
            .route("/readyz", get(async |State(it): State<Self>| answer(it.health.readiness())))
            .with_state(self)
    }
}

async fn metrics(State(endpoints): State<Endpoints>) -> impl IntoResponse {
    let text = endpoints.metrics.render(endpoints.context.get().map(Arc::as_ref));
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
}

fn answer(health: Result<(), String>) -> (StatusCode, String) {
    match health {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}
