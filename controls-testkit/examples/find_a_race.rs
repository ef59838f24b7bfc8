//! Finds a shutdown race that plain order hides, and shows that the mended version has none.
//!
//! A shop confirms each order at once, and records it in a background task. The journal is
//! registered first, so it stops last and flushes what has been recorded. But nothing makes the
//! shop's stop wait for that background task.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_testkit::{BoxError, Context, Controller, RunResult, Search, Service, Sim};

const ORDER_EVERY: Duration = Duration::from_millis(40);
const FLUSH_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Orders {
    confirmed: Vec<u32>,
    buffered: Vec<u32>,
    on_disk: Vec<u32>,
}

type Shared = Arc<Mutex<Orders>>;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Racy,
    Mended,
}

async fn shop(cx: Context, orders: Shared, version: Version) -> RunResult {
    let mut order = 0;
    while cx.until_cancelled(cx.sleep(ORDER_EVERY)).await.is_some() {
        order += 1;
        orders.lock().unwrap().confirmed.push(order);
        // The mend: the shop has not stopped until this guard is dropped.
        let guard = (version == Version::Mended).then(|| cx.hold());
        let orders = orders.clone();
        cx.runtime().spawn(async move {
            orders.lock().unwrap().buffered.push(order);
            drop(guard);
        });
    }
    Ok(())
}

async fn journal(cx: Context, orders: Shared) -> RunResult {
    loop {
        let is_last = cx.until_cancelled(cx.sleep(FLUSH_EVERY)).await.is_none();
        let orders = &mut *orders.lock().unwrap();
        orders.on_disk.append(&mut orders.buffered);
        if is_last {
            return Ok(());
        }
    }
}

fn no_confirmed_order_is_lost(sim: &Sim, version: Version) {
    let (app, orders) = (Controller::new(sim.runtime()), Shared::default());
    let (for_journal, for_shop) = (orders.clone(), orders.clone());
    let journal = Service::once("journal", |cx| journal(cx, for_journal));
    let shop = Service::once("shop", move |cx| shop(cx, for_shop, version));
    app.register(journal).unwrap();
    app.register(shop).unwrap();
    app.start().unwrap();

    let outcome = sim.stop_anywhere(Duration::from_millis(250), &app);

    assert!(outcome.is_clean(), "{outcome}");
    let orders = orders.lock().unwrap();
    assert_eq!(orders.on_disk, orders.confirmed, "an order was lost");
}

fn main() -> Result<(), BoxError> {
    let racy = |sim: &Sim| no_confirmed_order_is_lost(sim, Version::Racy);
    let mended = |sim: &Sim| no_confirmed_order_is_lost(sim, Version::Mended);

    println!("In plain order, with the shutdown at every step:");
    println!("{}\n", Search::new().exhaustive(0).find(racy)?);

    println!("In other orders:");
    let finding = Search::new().find(racy).err();
    println!("{}\n", finding.ok_or("the race was not found")?);

    println!("Mended:");
    println!("{}", Search::new().find(mended)?);
    println!("{}", Search::new().exhaustive(usize::MAX).find(mended)?);
    Ok(())
}
