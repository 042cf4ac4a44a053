//! The cost of each operation of `conure-polyhedra`, and how it grows.

use std::time::Duration;

use conure_benches::{Program, tiling, wedges};
use conure_polyhedra::scheduler::{self, Options};
use conure_polyhedra::{Result, Set, ast};
use criterion::{Criterion, criterion_group, criterion_main};

fn time<T>(criterion: &mut Criterion, name: &str, operation: impl Fn() -> Result<T>) {
    criterion.bench_function(name, |bencher| bencher.iter(|| operation().expect("the operation succeeds")));
}

fn operands(dims: usize, disjuncts: usize, params: usize) -> [Set; 2] {
    [0, 2].map(|offset| wedges(dims, disjuncts, params, offset).expect("the spaces agree"))
}

fn operations(criterion: &mut Criterion) {
    let [a, b] = operands(3, 3, 2);
    let (text, tiles) = (a.to_string(), tiling(&a).expect("the spaces agree"));
    let (points, pairs) = (tiles.reverse(), b.identity());
    time(criterion, "core/parse", || text.parse::<Set>());
    time(criterion, "core/print", || Ok(a.to_string()));
    time(criterion, "core/is_empty", || a.is_empty());
    time(criterion, "core/is_subset", || b.is_subset(&a));
    time(criterion, "core/is_equal", || a.is_equal(&b));
    time(criterion, "core/intersect", || a.intersect(&b));
    time(criterion, "core/union", || a.union(&b));
    time(criterion, "core/subtract", || a.subtract(&b));
    time(criterion, "core/complement", || a.complement());
    time(criterion, "core/project_out", || a.project_out(1, 2));
    time(criterion, "core/coalesce", || a.coalesce());
    time(criterion, "core/gist", || a.gist(&b));
    time(criterion, "core/affine_hull", || a.affine_hull());
    time(criterion, "core/simple_hull", || a.simple_hull());
    time(criterion, "core/sample", || a.sample());
    time(criterion, "core/lexmin", || a.lexmin());
    time(criterion, "core/lexmax", || a.lexmax());
    time(criterion, "core/reverse", || Ok(tiles.reverse()));
    time(criterion, "core/domain", || tiles.domain());
    time(criterion, "core/range", || tiles.range());
    time(criterion, "core/deltas", || pairs.deltas());
    time(criterion, "core/apply_range", || tiles.apply_range(&points));
}

fn growth(criterion: &mut Criterion) {
    let dims = [2, 4, 8].map(|count| ("dimensions", count, operands(count, 2, 1)));
    let disjuncts = [1, 4, 16].map(|count| ("disjuncts", count, operands(3, count, 1)));
    let params = [1, 4, 16].map(|count| ("parameters", count, operands(3, 2, count)));
    for (axis, count, [a, b]) in dims.into_iter().chain(disjuncts).chain(params) {
        time(criterion, &format!("{axis}/subtract/{count}"), || a.subtract(&b));
        time(criterion, &format!("{axis}/coalesce/{count}"), || a.coalesce());
        time(criterion, &format!("{axis}/lexmin/{count}"), || a.lexmin());
    }
}

fn programs(criterion: &mut Criterion) {
    type Make = fn(usize) -> Result<Program>;
    let kinds: [(&str, Make); 3] =
        [("stencils", Program::stencils), ("iterated", Program::iterated_stencils), ("products", Program::products)];
    let (options, context) = (Options::default(), "[n] -> { : n > 1 }".parse().expect("the notation is right"));
    for (kind, make) in kinds {
        for statements in [10, 30, 100, 300] {
            let program = make(statements).expect("the notation is right");
            let problem = program.problem().expect("dataflow succeeds");
            let schedule = scheduler::compute(&problem, &options).expect("the program has an order");
            time(criterion, &format!("flow/{kind}/{statements}"), || program.problem());
            time(criterion, &format!("schedule/{kind}/{statements}"), || scheduler::compute(&problem, &options));
            time(criterion, &format!("ast/{kind}/{statements}"), || ast::build(&schedule, &context));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = operations, growth, programs
}
criterion_main!(benches);
