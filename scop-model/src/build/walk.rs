//! Has the guard read tables in the order in which the original first comes to each entry.
//!
//! In `for i, j, k: c[i].at(j) += a[i].at(k) * b[k].at(j)` that is row 0 of `a`, of `b` and of `c`, the other rows of
//! `b`, and then those of `a` and `c` side by side. Each entry gets all its tests at once: that no check on it fails, and
//! that no write to its row touches what the guard has read. So while the tests pass, the original goes on too.

use super::alias::{Extent, Target, Write};
use super::condition::Condition;
use super::events::{Event, Moment};
use super::invariants::{Invariants, test_formula};
use super::poly::{Field, Poly, Reading};
use super::reads::Read;
use super::stages::Past;
use super::tables::{Scan, Visit};
use super::{Builder, Built, not_affine};
use crate::guard::{Assumption, AssumptionKind, Course, Formula, InvariantId, Probe, Walk};
use conure_polyhedra::schedule::{Band, LoopStyle, Member, Node, Schedule};
use conure_polyhedra::{Aff, Error, Map, Name, PwAff, Set, Tuple, UnionPwAff, UnionSet, ast};
use indexmap::IndexMap;

/// A test that has passed in some rows.
pub(super) struct Walked {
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

impl Builder<'_> {
    /// The walk that tests the entries which the original comes to in `past`, unless all have been `walked`. Adds them to
    /// what is `watched`. Not affine if data decides when the original first reads one.
    pub(super) fn plan_walk(
        &mut self,
        past: &Past,
        watched: &mut Vec<Extent>,
        walked: &[Walked],
    ) -> Built<(Option<Walk>, Vec<Walked>)> {
        let mut groups = self.scans_in(past)?;
        // With nothing to go by but the counters, the original reads the same entries whatever it writes.
        let written = if watched.is_empty() && groups.is_empty() { Vec::new() } else { self.written_rows(past)? };
        let first_written = groups.len();
        let (written, bytes): (Vec<Group>, Vec<_>) = written.into_iter().unzip();
        groups.extend(written);
        self.keep_order(&groups)?;
        let times = self.first_reads(&groups, past)?;

        let mut tables = Vec::new();
        for (group, times) in groups.iter().zip(&times).filter(|_| !past.writes.is_empty()) {
            let rows = self.hull(&times.domain()?)?;
            group.fields.iter().for_each(|field| self.add_entries(&mut tables, field, &rows));
        }
        watched.extend(tables);
        for (group, bytes) in groups[first_written..].iter_mut().zip(bytes) {
            group.test = self.row_misses(&bytes, watched)?;
        }

        let (mut probes, mut schedule, mut news) = (Vec::new(), Vec::new(), Vec::new());
        for (Group { fields, test, assumption, .. }, times) in groups.into_iter().zip(times) {
            let mut rows = times.domain()?;
            for earlier in walked.iter().filter(|earlier| (&earlier.fields, &earlier.test) == (&fields, &test)) {
                rows = rows.subtract(&earlier.rows)?;
            }
            if rows.intersect_params(&self.context_around(&rows)?)?.is_empty()? {
                continue;
            }
            schedule.push(times.with_tuples(Tuple::named(probes.len().to_string(), 1), times.range_tuple().clone())?);
            let columns = fields.iter().map(|field| self.guard_column(field)).collect::<Built<_>>()?;
            probes.push(Probe { columns, test: test_formula(&test)?, assumption });
            news.push(Walked { fields, test, rows: times.domain()? });
        }
        let walk = if probes.is_empty() { None } else { Some(Walk { probes, course: self.course(&schedule)? }) };
        Ok((walk, news))
    }

