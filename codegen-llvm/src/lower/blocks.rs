//! Turns blocks of cells in registers, so that a full tile needs no gathers or scatters.
//!
//! Take `A[8a + l][8c + r]`, for lane `l` and row `r`. The lanes of a row lie far apart, but the rows of
//! a lane are adjacent. So each lane is moved as one vector, and shuffles transpose the block. Stores
//! wait until the iteration ends. Until then a table says which lane of which value holds each cell,
//! and that also serves the loads of neighbouring cells, as in a stencil or a recurrence.

use super::body::Instance;
use super::frame::Frame;
use super::memory::Address;
use super::windows::Windows;
use super::{LowerError, Result};
use crate::ffi::{Builder, Value};
use conure_polyhedra::Aff;
use conure_scop_model::op::Type;
use conure_scop_model::program::Tile;
use conure_scop_model::{Access, Index, RegisterTile, Subscript};
use indexmap::{IndexMap, IndexSet};

/// The accesses whose subscripts differ only by constants, and those constants.
type Cell = (usize, Vec<i64>);

/// An access whose rows are adjacent in memory.
struct Turned<'t> {
    access: &'t Access,
    ty: Type,
    is_store: bool,
    /// Whether later rows lie at lower addresses.
    falls: bool,
    family: usize,
    /// For each subscript: its constant, and its steps per row and per lane.
    offsets: Vec<[i64; 3]>,
}

/// The cells that one iteration of a full tile has in registers.
pub(super) struct Blocks<'t> {
    shape: RegisterTile,
    /// The counters outside the row and lane.
    dims: Vec<Value>,
    /// In the order in which a row runs them.
    accesses: Vec<Turned<'t>>,
    /// A vector and its lane, or a scalar.
    cells: IndexMap<Cell, (Value, u32)>,
    /// Serves the loads whose lanes are adjacent.
    windows: Windows<'t>,
}

impl Turned<'_> {
    fn cell(&self, row: u32, lane: u32) -> Cell {
        let at = |[first, by_row, by_lane]: &[i64; 3]| first + by_row * i64::from(row) + by_lane * i64::from(lane);
        (self.family, self.offsets.iter().map(at).collect())
    }

    fn cells(&self, shape: RegisterTile) -> impl Iterator<Item = Cell> {
        (0..shape.rows).flat_map(move |row| (0..shape.lanes()).map(move |lane| self.cell(row, lane)))
    }

    /// The rows in order of their addresses.
    fn rising_rows(&self, rows: u32) -> impl Iterator<Item = u32> {
        (0..rows).map(move |row| if self.falls { rows - 1 - row } else { row })
    }
}

