//! No accepted command is lost in silence.

use controls_testkit::fsm::{Directive, Handler, Inbox, Machine, Transition, Turn};
use controls_testkit::{BoxError, SharedError, Sim, StopReason};

use crate::support::*;

#[derive(Clone, Debug, PartialEq)]
enum Drawer {
    Open(u32),
    CashingUp(u32),
    Closed(u32),
    Broken,
}

#[derive(Debug)]
enum Event {
    Paid(u32),
    CashUp,
    Reopen,
    Close,
    Break,
}

const TOO_LITTLE: u32 = 1;

/// The manual's machine, which ignores a command unless it is open, with a longer way out.
struct Till;

impl Machine for Till {
    type State = Drawer;
    type Event = Event;
    type Action = ();
    type Command = &'static str;

    fn transition(state: &Drawer, event: Event) -> Result<Transition<Drawer, ()>, Event> {
        Ok(Transition::to(match (state, event) {
            (Drawer::Open(sum), Event::Paid(more)) => Drawer::Open(sum + more),
            (Drawer::Open(sum), Event::CashUp) => Drawer::CashingUp(*sum),
            (Drawer::Open(sum) | Drawer::CashingUp(sum), Event::Close) => Drawer::Closed(*sum),
            (Drawer::CashingUp(sum), Event::Reopen) => Drawer::Open(*sum),
            (Drawer::Broken, _) | (_, Event::Break) => Drawer::Broken,
            (_, event) => return Err(event),
        }))
    }

    fn failure(_: SharedError) -> Event {
        Event::Break
    }

    fn shutdown(_: StopReason) -> Event {
        Event::Close
    }

    fn inbox(state: &Drawer) -> Inbox {
        if matches!(state, Drawer::Open(_)) {
            Inbox::Block
        } else {
            Inbox::Poll
        }
    }

    fn is_failed(state: &Drawer) -> bool {
        *state == Drawer::Broken
    }
}

impl Handler<Self> for Till {
    async fn dispatch(
        &mut self,
        state: &Drawer,
        price: Option<&'static str>,
        _: &Turn<Self>,
    ) -> Result<Directive<Event>, BoxError> {
        Ok(Directive::Transition(match (state, price) {
            (Drawer::Open(_), Some("cash up")) => Event::CashUp,
            (Drawer::Open(_), Some(price)) => Event::Paid(price.parse()?),
            (Drawer::CashingUp(TOO_LITTLE), _) => Event::Reopen,
            (Drawer::CashingUp(_), _) => Event::Close,
            _ => return Ok(Directive::Terminate),
        }))
    }
}

/// A restarting service that has been sent `prices`, and has not seen them yet.
fn shop(sim: &Sim, runner: Runner<Till>, prices: &[&'static str]) -> (Controller, Handle<Till>) {
    let (service, till) = runner.service("till", || Till);
    let app = Controller::new(sim.runtime());
    app.register(service.restart(RestartPolicy::on_failure()))
        .unwrap();
    app.start().unwrap();
    sim.run_until_idle();
    prices
        .iter()
        .for_each(|price| till.try_send(price).unwrap());
    (app, till)
}

fn open() -> Runner<Till> {
    Runner::new(Drawer::Open(0))
}

#[test]
fn a_failed_machine_leaves_the_next_command_to_its_next_run() {
    let sim = Sim::new(0);
    let (app, till) = shop(&sim, open(), &["bad", "100", "5"]);
    sim.advance(AMPLE);
    app.stop();
    assert!(sim.block_on(app.wait()).is_clean());
    assert_eq!(sim.block_on(till.completion()).state, Drawer::Closed(105));
}

#[test]
fn a_machine_that_has_had_its_shutdown_event_leaves_every_command_to_the_journal() {
    let sim = Sim::new(0);
    let (app, till) = shop(&sim, open().journal(|_| async { Ok(()) }), &["100", "5"]);
    app.stop();
    assert_eq!(fates(&sim.block_on(till.completion())), "2 recorded");
}

#[test]
fn a_machine_that_terminates_with_commands_queued_has_failed() {
    let sim = Sim::new(0);
    let till = open().spawn(&sim.runtime(), "till", Till).unwrap();
    for price in ["cash up", "100", "5"] {
        till.try_send(price).unwrap();
    }
    let exit = sim.block_on(till.completion());
    assert_eq!(fates(&exit), "1 executed, 2 dropped");
    assert!(
        exit.to_string()
            .starts_with("failed: 2 accepted commands were dropped"),
        "{exit}"
    );
}

#[test]
fn a_stop_in_a_backoff_says_how_many_commands_it_dropped() {
    let sim = Sim::new(0);
    let (app, till) = shop(&sim, open(), &["bad", "100", "5"]);
    sim.run_until_idle();
    app.stop();
    let outcome = sim.block_on(app.wait());
    assert_eq!(outcome.exit_code(), 1);
    assert!(
        outcome
            .to_string()
            .contains("2 accepted commands were dropped"),
        "{outcome}"
    );
    assert!(!sim.block_on(till.completion()).is_success());
}

#[test]
fn an_abort_ends_a_backoff_at_once() {
    let sim = Sim::new(0);
    let (app, till) = shop(&sim, open(), &["bad"]);
    sim.run_until_idle();
    till.abort();
    assert_end!(sim.block_on(till.completion()), End::Aborted);
    sim.run_until_idle();
    assert_eq!(
        (app.service("till").unwrap().state, sim.elapsed()),
        (ChildState::Failed, ms(0))
    );
}

#[test]
fn an_abort_before_the_first_run_completes_at_once() {
    let (_unregistered, till) = open().service("till", || Till);
    till.abort();
    assert_end!(Sim::new(0).block_on(till.completion()), End::Aborted);
}

#[test]
fn a_state_can_close_the_queue_and_work_through_it() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    send(&machine, [enter(Draining, &[]), Job(1), Job(2)]);
    assert_end!(world.exit(&machine), End::Returned);
    world.assert_log(&["job 1", "job 2", "hook"]);
}

#[test]
fn a_way_out_that_is_entered_again_is_not_handed_a_command_either() {
    let sim = Sim::new(0);
    let till = open().spawn(&sim.runtime(), "till", Till).unwrap();
    for price in ["1", "cash up", "5", "cash up", "100"] {
        till.try_send(price).unwrap();
    }
    assert_eq!(
        fates(&sim.block_on(till.completion())),
        "4 executed, 1 dropped"
    );
}
