//! The statements of a problem, and groups of them with the edges that are still to be ordered.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::cone::{Vector, flatten, unit_vectors};
use super::dependence::{Edge, Polyhedron, Precision, Roles};
use super::{Options, Problem};
use crate::{Aff, Constraint, Map, Name, Result, Set, Tuple};

pub(super) struct Statement<'a> {
    pub domain: &'a Set,
    /// The domain's constraints, if it is one conjunction.
    conjunction: Option<Vec<Constraint>>,
    /// Its functions in the bands so far.
    pub rows: Vec<Aff>,
    /// A basis of the directions along which instances are still tied.
    pub free: Vec<Vector>,
    /// For each dimension, how many accesses it moves by one element.
    pub stride_one: Vector,
}

impl<'a> Statement<'a> {
    fn new(domain: &'a Set) -> Result<Self> {
        let conjunction = if domain.disjunct_count() == 1 { domain.constraints()?.pop() } else { None };
        let hull = match &conjunction {
            Some(constraints) => constraints.iter().filter(|constraint| constraint.is_equality).cloned().collect(),
            None => domain.affine_hull()?.constraints()?.concat(),
        };
        let (free, stride_one) = (unit_vectors(domain.dims()), Vector::from_elem(0, domain.dims()));
        let mut statement = Statement { domain, conjunction, rows: Vec::new(), free, stride_one };
        hull.iter()
            .filter(|constraint| constraint.is_equality)
            .try_for_each(|equality| statement.exclude(&equality.aff))?;
        Ok(statement)
    }

    /// Notes that tied instances agree on `aff`.
    pub fn exclude(&mut self, aff: &Aff) -> Result<()> {
        let normal: Option<Vector> = (0..self.domain.dims()).map(|dim| aff.coefficient(dim).to_i64()).collect();
        if let Some(normal) = normal.filter(|_| !aff.has_floors()) {
            flatten(&mut self.free, &normal)?;
        }
        Ok(())
    }

    fn count_stride_one(&mut self, access: &Map) -> Result<()> {
        let dims = self.domain.dims();
        let Some(last) = access.range_tuple().len().checked_sub(1) else { return Ok(()) };
        for constraints in access.constraints()? {
            for (dim, count) in self.stride_one.iter_mut().enumerate() {
                let mut subscripts = constraints.iter().filter(|c| c.is_equality && c.aff.involves_dim(dim));
                if let (Some(only), None) = (subscripts.next(), subscripts.next()) {
                    *count +=
                        i64::from(only.aff.coefficient(dim).abs() == 1 && only.aff.coefficient(dims + last).abs() == 1);
                }
            }
        }
        Ok(())
    }
}

/// Statements that have shared all bands so far.
#[derive(Clone)]
pub(super) struct Group {
    /// In increasing order.
    pub members: Vec<usize>,
    pub edges: Vec<Edge>,
    pub precision: Precision,
}

impl Group {
    /// The positions in `members` of an edge's source and sink.
    pub fn ends(&self, edge: &Edge) -> (usize, usize) {
        (self.position(edge.source), self.position(edge.sink))
    }

    pub fn position(&self, statement: usize) -> usize {
        self.members.partition_point(|&member| member < statement)
    }
}

pub(super) struct Graph<'a> {
    pub options: &'a Options,
    pub statements: Vec<Statement<'a>>,
    /// Sorted.
    pub params: Vec<Name>,
    /// For each source, the maps to each sink: validity, proximity and coincidence.
    maps: Vec<IndexMap<usize, [Option<&'a Map>; 3]>>,
}

