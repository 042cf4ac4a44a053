//! The integer programs whose solutions are rows.

use std::cmp::Reverse;

use super::Algorithm;
use super::cone::{Vector, flatten};
use super::dependence::{Edge, Form};
use super::program::{Inequalities, Terms, minimize, negated};
use super::statement::{Graph, Group};
use crate::Result;

/// A form for each member of a group.
pub(super) type Row = Vec<Form>;

/// Rows under which no validity pair has a negative distance.
#[derive(Default)]
pub(super) struct Band {
    pub rows: Vec<Row>,
    /// For each member of the group, how many of the rows are independent.
    pub ranks: Vec<usize>,
}

// The costs are the first variables, from the most important.
/// The sum of the coefficients of parameters.
const PARAMETRIC: usize = 0;
/// The greatest proximity distance, where all are bounded. In Feautrier's step, the edges that are not carried.
const DISTANCE: usize = 1;
/// The sum of the sizes of the coefficients of dimensions.
const SIZE: usize = 2;
/// The sum of the sizes of the negative ones.
const REVERSAL: usize = 3;
/// How fast proximity distances grow, where they are not bounded.
const GROWTH: usize = 4;
/// The use of stride-one dimensions.
const STRIDE: usize = 5;

/// Where a member's coefficients are among the variables.
#[derive(Clone, Copy, Default)]
struct Slot {
    dims: usize,
    /// Dimension `k` has its negative part at `end - 2k - 2` and its positive part after that.
    /// Inner dimensions come first, so that ties go to outer ones.
    end: usize,
    /// The constant, which the parameters follow.
    shift: Option<usize>,
}

impl Slot {
    fn parts(&self, dim: usize) -> [usize; 2] {
        [self.end - 2 * dim - 2, self.end - 2 * dim - 1]
    }

    /// Adds `sign` times the product of the coefficients of the dimensions with `vector`.
    fn multiply(&self, vector: &[i64], sign: i64, terms: &mut Terms) {
        for (dim, value) in vector.iter().enumerate().filter(|(_, value)| **value != 0) {
            let [negative, positive] = self.parts(dim);
            terms.extend([(negative, -sign * value), (positive, sign * value)]);
        }
    }
}

struct Layout<'a> {
    graph: &'a Graph<'a>,
    group: &'a Group,
    slots: Vec<Slot>,
    params: usize,
    /// The sum of the constants, which follows all coefficients of dimensions.
    shifts: usize,
    variables: usize,
}

impl<'a> Layout<'a> {
    /// If `is_shared`, all members have the same coefficients and no constant.
    fn new(graph: &'a Graph, group: &'a Group, is_shared: bool) -> Self {
        let slot = |&member: &usize| Slot { dims: graph.statements[member].domain.dims(), ..Slot::default() };
        let mut slots: Vec<Slot> = group.members.iter().map(slot).collect();
        let mut deepest_first: Vec<&mut Slot> = slots.iter_mut().collect();
        deepest_first.sort_by_key(|slot| Reverse(slot.dims));
        let mut variables = STRIDE + 1;
        for (rank, slot) in deepest_first.into_iter().enumerate() {
            variables += if is_shared && rank > 0 { 0 } else { 2 * slot.dims };
            slot.end = variables;
        }
        let (shifts, params) = (variables, graph.row_params(group.precision).len());
        variables += 1;
        for slot in slots.iter_mut().filter(|_| !is_shared && group.members.len() > 1) {
            slot.shift = Some(variables);
            variables += 1 + params;
        }
        Layout { graph, group, slots, params, shifts, variables }
    }

