use controls_host::HttpServer;
use controls_tokio::RequestBody;
use hyper::{Request, Response};
use tokio::net::TcpStream;

use crate::clients::{Client, PROTOCOLS, Protocol, raw, rest};
use crate::support::{AMPLE, App, Net};

on_both!(
    a_handler_gets_the_context_and_the_peer,
    a_panic_ends_its_request_alone,
    an_error_is_answered_and_counted
);

async fn a_handler_gets_the_context_and_the_peer<N: Net>() {
    let app = App::http::<N>(AMPLE).await;
    for protocol in PROTOCOLS {
        let stream = TcpStream::connect(app.address).await.unwrap();
        let expected = format!("api {}", stream.local_addr().unwrap());
        let mut client = Client::over(stream, protocol).await;
        assert_eq!(client.get("/").await, "hello");
        assert_eq!(client.get("/who").await, expected);
    }
    app.stops_cleanly().await;
}

async fn a_panic_ends_its_request_alone<N: Net>() {
    let app = App::http::<N>(AMPLE).await;
    let mut bystander = Client::connect(app.address, Protocol::Http1).await;
    let mut first = Client::connect(app.address, Protocol::Http1).await;
    let mut second = Client::connect(app.address, Protocol::Http2).await;
    for client in [&mut first, &mut second] {
        assert!(client.send("/panic").await.await.unwrap().is_err());
    }
    assert_eq!(second.get("/").await, "hello");
    assert_eq!(bystander.get("/").await, "hello");
    app.shows("2 connections, 2 failed").await;
    app.stops_cleanly().await;
}

async fn an_error_is_answered_and_counted<N: Net>() {
    let failing =
        tower::service_fn(async |_: Request<RequestBody>| Err::<Response<String>, _>("no"));
    let app =
        App::start::<N, _>(AMPLE, |listener, _| HttpServer::<N>::new(listener, failing)).await;
    for protocol in PROTOCOLS {
        assert_eq!(
            Client::connect(app.address, protocol)
                .await
                .open("/")
                .await
                .status(),
            500
        );
    }
    // A client that leaves is no failure, and one that does not speak HTTP is.
    drop(raw(app.address, "GET /").await);
    drop(raw(app.address, "").await);
    assert!(
        rest(raw(app.address, "\x01\x02 nonsense\r\n\r\n").await)
            .await
            .contains("400")
    );
    app.shows("0 connections, 3 failed").await;
    app.stops_cleanly().await;
}
