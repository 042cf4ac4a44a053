//! Integers and pointers that the region reads from tables: `row[i]`, `row[i].len()`, `symbol[t]`.
//!
//! A *visit* is a row that the original has loaded wherever some vertex runs. A *scan* is what the model assumes of the
//! entries of a visit. The guard tests the scans as it [walks](super::walk) the tables.

use super::affine::is_affine;
use super::alias::Extent;
use super::arrays::split_address;
use super::condition::Condition;
use super::errno::fits_errno;
use super::graph::{LevelId, VertexId};
use super::poly::{Field, Poly, Reading, Var};
use super::range::Range;
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::evidence::Point;
use crate::guard::{self, Assumption, AssumptionKind, Definition, Formula, InvariantId, Step};
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::Type;
use conure_polyhedra::{Int, Map, PwAff, Set, Tuple};
use indexmap::IndexMap;

/// One field of each row of a table.
pub(super) struct Column {
    base: InvariantId,
    /// The bytes from the base to row zero's entry.
    origin: Poly,
    pub pitch: i64,
    pub ty: Type,
    pub loads: Vec<Load>,
}

/// A load of the original from a column.
pub(super) struct Load {
    pub visit: Visit,
    pub point: Point,
}

#[derive(Clone, PartialEq)]
pub(super) struct Visit {
    pub row: Poly,
    pub at: VertexId,
}

/// A test of every row of a visit.
#[derive(Clone)]
pub(super) struct Scan {
    /// Their rows count from the visit's.
    pub fields: Vec<Field>,
    pub visit: Visit,
    pub test: Condition,
    pub assumption: Assumption,
    /// The block whose dead end it rules out.
    pub check: Option<BlockId>,
}

#[derive(Default)]
pub(super) struct Tables {
    pub columns: Vec<Column>,
    pub scans: Vec<Scan>,
    /// The symbol for the length that all rows are assumed to have, by the entries that give it.
    pub lengths: IndexMap<(Vec<Field>, Poly), InvariantId>,
    /// The loads that define those symbols.
    pub first_entries: Vec<InvariantId>,
    /// Rows in which the original is sure to read a field that the guard reads too.
    pub sure_rows: Vec<(Field, Set)>,
    /// The tests of rows for overlap, which come after all others.
    pub steps: Vec<Step>,
    /// The parts of tables that the guard reads.
    pub extents: Vec<Extent>,
}

impl Column {
    /// The row whose entry lies at an address.
    fn row_at(&self, address: &Poly) -> Option<Poly> {
        let (offset, pitch) = (address - Poly::from(Var::Base(self.base)) - &self.origin, Int::from(self.pitch));
        (is_affine(&offset) && offset.content().floor_mod(&pitch).is_zero()).then(|| offset.floor_div(&pitch))
    }
}

