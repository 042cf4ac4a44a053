//! Register promotion: finds the elements that a tile keeps in registers.
//!
//! - *Across its loops*, those that no loop of the tile moves, as `C[i][j]` in a matrix product.
//! - *Across its rows*, those that all rows of one iteration update in turn, as `y[i]` in `y[i] += a[j][i] * x[j]`.
//!   Also those that all rows read, where the first rows may be idle. LLVM sees to that for whole vectors, but not for masked or scattered ones.

use super::analysis::{Analysis, Use, involves};
use super::form::LaneForm;
use super::lanes::Lanes;
use super::structs::whole_struct;
use super::sums::LaneSum;
use crate::Access;
use crate::op::Type;
use conure_polyhedra::{Error, Result};

/// For how long promoted elements stay in their registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    /// From before the tile's loops until after them.
    Loops,
    /// From before an iteration's first row until after its last.
    Rows,
}

/// The elements of one access that stay in registers. No other access conflicts with them meanwhile.
#[derive(Clone, Debug)]
pub struct Promoted {
    /// Every access with this array and these subscripts uses the registers.
    pub access: Access,
    /// The type of an element.
    pub ty: Type,
    /// For how long.
    pub across: Across,
    /// Whether each row has its own registers.
    pub varies_by_row: bool,
    /// Whether each lane has its own element.
    pub varies_by_lane: bool,
    /// The lanes that some instance touches, to be loaded first.
    pub touched: Vec<Lanes>,
    /// The lanes that some instance stores, to be written back.
    pub stored: Vec<Lanes>,
    /// Whether a store may skip its mask, as the lanes that it masks off are never written back.
    pub ignores_masks: bool,
    /// Whether its stores have conditions. Only the elements whose bits have changed are then written back, so that none is which
    /// the original leaves alone.
    pub is_conditional: bool,
    /// If all lanes add to one element: the registers hold their partial results, and are not loaded.
    pub sum: Option<LaneSum>,
}

/// Promoted elements that are loaded and written back together: the fields of a struct, or one access alone.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// Indexes [`Tile::promoted`](super::Tile::promoted), by rising address. They share their type and their lanes.
    pub fields: Vec<usize>,
    /// Where the lanes of each lie.
    pub form: LaneForm,
}

impl Promoted {
    fn new(tile: &Analysis, member: &Use, across: Across, touched: Vec<Lanes>, stored: Vec<Lanes>) -> Promoted {
        Promoted {
            access: member.access.clone(),
            ty: member.ty,
            across,
            varies_by_row: involves(member.access, tile.row),
            varies_by_lane: involves(member.access, tile.lane()),
            touched,
            stored,
            ignores_masks: true,
            is_conditional: false,
            sum: None,
        }
    }

    /// Whether `access` uses these registers.
    pub fn holds(&self, access: &Access) -> bool {
        self.access.is_same_element(access)
    }
}

/// `lanes` are those that run, for each of the tile's statements.
pub(super) fn across_loops(tile: &Analysis, lanes: &[Lanes]) -> Result<Vec<Promoted>> {
    let mut promoted = Vec::new();
    let mut seen: Vec<&Access> = Vec::new();
    for first in tile.uses() {
        let access = first.access;
        if seen.iter().any(|other| other.is_same_element(access)) || !tile.is_invariant(access) {
            continue;
        }
        seen.push(access);
        let (group, others) = tile.same_and_others(access);
        let stores = || group.iter().copied().filter(|member| member.is_store);
        let is_conditional = group.iter().any(|member| !member.always);
        // A condition may only guard what its statement is sure to have loaded.
        let is_at_hand = |member: &Use| {
            let is_sure_load = |load: &Use| load.always && !load.is_store && load.place < member.place;
            member.always
                || group.iter().any(|load| is_sure_load(load) && load.place.statement == member.place.statement)
        };
        let is_uniform = group.iter().all(|member| is_at_hand(member) && member.ty == first.ty)
            && (!is_conditional
                || (first.ty != Type::Pointer && tile.shape.width > 1 && involves(access, tile.lane())));
        // Nothing else may see the element meanwhile.
        let sum = if let [_, store] = &group[..] { LaneSum::of(tile, store)? } else { None };
        let is_aliased = stores().next().is_some() && sum.is_none() && !tile.has_distinct_elements(access);
        if !is_uniform || is_aliased || tile.conflicts(&group, &others)? {
            continue;
        }
        if sum.is_some() {
            let sums = |rows| Promoted::new(tile, &first, Across::Loops, Vec::new(), vec![rows]);
            let new = tile.active_rows(stores())?.map(sums);
            promoted.extend(new.map(|new| Promoted { varies_by_lane: true, ignores_masks: false, sum, ..new }));
            continue;
        }
        let is_per_row = tile.shape.rows == 1 || involves(access, tile.row);
        let (Some(touched), Some(stored)) =
            (tile.ever_active(group.iter().copied(), is_per_row)?, tile.ever_active(stores(), is_per_row)?)
        else {
            continue;
        };
        let has_fixed_mask = |(&statement, lanes): (&usize, &Lanes)| {
            group.iter().all(|member| member.place.statement == statement)
                && !lanes.affs().any(|aff| (tile.outer..tile.row).any(|dim| aff.involves_dim(dim)))
        };
        let ignores_masks = !is_conditional && is_per_row && tile.statements.iter().zip(lanes).any(has_fixed_mask);
        promoted.push(Promoted {
            ignores_masks,
            is_conditional,
            ..Promoted::new(tile, &first, Across::Loops, touched, stored)
        });
    }
    for store in tile.uses().filter(|it| it.is_store && !promoted.iter().any(|known| known.holds(it.access))) {
        if LaneSum::of(tile, &store)?.is_some() {
            return Err(Error::Invalid("the lanes of a register tile add to an element that is in no register".into()));
        }
    }
    Ok(promoted)
}

