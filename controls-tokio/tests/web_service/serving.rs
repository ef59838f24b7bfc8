use std::time::Duration;

use tempfile::TempDir;

use crate::http;
use crate::process::{WebService, command, wait_until};

#[test]
fn workers_count_a_notes_words_and_appear_on_the_status_page() {
    let service = WebService::ready(Duration::ZERO);
    http::add_note(service.api, "three short words").unwrap();
    wait_until("the words are counted", || {
        let (_, note) = http::get(service.api, "/notes/1").unwrap();
        note.contains(r#""words":3"#)
    });
    let (status, page) = http::get(service.probes, "/statusz").unwrap();
    assert_eq!(status, 200);
    assert!(page.contains("worker-3"), "{page}");
}

#[test]
fn a_bad_setting_or_database_ends_the_process_and_is_named() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("prose"), "no database ".repeat(50)).unwrap();
    for (name, value, cause) in [
        ("CONTROLS_DRAIN_DELAY", "5", "`drain_delay`"),
        ("API_ADDRESS", "8080", "API_ADDRESS"),
        ("DATABASE", "", "DATABASE is empty"),
        ("DATABASE", "prose", "not a database"),
    ] {
        let output = command(folder.path()).env(name, value).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}
