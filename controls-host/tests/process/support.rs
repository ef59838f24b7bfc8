//! A test runs itself again as a child process, in which it plays the program under test.

use std::io::{BufRead, BufReader, Read};
use std::process::{self, Child, Command, Stdio, Termination};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, io, thread};

use controls_core::{Controller, Outcome, Runtime, Service};
pub(crate) use rustix::process::Signal;

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const SHORT: Duration = Duration::from_millis(100);
/// Long enough for a further signal to count as a second request.
pub(crate) const A_WHILE: Duration = Duration::from_millis(1200);
const ROLE: &str = "CONTROLS_TEST_EXECUTOR";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Executor {
    Tokio,
    TokioOneThread,
    Smol,
}

impl Executor {
    pub(crate) const ALL: [Self; 3] = [Self::Tokio, Self::TokioOneThread, Self::Smol];

    /// Like `#[tokio::main]`, this drops the runtime before it returns.
    pub(crate) fn block_on<T>(self, main: impl AsyncFnOnce(Runtime) -> T) -> T {
        let mut builder = match self {
            Self::Smol => return smol::block_on(main(controls_smol::runtime())),
            Self::Tokio => tokio::runtime::Builder::new_multi_thread(),
            Self::TokioOneThread => tokio::runtime::Builder::new_current_thread(),
        };
        let tokio = builder.worker_threads(2).enable_time().build().unwrap();
        tokio.block_on(main(controls_tokio::runtime_on(tokio.handle().clone())))
    }
}

/// In the test, calls `check` for each executor. In the process that `check` starts, is `main`.
pub(crate) fn scenario(main: impl AsyncFnOnce(Runtime) -> Outcome, check: impl Fn(Launch) + Sync) {
    if let Ok(role) = env::var(ROLE) {
        let executor = Executor::ALL[role.parse::<usize>().unwrap()];
        // The harness may have left a line unfinished.
        println!();
        let outcome = executor.block_on(main);
        let code = outcome.exit_code();
        _ = outcome.report();
        process::exit(code.into());
    }
    let test = thread::current().name().unwrap().to_owned();
    thread::scope(|scope| {
        for executor in Executor::ALL {
            let launch = Launch {
                executor,
                test: test.clone(),
                wrapper: &[],
                env: Vec::new(),
            };
            let named = thread::Builder::new().name(format!("{test} on {executor:?}"));
            named.spawn_scoped(scope, || check(launch)).unwrap();
        }
    });
}

#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) executor: Executor,
    test: String,
    wrapper: &'static [&'static str],
    env: Vec<(&'static str, String)>,
}

impl Launch {
    pub(crate) fn env(mut self, name: &'static str, value: &str) -> Self {
        self.env.push((name, value.into()));
        self
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn under(mut self, wrapper: &'static [&'static str]) -> Self {
        self.wrapper = wrapper;
        self
    }

    pub(crate) fn start(self) -> Program {
        let test_binary = env::current_exe().unwrap();
        let mut words = self.wrapper.to_vec();
        words.extend([test_binary.to_str().unwrap(), &self.test]);
        let mut child = Command::new(words[0])
            .args(&words[1..])
            .args(["--exact", "--nocapture"])
            .env(ROLE, (self.executor as usize).to_string())
            // Resolving a backtrace could outlast a short shutdown budget.
            .env_remove("RUST_BACKTRACE")
            .env_remove("NOTIFY_SOCKET")
            .env_remove("WATCHDOG_USEC")
            .env_remove("WATCHDOG_PID")
            .envs(self.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Program {
            pid: child.id(),
            child,
            lines,
            said: Vec::new(),
        }
    }
}

/// Its standard error is not read until it has ended, so writing much there blocks.
pub(crate) struct Program {
    pub(crate) pid: u32,
    child: Child,
    lines: Receiver<String>,
    said: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Ended {
    /// `None` if a signal killed it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<String>,
    pub(crate) stderr: String,
}

impl Program {
    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => self.said.push(line),
            Err(mpsc::RecvTimeoutError::Disconnected) => return false,
            Err(timeout) => panic!("{timeout}, after {:?}", self.said),
        }
        true
    }

    /// Waits until a line has begun with `prefix`, and gives the rest of it.
    pub(crate) fn expect(&mut self, prefix: &str) -> String {
        loop {
            if let Some(rest) = self.said.iter().find_map(|line| line.strip_prefix(prefix)) {
                return rest.into();
            }
            assert!(self.read_line(), "no {prefix:?} in {:?}", self.said);
        }
    }

    /// Lets one [`cue`] in the program return.
    pub(crate) fn give_cue(&mut self) {
        self.type_in("\n");
    }

    pub(crate) fn type_in(&mut self, text: &str) {
        io::Write::write_all(self.child.stdin.as_mut().unwrap(), text.as_bytes()).unwrap();
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let pid = rustix::process::Pid::from_raw(self.pid.try_into().unwrap()).unwrap();
        rustix::process::kill_process(pid, signal).unwrap();
    }

    pub(crate) fn signal_after(&mut self, prefix: &str, signal: Signal) {
        self.expect(prefix);
        self.signal(signal);
    }

    pub(crate) fn end(mut self) -> Ended {
        while self.read_line() {}
        // `wait` would close standard input, which is a cue.
        let _stdin = self.child.stdin.take();
        let code = self.child.wait().unwrap().code();
        let mut stderr = String::new();
        let pipe = self.child.stderr.as_mut().unwrap();
        pipe.read_to_string(&mut stderr).unwrap();
        Ended {
            code,
            stdout: std::mem::take(&mut self.said),
            stderr,
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn assert(&self, code: i32, on_stderr: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for text in on_stderr {
            assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        }
    }

    pub(crate) fn position(&self, line: &str) -> Option<usize> {
        self.stdout.iter().position(|said| said == line)
    }

    #[track_caller]
    pub(crate) fn assert_said_in_order(&self, lines: &[&str]) {
        let positions: Option<Vec<_>> = lines.iter().map(|line| self.position(line)).collect();
        assert!(positions.is_some_and(|at| at.is_sorted()), "{self:#?}");
    }
}

/// Waits for the test's [`Program::give_cue`].
pub(crate) async fn cue() {
    smol::unblock(|| io::stdin().read_line(&mut String::new()).unwrap()).await;
}

/// Says "NAME up" and, at its cancel, "NAME down".
pub(crate) fn polite(name: &str) -> Service {
    Service::new(name, |cx| async move {
        println!("{} up", cx.name());
        cx.cancelled().await;
        println!("{} down", cx.name());
        Ok(())
    })
}

/// Says "NAME up", and for each reload "NAME begins N" and, after a cue, "NAME ends N".
pub(crate) fn reloader(name: &str) -> Service {
    let mut reloads = controls_host::reloads().unwrap();
    Service::once(name, |cx| async move {
        println!("{} up", cx.name());
        let reloading = async {
            for number in 1..=u32::MAX {
                let _reload = reloads.recv().await;
                println!("{} begins {number}", cx.name());
                cue().await;
                println!("{} ends {number}", cx.name());
            }
        };
        cx.until_cancelled(reloading).await;
        Ok(())
    })
}

pub(crate) fn controller(
    runtime: &Runtime,
    shutdown_timeout: Duration,
    services: impl IntoIterator<Item = Service>,
) -> Controller {
    let builder = Controller::builder(runtime.clone());
    let app = builder.shutdown_timeout(shutdown_timeout).build();
    for service in services {
        app.register(service).unwrap();
    }
    app
}

pub(crate) fn block_for_ever() -> ! {
    loop {
        thread::park();
    }
}
