//! `Program`, with real processes.

mod ends;
mod outliving;
mod output;
mod readiness;

use std::process::Command;
use std::time::{Duration, Instant};

use controls_core::{Child, Runtime, Supervisor};
use controls_host::Program;

use crate::support::{Executor, PATIENCE};

fn shell(script: impl Into<String>) -> Program {
    let script = script.into();
    Program::new(move || {
        let mut command = Command::new("sh");
        command.args(["-c", &script]);
        command
    })
}

/// Gives `test` a started supervisor on each executor.
fn on_each_executor(test: impl AsyncFn(&Supervisor, &Runtime)) {
    for executor in Executor::ALL {
        println!("on {executor:?}");
        executor.block_on(async |runtime| {
            let pool = Supervisor::new(runtime.clone());
            pool.start().unwrap();
            test(&pool, &runtime).await;
            pool.stop(PATIENCE).await;
        });
    }
}

/// Attaches it as "p", waits until it is ready, and returns its process id.
async fn start(pool: &Supervisor, program: impl controls_core::Component) -> u32 {
    pool.attach(Child::of("p", program)).unwrap();
    pool.unit_ready("p").await.unwrap();
    let detail = pool.child("p").unwrap().detail.unwrap();
    detail.strip_prefix("pid ").unwrap().parse().unwrap()
}

/// The processes of a group that have not ended.
fn members(group: u32) -> usize {
    let is_member = |stat: &String| {
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        fields[0] != "Z" && fields[2] == group.to_string()
    };
    let all = std::fs::read_dir("/proc").unwrap();
    all.filter_map(|entry| std::fs::read_to_string(entry.ok()?.path().join("stat")).ok())
        .filter(is_member)
        .count()
}

#[track_caller]
fn assert_soon_gone(group: u32) {
    let began = Instant::now();
    while members(group) > 0 {
        assert!(
            began.elapsed() < PATIENCE,
            "the group {group} is still there"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
