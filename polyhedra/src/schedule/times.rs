//! Reading a tree as maps between instances and times.

use super::{Band, Node, Schedule};
use crate::{Aff, Error, Map, Result, Set, Tuple, UnionMap, UnionSet};

/// Instances of one statement, each with its values so far.
#[derive(Clone)]
struct Strand {
    /// The instance's dimensions, then the values.
    points: Set,
    statement: Tuple,
}

impl Strand {
    fn len(&self) -> usize {
        self.points.dims() - self.statement.len()
    }

    fn widen(&self, set: &Set) -> Result<Set> {
        set.insert_dims(set.dims(), self.len())
    }

    fn with(&self, value: &Aff, only: Option<&Set>) -> Result<Set> {
        let points = only.map_or_else(|| Ok(self.points.clone()), |set| self.points.intersect(&self.widen(set)?))?;
        points.insert_dims(points.dims(), 1)?.constrain([value.equals(Aff::dim(points.dims()))])
    }

    fn to_map(&self) -> Result<Map> {
        Map::from_flat(&self.points, self.statement.clone(), Tuple::anonymous(self.len()))
    }
}

/// The instances that reach a node, and how they got there.
#[derive(Clone)]
struct Arrival {
    strands: Vec<Strand>,
    /// For each value, `None` if it is a member's, or else the position of the branch that it records.
    columns: Vec<Option<usize>>,
}

impl Arrival {
    fn at_root(domain: &UnionSet) -> Result<Arrival> {
        let strand = |set: &Set| {
            Ok(Strand { points: set.with_tuple(Tuple::anonymous(set.dims()))?, statement: set.tuple().clone() })
        };
        Ok(Arrival { strands: domain.iter().map(strand).collect::<Result<_>>()?, columns: Vec::new() })
    }

    /// What reaches the child at `position`. Sequences add a value too, if `counts_branches`.
    fn enter(&self, node: &Node, position: usize, counts_branches: bool) -> Result<Arrival> {
        match node {
            Node::Band(band, _) => self.through_band(band),
            Node::Filter(filter, _) => self.filtered(filter),
            Node::Extension(extension, _) => self.extended(extension),
            Node::Guard(guard, _) => self.guarded(guard),
            Node::Expansion(_, expansion, _) => self.expanded(expansion),
            Node::Sequence(branches) | Node::Set(branches) => {
                let mut arrival = self.filtered(&branches[position].filter)?;
                if counts_branches {
                    for strand in &mut arrival.strands {
                        strand.points = strand.with(&Aff::constant(position), None)?;
                    }
                    arrival.columns.push(Some(position));
                }
                Ok(arrival)
            }
            Node::Leaf | Node::Mark(..) | Node::Context(..) | Node::Isolate(..) => Ok(self.clone()),
        }
    }

    fn filtered(&self, filter: &UnionSet) -> Result<Arrival> {
        let mut strands = Vec::new();
        for strand in &self.strands {
            if let Some(set) = filter.get(&strand.statement) {
                strands.push(Strand {
                    points: strand.points.intersect(&strand.widen(set)?)?,
                    statement: strand.statement.clone(),
                });
            }
        }
        Ok(Arrival { strands, columns: self.columns.clone() })
    }

    fn through_band(&self, band: &Band) -> Result<Arrival> {
        let mut arrival = self.clone();
        for member in &band.members {
            for strand in &mut arrival.strands {
                let pieces = member.value.get(&strand.statement).map_or(&[][..], |value| value.pieces());
                if pieces.is_empty() && !strand.points.is_empty()? {
                    return Err(Error::Invalid(format!("a band member has no value for {}", strand.statement)));
                }
                let mut points = Set::empty(Tuple::anonymous(strand.points.dims() + 1));
                for (set, value) in pieces {
                    points = points.union(&strand.with(value, Some(set))?)?;
                }
                strand.points = points;
            }
            arrival.columns.push(None);
        }
        Ok(arrival)
    }

    /// The values of the members, in a strand whose statement has `arity` dimensions.
    fn members(&self, arity: usize) -> impl Iterator<Item = Aff> {
        (arity..).zip(&self.columns).filter(|(_, column)| column.is_none()).map(|(dim, _)| Aff::dim(dim))
    }