impl Builder<'_> {
    /// The polynomial of a load from a table, unless its address is invariant.
    pub(super) fn table_entry(&mut self, load: ValueId, pointer: ValueId, at: VertexId) -> Built<Option<Poly>> {
        let block = self.home(load).filter(|_| self.mode != Mode::Sizes).map_or_else(not_affine, Ok)?;
        let (own, ty) = (self.graph.leader(self.graph.of_block(block)), self.function.values[load].ty);
        if own != at {
            let entry = self.evolve(load, own)?;
            return self.leave(entry, own, at).map(Some);
        }
        let address = self.evolve(pointer, at)?;
        if address.is_invariant() {
            return Ok(None);
        }
        let (table, offset) = split_address(&self.simplify(&address, None));
        if self.mode == Mode::Free || !is_affine(&offset) {
            return not_affine();
        }
        let base = self.invariant_of(&table, Type::Pointer)?;
        let address = Poly::from(Var::Base(base)) + &offset;
        let columns = &mut self.tables.columns;
        let known = columns.iter().position(|column| column.ty == ty && column.row_at(&address).is_some());
        if known.is_none() {
            let pitch = (&offset - offset.invariant_part()).content().max(1.into());
            let origin = offset.invariant_part().map_coefficients(|coefficient| coefficient.floor_mod(&pitch));
            let pitch = pitch.to_i64().map_or_else(not_affine, Ok)?;
            columns.push(Column { base, origin, pitch, ty, loads: Vec::new() });
        }
        let column = known.unwrap_or(columns.len() - 1);
        let row = columns[column].row_at(&address).map_or_else(not_affine, Ok)?;
        let visit = Visit { row: row.clone(), at: self.graph.of_block(block) };
        columns[column].loads.push(Load { visit, point: Point::of(self.function, load).map_or_else(not_affine, Ok)? });
        let reading = if ty == Type::Pointer { Reading::Pointer } else { Reading::Signed };
        let entry = Poly::from(Field { column, row, reading });
        let is_length = matches!(ty, Type::Int(32..)) && self.has_row_pointers(pointer);
        Ok(Some(if is_length { self.common_length(&entry, at)? } else { entry }))
    }

    /// Whether the region also reads pointers from the table that an address lies in.
    fn has_row_pointers(&self, address: ValueId) -> bool {
        let (function, root) = (self.function, self.root(address).0);
        self.live.keys().flat_map(|&block| &function.blocks[block].instructions).any(|&id| {
            let ValueKind::Load(from) = function.values[id].kind else { return false };
            let is_row = function.values[id].ty == Type::Pointer && self.variation[id] == Variation::Table;
            is_row && (self.root(from.pointer).0 == root || self.are_alike(self.root(from.pointer).0, root, 4))
        })
    }

    /// Gives a symbol to the distance between two pointers of one row, as `std::vector` keeps its length.
    pub(super) fn row_lengths(&mut self, poly: Poly, at: VertexId) -> Built<Poly> {
        let is_pointer = |field: &Field| self.tables.columns[field.column].ty == Type::Pointer;
        let pointers = poly.filter(|monomial| matches!(monomial, [Var::Field(field)] if is_pointer(field)));
        let column = |monomial: &[Var]| monomial[0].as_field().map(|field| field.column);
        match pointers.terms() {
            [] => Ok(poly),
            [first, second] if (&first.1 + &second.1).is_zero() && column(&first.0) != column(&second.0) => {
                let origin = |monomial| column(monomial).map(|id| self.tables.columns[id].origin.constant_term());
                let factor = if origin(&first.0) < origin(&second.0) { &second.1 } else { &first.1 };
                let length = self.common_length(&pointers.map_coefficients(|c| c.floor_div(factor)), at)?;
                Ok(&poly - &pointers + length * Poly::constant(factor))
            }
            _ => not_affine(),
        }
    }

    /// Assumes that a polynomial in the entries of one row is the same in all rows, and returns its symbol.
    fn common_length(&mut self, length: &Poly, at: VertexId) -> Built<Poly> {
        if self.mode == Mode::Free {
            return not_affine();
        }
        let (fields, visit, entries) = self.in_one_row(length, at)?;
        let ty = self.tables.columns[fields[0].column].ty;
        let ty = if ty == Type::Pointer { Type::I64 } else { ty };
        // It is defined once the first visit is known.
        let blank = || self.invariants.add(Definition::Exact(Formula::Constant(0)), ty, Range::of_type(ty));
        let symbol = Poly::from(Var::Symbol(
            *self.tables.lengths.entry((fields.clone(), entries.clone())).or_insert_with(blank),
        ));
        self.scan(fields, visit, Condition::zero(&(entries - &symbol)), AssumptionKind::Rectangular);
        Ok(self.simplify(&symbol, None))
    }

    fn scan(&mut self, fields: Vec<Field>, visit: Visit, test: Condition, kind: AssumptionKind) {
        let check = self.checked_block.filter(|_| kind == AssumptionKind::DeadExit);
        let is_same = |scan: &&mut Scan| {
            (&scan.fields, &scan.visit, scan.assumption.kind, scan.check) == (&fields, &visit, kind, check)
        };
        let assumption = self.assumption(kind);
        match self.tables.scans.iter_mut().find(is_same) {
            Some(scan) => scan.test = scan.test.clone().and(test),
            None => self.tables.scans.push(Scan { fields, visit, test, assumption, check }),
        }
    }

    /// The fields of a polynomial, if their rows are a constant apart; their visit; and the polynomial
    /// in the entries of a scan.
    fn in_one_row(&mut self, poly: &Poly, at: VertexId) -> Built<(Vec<Field>, Visit, Poly)> {
        let mut found: Vec<Field> = poly.vars().filter_map(Var::as_field).cloned().collect();
        found.sort();
        found.dedup();
        let row = found.first().map_or_else(not_affine, Ok)?.row.clone();
        let entry = |var: &Var| Some(Var::Entry(found.iter().position(|field| var.as_field() == Some(field))?).into());
        let fields: Vec<Field> = found.iter().map(|field| Field { row: &field.row - &row, ..field.clone() }).collect();
        // A field inside a select may not have been loaded.
        let is_plain = poly.vars().all(|var| var.as_field().is_some() || var.is_invariant());
        if !is_plain || fields.iter().any(|field| field.row.as_constant().is_none()) {
            return not_affine();
        }
        let at = found.iter().map(|field| self.visit(field, at).at).max().unwrap_or(at);
        Ok((fields, Visit { row, at }, poly.substitute(&entry)))
    }

    /// The visit of a field that `at` uses: where it is loaded, which may lie outside loops and branches.
    pub(super) fn visit(&self, field: &Field, at: VertexId) -> Visit {
        let block = |vertex: VertexId| self.graph.vertices[vertex].block;
        let is_source = |load: &&Visit| {
            load.row == field.row
                && self.graph.within(self.graph.vertices[load.at].level, at).is_some()
                && self.flow.dominates(block(self.graph.leader(load.at)), block(at))
        };
        let loads = self.tables.columns[field.column].loads.iter().map(|load| &load.visit).filter(is_source);
        loads.min_by_key(|load| load.at).cloned().unwrap_or(Visit { row: field.row.clone(), at })
    }

    /// Has the guard scan a table for entries that would fail a bounds check.
    pub(super) fn require_of_entries(&mut self, test: &Condition, at: VertexId) -> Built<()> {
        let (Condition::NonNegative(poly), Some(_)) = (test, self.checked_block) else { return not_affine() };
        let of_fields = poly.filter(|monomial| monomial.iter().any(|var| var.as_field().is_some()));
        let (fields, visit, entries) = self.in_one_row(&of_fields, at)?;
        let test = Condition::non_negative(entries + self.lower_bound(&(poly - &of_fields), at)?);
        // All that one check needs shares a scan, which stops where the check would.
        self.scan(fields, visit, test, AssumptionKind::DeadExit);
        Ok(())
    }

    /// The field that an invariant pointer was loaded from, if it lies in one of the columns.
    pub(super) fn field_behind(&mut self, pointer: InvariantId) -> Built<Option<Field>> {
        let origin = match self.invariants[pointer].definition {
            Definition::Input(value) => Some(&self.function.values[value].kind),
            _ => None,
        };
        let address = match origin {
            _ if self.tables.columns.is_empty() => None,
            Some(ValueKind::Load(from)) => {
                self.in_mode(Mode::Free, |builder| builder.evolve(from.pointer, VertexId::ENTRY)).if_affine()?
            }
            _ => self.invariants.loads.get(&pointer).cloned(),
        };
        let Some(address) = address.map(|address| self.simplify(&address, None)) else { return Ok(None) };
        let mut columns = self.tables.columns.iter().enumerate().filter(|(_, column)| column.ty == Type::Pointer);
        Ok(columns
            .find_map(|(column, it)| Some(Field { column, row: it.row_at(&address)?, reading: Reading::Pointer })))
    }

    /// Has the guard test that a pointer which was loaded earlier is still what its field holds.
    pub(super) fn pin(&mut self, pointer: InvariantId, field: &Field, at: VertexId) {
        // The guard itself takes it from there.
        if self.invariants.loads.contains_key(&pointer) {
            return;
        }
        let test = Condition::zero(&(Poly::from(Var::Entry(0)) - Poly::from(Var::Address(pointer))));
        let fields = vec![Field { row: Poly::default(), ..field.clone() }];
        self.scan(fields, Visit { row: field.row.clone(), at }, test, AssumptionKind::SameValue);
    }

    /// Whether `start` can be taken for `first`. LLVM loads a loop's first row ahead of it, and each
    /// other row in the iteration before.
    pub(super) fn is_loaded_ahead(&mut self, start: &Poly, first: &Poly, level: LevelId) -> Built<bool> {
        let (Some(entry), false) = (self.graph.levels[level].vertex, self.mode == Mode::Free) else { return Ok(false) };
        match (start.as_var(), first.as_var()) {
            (Some(&Var::Base(pointer)), Some(Var::Field(field))) => {
                let is_same = self.field_behind(pointer)?.as_ref() == Some(field);
                is_same.then(|| self.pin(pointer, field, entry));
                Ok(is_same)
            }
            (Some(Var::Symbol(id)), Some(Var::Symbol(length)))
                if self.tables.lengths.values().any(|it| it == length) =>
            {
                let origin = self.invariants[*id].origin.map(|value| &self.function.values[value].kind);
                Ok(matches!(origin, Some(ValueKind::Load(_))) && self.assume_equal(start, first).if_affine()?.is_some())
            }
            _ => Ok(false),
        }
    }

    /// The row that each instance of a visit loads.
    pub(super) fn rows_by_instance(&mut self, visit: &Visit, instances: &Set) -> Built<Map> {
        let mut rows = Map::empty(instances.tuple().clone(), Tuple::anonymous(1));
        for (part, aff) in self.pieces(&self.simplify(&visit.row, Some(visit.at)), instances)? {
            rows = rows.union(&Map::from_affs(&part, Tuple::anonymous(1), &[aff])?)?;
        }
        Ok(rows)
    }

    fn rows_of(&mut self, visits: &[&Visit]) -> Built<Set> {
        let mut rows = Set::empty(Tuple::anonymous(1));
        for visit in visits {
            let domain = self.domain(visit.at)?;
            rows = rows.union(&self.rows_by_instance(visit, &domain)?.range()?)?;
        }
        Ok(rows)
    }

    /// The least and the greatest of some rows, or an empty range where there is none.
    pub(super) fn hull(&mut self, rows: &Set) -> Built<[Poly; 2]> {
        let context = self.context_around(rows)?;
        let rows = rows.intersect_params(&context)?.coalesce()?;
        let end = |extreme: PwAff, otherwise: i64| -> Built<Poly> {
            extreme.pieces().iter().try_fold(Poly::constant(otherwise), |others, (set, aff)| {
                Ok(Poly::select(self.condition_of(&set.gist(&context)?)?, self.poly_of(aff)?, others))
            })
        };
        Ok([end(rows.dim_min(0)?, 0)?, end(rows.dim_max(0)?, -1)?].map(|end| self.simplify(&end, None)))
    }

    /// The loads of a field for a visit's row.
    pub(super) fn loads_of(&self, field: &Field, visit: &Visit) -> impl Iterator<Item = &Load> + use<'_> {
        let row = &visit.row + &field.row;
        self.tables.columns[field.column].loads.iter().filter(move |load| load.visit.row == row)
    }

    /// A visit that data has no say in, if all sides of the branches above it load the same fields.
    pub(super) fn made_sure(&mut self, visit: Visit, fields: &[Field]) -> Built<Visit> {
        let mut starts = Vec::new();
        for field in fields {
            let group: Vec<VertexId> =
                self.loads_of(field, &visit).map(|load| load.visit.at).chain([visit.at]).collect();
            starts.push(self.leads_into(visit.at, &group)?.map(|(start, _)| start));
        }
        Ok(Visit { at: starts.into_iter().min().flatten().unwrap_or(visit.at), ..visit })
    }

    /// The first and the last row of some visits to a field. Has the guard test that the original is sure to load
    /// each row between them, and that the visits which depend on data load no others.
    pub(super) fn rows_to_scan(&mut self, field: &Field, visits: &[Visit]) -> Built<[Poly; 2]> {
        let (mut sure, mut unsure) = (Vec::new(), Vec::new());
        for visit in visits {
            if self.runs_exactly(visit.at)? { &mut sure } else { &mut unsure }.push(visit);
        }
        let rows = self.rows_of(&sure)?;
        if sure.is_empty() || !self.assume_no_gap(&rows)? {
            let block = self.graph.vertices[visits[0].at].block;
            return Err(Failure::in_block(Reason::UnsafeInvariant, self.function, block));
        }
        let [first, last] = self.hull(&rows)?;
        self.tables.sure_rows.push((field.clone(), rows));
        if !unsure.is_empty() {
            let rows = self.rows_of(&unsure)?;
            let [low, high] = self.hull(&rows)?;
            let is_inside = Condition::non_negative(&low - &first).and(Condition::non_negative(&last - &high));
            self.assume(&is_inside.or(Condition::non_negative(low - high - 1)), AssumptionKind::InRange)?;
        }
        Ok([first, last])
    }

    /// Has the guard test that some rows follow one another, if they do at typical sizes.
    fn assume_no_gap(&mut self, rows: &Set) -> Built<bool> {
        let context = self.context_around(rows)?;
        let rows = rows.intersect_params(&context)?.coalesce()?;
        let (above, below) = (Map::lex_le(rows.tuple().clone())?, Map::lex_ge(rows.tuple().clone())?);
        let gaps = rows.apply(&above)?.intersect(&rows.apply(&below)?)?.subtract(&rows)?;
        if gaps.is_empty()? {
            return Ok(true);
        }
        let is_whole = self.condition_of(&gaps.params()?.coalesce()?.gist(&context)?)?.not();
        let is_typical = is_whole.map(&mut |poly| {
            self.sample(poly).map_or(Condition::FALSE, |it| Condition::non_negative(Poly::constant(it)))
        });
        if is_typical.is_true() {
            self.assume(&is_whole, AssumptionKind::InRange)?;
        }
        Ok(is_typical.is_true())
    }

    /// The address of a field's entry in row `row + field.row`.
    pub(super) fn entry_address(&self, field: &Field, row: &Poly) -> Poly {
        let column = &self.tables.columns[field.column];
        self.simplify(&(Poly::from(Var::Base(column.base)) + &column.origin + (row + &field.row) * column.pitch), None)
    }

    /// Adds a field's entries in some rows to `extents`, which has one for each table.
    pub(super) fn add_entries(&self, extents: &mut Vec<Extent>, field: &Field, rows: &[Poly; 2]) {
        let Column { base, ty, .. } = self.tables.columns[field.column];
        let [start, end] = [&rows[0], &rows[1]].map(|row| split_address(&self.entry_address(field, row)).1);
        let (end, mut may_be_errno) = (end + i64::from(ty.bytes()), fits_errno(ty));
        let known = extents.iter().position(|extent| extent.base == base).map(|position| extents.remove(position));
        may_be_errno |= known.as_ref().is_some_and(|known| known.may_be_errno);
        let bounds = match known.and_then(|known| known.bounds) {
            Some((low, high)) => (self.least([low, start], None), self.greatest([high, end], None)),
            None => (start, end),
        };
        extents.push(Extent { base, bounds: Some(bounds), is_written: false, may_be_errno, source: None });
    }

    /// Notes that nothing may write a field in some rows.
    pub(super) fn keep_unwritten(&mut self, field: &Field, rows: &[Poly; 2]) {
        let mut extents = std::mem::take(&mut self.tables.extents);
        self.add_entries(&mut extents, field, rows);
        self.tables.extents = extents;
    }

    /// A field as the guard reads it.
    pub(super) fn guard_column(&mut self, field: &Field) -> Built<guard::Column> {
        let Column { pitch, ty, .. } = self.tables.columns[field.column];
        let start = self.invariant_of(&self.entry_address(field, &Poly::default()), Type::Pointer)?;
        Ok(guard::Column { start, pitch, ty, is_unsigned: field.reading == Reading::Unsigned })
    }

    /// Defines the common lengths, and notes that nothing may write what is scanned.
    pub(super) fn settle_tables(&mut self) -> Built<()> {
        self.tables.scans.sort_by_key(|scan| scan.visit.at);
        for scan in self.tables.scans.clone() {
            let rows = self.rows_of(&[&scan.visit])?;
            let rows = self.hull(&rows)?;
            scan.fields.iter().for_each(|field| self.keep_unwritten(field, &rows));
        }
        self.define_lengths()
    }
}
