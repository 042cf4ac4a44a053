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
        ("flow", [Map(sinks), Map(must), Map(may), Map(times), Map(kills)]) => {
            let [sinks, must, may, kills] = [sinks, must, may, kills].map(UnionMap::clone);
            Map(flow::Accesses { sinks, must, may, kills }.compute(times)?.may)
        }
        ("feautrier", [Set(domain), Map(validity)]) => {
            let mut options = Options::default();
            options.algorithm = scheduler::Algorithm::Feautrier;
            let (domain, pairs) = (domain.clone(), || validity.clone());
            let problem = Problem { domain, validity: pairs(), proximity: pairs(), coincidence: pairs() };
            Value::Schedule(scheduler::compute(&problem, &options)?)
        }
        ("tree", [Map(times)]) => Value::Schedule(Schedule::from_map(times)?),
        ("permute", [Value::Schedule(tree), order @ ..]) if let Some(order) = numbers(order)? => {
            on_outer_bands(tree, |tree, path| tree.permute(path, &order))?
        }
        ("scale", [Value::Schedule(tree), factors @ ..]) if let Some(factors) = numbers(factors)? => {
            on_outer_bands(tree, |tree, path| tree.scale(path, &factors))?
        }
        ("split", [Value::Schedule(tree), Number(count)]) => {
            on_outer_bands(tree, |tree, path| tree.split(path, small(count)?))?
        }
        ("sink", [Value::Schedule(tree)]) => on_outer_bands(tree, Schedule::sink)?,
        ("distribute", [Value::Schedule(tree)]) => on_outer_bands(tree, Schedule::distribute)?,
        ("fuse", [Value::Schedule(tree)]) => {
            let mut tree = tree.clone();
            tree.fuse(&[])?;
            Value::Schedule(tree)
        }
        ("to_c", [Value::Schedule(tree), Set(context), texts @ ..]) if let Some(context) = parameters(context) => {
            return to_c(tree, context, texts);
        }
        ("to_c", [Value::Schedule(tree), texts @ ..]) => return to_c(tree, &anything, texts),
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
        ("tile", [Value::Schedule(tree), sizes @ ..]) if let Some(sizes) = numbers(sizes)? => {
            on_outer_bands(tree, |tree, path| tile(tree, path, &sizes))?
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

/// The operands, if they are one or more numbers.
fn numbers<T: TryFrom<i64>>(operands: &[Value]) -> Result<Option<Vec<T>>> {
    let number = |operand: &Value| if let Number(number) = operand { Some(small(number)) } else { None };
    let all: Option<Result<Vec<T>>> = operands.iter().map(number).collect();
    Ok(all.transpose()?.filter(|all| !all.is_empty()))
}

fn on_outer_bands(tree: &Schedule, edit: impl Fn(&mut Schedule, &[usize]) -> Result<()>) -> Result<Value> {
    let mut edited = tree.clone();
    tree.outermost_bands().iter().try_for_each(|path| edit(&mut edited, path))?;
    Ok(Value::Schedule(edited))
}

/// Tiles a band if it may be tiled. The last size serves for all further members.
fn tile(tree: &mut Schedule, path: &[usize], sizes: &[u32]) -> Result<()> {
    if let Node::Band(band, _) = tree.node(path)?
        && (band.permutable || band.members.len() == 1)
    {
        let sizes: Vec<u32> = (0..band.members.len()).map(|member| sizes[member.min(sizes.len() - 1)]).collect();
        tree.tile(path, &sizes)?;
    }
    Ok(())
}

/// The loops with OpenMP's pragmas, if `texts` are names of statements that are each followed by their C.
fn to_c(tree: &Schedule, context: &polyhedra::Set, texts: &[Value]) -> Result<Option<Value>> {
    let mut printer = ast::Printer::new().openmp();
    for pair in texts.chunks(2) {
        let [Text(name), Text(code)] = pair else { return Ok(None) };
        printer = printer.statement(&**name, code);
    }
    Ok(Some(Text(printer.print(&ast::build(tree, context)?)?)))
}
