//! Sockets that are passed in as systemd passes them.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use controls_tokio::{Component, Context, Controller, HttpServer, Listener, Service};

use crate::support::{World, this_test_again};

/// Runs the test again with `socket` as the descriptors from 3 up, one for each name.
fn activate(socket: impl Into<OwnedFd>, names: &str, role: &str) -> String {
    let count = names.split(':').count();
    let copies: String = (3..3 + count).map(|fd| format!(" {fd}<&0")).collect();
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(
        r#"LISTEN_PID=$$ exec "$0" "$@"{copies} </dev/null"#
    ));
    shell.arg(std::env::current_exe().unwrap());
    let output = this_test_again(shell, role)
        .envs([
            ("LISTEN_FDS", &*count.to_string()),
            ("LISTEN_FDNAMES", names),
        ])
        .stdin(Stdio::from(socket.into()))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn tcp() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

#[test]
fn the_socket_of_that_name_is_taken_and_no_child_inherits_any() {
    if std::env::var_os("ROLE").is_some() {
        let listener = Listener::named("http", "127.0.0.1:0").unwrap();
        let open = Command::new("ls")
            .args(["-l", "/proc/self/fd/"])
            .output()
            .unwrap();
        assert!(!String::from_utf8(open.stdout).unwrap().contains("socket:"));
        return println!("{listener} {}", listener.is_inherited());
    }
    for names in ["http", "other:http", "http.socket"] {
        let socket = tcp();
        let expected = format!("{} true", socket.local_addr().unwrap());
        assert!(
            activate(socket, names, "server").contains(&expected),
            "{names}"
        );
    }
}

#[test]
fn a_socket_that_systemd_does_not_open_is_bound_once_the_others_are_taken() {
    if std::env::var_os("ROLE").is_some() {
        Listener::named("http", "127.0.0.1:0").unwrap();
        return assert!(
            !Listener::named("admin", "127.0.0.1:0")
                .unwrap()
                .is_inherited()
        );
    }
    activate(tcp(), "http", "server");
}

#[test]
fn a_wrong_name_or_kind_is_explained() {
    if std::env::var_os("ROLE").is_some() {
        return println!("{}", Listener::named("http", "127.0.0.1:0").unwrap_err());
    }
    let (folder, listener) = (tempfile::tempdir().unwrap(), tcp());
    let cases: [(OwnedFd, _, _); 6] = [
        (
            tcp().into(),
            "web",
            r#"only ["web"]. Set FileDescriptorName=http"#,
        ),
        (tcp().into(), "http:http", "several have that name"),
        (
            UdpSocket::bind("127.0.0.1:0").unwrap().into(),
            "http",
            "not a stream socket",
        ),
        (
            UnixListener::bind(folder.path().join("s")).unwrap().into(),
            "http",
            "is a Unix socket",
        ),
        (
            TcpStream::connect(listener.local_addr().unwrap())
                .unwrap()
                .into(),
            "http",
            "Accept=no",
        ),
        (
            std::fs::File::open("/dev/null").unwrap().into(),
            "http",
            "not a socket",
        ),
    ];
    for (socket, names, cause) in cases {
        let printed = activate(socket, names, "server");
        assert!(printed.contains(cause), "{printed}");
    }
}

#[test]
fn its_backlog_is_left_for_the_next_process() {
    if std::env::var_os("ROLE").is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(async {
            let server =
                HttpServer::new(Listener::named("http", 0).unwrap(), World::new().routes());
            let app = Controller::new(controls_tokio::runtime());
            let late = Service::once("api", async move |cx: Context| {
                cx.request_shutdown();
                cx.cancelled().await;
                server.run(cx).await
            });
            app.register(late).unwrap();
            app.start().unwrap();
            assert!(app.wait().await.is_clean());
        });
    }
    let socket = tcp();
    let client = TcpStream::connect(socket.local_addr().unwrap()).unwrap();
    activate(socket.try_clone().unwrap(), "http", "server");
    assert_eq!(socket.accept().unwrap().1, client.local_addr().unwrap());
}
