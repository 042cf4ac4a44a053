//! Works out the loops and masks of a register tile, and the form of each of its accesses.
//!
//! Take `C[8a + r, 16b + l] += ..` for `8a + r < m`, `16b + l < n` and `0 <= k < p`. Its outer
//! dimensions are `a` and `b`, its one loop is `k`, row `r` runs if `8a + r < m`, and its last lane is
//! `n - 16b - 1`. The tile is *full* if `8a + 7 < m` and `16b + 15 < n`. `C` is *promoted*, as `k` does not move it.
//!
//! Some forms reorder accesses, after the legality check has seen them. So they are data, which the interpreter runs
//! as a back end does.

use super::analysis::{Analysis, Use};
use super::form::{LaneForm, VectorForm};
use super::gate::Gate;
use super::lanes::{Lanes, inequalities};
use super::narrow::NarrowEdge;
use super::neighbours::Neighbours;
use super::promotion::{self, Across, Promoted, Transfer};
use super::relay::Relay;
use super::structs;
use super::transpose::TransposedBlocks;
use crate::{ArrayId, Body, NodeId, NodeKind, RegisterTile, Scop};
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Error, Result, Set, Tuple, budget};
use cranelift_entity::SecondaryMap;

/// The steps for each analysis that the tile is right without.
const OPTIONAL_BUDGET: u64 = 1_000_000;

/// The scalar operations that take as long as a lane of a gather or a scatter.
const OPERATIONS_PER_GATHER: usize = 6;

/// The loops of a register tile. Its expressions are over its statements' dimensions.
#[derive(Clone, Debug)]
pub struct Tile {
    /// Its rows and lanes.
    pub shape: RegisterTile,
    /// The inclusive bounds of each loop, outermost first. There is at least one.
    pub loops: Vec<(Expr, Expr)>,
    /// The statements, in order.
    pub parts: Vec<Part>,
    /// The iterations of the innermost loop in which every row and lane of every part runs.
    pub full: Lanes,
    /// The elements to keep in registers: first across the loops, then across the rows.
    pub promoted: Vec<Promoted>,
    /// How those get into their registers, and back.
    pub transfers: Vec<Transfer>,
    /// The blocks that a full iteration transposes in registers.
    pub transposed: TransposedBlocks,
    /// The loads that share their vectors in a full iteration.
    pub neighbours: Neighbours,
    /// The loop over its vectors at the edge, unless they all run at once there too.
    pub narrow_edge: Option<NarrowEdge>,
    /// If there are any, the least of these is the last lane that has an instance. The later lanes repeat it, and none is masked.
    pub last_lane: Vec<Aff>,
    /// The arrays to prefetch.
    pub streams: Vec<ArrayId>,
    /// The test on which its rows run, if all that they do hangs on one.
    pub gate: Option<Gate>,
}

/// A tile's body comes in two versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileVersion {
    /// Runs every row and lane.
    Full,
    /// Branches around idle rows, and masks idle lanes.
    Edge,
}

/// A statement of a register tile.
#[derive(Clone, Debug)]
pub struct Part {
    /// Indexes the SCoP's statements.
    pub statement: usize,
    /// The lanes that run, given the counters and the row.
    pub lanes: Lanes,
    /// The form of each load and store in the full version.
    pub full_forms: SecondaryMap<NodeId, VectorForm>,
    /// That in the edge version, where none is a neighbour, or transposed unless lanes repeat.
    pub edge_forms: SecondaryMap<NodeId, VectorForm>,
    /// Whether the edge version runs its lanes in a scalar loop instead.
    pub is_scalar_at_edge: bool,
    /// Where the lanes of each load and store lie, for a row that runs alone behind the gate.
    pub lone_forms: SecondaryMap<NodeId, LaneForm>,
    /// Its statement's body, without the gate's test. The nodes have the same numbers.
    pub body: Body,
}

