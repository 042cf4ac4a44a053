//! The polynomials of loads from tables, and what is assumed of their entries.

use super::state::{Evolution, Mode};
use crate::guard::evidence::Point;
use crate::guard::{AssumptionKind, Definition, Formula, InvariantId};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Field, Poly, Range, Term, Var, is_affine};
use crate::model::control::{LevelId, Scope, VertexId};
use crate::model::facts::{Length, Scan, Visit};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::Type;
use conure_polyhedra::Int;

/// A polynomial in the fields of rows that are a constant apart.
struct InOneRow {
    /// Their rows count from the visit's.
    fields: Vec<Field>,
    visit: Visit,
    /// The polynomial in the entries of a scan.
    entries: Poly,
}

impl Evolution<'_> {
    /// The polynomial of a load from a table, unless its address is invariant.
    pub(super) fn table_entry(&mut self, load: ValueId, pointer: ValueId, at: VertexId) -> Built<Option<Poly>> {
        if self.mode == Mode::Sizes {
            return not_affine();
        }
        let block = self.region.home(load).or_not_affine()?;
        let (home, ty) = (self.graph.leader(self.graph.of_block(block)), self.region.value(load).ty);
        if home != at {
            let entry = self.evolve(load, home)?;
            return self.leave(entry, home, at).map(Some);
        }
        let address = self.evolve(pointer, at)?;
        if address.is_invariant() {
            return Ok(None);
        }
        let (table, offset) = self.facts.simplify(&address, Scope::Anywhere).split_address();
        if self.mode == Mode::Free || !is_affine(&offset) {
            return not_affine();
        }
        let base = self.facts.invariant_of(&table, Type::Pointer)?;
        let point = Point::of(self.region.function, load).expect("a load lies in a block");
        let entry = Poly::from(self.tables.add_load(base, &offset, ty, self.graph.of_block(block), point)?);
        let is_length = matches!(ty, Type::Int(32..)) && self.has_row_pointers(pointer);
        Ok(Some(if is_length { self.common_length(&entry, at)? } else { entry }))
    }

    /// Whether the region also reads pointers from the table that an address lies in.
    fn has_row_pointers(&self, address: ValueId) -> bool {
        let (function, root) = (self.region.function, self.region.root(address).pointer);
        self.survey.live().keys().flat_map(|&block| &function.blocks[block].instructions).any(|&id| {
            let ValueKind::Load(from) = function.values[id].kind else { return false };
            let is_row = function.values[id].ty == Type::Pointer && self.survey.variation(id) == Variation::Table;
            is_row
                && (self.region.root(from.pointer).pointer == root
                    || self.survey.are_alike(self.region.root(from.pointer).pointer, root, 4))
        })
    }

    /// Gives a symbol to the distance between two pointers of one row, as `std::vector` keeps its length.
    pub(super) fn row_lengths(&mut self, poly: Poly, at: VertexId) -> Built<Poly> {
        let pointers = poly.filter(|monomial| matches!(monomial, [Var::Field(field)] if field.ty == Type::Pointer));
        let (first, second) = match pointers.terms() {
            [] => return Ok(poly),
            [first, second] => (first, second),
            _ => return not_affine(),
        };
        let column = |term: &Term| term.monomial[0].as_field().expect("only fields were kept").column;
        if !(&first.coefficient + &second.coefficient).is_zero() || column(first) == column(second) {
            return not_affine();
        }
        // The end is stored behind the start.
        let origin = |term: &Term| self.tables.column(column(term)).origin.constant_term();
        let factor = if origin(first) < origin(second) { &second.coefficient } else { &first.coefficient };
        let length = self.common_length(&pointers.map_coefficients(|coefficient| coefficient.floor_div(factor)), at)?;
        Ok(&poly - &pointers + length * Poly::constant(factor))
    }

    /// Assumes that a polynomial in the entries of one row is the same in all rows, and returns its symbol.
    fn common_length(&mut self, length: &Poly, at: VertexId) -> Built<Poly> {
        if self.mode == Mode::Free {
            return not_affine();
        }
        let InOneRow { fields, visit, entries } = self.in_one_row(length, at)?;
        let ty = fields[0].ty;
        let ty = if ty == Type::Pointer { Type::I64 } else { ty };
        // It is defined once the first visit is known.
        let blank = || self.facts.invariants.add(Definition::Exact(Formula::Constant(0)), ty, Range::of_type(ty));
        let symbol = Poly::from(Var::Symbol(
            self.tables.add_length(Length { fields: fields.clone(), entries: entries.clone() }, blank),
        ));
        self.scan(fields, visit, Condition::zero(&(entries - &symbol)), AssumptionKind::Rectangular);
        Ok(self.facts.simplify(&symbol, Scope::Anywhere))
    }

    fn scan(&mut self, fields: Vec<Field>, visit: Visit, test: Condition, kind: AssumptionKind) {
        let check = if kind == AssumptionKind::DeadExit { self.facts.checked_block() } else { None };
        self.tables.add_scan(Scan { fields, visit, test, assumption: self.facts.assumption(kind), check });
    }

    fn in_one_row(&mut self, poly: &Poly, at: VertexId) -> Built<InOneRow> {
        let mut found: Vec<Field> = poly.vars().filter_map(Var::as_field).cloned().collect();
        found.sort();
        found.dedup();
        let row = found.first().or_not_affine()?.row.clone();
        let entry = |var: &Var| Some(Var::Entry(found.iter().position(|field| var.as_field() == Some(field))?).into());
        let fields: Vec<Field> = found.iter().map(|field| Field { row: &field.row - &row, ..field.clone() }).collect();
        // A field inside a select may not have been loaded.
        let is_plain = poly.vars().all(|var| var.as_field().is_some() || var.is_invariant());
        if !is_plain || fields.iter().any(|field| field.row.as_constant().is_none()) {
            return not_affine();
        }
        let at = found.iter().map(|field| self.visit(field, at).at).max().expect("there is a field");
        Ok(InOneRow { fields, visit: Visit { row, at }, entries: poly.substitute(&entry) })
    }

    /// The visit of a field that `at` uses: where it is loaded, which may lie outside loops and branches.
    pub fn visit(&self, field: &Field, at: VertexId) -> Visit {
        let block = |vertex: VertexId| self.graph[vertex].block;
        let is_source = |load: &&Visit| {
            load.row == field.row
                && self.graph.within(self.graph[load.at].level, at).is_some()
                && self.region.flow.dominates(block(self.graph.leader(load.at)), block(at))
        };
        let loads = self.tables.column(field.column).loads.iter().map(|load| &load.visit).filter(is_source);
        loads.min_by_key(|load| load.at).cloned().unwrap_or(Visit { row: field.row.clone(), at })
    }

    /// Has the guard scan a table for entries that would fail a bounds check.
    pub(super) fn require_of_entries(&mut self, test: &Condition, at: VertexId) -> Built<()> {
        let (Condition::NonNegative(poly), Some(_)) = (test, self.facts.checked_block()) else { return not_affine() };
        let of_fields = poly.filter(|monomial| monomial.iter().any(|var| var.as_field().is_some()));
        let InOneRow { fields, visit, entries } = self.in_one_row(&of_fields, at)?;
        let test = Condition::non_negative(entries + self.lower_bound(&(poly - &of_fields), at)?);
        // All that one check needs shares a scan, which stops where the check would.
        self.scan(fields, visit, test, AssumptionKind::DeadExit);
        Ok(())
    }

    /// Has the guard scan a table of floats for entries whose bits, without the sign, exceed `most`. That pays only if an entry
    /// serves a whole loop.
    pub fn bound_weights(&mut self, load: ValueId, most: i64) -> Built<()> {
        let (ValueKind::Load(from), bytes) = (&self.region.value(load).kind, self.region.value(load).ty.bytes()) else {
            return not_affine();
        };
        let at = self.graph.of_block(self.region.home(load).or_not_affine()?);
        if !self.survey.seems_unwritten(from.pointer, bytes) || !self.runs_exactly(at)? {
            return not_affine();
        }
        let address = self.evolve(from.pointer, at)?;
        let (table, offset) = self.facts.simplify(&address, Scope::Anywhere).split_address();
        let is_reused = (0..self.graph.depth(at)).any(|depth| !offset.mentions(&Var::Counter(depth)));
        if !is_affine(&offset) || offset.is_invariant() || !is_reused {
            return not_affine();
        }
        let (base, ty) = (self.facts.invariant_of(&table, Type::Pointer)?, Type::Int(8 * bytes as u8));
        let point = Point::of(self.region.function, load).expect("a load lies in a block");
        let entry = Poly::from(self.tables.add_load(base, &offset, ty, at, point)?);
        let InOneRow { fields, visit, entries } = self.in_one_row(&entry, at)?;
        let is_below = |bits: Int| Condition::non_negative(Poly::constant(bits) - &entries);
        let is_positive = Condition::non_negative(entries.clone());
        let test = is_positive.and(is_below(most.into())).or(is_below(Range::of_type(ty).low + Int::from(most)));
        self.scan(fields, visit, test, AssumptionKind::DeadExit);
        Ok(())
    }

    /// The field that an invariant pointer was loaded from, if it lies in one of the columns.
    pub fn field_behind(&mut self, pointer: InvariantId) -> Built<Option<Field>> {
        let origin = match self.facts.invariants[pointer].definition {
            Definition::Input(value) => Some(&self.region.value(value).kind),
            _ => None,
        };
        let address = match origin {
            _ if self.tables.is_empty() => None,
            Some(ValueKind::Load(from)) => {
                self.in_mode(Mode::Free, |evolution| evolution.evolve(from.pointer, VertexId::ENTRY)).if_affine()?
            }
            _ => self.facts.invariants.loads().get(&pointer).cloned(),
        };
        let Some(address) = address.map(|address| self.facts.simplify(&address, Scope::Anywhere)) else {
            return Ok(None);
        };
        Ok(self.tables.pointer_at(&address))
    }

    /// Has the guard test that a pointer which was loaded earlier is still what its field holds.
    pub fn pin(&mut self, pointer: InvariantId, field: &Field, at: VertexId) {
        // The guard itself takes it from there.
        if self.facts.invariants.loads().contains_key(&pointer) {
            return;
        }
        let test = Condition::zero(&(Poly::from(Var::Entry(0)) - Poly::from(Var::Address(pointer))));
        let fields = vec![Field { row: Poly::default(), ..field.clone() }];
        self.scan(fields, Visit { row: field.row.clone(), at }, test, AssumptionKind::SameValue);
    }

    /// Whether `start` can be taken for `first`. LLVM loads a loop's first row ahead of it, and each
    /// other row in the iteration before.
    pub(super) fn is_loaded_ahead(&mut self, start: &Poly, first: &Poly, level: LevelId) -> Built<bool> {
        let (Some(entry), false) = (self.graph[level].vertex, self.mode == Mode::Free) else { return Ok(false) };
        match (start.as_var(), first.as_var()) {
            (Some(&Var::Base(pointer)), Some(Var::Field(field))) => {
                let is_same = self.field_behind(pointer)?.as_ref() == Some(field);
                if is_same {
                    self.pin(pointer, field, entry);
                }
                Ok(is_same)
            }
            (Some(Var::Symbol(id)), Some(Var::Symbol(length)))
                if self.tables.lengths().values().any(|it| it == length) =>
            {
                let origin = self.facts.invariants[*id].origin.map(|value| &self.region.value(value).kind);
                Ok(matches!(origin, Some(ValueKind::Load(_))) && self.assume_equal(start, first).if_affine()?.is_some())
            }
            _ => Ok(false),
        }
    }
}
