//! Works out the loops, masks and registers of a register tile.
//!
//! Take `C[8a + r, 16b + l] += ..` for `8a + r < m`, `16b + l < n` and `0 <= k < p`. Its outer
//! dimensions are `a` and `b`, its one loop is `k`, row `r` runs if `8a + r < m`, and its last lane is
//! `n - 16b - 1`. The tile is *full* if `8a + 7 < m` and `16b + 15 < n`. `C` is *held*, as `k` does not move it.

use crate::op::Type;
use crate::{Access, ArrayId, NodeId, RegisterTile, Scop, Subscript};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Atom, Constraint, Error, Int, Map, Result, Set, Tuple};
use indexmap::IndexMap;

/// The loops of a register tile. Its expressions are over its statements' dimensions.
#[derive(Clone, Debug)]
pub struct Tile {
    /// Its rows and lanes.
    pub shape: RegisterTile,
    /// The inclusive bounds of each loop, outermost first.
    pub loops: Vec<(Expr, Expr)>,
    /// The statements, in order.
    pub parts: Vec<Part>,
    /// The iterations of the innermost loop in which every row and lane of every part runs.
    pub full: Lanes,
    /// The cells to keep in registers.
    pub held: Vec<Held>,
    /// The arrays to prefetch.
    pub streams: Vec<ArrayId>,
    /// The other loads that always run and that no store of the tile affects, by statement and node.
    pub unchanged: Vec<(usize, NodeId)>,
}

/// A statement of a register tile.
#[derive(Clone, Debug)]
pub struct Part {
    /// Indexes the SCoP's statements.
    pub statement: usize,
    /// The lanes that run, given the counters and the row.
    pub lanes: Lanes,
}

/// An interval of one dimension, given those before it. No expression involves the dimension itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lanes {
    /// It is empty unless all of these are non-negative.
    pub conditions: Vec<Aff>,
    /// Its lower bounds.
    pub first: Vec<Aff>,
    /// Its inclusive upper bounds.
    pub last: Vec<Aff>,
}

/// Cells that no loop of the tile moves, and that no other access in it conflicts with.
#[derive(Clone, Debug)]
pub struct Held {
    /// Every access with this array and these subscripts uses the registers.
    pub access: Access,
    /// The type of a cell.
    pub ty: Type,
    /// The lanes that some iteration touches, to be loaded first.
    pub touched: Vec<Lanes>,
    /// The lanes that some iteration stores, to be written back.
    pub stored: Vec<Lanes>,
    /// Whether a store may skip its mask, as the lanes that it masks off are never written back.
    pub ignores_masks: bool,
}

impl Lanes {
    /// Solves inequalities for `dim`.
    fn solve(inequalities: impl IntoIterator<Item = Aff>, dim: usize) -> Result<Lanes> {
        let mut lanes = Lanes::default();
        for aff in inequalities {
            let factor = aff.coefficient(dim);
            let rest = &aff - Aff::dim(dim) * &factor;
            let (list, bound) = match factor {
                _ if rest.involves_dim(dim) => return Err(Error::Invalid("a register tile has a stride".into())),
                _ if factor.is_zero() => (&mut lanes.conditions, rest),
                _ if factor.is_positive() => (&mut lanes.first, -rest.floor_div(factor)),
                _ => (&mut lanes.last, rest.floor_div(-factor)),
            };
            if !list.contains(&bound) {
                list.push(bound);
            }
        }
        Ok(lanes)
    }

    /// All its expressions.
    pub fn affs(&self) -> impl Iterator<Item = &Aff> {
        self.conditions.iter().chain(&self.first).chain(&self.last)
    }
}

/// The disjuncts of a set, each as expressions that are non-negative on it.
fn inequalities(set: &Set) -> Result<Vec<Vec<Aff>>> {
    let sides = |Constraint { aff, is_equality }| is_equality.then(|| -&aff).into_iter().chain([aff]);
    Ok(set.constraints()?.into_iter().map(|conjunction| conjunction.into_iter().flat_map(sides).collect()).collect())
}

