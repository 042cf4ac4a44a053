//! Checks a rerolled SCoP by unrolling it again. It knows nothing of chains and links.
//!
//! It runs one instance of the old statement, and the instances that replace it, on symbols. Equal nodes with equal
//! inputs are one *value*, and no algebra is done.
//!
//! Proved: the same stores and calls happen in the same order, with the same values. The new code computes and loads
//! nothing else, and claims no better alignment. It runs for the same counters, and no other statement has changed.
//!
//! Trusted: arrays do not overlap, and a scalar of the kind `Value` is written before it is read, in the same
//! iteration of its writer's loops.

use crate::op::Op;
use crate::{ArrayId, Body, Node, NodeId, NodeKind, ScalarKind, Scop, Statement, Storage};
use conure_polyhedra::{Aff, Result, Set, Tuple};
use cranelift_entity::{EntityRef, SecondaryMap};
use std::collections::HashMap;

/// Whether `new` is `old`, but for three statements at `position` that do what its one did. The second of them is in
/// a loop of `trips` iterations.
pub(super) fn unrolls_to(new: &Scop, old: &Scop, position: usize, trips: usize) -> Result<bool> {
    let Some([first, repeated, rest]) = new.statements.get(position..position + 3) else { return Ok(false) };
    let (replaced, dims) = (&old.statements[position], old.statements[position].dims());
    let is_framed = are_same(&new.statements[..position], &old.statements[..position])
        && are_same(&new.statements[position + 3..], &old.statements[position + 1..])
        && first.loops == replaced.loops
        && rest.loops == replaced.loops
        && repeated
            .loops
            .split_last()
            .is_some_and(|(inner, outer)| outer == replaced.loops && !old.loops.is_valid(*inner));
    if !is_framed {
        return Ok(false);
    }
    let bounds = [Aff::dim(dims).at_least(0), Aff::dim(dims).at_most(trips as i64 - 1)];
    let iterations = replaced.domain.insert_dims(dims, 1)?.constrain(bounds)?;
    for (statement, points) in [(first, &replaced.domain), (repeated, &iterations), (rest, &replaced.domain)] {
        if !has_points(statement, points)? {
            return Ok(false);
        }
    }

    let mut values = Values::default();
    let copies = copies_of_memory(old, position);
    let mut expected = Run::new(old, &copies);
    expected.execute(&replaced.body, &counters(dims), &mut values);
    values.is_closed = true;
    let mut actual = Run::new(old, &copies);
    actual.execute(&first.body, &counters(dims), &mut values);
    for iteration in 0..trips {
        actual.execute(&repeated.body, &[counters(dims), vec![Aff::constant(iteration)]].concat(), &mut values);
    }
    actual.execute(&rest.body, &counters(dims), &mut values);
    let adds_only_scalars = new.arrays.values().skip(old.arrays.len()).all(|array| array.is_scalar());
    Ok(adds_only_scalars && !values.has_strayed && actual.effects == expected.effects)
}

/// Whether `new` does all that `old` does, but for storing to scalars that nothing reads.
pub(super) fn lacks_only_dead_code(new: &Scop, old: &Scop) -> bool {
    let loads = new.statements.iter().flat_map(|statement| statement.body.values()).filter(|node| node.is_load());
    let mut read: Vec<ArrayId> = loads.filter_map(Node::access).map(|access| access.array).collect();
    read.extend(old.outputs.iter().map(|output| output.scalar));
    let is_seen = |effect: &Node| {
        effect.access().is_none_or(|access| !old.arrays[access.array].is_scalar() || read.contains(&access.array))
    };
    let (mut values, copies) = (Values::default(), HashMap::new());
    let [ours, theirs] = [new, old].map(|scop| {
        let mut effects = Vec::new();
        for statement in &scop.statements {
            let mut run = Run::new(old, &copies);
            run.execute(&statement.body, &counters(statement.dims()), &mut values);
            effects.extend(run.effects.into_iter().filter(is_seen).map(|effect| (statement.name(), effect)));
        }
        effects
    });
    ours == theirs
}

fn counters(dims: usize) -> Vec<Aff> {
    (0..dims).map(Aff::dim).collect()
}

fn are_same(left: &[Statement], right: &[Statement]) -> bool {
    let is_same = |(left, right): (&Statement, &Statement)| {
        left.name() == right.name() && left.loops == right.loops && left.body == right.body
    };
    left.len() == right.len() && left.iter().zip(right).all(is_same)
}

fn has_points(statement: &Statement, points: &Set) -> Result<bool> {
    let unnamed = |set: &Set| set.with_tuple(Tuple::anonymous(set.dims()));
    Ok(statement.dims() == points.dims() && unnamed(&statement.domain)?.is_equal(&unnamed(points)?)?)
}

