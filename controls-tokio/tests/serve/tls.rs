use std::sync::Arc;

use controls_tokio::HttpServer;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::clients::{Client, GET, PROTOCOLS, raw, rest, text};
use crate::support::{AMPLE, App, in_time};

fn configs() -> (Arc<ServerConfig>, TlsConnector) {
    #[expect(deprecated, reason = "the other provider takes minutes to build")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let made = rcgen::generate_simple_self_signed(["test".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let server = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key);
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let client = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    (Arc::new(server.unwrap()), Arc::new(client).into())
}

async fn serves_and_stops(app: App, connector: TlsConnector) {
    let silent = raw(app.address, "").await;
    assert!(!rest(raw(app.address, GET).await).await.contains("hello"));
    let mut waiting = Vec::new();
    for protocol in PROTOCOLS {
        let stream = TcpStream::connect(app.address).await.unwrap();
        let stream = connector
            .connect("test".try_into().unwrap(), stream)
            .await
            .unwrap();
        let mut client = Client::over(stream, protocol).await;
        assert!(client.get("/who").await.starts_with("api 127.0.0.1:"));
        waiting.push((client.open("/events").await, client));
    }
    app.shows("3 connections, 1 failed").await;
    app.stops_cleanly().await;
    assert_eq!(rest(silent).await, "");
    for (events, _client) in waiting {
        assert_eq!(text(events).await.unwrap(), "data: first\n\n");
    }
}

#[tokio::test]
async fn rustls_plugs_in_on_tokio() {
    let (server, connector) = configs();
    let tls = tokio_rustls::TlsAcceptor::from(server);
    let app = App::start::<controls_tokio::Sockets, _>(AMPLE, |listener, world| {
        HttpServer::new(listener, world.routes()).acceptor(move |stream| tls.accept(stream))
    });
    in_time(serves_and_stops(app.await, connector)).await;
}

#[tokio::test]
async fn rustls_plugs_in_on_smol() {
    let (server, connector) = configs();
    let tls = futures_rustls::TlsAcceptor::from(server);
    let app = App::start::<controls_smol::Sockets, _>(AMPLE, |listener, world| {
        controls_smol::HttpServer::new(listener, world.routes())
            .acceptor(move |stream| tls.accept(stream))
    });
    in_time(serves_and_stops(app.await, connector)).await;
}
