//! Transformations of a tree. They do not know the dependences, so legality is the caller's concern.

use std::mem::take;

use super::{Band, Branch, Member, Node, Schedule};
use crate::{Aff, Error, Name, PwAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

pub(super) fn require(holds: bool, complaint: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(complaint.to_owned())) }
}

pub(super) const ANCHORED: &str = "a node below refers to the bands above it, which this would change";

fn no_node(path: &[usize]) -> Error {
    Error::Invalid(format!("there is no node at {path:?}"))
}

/// The child of a node that stands for a sequence of `branches`.
fn sequence(branches: Vec<Branch>, is_ordered: bool) -> Node {
    if is_ordered { Node::Sequence(branches) } else { Node::Set(branches) }
}

/// Each edit leaves the tree as it was if it returns an error.
impl Schedule {
    /// The node at `path`.
    pub fn node(&self, path: &[usize]) -> Result<&Node> {
        path.iter().try_fold(&self.root, |node, &position| node.child(position)).ok_or_else(|| no_node(path))
    }

    /// The node at `path`, for editing.
    pub fn node_mut(&mut self, path: &[usize]) -> Result<&mut Node> {
        path.iter().try_fold(&mut self.root, |node, &position| node.child_mut(position)).ok_or_else(|| no_node(path))
    }

    pub(super) fn band_mut(&mut self, path: &[usize]) -> Result<(&mut Band, &mut Node)> {
        match self.node_mut(path)? {
            Node::Band(band, child) => Ok((band, child)),
            _ => Err(Error::Invalid(format!("the node at {path:?} is not a band"))),
        }
    }

    pub(super) fn wrap(&mut self, path: &[usize], parent: impl FnOnce(Box<Node>) -> Node) -> Result<()> {
        let node = self.node_mut(path)?;
        *node = parent(Box::new(take(node)));
        Ok(())
    }

