//! Waits that outlast the stop.

use std::sync::Arc;

use controls_tokio::Service;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::{App, Orders, ms};

pub(super) fn deaf_retry(app: &App) {
    let is_mended = app.is_mended;
    app.service("webhooks", move |cx, _| async move {
        let mut orders = Orders::default();
        while let Some(id) = orders.next(&cx).await {
            // The receiver of the third is down for good.
            let deliver = async {
                for attempt in (0..10).take_while(|_| id == 3) {
                    sleep(ms(100 << attempt)).await;
                }
            };
            tokio::select! {
                () = cx.cancelled(), if is_mended => {}
                () = deliver => {}
            }
        }
        Ok(())
    });
}

pub(super) fn held_lock(app: &App) {
    let (connection, is_mended) = (Arc::new(Mutex::new(())), app.is_mended);
    let for_hook = connection.clone();
    let session = Service::once("session", move |cx| async move {
        let keep_alive = tokio::spawn(async move {
            sleep(ms(50)).await;
            let _in_use = connection.lock().await;
            // A long poll, which the server answers after a minute.
            sleep(ms(60_000)).await;
        });
        cx.cancelled().await;
        if is_mended {
            keep_alive.abort();
        }
        Ok(())
    });
    let say_goodbye = move |_| {
        let connection = for_hook.clone();
        async move {
            drop(connection.lock().await);
            Ok(())
        }
    };
    app.controller
        .register(session.on_stop(say_goodbye))
        .unwrap();
}

pub(super) fn lock_order(app: &App) {
    let is_mended = app.is_mended;
    app.service("bank", move |cx, _| async move {
        let books = Arc::new((Mutex::new("accounts"), Mutex::new("audit log")));
        let (for_transfers, transfers) = (books.clone(), cx.clone());
        cx.spawn(async move {
            let mut orders = Orders::default();
            while orders.next(&transfers).await.is_some() {
                let _accounts = for_transfers.0.lock().await;
                tokio::task::yield_now().await;
                let _audit = for_transfers.1.lock().await;
            }
        });
        cx.cancelled().await;
        let (first, second) = if is_mended {
            (&books.0, &books.1)
        } else {
            (&books.1, &books.0)
        };
        let _closing = (first.lock().await, second.lock().await);
        Ok(())
    });
}
