//! From bands to a tree: components, clusters of them, and what to do where there is no band.

use std::cmp::Reverse;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use petgraph::unionfind::UnionFind;

use super::dependence::{Edge, Precision};
use super::rows::{Band, Row};
use super::statement::{Graph, Group};
use super::{Fusion, FusionFilter};
use crate::schedule::{self, Branch, Member, Node};
use crate::{Error, PwAff, Result, Set, UnionSet};

/// An edge between two parts of a group, with the positions of the earlier and the later part.
type Crossing = (usize, usize, Edge);

impl Group {
    /// The members' positions, by weakly connected component.
    fn islands(&self) -> Vec<Vec<usize>> {
        let mut sets = UnionFind::new(self.members.len());
        for edge in self.edges.iter().filter(|edge| edge.roles.validity || edge.roles.proximity) {
            let (source, sink) = self.ends(edge);
            sets.union(source, sink);
        }
        let mut islands = vec![Vec::new(); self.members.len()];
        (0..self.members.len()).for_each(|position| islands[sets.find_mut(position)].push(position));
        islands.retain(|island| !island.is_empty());
        islands.sort_unstable();
        islands
    }

    /// The members' positions, by strongly connected component. Each comes soon after those it depends on.
    fn components(&self) -> Vec<Vec<usize>> {
        let mut arcs: Vec<_> =
            self.edges.iter().filter(|edge| edge.roles.validity).map(|edge| self.ends(edge)).collect();
        // The search follows the arc that was added last first.
        arcs.sort_unstable_by_key(|&arc| Reverse(arc));
        arcs.dedup();
        let mut needs = DiGraph::<(), (), usize>::with_capacity(self.members.len(), arcs.len());
        let nodes: Vec<_> = self.members.iter().map(|_| needs.add_node(())).collect();
        needs.extend_with_edges(arcs.into_iter().map(|(source, sink)| (nodes[sink], nodes[source])));
        tarjan_scc(&needs).into_iter().map(|nodes| nodes.into_iter().map(|node| node.index()).collect()).collect()
    }

    fn split(mut self, parts: &[Vec<usize>]) -> (Vec<Group>, Vec<Crossing>) {
        let mut part_of = vec![0; self.members.len()];
        let mut groups = Vec::new();
        for (part, positions) in parts.iter().enumerate() {
            positions.iter().for_each(|&position| part_of[position] = part);
            let mut members: Vec<usize> = positions.iter().map(|&position| self.members[position]).collect();
            members.sort_unstable();
            groups.push(Group { members, edges: Vec::new(), precision: self.precision });
        }
        let mut crossings = Vec::new();
        for edge in std::mem::take(&mut self.edges) {
            let (source, sink) = self.ends(&edge);
            match (part_of[source], part_of[sink]) {
                (from, to) if from == to => groups[from].edges.push(edge),
                (from, to) => crossings.push((from.min(to), from.max(to), edge)),
            }
        }
        crossings.sort_by_key(|crossing| crossing.1);
        (groups, crossings)
    }

    /// Whether `row` has distance zero at each generator of `edge` that `counts`.
    fn is_level(&self, row: &Row, edge: &Edge, counts: impl Fn(&[i64]) -> bool) -> bool {
        let (source, sink) = self.ends(edge);
        let distances = edge.distances(&row[source], &row[sink]);
        distances.is_ok_and(|distances| {
            edge.generators.iter().zip(distances).all(|(generator, distance)| distance == 0 || !counts(generator))
        })
    }

    pub(super) fn is_coincident(&self, row: &Row) -> bool {
        self.edges.iter().filter(|edge| edge.roles.coincidence).all(|edge| self.is_level(row, edge, |_| true))
    }
}

/// Consecutive components that share a band.
struct Cluster {
    first_component: usize,
    group: Group,
    band: Band,
}

impl Cluster {
    fn coincident_rows(&self) -> usize {
        self.band.rows.iter().filter(|row| self.group.is_coincident(row)).count()
    }

    /// Whether the band does for the statements of `part` all that their own does.
    fn serves(&self, part: &Cluster) -> bool {
        let mut ranks = part.group.members.iter().zip(&part.band.ranks);
        ranks.all(|(&member, &rank)| self.band.ranks[self.group.position(member)] >= rank)
            && self.coincident_rows() >= part.coincident_rows()
    }
}

