//! Tasks that count on being woken in a certain order.

use std::sync::Arc;

use controls_tokio::{Child, Service, Supervisor};
use tokio::sync::{Notify, mpsc, oneshot};

use super::{App, Orders};

pub(super) fn lost_notification(app: &App) {
    let is_mended = app.is_mended;
    app.service("leases", move |cx, _| async move {
        let mut orders = Orders::default();
        let mut next = orders.next(&cx).await;
        while next.is_some() {
            let release = Arc::new(Notify::new());
            let released = release.clone();
            let holder = tokio::spawn(async move { released.notified().await });
            next = orders.next(&cx).await;
            if is_mended {
                release.notify_one();
            } else {
                release.notify_waiters();
            }
            holder.await?;
        }
        Ok(())
    });
}

pub(super) fn flush_and_close(app: &App) {
    let is_mended = app.is_mended;
    app.service("journal", move |cx, store| async move {
        let (flushed, has_flushed) = oneshot::channel();
        let (buffering, buffered) = (cx.clone(), store.clone());
        cx.spawn(async move {
            buffered.confirm(1);
            buffering.cancelled().await;
            buffered.write_now(1);
            _ = flushed.send(());
        });
        let closing = cx.clone();
        cx.spawn(async move {
            closing.cancelled().await;
            if is_mended {
                _ = has_flushed.await;
            }
            // This lets the flush go first on one thread, and on one thread only.
            tokio::task::yield_now().await;
            store.close();
        });
        cx.cancelled().await;
        Ok(())
    });
}

pub(super) fn sibling_order(app: &App) {
    let ((totals, mut to_write), is_mended) = (mpsc::unbounded_channel(), app.is_mended);
    let (for_counter, for_writer) = (app.store.clone(), app.store.clone());
    let counter = Child::once("counter", |cx| async move {
        if Orders::default().next(&cx).await.is_none() {
            return Ok(());
        }
        for_counter.confirm(1);
        cx.cancelled().await;
        _ = totals.send(1);
        Ok(())
    });
    let writer = Child::once("writer", move |cx| async move {
        cx.cancelled().await;
        tokio::task::yield_now().await;
        let total = if is_mended {
            to_write.recv().await
        } else {
            to_write.try_recv().ok()
        };
        total.into_iter().for_each(|id| for_writer.write_now(id));
        Ok(())
    });
    let workers = Supervisor::new(controls_tokio::runtime());
    workers.attach(writer).unwrap();
    workers.attach(counter).unwrap();
    app.controller
        .register(Service::of("workers", workers))
        .unwrap();
}
