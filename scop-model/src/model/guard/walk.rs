//! Has the guard read tables in the order in which the original first comes to each entry.
//!
//! In `for i, j, k: c[i].at(j) += a[i].at(k) * b[k].at(j)` that is row 0 of `a`, of `b` and of `c`, the other rows of
//! `b`, and then those of `a` and `c` side by side. Each entry gets all its tests at once: that no check on it fails, and
//! that no write to its row touches what the guard has read. So while the tests pass, the original goes on too.

use super::course::course;
use super::moments::{Moment, Past, before, may_precede, moment_among};
use super::reads::{Read, read_of};
use crate::guard::{Assumption, AssumptionKind, Probe, Walk};
use crate::model::algebra::{Condition, Field, Poly, test_formula};
use crate::model::control::{Event, Graph};
use crate::model::evolution::Evolution;
use crate::model::facts::{Facts, Scan, Visit};
use crate::model::failure::{Built, not_affine};
use crate::model::memory::{
    Bytes, Extent, Target, Write, add_entries, guard_column, row_misses, rows_by_instance, span,
};
use conure_polyhedra::{Aff, Map, Set, Tuple};
use indexmap::IndexMap;

/// A test that has passed in some rows.
pub struct Walked {
    fields: Vec<Field>,
    test: Condition,
    rows: Set,
}

/// All the reads that get one test.
struct Group {
    fields: Vec<Field>,
    test: Condition,
    assumption: Assumption,
    reads: Vec<Read>,
}

/// The walk that tests the entries which the original comes to in `past`, unless all have been `walked`. Adds them to
/// what is `watched`. Not affine if data decides when the original first reads one.
pub(super) fn plan_walk(
    evolution: &mut Evolution,
    past: &Past,
    watched: &mut Vec<Extent>,
    walked: &[Walked],
) -> Built<(Option<Walk>, Vec<Walked>)> {
    let mut groups = scans_in(evolution, past)?;
    // With nothing to go by but the counters, the original reads the same entries whatever it writes.
    let written = if watched.is_empty() && groups.is_empty() { Vec::new() } else { written_rows(evolution, past)? };
    let first_written = groups.len();
    let (written, bytes): (Vec<Group>, Vec<_>) = written.into_iter().unzip();
    groups.extend(written);
    keep_order(&evolution.graph, &groups)?;
    let times = first_reads(evolution, &groups, past)?;

    if !past.writes.is_empty() {
        watched.extend(table_extents_of(evolution, &groups, &times)?);
    }
    for (group, bytes) in groups[first_written..].iter_mut().zip(bytes) {
        group.test = row_misses(evolution, &bytes, watched)?;
    }

    let (mut probes, mut schedule, mut news) = (Vec::new(), Vec::new(), Vec::new());
    for (Group { fields, test, assumption, .. }, times) in groups.into_iter().zip(times) {
        let mut rows = times.domain()?;
        for earlier in walked.iter().filter(|earlier| (&earlier.fields, &earlier.test) == (&fields, &test)) {
            rows = rows.subtract(&earlier.rows)?;
        }
        if rows.intersect_params(&evolution.facts.context_around(&rows)?)?.is_empty()? {
            continue;
        }
        schedule.push(times.with_tuples(Tuple::named(probes.len().to_string(), 1), times.range_tuple().clone())?);
        let columns = fields.iter().map(|field| guard_column(evolution, field)).collect::<Built<_>>()?;
        probes.push(Probe { columns, test: test_formula(&test)?, assumption });
        news.push(Walked { fields, test, rows: times.domain()? });
    }
    let walk =
        if probes.is_empty() { None } else { Some(Walk { probes, course: course(&mut evolution.facts, &schedule)? }) };
    Ok((walk, news))
}

/// The parts of tables that some groups read, given the time of each row.
fn table_extents_of(evolution: &mut Evolution, groups: &[Group], times: &[Map]) -> Built<Vec<Extent>> {
    let mut extents = Vec::new();
    for (group, times) in groups.iter().zip(times) {
        let rows = evolution.facts.hull(&times.domain()?)?;
        group.fields.iter().for_each(|field| add_entries(evolution, &mut extents, field, &rows));
    }
    Ok(extents)
}

/// The scans of which the original may come to some entry in `past`, and then to the check that it is for.
fn scans_in(evolution: &mut Evolution, past: &Past) -> Built<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for Scan { fields, visit, test, assumption, check } in evolution.tables.scans() {
        let read = read_of(evolution, &fields, visit)?;
        if check.is_some_and(|block| !past.checks.contains(&block)) || !may_happen_in(evolution, &read, past)? {
            continue;
        }
        match groups.iter_mut().find(|group| (&group.fields, &group.test) == (&fields, &test)) {
            Some(group) => group.reads.push(read),
            None => groups.push(Group { fields, test, assumption, reads: vec![read] }),
        }
    }
    Ok(groups)
}