/// The scalars that equal an element of memory whenever the statement at `position` starts, each with its load.
fn copies_of_memory(scop: &Scop, position: usize) -> HashMap<ArrayId, Node> {
    let mut stores = SecondaryMap::<ArrayId, Vec<(usize, NodeId)>>::new();
    for (writer, statement) in scop.statements.iter().enumerate() {
        for (id, access) in statement.accesses().filter(|&(id, _)| statement.body[id].is_store()) {
            stores[access.array].push((writer, id));
        }
    }
    let reader = &scop.statements[position];
    let copied_load = |scalar: ArrayId| {
        let &[(writer, store)] = stores[scalar].as_slice() else { return None };
        let Statement { loops, body, .. } = &scop.statements[writer];
        let NodeKind::Store(_, value) = body[store].kind else { unreachable!("only stores were listed") };
        let (NodeKind::Load(access), None) = (&body[value].kind, body[store].when) else { return None };
        // A store can come between the two if it lies between them in the text, or in a loop that only the reader is in.
        let may_intervene = |&(other, _): &(usize, NodeId)| {
            (writer..=position).contains(&other) || scop.statements[other].common_depth(reader) > loops.len()
        };
        let is_copy = matches!(scop.arrays[scalar].storage, Storage::Scalar(ScalarKind::Value))
            && writer < position
            && reader.loops.starts_with(loops)
            && scop.arrays[access.array].is_memory()
            && body[value].inputs().is_empty()
            && !stores[access.array].iter().any(may_intervene);
        is_copy.then(|| (scalar, body[value].clone()))
    };
    scop.arrays.keys().filter_map(copied_load).collect()
}

/// A node whose inputs are the numbers of values.
#[derive(PartialEq, Eq, Hash)]
struct Value {
    node: Node,
    /// For a load, how many stores to its array came before. For a call, how many calls did.
    epoch: usize,
}

/// The values so far.
#[derive(Default)]
struct Values {
    numbers: HashMap<Value, NodeId>,
    /// The best alignment that the old code claims for each load.
    alignments: SecondaryMap<NodeId, u32>,
    /// Whether the old code has run, so that there should be no new value.
    is_closed: bool,
    /// Whether there was one all the same.
    has_strayed: bool,
}

impl Values {
    fn number(&mut self, mut node: Node, epoch: usize) -> NodeId {
        // Two freezes of one value may differ. Other nodes are the same wherever they came from.
        if !matches!(node.kind, NodeKind::Apply(Op::Freeze, ..)) {
            node.source = None;
        }
        let align = node.access_mut().map_or(0, |access| std::mem::take(&mut access.align));
        let next = NodeId::new(self.numbers.len());
        let number = *self.numbers.entry(Value { node, epoch }).or_insert(next);
        self.has_strayed |= self.is_closed && (number == next || align > self.alignments[number]);
        self.alignments[number] = align.max(self.alignments[number]);
        number
    }
}

/// Some instances that run one after the other.
struct Run<'a> {
    old: &'a Scop,
    copies: &'a HashMap<ArrayId, Node>,
    /// What each scalar holds that the old SCoP lacks.
    temporaries: HashMap<ArrayId, NodeId>,
    /// The other stores, and the operations that may trap or set `errno`.
    effects: Vec<Node>,
}

impl<'a> Run<'a> {
    fn new(old: &'a Scop, copies: &'a HashMap<ArrayId, Node>) -> Run<'a> {
        Run { old, copies, temporaries: HashMap::new(), effects: Vec::new() }
    }

    fn execute(&mut self, body: &Body, counters: &[Aff], values: &mut Values) {
        let mut numbers = HashMap::new();
        for (id, node) in body {
            let mut node = match &node.kind {
                NodeKind::Load(access) if node.when.is_none() => self.copies.get(&access.array).unwrap_or(node).clone(),
                _ => node.clone(),
            };
            node.map_inputs(|input| numbers[&input]);
            node.map_indices(|index| index.substitute(counters));
            numbers.extend(self.step(node, values).map(|number| (id, number)));
        }
    }

    /// Runs a node, and returns its value unless it is a store.
    fn step(&mut self, node: Node, values: &mut Values) -> Option<NodeId> {
        let array = node.access().map(|access| access.array);
        let epoch = self.effects.iter().filter(|effect| effect.access().map(|access| access.array) == array).count();
        match &node.kind {
            NodeKind::Store(access, value) if !self.old.arrays.is_valid(access.array) && node.when.is_none() => {
                self.temporaries.insert(access.array, *value);
                None
            }
            NodeKind::Store(..) => {
                self.effects.push(node);
                None
            }
            NodeKind::Load(access) => match self.temporaries.get(&access.array) {
                Some(&value) if node.when.is_none() => Some(value),
                _ => Some(values.number(node, epoch)),
            },
            NodeKind::Apply(op, ..) if !op.is_speculatable() => {
                self.effects.push(node.clone());
                Some(values.number(node, epoch))
            }
            _ => Some(values.number(node, 0)),
        }
    }
}