impl Part {
    /// The form of each load and store.
    pub fn forms(&self, version: TileVersion) -> &SecondaryMap<NodeId, VectorForm> {
        match version {
            TileVersion::Full => &self.full_forms,
            TileVersion::Edge => &self.edge_forms,
        }
    }
}

impl Tile {
    /// The first of [`Tile::promoted`].
    pub fn promoted_across_loops(&self) -> &[Promoted] {
        &self.promoted[..self.promoted.partition_point(|promoted| promoted.across == Across::Loops)]
    }

    /// Some of [`Tile::transfers`].
    pub fn transfers_across(&self, across: Across) -> impl Iterator<Item = &Transfer> {
        self.transfers.iter().filter(move |transfer| self.promoted[transfer.fields[0]].across == across)
    }

    /// The lanes that a loop over the vectors of the edge goes through, if one lies around this.
    pub fn narrow_lanes(&self, across: Across) -> Option<&Lanes> {
        self.narrow_edge.as_ref().filter(|narrow| narrow.across == across).map(|narrow| &narrow.lanes)
    }

    /// The rows and vectors that run at once in a version.
    pub fn shape_of(&self, version: TileVersion) -> RegisterTile {
        let is_narrow = version == TileVersion::Edge && self.narrow_edge.is_some();
        RegisterTile { vectors: if is_narrow { 1 } else { self.shape.vectors }, ..self.shape }
    }

    /// Whether the rows that run at the edge are the first few, and all have the same lanes. Each then lies inside the test of the one
    /// before, and shares its masks and its loads.
    pub fn has_nested_rows(&self, row: usize) -> bool {
        let Lanes { conditions, first, last } = &self.parts[0].lanes;
        let only_falls = |aff: &Aff| !aff.has_floors() && !aff.coefficient(row).is_positive();
        self.promoted.iter().any(|promoted| promoted.varies_by_row)
            && self.parts.iter().all(|part| part.lanes == self.parts[0].lanes)
            && conditions.iter().all(|aff| !aff.involves_dim(row) || only_falls(aff))
            && !first.iter().chain(last).any(|aff| aff.involves_dim(row))
    }

    /// Whether the lanes of some register are partial results of one element.
    pub fn has_lane_sums(&self) -> bool {
        self.promoted.iter().any(|promoted| promoted.sum.is_some())
    }

    /// Whether all iterations of one run have the same version. The transfers around them then have it too, and
    /// otherwise are at the edge.
    pub fn has_one_version(&self) -> bool {
        self.loops.len() == 1 && self.full.first.is_empty() && self.full.last.is_empty()
    }