    /// The paths of the bands that have no band above them.
    pub fn outermost_bands(&self) -> Vec<Vec<usize>> {
        let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), &self.root)]);
        while let Some((path, node)) = pending.pop() {
            match node {
                Node::Band(..) => found.push(path),
                _ => {
                    pending.extend(node.children().enumerate().map(|(at, child)| ([&path[..], &[at]].concat(), child)))
                }
            }
        }
        found.reverse();
        found
    }

    /// Puts a band of tiles above the band at `path`: `floor(member / size)` for each member.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the band is permutable or has one member, and each member has a positive size.
    #[doc(alias = "band_tile")]
    pub fn tile(&mut self, path: &[usize], sizes: &[u32]) -> Result<()> {
        let (points, _) = self.band_mut(path)?;
        require(sizes.len() == points.members.len(), "tiling needs one size for each member")?;
        require(points.permutable || sizes.len() <= 1, "a band that is not permutable cannot be tiled")?;
        require(!sizes.contains(&0), "a tile size is zero")?;
        let tile = |(member, &size): (&Member, &u32)| {
            let value = member.value.iter().map(|value| value.map(|aff| aff.floor_div(i64::from(size)))).collect();
            Member { coincident: member.coincident, ..Member::new(value) }
        };
        let tiles =
            Band { members: points.members.iter().zip(sizes).map(tile).collect(), permutable: points.permutable };
        self.wrap(path, |points| Node::Band(tiles, points))
    }

    /// As [`tile`](Self::tile), with a [`Node::Isolate`] of the full tiles between the two bands.
    pub fn tile_and_isolate(&mut self, path: &[usize], sizes: &[u32]) -> Result<()> {
        require(sizes.len() == self.band_mut(path)?.0.members.len(), "tiling needs one size for each member")?;
        let below = [path, &[0]].concat();
        let points = self.prefixes(&below)?;
        let (dims, outer) = (points.dims(), points.dims() - sizes.len());
        // The dimensions are the prefix of a tile, then a point in it.
        let point: Vec<Aff> = (0..outer).chain(dims..dims + sizes.len()).map(Aff::dim).collect();
        let is_in_tile = (outer..).zip(sizes).flat_map(|(dim, &size)| {
            let offset = &point[dim] - Aff::dim(dim) * i64::from(size);
            [offset.at_least(0), offset.less_than(i64::from(size))]
        });
        let boxes = Set::from_constraints(Tuple::anonymous(dims + sizes.len()), is_in_tile)?;
        let missing = boxes.subtract(&points.preimage(boxes.tuple().clone(), &point)?)?;
        let full = missing.project_out(dims, sizes.len())?.complement()?.coalesce()?;
        self.tile(path, sizes)?;
        self.wrap(&below, |points| Node::Isolate(full, points))
    }

    /// Splits the band at `path` in two, of which the outer keeps `count` members.
    #[doc(alias = "band_split")]
    pub fn split(&mut self, path: &[usize], count: usize) -> Result<()> {
        let (band, child) = self.band_mut(path)?;
        require(0 < count && count < band.members.len(), "a split must leave a member in each band")?;
        let inner = Band { members: band.members.split_off(count), permutable: band.permutable };
        *child = Node::Band(inner, Box::new(take(child)));
        Ok(())
    }

    /// Reorders the band at `path`, so that member `k` is the one that was at `order[k]`.
    pub fn permute(&mut self, path: &[usize], order: &[usize]) -> Result<()> {
        let (band, _) = self.band_mut(path)?;
        let count = band.members.len();
        require(
            order.len() == count && (0..count).all(|at| order.contains(&at)),
            "the order is not a permutation of the members",
        )?;
        band.members = order.iter().map(|&at| band.members[at].clone()).collect();
        Ok(())
    }

    /// Adds `offset` to one member of the band at `path`, for the statements that it has a value for.
    ///
    /// The band no longer claims to be permutable, nor the member to be coincident.
    #[doc(alias = "band_shift")]
    pub fn shift(&mut self, path: &[usize], member: usize, offset: &UnionPwAff) -> Result<()> {
        let (band, _) = self.band_mut(path)?;
        require(member < band.members.len(), "the band has no such member")?;
        let shifted =
            |value: &PwAff| offset.get(value.tuple()).map_or_else(|| Ok(value.clone()), |offset| value.add(offset));
        let member = &mut band.members[member];
        member.value = member.value.iter().map(shifted).collect::<Result<_>>()?;
        member.coincident = false;
        band.permutable = false;
        Ok(())
    }

    /// Multiplies each member of the band at `path` by a positive factor, which keeps the order.
    #[doc(alias = "band_scale")]
    pub fn scale(&mut self, path: &[usize], factors: &[u32]) -> Result<()> {
        self.rescale(path, factors, |aff, factor| aff * factor)
    }

    /// Divides each member of the band at `path` by a positive number, rounding down.
    #[doc(alias = "band_scale_down")]
    pub fn scale_down(&mut self, path: &[usize], divisors: &[u32]) -> Result<()> {
        self.rescale(path, divisors, |aff, divisor| aff.floor_div(divisor))
    }

    fn rescale(&mut self, path: &[usize], numbers: &[u32], change: fn(&Aff, i64) -> Aff) -> Result<()> {
        let (band, child) = self.band_mut(path)?;
        require(numbers.len() == band.members.len() && !numbers.contains(&0), "each member needs one positive number")?;
        require(!child.is_anchored(), ANCHORED)?;
        for (member, &number) in band.members.iter_mut().zip(numbers) {
            member.value = member.value.iter().map(|value| value.map(|aff| change(aff, number.into()))).collect();
        }
        Ok(())
    }

    /// Moves the band at `path` down, to just above each leaf under it.
    #[doc(alias = "band_sink")]
    pub fn sink(&mut self, path: &[usize]) -> Result<()> {
        fn has_expansion(node: &Node) -> bool {
            matches!(node, Node::Expansion(..)) || node.children().any(has_expansion)
        }
        fn put_at_leaves(node: &mut Node, band: &Band) {
            if let Node::Leaf = node {
                *node = Node::Band(band.clone(), Box::default());
                return;
            }
            for position in 0..node.children().count() {
                node.child_mut(position).into_iter().for_each(|child| put_at_leaves(child, band));
            }
        }
        let (band, child) = self.band_mut(path)?;
        require(!child.is_anchored(), ANCHORED)?;
        require(!has_expansion(child), "a band cannot sink through an expansion")?;
        let mut child = take(child);
        put_at_leaves(&mut child, band);
        *self.node_mut(path)? = child;
        Ok(())
    }

    /// Turns the sequence or set of bands at `path` into one band over a sequence or set.
    ///
    /// As many members are fused as the shortest band has. The new band claims nothing.
    pub fn fuse(&mut self, path: &[usize]) -> Result<()> {
        let node = self.node_mut(path)?;
        let is_ordered = matches!(node, Node::Sequence(_));
        let (Node::Sequence(branches) | Node::Set(branches)) = node else {
            return Err(Error::Invalid(format!("the node at {path:?} is not a sequence or a set")));
        };
        let mut bands = Vec::new();
        for branch in branches.iter() {
            let Node::Band(band, child) = &branch.node else {
                return require(false, "a branch does not start with a band");
            };
            bands.push((&branch.filter, band, child));
        }
        let count = bands.iter().map(|(_, band, _)| band.members.len()).min().unwrap_or(0);
        let mut members = Vec::new();
        for position in 0..count {
            let mut fused = UnionPwAff::new();
            for (filter, band, _) in &bands {
                for value in band.members[position].value.iter() {
                    let Some(kept) = filter.get(value.tuple()) else { continue };
                    let mut pieces = fused.get(value.tuple()).map_or_else(Vec::new, |known| known.pieces().to_vec());
                    pieces.extend_from_slice(value.intersect_domain(kept)?.pieces());
                    let others = fused.iter().filter(|other| other.tuple() != value.tuple()).cloned();
                    fused = others.chain([PwAff::from_pieces(value.tuple().clone(), pieces)?]).collect();
                }
            }
            members.push(Member::new(fused));
        }
        let rest = bands.into_iter().map(|(filter, band, child)| {
            let inner = Band { members: band.members[count..].to_vec(), permutable: band.permutable };
            let node = if inner.members.is_empty() { (**child).clone() } else { Node::Band(inner, child.clone()) };
            Branch { filter: filter.clone(), node }
        });
        *node = Node::Band(Band { members, permutable: false }, Box::new(sequence(rest.collect(), is_ordered)));
        Ok(())
    }

    /// Turns the band over a sequence or set at `path` into a sequence or set of bands.
    pub fn distribute(&mut self, path: &[usize]) -> Result<()> {
        let (band, child) = self.band_mut(path)?;
        let is_ordered = matches!(child, Node::Sequence(_));
        let (Node::Sequence(branches) | Node::Set(branches)) = child else {
            return require(false, "the band's child is not a sequence or a set");
        };
        let distributed = take(branches).into_iter().map(|Branch { filter, node }| {
            let restrict = |member: &Member| {
                let value = member.value.iter().filter(|value| filter.get(value.tuple()).is_some()).cloned().collect();
                Member { value, ..*member }
            };
            let band = Band { members: band.members.iter().map(restrict).collect(), permutable: band.permutable };
            Branch { filter, node: Node::Band(band, Box::new(node)) }
        });
        let distributed = sequence(distributed.collect(), is_ordered);
        *self.node_mut(path)? = distributed;
        Ok(())
    }

    /// Puts a mark above the node at `path`.
    #[doc(alias = "insert_mark")]
    pub fn mark(&mut self, path: &[usize], name: impl Into<Name>) -> Result<()> {
        self.wrap(path, |child| Node::Mark(name.into(), child))
    }

    /// Runs new statements, ordered by `order`, before the node at `path`. `extension` gives their instances for each prefix.
    ///
    /// ```
    /// use conure_polyhedra::{ast, schedule::{Node, Schedule}};
    /// let mut tree = Schedule::from_map(&"{ S[i] -> [i] : 0 <= i < 64 }".parse()?)?;
    /// tree.tile(&[], &[8])?;
    /// tree.graft_before(&[0], &"{ [tile] -> Load[tile] }".parse()?, Node::Leaf)?;
    /// assert!(ast::build(&tree, &"{ : }".parse()?)?.to_string().contains("{\n  Load(c0);\n  for"));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn graft_before(&mut self, path: &[usize], extension: &UnionMap, order: Node) -> Result<()> {
        self.graft(path, extension, order, 0)
    }

    /// As [`graft_before`](Self::graft_before), but after the node.
    pub fn graft_after(&mut self, path: &[usize], extension: &UnionMap, order: Node) -> Result<()> {
        self.graft(path, extension, order, 1)
    }

    fn graft(&mut self, path: &[usize], extension: &UnionMap, order: Node, position: usize) -> Result<()> {
        let (mut present, mut added) = (UnionSet::new(), UnionSet::new());
        let prefix = self.prefix(path)?;
        prefix.iter().try_for_each(|map| present.insert(Set::universe(map.domain_tuple().clone())))?;
        for map in extension.iter() {
            if let Some(known) = prefix.iter().find(|known| known.range_tuple().len() != map.domain_tuple().len()) {
                return Err(Error::mismatch(known.range_tuple(), map.domain_tuple()));
            }
            require(present.get(map.range_tuple()).is_none(), "a grafted statement is in the tree already")?;
            added.insert(Set::universe(map.range_tuple().clone()))?;
        }
        self.wrap(path, |node| {
            let mut branches = vec![Branch { filter: present, node: *node }];
            branches.insert(position, Branch { filter: added, node: order });
            Node::Extension(extension.clone(), Box::new(Node::Sequence(branches)))
        })
    }
}
