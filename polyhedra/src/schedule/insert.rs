//! Making trees, and adding and removing their nodes.

use std::mem::take;

use super::edit::{ANCHORED, require};
use super::{Band, Branch, Member, Node, Schedule};
use crate::{Aff, Error, Map, Name, PwAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

/// Each edit leaves the tree as it was if it returns an error.
impl Schedule {
    /// The tree that orders nothing.
    pub fn from_domain(domain: UnionSet) -> Schedule {
        Schedule { domain, root: Node::Leaf }
    }

    /// The tree of one band that runs each instance at the time that `times` gives it, or the least of several.
    /// Shorter times are padded with zeros.
    ///
    /// ```
    /// use conure_polyhedra::{ast, schedule::Schedule};
    /// let mut tree = Schedule::from_map(&"{ S[i] -> [i] : 0 <= i < 4; T[i] -> [i] : 0 <= i < 4 }".parse()?)?;
    /// tree.insert_sequence(&[0], &["{ T[i] }".parse()?, "{ S[i] }".parse()?])?;
    /// tree.sink(&[])?;
    /// assert_eq!(ast::build(&tree, &"{ : }".parse()?)?.to_string(), "\
    /// for (long c0 = 0; c0 <= 3; c0 += 1)
    ///   T(c0);
    /// for (long c0 = 0; c0 <= 3; c0 += 1)
    ///   S(c0);
    /// ");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn from_map(times: &UnionMap) -> Result<Schedule> {
        let mut schedule = Schedule::from_domain(times.domain()?);
        let depth = times.iter().map(|map| map.range_tuple().len()).max().unwrap_or(0);
        let padded = |map: &Map| {
            let known = map.range_tuple().len();
            let zeros = (known..depth).map(|dim| Aff::dim(map.domain_tuple().len() + dim).equals(0));
            map.insert_range_dims(known, depth - known)?.constrain(zeros)
        };
        let mut values = vec![UnionPwAff::new(); depth];
        for map in times.iter().map(padded).collect::<Result<UnionMap>>()? {
            let function = map.lexmin_function()?;
            for (dim, value) in values.iter_mut().enumerate() {
                value.insert(function.at(dim)?);
            }
        }
        if depth > 0 {
            schedule.insert_band(&[], values)?;
        }
        Ok(schedule)
    }

    /// Puts a band with these members above the node at `path`. It claims nothing.
    #[doc(alias = "insert_partial_schedule")]
    pub fn insert_band(&mut self, path: &[usize], values: impl IntoIterator<Item = UnionPwAff>) -> Result<()> {
        require(!self.node(path)?.is_anchored(), ANCHORED)?;
        let band = Band { members: values.into_iter().map(Member::new).collect(), permutable: false };
        self.wrap(path, |child| Node::Band(band, child))
    }

    /// Puts a [`Node::Filter`] above the node at `path`.
    pub fn insert_filter(&mut self, path: &[usize], filter: UnionSet) -> Result<()> {
        self.wrap(path, |child| Node::Filter(filter, child))
    }

    /// Puts a [`Node::Context`] above the node at `path`.
    pub fn insert_context(&mut self, path: &[usize], context: Set) -> Result<()> {
        self.expect_prefix(path, &context)?;
        self.wrap(path, |child| Node::Context(context, child))
    }

    /// Puts a [`Node::Guard`] above the node at `path`.
    pub fn insert_guard(&mut self, path: &[usize], guard: Set) -> Result<()> {
        self.expect_prefix(path, &guard)?;
        self.wrap(path, |child| Node::Guard(guard, child))
    }

    /// The number of band members above the node at `path`.
    #[doc(alias = "get_schedule_depth")]
    pub fn depth(&self, path: &[usize]) -> Result<usize> {
        self.node(path)?;
        let members =
            |steps| Ok(if let Node::Band(band, _) = self.node(&path[..steps])? { band.members.len() } else { 0 });
        (0..path.len()).map(members).sum()
    }

    fn expect_prefix(&self, path: &[usize], set: &Set) -> Result<()> {
        let depth = self.depth(path)?;
        if [0, depth].contains(&set.dims()) {
            Ok(())
        } else {
            Err(Error::mismatch(Tuple::anonymous(depth), set.tuple()))
        }
    }

    /// Puts a sequence at `path`, with a copy of the node that is there for each filter.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless each instance that reaches the node is in exactly one filter.
    pub fn insert_sequence(&mut self, path: &[usize], filters: &[UnionSet]) -> Result<()> {
        *self.node_mut(path)? = Node::Sequence(self.branches(path, filters)?);
        Ok(())
    }

    /// As [`insert_sequence`](Self::insert_sequence), for branches that may run in any order.
    pub fn insert_set(&mut self, path: &[usize], filters: &[UnionSet]) -> Result<()> {
        *self.node_mut(path)? = Node::Set(self.branches(path, filters)?);
        Ok(())
    }

    fn branches(&self, path: &[usize], filters: &[UnionSet]) -> Result<Vec<Branch>> {
        let (node, instances) = (self.node(path)?, self.prefix(path)?.domain()?);
        let mut taken = UnionSet::new();
        for filter in filters {
            let part = instances.intersect(filter)?;
            require(part.is_disjoint(&taken)?, "an instance is in two filters")?;
            taken = taken.union(&part)?;
        }
        require(instances.is_subset(&taken)?, "an instance is in no filter")?;
        Ok(filters.iter().map(|filter| Branch { filter: filter.clone(), node: node.clone() }).collect())
    }

    /// Puts the only child of the node at `path` in its place.
    pub fn delete(&mut self, path: &[usize]) -> Result<()> {
        let node = self.node_mut(path)?;
        require(node.children().count() == 1, "only a node with one child can be deleted")?;
        require(!matches!(node, Node::Band(_, child) if child.is_anchored()), ANCHORED)?;
        require(!matches!(node, Node::Expansion(..)), "the nodes below an expansion cannot do without it")?;
        *node = node.child_mut(0).map(take).unwrap_or_default();
        Ok(())
    }

    /// Makes the instances that reach the node at `path` with one prefix a single instance `name[prefix]` for the nodes
    /// above, and puts the [`Node::Expansion`] that takes them apart again at `path`.
    ///
    /// ```
    /// use conure_polyhedra::schedule::Schedule;
    /// let mut tree = Schedule::from_map(&"{ S[i] -> [i] : 0 <= i < 64 }".parse()?)?;
    /// tree.tile(&[], &[8])?;
    /// tree.group(&[0], "Tile")?;
    /// assert_eq!(tree.domain, "{ Tile[0:7] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn group(&mut self, path: &[usize], name: impl Into<Name>) -> Result<()> {
        let group = Tuple::named(name, self.depth(path)?);
        require(self.domain.get(&group).is_none(), "the group's name is that of a statement")?;
        for steps in 0..path.len() {
            let is_reshaped = matches!(self.node(&path[..steps])?, Node::Extension(..) | Node::Expansion(..));
            require(!is_reshaped, "instances cannot be grouped below an extension or an expansion")?;
        }
        let named = |map: &Map| map.with_tuples(map.domain_tuple().clone(), group.clone());
        let contraction: UnionMap = self.prefix(path)?.iter().map(named).collect::<Result<_>>()?;
        let domain = self.domain.subtract(&contraction.domain()?)?.union(&contraction.range()?.coalesce()?)?;
        let mut root = self.root.clone();
        let (mut node, mut depth) = (&mut root, 0);
        for &position in path {
            match node {
                Node::Band(band, _) => {
                    for member in &mut band.members {
                        member.value.insert(PwAff::new(group.clone(), Aff::dim(depth)));
                        depth += 1;
                    }
                }
                Node::Filter(filter, _) => filter.insert(Set::universe(group.clone()))?,
                Node::Sequence(branches) | Node::Set(branches) => {
                    branches[position].filter.insert(Set::universe(group.clone()))?
                }
                _ => {}
            }
            node = node.child_mut(position).expect("the path has been followed before");
        }
        *node = Node::Expansion(contraction.to_function()?, contraction.reverse(), Box::new(take(node)));
        *self = Schedule { domain, root };
        Ok(())
    }
}
