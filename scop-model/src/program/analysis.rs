//! What the accesses of a register tile touch, and how they depend on each other.

use super::form::LaneForm;
use super::lanes::{Lanes, inequalities};
use crate::dependence::Place;
use crate::op::Type;
use crate::{Access, RegisterTile, Scop};
use conure_polyhedra::{Aff, Int, Map, Result, Set, Tuple};

/// The statements of a register tile, and its dimensions.
#[derive(Clone, Copy)]
pub(super) struct Analysis<'a> {
    pub scop: &'a Scop,
    pub statements: &'a [usize],
    pub shape: RegisterTile,
    /// The number of dimensions outside the tile's loops.
    pub outer: usize,
    /// The dimension of the row. The lane's is the next.
    pub row: usize,
    /// What holds wherever the tile runs, though its loops be empty.
    pub known_outside: &'a Set,
}

/// A load or store in the tile.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub place: Place,
    pub access: &'a Access,
    pub ty: Type,
    pub is_store: bool,
    /// Whether it has no condition.
    pub always: bool,
}

/// Whether an access has affine subscripts, one of which involves `dim`.
pub(super) fn involves(access: &Access, dim: usize) -> bool {
    access.affs().is_some_and(|affs| affs.iter().any(|aff| aff.involves_dim(dim)))
}

impl<'a> Analysis<'a> {
    /// The dimension of the lane.
    pub fn lane(&self) -> usize {
        self.row + 1
    }

    pub fn domain(&self, statement: usize) -> Result<Set> {
        self.scop.statements[statement].domain.with_tuple(Tuple::anonymous(self.row + 2))
    }

    /// In the order in which a row runs them.
    pub fn uses(self) -> impl Iterator<Item = Use<'a>> {
        self.statements.iter().flat_map(move |&statement| {
            let body = &self.scop.statements[statement].body;
            body.iter().filter_map(move |(id, node)| {
                Some(Use {
                    place: Place { statement, node: id },
                    access: node.access()?,
                    ty: node.moved_type(body),
                    is_store: node.is_store(),
                    always: node.when.is_none(),
                })
            })
        })
    }

    /// The uses of the same element as `access`, and the other uses of its array.
    pub fn same_and_others(&self, access: &Access) -> (Vec<Use<'a>>, Vec<Use<'a>>) {
        let on_array = self.uses().filter(|other| other.access.array == access.array);
        on_array.partition(|other| other.access.is_same_element(access))
    }

    /// The bytes from one lane of an access to the next, even if it has computed subscripts.
    pub fn lane_step(&self, member: Use) -> Option<i64> {
        let stores = || self.uses().filter(|other| self.scop[other.place].is_store());
        let is_steady = |array| stores().all(|store| store.access.array != array);
        self.scop.step_in(&self.scop.statements[member.place.statement].body, member.access, self.lane(), &is_steady)
    }

    pub fn lane_form(&self, access: &Access, ty: Type) -> LaneForm {
        if self.shape.width == 1 {
            return LaneForm::Broadcast;
        }
        LaneForm::of(self.scop.step(access, self.lane()), ty.bytes())
    }

    /// Whether an access is to one element for each row and lane, which no loop of the tile moves.
    pub fn is_invariant(&self, access: &Access) -> bool {
        access.span == 1 && access.affs().is_some() && !(self.outer..self.row).any(|dim| involves(access, dim))
    }

    /// Whether two registers of an invariant access never stand for the same element.
    pub fn has_distinct_elements(&self, access: &Access) -> bool {
        let affs = access.affs().expect("an invariant access is affine");
        let is_linear = |&aff: &&Aff| {
            [self.row, self.lane()]
                .into_iter()
                .all(|dim| !(aff - Aff::dim(dim) * &aff.coefficient(dim)).involves_dim(dim))
        };
        let steps = |dim| affs.iter().map(|aff| aff.coefficient(dim)).collect::<Vec<Int>>();
        let (by_row, by_lane) = (steps(self.row), steps(self.lane()));
        let mut pairs = (0..affs.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let independent = pairs.any(|(a, b)| &by_row[a] * &by_lane[b] != &by_row[b] * &by_lane[a]);
        let moves = |steps: &[Int]| steps.iter().any(|step| !step.is_zero());
        affs.iter().all(is_linear) && (self.shape.lanes() == 1 || (moves(&by_lane) && (independent || !moves(&by_row))))
    }

    /// Maps the outer dimensions to the elements that a use touches.
    fn footprint(&self, member: &Use) -> Result<Map> {
        let array = &self.scop.arrays[member.access.array];
        let elements = self.scop.statements[member.place.statement].elements(member.access, array)?.wrap();
        let elements = elements.project_out(self.outer, self.row + 2 - self.outer)?;
        Map::from_flat(&elements, Tuple::anonymous(self.outer), array.tuple())
    }

    /// Whether one of `group` and one of `others` touch the same element in one run of the tile, and either stores.
    pub fn conflicts(&self, group: &[Use], others: &[Use]) -> Result<bool> {
        for member in group {
            for other in others.iter().filter(|other| other.is_store || member.is_store) {
                if !self.footprint(member)?.is_disjoint(&self.footprint(other)?)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The pairs of instances in which two uses touch the same element, and whose first dimensions are `equal`.
    pub fn meetings(&self, first: &Use, second: &Use, equal: usize) -> Result<Set> {
        let elements = |member: &Use| {
            self.scop.statements[member.place.statement].elements(member.access, &self.scop.arrays[member.access.array])
        };
        let pairs = elements(first)?.apply_range(&elements(second)?.reverse())?.wrap();
        pairs.constrain((0..equal).map(|dim| Aff::dim(self.lane() + 1 + dim).equals(Aff::dim(dim))))
    }

    /// The lanes on which any of the uses runs in some iteration, if they form intervals. Unless `by_row`, in any row.
    pub fn ever_active(&self, group: impl Iterator<Item = Use<'a>>, by_row: bool) -> Result<Option<Vec<Lanes>>> {
        let dims = self.row - self.outer + usize::from(!by_row);
        self.active_in(group.map(|member| self.domain(member.place.statement)), dims)
    }

    /// The rows in which any of the uses runs, on any lane, if they form one interval.
    pub fn active_rows(&self, group: impl Iterator<Item = Use<'a>>) -> Result<Option<Lanes>> {
        let rows =
            |member: Use| self.domain(member.place.statement)?.project_out(self.lane(), 1)?.insert_dims(self.lane(), 1);
        Ok(self
            .active_in(group.map(rows), self.row - self.outer)?
            .filter(|all| all.len() == 1)
            .and_then(|mut all| all.pop()))
    }

    /// The lanes that run for any value of so many `dims` from the tile's first loop on.
    fn active_in(&self, domains: impl Iterator<Item = Result<Set>>, dims: usize) -> Result<Option<Vec<Lanes>>> {
        let mut active = Set::empty(Tuple::anonymous(self.row + 2));
        for domain in domains {
            let domain = domain?;
            active = active.union(&domain.project_out(self.outer, dims)?.insert_dims(self.outer, dims)?)?;
        }
        let disjuncts = inequalities(&active.coalesce()?.gist(self.known_outside)?)?;
        Ok(disjuncts.into_iter().map(|conjunction| Lanes::solve(conjunction, self.lane()).ok()).collect())
    }
}
