//! Runs each measurement in a process of its own, alternating the two fleets, and prints medians.

mod fleets;
mod worker;

use std::num::NonZeroUsize;
use std::process::{Command, Stdio};

use controls_tokio::BoxError;
use tokio::runtime::Builder;

use fleets::{Bare, Supervised};
pub(crate) use fleets::{Fleet, start_fleet};

pub(crate) const FLEET_SIZES: &[usize] = &[100, 10_000, 1_000_000];
const FLAVORS: [&str; 2] = ["multi_thread", "current_thread"];
const USAGE: &str = "options: --workload NAME, --children N, --flavor NAME, --runs N";

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) unit: &'static str,
    /// The numbers of children, unless `--children` gives one.
    pub(crate) sizes: &'static [usize],
}

pub(crate) trait Bench {
    const WORKLOADS: &[Workload];

    /// Takes one measurement on an empty fleet, with a child for each name.
    async fn measure(workload: &str, fleet: &mut impl Fleet, names: &[String]) -> f64;
}

/// One row of the table.
struct Case<'a> {
    workload: &'a Workload,
    flavor: &'a str,
    children: usize,
}

pub(crate) fn main<B: Bench>() -> Result<(), BoxError> {
    let mut args = pico_args::Arguments::from_env();
    args.contains("--bench");
    let workload = args.opt_value_from_str("--workload")?;
    let flavor = args.opt_value_from_str("--flavor")?;
    let children: Option<NonZeroUsize> = args.opt_value_from_str("--children")?;
    let runs = args
        .opt_value_from_str("--runs")?
        .map_or(5, NonZeroUsize::get);
    // With this the process takes one measurement itself, which also suits a profiler.
    let fleet: Option<String> = args.opt_value_from_str("--fleet")?;
    if let Some(unknown) = args.finish().first() {
        return Err(format!("unknown argument {unknown:?}; {USAGE}").into());
    }

    let flavors = select(&FLAVORS, flavor, |flavor| flavor)?;
    let mut cases = Vec::new();
    for workload in select(B::WORKLOADS, workload, |workload| workload.name)? {
        let sizes = children.map_or_else(|| workload.sizes.to_vec(), |n| vec![n.get()]);
        for flavor in &flavors {
            cases.extend(sizes.iter().map(|&children| Case {
                workload,
                flavor,
                children,
            }));
        }
    }
    match (fleet.as_deref(), &cases[..]) {
        (None, _) => print_table(&cases, runs),
        (Some("controls"), [case]) => measure_here::<B, Supervised>(case),
        (Some("bare"), [case]) => measure_here::<B, Bare>(case),
        _ => Err("--fleet takes controls or bare, with one workload, flavor and size".into()),
    }
}

/// The choice named `wanted`, or else all of them.
fn select<T>(
    choices: &[T],
    wanted: Option<String>,
    name: fn(&T) -> &str,
) -> Result<Vec<&T>, String> {
    let Some(wanted) = wanted else {
        return Ok(choices.iter().collect());
    };
    let found = choices.iter().find(|choice| name(choice) == wanted);
    found.map(|choice| vec![choice]).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(name).collect();
        format!("{wanted} is not one of {}", names.join(", "))
    })
}

fn print_table(cases: &[Case<'_>], runs: usize) -> Result<(), BoxError> {
    println!("| workload | flavor | children | unit | controls | bare | controls / bare |");
    println!("|---|---|--:|---|--:|--:|--:|");
    for case in cases {
        let (mut ours, mut bare) = (Vec::new(), Vec::new());
        for _ in 0..runs {
            ours.push(measure_apart(case, "controls")?);
            bare.push(measure_apart(case, "bare")?);
        }
        let (ours, bare) = (median(ours), median(bare));
        let Workload { name, unit, .. } = case.workload;
        println!(
            "| {name} | {} | {} | {unit} | {ours:.0} | {bare:.0} | {:.2} |",
            case.flavor,
            case.children,
            ours / bare,
        );
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn measure_apart(case: &Case<'_>, fleet: &str) -> Result<f64, BoxError> {
    let output = Command::new(std::env::current_exe()?)
        .args(["--fleet", fleet, "--workload", case.workload.name])
        .args(["--flavor", case.flavor])
        .args(["--children", &case.children.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("a run of {fleet} ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn measure_here<B: Bench, F: Fleet>(case: &Case<'_>) -> Result<(), BoxError> {
    let mut builder = match case.flavor {
        "multi_thread" => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    let tokio = builder.worker_threads(2).enable_time().build()?;
    let names: Vec<_> = (0..case.children).map(|n| format!("child-{n}")).collect();
    tokio.block_on(async {
        // Starting tokio's workers is no part of the measurement.
        tokio::spawn(async {}).await?;
        let mut fleet = F::new();
        let figure = B::measure(case.workload.name, &mut fleet, &names).await;
        fleet.stop().await;
        assert_eq!(worker::exited(), names.len());
        println!("{figure}");
        Ok(())
    })
}
