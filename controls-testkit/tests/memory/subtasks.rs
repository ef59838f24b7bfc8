//! The heap that a run holds for its subtasks.

use controls_core::{Child, Context, Supervisor};
use futures::channel::oneshot;
use stats_alloc::Region;

use crate::{ALLOCATOR, held};

async fn held_after_a_million_in_turn(cx: &Context) -> usize {
    let heap = Region::new(ALLOCATOR);
    for n in 0..1_000_000 {
        assert_eq!(cx.spawn(async move { n }).await, Some(n));
    }
    held(&heap)
}

async fn held_after_a_burst(cx: &Context) -> usize {
    let heap = Region::new(ALLOCATOR);
    let nap = || cx.spawn(cx.sleep(std::time::Duration::from_millis(1)));
    for subtask in std::iter::repeat_with(nap).take(10_000).collect::<Vec<_>>() {
        subtask.await;
    }
    held(&heap)
}

pub(crate) fn a_run_keeps_nothing_for_subtasks_that_have_ended() {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let sup = Supervisor::new(controls_tokio::runtime_on(tokio.handle().clone()));
    let (send, sent) = oneshot::channel();
    let run = |cx: Context| async move {
        let in_turn = held_after_a_million_in_turn(&cx).await;
        // The executor's own queue grows to the size of a burst, and stays so.
        for task in (0..10_000)
            .map(|_| tokio::spawn(async {}))
            .collect::<Vec<_>>()
        {
            task.await?;
        }
        _ = send.send([in_turn, held_after_a_burst(&cx).await]);
        Ok(())
    };
    sup.attach(Child::once("a", run)).unwrap();
    sup.start().unwrap();
    let held = tokio.block_on(sent).unwrap();
    assert!(
        held.iter().all(|&bytes| bytes < 4096),
        "{held:?} bytes are held"
    );
}
