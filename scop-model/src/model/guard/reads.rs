//! When the original reads the entries of a table, and the length that it reads first.

use super::moments::{Moment, may_precede, moment_among};
use crate::guard::{AssumptionKind, Definition};
use crate::model::algebra::{Field, Poly, Range, Var, formula};
use crate::model::control::Event;
use crate::model::evolution::Evolution;
use crate::model::facts::{Length, Visit};
use crate::model::failure::Built;
use crate::model::memory::{entry_address, rows_by_instance};
use crate::model::reason::Reason;
use crate::op::Type;

/// Where the original has loaded some fields.
#[derive(Clone)]
pub struct Read {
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

/// Places a visit in its vertex. If data decides whether that runs, the other sides of the branch may load the same.
pub(super) fn read_of(evolution: &mut Evolution, fields: &[Field], visit: Visit) -> Built<Read> {
    let events =
        |field| evolution.tables.loads_of(field, &visit).map(|load| evolution.graph.event(load.point)).collect();
    let loads: Vec<Vec<Event>> = fields.iter().map(events).collect();
    let first_here = |events: &Vec<Event>| events.iter().copied().filter(|event| event.at == visit.at).min();
    let last_field = loads.iter().max_by_key(|events| first_here(events)).expect("a scan has a field");
    // A row that was loaded ahead is known by the start of the vertex.
    let here = first_here(last_field).unwrap_or(Event { at: visit.at, position: 0 });
    let moment = moment_among(evolution, visit.at, &[&last_field[..], &[here]].concat())?;
    let has_all = |&event: &Event| {
        event == here
            || loads
                .iter()
                .all(|field| field.iter().any(|&load| load.at == event.at || evolution.graph.dominates(load, event)))
    };
    let moment = moment.filter(|moment| moment.events.iter().all(has_all));
    Ok(Read { row: visit.row, is_sure: moment.is_some(), moment: moment.unwrap_or(Moment::at(here)) })
}

/// Defines each common length as that of the first row whose length the original loads.
pub fn define_lengths(evolution: &mut Evolution) -> Built<()> {
    for (Length { fields, entries: length }, id) in evolution.tables.lengths().clone() {
        let mut reads = Vec::new();
        for scan in evolution.tables.scans() {
            if scan.assumption.kind == AssumptionKind::Rectangular
                && scan.fields == fields
                && scan.test.any(&mut |var| *var == Var::Symbol(id))
            {
                reads.push(read_of(evolution, &fields, scan.visit)?);
            }
        }
        let read = first_of(evolution, reads)?.ok_or(Reason::UnsafeInvariant)?;
        let first = evolution.domain(read.moment.start)?.lexmin()?;
        let rows = rows_by_instance(evolution, &read.visit(), &first)?.range()?;
        let [row, _] = evolution.facts.hull(&rows)?;
        let mut loads = Vec::new();
        for field in &fields {
            let pointer = evolution.facts.invariant_of(&entry_address(evolution, field, &row), Type::Pointer)?;
            let ty = field.ty;
            let load = evolution.facts.invariants.add(
                Definition::Load { pointer, align: 1, when: None },
                ty,
                Range::of_type(ty),
            );
            evolution.facts.invariants[load].originals =
                read.moment.events.iter().map(|&event| evolution.graph.point(event)).collect();
            evolution.tables.add_first_entry(load);
            loads.push(Poly::from(Var::Symbol(load)));
        }
        let length = length.substitute(&|var| if let Var::Entry(at) = var { loads.get(*at).cloned() } else { None });
        evolution.facts.invariants[id].definition = Definition::Exact(formula(&length)?);
    }
    Ok(())
}

/// A sure read that no other precedes, or else any that is sure.
fn first_of(evolution: &mut Evolution, reads: Vec<Read>) -> Built<Option<Read>> {
    'candidates: for read in reads.iter().filter(|read| read.is_sure) {
        for &other in reads.iter().flat_map(|other| &other.moment.events) {
            if may_precede(evolution, other, std::slice::from_ref(&read.moment))? {
                continue 'candidates;
            }
        }
        return Ok(Some(read.clone()));
    }
    Ok(reads.into_iter().find(|read| read.is_sure))
}
