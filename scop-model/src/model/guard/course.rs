//! The loops of a walk.

use crate::guard::{Course, Formula, InvariantId};
use crate::model::algebra::limits;
use crate::model::facts::{Facts, Invariants};
use crate::model::failure::Built;
use conure_polyhedra::schedule::{Band, LoopStyle, Member, Node, Schedule};
use conure_polyhedra::{Error, Map, Name, PwAff, UnionPwAff, UnionSet, ast};
use indexmap::IndexMap;

/// The loops that run each probe in each of its rows, at the time that its map gives.
pub(super) fn course(facts: &mut Facts, times: &[Map]) -> Built<Course> {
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
    let context = facts.context(&names, &limits::MAX_USEFUL_BOUND.into())?;
    let params = names.into_iter().map(|name| (name.clone(), Invariants::named(&name))).collect();
    Ok(course_of(&ast::build(&schedule, &context)?, &params)?)
}

/// The course of a loop AST whose statements are named by the numbers of their probes.
fn course_of(node: &ast::Node, params: &IndexMap<Name, InvariantId>) -> conure_polyhedra::Result<Course> {
    let (child, of_expr) = (|node| course_of(node, params), |expr| Formula::from_expr(expr, params));
    Ok(match node {
        ast::Node::Block(nodes) => Course::Each(nodes.iter().map(child).collect::<Result<_, _>>()?),
        ast::Node::Mark { body, .. } => child(body)?,
        ast::Node::If { condition, then, otherwise } => {
            let otherwise = otherwise.as_deref().map_or(Ok(Course::Each(Vec::new())), child)?;
            Course::If(of_expr(condition)?, child(then)?.into(), otherwise.into())
        }
        ast::Node::For(header) => Course::For {
            depth: header.depth,
            range: [of_expr(&header.lower)?, of_expr(&header.upper)?],
            step: header.step.to_i64().ok_or(Error::Unbounded)?,
            body: child(&header.body)?.into(),
        },
        ast::Node::Call { statement, arguments } => {
            let probe = statement.name().and_then(|name| name.parse().ok());
            Course::Read { probe: probe.expect("each statement is a probe"), row: of_expr(&arguments[0])? }
        }
    })
}
