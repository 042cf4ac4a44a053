//! Integers and pointers that the region reads from tables: `row[i]`, `row[i].len()`, `symbol[t]`.
//!
//! The guard *scans* a table to test what the model assumes of its entries. A *visit* is a row that
//! the original is sure to have loaded wherever some vertex runs. A scan goes from the least row of a
//! visit to the greatest, both exact, so it never leaves the table.

use super::affine::is_affine;
use super::alias::Extent;
use super::arrays::split_address;
use super::condition::Condition;
use super::graph::{LevelId, VertexId};
use super::invariants::{formula, test_formula};
use super::poly::{Field, Poly, Reading, Var};
use super::range::Range;
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::{self, Assumption, AssumptionKind, Definition, Formula, InvariantId, Step};
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::Type;
use conure_polyhedra::{Aff, Int, PwAff, Set, Tuple};
use indexmap::IndexMap;

/// One field of each row of a table.
pub(super) struct Column {
    base: InvariantId,
    /// The bytes from the base to row zero's entry.
    origin: Poly,
    pub pitch: i64,
    pub ty: Type,
    loads: Vec<Visit>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Visit {
    pub row: Poly,
    pub at: VertexId,
}

/// A test of every row of a visit.
struct Scan {
    /// Their rows count from the visit's.
    fields: Vec<Field>,
    visit: Visit,
    test: Condition,
    assumption: Assumption,
    /// The block whose dead end it rules out.
    block: Option<BlockId>,
}

/// A step of the guard that reads a table.
pub(super) struct TableStep {
    pub step: Step,
    /// The block in which the original reads the same, unless the step comes after all others.
    pub after: Option<BlockId>,
    /// The block whose dead end it rules out.
    pub block: Option<BlockId>,
}

#[derive(Default)]
pub(super) struct Tables {
    pub columns: Vec<Column>,
    scans: Vec<Scan>,
    /// The symbol for the length that all rows are assumed to have, by the entries that give it.
    lengths: IndexMap<(Vec<Field>, Poly), InvariantId>,
    pub steps: Vec<TableStep>,
    /// The parts of tables that the steps read.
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
        columns[column].loads.push(Visit { row: row.clone(), at: self.graph.of_block(block) });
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
        let block = self.checked_block.filter(|_| kind == AssumptionKind::DeadExit);
        let is_same = |scan: &&mut Scan| scan.fields == fields && scan.visit == visit && scan.assumption.kind == kind;
        let assumption = self.assumption(kind);
        match self.tables.scans.iter_mut().find(is_same) {
            Some(scan) => scan.test = scan.test.clone().and(test),
            None => self.tables.scans.push(Scan { fields, visit, test, assumption, block }),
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
        let loads = self.tables.columns[field.column].loads.iter().filter(is_source);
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

    /// The least and the greatest row of some visits, or an empty range where there is none.
    fn hull(&mut self, visits: &[&Visit]) -> Built<[Poly; 2]> {
        let mut rows = Set::empty(Tuple::anonymous(1));
        for Visit { row, at } in visits {
            let (domain, row) = (self.domain(*at)?, self.simplify(row, Some(*at)));
            let dims = domain.dims();
            for (part, aff) in self.pieces(&row, &domain)? {
                let values = part.insert_dims(dims, 1)?.constrain([Aff::dim(dims).equals(aff)])?;
                rows = rows.union(&values.project_out(0, dims)?)?;
            }
        }
        let context = self.context_around(&rows)?;
        let rows = rows.intersect_params(&context)?.coalesce()?;
        let end = |extreme: PwAff, otherwise: i64| -> Built<Poly> {
            extreme.pieces().iter().try_fold(Poly::constant(otherwise), |others, (set, aff)| {
                Ok(Poly::select(self.condition_of(&set.gist(&context)?)?, self.poly_of(aff)?, others))
            })
        };
        Ok([end(rows.dim_min(0)?, 0)?, end(rows.dim_max(0)?, -1)?].map(|end| self.simplify(&end, None)))
    }

    /// A visit that data has no say in, if all sides of the branches above it load the same fields.
    pub(super) fn made_sure(&mut self, visit: Visit, fields: &[Field]) -> Built<Visit> {
        let mut starts = Vec::new();
        for field in fields {
            let loads =
                self.tables.columns[field.column].loads.iter().filter(|load| load.row == &visit.row + &field.row);
            let group: Vec<VertexId> = loads.map(|load| load.at).chain([visit.at]).collect();
            starts.push(self.leads_into(visit.at, &group)?);
        }
        Ok(Visit { at: starts.into_iter().min().flatten().unwrap_or(visit.at), ..visit })
    }

    /// The rows of some visits. Those that depend on data must lie among the `others` that do not.
    pub(super) fn rows_to_scan(&mut self, visits: &[Visit], others: &[Visit]) -> Built<[Poly; 2]> {
        let (mut sure, mut unsure) = (Vec::new(), Vec::new());
        for visit in visits {
            if self.runs_exactly(visit.at)? { &mut sure } else { &mut unsure }.push(visit);
        }
        let Some(&Visit { at, .. }) = unsure.first().copied() else { return self.hull(&sure) };
        for visit in others {
            sure.extend(self.runs_exactly(visit.at)?.then_some(visit));
        }
        if sure.is_empty() {
            return Err(Failure::in_block(Reason::UnsafeInvariant, self.function, self.graph.vertices[at].block));
        }
        let ([first, last], [low, high]) = (self.hull(&sure)?, self.hull(&unsure)?);
        let is_inside = Condition::non_negative(&low - &first).and(Condition::non_negative(&last - &high));
        self.assume(&is_inside.or(Condition::non_negative(low - high - 1)), AssumptionKind::InRange)?;
        Ok([first, last])
    }

    /// The address of a field's entry in row `row + field.row`.
    fn entry_address(&self, field: &Field, row: &Poly) -> Poly {
        let column = &self.tables.columns[field.column];
        self.simplify(&(Poly::from(Var::Base(column.base)) + &column.origin + (row + &field.row) * column.pitch), None)
    }

    /// A field as the guard reads it from some rows. Notes that nothing may write there.
    pub(super) fn guard_column(&mut self, field: &Field, rows: &[Poly; 2]) -> Built<guard::Column> {
        let Column { base, pitch, ty, .. } = self.tables.columns[field.column];
        let [start, end] = [&rows[0], &rows[1]].map(|row| split_address(&self.entry_address(field, row)).1);
        let end = end + i64::from(ty.bytes());
        let known = self.tables.extents.iter().position(|extent| extent.base == base);
        let bounds = match known.and_then(|position| self.tables.extents.remove(position).bounds) {
            Some((low, high)) => (self.least([low, start], None), self.greatest([high, end], None)),
            None => (start, end),
        };
        self.tables.extents.push(Extent { base, bounds: Some(bounds), is_written: false, source: None });
        let start = self.invariant_of(&self.entry_address(field, &Poly::default()), Type::Pointer)?;
        Ok(guard::Column { start, pitch, ty, is_unsigned: field.reading == Reading::Unsigned })
    }

    /// Defines the common lengths, and writes the scans.
    pub(super) fn settle_tables(&mut self) -> Built<()> {
        let mut scans = std::mem::take(&mut self.tables.scans);
        for scan in &mut scans {
            scan.visit = self.made_sure(scan.visit.clone(), &scan.fields)?;
        }
        scans.sort_by_key(|scan| scan.visit.at);
        self.allow_for_sentinels(&scans)?;
        let mut undefined = self.tables.lengths.clone();
        let mut done: Vec<(&Scan, [Poly; 2])> = Vec::new();
        for scan in &scans {
            let alike = scans.iter().filter(|other| other.fields == scan.fields).map(|other| other.visit.clone());
            let rows = self.rows_to_scan(std::slice::from_ref(&scan.visit), &alike.collect::<Vec<_>>())?;
            let block = self.graph.vertices[scan.visit.at].block;
            let is_tested = |_: &_, id: &mut InvariantId| scan.test.any(&mut |var| *var == Var::Symbol(*id));
            for ((fields, entries), id) in undefined.extract_if(.., is_tested).collect::<Vec<_>>() {
                self.define_length(id, &fields, &entries, &rows[0], block)?;
            }
            let covers = |(other, [first, last]): &(&Scan, [Poly; 2])| {
                (&other.fields, &other.test) == (&scan.fields, &scan.test)
                    && self.is_non_negative(&(&rows[0] - first), None)
                    && self.is_non_negative(&(last - &rows[1]), None)
            };
            if done.iter().any(covers) {
                continue;
            }
            let columns = scan.fields.iter().map(|field| self.guard_column(field, &rows)).collect::<Built<_>>()?;
            let range = [formula(&rows[0])?, formula(&rows[1])?];
            let step = Step::Scan(
                guard::Scan { rows: range, columns, test: test_formula(&scan.test)? },
                scan.assumption.clone(),
            );
            self.tables.steps.push(TableStep { step, after: Some(block), block: scan.block });
            done.push((scan, rows));
        }
        if undefined.is_empty() { Ok(()) } else { Err(Reason::UnsafeInvariant.into()) }
    }

    /// A table may end at the entry that fails a check, unless it is a Rust slice. Then the guard may walk only
    /// that table, and only in the original's direction.
    fn allow_for_sentinels(&mut self, scans: &[Scan]) -> Built<()> {
        let Some((check, block)) =
            scans.iter().find_map(|scan| Some((scan, scan.block.filter(|&it| !self.panics(it))?)))
        else {
            return Ok(());
        };
        let steps = &check.visit.row - check.visit.row.invariant_part();
        let is_rising = steps.terms().iter().all(|term| matches!(*term.0, [Var::Counter(_)]) && term.1.is_positive());
        if scans.len() == 1 && is_rising && self.is_plain_nest(check.visit.at)? {
            return Ok(());
        }
        Err(Failure::in_block(Reason::DataDependentCheck, self.function, block))
    }

    /// Defines a common length as that of one row, which the original loads if `block` runs at all.
    fn define_length(
        &mut self,
        id: InvariantId,
        fields: &[Field],
        length: &Poly,
        row: &Poly,
        block: BlockId,
    ) -> Built<()> {
        let mut loads = Vec::new();
        for field in fields {
            let pointer = self.invariant_of(&self.entry_address(field, row), Type::Pointer)?;
            let ty = self.tables.columns[field.column].ty;
            let load = self.invariants.add(Definition::Load { pointer, align: 1, when: None }, ty, Range::of_type(ty));
            self.invariants[load].blocks.push(block);
            loads.push(Poly::from(Var::Symbol(load)));
        }
        let length = length.substitute(&|var| if let Var::Entry(at) = var { loads.get(*at).cloned() } else { None });
        self.invariants[id].definition = Definition::Exact(formula(&length)?);
        Ok(())
    }

    /// Whether every scan has been written.
    pub(super) fn are_tables_settled(&self) -> bool {
        self.tables.scans.is_empty()
    }
}
