//! How the nodes of an innermost loop move along its directions. None of it depends on the shape of the register tile, so it
//! is worked out once for all the shapes that are priced.

use super::model::{Model, Stride, Walk};
use crate::plan::{Direction, linear_part, slope};
use conure_polyhedra::{Aff, Atom, Int};
use conure_scop_model::{Access, ArrayId, Base, Node, NodeId, Storage};
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

/// A statement on its walk.
pub(super) struct Traversal<'a> {
    pub walk: &'a Walk<'a>,
    /// Whether each node changes from row to row, and from lane to lane.
    pub by_row: SecondaryMap<NodeId, bool>,
    pub by_lane: SecondaryMap<NodeId, bool>,
    /// What does not change from one iteration to the next is computed before the loop.
    pub is_in_loop: SecondaryMap<NodeId, bool>,
    /// By node.
    movements: Vec<Option<Movement>>,
}

/// A load or a store.
pub(super) struct Movement {
    pub array: ArrayId,
    pub is_store: bool,
    /// Equal for loads or stores that differ only by constants, and so pass over the same cache lines.
    pub stream: usize,
    pub by_inner: Stride,
    pub by_row: Stride,
    pub by_lane: Stride,
    /// Whether the statement stores to its array. One of two swapped buffers does not affect the other.
    pub is_stored: bool,
    /// Whether all of the statement's accesses to its array differ only by constants.
    pub is_one_stream: bool,
    /// Unless a subscript is not affine.
    pub places: Option<Places>,
}

/// What an access touches.
pub(super) struct Places {
    pub element: Subscripts,
    /// The same for elements whose last subscripts differ only by constants.
    pub line: Subscripts,
    /// The same for all that one register can address.
    pub pointer: Subscripts,
}

/// Some subscripts of an array, in a form that is quick to compare in any row of a tile.
pub(super) struct Subscripts {
    /// Numbers the array and all but the constants.
    terms: usize,
    /// Each constant, and what it grows by from row to row.
    constants: SmallVec<[(i64, i64); 4]>,
}

/// Equal just where the subscripts are.
pub(super) type Key = (usize, SmallVec<[i64; 4]>);

impl Subscripts {
    pub fn in_row(&self, row: u32) -> Key {
        let in_row = |&(first, step): &(i64, i64)| first.wrapping_add(step.wrapping_mul(row.into()));
        (self.terms, self.constants.iter().map(in_row).collect())
    }
}

/// A subscript without its constant.
type Terms = Vec<(Atom, Int)>;

/// Numbers the streams and the subscripts of one loop.
#[derive(Default)]
pub(super) struct Numbering {
    streams: Vec<(ArrayId, bool, Vec<Aff>)>,
    terms: Vec<(ArrayId, Vec<Terms>)>,
}

fn number_in<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}

fn linear_subscripts(node: &Node) -> Vec<Aff> {
    node.indices().map(|index| linear_part(&index.otherwise)).collect()
}

impl Numbering {
    fn subscripts(&mut self, array: ArrayId, affs: &[&Aff], row: Option<&Direction>) -> Subscripts {
        let constant =
            |aff: &&Aff| (aff.constant_term().to_i64().unwrap_or(i64::MAX), row.map_or(0, |row| slope(aff, row)));
        let terms = affs.iter().map(|aff| aff.terms().to_vec()).collect();
        Subscripts { terms: number_in(&mut self.terms, (array, terms)), constants: affs.iter().map(constant).collect() }
    }

    fn places(&mut self, model: &Model, access: &Access, row: Option<&Direction>) -> Option<Places> {
        let (array, affs) = (access.array, access.affs()?);
        let (last, mut line) = (affs.last().map(|last| linear_part(last)), affs.clone());
        line.pop();
        line.extend(&last);
        let mut line = self.subscripts(array, &line, row);
        line.constants.pop();
        let is_outer = |&dim: &usize| model.arrays[array].stride(dim).is_none();
        let outer: Vec<&Aff> = (0..affs.len()).filter(is_outer).map(|dim| affs[dim]).collect();
        Some(Places { element: self.subscripts(array, &affs, row), line, pointer: self.subscripts(array, &outer, row) })
    }
}

impl<'a> Traversal<'a> {
    pub fn new(model: &Model, walk: &'a Walk<'a>, numbering: &mut Numbering) -> Traversal<'a> {
        let body = walk.body;
        let mut movements: Vec<Option<Movement>> =
            body.values().map(|node| Some(Movement::new(model, walk, node, node.access()?, numbering))).collect();
        let mixed: Vec<ArrayId> = {
            let all = || movements.iter().flatten();
            let subscripts = |movement: &Movement| &numbering.streams[movement.stream].2;
            let is_mixed = |ours: &&Movement| {
                all().any(|theirs| theirs.array == ours.array && subscripts(theirs) != subscripts(ours))
            };
            all().filter(is_mixed).map(|movement| movement.array).collect()
        };
        for movement in movements.iter_mut().flatten() {
            movement.is_one_stream = !mixed.contains(&movement.array);
        }
        let [mut is_in_loop, by_row, by_lane] =
            [Some(walk.inner), walk.row, walk.lane].map(|direction| model.variation(body, direction));
        for (id, node) in body {
            let is_stored = movements[id.index()].as_ref().is_some_and(|movement| movement.is_stored);
            is_in_loop[id] = is_in_loop[id] || is_stored || node.inputs().iter().any(|&input| is_in_loop[input]);
        }
        Traversal { walk, by_row, by_lane, is_in_loop, movements }
    }

    pub fn movement(&self, id: NodeId) -> Option<&Movement> {
        self.movements[id.index()].as_ref()
    }
}

impl Movement {
    fn new(model: &Model, walk: &Walk, node: &Node, access: &Access, numbering: &mut Numbering) -> Movement {
        let (array, is_store) = (access.array, node.is_store());
        let [by_inner, by_row, by_lane] =
            [Some(walk.inner), walk.row, walk.lane].map(|direction| model.stride(walk.body, access, direction));
        let is_swapped = matches!(&model.arrays[array].storage, Storage::Memory { base: Base::Choice(_), .. });
        let mut stores = walk.body.values().filter(|node| node.is_store()).filter_map(Node::access);
        Movement {
            array,
            is_store,
            stream: number_in(&mut numbering.streams, (array, is_store, linear_subscripts(node))),
            by_inner,
            by_row,
            by_lane,
            is_stored: stores
                .any(|store| store.array == array && (!is_swapped || store.subscripts[0] == access.subscripts[0])),
            is_one_stream: true,
            places: numbering.places(model, access, walk.row),
        }
    }
}
