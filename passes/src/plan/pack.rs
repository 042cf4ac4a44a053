//! The step that packs operands into buffers.

use super::group::{Group, PieceId};
use super::piece::{Piece, Strips, counter_name};
use super::step::{Axis, Label, Operand, Pack, Prefetch};
use super::{Result, refuse};
use crate::edit;
use crate::prepare::scalars::{bound, scratch_alignment};
use conure_polyhedra::{Aff, Map, Name, Set, Tuple};
use conure_scop_model::op::Type;
use conure_scop_model::{Access, Array, Base, Body, Node, NodeId, NodeKind, Storage};
use std::rc::Rc;

/// The values of a dimension in the innermost tile along it.
struct Window {
    start: Aff,
    size: u32,
}

impl Window {
    fn of(piece: &Piece, dim: usize) -> Result<Window> {
        let aff = Aff::dim(dim);
        if dim >= piece.dims() {
            return refuse(format!("{} has no dimension {aff}", piece.name()));
        } else if !piece.moves(&aff) {
            return Ok(Window { start: piece.reduce(&aff), size: 1 });
        }
        let Some(tiling) = piece.tilings_along(&aff).next_back() else {
            return refuse(format!("a buffer along {aff} of {} needs a tile along it first", piece.name()));
        };
        let start = piece.reduce(&(aff - &tiling.along)) + &tiling.index * i64::from(tiling.size);
        Ok(Window { start, size: tiling.size })
    }

    /// The number of the first strip that it touches, and how many it may touch.
    fn strips(&self, width: u32) -> (Aff, u32) {
        let first = self.start.floor_div(width);
        let is_aligned = &first * i64::from(width) == self.start;
        (first, self.size.div_ceil(width) + u32::from(!is_aligned))
    }
}

impl Piece {
    /// The number of the current strip, which a loop may count only later.
    fn strip_number(&mut self, strips: Strips) -> Aff {
        let counted = self.tilings.iter().find(|it| it.size == strips.width && it.along == Aff::dim(strips.dim));
        if let Some(tiling) = counted {
            return tiling.index.clone();
        }
        if !self.awaited_strips.contains(&strips) {
            self.awaited_strips.push(strips);
        }
        Aff::param(strips.name())
    }

    /// The subscript along a dimension that is not tiled, and its extent.
    fn whole_subscript(&self, dim: usize, depth: usize) -> Result<(Aff, Aff)> {
        let counters: Vec<Name> = (0..depth).map(counter_name).collect();
        let values = Map::from_affs(&self.domain, Tuple::anonymous(1), &[Aff::dim(dim)])?.range()?;
        let (values, anywhere) = (values.project_out_params(&counters)?, Set::universe(Tuple::params()));
        let (Some(first), Some(last)) = (bound(&values, &anywhere, 1)?, bound(&values, &anywhere, -1)?) else {
            return refuse(format!("a buffer along {} of {} needs a tile along it first", Aff::dim(dim), self.name()));
        };
        Ok((Aff::dim(dim) - &first, last - first + 1))
    }

    /// The subscript along an axis, and its extent.
    fn subscript(&mut self, axis: Axis) -> Result<(Aff, u32)> {
        let window = Window::of(self, axis.dim())?;
        Ok(match axis {
            Axis::Offset { dim, padding } => (Aff::dim(dim) - window.start, window.size + padding),
            Axis::Strip { dim, width } => {
                let (first, count) = window.strips(width);
                (self.strip_number(Strips { dim, width }) - first, count)
            }
            Axis::Lane { dim, width } => {
                (Aff::dim(dim) - self.strip_number(Strips { dim, width }) * i64::from(width), width)
            }
        })
    }

    fn nodes(&self, operand: Operand) -> Result<Vec<NodeId>> {
        let is_meant = |(id, node): &(NodeId, &Node)| match operand {
            Operand::Array(array) => node.is_load() && node.access().is_some_and(|access| access.array == array),
            Operand::Node(wanted) => *id == wanted && node.ty != Type::Void,
        };
        let nodes: Vec<NodeId> = self.body.iter().filter(is_meant).map(|(id, _)| id).collect();
        if nodes.is_empty() {
            return refuse(format!("{} has no operand {operand}", self.name()));
        } else if nodes.iter().any(|&id| !self.body[id].ty.is_vector_element()) {
            return refuse(format!("no buffer holds values of the type of {operand}"));
        }
        Ok(nodes)
    }

    /// The piece that stores each node's value through its access, once for all values of the `idle` dimensions.
    fn copy(&self, buffers: &[(NodeId, Access)], idle: &[usize], name: u32) -> Result<Piece> {
        let mut body = Body::new();
        let renamed = edit::copy_slice(&self.body, buffers.iter().map(|&(node, _)| node), &mut body);
        for (node, access) in buffers {
            let value = renamed[*node].expect("a slice holds its roots");
            body.push(Node::new(NodeKind::Store(access.clone(), value), Type::Void));
        }
        let mut copy =
            Piece { body: Rc::new(body), is_copy: true, reads_buffers: false, band: Vec::new(), ..self.clone() };
        for &dim in idle {
            copy.weight /= self.extent(&Aff::dim(dim));
            copy.domain = copy.domain.project_out(dim, 1)?.insert_dims(dim, 1)?.constrain([Aff::dim(dim).equals(0)])?;
            copy.solve(&Aff::dim(dim));
        }
        copy.domain = copy.domain.remove_redundancies()?.with_tuple(self.domain.tuple().clone())?;
        copy.labels.push(Label { name, part: 0 });
        Ok(copy)
    }
}