impl<'a> Graph<'a> {
    pub fn new(problem: &'a Problem, options: &'a Options) -> Result<Self> {
        let mut statements = problem.domain.iter().map(Statement::new).collect::<Result<Vec<_>>>()?;
        let index: HashMap<&Tuple, usize> = problem.domain.iter().map(Set::tuple).zip(0..).collect();
        let mut maps = vec![IndexMap::<_, [_; 3]>::new(); statements.len()];
        for (role, relation) in [&problem.validity, &problem.proximity, &problem.coincidence].into_iter().enumerate() {
            for map in relation.iter() {
                if let (Some(&source), Some(&sink)) = (index.get(map.domain_tuple()), index.get(map.range_tuple())) {
                    maps[source].entry(sink).or_default()[role] = Some(map);
                }
            }
        }
        for access in options.stride_one.iter() {
            if let Some(&statement) = index.get(access.domain_tuple()) {
                statements[statement].count_stride_one(access)?;
            }
        }
        let names =
            problem.domain.iter().flat_map(Set::param_names).chain(problem.validity.iter().flat_map(Map::param_names));
        let mut params: Vec<&Name> = names.collect();
        params.sort_unstable();
        params.dedup();
        Ok(Graph { options, statements, params: params.into_iter().cloned().collect(), maps })
    }

    /// The parameters that rows may have.
    pub fn row_params(&self, precision: Precision) -> &[Name] {
        if precision == Precision::Exact { &self.params } else { &[] }
    }

    /// The group of `members`, with the pairs between them that their rows leave tied.
    pub fn group(&self, members: Vec<usize>, precision: Precision) -> Result<Group> {
        let mut edges = Vec::new();
        for &source in &members {
            for (&sink, maps) in self.maps[source].iter().filter(|(sink, _)| members.binary_search(sink).is_ok()) {
                let (from, to) = (&self.statements[source], &self.statements[sink]);
                for (constraints, roles) in conjunctions(from, to, maps, precision)? {
                    let mut pairs = Polyhedron::new(self.row_params(precision), from.domain.dims() + to.domain.dims());
                    constraints
                        .iter()
                        .chain(from.conjunction.iter().flatten())
                        .for_each(|constraint| pairs.add(constraint, 0));
                    to.conjunction.iter().flatten().for_each(|constraint| pairs.add(constraint, from.domain.dims()));
                    edges.extend(Edge::new(source, sink, roles, pairs.generators(precision, source == sink)?));
                }
            }
        }
        Ok(Group { members, edges, precision })
    }
}

/// The distinct conjunctions of the three maps between two statements, without the pairs that are ordered.
fn conjunctions(
    from: &Statement,
    to: &Statement,
    maps: &[Option<&Map>; 3],
    precision: Precision,
) -> Result<Vec<(Vec<Constraint>, Roles)>> {
    let is_plain = precision == Precision::Symbolic
        && from.rows.is_empty()
        && from.conjunction.is_some()
        && to.conjunction.is_some();
    let mut found: Vec<(Vec<Constraint>, Roles)> = Vec::new();
    for (role, map) in maps.iter().enumerate() {
        let Some(map) = map else { continue };
        for constraints in if is_plain { map.constraints()? } else { tied_pairs(from, to, map)? } {
            let at = found.iter().position(|(known, _)| *known == constraints).unwrap_or_else(|| {
                found.push((constraints, Roles::default()));
                found.len() - 1
            });
            let Roles { validity, proximity, coincidence } = &mut found[at].1;
            *[validity, proximity, coincidence][role] = true;
        }
    }
    Ok(found)
}

fn tied_pairs(from: &Statement, to: &Statement, map: &Map) -> Result<Vec<Vec<Constraint>>> {
    let ties = from.rows.iter().zip(&to.rows).map(|(source, sink)| source.equals(sink.shift_dims(from.domain.dims())));
    let mut found = Vec::new();
    for part in map.intersect_domain(from.domain)?.intersect_range(to.domain)?.constrain(ties)?.disjuncts() {
        // The hull cuts off rational points that would forbid rows which are valid on the integer ones.
        let hull = part.affine_hull()?;
        if !hull.is_plainly_empty() {
            found.extend(part.intersect(&hull)?.constraints()?);
        }
    }
    Ok(found)
}