/// Leaves out the elements that are `known` to be promoted across the loops.
pub(super) fn across_rows(tile: &Analysis, lanes: &[Lanes], known: &[Promoted]) -> Result<Vec<Promoted>> {
    let mut promoted = Vec::<Promoted>::new();
    if tile.shape.rows == 1 || tile.shape.width == 1 {
        return Ok(promoted);
    }
    let iteration = Analysis { outer: tile.row, ..*tile };
    for (&statement, lanes) in tile.statements.iter().zip(lanes) {
        let may_start_late = lanes.conditions.iter().any(|aff| aff.coefficient(tile.row).is_positive());
        let Some(lanes) = lanes.in_any_row(tile.row, tile.shape.rows) else { continue };
        // No row is then sure to have loaded what the next needs too.
        for load in tile.uses().filter(|member| may_start_late && member.place.statement == statement) {
            let (access, (group, _)) = (load.access, tile.same_and_others(load.access));
            let is_known = known.iter().chain(&promoted).any(|other| other.holds(access));
            let is_shared_by_rows = iteration.is_invariant(access) && !involves(access, tile.row);
            let is_alike = |member: &Use| member.place.statement == statement && member.always && member.ty == load.ty;
            let is_read_only = !tile.uses().any(|member| member.is_store && member.access.array == access.array);
            if !is_known
                && is_shared_by_rows
                && is_read_only
                && involves(access, tile.lane())
                && group.iter().all(is_alike)
            {
                promoted.push(Promoted::new(tile, &load, Across::Rows, vec![lanes.clone()], Vec::new()));
            }
        }
        for store in tile.uses().filter(|member| member.is_store && member.place.statement == statement) {
            let access = store.access;
            let is_known = known.iter().chain(&promoted).any(|other| other.holds(access));
            let is_shared_by_rows = iteration.is_invariant(access) && !involves(access, tile.row);
            // The fields of a struct move better together.
            let has_gaps =
                tile.scop.step(access, tile.lane()).is_some_and(|step| step.abs() != i64::from(store.ty.bytes()));
            if is_known || !is_shared_by_rows || has_gaps || !tile.has_distinct_elements(access) {
                continue;
            }
            let (group, others) = tile.same_and_others(access);
            let is_alike = |member: &Use| member.place.statement == statement && member.always && member.ty == store.ty;
            if group.iter().all(is_alike) && !iteration.conflicts(&[store], &others)? {
                promoted.push(Promoted::new(tile, &store, Across::Rows, vec![lanes.clone()], vec![lanes.clone()]));
            }
        }
    }
    Ok(promoted)
}

/// Sorts promoted elements into whole structs. Each of the others stands alone.
pub(super) fn transfers(tile: &Analysis, promoted: &[Promoted]) -> Vec<Transfer> {
    let mut rest: Vec<usize> = (0..promoted.len()).collect();
    let mut transfers = Vec::new();
    while let Some(&index) = rest.first() {
        let Promoted { access, ty, across, touched, stored, .. } = &promoted[index];
        let is_field_at = |peer: &Promoted, wanted| {
            (peer.ty, peer.across, &peer.touched, &peer.stored) == (*ty, *across, touched, stored)
                && access.distance_to(&peer.access) == Some(wanted)
        };
        let field_at = |wanted| rest.iter().copied().find(|&peer| is_field_at(&promoted[peer], wanted));
        let fields = whole_struct(tile, access, *ty, field_at);
        let fields = fields
            .filter(|all| all.iter().all(|&field| !promoted[field].is_conditional && promoted[field].sum.is_none()))
            .unwrap_or_else(|| vec![index]);
        rest.retain(|other| !fields.contains(other));
        transfers.push(Transfer { fields, form: tile.lane_form(access, *ty) });
    }
    transfers
}