/// A superset of the values of the first `dims` dimensions.
fn shadow(set: &Set, dims: usize) -> Result<Set> {
    set.project_out(dims, set.dims() - dims)?.without_floors()?.remove_redundancies()
}

fn extreme(combine: fn(Vec<Expr>) -> Expr, mut exprs: Vec<Expr>) -> Result<Expr> {
    exprs.dedup();
    if exprs.len() > 1 { Ok(combine(exprs)) } else { exprs.pop().ok_or(Error::Unbounded) }
}

pub(super) struct Analysis<'a> {
    pub scop: &'a Scop,
    pub statements: &'a [usize],
    pub shape: RegisterTile,
    /// The number of dimensions outside the tile's loops.
    pub outer: usize,
    /// The dimension of the row. The lane's is the next.
    pub row: usize,
    /// What holds wherever the innermost loop's body runs.
    pub known: Set,
    /// What holds wherever the tile runs, though its loops be empty.
    pub known_outside: Set,
}

impl Tile {
    /// Returns the values of the `outer` dimensions for which the tile must run, and the tile.
    pub(super) fn new(scop: &Scop, statements: &[usize], outer: usize, shape: RegisterTile) -> Result<(Set, Tile)> {
        let row = scop.statements[statements[0]].loops.len();
        let mut shadows: Vec<Set> = Vec::new();
        for &index in statements {
            let own = shadow(&scop.statements[index].domain, row)?;
            if shadows.last().map_or(Ok(true), |last| last.is_equal(&own).map(|equal| !equal))? {
                shadows.push(own);
            }
        }
        let mut domain = Set::empty(Tuple::anonymous(outer));
        for set in &shadows {
            domain = domain.union(&shadow(set, outer)?)?;
        }
        let loops = (outer..row).map(|dim| loop_bounds(&shadows, dim)).collect::<Result<_>>()?;

        let within = |dim, count: u32| [Aff::dim(dim).at_least(0), Aff::dim(dim).less_than(i64::from(count))];
        let given = |enforced: &Set| {
            let enforced = if shadows.len() == 1 { enforced.clone() } else { Set::universe(enforced.tuple().clone()) };
            let block = within(row, shape.rows).into_iter().chain(within(row + 1, shape.lanes()));
            let all_dims = enforced.insert_dims(enforced.dims(), row + 2 - enforced.dims())?;
            all_dims.constrain(block)?.intersect_params(&scop.context)
        };
        let (known, known_outside) = (given(&shadows[0])?, given(&domain)?);
        let analysis = Analysis { scop, statements, shape, outer, row, known, known_outside };

        let (mut parts, mut everywhere) = (Vec::new(), Vec::new());
        for &statement in statements {
            let own = analysis.domain(statement)?.gist(&analysis.known)?;
            let mut disjuncts = inequalities(&own)?.into_iter();
            let conjunction = disjuncts.next().unwrap_or_else(|| vec![Aff::constant(-1)]);
            if disjuncts.next().is_some() {
                return Err(Error::Invalid("a register tile's domain is not convex".into()));
            }
            for aff in &conjunction {
                everywhere.push(analysis.at_worst_corner(aff)?);
            }
            parts.push(Part { statement, lanes: Lanes::solve(conjunction, row + 1)? });
        }
        let held = analysis.held(&parts)?;
        let streams = scop.loops[scop.statements[statements[0]].loops[outer]].streams.clone();
        let (full, unchanged) = (Lanes::solve(everywhere, row - 1)?, analysis.unchanged()?);
        Ok((domain.coalesce()?, Tile { shape, loops, parts, full, held, streams, unchanged }))
    }
}

