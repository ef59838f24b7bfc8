//! Finds a lost write in an axum application that knows nothing of the testkit, with a real client.
//!
//! The handler answers at once and saves the order in a spawned task. Nothing waits for that task, so
//! the database can close first.

use std::time::Duration;

use controls_testkit::{BoxError, Search, Sim};
use tokio::net::TcpListener;

mod shop {
    use std::sync::{Arc, Mutex};
    use std::time::Duration;

    use axum::Router;
    use axum::extract::{Extension, Path};
    use axum::routing::post;
    use controls_tokio::{Context, Controller, Error, HttpServer, Service};
    use tokio::net::TcpListener;

    #[derive(Default)]
    pub(crate) struct Database {
        pub(crate) orders: Vec<u32>,
        is_closed: bool,
    }

    pub(crate) type Shared = Arc<Mutex<Database>>;

    async fn save(database: Shared, order: u32) {
        tokio::time::sleep(Duration::from_millis(800)).await;
        let mut database = database.lock().unwrap();
        if !database.is_closed {
            database.orders.push(order);
        }
    }

    pub(crate) fn start(
        listener: TcpListener,
        database: Shared,
        is_mended: bool,
    ) -> Result<Controller, Error> {
        let (app, to_close) = (Controller::new(controls_tokio::runtime()), database.clone());
        app.register(Service::cleanup("database", |_| async move {
            to_close.lock().unwrap().is_closed = true;
            Ok(())
        }))?;
        let place = async move |Extension(cx): Extension<Context>, Path(order)| {
            if is_mended {
                // The service has not stopped until its subtasks have ended.
                cx.spawn(save(database, order));
            } else {
                tokio::spawn(save(database, order));
            }
        };
        let api = HttpServer::new(listener, Router::new().route("/orders/{id}", post(place)));
        app.register(Service::of("api", api).depends_on("database"))?;
        app.start()?;
        Ok(app)
    }
}

/// Places orders until one is refused, and returns those that were confirmed.
async fn customer(url: String) -> Vec<u32> {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut confirmed = Vec::new();
    for order in 1..=100 {
        tokio::time::sleep(Duration::from_millis(40)).await;
        match client.post(format!("{url}/{order}")).send().await {
            Ok(response) if response.status().is_success() => confirmed.push(order),
            _ => break,
        }
    }
    confirmed
}

fn no_confirmed_order_is_lost(sim: &Sim, is_mended: bool) {
    let listener = sim.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/orders", listener.local_addr().unwrap());
    let database = shop::Shared::default();
    let app = shop::start(listener, database.clone(), is_mended).unwrap();
    let customer = tokio::spawn(customer(url));

    let outcome = sim.stop_anywhere(Duration::from_millis(100), &app);

    assert!(outcome.is_clean(), "{outcome}");
    let confirmed = sim.block_on(customer).unwrap();
    assert_eq!(
        database.lock().unwrap().orders,
        confirmed,
        "an order was lost"
    );
}

fn main() -> Result<(), BoxError> {
    let search = Search::new().on_tokio();
    let finding = search
        .find(|sim| no_confirmed_order_is_lost(sim, false))
        .err();
    println!("{}\n", finding.ok_or("the lost write was not found")?);

    println!("Mended:");
    println!(
        "{}",
        search.find(|sim| no_confirmed_order_is_lost(sim, true))?
    );
    Ok(())
}
