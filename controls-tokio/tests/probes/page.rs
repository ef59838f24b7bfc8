use std::pin::pin;
use std::time::Duration;

use axum::http::Request;
use controls_tokio::{Child, Probes, RestartPolicy, Supervisor};
use tower::ServiceExt;

use crate::support::{World, failing, idle};

fn workers(count: usize) -> impl Iterator<Item = Child> {
    (0..count)
        .rev()
        .map(|n| Child::new(format!("worker-{n}"), idle))
}

fn section<'a>(page: &'a str, id: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("<section id=\"{id}\">")).unwrap();
    rest.split_once("</section>").unwrap().0
}

#[test]
fn trouble_comes_first_on_a_small_page_among_100_000_children() {
    let world = World::new([]);
    world.attach([failing("flapping", "no").restart(RestartPolicy::on_failure())]);
    world.sim.advance(Duration::from_millis(1100));
    world.attach(workers(100_000).chain([failing("broken", "no")]));
    let page = world.get("/statusz").1;
    let trouble = section(&page, "trouble");
    assert!(trouble.find(">broken<").unwrap() < trouble.find(">flapping<").unwrap());
    assert!(trouble.contains("retry in") && !trouble.contains("worker-"));
    assert!(page.find(">broken<").unwrap() < page.find("worker-").unwrap());
    assert!(page.contains("and 99,992 more (in all: 100,000 running, 1 backoff, 1 failed)"));
    assert!(page.len() < 20_000, "{}", page.len());
}

#[test]
fn the_page_is_bounded_when_everything_fails_at_length() {
    let mut world = World::new([]);
    world.probes = Probes::new(&world.app).show_errors();
    let error = "e".repeat(100_000).leak();
    world.attach((0..1000).map(|n| failing(&format!("{n:01000}"), error)));
    let page = world.get("/statusz").1;
    assert!(section(&page, "trouble").contains("and 900 more"));
    assert!(page.len() < 120_000, "{}", page.len());
}

#[test]
fn a_search_puts_the_whole_name_first_and_knows_paths() {
    let world = World::new([]);
    world.attach(workers(2000));
    let page = world.get("/statusz?q=+Worker-1+").1;
    let found = section(&page, "found");
    assert!(found.find(">worker-1<").unwrap() < found.find(">worker-1999<").unwrap());
    assert!(found.contains("<small>1,111</small>"));
    assert!(
        section(&world.get("/statusz?q=pool%2Fworker-1234").1, "found").contains(">worker-1234<")
    );
    assert!(
        world
            .get("/statusz?q=nobody")
            .1
            .contains("No unit has such a name")
    );
}

#[test]
fn trouble_is_found_beneath_an_owner_that_the_outline_leaves_out() {
    let world = World::new([]);
    let nested = Supervisor::new(world.sim.runtime());
    nested.attach(failing("deep", "no")).unwrap();
    world.attach(workers(50).chain([Child::of("eu", nested.clone())]));
    let page = world.get("/statusz").1;
    assert!(section(&page, "trouble").contains("pool/eu/</bdi><bdi>deep<"));
    assert!(!section(&page, "tree").contains("deep"));
}

#[test]
fn a_long_search_gives_the_thread_back_as_it_goes() {
    let world = World::new([]);
    world.attach(workers(10_000));
    let request = Request::get("/statusz?q=x").body(()).unwrap();
    let mut answer = pin!(world.probes.clone().oneshot(request));
    let mut polls = 0;
    let counted = std::future::poll_fn(|cx| {
        polls += 1;
        answer.as_mut().poll(cx)
    });
    world.sim.block_on(counted).unwrap();
    assert!(polls > 10_000 / 256, "{polls}");
}

#[test]
fn names_errors_and_searches_stay_text() {
    let mut world = World::new([]);
    world.probes = Probes::new(&world.app).show_errors();
    world.attach([failing("<u>name</u>", "<u>error</u>")]);
    let response = world.send("GET", "/statusz?q=%22%3E%3Cu%3E");
    let page = response.body();
    assert!(!page.contains("<u>") && page.contains("value=\"&quot;&gt;&lt;u&gt;\""));
    assert!(page.contains("&lt;u&gt;name") && page.contains("&lt;u&gt;error"));
    let policy = response.headers()["content-security-policy"]
        .to_str()
        .unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
}

#[test]
fn a_unit_that_waits_is_shown_so_and_not_as_trouble() {
    let world = World::new([]);
    world.attach([Child::new("sweeper", idle).run_while(futures::stream::pending())]);
    let page = world.get("/statusz").1;
    assert!(
        page.contains(">waiting<") && page.contains("condition"),
        "{page}"
    );
    assert!(
        !page.contains("<section id=\"trouble\">")
            || !section(&page, "trouble").contains("sweeper")
    );
}

#[test]
fn a_scheduled_job_shows_its_next_turn_and_those_that_it_missed() {
    let world = World::new([]);
    let nightly = controls_tokio::Schedule::cron("30 2 * * *", "UTC").unwrap();
    world.attach([Child::scheduled("backup", nightly, |_| async { Ok(()) })]);
    world.sim.run_until_idle();
    world
        .sim
        .set_wall_clock(world.sim.wall_time() + Duration::from_hours(24));
    world.sim.run_until_idle();
    let page = world.get("/statusz").1;
    assert!(page.contains("next turn in 2h 29m") && page.contains("1 missed"));
}
