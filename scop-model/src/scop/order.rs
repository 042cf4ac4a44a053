//! The order of a SCoP's instances, as times and as a schedule tree.

use super::{Scop, Statement};
use conure_polyhedra::schedule::{Band, Branch, LoopStyle, Member, Node, Schedule};
use conure_polyhedra::{Aff, PwAff, Result, Set, UnionSet};

impl Scop {
    /// The time of a statement's instances, which run in lexicographic order of it. Textual
    /// positions alternate with counters.
    pub fn time(&self, statement: usize) -> Vec<Aff> {
        let timed = &self.statements[statement];
        let mut time = Vec::with_capacity(2 * timed.dims() + 2);
        for (depth, id) in timed.loops.iter().enumerate() {
            let before = self.statements[..statement].iter().rev();
            let inside = before.take_while(|other| other.loops.get(depth) == Some(id)).count();
            time.extend([Aff::constant(statement - inside), Aff::dim(depth)]);
        }
        time.push(Aff::constant(statement));
        time.extend((timed.loops.len()..timed.dims()).map(Aff::dim));
        time
    }

    /// The domains and their order, as a schedule tree with a band per loop.
    pub fn schedule_tree(&self) -> Result<Schedule> {
        schedule_of(&self.statements, &|_, _| None)
    }
}

/// The tree of `statements`. `mark` may name a mark for the band at a depth around a statement.
pub(crate) fn schedule_of(
    statements: &[Statement],
    mark: &dyn Fn(&Statement, usize) -> Option<String>,
) -> Result<Schedule> {
    let domain = union_of(statements.iter().map(|statement| statement.domain.clone()))?;
    Ok(Schedule { domain, root: subtree(statements, 0, mark)? })
}

fn union_of(sets: impl Iterator<Item = Set>) -> Result<UnionSet> {
    let mut union = UnionSet::new();
    for set in sets {
        union.insert(set)?;
    }
    Ok(union)
}

fn subtree(statements: &[Statement], depth: usize, mark: &dyn Fn(&Statement, usize) -> Option<String>) -> Result<Node> {
    let same_loop = |a: &Statement, b: &Statement| a.common_depth(b) > depth;
    let groups: Vec<&[Statement]> = statements.chunk_by(same_loop).collect();
    if groups.len() > 1 {
        let branch = |group: &[Statement]| {
            let filter = union_of(group.iter().map(|statement| Set::universe(statement.tuple().clone())))?;
            Ok(Branch { filter, node: subtree(group, depth, mark)? })
        };
        return Ok(Node::Sequence(groups.into_iter().map(branch).collect::<Result<_>>()?));
    }
    let Some(first) = statements.first().filter(|first| first.dims() > depth) else {
        return Ok(Node::Leaf);
    };
    let counter = |statement: &Statement| PwAff::new(statement.tuple().clone(), Aff::dim(depth));
    let mut member = Member::new(statements.iter().map(counter).collect());
    member.style = LoopStyle::Atomic;
    let band = Band { members: vec![member], permutable: false };
    let node = Node::Band(band, Box::new(subtree(statements, depth + 1, mark)?));
    Ok(match mark(first, depth) {
        Some(name) => Node::Mark(name.into(), Box::new(node)),
        None => node,
    })
}
