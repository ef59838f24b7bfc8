//! Metrics as the Prometheus exporter prints them, in virtual time.
#![cfg(feature = "metrics")]

mod labels;
mod values;

use std::time::Duration;

use controls_core::{Context, RunResult};
use controls_testkit::Sim;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

const SECOND: Duration = Duration::from_secs(1);

struct Exporter(PrometheusHandle);

impl Exporter {
    /// The value of a series such as `units{role="child"}`, which has no prefix here.
    fn value(&self, series: &str) -> Option<f64> {
        let prefix = format!("controls_{series} ");
        let text = self.0.render();
        text.lines()
            .find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    }

    #[track_caller]
    fn assert_shows(&self, series: &str, value: f64) {
        let text = self.0.render();
        assert_eq!(self.value(series), Some(value), "{series} in\n{text}");
    }
}

fn with_exporter(test: impl FnOnce(&Sim, &Exporter)) {
    let builder = PrometheusBuilder::new().set_buckets(&[0.1, 1.0, 10.0]);
    let recorder = builder.unwrap().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        test(&Sim::new(1), &Exporter(recorder.handle()));
    });
}

async fn idle(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}

async fn fail(_: Context) -> RunResult {
    Err("no".into())
}
