//! When the original reads the entries of a table, and the length that it reads first.

use super::events::{Event, Moment};
use super::invariants::formula;
use super::poly::{Field, Poly, Var};
use super::range::Range;
use super::tables::Visit;
use super::{Builder, Built};
use crate::detect::Reason;
use crate::guard::{AssumptionKind, Definition};
use crate::op::Type;

/// Where the original has loaded some fields.
#[derive(Clone)]
pub(super) struct Read {
    pub row: Poly,
    pub moment: Moment,
    /// Whether data has no say in when it happens.
    pub is_sure: bool,
}

impl Read {
    pub fn visit(&self) -> Visit {
        Visit { row: self.row.clone(), at: self.moment.start }
    }
}

impl Builder<'_> {
    /// Places a visit in its vertex. If data decides whether that runs, the other sides of the branch may load the same.
    pub(super) fn read_of(&mut self, fields: &[Field], visit: Visit) -> Built<Read> {
        let events = |field| self.loads_of(field, &visit).map(|load| self.event(load.point)).collect();
        let loads: Vec<Vec<Event>> = fields.iter().map(events).collect();
        let first_here = |events: &Vec<Event>| events.iter().copied().filter(|event| event.at == visit.at).min();
        let last_field = loads.iter().max_by_key(|events| first_here(events)).expect("a scan has a field");
        // A row that was loaded ahead is known by the start of the vertex.
        let here = first_here(last_field).unwrap_or(Event { at: visit.at, position: 0 });
        let moment = self.moment_among(visit.at, &[&last_field[..], &[here]].concat())?;
        let has_all = |&event: &Event| {
            event == here
                || loads
                    .iter()
                    .all(|field| field.iter().any(|&load| load.at == event.at || self.dominates(load, event)))
        };
        let moment = moment.filter(|moment| moment.events.iter().all(has_all));
        Ok(Read { row: visit.row, is_sure: moment.is_some(), moment: moment.unwrap_or(Moment::at(here)) })
    }

    /// Defines each common length as that of the first row whose length the original loads.
    pub(super) fn define_lengths(&mut self) -> Built<()> {
        for ((fields, length), id) in self.tables.lengths.clone() {
            let mut reads = Vec::new();
            for scan in self.tables.scans.clone() {
                if scan.assumption.kind == AssumptionKind::Rectangular
                    && scan.fields == fields
                    && scan.test.any(&mut |var| *var == Var::Symbol(id))
                {
                    reads.push(self.read_of(&fields, scan.visit)?);
                }
            }
            let read = self.first_of(reads)?.ok_or(Reason::UnsafeInvariant)?;
            let first = self.domain(read.moment.start)?.lexmin()?;
            let rows = self.rows_by_instance(&read.visit(), &first)?.range()?;
            let [row, _] = self.hull(&rows)?;
            let mut loads = Vec::new();
            for field in &fields {
                let pointer = self.invariant_of(&self.entry_address(field, &row), Type::Pointer)?;
                let ty = self.tables.columns[field.column].ty;
                let load =
                    self.invariants.add(Definition::Load { pointer, align: 1, when: None }, ty, Range::of_type(ty));
                self.invariants[load].originals = read.moment.events.iter().map(|&event| self.point(event)).collect();
                self.tables.first_entries.push(load);
                loads.push(Poly::from(Var::Symbol(load)));
            }
            let length =
                length.substitute(&|var| if let Var::Entry(at) = var { loads.get(*at).cloned() } else { None });
            self.invariants[id].definition = Definition::Exact(formula(&length)?);
        }
        Ok(())
    }

    /// A sure read that no other precedes, or else any that is sure.
    fn first_of(&mut self, reads: Vec<Read>) -> Built<Option<Read>> {
        'candidates: for read in reads.iter().filter(|read| read.is_sure) {
            for &other in reads.iter().flat_map(|other| &other.moment.events) {
                if self.may_precede(other, std::slice::from_ref(&read.moment))? {
                    continue 'candidates;
                }
            }
            return Ok(Some(read.clone()));
        }
        Ok(reads.into_iter().find(|read| read.is_sure))
    }
}
