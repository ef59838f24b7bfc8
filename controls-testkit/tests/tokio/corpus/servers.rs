//! Servers on loopback sockets, with real clients.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::post;
use controls_tokio::{BoxError, Context};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::{App, Store, ms};

fn listen() -> (TcpListener, SocketAddr) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (TcpListener::from_std(listener).unwrap(), address)
}

/// Serves `routes` to a client that places an order every 30 ms.
fn serve_orders(app: &App, routes: Router<(Context, Store)>) {
    let (listener, address) = listen();
    app.service("api", |cx, store| async move {
        let server = axum::serve(listener, routes.with_state((cx.clone(), store)));
        Ok(server.with_graceful_shutdown(cx.cancelled()).await?)
    });
    let store = app.store.clone();
    tokio::spawn(async move {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(ms(1_000))
            .build()?;
        for id in 1..=3 {
            sleep(ms(30)).await;
            client
                .post(format!("http://{address}/{id}"))
                .send()
                .await?
                .error_for_status()?;
            store.confirm(id);
        }
        Ok::<_, BoxError>(())
    });
}

pub(super) fn stop_order(app: &App) {
    let order =
        |Path(id), State((_, store)): State<(Context, Store)>| async move { store.write(id).await };
    if app.is_mended {
        app.database();
    }
    serve_orders(app, Router::new().route("/{id}", post(order)));
    if !app.is_mended {
        app.database();
    }
}

pub(super) fn early_answer(app: &App) {
    let is_mended = app.is_mended;
    let order = move |Path(id), State((cx, store)): State<(Context, Store)>| async move {
        let guard = is_mended.then(|| cx.hold());
        tokio::spawn(async move {
            store.write(id).await;
            drop(guard);
        });
    };
    app.database();
    serve_orders(app, Router::new().route("/{id}", post(order)));
}

pub(super) fn detached_connections(app: &App) {
    let ((listener, address), is_mended) = (listen(), app.is_mended);
    app.database();
    app.service("server", move |cx, store| async move {
        let mut connections = JoinSet::new();
        while let Some(accepted) = cx.until_cancelled(listener.accept()).await {
            connections.spawn(take_orders(cx.clone(), store.clone(), accepted?.0));
        }
        if !is_mended {
            connections.detach_all();
        }
        connections.join_all().await;
        Ok(())
    });
    let store = app.store.clone();
    tokio::spawn(async move {
        let mut stream = TcpStream::connect(address).await?;
        for id in 1..=3 {
            sleep(ms(30)).await;
            stream.write_u8(b'+').await?;
            stream.write_u32(id).await?;
            stream.read_u8().await?;
            store.confirm(id);
        }
        Ok::<_, BoxError>(())
    });
}

async fn take_orders(cx: Context, store: Store, mut stream: TcpStream) -> std::io::Result<()> {
    while let Some(Ok(b'+')) = cx.until_cancelled(stream.read_u8()).await {
        let id = stream.read_u32().await?;
        stream.write_u8(b'k').await?;
        store.write(id).await;
    }
    Ok(())
}
