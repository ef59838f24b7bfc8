//! The status page in headless Chromium.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use controls_tokio::{Child, Controller, Probes, RestartPolicy, Service, Supervisor};
use tokio::net::TcpListener;

use crate::support::{failing, idle};

/// Shows the page of `app`, nested under a prefix, for five seconds of the browser's virtual time.
/// It returns the document as it then stands, and leaves a picture in `target/tmp/NAME.png`.
async fn browse(name: &str, app: &Controller, query: &str, flags: &[&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "http://{}/ops/statusz{query}",
        listener.local_addr().unwrap()
    );
    let router = Router::new().nest_service("/ops", Probes::new(app).show_errors());
    tokio::spawn(axum::serve(listener, router).into_future());

    let profile = tempfile::tempdir().unwrap();
    let picture = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut chromium = Command::new("chromium");
    chromium
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
        ])
        .args([
            "--enable-logging=stderr",
            "--virtual-time-budget=5000",
            "--timeout=60000",
        ])
        .args(["--dump-dom", "--hide-scrollbars", "--window-size=1100,900"])
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("--screenshot={}.png", picture.display()))
        .args(flags)
        .arg(url);
    // Chromium refuses to start its sandbox as root.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = tokio::task::spawn_blocking(move || chromium.output()).await;
    let output = output.unwrap().expect("chromium is on the PATH");
    let log = String::from_utf8_lossy(&output.stderr);
    // A breach of the page's policy and a script's error are both logged to the console.
    assert!(
        output.status.success() && !log.contains(":CONSOLE"),
        "{log}"
    );
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn the_page_refreshes_itself_and_markup_in_names_stays_text() {
    let app = Controller::new(controls_tokio::runtime());
    let pool = Supervisor::new(controls_tokio::runtime());
    pool.attach(failing("<u>name</u>", "</td><u>error</u>"))
        .unwrap();
    let asked = AtomicUsize::new(0);
    let counting =
        move || Err(format!("asked {} times", asked.fetch_add(1, Ordering::Relaxed) + 1).into());
    app.register(Service::of("pool", pool)).unwrap();
    app.register(Service::new("db", idle).readiness(counting))
        .unwrap();
    app.start().unwrap();
    app.ready().await.unwrap();

    let dark = "--blink-settings=preferredColorScheme=0";
    let document = browse("status-dark", &app, "?q=%3Cu%3E", &[dark]).await;
    assert!(
        document.contains("asked ") && !document.contains("asked 1 times"),
        "{document}"
    );
    assert!(document.contains("&lt;u&gt;name") && document.contains("&lt;u&gt;error"));
    assert!(!document.contains("<u>name") && !document.contains("<u>error"));
    assert!(document.contains("role=\"alert\" hidden"));
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn a_browser_shows_the_trouble_among_100_000_children() {
    let app = Controller::new(controls_tokio::runtime());
    let tenants = Supervisor::new(controls_tokio::runtime());
    for n in 0..100_000 {
        tenants
            .attach(Child::new(format!("tenant-{n}"), idle))
            .unwrap();
    }
    let slow = RestartPolicy::on_failure()
        .backoff(Duration::from_millis(1), Duration::from_secs(90))
        .multiplier(1e5);
    tenants
        .attach(failing("acme", "connection refused").restart(slow))
        .unwrap();
    tenants
        .attach(failing("globex", "the API key was revoked"))
        .unwrap();
    app.register(Service::setup("migrate", |_| async { Ok(()) }))
        .unwrap();
    app.register(Service::new("api", |cx| {
        cx.set_detail("listening on port 8080");
        idle(cx)
    }))
    .unwrap();
    app.register(Service::of("tenants", tenants.clone()))
        .unwrap();
    app.register_check(tenants.health_check("tenant-workers"))
        .unwrap();
    app.start().unwrap();
    while !tenants.child("acme").unwrap().in_trouble || !tenants.child("globex").unwrap().in_trouble
    {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    let document = browse("status-page", &app, "", &[]).await;
    assert!(document.contains("<title>2 in trouble"), "{document}");
    assert!(document.find(">globex<").unwrap() < document.find(">tenant-0<").unwrap());
    assert!(document.matches("<tr>").count() < 30);
}
