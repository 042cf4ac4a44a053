//! Finds the cells that all rows of a register tile update in turn, as `y[i]` in `y[i] += a[j][i] * x[j]`.

use super::tile::{Analysis, Held, Lanes, Tile, Use, involves};
use crate::{Access, Scop};
use conure_polyhedra::{Aff, Result, Set, Tuple};

impl Tile {
    /// The cells, beside those [held](Tile::held), that each iteration may load before its first row and store after
    /// its last. `scop` is the one whose program has this tile.
    pub fn shared(&self, scop: &Scop) -> Result<Vec<Held>> {
        let statements: Vec<usize> = self.parts.iter().map(|part| part.statement).collect();
        let mut shared = Vec::<Held>::new();
        for part in self.parts.iter().filter(|_| self.shape.rows > 1) {
            let row = scop.statements[part.statement].loops.len();
            let Some(lanes) = in_any_row(&part.lanes, row, self.shape.rows) else { continue };
            let known = Set::universe(Tuple::anonymous(row + 2));
            let known_outside = known.clone();
            let iteration =
                Analysis { scop, statements: &statements, shape: self.shape, outer: row, row, known, known_outside };
            for Use { access, ty, .. } in iteration.accesses().filter(|own| own.is_store) {
                let is_known = self.held.iter().chain(&shared).any(|held| held.holds(access));
                if is_known || !iteration.stays(access) || involves(access, row) || !iteration.has_own_cells(access) {
                    continue;
                }
                let on_array = iteration.accesses().filter(|other| other.access.array == access.array);
                let (group, others): (Vec<Use>, Vec<Use>) =
                    on_array.partition(|other| Access::is_same_cell(other.access, access));
                let is_uniform = group.iter().all(|own| own.statement == part.statement && own.always && own.ty == ty);
                // All of the group touch the same cells.
                let store = Use { is_store: true, ..group[0] };
                if is_uniform && !iteration.conflicts(&[store], &others)? {
                    let (touched, stored) = (vec![lanes.clone()], vec![lanes.clone()]);
                    shared.push(Held { access: access.clone(), ty, touched, stored, ignores_masks: true });
                }
            }
        }
        Ok(shared)
    }
}

/// The lanes that run in some row, if all rows that run at all have the same.
fn in_any_row(lanes: &Lanes, row: usize, rows: u32) -> Option<Lanes> {
    let (mut lower, mut upper) = (vec![Aff::dim(row)], vec![-Aff::dim(row) + i64::from(rows - 1)]);
    let mut conditions = Vec::new();
    for aff in &lanes.conditions {
        let factor = aff.coefficient(row);
        match factor.to_i64()? {
            _ if (aff - Aff::dim(row) * &factor).involves_dim(row) => return None,
            0 => conditions.push(aff.clone()),
            1 => lower.push(aff.clone()),
            -1 => upper.push(aff.clone()),
            _ => return None,
        }
    }
    conditions.extend(lower.iter().flat_map(|lower| upper.iter().map(move |upper| lower + upper)));
    let is_alike = !lanes.first.iter().chain(&lanes.last).any(|bound| bound.involves_dim(row));
    is_alike.then(|| Lanes { conditions, ..lanes.clone() })
}