    /// Returns the values of the `outer` dimensions for which the tile must run, and the tile.
    pub(super) fn new(scop: &Scop, statements: &[usize], outer: usize, shape: RegisterTile) -> Result<(Set, Tile)> {
        let first = &scop.statements[statements[0]];
        let row = first.loops.len();
        let shadows = distinct_shadows(scop, statements, row)?;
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
        let (known_inside, known_outside) = (given(&shadows[0])?, given(&domain)?);
        let analysis = Analysis { scop, statements, shape, outer, row, known_outside: &known_outside };
        let (lanes, full) = masks(&analysis, &known_inside)?;
        let gate = budget::with(OPTIONAL_BUDGET, || Gate::of(&analysis)).unwrap_or_default();
        let opened = gate.is_some().then(|| behind_gate(scop, statements));
        let scop = opened.as_ref().unwrap_or(scop);
        let analysis = Analysis { scop, ..analysis };

        let mut promoted = promotion::across_loops(&analysis, &lanes)?;
        let transposed = TransposedBlocks::new(&analysis, &promoted);
        let is_scalar_at_edge = |&statement: &usize| promoted.is_empty() && gathers_in_vain(&analysis, statement);
        let scalar_at_edge: Vec<bool> = statements.iter().map(is_scalar_at_edge).collect();
        if !scalar_at_edge.contains(&true) {
            let found = budget::with(OPTIONAL_BUDGET, || promotion::across_rows(&analysis, &lanes, &promoted));
            promoted.extend(found.unwrap_or_default());
        }
        let mut tile = Tile {
            shape,
            loops,
            parts: Vec::new(),
            full,
            transfers: promotion::transfers(&analysis, &promoted),
            promoted,
            transposed,
            neighbours: Neighbours::new(&analysis)?,
            narrow_edge: None,
            last_lane: Vec::new(),
            streams: scop.loops[first.loops[outer]].streams.clone(),
            gate,
        };
        for ((&statement, lanes), is_scalar_at_edge) in statements.iter().zip(lanes).zip(scalar_at_edge) {
            let (mut full_forms, mut edge_forms) = (SecondaryMap::new(), SecondaryMap::new());
            let mut lone_forms = SecondaryMap::new();
            for member in analysis.uses().filter(|member| member.place.statement == statement) {
                let form = tile.edge_form(&analysis, &member);
                full_forms[member.place.node] = tile.unmasked_form(&member).unwrap_or_else(|| form.clone());
                edge_forms[member.place.node] = form;
                lone_forms[member.place.node] = lone_form(&analysis, &member);
            }
            let body = scop.statements[statement].body.clone();
            tile.parts.push(Part { statement, lanes, full_forms, edge_forms, is_scalar_at_edge, lone_forms, body });
        }
        tile.add_relays(&analysis);
        tile.repeat_last_lane(&analysis);
        if tile.last_lane.is_empty() {
            tile.narrow_edge = budget::with(OPTIONAL_BUDGET, || NarrowEdge::of(&analysis, &tile)).unwrap_or_default();
        }
        Ok((domain.coalesce()?, tile))
    }

    fn edge_form(&self, analysis: &Analysis, member: &Use) -> VectorForm {
        if let Some(index) = self.promoted.iter().position(|promoted| promoted.holds(member.access)) {
            return VectorForm::Register(index);
        }
        // Another field of its struct may be in a register.
        let has_registers = self.promoted.iter().any(|promoted| promoted.access.array == member.access.array);
        if !has_registers && let Some(fields) = structs::fields_of(analysis, member) {
            return VectorForm::Field(fields);
        }
        VectorForm::Memory(lone_form(analysis, member))
    }

    /// An array is relayed only if all its accesses would otherwise go straight to memory.
    fn add_relays(&mut self, analysis: &Analysis) {
        let position = |member: &Use| analysis.statements.iter().position(|&it| it == member.place.statement);
        let part_of = |member: &Use| position(member).expect("a use is in the tile");
        let is_apart =
            |member: &Use| !matches!(self.parts[part_of(member)].full_forms[member.place.node], VectorForm::Memory(_));
        let excluded: Vec<ArrayId> = analysis.uses().filter(is_apart).map(|member| member.access.array).collect();
        for member in analysis.uses().filter(|member| !excluded.contains(&member.access.array)) {
            if let Some(relay) = Relay::of(analysis, &member, lone_form(analysis, &member)) {
                self.parts[part_of(&member)].full_forms[member.place.node] = VectorForm::Relayed(relay);
            }
        }
    }

    /// The better form that an access has where nothing is masked, if any.
    fn unmasked_form(&self, member: &Use) -> Option<VectorForm> {
        match self.transposed.accesses.iter().position(|transposed| transposed.place == member.place) {
            Some(index) => Some(VectorForm::Transposed(index)),
            None => self.neighbours.contains(member.place).then_some(VectorForm::Neighbour),
        }
    }
}

fn lone_form(tile: &Analysis, member: &Use) -> LaneForm {
    LaneForm::of(if tile.shape.width == 1 { Some(0) } else { tile.lane_step(*member) }, member.ty.bytes())
}

/// A SCoP in which these statements have no condition in common with their stores.
fn behind_gate(scop: &Scop, statements: &[usize]) -> Scop {
    let mut opened = scop.clone();
    for &statement in statements {
        let body = &mut opened.statements[statement].body;
        *body = Gate::opened(body, Gate::condition_of(body).expect("each statement has the gate's test"));
    }
    opened
}

