//! A state machine that is stopped while threads send to it.

use std::sync::{Arc, Mutex};
use std::thread;

use controls_core::fsm::*;

use crate::support::*;

/// Its state is whether it is open. The executed and the recorded commands go into one list.
#[derive(Clone, Default)]
struct Till(Arc<Mutex<Vec<(usize, u32)>>>);

impl Machine for Till {
    type State = bool;
    type Event = ();
    type Action = ();
    type Command = (usize, u32);

    fn transition(_: &bool, (): ()) -> Result<Transition<bool, ()>, ()> {
        Ok(Transition::to(false))
    }

    fn failure(_: SharedError) {}

    fn shutdown(_: StopReason) {}

    fn inbox(is_open: &bool) -> Inbox {
        match is_open {
            true => Inbox::Block,
            false => Inbox::CloseAndRecord,
        }
    }

    fn is_failed(_: &bool) -> bool {
        false
    }
}

impl Journal<(usize, u32)> for Till {
    async fn record(&mut self, command: (usize, u32)) -> RunResult {
        self.0.lock().unwrap().push(command);
        Ok(())
    }
}

impl Handler<Self> for Till {
    async fn dispatch(
        &mut self,
        _: &bool,
        command: Option<(usize, u32)>,
        _: &Turn<Self>,
    ) -> Result<Directive<()>, BoxError> {
        let Some(command) = command else {
            return Ok(Directive::Terminate);
        };
        self.record(command).await?;
        Ok(Directive::Continue)
    }
}

#[test]
fn a_stop_amid_sending_threads_executes_or_records_each_accepted_command_in_order() {
    on_each_executor(2, async |runtime| {
        let till = Till::default();
        let runner = Runner::<Till>::new(true).capacity(4).journal(till.clone());
        let machine = runner.spawn(&runtime, "till", till.clone()).unwrap();
        let senders = [0, 1, 2].map(|sender| {
            let handle = machine.handle();
            let is_accepted = move |number: &u32| block_on(handle.send((sender, *number))).is_ok();
            thread::spawn(move || (0..).take_while(is_accepted).collect::<Vec<_>>())
        });
        eventually(|| till.0.lock().unwrap().len() >= 300);
        let exit = machine.stop(AMPLE).await;

        assert!(exit.is_success(), "{exit}");
        let (ended, counts) = (till.0.lock().unwrap().clone(), exit.commands);
        assert_eq!(counts.accepted, ended.len() as u64);
        assert_eq!(counts.accepted, counts.executed + counts.recorded);
        for (sender, thread) in senders.into_iter().enumerate() {
            let own = ended.iter().filter(|(from, _)| *from == sender);
            let numbers: Vec<_> = own.map(|(_, number)| *number).collect();
            assert_eq!(numbers, thread.join().unwrap());
        }
    });
}
