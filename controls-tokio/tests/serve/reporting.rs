use controls_testkit::Sim;
use controls_tokio::Sockets;
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::clients::{Client, Protocol, raw};
use crate::support::{App, SECOND};

#[test]
fn the_metrics_follow_the_connections_through_a_stop() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let (page, _installed) = (
        recorder.handle(),
        metrics::set_default_local_recorder(&recorder),
    );
    let assert_shown = |name: &str, state: &str, value: usize| {
        let state = if state.is_empty() {
            String::new()
        } else {
            format!(r#",state="{state}""#)
        };
        let line = format!("controls_{name}{{service=\"api\",role=\"service\"{state}}} {value}\n");
        assert!(page.render().contains(&line), "{line}{}", page.render());
    };
    let sim = Sim::on_tokio(1);
    let app = sim.block_on(App::http::<Sockets>(8 * SECOND));
    let _clients = sim.block_on(async {
        let mut held = Client::connect(app.address, Protocol::Http1).await;
        (
            held.send("/held").await,
            held,
            raw(app.address, "").await,
            raw(app.address, "\0\r\n\r\n").await,
        )
    });
    sim.advance(SECOND);
    assert_shown("connections", "serving", 2);
    assert_shown("connections_accepted_total", "", 3);
    assert_shown("connection_errors_total", "", 1);
    assert_shown("accept_errors_total", "", 0);

    app.controller.stop();
    sim.advance(SECOND);
    assert_shown("connections", "serving", 0);
    assert_shown("connections", "stopping", 1);

    sim.block_on(app.controller.wait());
    assert_shown("connections", "stopping", 0);
    assert_shown("connections_cut_total", "", 1);
}