impl<'t> Blocks<'t> {
    /// Finds the accesses to turn, and loads the blocks that are worth it.
    pub fn load(frame: &Frame<'t>, tile: &Tile, dims: &[Value]) -> Result<Blocks<'t>> {
        let accesses = turned_accesses(frame, tile, dims.len());
        let mut blocks = Blocks {
            shape: tile.shape,
            dims: dims.to_vec(),
            accesses,
            cells: IndexMap::new(),
            windows: Windows::new(frame, tile, dims),
        };
        let mut wanted = blocks.cells_from_memory();
        loop {
            let covered = |turned: &Turned| turned.cells(tile.shape).filter(|cell| wanted.contains(cell)).count();
            let loads = blocks.accesses.iter().enumerate().filter(|(_, turned)| !turned.is_store);
            let best = loads.map(|(index, turned)| (covered(turned), index)).max();
            // A block costs about as much as two rows of single loads.
            let Some((_, index)) = best.filter(|&(count, _)| count >= 2 * tile.shape.lanes() as usize) else {
                return Ok(blocks);
            };
            blocks.accesses[index].cells(tile.shape).for_each(|cell| _ = wanted.swap_remove(&cell));
            (0..tile.shape.vectors).try_for_each(|vector| blocks.load_block(frame, index, vector))?;
        }
    }

    /// The cells that are loaded before the iteration stores them.
    fn cells_from_memory(&self) -> IndexSet<Cell> {
        let (mut stored, mut wanted) = (IndexSet::new(), IndexSet::new());
        for (row, turned) in (0..self.shape.rows).flat_map(|row| self.accesses.iter().map(move |own| (row, own))) {
            let cells = (0..self.shape.lanes()).map(|lane| turned.cell(row, lane));
            match turned.is_store {
                true => stored.extend(cells),
                false => wanted.extend(cells.filter(|cell| !stored.contains(cell))),
            }
        }
        wanted
    }

    fn pointer(&self, frame: &Frame, turned: &Turned, row: u32, lane: u32) -> Result<Value> {
        cell_pointer(frame, turned.access, turned.ty, &self.dims, [row, lane])
    }

    /// Where the run of cells starts that each lane of a vector covers.
    fn runs(&self, frame: &Frame, turned: &Turned, vector: u32) -> Result<Vec<Address>> {
        let RegisterTile { rows, width, .. } = self.shape;
        let lowest = turned.rising_rows(rows).next().unwrap_or(0);
        (0..width).map(|lane| self.pointer(frame, turned, lowest, vector * width + lane).map(Address::Rising)).collect()
    }

    fn load_block(&mut self, frame: &Frame, index: usize, vector: u32) -> Result<()> {
        let (RegisterTile { rows, width, .. }, turned) = (self.shape, &self.accesses[index]);
        let ty = frame.ty(turned.ty)?;
        let load = |address| frame.load(turned.access, ty, address, rows, None);
        let runs: Vec<Value> = self.runs(frame, turned, vector)?.into_iter().map(load).collect();
        let every_nth = |first| runs.iter().copied().skip(first).step_by(rows as usize).collect();
        let joined = (0..rows as usize).map(|first| concatenate(&frame.b, every_nth(first))).collect();
        for (row, value) in turned.rising_rows(rows).zip(transpose(&frame.b, joined)) {
            self.cells.extend((0..width).map(|lane| (turned.cell(row, vector * width + lane), (value, lane))));
        }
        Ok(())
    }

    fn position(&self, access: &Access) -> Option<usize> {
        self.accesses.iter().position(|turned| std::ptr::eq(turned.access, access))
    }

    /// The value of a load in one vector of one row, unless it is to be loaded as usual.
    pub fn read(&mut self, frame: &Frame, access: &Access, row: u32, vector: u32) -> Result<Option<Value>> {
        let Some(index) = self.position(access) else { return self.windows.read(frame, access, row, vector) };
        let (turned, width) = (&self.accesses[index], self.shape.width);
        for lane in vector * width..(vector + 1) * width {
            if !self.cells.contains_key(&turned.cell(row, lane)) {
                let address = Address::Single(self.pointer(frame, turned, row, lane)?);
                let value = frame.load(access, frame.ty(turned.ty)?, address, 1, None);
                self.cells.insert(turned.cell(row, lane), (value, 0));
            }
        }
        self.assemble(frame, turned, row, vector).map(Some)
    }

    /// Notes a store in one vector of one row. Returns whether it is a turned access.
    pub fn write(&mut self, b: &Builder, access: &Access, value: Value, row: u32, vector: u32) -> bool {
        let Some(index) = self.position(access) else { return false };
        let (turned, width) = (&self.accesses[index], self.shape.width);
        let value = b.splat(value, width);
        self.cells.extend((0..width).map(|lane| (turned.cell(row, vector * width + lane), (value, lane))));
        true
    }

    fn assemble(&self, frame: &Frame, turned: &Turned, row: u32, vector: u32) -> Result<Value> {
        let (b, width) = (&frame.b, self.shape.width);
        let source = |lane| self.cells.get(&turned.cell(row, vector * width + lane)).copied();
        let sources: Vec<(Value, u32)> = (0..width).map(source).collect::<Option<_>>().ok_or(LowerError::Invalid)?;
        let mut whole = frame.ty(turned.ty)?.with_lanes(Some(width)).zero();
        let vectors = sources.iter().map(|&(value, _)| value).filter(|value| value.lanes().is_some());
        for from in vectors.collect::<IndexSet<_>>() {
            let pick = |(lane, &(value, at)): (u32, &(Value, u32))| if value == from { width + at } else { lane };
            whole = b.shuffle_pair(whole, from, (0..).zip(&sources).map(pick));
        }
        let scalars = (0..).zip(&sources).filter(|(_, (value, _))| value.lanes().is_none());
        Ok(scalars.fold(whole, |whole, (lane, &(value, _))| b.with_lane(whole, lane, value)))
    }

    /// Writes every stored cell back, with its last value.
    pub fn store(&self, frame: &Frame) -> Result<()> {
        let rows = self.shape.rows;
        for turned in self.accesses.iter().filter(|turned| turned.is_store) {
            for vector in 0..self.shape.vectors {
                let values = turned.rising_rows(rows).map(|row| self.assemble(frame, turned, row, vector));
                let joined = transpose(&frame.b, values.collect::<Result<_>>()?);
                for (lane, address) in (0..).zip(self.runs(frame, turned, vector)?) {
                    let first = lane / rows * rows;
                    let run = frame.b.shuffle(joined[(lane % rows) as usize], first..first + rows);
                    frame.store(turned.access, run, address, rows, None);
                }
            }
        }
        Ok(())
    }
}

/// The accesses that can be turned. `row` is the dimension of the tile's rows.
fn turned_accesses<'t>(frame: &Frame<'t>, tile: &Tile, row: usize) -> Vec<Turned<'t>> {
    let (scop, shape) = (frame.unit.scop, tile.shape);
    if !shape.can_turn() {
        return Vec::new();
    }
    let (mut turned, mut families) = (Vec::new(), IndexSet::new());
    let (mut written, mut unturned) = (IndexSet::new(), IndexSet::new());
    for body in tile.parts.iter().map(|part| &scop.statements[part.statement].body) {
        for (node, access) in body.values().filter_map(|node| Some((node, node.access()?))) {
            if tile.held.iter().any(|held| held.holds(access)) {
                continue;
            }
            let ty = node.moved_type(body);
            let (bytes, by_row, by_lane) =
                (i64::from(ty.bytes()), frame.step(access, row), frame.step(access, row + 1));
            let is_turned = node.when.is_none()
                && access.span == 1
                && by_row.is_some_and(|step| step.abs() == bytes)
                && by_lane.is_none_or(|step| step.abs() >= bytes * i64::from(shape.rows));
            written.extend(node.is_store().then_some(access.array));
            let Some((rest, offsets)) = split_subscripts(access, row).filter(|_| is_turned) else {
                unturned.insert(access.array);
                continue;
            };
            let (family, _) = families.insert_full((access.array, ty, rest));
            turned.push(Turned { access, ty, is_store: node.is_store(), falls: by_row < Some(0), family, offsets });
        }
    }
    // Stores may wait only if the table sees every access to their array, and can tell the cells apart.
    let is_tracked = |array| !unturned.contains(&array) && families.iter().filter(|own| own.0 == array).count() == 1;
    turned.retain(|own| !written.contains(&own.access.array) || is_tracked(own.access.array));
    turned
}

