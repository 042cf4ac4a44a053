//! Finds the operations of one iteration of an innermost loop, by running a few of them on symbols.
//!
//! Each value gets a number, which is equal for equal operations on equal operands. One that has its number twice in an
//! iteration is computed once. One that has the same in the iteration before is hoisted out of the loop. Each value also gets
//! the cycle at which it is ready, and what that grows by from one iteration to the next is the latency of the recurrences.

use crate::target::is_rare;
use conure_polyhedra::Int;
use conure_scop_model::op::{Binary, Intrinsic, Op, Type};
use conure_scop_model::program::{LaneForm, Lookup, Variation, VectorForm};
use conure_scop_model::{Access, ArrayId, Body, Index, NodeId, NodeKind, Scop, Subscript};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash};

/// The iterations that are run. The last two are compared with those before, so recurrences over two show.
pub(super) const ITERATIONS: usize = 4;
/// The cycles from a store to a load of the same bytes: of an integer, of a float, and of a vector that was stored in parts.
const FORWARDED_INTEGER: f64 = 3.0;
const FORWARDED_FLOAT: f64 = 8.0;
const FORWARDED_PARTS: f64 = 20.0;
/// The value of each parameter, with this much from one to the next. Nothing else is near them.
const GENERIC_PARAMETER: i64 = 1_000_003;

/// A statement's body at one point, or at a vector of them.
#[derive(Clone)]
pub(super) struct Instance<'a> {
    pub body: &'a Body,
    pub dims: Vec<i64>,
    /// The dimensions of the second lane, if there is one.
    pub next_lane: Vec<i64>,
    /// In a register tile, the form of each access.
    pub forms: Option<&'a SecondaryMap<NodeId, VectorForm>>,
    /// The share of the iterations in which it runs.
    pub share: f64,
}

/// How a loop is compiled.
#[derive(Clone, Copy)]
pub(super) struct Manner<'a> {
    pub scop: &'a Scop,
    pub width: u32,
    /// Whether each access stays where it is, as LLVM has already moved what it can.
    pub keeps_accesses: bool,
    /// Whether LLVM is left to hand a stored value to the next iteration in a register.
    pub forwards: bool,
    /// Whether LLVM must take a store to one array for one to any other of its type.
    pub may_overlap: bool,
    /// The share of its statement's instances in which a scalar node runs, given that it has a condition.
    pub odds: &'a dyn Fn(&Body, NodeId) -> f64,
    /// The same for a vector under a mask, which may be skipped if that is empty.
    pub vector_odds: &'a dyn Fn(&Body, NodeId) -> f64,
}

/// A node that is left as an instruction.
pub(super) struct Operation<'a> {
    pub body: &'a Body,
    pub id: NodeId,
    pub is_vector: bool,
    /// Whether its condition differs from lane to lane.
    pub is_masked: bool,
    /// Of a load or a store.
    pub form: VectorForm,
    /// Of a load in a register tile.
    pub lookup: Option<Lookup>,
    pub is_hoisted: bool,
    /// How often it runs in an iteration.
    pub share: f64,
    /// Equal for operations that LLVM could join in a vector: alike, and on neighbouring elements.
    pub class: u64,
}

#[derive(Default)]
pub(super) struct Dataflow<'a> {
    pub operations: Vec<Operation<'a>>,
    /// The cycles by which each iteration follows the last, at least.
    pub latency: f64,
    /// The loads of vectors that overlap a recent store in part.
    pub stalls: f64,
    /// Whether it loads one element again and again, from an array that it stores to.
    pub reloads: bool,
    /// Whether an iteration loads an element again after a store that may have changed it. LLVM then moves no access past another.
    pub keeps_order: bool,
    /// Whether the lanes of some access lie a distance apart that is not known when compiling.
    pub has_unknown_stride: bool,
    /// Whether the lanes of some access to rows of a run-time length have subscripts that are not affine.
    pub has_irregular_lanes: bool,
    /// The values that stay in registers throughout.
    pub held: usize,
    /// The rows of arrays that move with the loop.
    pub rows: usize,
    /// Those beside them, where each lane has its own.
    pub lane_rows: usize,
    /// The share of the iterations in which each condition on data holds.
    pub conditions: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    number: u64,
    class: u64,
    is_vector: bool,
    ready: f64,
    /// Whether it was the same in the iteration before.
    is_steady: bool,
}

type Subscripts = SmallVec<[i64; 4]>;

