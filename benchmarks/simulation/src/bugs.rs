//! How often each tool finds each bug of the corpus, and how often it fails the mended program.
//!
//! Paused tokio and turmoil get a loop that stops the program at each millisecond of the window.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use controls_testkit::Search;

use crate::corpus::{App, PROGRAMS, Version, WINDOW};
use crate::paused_tokio;

type Build = fn(&App);

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

fn search_fails(build: Build, version: Version) -> bool {
    let found = Search::new().on_tokio().find(|sim| {
        let app = App::start(build, version);
        let outcome = sim.stop_anywhere(WINDOW, &app.controller);
        sim.block_on(app.check(&outcome));
    });
    found
        .inspect_err(|finding| {
            if version == Version::Mended {
                eprintln!("{finding}")
            }
        })
        .is_err()
}

async fn stop_after(delay: Duration, build: Build, version: Version) {
    let app = App::start(build, version);
    tokio::time::sleep(delay).await;
    app.controller.stop();
    app.check(&app.controller.wait().await).await;
}

/// Any panic counts, so a panic that tokio swallows is not held against these loops.
fn fails_at_some_time(run: impl Fn(Duration)) -> bool {
    HAS_PANICKED.set(false);
    (0..=WINDOW.as_millis() as u64).any(|delay| {
        _ = panic::catch_unwind(AssertUnwindSafe(|| run(Duration::from_millis(delay))));
        HAS_PANICKED.get()
    })
}

fn paused_fails(build: Build, version: Version) -> bool {
    fails_at_some_time(|delay| paused_tokio().block_on(stop_after(delay, build, version)))
}

fn turmoil_fails(build: Build, version: Version) -> bool {
    fails_at_some_time(|delay| {
        let mut builder = turmoil::Builder::new();
        let mut network = builder.enable_tokio_io().enable_random_order().build();
        network.client("app", async move {
            stop_after(delay, build, version).await;
            Ok(())
        });
        network.run().unwrap();
    })
}

pub(crate) fn report(searches: usize) {
    panic::set_hook(Box::new(|_| HAS_PANICKED.set(true)));
    println!("Of {searches} searches, how many failed the bug / its mend\n");
    println!("| bug | search | paused tokio | turmoil |\n|---|--:|--:|--:|");
    for (name, build) in PROGRAMS {
        let cells = [search_fails, paused_fails, turmoil_fails].map(|fails| {
            let count = |version| (0..searches).filter(|_| fails(build, version)).count();
            format!("{} / {}", count(Version::Buggy), count(Version::Mended))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}