/// Whether a statement's masked gathers and scatters would cost more than its vectors save. They take as long for idle lanes as
/// for the others. No processor has them for elements of under four bytes, where LLVM would emit a branch for each of many lanes.
fn gathers_in_vain(tile: &Analysis, statement: usize) -> bool {
    let bytes = |member: &Use| tile.scop.arrays[member.access.array].element.bytes();
    let is_scattered = |member: &Use| {
        let reach = i64::from(bytes(member) * LaneForm::MAX_STRIDE);
        member.place.statement == statement && tile.lane_step(*member).is_none_or(|step| step.abs() > reach)
    };
    let scattered: Vec<Use> = tile.uses().filter(is_scattered).collect();
    let operations =
        tile.scop.statements[statement].body.values().filter(|node| matches!(node.kind, NodeKind::Apply(..)));
    let is_mostly_moves = operations.count() < OPERATIONS_PER_GATHER * scattered.len();
    tile.shape.width > 1 && (is_mostly_moves || scattered.iter().any(|member| bytes(member) < 4))
}

/// The lanes of each statement, and the iterations in which all run. `known` holds wherever the innermost body runs.
fn masks(tile: &Analysis, known: &Set) -> Result<(Vec<Lanes>, Lanes)> {
    let (mut lanes, mut everywhere) = (Vec::new(), Vec::new());
    for &statement in tile.statements {
        let mut disjuncts = inequalities(&tile.domain(statement)?.gist(known)?)?.into_iter();
        let conjunction = disjuncts.next().unwrap_or_else(|| vec![Aff::constant(-1)]);
        if disjuncts.next().is_some() {
            return Err(Error::Invalid("a register tile's domain is not convex".into()));
        }
        for aff in &conjunction {
            everywhere.push(at_worst_corner(tile, aff)?);
        }
        lanes.push(Lanes::solve(conjunction, tile.lane())?);
    }
    Ok((lanes, Lanes::solve(everywhere, tile.row - 1)?))
}

/// The least value of `aff` over all rows and lanes.
fn at_worst_corner(tile: &Analysis, aff: &Aff) -> Result<Aff> {
    let mut corner: Vec<Aff> = (0..tile.row).map(Aff::dim).collect();
    for (dim, count) in [(tile.row, tile.shape.rows), (tile.lane(), tile.shape.lanes())] {
        if (aff - Aff::dim(dim) * &aff.coefficient(dim)).involves_dim(dim) {
            return Err(Error::Invalid("a register tile has a stride".into()));
        }
        corner.push(Aff::constant(if aff.coefficient(dim).is_negative() { i64::from(count) - 1 } else { 0 }));
    }
    Ok(aff.substitute(&corner))
}

/// A superset of the values of the first `dims` dimensions.
fn shadow(set: &Set, dims: usize) -> Result<Set> {
    set.project_out(dims, set.dims() - dims)?.without_floors()?.remove_redundancies()
}

/// The shadows of the statements' domains, with one for each run of equal ones.
fn distinct_shadows(scop: &Scop, statements: &[usize], dims: usize) -> Result<Vec<Set>> {
    let mut shadows: Vec<Set> = Vec::new();
    for &statement in statements {
        let next = shadow(&scop.statements[statement].domain, dims)?;
        if !shadows.last().map_or(Ok(false), |last| last.is_equal(&next))? {
            shadows.push(next);
        }
    }
    Ok(shadows)
}

fn extreme(combine: fn(Vec<Expr>) -> Expr, mut exprs: Vec<Expr>) -> Result<Expr> {
    exprs.dedup();
    if exprs.len() > 1 { Ok(combine(exprs)) } else { exprs.pop().ok_or(Error::Unbounded) }
}

pub(super) fn loop_bounds(shadows: &[Set], dim: usize) -> Result<(Expr, Expr)> {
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