    /// The scans of which the original may come to some entry in `past`, and then to the check that it is for.
    fn scans_in(&mut self, past: &Past) -> Built<Vec<Group>> {
        let mut groups: Vec<Group> = Vec::new();
        for Scan { fields, visit, test, assumption, check } in self.tables.scans.clone() {
            let read = self.read_of(&fields, visit)?;
            if check.is_some_and(|block| !past.checks.contains(&block)) || !self.may_happen_in(&read, past)? {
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
    fn written_rows(&mut self, past: &Past) -> Built<Vec<(Group, (Poly, Poly))>> {
        let mut groups = IndexMap::new();
        for write in &past.writes {
            let Target::Rows { column, visit, bytes } = &write.target else { continue };
            let fields = vec![Field { column: *column, row: Poly::default(), reading: Reading::Pointer }];
            // The row matters only once it is written, but if data decides on that, it is tested when it is loaded.
            let is_same_row = |other: &&Write| matches!(&other.target, Target::Rows { column: table, visit: it, .. } if table == column && it.row == visit.row);
            let events: Vec<Event> =
                past.writes.iter().filter(is_same_row).map(|it| self.event_of(it.source)).collect();
            let read = match self.moment_among(self.event_of(write.source).at, &events)? {
                Some(moment) => Read { row: visit.row.clone(), moment, is_sure: true },
                None => self.read_of(&fields, visit.clone())?,
            };
            let assumption = self.assumption(AssumptionKind::NoAlias);
            let blank = || (Group { fields, test: Condition::TRUE, assumption, reads: Vec::new() }, bytes.clone());
            let (group, all) = groups.entry(*column).or_insert_with(blank);
            group.reads.push(read);
            *all = self.span(all, bytes);
        }
        Ok(groups.into_values().collect())
    }

    /// A read that lies on several sides of a branch is tested once, at the last. Fails if that is too late for another.
    fn keep_order(&self, groups: &[Group]) -> Built<()> {
        let moments = || groups.iter().flat_map(|group| &group.reads).map(|read| &read.moment);
        for late in moments().filter(|moment| moment.events.len() > 1) {
            let time = |moment: &Moment| (self.nesting(moment.done().at), moment.done().position);
            let mut earlier = moments().filter(|other| time(other) < time(late)).flat_map(|other| &other.events);
            if earlier.any(|&to| late.events.iter().any(|&from| self.may_lead(from, to))) {
                return not_affine();
            }
        }
        Ok(())
    }

    fn may_happen_in(&mut self, read: &Read, past: &Past) -> Built<bool> {
        let Some(moments) = &past.moments else { return Ok(true) };
        for &event in &read.moment.events {
            if self.may_precede(event, moments)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The instances of a read in `past`. Not affine if that depends on the side of a branch.
    fn instances(&mut self, Read { moment, .. }: &Read, past: &Past) -> Built<Set> {
        let Some(moments) = &past.moments else { return self.domain(moment.start) };
        let instances = self.before(moment.done(), moment.start, moments)?;
        for &event in moment.events.iter().filter(|&&event| event != moment.done()) {
            if !self.before(event, moment.start, moments)?.is_equal(&instances)? {
                return not_affine();
            }
        }
        Ok(instances)
    }

    /// For each group, the time at which the original is first sure to read each of its rows in `past`.
    fn first_reads(&mut self, groups: &[Group], past: &Past) -> Built<Vec<Map>> {
        let mut all_reads = Vec::new();
        for group in groups {
            let mut reads = group.reads.clone();
            // A read that depends on data is tested at an earlier one that does not.
            if reads.iter().any(|read| !read.is_sure) {
                let (first, loads) = (&group.fields[0], &self.tables.columns[group.fields[0].column].loads);
                let visits = loads.iter().map(|load| Visit { row: &load.visit.row - &first.row, at: load.visit.at });
                for visit in visits.collect::<Vec<_>>() {
                    let is_loaded = |field| self.loads_of(field, &visit).any(|load| load.visit.at == visit.at);
                    if group.fields.iter().all(is_loaded) {
                        reads.extend(Some(self.read_of(&group.fields, visit)?).filter(|read| read.is_sure));
                    }
                }
            }
            all_reads.push(reads);
        }
        let mut times =
            self.times(&all_reads.iter().flatten().map(|read| read.moment.done()).collect::<Vec<_>>()).into_iter();
        let mut firsts = Vec::new();
        for (number, (group, reads)) in groups.iter().zip(&all_reads).enumerate() {
            let mut sides = [Vec::new(), Vec::new()];
            for (read, mut time) in reads.iter().zip(&mut times) {
                time.push(Aff::constant(number));
                let (domain, instances) = (self.domain(read.moment.start)?, self.instances(read, past)?);
                let rows = self.rows_by_instance(&read.visit(), &domain)?;
                let times = Map::from_affs(&instances, Tuple::anonymous(time.len()), &time)?;
                sides[usize::from(read.is_sure)].push(rows.reverse().apply_range(&times)?);
                if read.is_sure && past.moments.is_none() {
                    let rows = rows.range()?;
                    self.tables.sure_rows.extend(group.fields.iter().map(|field| (field.clone(), rows.clone())));
                }
            }
            firsts.push(self.earliest_sure(sides)?);
        }
        Ok(firsts)
    }

    /// The earliest time of each row, if that is always among the sure ones.
    fn earliest_sure(&mut self, [unsure, sure]: [Vec<Map>; 2]) -> Built<Map> {
        let Some((first, others)) = sure.split_first() else { return not_affine() };
        let all = others.iter().try_fold(first.clone(), |all, times| all.union(times))?;
        let context = self.context_around(&all.wrap())?;
        let earliest = all.intersect_params(&context)?.coalesce()?.lexmin()?.coalesce()?;
        for times in unsure {
            let later = earliest.apply_range(&Map::lex_le(earliest.range_tuple().clone())?)?;
            let times = times.intersect_params(&context)?.intersect_params(&self.context_around(&times.wrap())?)?;
            if !times.is_subset(&later)? {
                return not_affine();
            }
        }
        Ok(earliest)
    }

    /// The loops that run each probe in each of its rows, at the time that its map gives.
    fn course(&mut self, times: &[Map]) -> Built<Course> {
        let (mut domain, mut members) = (UnionSet::new(), vec![UnionPwAff::new(); times[0].range_tuple().len()]);
        for times in times {
            domain.insert(times.domain()?)?;
            let pieces = times.lexmin_pieces()?;
            for (dim, member) in members.iter_mut().enumerate() {
                let pieces = pieces.iter().map(|(rows, time)| (rows.clone(), time[dim].clone())).collect();
                member.insert(PwAff::from_pieces(times.domain_tuple().clone(), pieces)?);
            }
        }
        // Most tables are read in the first iteration of some loop. No loop may run on for the sake of those.
        let members =
            members.into_iter().map(|value| Member { style: LoopStyle::Separate, ..Member::new(value) }).collect();
        let schedule = Schedule { domain, root: Node::Band(Band { members, permutable: false }, Box::default()) };
        let names: Vec<Name> = times.iter().flat_map(|times| times.param_names().to_vec()).collect();
        let context = self.context(&names, &(1 << 20).into())?;
        let params = names.into_iter().filter_map(|name| Some((name.clone(), Invariants::named(&name)?))).collect();
        Ok(course_of(&ast::build(&schedule, &context)?, &params)?)
    }
}

/// The course of a loop AST whose statements are named by the numbers of their probes.
fn course_of(node: &ast::Node, params: &IndexMap<Name, InvariantId>) -> conure_polyhedra::Result<Course> {
    let (child, formula) = (|node| course_of(node, params), |expr| Formula::from_expr(expr, params));
    Ok(match node {
        ast::Node::Block(nodes) => Course::Each(nodes.iter().map(child).collect::<Result<_, _>>()?),
        ast::Node::Mark { body, .. } => child(body)?,
        ast::Node::If { condition, then, otherwise } => {
            let otherwise = otherwise.as_deref().map_or(Ok(Course::Each(Vec::new())), child)?;
            Course::If(formula(condition)?, child(then)?.into(), otherwise.into())
        }
        ast::Node::For(header) => Course::For {
            depth: header.depth,
            range: [formula(&header.lower)?, formula(&header.upper)?],
            step: header.step.to_i64().ok_or(Error::Unbounded)?,
            body: child(&header.body)?.into(),
        },
        ast::Node::Call { statement, arguments } => {
            let probe = statement.name().and_then(|name| name.parse().ok());
            Course::Read { probe: probe.expect("each statement is a probe"), row: formula(&arguments[0])? }
        }
    })
}
