//! HotSpot's frames.

use anyhow::ensure;

use super::figures::{Stacks, percent};
use super::{Results, Verdict, Verdicts};

const LAYERS: [&str; 5] = ["main", "outer", "middle", "inner", "lambda"];

pub fn checks(results: &Results) -> Verdicts {
    let shares = Stacks::of(results, "java-shares", &["--inline"]);
    let shares = shares.and_then(|all| all.shares(|frame| method(frame, " Tiers.").unwrap_or("")));
    vec![
        ("an interpreted, a compiled and an inlined method", shares),
        ("Java's stacks", layers(results, "java-mixed")),
        (
            "Java's interpreted stacks",
            layers(results, "java-interpreted"),
        ),
    ]
}

/// The method's bare name, if `frame` has `class`.
fn method<'a>(frame: &'a str, class: &str) -> Option<&'a str> {
    frame.split_once(class)?.1.split(['(', '$']).next()
}

fn layers(results: &Results, step: &str) -> Verdict {
    let stacks = Stacks::of(results, step, &["--inline"])?;
    let (mut all, mut whole, mut named) = (0, 0, 0);
    for (frames, count) in &stacks.0 {
        let has = |name: &str| frames.iter().any(|frame| frame.starts_with(name));
        let mut methods =
            Vec::from_iter(frames.iter().filter_map(|frame| method(frame, " Layers.")));
        methods.dedup();
        if methods.is_empty() {
            continue;
        }
        let is_named = !has("[anon") && !frames.contains(&"Interpreter".to_owned());
        let can_exist = has("[cut short]") || !is_named || LAYERS.starts_with(&methods);
        ensure!(can_exist, "{}", frames.join(";"));
        all += count;
        whole += count * u64::from(has("JavaMain") || has("start_thread"));
        named += count * u64::from(is_named);
    }
    let [whole, named] = [whole, named].map(|part| percent(part, all));
    let figures = format!("of {all}, {whole:.1}% are whole, and {named:.1}% have all their names");
    ensure!(all >= 300 && whole >= 97.0 && named >= 97.0, "{figures}");
    Ok(figures)
}
