//! tokio-graceful-shutdown, in which only a subsystem can start another.

use std::fmt;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_graceful_shutdown::{NestedSubsystem, SubsystemBuilder, SubsystemHandle, Toplevel};

use super::Described;
use crate::supervision::child::{Idle, Job, Name, run};
use crate::supervision::fleet::{Dynamic, Fleet, STOP_BUDGET};

pub struct GracefulShutdown {
    root: mpsc::UnboundedSender<Request>,
    running: JoinHandle<()>,
}

impl Described for GracefulShutdown {
    const NAME: &str = "tokio-graceful-shutdown";
    const NOTE: &str = "it has no restart policy, so its children carry none. An attach or a \
        detach goes over a channel to the root subsystem, and an attach waits for no reply.";
}

enum Request {
    Attach(Name),
    DetachNewest(oneshot::Sender<()>),
    Stop,
}

fn launch(root: &SubsystemHandle, name: Name, job: impl Job) -> NestedSubsystem {
    let child =
        async move |cx: &mut SubsystemHandle| run!(job, cx.on_shutdown_requested(), fmt::Error);
    root.start(SubsystemBuilder::new(name, child))
}

async fn serve(root: &SubsystemHandle, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut newest = None;
    while let Some(request) = requests.recv().await {
        match request {
            Request::Attach(name) => newest = Some(launch(root, name, Idle)),
            Request::DetachNewest(reply) => {
                let child = newest.take().expect("there is a child");
                child.initiate_shutdown();
                child.join().await.expect("the child stops");
                reply.send(()).expect("the caller waits");
            }
            Request::Stop => return root.request_shutdown(),
        }
    }
}

impl GracefulShutdown {
    fn ask(&self, request: Request) {
        self.root.send(request).expect("the root runs");
    }
}

impl Fleet for GracefulShutdown {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let (root, requests) = mpsc::unbounded_channel();
        let children = children.to_vec();
        let toplevel = Toplevel::new(async move |root: &mut SubsystemHandle| {
            for (name, job) in children {
                launch(root, name, job);
            }
            serve(root, requests).await;
        });
        let running = tokio::spawn(async move {
            let stopped = toplevel.handle_shutdown_requests(STOP_BUDGET).await;
            stopped.expect("every subsystem stops");
        });
        Self { root, running }
    }

    async fn stop(&mut self) {
        self.ask(Request::Stop);
        (&mut self.running).await.expect("the top level stops");
    }
}

impl Dynamic for GracefulShutdown {
    async fn attach(&mut self, name: Name) {
        self.ask(Request::Attach(name));
    }

    async fn detach(&mut self, _: Name) {
        let (reply, stopped) = oneshot::channel();
        self.ask(Request::DetachNewest(reply));
        stopped.await.expect("the root replies");
    }
}
