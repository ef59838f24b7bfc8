use controls_core::{Outcome, Service};
use controls_host::run;

use super::*;
use crate::support::{controller, scenario};

/// Says by how many kilobytes the process's peak memory grew while the script ran.
async fn batch(runtime: Runtime, script: &str) -> Outcome {
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM"))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let (program, before) = (Service::of("p", shell(script)).stop_when_done(), peak());
    let outcome = run(controller(&runtime, PATIENCE, [program])).await;
    println!("grew {}", peak() - before);
    outcome
}

#[test]
fn each_line_is_logged_as_text_with_its_unit() {
    let main = async |runtime| {
        tracing_subscriber::fmt().without_time().init();
        batch(runtime, r"seq 5000; printf 'caf\351\r\n\033[2J\rx' >&2").await
    };
    scenario(main, |launch| {
        let ended = launch.start().end();
        ended.assert(0, &[]);
        let logged = |stream: &str| -> Vec<String> {
            let fields = format!(" unit=\"p\" stream=\"{stream}\"");
            let lines = ended
                .stdout
                .iter()
                .filter_map(|line| line.strip_suffix(&fields));
            lines
                .map(|line| line.split_once("controls::program: ").unwrap().1.into())
                .collect()
        };
        assert!(
            logged("stdout")
                .into_iter()
                .eq((1..=5000).map(|n| n.to_string()))
        );
        assert_eq!(logged("stderr"), ["caf\u{fffd}", r"\u{1b}[2J\rx"]);
    });
}

#[test]
fn a_flood_and_a_line_without_end_neither_block_it_nor_grow_memory_beside_a_blocked_subscriber() {
    let main = async |runtime| {
        // Nobody reads the process's standard error.
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .init();
        batch(
            runtime,
            "yes | head -c 1000000; head -c 40000000 /dev/zero | tr '\\0' x",
        )
        .await
    };
    scenario(main, |launch| {
        let grown: u64 = launch.start().expect("grew ").parse().unwrap();
        assert!(grown < 20_000, "{grown} kB");
    });
}