impl Graph<'_> {
    /// The subtree that orders `group`.
    pub fn order(&mut self, group: Group) -> Result<Node> {
        let is_done = group.members.iter().all(|&member| self.statements[member].free.is_empty());
        if is_done && group.members.len() <= 1 {
            return Ok(Node::Leaf);
        }
        if self.options.fusion == Fusion::Maximal {
            let band = self.band(&group)?;
            if !band.rows.is_empty() {
                return self.descend(group, &band.rows);
            }
        }
        if self.options.fusion != Fusion::Distribute {
            let islands = group.islands();
            if islands.len() > 1 {
                let branch = |island: Group| Ok(Branch { filter: self.filter(&island)?, node: self.order(island)? });
                return Ok(Node::Set(group.split(&islands).0.into_iter().map(branch).collect::<Result<_>>()?));
            }
        }
        let clusters = self.clusters(group)?;
        let is_alone = clusters.len() == 1;
        let mut branches = Vec::new();
        for Cluster { group, band, .. } in clusters {
            let filter = if is_alone { UnionSet::new() } else { self.filter(&group)? };
            let node = match group.members[..] {
                _ if !band.rows.is_empty() => self.descend(group, &band.rows)?,
                [only] if self.statements[only].free.is_empty() => Node::Leaf,
                _ => self.untangle(group.members)?,
            };
            if is_alone {
                return Ok(node);
            }
            branches.push(Branch { filter, node });
        }
        Ok(Node::Sequence(branches))
    }

    fn filter(&self, group: &Group) -> Result<UnionSet> {
        let mut filter = UnionSet::new();
        for &member in &group.members {
            filter.insert(Set::universe(self.statements[member].domain.tuple().clone()))?;
        }
        Ok(filter)
    }

    /// Schedules each component alone, and fuses it with the clusters before it for as long as that pays.
    fn clusters(&self, group: Group) -> Result<Vec<Cluster>> {
        let components = group.components();
        let (groups, crossings) = group.split(&components);
        let mut clusters: Vec<Cluster> = Vec::new();
        for (position, group) in groups.into_iter().enumerate() {
            let is_done = group.members.iter().all(|&member| self.statements[member].free.is_empty());
            let band = if is_done { Band::default() } else { self.band(&group)? };
            let mut last = Cluster { first_component: position, group, band };
            while self.options.fusion == Fusion::Clustered
                && let Some(previous) = clusters.last()
            {
                let before = |part| crossings.partition_point(|crossing| crossing.1 < part);
                let entering = crossings[before(last.first_component)..before(position + 1)].iter();
                let joins =
                    entering.filter(|crossing| (previous.first_component..last.first_component).contains(&crossing.0));
                let Some(fused) = self.fuse(previous, &last, joins.map(|crossing| &crossing.2).collect())? else {
                    break;
                };
                clusters.pop();
                last = fused;
            }
            clusters.push(last);
        }
        Ok(clusters)
    }

    fn fuse(&self, first: &Cluster, second: &Cluster, joins: Vec<&Edge>) -> Result<Option<Cluster>> {
        let mut near = joins.iter().filter(|edge| edge.roles.proximity).peekable();
        let size = first.group.members.len() + second.group.members.len();
        if near.peek().is_none()
            || size > self.options.max_cluster
            || first.band.rows.is_empty()
            || second.band.rows.is_empty()
        {
            return Ok(None);
        }
        if let Some(FusionFilter(may_fuse)) = &self.options.fusion_filter
            && !may_fuse(&self.filter(&first.group)?, &self.filter(&second.group)?)
        {
            return Ok(None);
        }
        let mut group = first.group.clone();
        group.members.extend(&second.group.members);
        group.members.sort_unstable();
        group.edges.extend(second.group.edges.iter().chain(joins.iter().copied()).cloned());
        let fused = Cluster { first_component: first.first_component, band: self.band(&group)?, group };
        let is_near = |row| near.all(|edge| fused.group.is_level(row, edge, |generator| generator[0] == 0));
        Ok((fused.band.rows.first().is_some_and(is_near) && fused.serves(first) && fused.serves(second))
            .then_some(fused))
    }

    /// A band of `rows`, over the subtree for the pairs that they leave tied.
    fn descend(&mut self, mut group: Group, rows: &[Row]) -> Result<Node> {
        let mut members = Vec::new();
        for row in rows {
            let mut values = Vec::new();
            for (&member, form) in group.members.iter().zip(row) {
                let (statement, value) = (&mut self.statements[member], form.to_aff(&self.params));
                statement.exclude(&value)?;
                statement.rows.push(value.clone());
                values.push(PwAff::new(statement.domain.tuple().clone(), value));
            }
            members.push(Member { coincident: group.is_coincident(row), ..Member::new(values.into_iter().collect()) });
        }
        if group.precision == Precision::Exact {
            group = self.group(group.members, Precision::Symbolic)?;
        } else {
            for row in rows {
                for edge in std::mem::take(&mut group.edges) {
                    let (source, sink) = group.ends(&edge);
                    group.edges.extend(edge.tied(&row[source], &row[sink])?);
                }
            }
        }
        Ok(Node::Band(schedule::Band { members, permutable: true }, Box::new(self.order(group)?)))
    }

    /// Orders a component that has no band, after a closer look at its pairs.
    fn untangle(&mut self, members: Vec<usize>) -> Result<Node> {
        let group = self.group(members, Precision::Exact)?;
        let components = group.components();
        if components.len() > 1 {
            let branch = |part: Group| {
                let (filter, part) = (self.filter(&part)?, self.group(part.members, Precision::Symbolic)?);
                Ok(Branch { filter, node: self.order(part)? })
            };
            return Ok(Node::Sequence(group.split(&components).0.into_iter().map(branch).collect::<Result<_>>()?));
        }
        let mut rows = self.band(&group)?.rows;
        if rows.is_empty() {
            rows.extend(self.carrying_row(&group)?);
        }
        if rows.is_empty() {
            rows = self.any_band(&group)?.rows;
        }
        if rows.is_empty() {
            let statement = self.statements[group.members[0]].domain.tuple();
            return Err(Error::Invalid(format!(
                "no affine schedule was found for the cycle of dependences through {statement}"
            )));
        }
        self.descend(group, &rows)
    }
}
