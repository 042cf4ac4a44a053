//! The cycles that the host waits for loops on a GPU, at given sizes: for the transfers, and for each launch.

use crate::sizes::Sizes;
use crate::target::gpu::{self, Load};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Atom, Int};
use conure_scop_model::device::Offload;
use conure_scop_model::program::{Code, For};
use conure_scop_model::{LoopKind, Scop, Statement, Storage};

/// The iterations of a loop of the host that stand for all. In a kernel, the middle one does.
const SAMPLES: i64 = 4;

pub(crate) fn cycles(scop: &Scop, code: &Code, offload: &Offload, sizes: &Sizes) -> f64 {
    let mut walk = Walk { scop, sizes, counters: Vec::new() };
    let extent = |aff: &Aff| {
        let is_its = |id| matches!(aff.terms(), [(Atom::Param(name), _)] if offload.scop.params[name] == id);
        offload.shapes.iter().find(|shape| is_its(shape.0)).map_or(0, |(_, value)| walk.value(value)) as f64
    };
    let mut transfers = 0.0;
    for buffer in &offload.buffers {
        let array = &offload.scop.arrays[buffer.array];
        let Storage::Scratch { extents } = &array.storage else { unreachable!("a buffer is a scratch array") };
        let bytes = extents.iter().map(extent).product::<f64>() * f64::from(array.element.bytes());
        transfers += f64::from(u8::from(buffer.is_uploaded) + u8::from(buffer.is_downloaded)) * gpu::transfer(bytes);
    }
    transfers + walk.host(code)
}

struct Walk<'a> {
    scop: &'a Scop,
    sizes: &'a Sizes,
    counters: Vec<Int>,
}

impl Walk<'_> {
    fn value(&self, expr: &Expr) -> i64 {
        expr.eval(&self.counters, &|name| self.sizes.get(name)).and_then(|value| value.to_i64()).unwrap_or(0)
    }

    fn trips(&self, header: &For) -> i64 {
        ((self.value(&header.upper) - self.value(&header.lower)).div_euclid(header.step) + 1).max(0)
    }

    fn enter(&mut self, header: &For, iteration: i64) {
        let counter = self.value(&header.lower) + iteration * header.step;
        self.counters.resize(header.depth, Int::ZERO);
        self.counters.push(counter.into());
    }

    /// Whether a loop lies around loops on the GPU, and is none itself.
    fn launches(&self, header: &For) -> bool {
        let is_on_gpu = |&id: &_| self.scop.loops[id].kind.is_on_gpu();
        let mut inside =
            header.body.runs().map(|(index, _)| self.scop.statements[index].loops.split_at(header.depth + 1));
        inside.any(|(around, within)| !around.iter().any(is_on_gpu) && within.iter().any(is_on_gpu))
    }

    fn host(&mut self, code: &Code) -> f64 {
        match code {
            Code::Block(codes) => codes.iter().map(|code| self.host(code)).sum(),
            Code::If(test, then, otherwise) => self.host(if self.value(test) != 0 { then } else { otherwise }),
            Code::For(header) if self.launches(header) => {
                let trips = self.trips(header);
                let samples = trips.min(SAMPLES);
                let mut sample = |number: i64| {
                    self.enter(header, trips / samples * number + trips / samples / 2);
                    self.host(&header.body) * trips as f64 / samples as f64
                };
                (0..samples).map(&mut sample).sum()
            }
            _ => self.kernel(code).cycles(),
        }
    }

    fn kernel(&mut self, code: &Code) -> Load {
        match code {
            Code::Block(codes) => codes.iter().map(|code| self.kernel(code)).fold(Load::default(), |all, one| Load {
                operations: all.operations + one.operations,
                span: all.span + one.span,
                bytes: all.bytes + one.bytes,
            }),
            Code::If(test, then, otherwise) => self.kernel(if self.value(test) != 0 { then } else { otherwise }),
            Code::For(header) => {
                let trips = self.trips(header);
                self.enter(header, trips / 2);
                let (each, trips) = (self.kernel(&header.body), trips as f64);
                let in_turn = match self.scop.loops[header.id].kind {
                    LoopKind::GpuBlocks => 1.0,
                    kind => (trips / f64::from(kind.gpu_groups().unwrap_or(1))).ceil(),
                };
                Load { operations: each.operations * trips, span: each.span * in_turn, bytes: each.bytes * trips }
            }
            Code::Run(index, _) => instance(self.scop, &self.scop.statements[*index]),
            Code::Tile(..) => unreachable!("a kernel has no register tile"),
        }
    }
}

/// Memory is free where it is on the chip, where a warp shares an element, and where a thread keeps one through its inner loop.
fn instance(scop: &Scop, statement: &Statement) -> Load {
    let kinds: Vec<LoopKind> = statement.loops.iter().map(|&id| scop.loops[id].kind).collect();
    let lanes = kinds.iter().rposition(|kind| kind.gpu_groups().is_some());
    let start = kinds.iter().position(|kind| kind.is_on_gpu()).unwrap_or(0);
    let inner = (start..kinds.len()).rfind(|&depth| !kinds[depth].is_on_gpu());
    let is_local = |array| statement.loops[start..].iter().any(|&id| scop.loops[id].locals.contains(array));
    let accesses = statement.accesses().map(|(_, access)| access).filter(|access| !is_local(&access.array));
    let moving = accesses.filter(|access| inner.is_none_or(|depth| scop.step(access, depth) != Some(0)));
    let steps = moving.map(|access| lanes.and_then(|depth| scop.step(access, depth)));
    let bytes =
        steps.map(|step| step.map_or(gpu::SECTOR_BYTES, |step| (step.abs() as f64).min(gpu::SECTOR_BYTES))).sum();
    Load { operations: statement.body.len() as f64, span: statement.body.len() as f64, bytes }
}
