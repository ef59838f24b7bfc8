//! A stop, a panic or an abort at every step of a busy machine, under many schedules.

use crate::support::*;

const JOBS: u32 = 6;
const WINDOW: Duration = ms(80);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Blow {
    Stop,
    /// A stop with too little time for the queue.
    Hurry,
    Panic,
    Abort,
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Setup {
    NoJournal,
    /// Its shutdown event leads to a state that closes and records.
    Records,
    /// It has a journal, and no state that records.
    LeavesTheQueue,
}

/// What became of the jobs. The exit's counts have been checked against the lists.
struct Fates {
    accepted: Vec<u32>,
    executed: Vec<u32>,
    recorded: Vec<u32>,
    exit: Exit<Mode>,
}

fn build(runtime: &Runtime, setup: Setup, books: &Books) -> Runner<Puppet> {
    let (recorded, runtime) = (books.recorded.clone(), runtime.clone());
    let journal = move |order: Order| {
        let (recorded, writing) = (recorded.clone(), runtime.sleep(ms(5)));
        async move {
            let Job(job) = order else { unreachable!() };
            writing.await;
            recorded.push(job);
            RunResult::Ok(())
        }
    };
    match setup {
        Setup::NoJournal => runner(Blocking),
        Setup::Records => runner(Careful).journal(journal),
        Setup::LeavesTheQueue => runner(Blocking).journal(journal),
    }
    .capacity(2)
}

fn produce(runtime: &Runtime, machine: Handle<Puppet>) -> Log<u32> {
    let accepted = Log::default();
    let log = accepted.clone();
    runtime.spawn(async move {
        for job in 0..JOBS {
            match machine.send(Job(job)).await {
                Ok(()) => log.push(job),
                Err(refused) => assert_eq!(refused.into_command(), Job(job)),
            }
        }
    });
    accepted
}

/// Lands the blows, stops the machine if it still runs, and checks what must hold after any end.
fn strike(sim: &Sim, setup: Setup, blows: &[Blow], policy: Option<RestartPolicy>) -> Fates {
    let (runtime, books) = (sim.runtime(), Books::default());
    let (clerk, crash) = Clerk::new(&runtime, &books, |_| Ok(()));
    let (child, machine) = build(&runtime, setup, &books).child("clerk", move || clerk.clone());
    let owner = Supervisor::new(runtime.clone());
    let child = policy
        .into_iter()
        .fold(child, controls_testkit::Child::restart);
    owner.attach(child).unwrap();
    owner.start().unwrap();
    let accepted = produce(&runtime, machine.clone());

    for blow in blows {
        sim.anywhere(WINDOW, format!("{blow:?}"), || match blow {
            Blow::Stop => drop(owner.stop(AMPLE)),
            Blow::Hurry => drop(owner.stop(ms(7))),
            Blow::Panic => _ = crash.try_send(()),
            Blow::Abort => machine.abort(),
            Blow::Restart => _ = owner.restart("clerk"),
        });
    }
    runtime.spawn({
        let (owner, later) = (owner.clone(), runtime.sleep(AMPLE));
        async move {
            later.await;
            owner.stop(AMPLE).await;
        }
    });
    let exit = sim.block_on(machine.completion());
    let (executed, recorded) = (books.executed.get(), books.recorded.get());
    if !blows.contains(&Blow::Hurry) {
        assert_eq!(
            books.written.get(),
            books.published.get(),
            "the exit was early"
        );
    }
    sim.advance(2 * AMPLE);

    let (accepted, counts) = (accepted.get(), exit.commands);
    assert_eq!(books.written.get(), books.published.get(), "writes differ");
    assert_eq!(books.recorded.get(), recorded, "recorded after the exit");
    assert_adds_up(&counts);
    assert_eq!(
        [counts.accepted, counts.executed, counts.recorded],
        [&accepted, &executed, &recorded].map(|jobs| jobs.len() as u64)
    );
    let mut ended = [&executed[..], &recorded].concat();
    assert!(executed.is_sorted() && recorded.is_sorted());
    ended.sort_unstable();
    assert!(ended.is_sorted_by(|a, b| a < b), "twice: {ended:?}");
    Fates {
        accepted,
        executed,
        recorded,
        exit,
    }
}

fn everywhere(blows: &[Blow], policy: Option<RestartPolicy>, check: impl Fn(Setup, Fates)) {
    for setup in [Setup::NoJournal, Setup::Records, Setup::LeavesTheQueue] {
        let search = Search::new().seeds(32).max_runs(2000);
        search.run(|sim| check(setup, strike(sim, setup, blows, policy.clone())));
    }
}

fn quick_restarts() -> Option<RestartPolicy> {
    Some(RestartPolicy::on_failure().backoff(ms(10), ms(10)))
}

fn assert_each_ended_once(_: Setup, fates: Fates) {
    assert_end!(fates.exit, End::Returned);
    assert_eq!([fates.executed, fates.recorded].concat(), fates.accepted);
}

fn assert_at_most_one_was_cut_off(setup: Setup, fates: Fates) {
    let counts = fates.exit.commands;
    assert!(counts.interrupted <= 1, "{counts:?}");
    assert!(
        setup == Setup::NoJournal || counts.dropped == 0,
        "{counts:?}"
    );
}

#[test]
fn wherever_a_stop_lands_each_accepted_command_is_executed_or_recorded_once() {
    everywhere(&[Blow::Stop], None, assert_each_ended_once);
}

#[test]
fn wherever_a_forced_restart_lands_no_command_is_lost() {
    everywhere(&[Blow::Restart], quick_restarts(), |_, fates| {
        let ended = fates.executed.len() + fates.recorded.len();
        assert_eq!(ended, fates.accepted.len());
    });
}

#[test]
fn wherever_a_stop_runs_out_of_time_a_loss_is_counted_and_is_no_success() {
    everywhere(&[Blow::Hurry], None, |_, Fates { exit, .. }| {
        let lost = exit.commands.interrupted + exit.commands.dropped;
        assert!(lost == 0 || !exit.is_success(), "{exit:?}");
    });
}

#[test]
fn wherever_a_panic_lands_only_the_command_in_hand_is_cut_off() {
    everywhere(&[Blow::Panic], None, assert_at_most_one_was_cut_off);
}

#[test]
fn wherever_a_panic_lands_the_next_run_executes_the_rest() {
    everywhere(&[Blow::Panic], quick_restarts(), |_, fates| {
        let cut_off = fates.exit.commands.interrupted as usize;
        assert!(cut_off <= 1);
        assert_eq!(fates.executed.len() + cut_off, JOBS as usize);
    });
}

#[test]
fn wherever_an_abort_lands_only_the_command_in_hand_is_cut_off() {
    everywhere(&[Blow::Abort], quick_restarts(), |setup, fates| {
        assert_end!(fates.exit, End::Aborted);
        assert_at_most_one_was_cut_off(setup, fates);
    });
}

#[test]
fn wherever_a_stop_meets_a_panic_or_an_abort_no_write_is_lost() {
    for blows in [[Blow::Stop, Blow::Abort], [Blow::Panic, Blow::Stop]] {
        everywhere(&blows, quick_restarts(), assert_at_most_one_was_cut_off);
    }
}
