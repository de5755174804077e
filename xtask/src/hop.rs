//! Runs the hop benchmark in rounds, each peer in turn, so that a machine whose speed drifts favours none.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::shell::{Run, command, root, target};
use crate::{setup, test};

pub(crate) const SCRIPT: &str = "tests/hop-bench";
pub(crate) const ROUNDS: usize = 5;
const PEERS: [&str; 6] = ["envoy", "haproxy", "lateen", "haproxy_tcp", "lateen_tcp", "node_tcp"];
/// What stands before each figure in the script's output.
const LABELS: [&str; 6] = ["p50(1 conn)", "req/s(64)", "proxy cpu us/req", "rss MB", "conns/s", "bulk Gbit/s"];

pub(crate) fn run(rounds: usize) -> Result<()> {
    setup::for_benchmarks()?;
    test::build_release()?;
    let mut samples = BTreeMap::<_, Vec<f64>>::new();
    for peer in PEERS.iter().cycle().take(rounds * PEERS.len()) {
        let mut script = command(root().join(SCRIPT));
        script.arg(peer).env("LATEEN", target().join("release/lateen")).env("ENVOY", test::envoy()?);
        // One refused connection fails a run, and should not cost all the rounds before it.
        let line = script.read().or_else(|| script.read());
        let line = line.with_context(|| format!("{SCRIPT} {peer} failed; run it alone to see why"))?;
        print!("{line}");
        for (label, value) in LABELS.iter().filter_map(|label| Some((label, figure(&line, label)?))) {
            samples.entry((peer, label)).or_default().push(value);
        }
    }
    println!("\nmedians, with times in microseconds");
    for peer in &PEERS {
        print!("{peer:12}");
        for label in &LABELS {
            if let Some(values) = samples.get_mut(&(peer, label)) {
                values.sort_by(f64::total_cmp);
                print!("{label} {:<9.1}", values[values.len() / 2]);
            }
        }
        println!();
    }
    Ok(())
}

fn figure(line: &str, label: &str) -> Option<f64> {
    let word = line.split_once(label)?.1.split_whitespace().next()?;
    match word.strip_suffix("ms") {
        Some(milliseconds) => milliseconds.parse().ok().map(|time: f64| time * 1000.0),
        None => word.trim_end_matches("us").parse().ok(),
    }
}