/// For each table whose rows are written in `past`, the reads of their pointers, and the bytes behind each.
fn written_rows(evolution: &mut Evolution, past: &Past) -> Built<Vec<(Group, Bytes)>> {
    let mut groups = IndexMap::new();
    for write in &past.writes {
        let Target::Rows { column, visit, bytes } = &write.target else { continue };
        let fields = vec![Field::pointer(*column, Poly::default())];
        // The row matters only once it is written, but if data decides on that, it is tested when it is loaded.
        let is_same_row = |other: &&Write| match &other.target {
            Target::Rows { column: other_column, visit: other_visit, .. } => {
                other_column == column && other_visit.row == visit.row
            }
            Target::Array(_) => false,
        };
        let events: Vec<Event> =
            past.writes.iter().filter(is_same_row).map(|it| evolution.graph.event_of(it.source)).collect();
        let read = match moment_among(evolution, evolution.graph.event_of(write.source).at, &events)? {
            Some(moment) => Read { row: visit.row.clone(), moment, is_sure: true },
            None => read_of(evolution, &fields, visit.clone())?,
        };
        let assumption = evolution.facts.assumption(AssumptionKind::NoAlias);
        let blank = || (Group { fields, test: Condition::TRUE, assumption, reads: Vec::new() }, bytes.clone());
        let (group, all) = groups.entry(*column).or_insert_with(blank);
        group.reads.push(read);
        *all = span(&evolution.facts, all, bytes);
    }
    Ok(groups.into_values().collect())
}

/// A read that lies on several sides of a branch is tested once, at the last. Fails if that is too late for another.
fn keep_order(graph: &Graph, groups: &[Group]) -> Built<()> {
    let moments = || groups.iter().flat_map(|group| &group.reads).map(|read| &read.moment);
    for late in moments().filter(|moment| moment.events.len() > 1) {
        let time = |moment: &Moment| (graph.nesting(moment.done().at), moment.done().position);
        let mut earlier = moments().filter(|other| time(other) < time(late)).flat_map(|other| &other.events);
        if earlier.any(|&to| late.events.iter().any(|&from| graph.may_lead(from, to))) {
            return not_affine();
        }
    }
    Ok(())
}

fn may_happen_in(evolution: &mut Evolution, read: &Read, past: &Past) -> Built<bool> {
    let Some(moments) = &past.moments else { return Ok(true) };
    for &event in &read.moment.events {
        if may_precede(evolution, event, moments)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The instances of a read in `past`. Not affine if that depends on the side of a branch.
fn instances(evolution: &mut Evolution, Read { moment, .. }: &Read, past: &Past) -> Built<Set> {
    let Some(moments) = &past.moments else { return evolution.domain(moment.start) };
    let instances = before(evolution, moment.done(), moment.start, moments)?;
    for &event in moment.events.iter().filter(|&&event| event != moment.done()) {
        if !before(evolution, event, moment.start, moments)?.is_equal(&instances)? {
            return not_affine();
        }
    }
    Ok(instances)
}

/// For each group, the time at which the original is first sure to read each of its rows in `past`.
fn first_reads(evolution: &mut Evolution, groups: &[Group], past: &Past) -> Built<Vec<Map>> {
    let mut all_reads = Vec::new();
    for group in groups {
        let mut reads = group.reads.clone();
        // A read that depends on data is tested at an earlier one that does not.
        if reads.iter().any(|read| !read.is_sure) {
            let (first, loads) = (&group.fields[0], &evolution.tables.column(group.fields[0].column).loads);
            let visits = loads.iter().map(|load| Visit { row: &load.visit.row - &first.row, at: load.visit.at });
            for visit in visits.collect::<Vec<_>>() {
                let is_loaded = |field| evolution.tables.loads_of(field, &visit).any(|load| load.visit.at == visit.at);
                if group.fields.iter().all(is_loaded) {
                    reads.extend(Some(read_of(evolution, &group.fields, visit)?).filter(|read| read.is_sure));
                }
            }
        }
        all_reads.push(reads);
    }
    let mut times = evolution
        .graph
        .times(&all_reads.iter().flatten().map(|read| read.moment.done()).collect::<Vec<_>>())
        .into_iter();
    let mut firsts = Vec::new();
    for (number, (group, reads)) in groups.iter().zip(&all_reads).enumerate() {
        let mut sides = [Vec::new(), Vec::new()];
        for (read, mut time) in reads.iter().zip(&mut times) {
            time.push(Aff::constant(number));
            let (domain, instances) = (evolution.domain(read.moment.start)?, instances(evolution, read, past)?);
            let rows = rows_by_instance(evolution, &read.visit(), &domain)?;
            let times = Map::from_affs(&instances, Tuple::anonymous(time.len()), &time)?;
            sides[usize::from(read.is_sure)].push(rows.reverse().apply_range(&times)?);
            if read.is_sure && past.moments.is_none() {
                let rows = rows.range()?;
                for field in &group.fields {
                    evolution.tables.add_sure_rows(field.clone(), rows.clone());
                }
            }
        }
        firsts.push(earliest_sure(&mut evolution.facts, sides)?);
    }
    Ok(firsts)
}

/// The earliest time of each row, if that is always among the sure ones.
fn earliest_sure(facts: &mut Facts, [unsure, sure]: [Vec<Map>; 2]) -> Built<Map> {
    let Some((first, others)) = sure.split_first() else { return not_affine() };
    let all = others.iter().try_fold(first.clone(), |all, times| all.union(times))?;
    let context = facts.context_around(&all.wrap())?;
    let earliest = all.intersect_params(&context)?.coalesce()?.lexmin()?.coalesce()?;
    for times in unsure {
        let later = earliest.apply_range(&Map::lex_le(earliest.range_tuple().clone())?)?;
        let times = times.intersect_params(&context)?.intersect_params(&facts.context_around(&times.wrap())?)?;
        if !times.is_subset(&later)? {
            return not_affine();
        }
    }
    Ok(earliest)
}