#[derive(Clone, Copy)]
struct Stored {
    value: Value,
    lane: u32,
    iteration: usize,
    /// Counts the stores.
    serial: usize,
}

/// What a node at some place in an iteration has come to.
#[derive(Clone, Copy)]
struct Trace {
    number: u64,
    element: u64,
}

struct Machine<'a, 'm> {
    manner: Manner<'m>,
    iteration: usize,
    memory: FxHashMap<(ArrayId, Subscripts), Stored>,
    stores: usize,
    stored_arrays: FxHashSet<ArrayId>,
    /// The elements in memory that this iteration has loaded: their type, and the latest store of that type since.
    loaded: FxHashMap<u64, (Type, Option<usize>)>,
    previous: Vec<Trace>,
    current: Vec<Trace>,
    /// When the last store of each iteration is ready.
    finished: [f64; ITERATIONS],
    /// These are of the last iteration.
    found: Dataflow<'a>,
    computed: FxHashSet<u64>,
    invariant: FxHashSet<u64>,
    held: FxHashSet<u64>,
    rows: FxHashSet<u64>,
    conditions: FxHashSet<u64>,
}

/// Hashes only whole words, which are alike on all hosts.
fn number(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(key)
}

/// `iteration` gives the instances of each, in order. They must differ only in their dimensions.
pub(super) fn analyse<'a>(manner: Manner, iteration: impl Fn(usize) -> Vec<Instance<'a>>) -> Dataflow<'a> {
    let (memory, stores, stored_arrays, loaded, previous, current, finished, found) = Default::default();
    let [computed, invariant, held, rows, conditions] = Default::default();
    let mut machine = Machine {
        manner,
        iteration: 0,
        memory,
        stores,
        stored_arrays,
        loaded,
        previous,
        current,
        finished,
        found,
        computed,
        invariant,
        held,
        rows,
        conditions,
    };
    for index in 0..ITERATIONS {
        (machine.iteration, machine.previous) = (index, std::mem::take(&mut machine.current));
        machine.loaded.clear();
        iteration(index).iter().for_each(|instance| machine.run(instance));
    }
    let latency = (machine.finished[ITERATIONS - 1] - machine.finished[ITERATIONS - 3]) / 2.0;
    Dataflow { latency, held: machine.held.len(), rows: machine.rows.len(), ..machine.found }
}

/// The cycles from its operands to its result.
fn latency(op: Op, is_vector: bool) -> f64 {
    match op {
        // A comparison, and a conditional move.
        Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax) if !is_vector => 2.0,
        Op::Binary(Binary::FDiv | Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => 12.0,
        Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt => 18.0,
        Op::Opaque { speculatable: false, .. } => 30.0,
        Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma) => 4.0,
        Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::Mul) => 3.0,
        // From one on AMD's cores to four on Intel's.
        Op::FCmp(_) => 2.0,
        Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum) => 3.0,
        Op::FNeg | Op::Freeze => 0.0,
        _ => 1.0,
    }
}

/// Whether a node selects one of the two floats that its condition compares, which takes one instruction for both.
fn is_extreme(body: &Body, id: NodeId) -> bool {
    let NodeKind::Apply(Op::Select, _, arms) = &body[id].kind else { return false };
    matches!(&body[arms[0]].kind, NodeKind::Apply(Op::FCmp(_), _, sides) if sides.iter().all(|side| arms[1..].contains(side)))
}

/// Whether a node selects between arms of which one has a condition, and `is_skipped` by a branch. It is then a phi.
fn joins_branch(body: &Body, id: NodeId, is_skipped: impl Fn(NodeId) -> bool) -> bool {
    let NodeKind::Apply(Op::Select, _, arms) = &body[id].kind else { return false };
    arms[1..].iter().any(|&arm| body[arm].when.is_some_and(|when| Some(when) != body[id].when) && is_skipped(arm))
}

fn has_runtime_stride(scop: &Scop, access: &Access) -> bool {
    let array = &scop.arrays[access.array];
    (0..array.dims()).any(|dim| array.stride(dim).is_none())
}

fn moves_irregularly(access: &Access, [first, second]: &[Subscripts; 2]) -> bool {
    let is_affine = |subscript: &Subscript| matches!(subscript, Subscript::Index(index) if index.as_aff().is_some());
    (0..first.len()).any(|dim| first[dim] != second[dim] && !is_affine(&access.subscripts[dim]))
}

