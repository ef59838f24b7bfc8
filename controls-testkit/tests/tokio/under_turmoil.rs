//! The library under turmoil, which breaks the network. The manual shows the same set-up.

use controls_tokio::{Child, RestartPolicy, Supervisor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use turmoil::net::{TcpListener, TcpStream};

use crate::SECOND;

#[test]
fn a_child_restarts_through_a_partition_and_recovers() -> turmoil::Result {
    let mut network = turmoil::Builder::new()
        .simulation_duration(60 * SECOND)
        .build();
    network.host("broker", || async {
        let listener = TcpListener::bind("0.0.0.0:5672").await?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            tokio::spawn(async move {
                while stream.write_u8(1).await.is_ok() {
                    sleep(SECOND / 2).await;
                }
            });
        }
    });
    network.client("app", async {
        let workers = Supervisor::new(controls_tokio::runtime().with_seed(1));
        let consumer = Child::new("consumer", |cx| async move {
            let mut stream = timeout(SECOND, TcpStream::connect("broker:5672")).await??;
            while let Some(read) = cx.until_cancelled(timeout(SECOND, stream.read_u8())).await {
                read??;
            }
            Ok(())
        });
        workers.attach(consumer.restart(RestartPolicy::on_failure().backoff(SECOND, SECOND)))?;
        workers.start()?;
        let restarts = || workers.child("consumer").unwrap().restarts;

        sleep(5 * SECOND).await;
        assert_eq!(restarts(), 0);
        turmoil::partition("app", "broker");
        sleep(10 * SECOND).await;
        turmoil::repair("app", "broker");
        sleep(5 * SECOND).await;
        let after_repair = restarts();
        assert!(after_repair >= 3, "{after_repair}");
        sleep(10 * SECOND).await;
        assert_eq!(restarts(), after_repair);
        assert!(workers.stop(SECOND).await.is_clean());
        Ok(())
    });
    network.run()
}