impl Axis {
    fn dim(self) -> usize {
        match self {
            Axis::Offset { dim, .. } | Axis::Strip { dim, .. } | Axis::Lane { dim, .. } => dim,
        }
    }
}

impl Group {
    /// Adds the copy as the last piece.
    pub(super) fn pack(&mut self, pack: &Pack) -> Result<()> {
        let matches = |&at: &PieceId| self.pieces[at].matches(&pack.piece) && !self.pieces[at].is_copy;
        let [at] = self.pieces.keys().filter(matches).collect::<Vec<_>>()[..] else {
            return refuse(format!("`{}` must name one piece to pack for", pack.piece));
        };
        if self.loops.is_empty() {
            return refuse("a buffer needs a loop around it".into());
        }
        let mut piece = self.pieces[at].clone();
        let mut nodes = pack.operands.iter().map(|&it| piece.nodes(it)).collect::<Result<Vec<_>>>()?.concat();
        nodes.sort_unstable();
        nodes.dedup();
        let subscript = |&axis: &Axis| match axis {
            Axis::Offset { dim, padding }
                if piece.free_dims().contains(&dim) && piece.tiling_of(&Aff::dim(dim)).is_none() =>
            {
                piece
                    .whole_subscript(dim, self.depth())
                    .map(|(subscript, extent)| (subscript, extent + i64::from(padding)))
            }
            _ => piece.subscript(axis).map(|(subscript, extent)| (subscript, Aff::constant(extent))),
        };
        let layout = pack.layout.iter().map(subscript).collect::<Result<Vec<_>>>()?;
        let (subscripts, extents): (Vec<Aff>, Vec<Aff>) = layout.into_iter().unzip();

        let mut buffers = Vec::new();
        for &node in &nodes {
            let (arrays, element) = (Rc::make_mut(&mut self.arrays), piece.body[node].ty);
            let is_taken = |name: &String| arrays.values().any(|array| *array.name == **name);
            let name = (arrays.len()..).map(|number| format!("packed{number}")).find(|name| !is_taken(name));
            let storage = Storage::Scratch { extents: extents.clone() };
            let array = arrays.push(Array { name: name.expect("names are endless").into(), element, storage });
            buffers.push((node, Access::new(array, subscripts.clone(), scratch_alignment(element))));
        }
        let mut idle = piece.free_dims();
        idle.retain(|&dim| pack.layout.iter().all(|axis| axis.dim() != dim));
        let copy = Piece { is_snapshot: pack.is_snapshot, ..piece.copy(&buffers, &idle, pack.name)? };
        let prefetches = match pack.prefetch {
            Some(prefetch) => self.next_operands(&mut piece, &nodes, prefetch, &pack.layout)?,
            None => Vec::new(),
        };

        let body = Rc::make_mut(&mut piece.body);
        for (node, access) in buffers {
            body[node].kind = NodeKind::Load(access);
        }
        for access in prefetches {
            body.push(Node::new(NodeKind::Prefetch(access), Type::Void));
        }
        piece.reads_buffers = true;
        self.pieces[at] = piece;
        self.pieces.push(copy);
        self.fresh_label = self.fresh_label.max(pack.name + 1);
        Ok(())
    }

    /// An element of each matrix that `nodes` come from, in the next tile. A table of rows may hold no such row.
    fn next_operands(
        &self,
        piece: &mut Piece,
        nodes: &[NodeId],
        prefetch: Prefetch,
        layout: &[Axis],
    ) -> Result<Vec<Access>> {
        let tile = Window::of(piece, prefetch.ahead)?;
        let (strip, _) = piece.subscript(Axis::Strip { dim: prefetch.during, width: prefetch.width })?;
        let mut dims = edit::counters(piece.dims());
        dims[prefetch.ahead] = tile.start + i64::from(tile.size) + strip;
        let mut sources = Vec::<Access>::new();
        for access in edit::slice(&piece.body, nodes.iter().copied()).iter().filter_map(|id| piece.body[id].access()) {
            let Some(affs) = access.affs() else { continue };
            let is_flat = matches!(self.arrays[access.array].storage, Storage::Memory { base: Base::Pointer(_), .. });
            let is_matrix = layout.iter().all(|axis| affs.iter().any(|aff| aff.involves_dim(axis.dim())));
            if is_flat && is_matrix && sources.iter().all(|other| other.array != access.array) {
                sources.push(Access::new(access.array, affs.iter().map(|aff| aff.substitute(&dims)), 1));
            }
        }
        Ok(sources)
    }
}
