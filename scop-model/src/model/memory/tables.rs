//! Which rows of a table the guard has to read, and where they lie.

use super::extent::{Bytes, Extent, fits_errno, span};
use super::state::Memory;
use crate::guard::{self, AssumptionKind, Definition};
use crate::model::algebra::{Condition, Field, Poly, Reading, Var, formula};
use crate::model::control::{Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::facts::{Column, Lookup, Visit};
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;
use crate::op::Type;
use conure_polyhedra::{Map, Set, Tuple};

impl Memory {
    /// Notes that nothing may write a field in some rows.
    pub(super) fn keep_unwritten(&mut self, evolution: &Evolution, field: &Field, rows: &[Poly; 2]) {
        add_entries(evolution, &mut self.table_extents, field, rows);
    }

    /// Notes that nothing may write what is scanned.
    pub fn settle_tables(&mut self, evolution: &mut Evolution) -> Built<()> {
        evolution.tables.sort_scans();
        for scan in evolution.tables.scans() {
            let rows = rows_of(evolution, &[&scan.visit])?;
            let rows = evolution.facts.hull(&rows)?;
            scan.fields.iter().for_each(|field| self.keep_unwritten(evolution, field, &rows));
        }
        Ok(())
    }
}

/// Defines the least and the greatest entry of each table of indices.
pub fn define_lookups(evolution: &mut Evolution) -> Built<()> {
    for Lookup { field, visit, ends, .. } in evolution.tables.lookups().to_vec() {
        let field = Field { row: Poly::default(), ..field };
        let [first, last] = rows_to_scan(evolution, &field, &[visit])?;
        let (column, rows) = (guard_column(evolution, &field)?, [formula(&first)?, formula(&last)?]);
        for (id, is_greatest) in ends.into_iter().zip([false, true]) {
            evolution.facts.invariants[id].definition = Definition::Extreme { column, rows: rows.clone(), is_greatest };
        }
    }
    Ok(())
}

/// The row that each instance of a visit loads.
pub fn rows_by_instance(evolution: &mut Evolution, visit: &Visit, instances: &Set) -> Built<Map> {
    let mut rows = Map::empty(instances.tuple().clone(), Tuple::anonymous(1));
    for (part, aff) in
        evolution.facts.pieces(&evolution.facts.simplify(&visit.row, evolution.graph.scope(visit.at)), instances)?
    {
        rows = rows.union(&Map::from_affs(&part, Tuple::anonymous(1), &[aff])?)?;
    }
    Ok(rows)
}

fn rows_of(evolution: &mut Evolution, visits: &[&Visit]) -> Built<Set> {
    let mut rows = Set::empty(Tuple::anonymous(1));
    for visit in visits {
        let domain = evolution.domain(visit.at)?;
        rows = rows.union(&rows_by_instance(evolution, visit, &domain)?.range()?)?;
    }
    Ok(rows)
}

/// A visit that data has no say in, if all sides of the branches above it load the same fields.
pub(super) fn made_sure(evolution: &mut Evolution, visit: Visit, fields: &[Field]) -> Built<Visit> {
    let mut starts = Vec::new();
    for field in fields {
        let group: Vec<VertexId> =
            evolution.tables.loads_of(field, &visit).map(|load| load.visit.at).chain([visit.at]).collect();
        starts.push(evolution.leads_into(visit.at, &group)?.map(|(start, _)| start));
    }
    Ok(Visit { at: starts.into_iter().min().flatten().unwrap_or(visit.at), ..visit })
}

/// The first and the last row of some visits to a field. Has the guard test that the original is sure to load
/// each row between them, and that the visits which depend on data load no others.
pub(super) fn rows_to_scan(evolution: &mut Evolution, field: &Field, visits: &[Visit]) -> Built<[Poly; 2]> {
    let (mut sure, mut unsure) = (Vec::new(), Vec::new());
    for visit in visits {
        if evolution.runs_exactly(visit.at)? { &mut sure } else { &mut unsure }.push(visit);
    }
    let rows = rows_of(evolution, &sure)?;
    if sure.is_empty() || !evolution.facts.assume_no_gap(&rows)? {
        let block = evolution.graph[visits[0].at].block;
        return Err(Failure::in_block(Reason::UnsafeInvariant, evolution.region.function, block));
    }
    let [first, last] = evolution.facts.hull(&rows)?;
    evolution.tables.add_sure_rows(field.clone(), rows);
    if !unsure.is_empty() {
        let rows = rows_of(evolution, &unsure)?;
        let [low, high] = evolution.facts.hull(&rows)?;
        let is_inside = Condition::non_negative(&low - &first).and(Condition::non_negative(&last - &high));
        evolution.facts.assume(&is_inside.or(Condition::non_negative(low - high - 1)), AssumptionKind::InRange)?;
    }
    Ok([first, last])
}

/// The address of a field's entry in row `row + field.row`.
pub fn entry_address(evolution: &Evolution, field: &Field, row: &Poly) -> Poly {
    let column = evolution.tables.column(field.column);
    evolution.facts.simplify(
        &(Poly::from(Var::Base(column.base)) + &column.origin + (row + &field.row) * column.pitch),
        Scope::Anywhere,
    )
}

/// Adds a field's entries in some rows to `extents`, which has one for each table.
pub fn add_entries(evolution: &Evolution, extents: &mut Vec<Extent>, field: &Field, rows: &[Poly; 2]) {
    let base = evolution.tables.column(field.column).base;
    let [start, last] = rows.each_ref().map(|row| entry_address(evolution, field, row).offset_part());
    let mut bytes = Bytes { start, end: last + i64::from(field.ty.bytes()) };
    let mut may_be_errno = fits_errno(field.ty);
    if let Some(position) = extents.iter().position(|extent| extent.base == base) {
        let known = extents.remove(position);
        may_be_errno |= known.may_be_errno;
        bytes = span(&evolution.facts, &known.bounds.expect("a table's extent has bounds"), &bytes);
    }
    extents.push(Extent { base, bounds: Some(bytes), is_written: false, may_be_errno, source: None });
}

/// A field as the guard reads it.
pub fn guard_column(evolution: &mut Evolution, field: &Field) -> Built<guard::Column> {
    let &Column { pitch, ty, .. } = evolution.tables.column(field.column);
    let start = evolution.facts.invariant_of(&entry_address(evolution, field, &Poly::default()), Type::Pointer)?;
    Ok(guard::Column { start, pitch, ty, is_unsigned: field.reading == Reading::Unsigned })
}
