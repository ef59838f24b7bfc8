//! Work that is spawned and forgotten.

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use super::{App, Orders, Store};

fn write_behind(app: &App, spawn: fn(Store, u32) -> JoinHandle<()>) {
    let is_mended = app.is_mended;
    app.database();
    app.service("shop", move |cx, store| async move {
        let (mut orders, mut writes) = (Orders::default(), Vec::new());
        while let Some(id) = orders.next(&cx).await {
            store.confirm(id);
            writes.push(spawn(store.clone(), id));
        }
        if is_mended {
            for write in writes {
                write.await?;
            }
        }
        Ok(())
    });
}

pub(super) fn slow_write(app: &App) {
    write_behind(app, |store, id| {
        tokio::spawn(async move { store.write(id).await })
    });
}

pub(super) fn instant_write(app: &App) {
    write_behind(app, |store, id| {
        tokio::spawn(async move { store.write_now(id) })
    });
}

pub(super) fn blocking_write(app: &App) {
    write_behind(app, |store, id| {
        tokio::task::spawn_blocking(move || store.write_now(id))
    });
}

pub(super) fn dropped_join_set(app: &App) {
    let is_mended = app.is_mended;
    app.service("shop", move |cx, store| async move {
        let (mut orders, mut writes) = (Orders::default(), JoinSet::new());
        while let Some(id) = orders.next(&cx).await {
            store.confirm(id);
            let store = store.clone();
            writes.spawn(async move { store.write(id).await });
        }
        if is_mended {
            writes.join_all().await;
        }
        Ok(())
    });
}

pub(super) fn unwrapped_send(app: &App) {
    let is_mended = app.is_mended;
    let (counts, mut to_count) = mpsc::channel(8);
    app.service("statistics", |cx, _| async move {
        while cx
            .until_cancelled(to_count.recv())
            .await
            .flatten()
            .is_some()
        {}
        Ok(())
    });
    app.service("shop", move |cx, _| async move {
        let mut orders = Orders::default();
        while let Some(id) = orders.next(&cx).await {
            let counts = counts.clone();
            tokio::spawn(async move {
                let sent = counts.send(id).await;
                if !is_mended {
                    sent.unwrap();
                }
            });
        }
        Ok(())
    });
}
