//! The rows and lanes of a register tile: their counters, their masks and their addresses.

use crate::ffi::Value;
use crate::lower::body::{Instance, Memory};
use crate::lower::error::Result;
use crate::lower::function::Range;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::{all, max, min};
use conure_polyhedra::Aff;
use conure_scop_model::Access;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::program::{Across, LaneForm, Lanes, NarrowEdge, Tile};

/// A tile in the function that it is emitted into.
#[derive(Clone, Copy)]
pub(super) struct Geometry<'a> {
    pub eval: Evaluator<'a>,
    pub tile: &'a Tile,
    /// The dimension of the row. The lane's is the next.
    pub row: usize,
    /// At a narrow edge, the first lane of the one vector that runs.
    pub first_lane: Option<Value>,
    /// The one vector that runs, where each runs all its rows in turn.
    pub only_vector: Option<u32>,
    /// The lane that later ones repeat, in a tile that has one.
    pub last_lane: Option<Value>,
}

/// One vector of one row.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub row: u32,
    pub vector: u32,
}

/// What is left of a range.
pub(super) struct Interval {
    pub range: Range,
    /// Whether anything is.
    pub any: Value,
}

impl<'a> Geometry<'a> {
    /// `outer` holds the values of the dimensions outside the tile.
    pub fn new(eval: Evaluator<'a>, tile: &'a Tile, outer: &[Value]) -> Result<Self> {
        let bounds = tile.last_lane.iter().map(|aff| eval.aff(aff, outer)).collect::<Result<Vec<_>>>()?;
        let last_lane = (!bounds.is_empty()).then(|| min(&eval.f.b, bounds));
        Ok(Geometry { eval, tile, row: outer.len() + tile.loops.len(), first_lane: None, only_vector: None, last_lane })
    }

