//! Optimizes a module inside a JIT compiler, and runs it.

use conure::inkwell::OptimizationLevel;
use conure::inkwell::context::Context;
use conure::inkwell::memory_buffer::MemoryBuffer;
use conure::inkwell::targets::TargetMachine;

/// Adds each column of `a` to its cell of `sums`, the slow way: one column at a time.
const SOURCE: &str = "
define void @column_sums(i64 %n, ptr %sums, ptr %a) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %column, label %done
column:
  %j = phi i64 [ 0, %entry ], [ %next.j, %column.end ]
  %sum.at = getelementptr inbounds double, ptr %sums, i64 %j
  br label %row
row:
  %i = phi i64 [ 0, %column ], [ %next.i, %row ]
  %start = mul nsw i64 %i, %n
  %index = add nsw i64 %start, %j
  %cell.at = getelementptr inbounds double, ptr %a, i64 %index
  %cell = load double, ptr %cell.at
  %old = load double, ptr %sum.at
  %new = fadd double %old, %cell
  store double %new, ptr %sum.at
  %next.i = add nsw i64 %i, 1
  %more.rows = icmp slt i64 %next.i, %n
  br i1 %more.rows, label %row, label %column.end
column.end:
  %next.j = add nsw i64 %j, 1
  %more.columns = icmp slt i64 %next.j, %n
  br i1 %more.columns, label %column, label %done
done:
  ret void
}";

type ColumnSums = unsafe extern "C" fn(i64, *mut f64, *const f64);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = Context::create();
    let module =
        context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(SOURCE.as_bytes(), "jit"))?;
    module.set_triple(&TargetMachine::get_default_triple());
    for remark in conure::optimize(&module, &conure::Options::default())?.remarks {
        println!("{remark}");
    }

    const N: usize = 500;
    let (a, mut sums): (Vec<f64>, _) = ((0..N * N).map(|index| (index % N) as f64).collect(), [0.0; N]);
    let engine = module.create_jit_execution_engine(OptimizationLevel::Aggressive)?;
    // SAFETY: this is the function's type, and the arrays have the sizes that it assumes.
    unsafe { engine.get_function::<ColumnSums>("column_sums")?.call(N as i64, sums.as_mut_ptr(), a.as_ptr()) };
    assert!(sums.iter().enumerate().all(|(column, &sum)| sum == (column * N) as f64));
    println!("the last sum is {}", sums[N - 1]);
    Ok(())
}
