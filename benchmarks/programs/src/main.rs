//! Has `Program` and supervisord each run many copies of `sleep`, and watches them through `/proc`.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs};

use controls_tokio::{BoxError, Child, Controller, Program, RestartPolicy, Service, Supervisor};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

const PROGRAMS: usize = 500;
const ROUNDS: usize = 3;
const KILLS: usize = 5;
const IDLE: Duration = Duration::from_secs(5);
const ROWS: [&str; 5] = [
    "Start, ms",
    "Stop, ms",
    "From a kill to the next start, ms",
    "Resident memory, MB",
    "Idle processor time, ms a second",
];

fn main() -> Result<(), BoxError> {
    if env::args().nth(1).as_deref() == Some("supervise") {
        return supervise();
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(8192),
            maximum,
        },
    )?;
    let folder = tempfile::tempdir()?;
    let config = format!(
        "[supervisord]\nnodaemon=true\nlogfile=/dev/null\nlogfile_maxbytes=0\nloglevel=warn\n\
         [program:p]\ncommand=sleep 1000\nnumprocs={PROGRAMS}\nprocess_name=%(process_num)d\n\
         startsecs=0\nautorestart=true\nstdout_logfile=NONE\nstderr_logfile=NONE\n"
    );
    fs::write(folder.path().join("config"), config)?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(measure(Command::new(env::current_exe()?).arg("supervise"))?);
        theirs.push(measure(
            Command::new("supervisord")
                .args(["-c", "config"])
                .current_dir(&folder),
        )?);
    }
    println!("| {PROGRAMS} programs | `Program` | supervisord |\n|---|--:|--:|");
    for (row, name) in ROWS.iter().enumerate() {
        let [ours, theirs] =
            [&ours, &theirs].map(|rounds| median(rounds.iter().map(|round| round[row]).collect()));
        println!("| {name} | {ours:.2} | {theirs:.2} |");
    }
    Ok(())
}

#[tokio::main]
async fn supervise() -> Result<(), BoxError> {
    let (app, pool) = (
        Controller::new(controls_tokio::runtime()),
        Supervisor::new(controls_tokio::runtime()),
    );
    // supervisord has no delay before a first restart either.
    let policy = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::from_secs(30));
    for n in 0..PROGRAMS {
        let program = Program::new(|| {
            let mut command = Command::new("sleep");
            command.arg("1000");
            command
        });
        pool.attach(Child::of(n.to_string(), program).restart(policy.clone()))?;
    }
    app.register(Service::of("programs", pool))?;
    assert!(controls_tokio::run(app).await.is_clean());
    Ok(())
}

/// A figure for each of [`ROWS`].
fn measure(command: &mut Command) -> Result<[f64; 5], BoxError> {
    let began = Instant::now();
    let mut supervisor = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let id = supervisor.id();
    let mut running = wait_for_all(id, &HashSet::new(), Duration::from_millis(10));
    let start = millis_since(began);

    sleep(Duration::from_secs(2));
    let before = processor_nanos(id);
    sleep(IDLE);
    let idle = (processor_nanos(id) - before) / 1e6 / IDLE.as_secs_f64();
    let status = fs::read_to_string(format!("/proc/{id}/status"))?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .ok_or("no VmRSS")?;
    let resident = resident.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0;

    let mut restarts = Vec::new();
    for victim in Vec::from_iter(running.iter().copied().take(KILLS)) {
        let began = Instant::now();
        kill_process(pid(victim), Signal::KILL)?;
        running = wait_for_all(id, &running, Duration::from_micros(500));
        restarts.push(millis_since(began));
        sleep(Duration::from_millis(330));
    }

    let began = Instant::now();
    kill_process(pid(id), Signal::TERM)?;
    assert!(supervisor.wait()?.success());
    Ok([start, millis_since(began), median(restarts), resident, idle])
}

/// Waits until the supervisor has all its programs, one of them at least new, and each is loaded.
fn wait_for_all(supervisor: u32, known: &HashSet<u32>, pause: Duration) -> HashSet<u32> {
    let is_loaded = |id: &u32| {
        fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name == "sleep\n")
    };
    loop {
        let lists: Vec<_> = of_each_thread(supervisor, "children").collect();
        let children: HashSet<u32> = lists
            .iter()
            .flat_map(|list| list.split_whitespace().flat_map(str::parse))
            .collect();
        if children.len() == PROGRAMS
            && children != *known
            && children.difference(known).all(is_loaded)
        {
            return children;
        }
        sleep(pause);
    }
}

fn processor_nanos(id: u32) -> f64 {
    of_each_thread(id, "schedstat")
        .filter_map(|line| line.split(' ').next()?.parse::<f64>().ok())
        .sum()
}

fn of_each_thread(id: u32, file: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{id}/task")).expect("the supervisor runs");
    threads.filter_map(move |thread| fs::read_to_string(thread.ok()?.path().join(file)).ok())
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed()).expect("it is positive")
}

fn millis_since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1e3
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