    /// Ties the costs that every program has to the coefficients.
    fn costs(&self) -> Inequalities {
        let mut sums = [PARAMETRIC, SIZE, REVERSAL, STRIDE, self.shifts].map(|cost| vec![(cost, 1)]);
        let [parametric, size, reversal, stride, shifts] = &mut sums;
        size.extend((STRIDE + 1..self.shifts).map(|variable| (variable, -1)));
        reversal.extend((STRIDE + 1..self.shifts).step_by(2).map(|variable| (variable, -1)));
        for (slot, &member) in self.slots.iter().zip(&self.group.members) {
            for (dim, &count) in
                self.graph.statements[member].stride_one.iter().enumerate().filter(|(_, count)| **count > 0)
            {
                stride.extend(slot.parts(dim).map(|part| (part, -count)));
            }
            if let Some(shift) = slot.shift {
                shifts.push((shift, -1));
                parametric.extend((1..=self.params).map(|param| (shift + param, -1)));
            }
        }
        let mut inequalities = Inequalities::default();
        sums.into_iter().filter(|terms| terms.len() > 1).for_each(|terms| inequalities.push(terms, 0));
        inequalities
    }

    /// The denominator of each generator of `edge`, and the distance there times it.
    fn distances(&self, edge: &'a Edge) -> impl Iterator<Item = (i64, Terms)> {
        let (source, sink) = self.group.ends(edge);
        let (source, sink) = (self.slots[source], self.slots[sink]);
        edge.generators.iter().map(move |generator| {
            let (constants, dims) = generator.split_at(1 + self.params);
            let mut terms = Terms::new();
            source.multiply(&dims[..source.dims], -1, &mut terms);
            sink.multiply(&dims[source.dims..], 1, &mut terms);
            if let (Some(earlier), Some(later)) = (source.shift, sink.shift.filter(|_| edge.source != edge.sink)) {
                for (at, &value) in constants.iter().enumerate().filter(|(_, value)| **value != 0) {
                    terms.extend([(earlier + at, -value), (later + at, value)]);
                }
            }
            (generator[0], terms)
        })
    }

    fn program(&self, goal: Goal) -> Inequalities {
        let mut inequalities = self.costs();
        let options = self.graph.options;
        for negative in (STRIDE + 1..self.shifts).step_by(2) {
            inequalities.push([(negative, -1), (negative + 1, -1)], options.max_coefficient.into());
        }
        if !options.negative_coefficients {
            inequalities.push([(REVERSAL, -1)], 0);
        }
        for edge in &self.group.edges {
            for (denominator, distance) in self.distances(edge).filter(|(_, distance)| !distance.is_empty()) {
                let is_zero = (goal.is_coincident && edge.roles.coincidence)
                    || (goal.is_bounded && edge.roles.proximity && denominator == 0);
                let bound = match denominator {
                    _ if is_zero || !edge.roles.proximity => None,
                    0 => Some((GROWTH, 1)),
                    _ => goal.is_bounded.then_some((DISTANCE, denominator)),
                };
                if is_zero || bound.is_some() {
                    inequalities.push(negated(&distance).chain(bound), 0);
                }
                if is_zero || bound.is_some() || edge.roles.validity {
                    inequalities.push(distance.iter().copied().chain(bound.filter(|_| !edge.roles.validity)), 0);
                }
            }
        }
        inequalities
    }

    fn row(&self, point: &[i64]) -> Row {
        let form = |slot: &Slot| Form {
            constant: slot.shift.map_or(0, |shift| point[shift]),
            params: (1..=self.params).map(|param| slot.shift.map_or(0, |shift| point[shift + param])).collect(),
            dims: (0..slot.dims)
                .map(|dim| slot.parts(dim))
                .map(|[negative, positive]| point[positive] - point[negative])
                .collect(),
        };
        self.slots.iter().map(form).collect()
    }

    /// That the row is independent for the members with the most directions left. The others have room to wait.
    fn demands(&self, free: &[Vec<Vector>]) -> Vec<Vec<Terms>> {
        let most = free.iter().map(Vec::len).max().unwrap_or(0);
        let neediest = self.slots.iter().zip(free).filter(|(_, free)| most > 0 && free.len() == most);
        let product = |slot: &Slot, direction: &Vector| {
            let mut terms = Terms::new();
            slot.multiply(direction, 1, &mut terms);
            terms
        };
        neediest.map(|(slot, free)| free.iter().map(|direction| product(slot, direction)).collect()).collect()
    }