/// The value of an index at a generic point.
pub(super) fn value_of(scop: &Scop, index: &Index, dims: &[i64]) -> i64 {
    let dims: SmallVec<[Int; 8]> = dims.iter().map(|&value| value.into()).collect();
    let parameter = |name: &_| Some(generic_parameter(scop.params.get_index_of(name)?).into());
    let of = |aff: &conure_polyhedra::Aff| aff.eval(&dims, &parameter).and_then(|value| value.to_i64());
    let holds = |test: &conure_polyhedra::Constraint| {
        of(&test.aff).is_some_and(|slack| slack == 0 || slack > 0 && !test.is_equality)
    };
    let case = index.cases.iter().find(|(tests, _)| tests.iter().all(holds));
    // What overflows at this point is far from all else.
    of(case.map_or(&index.otherwise, |(_, value)| value)).unwrap_or(i64::MIN)
}

pub(super) fn generic_parameter(position: usize) -> i64 {
    GENERIC_PARAMETER * (position as i64 + 1)
}

impl<'a> Machine<'a, '_> {
    fn run(&mut self, instance: &Instance<'a>) {
        let (scop, body) = (self.manner.scop, instance.body);
        let mut values: Vec<Value> = Vec::with_capacity(body.len());
        for (id, node) in body {
            let inputs: SmallVec<[Value; 4]> = node.inputs().iter().map(|input| values[input.index()]).collect();
            let of_inputs = |key: fn(&Value) -> u64| inputs.iter().map(key).fold(0, |all, next| number((all, next)));
            let mut value = Value {
                number: of_inputs(|input| input.number),
                class: of_inputs(|input| input.class),
                is_vector: inputs.iter().any(|input| input.is_vector),
                ready: inputs.iter().map(|input| input.ready).fold(0.0, f64::max),
                is_steady: false,
            };
            let odds = match node.when {
                Some(_) if is_rare(body, id) => 0.0,
                Some(condition) if !values[condition.index()].is_vector => (self.manner.odds)(body, id),
                Some(_) => (self.manner.vector_odds)(body, id),
                None => 1.0,
            };
            let mut operation = Operation {
                body,
                id,
                is_vector: false,
                is_masked: node.when.is_some_and(|condition| values[condition.index()].is_vector),
                form: VectorForm::default(),
                lookup: None,
                is_hoisted: false,
                share: instance.share * odds,
                class: 0,
            };
            let (mut is_instruction, mut element) = (true, 0);
            match &node.kind {
                NodeKind::Constant(_) | NodeKind::Invariant(_) | NodeKind::Prefetch(_) => {
                    (value.number, is_instruction) = (number((&node.kind, node.ty)), false);
                }
                NodeKind::Index(index) => {
                    let lanes = [&instance.dims, &instance.next_lane].map(|dims| value_of(scop, index, dims));
                    (value.number, value.is_vector) = (number(lanes), lanes[0] != lanes[1]);
                }
                NodeKind::Apply(op, ..) => {
                    (value.number, value.class) = (number((op, node.ty, value.number)), number((op, value.class)));
                    let is_skipped = |arm: NodeId| (self.manner.odds)(body, arm) < 1.0;
                    is_instruction = !is_extreme(body, id) && (value.is_vector || !joins_branch(body, id, is_skipped));
                    value.ready += f64::from(is_instruction) * odds * latency(*op, value.is_vector);
                }
                NodeKind::Load(access) | NodeKind::Store(access, _) => {
                    let lanes =
                        [&instance.dims, &instance.next_lane].map(|dims| self.subscripts(access, dims, &values));
                    element = number((access.array, &lanes));
                    let step = self.lane_step(access, &lanes);
                    if step.is_none() && has_runtime_stride(scop, access) {
                        let is_irregular = moves_irregularly(access, &lanes);
                        self.found.has_irregular_lanes |= is_irregular;
                        self.found.has_unknown_stride |= !is_irregular;
                    }
                    operation.form = instance.forms.map_or_else(
                        || VectorForm::Memory(LaneForm::of(step, node.moved_type(body).bytes())),
                        |forms| forms[id].clone(),
                    );
                    if instance.forms.is_some() && !access.is_exact() && self.iteration + 1 == ITERATIONS {
                        let of_node = &|node: NodeId| values[node.index()].is_vector;
                        let of_index = &|index: &Index| {
                            value_of(scop, index, &instance.dims) != value_of(scop, index, &instance.next_lane)
                        };
                        operation.lookup = Lookup::of(
                            &scop.arrays,
                            body,
                            id,
                            &Variation { width: self.manner.width, of_node, of_index },
                        );
                    }
                    let place = Place { access, lanes, element, form: &operation.form };
                    is_instruction = match node.kind {
                        NodeKind::Store(_, stored) => {
                            self.store(&place, values[stored.index()], &mut value, odds < 1.0)
                        }
                        _ => self.load(&place, &mut value, node.ty.is_float()),
                    };
                }
            }
            value.is_steady = self.before().is_some_and(|before| before.number == value.number);
            values.push(value);
            let stays = self.manner.keeps_accesses && node.access().is_some() && is_instruction;
            let is_hoisted = !stays && value.is_steady;
            self.current.push(Trace { number: value.number, element });
            if self.iteration + 1 < ITERATIONS {
                continue;
            }
            if is_hoisted && (is_instruction || node.ty.is_float() || value.is_vector) {
                self.invariant.insert(value.number);
            } else if !is_hoisted {
                self.held
                    .extend(inputs.iter().map(|input| input.number).filter(|input| self.invariant.contains(input)));
            }
            if let Some(condition) = node.when.map(|condition| values[condition.index()])
                && (!condition.is_vector || (0.0 < odds && odds < 1.0))
                && !condition.is_steady
                && self.conditions.insert(condition.number)
            {
                self.found.conditions.push(odds);
            }
            if is_instruction && self.computed.insert(value.number) {
                let (is_vector, class) = (value.is_vector, value.class);
                self.found.operations.push(Operation { is_vector, is_hoisted, class, ..operation });
            }
        }
    }

    /// What the current node came to in the iteration before.
    fn before(&self) -> Option<Trace> {
        self.previous.get(self.current.len()).copied()
    }

    fn subscripts(&self, access: &Access, dims: &[i64], values: &[Value]) -> Subscripts {
        let of = |subscript: &Subscript| match subscript {
            Subscript::Index(index) => value_of(self.manner.scop, index, dims),
            Subscript::Computed(node) if values[node.index()].is_vector => {
                number((values[node.index()].number, dims)) as i64
            }
            Subscript::Computed(node) => values[node.index()].number as i64,
        };
        access.subscripts.iter().map(of).collect()
    }

    /// The bytes from one lane to the next.
    fn lane_step(&self, access: &Access, [first, second]: &[Subscripts; 2]) -> Option<i64> {
        let array = &self.manner.scop.arrays[access.array];
        let mut moving = (0..first.len()).filter(|&dim| first[dim] != second[dim]);
        moving.try_fold(0i64, |step, dim| {
            // LLVM sees no stride in a clamped subscript.
            let Subscript::Index(index) = &access.subscripts[dim] else { return None };
            index.as_aff()?;
            step.checked_add(array.stride(dim)?.checked_mul(second[dim].checked_sub(first[dim])?)?)
        })
    }

    fn is_in_register(&self, place: &Place) -> bool {
        let stays = self.before().is_some_and(|before| before.element == place.element);
        matches!(place.form, VectorForm::Register(_))
            || self.manner.scop.arrays[place.access.array].is_scalar()
            || (stays && !self.manner.keeps_accesses && *place.form == VectorForm::default())
    }

    fn note_row(&mut self, place: &Place) {
        if self.iteration + 1 == ITERATIONS && self.before().is_some_and(|before| before.element != place.element) {
            let [first, second] = place.lanes.each_ref().map(|lane| row(self.manner.scop, place.access.array, lane));
            if self.rows.insert(first) && first != second {
                self.found.lane_rows += self.manner.width as usize - 1;
            }
        }
    }

    /// Returns whether it is an instruction.
    fn load(&mut self, place: &Place, value: &mut Value, is_float: bool) -> bool {
        let (width, is_in_register) = (place.width(self.manner.width), self.is_in_register(place));
        let stored = |lane: u32| self.memory.get(&(place.access.array, place.lane(lane))).copied();
        let (first, last) = (stored(0), stored(width - 1));
        let whole = first.filter(|first| first.lane == 0 && last.is_some_and(|last| last.serial == first.serial));
        let stays = self.before().is_some_and(|before| before.element == place.element);
        let is_at_hand = |whole: &Stored| match self.iteration - whole.iteration {
            0 => true,
            1 if self.manner.forwards && !stays && !self.found.keeps_order => true,
            _ => is_in_register,
        };
        self.found.reloads |= stays && !place.lanes[0].is_empty() && self.stored_arrays.contains(&place.access.array);
        if let Some(whole) = whole.filter(is_at_hand) {
            if whole.iteration < self.iteration && self.iteration + 1 == ITERATIONS {
                self.held.insert(place.element);
            }
            *value = Value { is_vector: whole.value.is_vector || width > 1, ..whole.value };
            return false;
        }
        let latest = first.into_iter().chain(last).max_by_key(|stored| stored.serial);
        let (array, mut changed) = (&self.manner.scop.arrays[place.access.array], None);
        if self.manner.may_overlap && array.is_memory() {
            changed = self.loaded.entry(place.element).or_insert((array.element, None)).1;
            self.found.keeps_order |= changed.is_some();
        }
        let serial = latest.map(|stored| stored.serial).max(changed);
        value.number = number((place.element, serial.map(|serial| serial as u64)));
        (value.class, value.is_vector) = (place.class(), width > 1);
        if let Some(latest) = latest {
            let forwarded = if is_float || width > 1 { FORWARDED_FLOAT } else { FORWARDED_INTEGER };
            value.ready =
                value.ready.max(latest.value.ready + if whole.is_some() { forwarded } else { FORWARDED_PARTS });
            let is_one_load = matches!(place.form, VectorForm::Memory(LaneForm::Contiguous | LaneForm::Reversed));
            self.found.stalls += f64::from(whole.is_none() && is_one_load && self.iteration + 1 == ITERATIONS);
        }
        self.note_row(place);
        !matches!(place.form, VectorForm::Register(_)) && !self.manner.scop.arrays[place.access.array].is_scalar()
    }

    /// Returns whether it is an instruction. `value` becomes that of the store itself.
    fn store(&mut self, place: &Place, mut stored: Value, value: &mut Value, is_skipped: bool) -> bool {
        let width = place.width(self.manner.width);
        if let Some(old) = self.memory.get(&(place.access.array, place.lane(0))).filter(|_| is_skipped) {
            // The branch predictor lets later iterations go ahead with the old value.
            stored = Value { number: value.number, ready: old.value.ready.max(stored.ready), ..stored };
        }
        self.stores += 1;
        self.stored_arrays.insert(place.access.array);
        let array = &self.manner.scop.arrays[place.access.array];
        for (_, changed) in self.loaded.values_mut().filter(|(ty, _)| array.is_memory() && *ty == array.element) {
            *changed = Some(self.stores);
        }
        for lane in 0..width {
            let entry = Stored { value: stored, lane, iteration: self.iteration, serial: self.stores };
            self.memory.insert((place.access.array, place.lane(lane)), entry);
        }
        self.finished[self.iteration] = self.finished[self.iteration].max(stored.ready);
        (value.number, value.class) = (number((place.element, 1u64)), number((place.class(), stored.class)));
        value.is_vector |= width > 1;
        self.note_row(place);
        let is_scalar = self.manner.scop.arrays[place.access.array].is_scalar();
        !is_scalar && !matches!(place.form, VectorForm::Register(_))
    }
}

/// The elements that a load or a store touches.
struct Place<'p> {
    access: &'p Access,
    /// Those of the first two lanes.
    lanes: [Subscripts; 2],
    /// Their number.
    element: u64,
    form: &'p VectorForm,
}

impl Place<'_> {
    fn width(&self, of_vectors: u32) -> u32 {
        if self.lanes[0] == self.lanes[1] { 1 } else { of_vectors }
    }

    fn lane(&self, lane: u32) -> Subscripts {
        let at =
            |(first, second): (&i64, &i64)| first.wrapping_add(second.wrapping_sub(*first).wrapping_mul(lane.into()));
        self.lanes[0].iter().zip(&self.lanes[1]).map(at).collect()
    }

    /// Any scalars may share a vector.
    fn class(&self) -> u64 {
        number(self.lanes[0].split_last().map(|(_, outer)| (self.access.array, outer)))
    }
}

/// Equal for the elements that one register can address.
fn row(scop: &Scop, array: ArrayId, subscripts: &[i64]) -> u64 {
    let outer = subscripts.iter().enumerate().filter(|&(dim, _)| scop.arrays[array].stride(dim).is_none());
    outer.fold(number(array), |row, (_, subscript)| number((row, subscript)))
}
