//! Integers and pointers that the region reads from tables: `row[i]`, `row[i].len()`, `symbol[t]`.
//!
//! A *visit* is a row that the original has loaded wherever some vertex runs. A *scan* is what the model assumes of the
//! entries of a visit. The guard tests the scans as it walks the tables.

use crate::guard::evidence::Point;
use crate::guard::{Assumption, InvariantId};
use crate::ir::{BlockId, ValueId};
use crate::model::algebra::{ColumnId, Condition, Field, Poly, Reading, Var, is_affine};
use crate::model::control::VertexId;
use crate::model::failure::{Built, OrNotAffine};
use crate::op::Type;
use conure_polyhedra::{Int, Set};
use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;

/// One field of each row of a table.
pub struct Column {
    pub base: InvariantId,
    /// The bytes from the base to row zero's entry.
    pub origin: Poly,
    pub pitch: i64,
    pub ty: Type,
    pub loads: Vec<Load>,
}

/// A load of the original from a column.
pub struct Load {
    pub visit: Visit,
    pub point: Point,
}

#[derive(Clone, PartialEq)]
pub struct Visit {
    pub row: Poly,
    pub at: VertexId,
}

/// A test of every row of a visit.
#[derive(Clone)]
pub struct Scan {
    /// Their rows count from the visit's.
    pub fields: Vec<Field>,
    pub visit: Visit,
    pub test: Condition,
    pub assumption: Assumption,
    /// The block whose dead end it rules out.
    pub check: Option<BlockId>,
}

/// A load from a table of indices whose range the guard finds.
#[derive(Clone)]
pub struct Lookup {
    pub load: ValueId,
    pub field: Field,
    pub visit: Visit,
    /// The symbols for the least and the greatest entry.
    pub ends: [InvariantId; 2],
}

#[derive(Default)]
pub struct Tables {
    lookups: Vec<Lookup>,
    columns: PrimaryMap<ColumnId, Column>,
    scans: Vec<Scan>,
    /// The symbol for the length that all rows are assumed to have.
    lengths: IndexMap<Length, InvariantId>,
    /// The loads that define those symbols.
    first_entries: Vec<InvariantId>,
    sure_rows: Vec<SureRows>,
}

impl Column {
    /// The row whose entry lies at an address.
    fn row_at(&self, address: &Poly) -> Option<Poly> {
        let (offset, pitch) = (address - Poly::from(Var::Base(self.base)) - &self.origin, Int::from(self.pitch));
        (is_affine(&offset) && offset.content().floor_mod(&pitch).is_zero()).then(|| offset.floor_div(&pitch))
    }
}

/// How the length of a row follows from some of its fields.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Length {
    pub fields: Vec<Field>,
    /// A polynomial in their entries.
    pub entries: Poly,
}

/// Rows in which the original is sure to read a field that the guard reads too.
pub struct SureRows {
    pub field: Field,
    pub rows: Set,
}

impl Tables {
    pub fn column(&self, id: ColumnId) -> &Column {
        &self.columns[id]
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Notes a load at an affine offset from `base`, and returns the field that it reads.
    pub fn add_load(&mut self, base: InvariantId, offset: &Poly, ty: Type, at: VertexId, point: Point) -> Built<Field> {
        let address = Poly::from(Var::Base(base)) + offset;
        let known = self.columns.iter().find(|(_, column)| column.ty == ty && column.row_at(&address).is_some());
        let column = match known {
            Some((id, _)) => id,
            None => {
                let pitch = (offset - offset.invariant_part()).content().max(1.into());
                let origin = offset.invariant_part().map_coefficients(|coefficient| coefficient.floor_mod(&pitch));
                self.columns.push(Column {
                    base,
                    origin,
                    pitch: pitch.to_i64().or_not_affine()?,
                    ty,
                    loads: Vec::new(),
                })
            }
        };
        let row = self.columns[column].row_at(&address).or_not_affine()?;
        self.columns[column].loads.push(Load { visit: Visit { row: row.clone(), at }, point });
        let reading = if ty == Type::Pointer { Reading::Pointer } else { Reading::Signed };
        Ok(Field { column, row, reading, ty })
    }

    /// The loads of a field for a visit's row.
    pub fn loads_of(&self, field: &Field, visit: &Visit) -> impl Iterator<Item = &Load> + use<'_> {
        let row = &visit.row + &field.row;
        self.columns[field.column].loads.iter().filter(move |load| load.visit.row == row)
    }

    /// The row pointer that lies at an address, if any does.
    pub fn pointer_at(&self, address: &Poly) -> Option<Field> {
        let mut columns = self.columns.iter().filter(|(_, column)| column.ty == Type::Pointer);
        columns.find_map(|(id, column)| Some(Field::pointer(id, column.row_at(address)?)))
    }

    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    pub fn lookup(&self, load: ValueId) -> Option<&Lookup> {
        self.lookups.iter().find(|lookup| lookup.load == load)
    }

    pub fn add_lookup(&mut self, lookup: Lookup) {
        self.lookups.push(lookup);
    }

    pub fn scans(&self) -> Vec<Scan> {
        self.scans.clone()
    }

    /// Adds a scan, or its test to one of the same entries and for the same purpose.
    pub fn add_scan(&mut self, scan: Scan) {
        let is_same = |known: &&mut Scan| {
            (&known.fields, &known.visit) == (&scan.fields, &scan.visit)
                && (known.assumption.kind, known.check) == (scan.assumption.kind, scan.check)
        };
        match self.scans.iter_mut().find(is_same) {
            Some(known) => known.test = known.test.clone().and(scan.test),
            None => self.scans.push(scan),
        }
    }

    /// Puts the scans in textual order.
    pub fn sort_scans(&mut self) {
        self.scans.sort_by_key(|scan| scan.visit.at);
    }

    pub fn lengths(&self) -> &IndexMap<Length, InvariantId> {
        &self.lengths
    }

    /// The symbol of a length, which `new_symbol` makes the first time.
    pub fn add_length(&mut self, length: Length, new_symbol: impl FnOnce() -> InvariantId) -> InvariantId {
        *self.lengths.entry(length).or_insert_with(new_symbol)
    }

    pub fn add_first_entry(&mut self, load: InvariantId) {
        self.first_entries.push(load);
    }

    pub fn is_first_entry(&self, load: InvariantId) -> bool {
        self.first_entries.contains(&load)
    }

    pub fn add_sure_rows(&mut self, field: Field, rows: Set) {
        self.sure_rows.push(SureRows { field, rows });
    }

    pub fn take_sure_rows(&mut self) -> Vec<SureRows> {
        std::mem::take(&mut self.sure_rows)
    }
}
