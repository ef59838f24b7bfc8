use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_testkit::builder::GenerationalBuilder;
use controls_testkit::{Controller, Generational, RestartPolicy, Service, Sim};
use futures::channel::oneshot;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// Hands out numbered connections, each of which takes a second to open and a second to close.
#[derive(Clone, Default)]
pub(crate) struct Server(Arc<Mutex<Books>>);

#[derive(Default)]
pub(crate) struct Books {
    pub(crate) opened: u32,
    pub(crate) closed: Vec<u32>,
    pub(crate) overlaps: u32,
    pub(crate) close_attempts_ms: Vec<u64>,
    pub(crate) closes_to_fail: u32,
}

impl Server {
    pub(crate) fn books(&self) -> std::sync::MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }

    pub(crate) fn builder(&self, sim: &Sim) -> GenerationalBuilder<u32> {
        let opening = (self.clone(), sim.runtime());
        let closing = opening.clone();
        let open = move || {
            let (server, runtime) = opening.clone();
            async move {
                runtime.sleep(SECOND).await;
                let mut books = server.books();
                books.overlaps += books.opened - books.closed.len() as u32;
                books.opened += 1;
                Ok(books.opened)
            }
        };
        Generational::builder(sim.runtime(), open, move |connection: Arc<u32>| {
            let (server, runtime) = closing.clone();
            async move {
                let now = runtime.now().as_nanos() / 1_000_000;
                server.books().close_attempts_ms.push(now);
                runtime.sleep(SECOND).await;
                let mut books = server.books();
                if books.closes_to_fail > 0 {
                    books.closes_to_fail -= 1;
                    return Err("busy".into());
                }
                books.closed.push(*connection);
                Ok(())
            }
        })
    }

    #[track_caller]
    pub(crate) fn assert_each_closed_once_in_turn(&self) {
        let books = self.books();
        assert_eq!(books.closed, Vec::from_iter(1..=books.opened));
        assert_eq!(books.overlaps, 0);
    }
}

pub(crate) fn idle(sim: &Sim) -> (Server, Generational<u32>) {
    let server = Server::default();
    let held = server.builder(sim).build();
    (server, held)
}

/// The first generation, one second in.
pub(crate) fn live(sim: &Sim) -> (Server, Generational<u32>) {
    let (server, held) = idle(sim);
    assert_eq!(sim.block_on(held.start(MINUTE)).unwrap(), 1);
    (server, held)
}

/// Calls `start` on a task of its own.
pub(crate) fn starting(
    sim: &Sim,
    held: &Generational<u32>,
) -> impl Future<Output = Result<u64, controls_testkit::GenerationalError>> + use<> {
    let (answer, answered) = oneshot::channel();
    let held = held.clone();
    sim.runtime()
        .spawn(async move { drop(answer.send(held.start(MINUTE).await)) });
    async { answered.await.unwrap() }
}

pub(crate) fn restarts() -> RestartPolicy {
    RestartPolicy::on_failure().backoff(SECOND / 10, SECOND / 10)
}

pub(crate) fn running(sim: &Sim, service: Service) -> Controller {
    let app = Controller::builder(sim.runtime())
        .shutdown_timeout(20 * SECOND)
        .build();
    app.register(service).unwrap();
    app.start().unwrap();
    app
}

macro_rules! assert_refused {
    ($result:expr, $($variant:tt)+) => {
        match $result {
            Err(controls_testkit::GenerationalError::$($variant)+) => {}
            other => panic!("expected {}, got {other:?}", stringify!($($variant)+)),
        }
    };
}
pub(crate) use assert_refused;
