//! Dataflow, schedules and loops.

use conure_polyhedra::schedule::{Node, Schedule};
use conure_polyhedra::scheduler::{self, Options, Problem};
use conure_polyhedra::{self as polyhedra, Result, Tuple, UnionMap, UnionSet, ast, flow};

use super::Value::{self, List, Map, Number, Set, Text};
use super::{parameters, small};

pub fn on_schedules(name: &str, operands: &[Value]) -> Result<Option<Value>> {
    let anything = polyhedra::Set::universe(Tuple::params());
    let context = match operands {
        [_] => Some(&anything),
        [_, Set(context)] => parameters(context),
        _ => None,
    };
    Ok(Some(match (name, operands) {
        ("flow", [Map(sinks), Map(must), Map(may), Map(times)]) => Map(flow::compute(sinks, must, may, times)?.may),
        ("last", [Map(must), Map(sinks), Map(times)]) => {
            let found = flow::compute(sinks, must, &UnionMap::new(), times)?;
            List(vec![Map(found.may), Map(found.no_source)])
        }
        ("schedule", [Set(domain), Map(validity)]) => schedule(domain, [validity; 3])?,
        ("schedule", [Set(domain), Map(validity), Map(proximity)]) => {
            schedule(domain, [validity, proximity, validity])?
        }
        ("schedule", [Set(domain), Map(validity), Map(proximity), Map(coincidence)]) => {
            schedule(domain, [validity, proximity, coincidence])?
        }
        ("dom", [Value::Schedule(tree)]) => Set(tree.domain.clone()),
        ("map", [Value::Schedule(tree)]) => Map(tree.to_map()?),
        ("tile", [Value::Schedule(tree), sizes @ ..]) => {
            let sizes: Option<Result<Vec<u32>>> =
                sizes.iter().map(|size| if let Number(size) = size { Some(small(size)) } else { None }).collect();
            let Some(sizes) = sizes.transpose()?.filter(|sizes| !sizes.is_empty()) else { return Ok(None) };
            Value::Schedule(tile(tree.clone(), &sizes)?)
        }
        ("codegen", [Value::Schedule(tree), ..]) if let Some(context) = context => {
            Text(ast::build(tree, context)?.to_string())
        }
        ("codegen", [Map(times), ..]) if let Some(context) = context => {
            Text(ast::from_map(times, context)?.to_string())
        }
        _ => return Ok(None),
    }))
}

fn schedule(domain: &UnionSet, relations: [&UnionMap; 3]) -> Result<Value> {
    let [validity, proximity, coincidence] = relations.map(UnionMap::clone);
    scheduler::compute(&Problem { domain: domain.clone(), validity, proximity, coincidence }, &Options::default())
        .map(Value::Schedule)
}

/// Tiles each outermost band that may be tiled. The last size serves for all further members.
fn tile(mut tree: Schedule, sizes: &[u32]) -> Result<Schedule> {
    for path in tree.outermost_bands() {
        if let Node::Band(band, _) = tree.node(&path)?
            && (band.permutable || band.members.len() == 1)
        {
            let sizes: Vec<u32> = (0..band.members.len()).map(|member| sizes[member.min(sizes.len() - 1)]).collect();
            tree.tile(&path, &sizes)?;
        }
    }
    Ok(tree)
}
