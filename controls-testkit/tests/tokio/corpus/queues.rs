//! A shop that hands its orders to a writer through a channel.

use controls_tokio::{Context, RunResult};
use tokio::sync::mpsc::{self, Receiver};
use tokio::time::interval;

use super::{App, Orders, Store, ms};

fn pipeline<F>(app: &App, writer: fn(Context, Store, Receiver<u32>, bool) -> F)
where
    F: Future<Output = RunResult> + Send + 'static,
{
    let ((queue, jobs), is_mended) = (mpsc::channel(8), app.is_mended);
    app.service("writer", move |cx, store| {
        writer(cx, store, jobs, is_mended)
    });
    app.service("shop", |cx, store| async move {
        let mut orders = Orders::default();
        while let Some(id) = orders.next(&cx).await {
            queue.send(id).await?;
            store.confirm(id);
        }
        Ok(())
    });
}

pub(super) fn unread_queue(app: &App) {
    pipeline(app, |cx, store, mut jobs, is_mended| async move {
        loop {
            tokio::select! {
                () = cx.cancelled() => break,
                Some(id) = jobs.recv() => store.write(id).await,
            }
        }
        if is_mended {
            jobs.close();
            while let Some(id) = jobs.recv().await {
                store.write(id).await;
            }
        }
        Ok(())
    });
}

pub(super) fn unflushed_batch(app: &App) {
    pipeline(app, |_, store, mut jobs, is_mended| async move {
        let (mut batch, mut flush) = (Vec::new(), interval(ms(50)));
        loop {
            tokio::select! {
                job = jobs.recv() => match job {
                    Some(id) => batch.push(id),
                    None => break,
                },
                _ = flush.tick() => batch.drain(..).for_each(|id| store.write_now(id)),
            }
        }
        if is_mended {
            batch.into_iter().for_each(|id| store.write_now(id));
        }
        Ok(())
    });
}

pub(super) fn dropped_job(app: &App) {
    pipeline(app, |cx, store, mut jobs, is_mended| async move {
        while let Some(id) = jobs.recv().await {
            tokio::select! {
                () = cx.cancelled(), if !is_mended => {}
                () = store.write(id) => {}
            }
        }
        Ok(())
    });
}

pub(super) fn dropped_send(app: &App) {
    let ((queue, mut jobs), is_mended) = (mpsc::channel(8), app.is_mended);
    app.service("writer", |_, store| async move {
        while let Some(id) = jobs.recv().await {
            store.write(id).await;
        }
        Ok(())
    });
    app.service("shop", move |cx, store| async move {
        let mut orders = Orders::default();
        while let Some(id) = orders.next(&cx).await {
            store.confirm(id);
            tokio::select! {
                () = cx.cancelled(), if !is_mended => break,
                sent = queue.send(id) => sent?,
            }
        }
        Ok(())
    });
}
