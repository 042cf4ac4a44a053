//! Puts a pass of one's own between the scalar passes and the scheduler.

use conure_passes::{Machine, Options, Pass, optimize};
use conure_scop_model::op::{Binary, Op, Type};
use conure_scop_model::{NodeKind, Scop};

const NEST: &str = "
scop doubled
context [n] -> { : 0 <= n <= 10000 }
array A: f64 [*, 8]
array B: f64 [*, 8]
for
  for
    [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n }
      A[j, i] = fmul(B[j, i], 2.0)
";

/// Rewrites `x * 2` as `x + x`, which has the same bits. Returns how often.
fn add_instead_of_doubling(scop: &mut Scop) -> usize {
    let mut count = 0;
    for body in scop.statements.iter_mut().map(|statement| &mut statement.body) {
        for id in body.keys() {
            if let NodeKind::Apply(Op::Binary(Binary::FMul), flags, ref operands) = body[id].kind
                && body[id].ty == Type::F64
                && body[operands[1]].kind == NodeKind::Constant(2f64.to_bits())
            {
                body[id].kind = NodeKind::Apply(Op::Binary(Binary::FAdd), flags, [operands[0]; 2][..].into());
                count += 1;
            }
        }
    }
    count
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let machine = Machine::for_target("x86_64", "znver4", "");
    // Each stretch of the pipeline is checked against its own input, so the pass between them answers for itself.
    let stretch = |scop: &Scop, passes: &[Pass]| {
        let mut options = Options::default();
        options.passes = Some(passes.to_vec());
        optimize(scop, &options, &machine)
    };
    let mut scop = stretch(&NEST.parse()?, &[Pass::Simplify, Pass::Forward, Pass::Delicm])?.scop;
    println!("{} rewritten", add_instead_of_doubling(&mut scop));
    let optimized = stretch(&scop, &[Pass::Simplify, Pass::Expand, Pass::Schedule])?;
    println!("{:?}\n{}", optimized.actions, optimized.scop);
    Ok(())
}
