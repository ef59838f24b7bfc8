//! With default settings, a search finds each bug of the corpus and passes each mend.

use controls_testkit::{Coverage, Finding};

use crate::corpus::{App, PROGRAMS, Version, WINDOW};
use crate::on_tokio;

fn search(build: fn(&App), version: Version) -> Result<Coverage, Finding> {
    on_tokio().find(|sim| {
        let app = App::start(build, version);
        let outcome = sim.stop_anywhere(WINDOW, &app.controller);
        sim.block_on(app.check(&outcome));
    })
}

#[test]
fn every_bug_is_found_and_drawn() {
    let mut unusual_orders = 0;
    for (name, build) in PROGRAMS {
        let finding = search(build, Version::Buggy).expect_err(name);
        let report = finding.to_string();
        assert!(report.contains("shutdown"), "{name}: {report}");
        assert!(
            report.contains("still alive at the stop"),
            "{name}: {report}"
        );
        unusual_orders += usize::from(finding.departures() > Some(0));
    }
    assert!(unusual_orders >= 3, "{unusual_orders}");
}

#[test]
fn no_mend_fails() {
    for (name, build) in PROGRAMS {
        if let Err(finding) = search(build, Version::Mended) {
            panic!("{name}: {finding}");
        }
    }
}