    fn guarded(&self, guard: &Set) -> Result<Arrival> {
        let mut arrival = self.clone();
        for Strand { points, statement } in &mut arrival.strands {
            let prefix: Vec<Aff> = self.members(statement.len()).filter(|_| guard.dims() > 0).collect();
            *points = points.intersect(&guard.preimage(points.tuple().clone(), &prefix)?)?;
        }
        Ok(arrival)
    }

    fn expanded(&self, expansion: &UnionMap) -> Result<Arrival> {
        let mut strands = Vec::new();
        for strand in &self.strands {
            for map in expansion.iter().filter(|map| *map.domain_tuple() == strand.statement) {
                let points = strand.to_map()?.apply_domain(map)?.wrap().flatten();
                strands.push(Strand { points, statement: map.range_tuple().clone() });
            }
        }
        Ok(Arrival { strands, columns: self.columns.clone() })
    }

    fn extended(&self, extension: &UnionMap) -> Result<Arrival> {
        let mut arrival = self.clone();
        let times = self.times()?;
        for map in extension.iter() {
            let (statement, arity) = (map.range_tuple().clone(), map.range_tuple().len());
            let values: Vec<Aff> = self.members(arity).chain((0..arity).map(Aff::dim)).collect();
            let points = map.wrap().preimage(Tuple::anonymous(arity + self.columns.len()), &values)?;
            arrival.strands.push(Strand { points: points.intersect(&times.insert_dims(0, arity)?)?, statement });
        }
        Ok(arrival)
    }

    fn times(&self) -> Result<Set> {
        self.strands.iter().try_fold(Set::empty(Tuple::anonymous(self.columns.len())), |times, strand| {
            times.union(&strand.points.project_out(0, strand.statement.len())?)
        })
    }

    fn collect_leaves(self, node: &Node, leaves: &mut Vec<Strand>) -> Result<()> {
        if let Node::Leaf = node {
            leaves.extend(self.strands);
            return Ok(());
        }
        node.children()
            .enumerate()
            .try_for_each(|(position, child)| self.enter(node, position, true)?.collect_leaves(child, leaves))
    }
}

impl Schedule {
    /// The order as one map from instances to times of equal length. A set node counts as a sequence.
    #[doc(alias = "get_map")]
    pub fn to_map(&self) -> Result<UnionMap> {
        let mut leaves = Vec::new();
        Arrival::at_root(&self.domain)?.collect_leaves(&self.root, &mut leaves)?;
        let length = leaves.iter().map(Strand::len).max().unwrap_or(0);
        let mut times = UnionMap::new();
        for mut strand in leaves {
            while strand.len() < length {
                strand.points = strand.with(&Aff::default(), None)?;
            }
            times.insert(strand.to_map()?)?;
        }
        Ok(times)
    }

    fn arrival(&self, path: &[usize]) -> Result<Arrival> {
        self.node(path)?;
        let mut arrival = Arrival::at_root(&self.domain)?;
        for (steps, &position) in path.iter().enumerate() {
            arrival = arrival.enter(self.node(&path[..steps])?, position, false)?;
        }
        Ok(arrival)
    }

    /// From each instance that reaches the node at `path` to its prefix there.
    ///
    /// ```
    /// use conure_polyhedra::schedule::Schedule;
    /// let mut tree = Schedule::from_map(&"{ S[i] -> [i] : 0 <= i < 64 }".parse()?)?;
    /// tree.tile(&[], &[8])?;
    /// assert_eq!(tree.prefix(&[0])?, "{ S[i] -> [floor(i/8)] : 0 <= i < 64 }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "get_prefix_schedule_union_map")]
    pub fn prefix(&self, path: &[usize]) -> Result<UnionMap> {
        let mut prefix = UnionMap::new();
        self.arrival(path)?.strands.iter().try_for_each(|strand| prefix.insert(strand.to_map()?))?;
        Ok(prefix)
    }

    /// The prefixes that reach the node at `path`.
    pub(crate) fn prefixes(&self, path: &[usize]) -> Result<Set> {
        self.arrival(path)?.times()
    }
}