/// The address of the cell in one row and lane of a tile whose other counters are `dims`.
pub(super) fn cell_pointer(frame: &Frame, access: &Access, ty: Type, dims: &[Value], place: [u32; 2]) -> Result<Value> {
    let mut at = Instance::single([dims, &[frame.b.i64(0); 2]].concat());
    at.placement = (0..dims.len()).map(Aff::dim).chain(place.map(|offset| Aff::constant(i64::from(offset)))).collect();
    match frame.address(access, ty, &at, None, &|_| at.dims[0])? {
        Address::Single(pointer) => Ok(pointer),
        _ => Err(LowerError::Invalid),
    }
}

/// For each subscript, its terms outside the tile, and its constant and steps per row and per lane.
pub(super) fn split_subscripts(access: &Access, row: usize) -> Option<(Vec<Index>, Vec<[i64; 3]>)> {
    let small = |value: &conure_polyhedra::Int| value.to_i64().filter(|value| value.unsigned_abs() < 1 << 48);
    let split = |subscript: &Subscript| {
        let Subscript::Index(index) = subscript else { return None };
        let (rest, parts) = match index.as_aff() {
            None => (index.clone(), [0; 3]),
            Some(aff) => {
                let parts =
                    [small(aff.constant_term())?, small(&aff.coefficient(row))?, small(&aff.coefficient(row + 1))?];
                ((aff - parts[0] - Aff::dim(row) * parts[1] - Aff::dim(row + 1) * parts[2]).into(), parts)
            }
        };
        (!rest.involves_dim(row) && !rest.involves_dim(row + 1)).then_some((rest, parts))
    };
    access.subscripts.iter().map(split).collect()
}

/// Joins vectors of one length, of which there are a power of two.
fn concatenate(b: &Builder, mut vectors: Vec<Value>) -> Value {
    while vectors.len() > 1 {
        let lanes = vectors[0].lanes().unwrap_or(1);
        vectors = vectors.chunks(2).map(|pair| b.shuffle_pair(pair[0], pair[1], 0..2 * lanes)).collect();
    }
    vectors[0]
}

/// Transposes each square of `n` vectors by `n` lanes, by swapping ever larger corners.
fn transpose(b: &Builder, mut vectors: Vec<Value>) -> Vec<Value> {
    let (count, lanes) = (vectors.len(), vectors[0].lanes().unwrap_or(1));
    for side in (0..count.ilog2()).map(|power| 1u32 << power) {
        for upper in (0..count).filter(|index| index & side as usize == 0) {
            let lower = upper + side as usize;
            let (first, second) = (vectors[upper], vectors[lower]);
            let left = (0..lanes).map(|lane| if lane & side == 0 { lane } else { lanes + lane - side });
            let right = (0..lanes).map(|lane| if lane & side == 0 { lane + side } else { lanes + lane });
            (vectors[upper], vectors[lower]) =
                (b.shuffle_pair(first, second, left), b.shuffle_pair(first, second, right));
        }
    }
    vectors
}