    pub fn memory(self) -> Memory<'a> {
        Memory::new(self.eval)
    }

    /// Those of so many vectors that run.
    pub fn vectors(self, count: u32) -> std::ops::Range<u32> {
        self.only_vector.map_or(0..count, |vector| vector..vector + 1)
    }

    /// Whether none of `conditions` is negative.
    fn holds(self, conditions: &[Aff], placement: &[Aff], dims: &[Value]) -> Result<Value> {
        let b = &self.eval.f.b;
        let holds = |aff: &Aff| Ok(b.icmp(IntCompare::Sge, self.eval.aff(&aff.substitute(placement), dims)?, b.i64(0)));
        // They come in the order of their parameters' names, which would tell equal shared functions apart.
        let mut conditions: Vec<&Aff> = conditions.iter().collect();
        conditions.sort_by_key(|aff| aff.constant_term());
        Ok(all(b, conditions.into_iter().map(holds).collect::<Result<Vec<_>>>()?))
    }

    /// Narrows `range` to `lanes`.
    pub fn interval(self, lanes: &Lanes, range: Range, placement: &[Aff], dims: &[Value]) -> Result<Interval> {
        let b = &self.eval.f.b;
        let value = |aff: &Aff| self.eval.aff(&aff.substitute(placement), dims);
        let bounds =
            |outer, affs: &[Aff]| [Ok(outer)].into_iter().chain(affs.iter().map(value)).collect::<Result<Vec<_>>>();
        let (first, last) = (max(b, bounds(range.0, &lanes.first)?), min(b, bounds(range.1, &lanes.last)?));
        let conditions = self.holds(&lanes.conditions, placement, dims)?;
        Ok(Interval { range: (first, last), any: b.and(conditions, b.icmp(IntCompare::Sle, first, last)) })
    }

    /// Calls `emit` in a loop over the vectors if that of a narrow edge lies here, and else once.
    pub fn by_vectors(self, across: Across, dims: &[Value], emit: impl Fn(Geometry<'a>) -> Result) -> Result {
        let Some(lanes) = self.tile.narrow_lanes(across) else { return emit(self) };
        let (f, shape) = (self.eval.f, self.tile.shape);
        let placement: Vec<Aff> = (0..dims.len()).map(Aff::dim).collect();
        let Interval { range: (first, last), any } = self.interval(lanes, f.below(shape.lanes()), &placement, dims)?;
        // Each vector of the loop has one of those lanes.
        let first = match lanes.first.is_empty() {
            true => f.b.i64(0),
            false => f.b.select(any, f.b.and(first, f.b.i64(-i64::from(shape.width))), f.b.i64(i64::MAX)),
        };
        f.count((first, last), shape.width.into(), f.closed_loop_id(), |lane| {
            emit(Geometry { first_lane: Some(f.opaque(lane)), ..self })
        })
    }

    fn placement(self, position: Position) -> Vec<Aff> {
        let first_lane = i64::from(position.vector * self.tile.shape.width);
        let inside = [Aff::dim(self.row) + i64::from(position.row), Aff::dim(self.row + 1) + first_lane];
        (0..self.row).map(Aff::dim).chain(inside).collect()
    }

    /// The dimensions up to the row's, and the lanes that run in `row`. If `dims` has a value for the row's
    /// dimension, `row` counts from there.
    fn lanes_of_row(self, dims: &[Value], row: u32, lanes: &Lanes) -> Result<(Vec<Value>, Interval)> {
        let f = self.eval.f;
        let mut dims = dims.to_vec();
        dims.resize(self.row + 1, f.b.i64(0));
        let placement = self.placement(Position { row, vector: 0 });
        let of_vector = |first| (first, f.b.add(first, f.b.i64(i64::from(self.tile.shape.width) - 1)));
        let range = self.first_lane.map_or(f.below(self.tile.shape.lanes()), of_vector);
        let mut interval = self.interval(lanes, range, &placement, &dims)?;
        let is_never_idle =
            |narrow: &NarrowEdge| (&narrow.lanes.first, &narrow.lanes.last) == (&lanes.first, &lanes.last);
        if self.first_lane.is_some() && self.tile.narrow_edge.as_ref().is_some_and(is_never_idle) {
            interval.any = self.holds(&lanes.conditions, &placement, &dims)?;
        }
        Ok((dims, interval))
    }

    /// Whether a row has any of these lanes.
    pub fn runs(self, dims: &[Value], row: u32, lanes: &Lanes) -> Result<Value> {
        Ok(self.lanes_of_row(dims, row, lanes)?.1.any)
    }

    /// Whether the tile holds arithmetic that may raise a floating-point exception.
    fn may_raise(self) -> bool {
        self.tile.parts.iter().flat_map(|part| part.body.values()).any(|node| node.hazard().is_some())
    }

    /// Calls `emit` on each vector of a row, under the branch and masks that `lanes` asks for.
    ///
    /// One vector of a row may have no lane left. That is harmless, since whatever all its lanes
    /// agree on, another vector of the row computes too.
    pub fn on_vectors(
        self,
        dims: &[Value],
        row: u32,
        lanes: &Lanes,
        mut emit: impl FnMut(Position, Instance<'a>) -> Result,
    ) -> Result {
        let (f, b, width) = (self.eval.f, &self.eval.f.b, self.tile.shape.width);
        let (dims, Interval { range: (first, last), any }) = self.lanes_of_row(dims, row, lanes)?;
        let lane = if width == 1 { b.i64(0) } else { b.constant_vector((0..width).map(|lane| b.i64(lane.into()))) };
        // Under a mask that it knows, LLVM would drop the stand-ins of the idle lanes, and compute on what is there.
        let may_raise = self.may_raise();
        let hide = |bound| if may_raise { b.add(bound, f.hidden_zero()) } else { bound };
        let (lane, first, last, vectors) = match self.first_lane {
            Some(start) => (b.add(b.splat(start, width), lane), b.sub(first, start), b.sub(last, start), 1),
            None => (lane, first, last, self.tile.shape.vectors),
        };
        // Ahead of the branch, so that the rows share them.
        let bound = |value, given: &[Aff]| {
            (width > 1 && !given.is_empty()).then(|| b.splat(b.cast(Cast::Trunc, hide(value), b.int(32)), width))
        };
        let (from, to) = (bound(first, &lanes.first), bound(last, &lanes.last));
        // An access takes hundreds of cycles if its idle lanes reach into a page that is not present. So a vector with no lane
        // takes the addresses of some that run, if it may lie far from them.
        let among_live_lanes = |vector: u32| {
            let [start, end] = [0, width - 1].map(|lane| b.i64((vector * width + lane).into()));
            let mut offset = None;
            if from.is_some() && vector + 2 < vectors {
                offset = Some(b.select(b.icmp(IntCompare::Sgt, first, end), b.sub(first, start), b.i64(0)));
            }
            if to.is_some() && vector > 1 {
                let is_past = b.icmp(IntCompare::Slt, last, start);
                offset = Some(b.select(is_past, b.sub(last, end), offset.unwrap_or(b.i64(0))));
            }
            offset
        };
        f.when(any, || {
            for vector in self.vectors(vectors) {
                let numbers = || b.constant_vector((0..width).map(|lane| b.i32(vector * width + lane)));
                let from = from.map(|first| b.icmp(IntCompare::Sge, numbers(), first));
                let to = to.map(|last| b.icmp(IntCompare::Sle, numbers(), last));
                let mask = from.into_iter().chain(to).reduce(|from, to| b.and(from, to));
                let position = Position { row, vector };
                let at = Instance::single([&dims[..], &[lane]].concat());
                let first_offset = self.first_lane.or_else(|| among_live_lanes(vector));
                emit(position, Instance { first_offset, placement: self.placement(position), width, mask, ..at })?;
            }
            Ok(())
        })
    }

    /// Calls `emit` in a scalar loop over the `lanes` of a row.
    pub fn on_lanes(self, dims: &[Value], row: u32, lanes: &Lanes, emit: impl Fn(Instance) -> Result) -> Result {
        let f = self.eval.f;
        let (dims, Interval { range, any }) = self.lanes_of_row(dims, row, lanes)?;
        f.when(any, || {
            f.count(range, 1, f.closed_loop_id(), |lane| {
                let placement = self.placement(Position { row, vector: 0 });
                emit(Instance { placement, ..Instance::single([&dims[..], &[lane]].concat()) })
            })
        })
    }

    /// The address of the element in one row and lane, where the counters of the loops are `dims`. If `dims` has a value for the
    /// row's dimension, `row` counts from there.
    pub fn pointer(self, access: &Access, ty: Type, dims: &[Value], row: u32, lane: u32) -> Result<Value> {
        let (b, mut at) = (&self.eval.f.b, Instance::single(dims.to_vec()));
        let mut inside = [row, lane].map(|offset| Aff::constant(i64::from(offset)));
        if dims.len() > self.row {
            inside[0] = &inside[0] + Aff::dim(self.row);
        }
        at.dims.resize(self.row + 2, b.i64(0));
        if let Some(last) = self.last_lane.filter(|_| lane > 0) {
            (at.dims[self.row + 1], inside[1]) = (min(b, vec![last, b.i64(lane.into())]), Aff::dim(self.row + 1));
        }
        at.placement = (0..self.row).map(Aff::dim).chain(inside).collect();
        Ok(self.memory().address(access, ty, LaneForm::Broadcast, &at, None, &[])?.pointer)
    }
}
