//! Makes each stage panic or spend its budget, from within the trace that it emits as it starts.

use crate::support::{Workspace, text};
use conure::inkwell::context::Context;
use conure::inkwell::module::Module;
use conure::{Error, Flags, Report, Verdict};
use std::sync::Mutex;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{self, Layer};
use tracing_subscriber::prelude::*;

/// Between them, these reach every stage.
const SOURCE: &str = "
void product(long n, double C[n][n], double A[n][n], double B[n][n]) {
  for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) {
    double sum = 0;
    for (long k = 0; k < n; k++) sum += A[i][k] * B[k][j];
    C[i][j] = sum;
  }
}
int total(long n, int A[n][n]) {
  int sum = 0;
  for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) sum += A[j][i];
  return sum;
}
void unrolled(long n, double A[n][n]) {
#pragma unroll 2
  for (long i = 0; i < n; i++) for (long j = 1; j < n; j++) A[i][j] += A[i][j - 1];
}";

/// The stages that have started, and the one that is to fail with what it then does.
struct Plot {
    seen: Vec<String>,
    victim: Option<(String, fn())>,
}

static PLOT: Mutex<Plot> = Mutex::new(Plot { seen: Vec::new(), victim: None });

struct Saboteur;

impl<S: Subscriber> Layer<S> for Saboteur {
    fn on_event(&self, event: &Event, _: layer::Context<S>) {
        event.record(&mut |field: &Field, stage: &dyn std::fmt::Debug| {
            if field.name() == "starts" {
                let (stage, mut plot) = (format!("{stage:?}"), PLOT.lock().unwrap());
                let fault = plot.victim.as_ref().filter(|(victim, _)| *victim == stage).map(|&(_, fault)| fault);
                plot.seen.push(stage);
                drop(plot);
                fault.inspect(|fault| fault());
            }
        });
    }
}

fn flags(words: &[&str]) -> Flags {
    Flags::from_words(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>()).unwrap()
}

/// The report, and the module afterwards.
fn optimize(workspace: &Workspace, words: &[&str]) -> Result<(Report, String), Error> {
    let context = Context::create();
    let module = Module::parse_bitcode_from_path(workspace.path("input.bc"), &context).unwrap();
    let report = conure::optimize(&module, &flags(words).options())?;
    module.verify().unwrap();
    Ok((report, text(module.print_to_string().to_bytes())))
}

#[test]
fn a_stage_that_fails_costs_its_nest_alone() {
    tracing_subscriber::registry().with(Saboteur).init();
    let workspace = Workspace::from_c(SOURCE, &[]);
    let mut stages: Vec<(String, &str)> = Vec::new();
    for function in ["--only-function=product", "--only-function=total", "--only-function=unrolled"] {
        assert!(optimize(&workspace, &[function]).unwrap().1.contains("conure.loops"), "{function}");
        for stage in std::mem::take(&mut PLOT.lock().unwrap().seen) {
            stages.extend(stages.iter().all(|(known, _)| *known != stage).then_some((stage, function)));
        }
    }
    assert!(stages.len() >= 20, "{stages:?}");
    let (_, untouched) = optimize(&workspace, &["--limit=0"]).unwrap();

    // By then the original is rewired. This one has a value that leaves its nest.
    assert!(stages.iter().any(|(stage, _)| stage == "verifying"));
    stages.push(("verifying".into(), "--only-function=total"));

    let mut abandoned = std::collections::BTreeSet::new();
    for (stage, function) in stages {
        PLOT.lock().unwrap().victim = Some((stage.clone(), || std::panic::resume_unwind(Box::new("sabotage"))));
        let (report, module) = optimize(&workspace, &[function]).unwrap();
        let warning = flags(&[]).publish(&report).unwrap();
        assert!(warning.starts_with("conure: warning: ") && warning.contains("sabotage"), "{stage}: {warning}");
        assert!(warning.lines().count() == 1 && warning.contains("please report it"), "{stage}: {warning}");
        assert_eq!(module, untouched, "{stage}");
        assert!(matches!(optimize(&workspace, &[function, "--strict"]), Err(Error::Fault(_))), "{stage}");

        if ["lifting", "lowering", "verifying"].contains(&&*stage) {
            continue;
        }
        PLOT.lock().unwrap().victim = Some((stage.clone(), || _ = conure_polyhedra::budget::spend(u64::MAX)));
        let (report, module) = optimize(&workspace, &[function, "--strict", "--stats"]).unwrap();
        let counters: serde_json::Map<_, _> = serde_json::from_str(&report.statistics().to_json()).unwrap();
        let spent = counters.into_iter().filter(|(name, count)| name.ends_with(".abandoned") && count != 0);
        let spent: Vec<String> = spent.map(|(name, _)| name).collect();
        // A pass that the nest can do without is skipped.
        if !matches!(report.remarks[0].verdict, Verdict::Optimized(_)) {
            assert!(module == untouched && !spent.is_empty(), "{stage}: {}", report.remarks[0]);
        }
        abandoned.extend(spent);
    }
    let all: serde_json::Map<_, _> = serde_json::from_str(&Report::default().statistics().to_json()).unwrap();
    let never: Vec<&String> =
        all.keys().filter(|name| name.ends_with(".abandoned") && !abandoned.contains(*name)).collect();
    assert!(never.is_empty(), "{never:?}");
}
