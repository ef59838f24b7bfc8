//! What one writes by hand.

use std::fmt;

use controls_tokio::BoxError;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Described;
use crate::harness::Role;
use crate::supervision::child::{Idle, Job, Name, run};
use crate::supervision::fleet::{Dynamic, Fleet};

#[derive(Default)]
pub struct Bare {
    tasks: JoinSet<()>,
    tokens: Vec<CancellationToken>,
}

impl Described for Bare {
    const NAME: &str = "bare";
    const ROLE: Role = Role::Bare;
    const NOTE: &str = "a tokio `JoinSet`, a `CancellationToken` for each task, and a loop that \
        yields before each restart. It keeps no names and no state.";
}

impl Bare {
    fn launch(&mut self, job: impl Job) {
        let token = CancellationToken::new();
        self.tokens.push(token.clone());
        self.tasks.spawn(async move {
            while run!(job, token.cancelled(), BoxError::from(fmt::Error)).is_err()
                && !token.is_cancelled()
            {
                tokio::task::yield_now().await;
            }
        });
    }
}

impl Fleet for Bare {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let mut fleet = Self::default();
        children.iter().for_each(|&(_, job)| fleet.launch(job));
        fleet
    }

    async fn stop(&mut self) {
        self.tokens.iter().for_each(CancellationToken::cancel);
        while let Some(joined) = self.tasks.join_next().await {
            joined.expect("no child panics");
        }
    }
}

impl Dynamic for Bare {
    async fn attach(&mut self, _: Name) {
        self.launch(Idle);
    }

    async fn detach(&mut self, _: Name) {
        self.tokens.pop().expect("there is a child").cancel();
        assert!(matches!(self.tasks.join_next().await, Some(Ok(()))));
    }
}
