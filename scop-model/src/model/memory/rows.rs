//! Arrays whose rows lie behind a table of pointers: `double **`, `vector<vector<T>>`, `Vec<Vec<T>>`.

use super::declare::declare;
use super::extent::{Bytes, Extent, fits_errno, is_errno, row_misses};
use super::layout::Offset;
use super::shape::shape;
use super::state::{Memory, RowExtent, Target, Write};
use super::tables::{guard_column, made_sure, rows_to_scan};
use crate::Base;
use crate::guard::{AssumptionKind, Column, Rows, Scan, Step};
use crate::model::algebra::{ColumnId, Field, Poly, Var, formula, is_affine, test_formula};
use crate::model::evolution::Evolution;
use crate::model::facts::{Facts, Visit};
use crate::model::failure::{Built, Failure, OrNotAffine, Recover, not_affine};
use crate::model::reason::Reason;
use crate::model::statements::{Draft, DraftAccess};

impl Memory {
    pub(super) fn add_row_array(
        &mut self,
        evolution: &mut Evolution,
        draft: &mut Draft,
        number: usize,
        column: ColumnId,
        accesses: &[DraftAccess],
    ) -> Built<RowExtent> {
        let (mut offsets, mut picks, mut visits) = (Vec::new(), Vec::new(), Vec::<Visit>::new());
        let mut first_visits = Vec::new();
        let pointers = Field::pointer(column, Poly::default());
        for access in accesses {
            let (pointer, bytes) = access.address.split_address();
            let (_, row) = row_of(&pointer).or_not_affine()?;
            let visit = evolution.visit(&Field::pointer(column, row.clone()), access.at);
            // The loops of a block transfer stay within one row, and have no place in the original's order.
            first_visits.push(Visit { at: evolution.graph.of_block(evolution.graph[visit.at].block), ..visit.clone() });
            let visit = made_sure(evolution, visit, std::slice::from_ref(&pointers))?;
            if !visits.contains(&visit) {
                visits.push(visit);
            }
            offsets.push(Offset { bytes, size: access.ty.bytes(), at: access.at });
            picks.push(row);
        }
        let is_written = accesses.iter().any(|access| access.is_write);
        let shape = shape(evolution, &mut offsets, is_written, false)?;
        if !shape.origin.is_zero() {
            return not_affine();
        }
        let range = rows_to_scan(evolution, &pointers, &visits)?;
        self.keep_unwritten(evolution, &pointers, &range);
        let pointers = guard_column(evolution, &pointers)?;
        let base = Base::Rows { table: pointers.start, pitch: pointers.pitch };
        declare(evolution, draft, number, base, &shape, accesses, Some(picks))?;

        let function = evolution.region.function;
        let bytes = self
            .byte_bounds(evolution, &offsets)
            .or_blame(|| Failure::at(Reason::UnknownExtent, function, accesses[0].source))?;
        for ((access, offset), visit) in accesses.iter().zip(&offsets).zip(first_visits) {
            if access.is_write {
                let target =
                    Target::Rows { column, visit, bytes: self.byte_bounds(evolution, std::slice::from_ref(offset))? };
                self.writes.push(Write { source: access.source, target, offset: Some(offset.clone()) });
            }
        }
        row_extent(&mut evolution.facts, pointers, &range, &bytes, accesses)
    }

    /// Keeps written rows apart from everything, and all rows apart from the written `extents`.
    pub(super) fn separate_rows(
        &mut self,
        evolution: &mut Evolution,
        arrays: Vec<RowExtent>,
        extents: &[Extent],
    ) -> Built<()> {
        let assumption = evolution.facts.assumption(AssumptionKind::NoAlias);
        for RowExtent { rows, bytes, may_be_errno } in &arrays {
            let is_rival = |extent: &&Extent| {
                (rows.is_written || extent.is_written) && (*may_be_errno || !is_errno(&evolution.facts, extent))
            };
            let rivals: Vec<Extent> = extents.iter().filter(is_rival).cloned().collect();
            let test = row_misses(evolution, bytes, &rivals)?;
            if !test.is_true() {
                let scan = Scan { rows: rows.rows.clone(), columns: vec![rows.pointers], test: test_formula(&test)? };
                self.row_tests.push(Step::Scan(scan, assumption.clone()));
            }
        }
        if arrays.iter().any(|array| array.rows.is_written) {
            self.row_tests.push(Step::Separate(arrays.into_iter().map(|array| array.rows).collect(), assumption));
        }
        Ok(())
    }
}

/// Puts back in its table a row that does not vary, such as `a[0]`, if other rows of that table do.
pub(super) fn adopt_rows(evolution: &mut Evolution, accesses: &mut [DraftAccess]) -> Built<()> {
    let mut used = Vec::new();
    for access in &*accesses {
        access.address.any(&mut |var| {
            used.extend(var.as_field().map(|field| field.column));
            false
        });
    }
    if used.is_empty() {
        return Ok(());
    }
    for access in accesses {
        let mut bases = Vec::new();
        let pointer = access.address.pointer_part();
        pointer.any(&mut |var| {
            bases.extend(if let Var::Base(id) = var { Some(*id) } else { None });
            false
        });
        for &base in &bases {
            let Some(field) = evolution.field_behind(base)?.filter(|field| used.contains(&field.column)) else {
                continue;
            };
            // One side of a select may not have been loaded, unless that was before the region.
            let is_earlier = !evolution.facts.invariants.loads().contains_key(&base);
            if is_earlier || pointer.as_var() == Some(&Var::Base(base)) {
                evolution.pin(base, &field, access.at);
                access.address = access.address.replace(&Var::Base(base), &field.into());
            }
        }
    }
    Ok(())
}

/// The extent of some rows, with a symbol for each end, so that the guard computes it once for all of them.
fn row_extent(
    facts: &mut Facts,
    pointers: Column,
    range: &[Poly; 2],
    bytes: &Bytes,
    accesses: &[DraftAccess],
) -> Built<RowExtent> {
    let is_written = accesses.iter().any(|access| access.is_write);
    let mut named = |poly: &Poly| -> Built<Poly> {
        Ok(if poly.as_constant().is_some() { poly.clone() } else { Var::Symbol(facts.symbol_of(poly)?).into() })
    };
    let range = [named(&range[0])?, named(&range[1])?];
    let bytes = Bytes { start: named(&bytes.start)?, end: named(&bytes.end)? };
    let rows = Rows {
        pointers,
        rows: [formula(&range[0])?, formula(&range[1])?],
        bytes: [formula(&bytes.start)?, formula(&bytes.end)?],
        is_written,
    };
    Ok(RowExtent { rows, bytes, may_be_errno: accesses.iter().any(|access| fits_errno(access.ty)) })
}

/// The column that a pointer comes from, and its row there.
pub(super) fn row_of(pointer: &Poly) -> Option<(ColumnId, Poly)> {
    let mut columns = Vec::new();
    let is_mixed = pointer.any(&mut |var| {
        columns.extend(var.as_field().map(|field| field.column));
        matches!(var, Var::Base(_))
    });
    let row = pointer.substitute(&|var| match var {
        Var::Field(field) if var.is_pointer() => Some(field.row.clone()),
        _ => None,
    });
    let column = *columns.first()?;
    (!is_mixed && is_affine(&row) && columns.iter().all(|&other| other == column)).then_some((column, row))
}