fn loop_bounds(shadows: &[Set], dim: usize) -> Result<(Expr, Expr)> {
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    for set in shadows {
        for conjunction in inequalities(&shadow(set, dim + 1)?)? {
            let bounds = Lanes::solve(conjunction, dim)?;
            lower.push(extreme(Expr::Max, bounds.first.iter().map(Expr::from_aff).collect())?);
            upper.push(extreme(Expr::Min, bounds.last.iter().map(Expr::from_aff).collect())?);
        }
    }
    Ok((extreme(Expr::Min, lower)?, extreme(Expr::Max, upper)?))
}

impl Analysis<'_> {
    fn domain(&self, statement: usize) -> Result<Set> {
        self.scop.statements[statement].domain.with_tuple(Tuple::anonymous(self.row + 2))
    }

    /// The least value of `aff` over all rows and lanes.
    fn at_worst_corner(&self, aff: &Aff) -> Result<Aff> {
        let mut corner: Vec<Aff> = (0..self.row).map(Aff::dim).collect();
        for (dim, count) in [(self.row, self.shape.rows), (self.row + 1, self.shape.lanes())] {
            if (aff - Aff::dim(dim) * &aff.coefficient(dim)).involves_dim(dim) {
                return Err(Error::Invalid("a register tile has a stride".into()));
            }
            corner.push(Aff::constant(if aff.coefficient(dim).is_negative() { i64::from(count) - 1 } else { 0 }));
        }
        Ok(aff.substitute(&corner))
    }

    /// Each access in the tile, with its statement, its type and whether it stores.
    pub fn accesses(&self) -> impl Iterator<Item = Use<'_>> {
        self.statements.iter().flat_map(|&statement| {
            let body = &self.scop.statements[statement].body;
            body.values().filter_map(move |node| {
                let ty = node.moved_type(body);
                Some(Use {
                    statement,
                    access: node.access()?,
                    ty,
                    is_store: node.is_store(),
                    always: node.when.is_none(),
                })
            })
        })
    }

    fn held(&self, parts: &[Part]) -> Result<Vec<Held>> {
        let mut held = Vec::new();
        let mut seen: Vec<&Access> = Vec::new();
        for Use { access, ty, .. } in self.accesses() {
            if seen.iter().any(|other| Access::is_same_cell(other, access)) || !self.stays(access) {
                continue;
            }
            seen.push(access);
            let on_array = self.accesses().filter(|other| other.access.array == access.array);
            let (group, others): (Vec<Use>, Vec<Use>) =
                on_array.partition(|other| Access::is_same_cell(other.access, access));
            let is_stored = group.iter().any(|member| member.is_store);
            let is_uniform = group.iter().all(|member| member.always && member.ty == ty);
            if !is_uniform || (is_stored && !self.has_own_cells(access)) || self.conflicts(&group, &others)? {
                continue;
            }
            let (Some(touched), Some(stored)) =
                (self.ever_active(group.iter())?, self.ever_active(group.iter().filter(|member| member.is_store))?)
            else {
                continue;
            };
            let has_fixed_mask = |part: &Part| {
                group.iter().all(|member| member.statement == part.statement)
                    && !part.lanes.affs().any(|aff| (self.outer..self.row).any(|dim| aff.involves_dim(dim)))
            };
            let per_row = self.shape.rows == 1 || involves(access, self.row);
            let ignores_masks = per_row && parts.iter().any(has_fixed_mask);
            held.push(Held { access: access.clone(), ty, touched, stored, ignores_masks });
        }
        Ok(held)
    }

    fn unchanged(&self) -> Result<Vec<(usize, NodeId)>> {
        // Swapped buffers are one array, whose first subscript tells them apart.
        let buffer = |access: &'_ Access| match access.subscripts.first() {
            Some(Subscript::Index(index)) if !(self.outer..self.row + 2).any(|dim| index.involves_dim(dim)) => {
                Some(index.clone())
            }
            _ => None,
        };
        let (mut unchanged, mut known) = (Vec::new(), IndexMap::new());
        for &statement in self.statements {
            let own = &self.scop.statements[statement];
            let loads = own.accesses().filter(|&(id, access)| own.body[id].is_load() && access.span == 1);
            for (id, access) in loads.filter(|&(id, access)| own.body[id].when.is_none() && !self.stays(access)) {
                let mut is_unchanged = true;
                for store in self.accesses().filter(|other| other.is_store && other.access.array == access.array) {
                    is_unchanged &= match buffer(access).zip(buffer(store.access)) {
                        Some(pair) if known.contains_key(&pair) => known[&pair],
                        Some((ours, theirs)) if ours != theirs => {
                            let tuple = self.known_outside.tuple();
                            let same = ours.to_pw_aff(tuple)?.eq_set(&theirs.to_pw_aff(tuple)?)?;
                            *known.entry((ours, theirs)).or_insert(same.is_disjoint(&self.known_outside)?)
                        }
                        _ => false,
                    };
                }
                unchanged.extend(is_unchanged.then_some((statement, id)));
            }
        }
        Ok(unchanged)
    }

    pub fn stays(&self, access: &Access) -> bool {
        access.span == 1 && access.affs().is_some() && !(self.outer..self.row).any(|dim| involves(access, dim))
    }

    /// Whether two registers of a held access never stand for the same cell.
    pub fn has_own_cells(&self, access: &Access) -> bool {
        let affs = access.affs().unwrap_or_default();
        let is_linear = |aff: &&Aff| !aff.terms().iter().any(|(atom, _)| matches!(atom, Atom::Floor(_)));
        let steps = |dim| affs.iter().map(|aff| aff.coefficient(dim)).collect::<Vec<Int>>();
        let (by_row, by_lane) = (steps(self.row), steps(self.row + 1));
        let pairs = || (0..affs.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let independent = pairs().any(|(a, b)| &by_row[a] * &by_lane[b] != &by_row[b] * &by_lane[a]);
        let moves = |steps: &[Int]| steps.iter().any(|step| !step.is_zero());
        affs.iter().all(is_linear) && (self.shape.lanes() == 1 || (moves(&by_lane) && (independent || !moves(&by_row))))
    }

    /// Maps the outer dimensions to the cells that an access touches.
    fn footprint(&self, member: &Use) -> Result<Map> {
        let array = &self.scop.arrays[member.access.array];
        let cells = self.scop.statements[member.statement].cells(member.access, array)?.wrap();
        let cells = cells.project_out(self.outer, self.row + 2 - self.outer)?;
        Map::from_flat(&cells, Tuple::anonymous(self.outer), array.tuple())
    }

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

    /// The lanes on which any of the accesses runs in some iteration, if they form intervals.
    fn ever_active<'a>(&self, group: impl Iterator<Item = &'a Use<'a>>) -> Result<Option<Vec<Lanes>>> {
        let forget_loops = |set: &Set| {
            set.project_out(self.outer, self.row - self.outer)?.insert_dims(self.outer, self.row - self.outer)
        };
        let mut active = Set::empty(Tuple::anonymous(self.row + 2));
        for member in group {
            active = active.union(&forget_loops(&self.domain(member.statement)?)?)?;
        }
        let disjuncts = inequalities(&active.coalesce()?.gist(&self.known_outside)?)?;
        Ok(disjuncts.into_iter().map(|conjunction| Lanes::solve(conjunction, self.row + 1).ok()).collect())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub statement: usize,
    pub access: &'a Access,
    pub ty: Type,
    pub is_store: bool,
    pub always: bool,
}

pub(super) fn involves(access: &Access, dim: usize) -> bool {
    access.affs().unwrap_or_default().iter().any(|aff| aff.involves_dim(dim))
}

impl Held {
    /// Whether `access` uses these registers.
    pub fn holds(&self, access: &Access) -> bool {
        Access::is_same_cell(&self.access, access)
    }
}