    fn band(&self) -> Result<Band> {
        let mut free: Vec<Vec<Vector>> =
            self.group.members.iter().map(|&member| self.graph.statements[member].free.clone()).collect();
        let mut band = Band { rows: Vec::new(), ranks: vec![0; free.len()] };
        let mut demands = self.demands(&free);
        for goal in Goal::ladder(&self.group.edges) {
            if demands.is_empty() {
                break;
            }
            let mut program = self.program(goal);
            while !demands.is_empty()
                && let Some(point) = minimize(self.variables, &mut program, &demands)?
                && point[STRIDE + 1..self.shifts].iter().all(|&part| part <= self.graph.options.max_coefficient.into())
            {
                let row = self.row(&point);
                for ((free, form), rank) in free.iter_mut().zip(&row).zip(&mut band.ranks) {
                    *rank += usize::from(flatten(free, &form.dims)?.is_some());
                }
                band.rows.push(row);
                demands = self.demands(&free);
            }
        }
        Ok(band)
    }
}

/// What a row achieves beyond being valid.
#[derive(Clone, Copy)]
struct Goal {
    is_coincident: bool,
    is_bounded: bool,
}

impl Goal {
    /// The goals from the most ambitious, without those that these edges make the same as another.
    fn ladder(edges: &[Edge]) -> impl Iterator<Item = Goal> {
        let can_grow = |edge: &&Edge| edge.roles.proximity && edge.generators[0][0] == 0;
        let has_coincidence = edges.iter().any(|edge| edge.roles.coincidence);
        let goals = [
            (true, true, has_coincidence),
            (true, false, has_coincidence && edges.iter().filter(can_grow).any(|edge| !edge.roles.coincidence)),
            (false, true, true),
            (false, false, edges.iter().any(|edge| can_grow(&edge))),
        ];
        goals.into_iter().filter(|goal| goal.2).map(|(is_coincident, is_bounded, _)| Goal { is_coincident, is_bounded })
    }
}

impl Graph<'_> {
    /// The widest band for the whole group that the algorithm allows, which may have no row.
    pub fn band(&self, group: &Group) -> Result<Band> {
        match self.options.algorithm {
            Algorithm::Feautrier if group.edges.iter().any(|edge| edge.roles.validity) => Ok(Band::default()),
            Algorithm::OuterCoincidence => {
                let band = self.any_band(group)?;
                Ok(if band.rows.first().is_some_and(|row| group.is_coincident(row)) { band } else { Band::default() })
            }
            _ => self.any_band(group),
        }
    }

    /// The widest band for the whole group, which may have no row.
    pub fn any_band(&self, group: &Group) -> Result<Band> {
        if group.members.len() > self.options.max_coupled {
            let band = Layout::new(self, group, true).band()?;
            if !band.rows.is_empty() {
                return Ok(band);
            }
        }
        Layout::new(self, group, false).band()
    }

    /// Feautrier's step: a valid row that orders all pairs of as many edges as it can, or else at least some pairs.
    pub fn carrying_row(&self, group: &Group) -> Result<Option<Row>> {
        let layout = Layout::new(self, group, false);
        let edges: Vec<&Edge> = group.edges.iter().filter(|edge| edge.roles.validity).collect();
        let mut some = layout.costs();
        let mut total = Vec::new();
        for (_, distance) in edges.iter().flat_map(|edge| layout.distances(edge)) {
            some.push(distance.iter().copied(), 0);
            total.extend(distance);
        }
        // One more variable for each edge is 1 if that edge is not carried.
        let missed = layout.variables..layout.variables + edges.len();
        let mut most = some.clone();
        for (missed, edge) in missed.clone().zip(&edges) {
            for (denominator, distance) in layout.distances(edge).filter(|(denominator, _)| *denominator > 0) {
                most.push(distance.into_iter().chain([(missed, denominator)]), -denominator);
            }
        }
        most.push(missed.clone().map(|missed| (missed, -1)).chain([(DISTANCE, 1)]), 0);
        most.push([(DISTANCE, -1)], edges.len() as i64 - 1);
        if let Some(point) = minimize(missed.end, &mut most, &[])? {
            return Ok(Some(layout.row(&point)));
        }
        some.push(total, -1);
        Ok(minimize(layout.variables, &mut some, &[])?.map(|point| layout.row(&point)))
    }
}
