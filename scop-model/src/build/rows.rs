//! Arrays whose rows lie behind a table of pointers: `double **`, `vector<vector<T>>`, `Vec<Vec<T>>`.

use super::affine::is_affine;
use super::alias::{Extent, Target, Write, are_apart};
use super::arrays::split_address;
use super::condition::Condition;
use super::draft::{Draft, Touch};
use super::errno::fits_errno;
use super::invariants::{formula, test_formula};
use super::poly::{Field, Poly, Reading, Var};
use super::shape::Offset;
use super::tables::Visit;
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::Base;
use crate::detect::Reason;
use crate::guard::{AssumptionKind, Rows, Scan, Step};

/// The bytes that are accessed in each row of an array.
pub(super) struct RowExtent {
    rows: Rows,
    bytes: (Poly, Poly),
    may_be_errno: bool,
}

/// The column that a pointer comes from, and its row there.
pub(super) fn row_of(pointer: &Poly) -> Option<(usize, Poly)> {
    let mut columns = Vec::new();
    let is_mixed = pointer.any(&mut |var| {
        columns.extend(var.as_field().map(|field| field.column));
        matches!(var, Var::Base(_))
    });
    let row = pointer.substitute(&|var| var.as_field().filter(|_| var.is_pointer()).map(|field| field.row.clone()));
    let column = *columns.first()?;
    (!is_mixed && is_affine(&row) && columns.iter().all(|&other| other == column)).then_some((column, row))
}

impl Builder<'_> {
    /// Puts back in its table a row that does not vary, such as `a[0]`, if other rows of that table do.
    pub(super) fn adopt_rows(&mut self, touches: &mut [Touch]) -> Built<()> {
        let mut used = Vec::new();
        for touch in &*touches {
            touch.address.any(&mut |var| {
                used.extend(var.as_field().map(|field| field.column));
                false
            });
        }
        for touch in touches.iter_mut().filter(|_| !used.is_empty()) {
            let mut bases = Vec::new();
            let pointer = split_address(&touch.address).0;
            pointer.any(&mut |var| {
                bases.extend(if let Var::Base(id) = var { Some(*id) } else { None });
                false
            });
            for &base in &bases {
                let Some(field) = self.field_behind(base)?.filter(|field| used.contains(&field.column)) else {
                    continue;
                };
                // One side of a select may not have been loaded, unless that was before the region.
                let is_earlier = !self.invariants.loads.contains_key(&base);
                if is_earlier || pointer.as_var() == Some(&Var::Base(base)) {
                    self.pin(base, &field, touch.at);
                    touch.address = touch.address.replace(&Var::Base(base), &field.into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_row_array(
        &mut self,
        draft: &mut Draft,
        number: usize,
        column: usize,
        touches: &[Touch],
    ) -> Built<RowExtent> {
        let (mut offsets, mut picks, mut visits) = (Vec::new(), Vec::new(), Vec::<Visit>::new());
        let mut first_visits = Vec::new();
        let pointers = Field { column, row: Poly::default(), reading: Reading::Pointer };
        for touch in touches {
            let (pointer, bytes) = split_address(&touch.address);
            let row = row_of(&pointer).map_or_else(not_affine, Ok)?.1;
            let visit = self.visit(&Field { column, row: row.clone(), reading: Reading::Pointer }, touch.at);
            // The loops of a block transfer stay within one row, and have no place in the original's order.
            first_visits.push(Visit { at: self.graph.of_block(self.graph.vertices[visit.at].block), ..visit.clone() });
            let visit = self.made_sure(visit, std::slice::from_ref(&pointers))?;
            visits.extend((!visits.contains(&visit)).then_some(visit));
            offsets.push(Offset { bytes, size: touch.ty.bytes(), at: touch.at });
            picks.push(row);
        }
        let is_written = touches.iter().any(|touch| touch.is_write);
        let shape = self.shape(&mut offsets, is_written, false)?;
        if !shape.origin.is_zero() {
            return not_affine();
        }
        let range = self.rows_to_scan(&pointers, &visits)?;
        self.keep_unwritten(&pointers, &range);
        let pointers = self.guard_column(&pointers)?;
        let base = Base::Rows { table: pointers.start, pitch: pointers.pitch };
        self.declare(draft, number, base, &shape, touches, Some(picks))?;

        let function = self.function;
        let bytes =
            self.byte_bounds(&offsets).or_blame(|| Failure::at(Reason::UnknownExtent, function, touches[0].source))?;
        for ((touch, offset), visit) in touches.iter().zip(&offsets).zip(first_visits) {
            if touch.is_write {
                let target = Target::Rows { column, visit, bytes: self.byte_bounds(std::slice::from_ref(offset))? };
                self.overlaps.writes.push(Write { source: touch.source, target, offset: Some(offset.clone()) });
            }
        }
        let mut named = |poly: &Poly| -> Built<Poly> {
            Ok(if poly.as_constant().is_some() { poly.clone() } else { Var::Symbol(self.symbol_of(poly)?).into() })
        };
        let (range, bytes) = ([named(&range[0])?, named(&range[1])?], (named(&bytes.0)?, named(&bytes.1)?));
        let rows = Rows {
            pointers,
            rows: [formula(&range[0])?, formula(&range[1])?],
            bytes: [formula(&bytes.0)?, formula(&bytes.1)?],
            is_written,
        };
        Ok(RowExtent { rows, bytes, may_be_errno: touches.iter().any(|touch| fits_errno(touch.ty)) })
    }

    /// Keeps written rows apart from everything, and all rows apart from the written `extents`.
    pub(super) fn separate_rows(&mut self, arrays: Vec<RowExtent>, extents: &[Extent]) -> Built<()> {
        let assumption = self.assumption(AssumptionKind::NoAlias);
        for RowExtent { rows, bytes, may_be_errno } in &arrays {
            let is_rival =
                |extent: &&Extent| (rows.is_written || extent.is_written) && (*may_be_errno || !self.is_errno(extent));
            let rivals: Vec<Extent> = extents.iter().filter(is_rival).cloned().collect();
            let test = self.row_misses(bytes, &rivals)?;
            if !test.is_true() {
                let scan = Scan { rows: rows.rows.clone(), columns: vec![rows.pointers], test: test_formula(&test)? };
                self.tables.steps.push(Step::Scan(scan, assumption.clone()));
            }
        }
        if arrays.iter().any(|array| array.rows.is_written) {
            self.tables.steps.push(Step::Separate(arrays.into_iter().map(|array| array.rows).collect(), assumption));
        }
        Ok(())
    }

    /// The condition that some bytes behind the pointer in a scan's first column lie in none of `extents`.
    pub(super) fn row_misses(&mut self, bytes: &(Poly, Poly), extents: &[Extent]) -> Built<Condition> {
        let row = (&bytes.0 + Poly::from(Var::Entry(0)), &bytes.1 + Poly::from(Var::Entry(0)));
        let mut test = Condition::TRUE;
        for extent in extents {
            test = test.and(are_apart(&row, &self.ends(extent, false)?));
        }
        Ok(test)
    }
}
