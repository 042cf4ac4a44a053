//! Estimates, at run time, whether loops have enough work for threads. The middle iteration of a loop stands for all.

use crate::ffi::Value;
use crate::lower::error::Result;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::{floor_div, max, min};
use conure_polyhedra::ast::Expr;
use conure_scop_model::program::{Code, For, Tile};
use conure_scop_model::{LoopKind, Scop};

/// The most work that any loop in `code` needs to take threads, if it has such a loop.
pub(super) fn threshold(scop: &Scop, code: &Code) -> Option<u32> {
    match code {
        Code::Block(codes) => codes.iter().filter_map(|code| threshold(scop, code)).max(),
        Code::If(_, then, otherwise) => [then, otherwise].into_iter().filter_map(|code| threshold(scop, code)).max(),
        Code::For(header) => scop.loops[header.id].kind.threads_from().or_else(|| threshold(scop, &header.body)),
        Code::Run(..) | Code::Tile(..) => None,
    }
}

/// The operations that `code` runs.
pub(super) fn total(eval: Evaluator, code: &Code, counters: &[Value]) -> Result<Value> {
    let (b, of) = (&eval.f.b, |code| total(eval, code, counters));
    match code {
        Code::Block(codes) => codes.iter().try_fold(b.i64(0), |sum, code| Ok(b.add(sum, of(code)?))),
        Code::If(_, then, otherwise) => Ok(b.add(of(then)?, of(otherwise)?)),
        Code::For(header) => of_loop(eval, header, counters),
        Code::Run(statement, _) => Ok(b.i64(eval.scop().statements[*statement].body.len() as i64)),
        Code::Tile(tile, arguments) => of_tile(eval, tile, eval.exprs(arguments, counters)?),
    }
}

/// The operations in one run of the largest loop on threads in `code`.
pub(super) fn largest_on_threads(eval: Evaluator, code: &Code, counters: &[Value]) -> Result<Value> {
    let (b, of) = (&eval.f.b, |code| largest_on_threads(eval, code, counters));
    match code {
        Code::Block(codes) => codes.iter().try_fold(b.i64(0), |most, code| Ok(max(b, [most, of(code)?]))),
        Code::If(_, then, otherwise) => Ok(max(b, [of(then)?, of(otherwise)?])),
        Code::For(header) if eval.scop().loops[header.id].kind.threads_from().is_some() => {
            of_loop(eval, header, counters)
        }
        Code::For(header) if threshold(eval.scop(), code).is_some() => {
            let (middle, _) = middle_and_trips(eval, &header.lower, &header.upper, header.step, counters)?;
            largest_on_threads(eval, &header.body, &eval.with_counter(counters, header, middle))
        }
        Code::For(_) | Code::Run(..) | Code::Tile(..) => Ok(b.i64(0)),
    }
}

pub(super) fn of_loop(eval: Evaluator, header: &For, counters: &[Value]) -> Result<Value> {
    let (middle, trips) = middle_and_trips(eval, &header.lower, &header.upper, header.step, counters)?;
    Ok(eval.f.b.mul(trips, total(eval, &header.body, &eval.with_counter(counters, header, middle))?))
}

fn of_tile(eval: Evaluator, tile: &Tile, mut dims: Vec<Value>) -> Result<Value> {
    let nodes: usize = tile.parts.iter().map(|part| eval.scop().statements[part.statement].body.len()).sum();
    let mut work = eval.f.b.i64(nodes as i64 * i64::from(tile.shape.rows * tile.shape.vectors));
    for (lower, upper) in &tile.loops {
        let (middle, trips) = middle_and_trips(eval, lower, upper, 1, &dims)?;
        dims.push(middle);
        work = eval.f.b.mul(work, trips);
    }
    Ok(work)
}

/// The operations that lie between the starts of two iterations of a doacross loop with this body.
pub(super) fn lead(eval: Evaluator, body: &Code, counters: &[Value]) -> Result<Value> {
    let (b, of) = (&eval.f.b, |code| lead(eval, code, counters));
    match body {
        Code::Block(codes) => codes.iter().try_fold(b.i64(0), |sum, code| Ok(b.add(sum, of(code)?))),
        Code::If(_, then, otherwise) => Ok(b.add(of(then)?, of(otherwise)?)),
        Code::For(header) => {
            let (middle, trips) = middle_and_trips(eval, &header.lower, &header.upper, header.step, counters)?;
            let LoopKind::Stages { gap } = eval.scop().loops[header.id].kind else { return Ok(b.i64(0)) };
            let stages = min(b, [trips, b.i64(i64::from(gap) + 1)]);
            Ok(b.mul(stages, total(eval, &header.body, &eval.with_counter(counters, header, middle))?))
        }
        Code::Run(..) | Code::Tile(..) => Ok(b.i64(0)),
    }
}

fn middle_and_trips(eval: Evaluator, lower: &Expr, upper: &Expr, step: i64, dims: &[Value]) -> Result<(Value, Value)> {
    let (b, lower, upper) = (&eval.f.b, eval.expr(lower, dims)?, eval.expr(upper, dims)?);
    let span = max(b, [b.sub(upper, lower), b.i64(0)]);
    Ok((b.add(lower, floor_div(b, span, 2)), b.add(floor_div(b, span, step), b.i64(1))))
}
