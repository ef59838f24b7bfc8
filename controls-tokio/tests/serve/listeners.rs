use std::io::ErrorKind;
use std::sync::Arc;

use controls_tokio::{Child, Controller, HttpServer, Listener, Service, Supervisor};

use crate::clients::{Client, GET, Protocol, raw, rest};
use crate::support::{AMPLE, World, listen};

#[test]
fn an_address_in_use_is_named() {
    let (_listener, address) = listen();
    let error = Listener::named("http", address).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&address.to_string()), "{error}");
}

#[tokio::test]
async fn a_listener_of_stds_or_of_either_runtime_is_taken() {
    let (app, routes) = (
        Controller::new(controls_tokio::runtime()),
        World::new().routes(),
    );
    let of_std = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let of_tokio = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let of_smol = smol::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addresses = [
        of_std.local_addr(),
        of_tokio.local_addr(),
        of_smol.local_addr(),
    ]
    .map(Result::unwrap);
    app.register(Service::of("std", HttpServer::new(of_std, routes.clone())))
        .unwrap();
    app.register(Service::of(
        "tokio",
        HttpServer::new(of_tokio, routes.clone()),
    ))
    .unwrap();
    app.register(Service::of(
        "smol",
        controls_smol::HttpServer::new(of_smol, routes),
    ))
    .unwrap();
    app.start().unwrap();
    for address in addresses {
        assert_eq!(
            Client::connect(address, Protocol::Http1)
                .await
                .get("/")
                .await,
            "hello"
        );
    }
    app.stop();
    assert!(app.wait().await.is_clean());
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_is_served_and_only_a_stale_one_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (path, file) = (folder.path().join("api.sock"), folder.path().join("data"));
    for is_tokio in [true, false] {
        let (listener, routes) = (Listener::bind_unix(&path).unwrap(), World::new().routes());
        assert_eq!(
            Listener::bind_unix(&path).unwrap_err().kind(),
            ErrorKind::AddrInUse
        );
        let app = Controller::new(controls_tokio::runtime());
        let api = match is_tokio {
            true => Service::of("api", HttpServer::new(listener, routes)),
            false => Service::of("api", controls_smol::HttpServer::new(listener, routes)),
        };
        app.register(api).unwrap();
        app.start().unwrap();
        let stream = tokio::net::UnixStream::connect(&path).await.unwrap();
        assert_eq!(
            Client::over(stream, Protocol::Http1).await.get("/").await,
            "hello"
        );
        app.stop();
        assert!(app.wait().await.is_clean());
    }
    std::fs::write(&file, "kept").unwrap();
    assert!(Listener::bind_unix(&file).is_err());
    assert_eq!(std::fs::read_to_string(file).unwrap(), "kept");
}

#[tokio::test]
async fn a_clone_keeps_the_backlog_for_the_next_server() {
    let ((listener, address), servers) = (listen(), Supervisor::new(controls_tokio::runtime()));
    let new_server = || Arc::new(HttpServer::new(listener.clone(), World::new().routes()));
    let first = new_server();
    servers.attach(Child::of("api", first.clone())).unwrap();
    servers.start().unwrap();
    assert_eq!(
        Client::connect(address, Protocol::Http1)
            .await
            .get("/")
            .await,
        "hello"
    );
    servers.detach("api", AMPLE).await.unwrap();
    let waiting = raw(address, &GET.replace("Host", "Connection: close\r\nHost")).await;

    let failures = servers.failures();
    servers.attach(Child::of("again", first)).unwrap();
    assert!(
        failures
            .recv()
            .await
            .to_string()
            .contains("has closed its listener")
    );
    servers.attach(Child::of("api", new_server())).unwrap();
    assert!(rest(waiting).await.ends_with("hello"));
}
