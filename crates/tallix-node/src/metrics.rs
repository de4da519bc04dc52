//! Prometheus metrics. Their labels are fixed words and members' names, and never a client's text.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tonic::{Code, Status};

use crate::node::Node;

type Labelled<M> = Family<[(&'static str, String); 1], M>;

pub(crate) struct Metrics {
    registry: Registry,
    jobs: Labelled<Counter>,
    job_seconds: Histogram,
    pub sent_bytes: Counter,
    peer_up: Labelled<Gauge>,
    unfinished_jobs: Gauge,
    reserved_bytes: Gauge,
    stored_bytes: Gauge,
    damaged_values: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("tallix");
        Self {
            jobs: add(
                &mut registry,
                "jobs",
                "Jobs that have ended, by outcome",
                Family::default(),
            ),
            job_seconds: add(
                &mut registry,
                "job_seconds",
                "How long jobs took",
                Histogram::new(exponential_buckets(0.01, 4.0, 10)),
            ),
            sent_bytes: add(
                &mut registry,
                "sent_bytes",
                "What finished jobs sent to other parties",
                Counter::default(),
            ),
            peer_up: add(
                &mut registry,
                "peer_up",
                "Whether the link to a party works",
                Family::default(),
            ),
            unfinished_jobs: add(
                &mut registry,
                "unfinished_jobs",
                "Jobs that wait or run",
                Gauge::default(),
            ),
            reserved_bytes: add(
                &mut registry,
                "reserved_bytes",
                "The memory that running jobs have reserved",
                Gauge::default(),
            ),
            stored_bytes: add(
                &mut registry,
                "stored_bytes",
                "The size of the stored values",
                Gauge::default(),
            ),
            damaged_values: add(
                &mut registry,
                "damaged_values",
                "Stored values whose header cannot be read",
                Gauge::default(),
            ),
            registry,
        }
    }

    pub fn job_ended(&self, seconds: f64, failure: Option<&Status>) {
        let outcome = match failure.map(Status::code) {
            None => "done",
            Some(Code::Aborted | Code::Cancelled | Code::Unknown) => "aborted",
            Some(Code::DataLoss | Code::Internal) => "failed",
            Some(_) => "refused",
        };
        self.jobs.get_or_create(&[("outcome", outcome.into())]).inc();
        self.job_seconds.observe(seconds);
    }

    pub fn set_peer(&self, name: &str, is_up: bool) {
        self.peer_up.get_or_create(&[("peer", name.into())]).set(is_up.into());
    }
}

fn text(node: &Node) -> String {
    let (metrics, values, mut text) = (&node.metrics, node.store.all(), String::new());
    metrics.unfinished_jobs.set(node.ledger.unfinished() as i64);
    metrics.reserved_bytes.set(node.admission.reserved_bytes() as i64);
    metrics
        .stored_bytes
        .set(values.iter().map(|held| held.bytes as i64).sum());
    metrics
        .damaged_values
        .set(values.iter().filter(|held| held.header.is_err()).count() as i64);
    prometheus_client::encoding::text::encode(&mut text, &metrics.registry).expect("a string takes any text");
    text
}

/// `/metrics`, and `/health` for probes that have no certificate.
pub(crate) fn routes(node: Arc<Node>) -> axum::Router {
    use axum::extract::State;
    use axum::http::{StatusCode, header};

    let metrics = async |State(node): State<Arc<Node>>| {
        (
            [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text(&node),
        )
    };
    let health = async |State(node): State<Arc<Node>>| {
        if node.ledger.draining.is_cancelled() {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::OK
        }
    };
    axum::Router::new()
        .route("/metrics", axum::routing::get(metrics))
        .route("/health", axum::routing::get(health))
        .with_state(node)
}
