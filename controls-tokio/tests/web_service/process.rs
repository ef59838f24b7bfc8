//! Builds, starts and signals the example.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::http;

/// Only a test that is about to fail waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Cargo does not build examples for `--test NAME`, so one found on disk could be stale.
static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Command::new(env!("CARGO"))
        .args(["build", "-p", "controls-tokio", "--example", "web_service"])
        .args(["--quiet", "--message-format=json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(build.status.success(), "the example does not build");
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .unwrap()
});

/// The example on free ports, with its database in `folder`.
pub(crate) fn command(folder: &Path) -> Command {
    let mut command = Command::new(&*EXECUTABLE);
    command
        .env_clear()
        .current_dir(folder)
        .env("API_ADDRESS", "127.0.0.1:0")
        .env("PROBE_ADDRESS", "127.0.0.1:0");
    command
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct WebService {
    pub(crate) api: SocketAddr,
    pub(crate) probes: SocketAddr,
    process: KillOnDrop,
    folder: TempDir,
}

impl WebService {
    /// Returns as soon as the ports are known, which may be before it is ready.
    pub(crate) fn launch(drain_delay: Duration) -> Self {
        let folder = TempDir::new().unwrap();
        let child = command(folder.path())
            .env("CONTROLS_DRAIN_DELAY", format!("{drain_delay:?}"))
            .env("CONTROLS_SHUTDOWN_TIMEOUT", format!("{PATIENCE:?}"))
            .stdout(Stdio::piped())
            .spawn();
        let mut process = KillOnDrop(child.unwrap());
        let mut urls = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        let [api, probes] = [(); 2].map(|()| {
            let url = urls.next().expect("it exited at startup").unwrap();
            url.split('/').nth(2).unwrap().parse().unwrap()
        });
        Self {
            api,
            probes,
            process,
            folder,
        }
    }

    pub(crate) fn ready(drain_delay: Duration) -> Self {
        let service = Self::launch(drain_delay);
        wait_until("it is ready", || service.probe("/readyz") == 200);
        service
    }

    pub(crate) fn probe(&self, path: &str) -> u16 {
        http::get(self.probes, path).unwrap().0
    }

    pub(crate) fn terminate(&self) {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        let child = &mut self.process.0;
        wait_until("it exits", || child.try_wait().unwrap().is_some());
        child.wait().unwrap().code()
    }

    pub(crate) fn stored_notes(&self) -> BTreeSet<String> {
        let db = rusqlite::Connection::open(self.folder.path().join("notes.sqlite")).unwrap();
        let mut query = db.prepare("SELECT text FROM notes").unwrap();
        let texts = query.query_map([], |row| row.get(0)).unwrap();
        texts.map(Result::unwrap).collect()
    }
}
