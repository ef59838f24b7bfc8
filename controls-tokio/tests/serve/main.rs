//! `HttpServer` and `TcpServer` with real clients, on tokio and on smol.

/// Makes a test on each runtime from each `async fn name<N: Net>()`.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn on_tokio() {
                crate::support::in_time(super::$name::<controls_tokio::Sockets>()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn on_smol() {
                crate::support::in_time(super::$name::<controls_smol::Sockets>()).await;
            }
        }
    )*};
}

#[cfg(target_os = "linux")]
mod activation;
mod beside_axum;
mod clients;
mod http2;
mod listeners;
mod reporting;
mod requests;
mod searching;
mod stopping;
mod streams;
mod support;
mod tcp;
mod time_limits;
mod tls;
