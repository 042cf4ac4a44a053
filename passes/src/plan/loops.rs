//! The steps that open loops.

use super::group::{Group, Hyperplane, OpenLoop};
use super::piece::{MAX_DIMS, Piece, Tiling, counter, counter_name, tile_end, tile_start};
use super::step::{Along, Binding, RegisterTiling, Tile, Tiled};
use super::{Result, refuse};
use crate::vectors::has_vector_form;
use conure_polyhedra::{Aff, Constraint};
use conure_scop_model::op::Type;
use conure_scop_model::{Loop, LoopKind, Node};

impl Group {
    /// A function from a plan as one of a piece's dimensions, the parameters and the counters.
    pub fn concrete(&self, piece: &Piece, aff: &Aff) -> Result<Aff> {
        let mut concrete = aff.clone();
        for name in aff.params().into_iter().filter(|name| !self.params.contains(name)) {
            let is_named = |&depth: &usize| name.split('.').next() == Some(&*counter_name(depth));
            let Some(depth) = (0..self.depth()).find(is_named) else {
                return refuse(format!("`{name}` is no parameter of the nest, and no loop around the step"));
            };
            let size = i64::from(self.loops[depth].size);
            if Aff::param(&name) == tile_start(depth) {
                concrete = concrete.substitute_param(&name, &(counter(depth) * size));
            } else if Aff::param(&name) == tile_end(depth) {
                concrete = concrete.substitute_param(&name, &(counter(depth) * size + size));
            }
        }
        if (piece.dims()..MAX_DIMS).any(|dim| concrete.involves_dim(dim)) {
            return refuse(format!(
                "`{aff}` names a dimension that {} lacks, as it has {}",
                piece.name(),
                piece.dims()
            ));
        }
        Ok(concrete)
    }

    pub fn concrete_bounds(&self, piece: &Piece, bounds: &[Constraint]) -> Result<Vec<Constraint>> {
        bounds.iter().map(|bound| Ok(Constraint { aff: self.concrete(piece, &bound.aff)?, ..*bound })).collect()
    }

    /// The function of each piece.
    pub fn hyperplane(&self, along: &Along) -> Result<Hyperplane> {
        let of_piece = |piece: &Piece| match along.0.iter().find(|(selector, _)| piece.matches(selector)) {
            Some((_, aff)) => self.concrete(piece, aff),
            None => refuse(format!("a loop has no function for {}", piece.selector())),
        };
        self.pieces.values().map(of_piece).collect()
    }

    /// Keeps the instances whose `hyperplane` lies from `first` to `first + count - 1`.
    fn restrict(&mut self, hyperplane: &Hyperplane, first: &Aff, count: u32) -> Result<()> {
        let within = |aff: Aff| match count {
            1 => vec![aff.equals(first)],
            _ => vec![aff.at_least(first), aff.less_than(first + i64::from(count))],
        };
        for (piece, aff) in self.pieces.values_mut().zip(hyperplane.values()) {
            piece.domain = piece.domain.constrain(within(aff.clone()))?;
        }
        for mut edge in std::mem::take(&mut self.edges) {
            let source = hyperplane[edge.source].clone();
            let sink = hyperplane[edge.sink].shift_dims(edge.pairs.domain_tuple().len());
            edge.pairs = edge.pairs.constrain(within(source).into_iter().chain(within(sink)))?;
            if !edge.pairs.is_empty()? {
                self.edges.push(edge);
            }
        }
        Ok(())
    }

    /// Keeps the instances in tile `index` along `hyperplane`.
    pub(super) fn confine(&mut self, hyperplane: &Hyperplane, size: u32, index: &Aff) -> Result<()> {
        debug_assert_eq!(hyperplane.len(), self.pieces.len());
        self.restrict(hyperplane, &(index * i64::from(size)), size)?;
        for (piece, aff) in self.pieces.values_mut().zip(hyperplane.values()) {
            match size {
                1 => piece.note_equality(&(aff - index)),
                _ => piece.note_tiling(Tiling { along: aff.clone(), size, index: index.clone() }),
            }
        }
        Ok(())
    }

    fn open(&mut self, hyperplane: &Hyperplane, size: u32, header: Loop) -> Result<()> {
        if header.kind.threads_from().is_some() {
            if self.is_threaded() {
                return refuse("a loop on threads lies inside another".into());
            }
            for (piece, aff) in self.pieces.values_mut().zip(hyperplane.values()) {
                piece.threaded_along = Some(aff.clone());
            }
        }
        self.confine(hyperplane, size, &counter(self.depth()))?;
        self.loops.push(OpenLoop { header, size });
        Ok(())
    }

    pub(super) fn tile(&mut self, tile: &Tile) -> Result<()> {
        let header = Loop {
            kind: tile.binding.kind(),
            has_barrier: tile.has_barrier,
            ..tile.source.as_deref().cloned().unwrap_or_default()
        };
        self.open(&self.hyperplane(&tile.along)?, tile.size, header)
    }

    /// After Bondhugula and others, "A practical automatic polyhedral parallelizer and locality optimizer" (2008).
    pub(super) fn wavefront(&mut self, first: &Tiled<Along>, second: &Tiled<Along>, binding: Binding) -> Result<()> {
        let (diagonal, position) = (counter(self.depth()), counter(self.depth() + 1));
        let (across, along) = (self.hyperplane(&first.along)?, self.hyperplane(&second.along)?);
        self.loops.push(OpenLoop { header: Loop::default(), size: 1 });
        self.open(&across, first.size, Loop { kind: binding.kind(), ..Loop::default() })?;
        self.confine(&along, second.size, &(diagonal - position))
    }

    /// The number of the current strip of `width` along `hyperplane`, if a loop so far counts such strips.
    pub fn enclosing_strip(&self, hyperplane: &Hyperplane, width: u32) -> Option<Aff> {
        let number = |(piece, aff): (&Piece, &Aff)| {
            let is_strip = |tiling: &&Tiling| tiling.size == width && piece.reduce(&tiling.along) == piece.reduce(aff);
            piece.tilings.iter().find(is_strip).map(|tiling| tiling.index.clone())
        };
        let mut numbers = self.pieces.values().zip(hyperplane.values()).map(number);
        let first = numbers.next()?;
        if numbers.all(|other| other == first) { first } else { None }
    }

    pub(super) fn register_tile(&mut self, tiling: &RegisterTiling) -> Result<()> {
        let shape = tiling.shape;
        // Nothing asks about dependences from here on.
        self.edges.clear();
        let loops = tiling.loops.iter().map(|along| self.hyperplane(along)).collect::<Result<Vec<_>>>()?;
        let mut sides = Vec::new();
        for (along, width) in [(&tiling.rows, shape.rows), (&tiling.lanes, shape.lanes())] {
            let hyperplane = along.as_ref().map(|along| self.hyperplane(along)).transpose()?;
            let mut side = Side { hyperplane, width, strip: None };
            if let Some(hyperplane) = side.hyperplane.as_ref().filter(|&hyperplane| loops.last() != Some(hyperplane)) {
                side.strip = self.enclosing_strip(hyperplane, width);
                if side.strip.is_none() {
                    side.strip = Some(counter(self.depth()));
                    self.open(hyperplane, width, Loop::default())?;
                }
            }
            sides.push(side);
        }

        let mut header =
            Loop { kind: LoopKind::RegisterTile(shape), streams: tiling.streams.clone(), ..Loop::default() };
        for hyperplane in &loops {
            let mut size = 1;
            if let Some(side) = sides.iter_mut().find(|side| side.hyperplane.as_ref() == Some(hyperplane)) {
                (size, side.strip) = (side.width, Some(counter(self.depth())));
            }
            self.open(hyperplane, size, std::mem::take(&mut header))?;
        }
        for (offset, side) in sides.into_iter().enumerate() {
            let position = counter(self.depth() + offset);
            match side.hyperplane.zip(side.strip) {
                Some((along, strip)) => self.confine(&along, 1, &(strip * i64::from(side.width) + position))?,
                None => self.confine(&self.uniform(Aff::default()), 1, &position)?,
            }
        }

        if let Some(array) = tiling.streams.iter().find(|&&array| !self.arrays.is_valid(array)) {
            return refuse(format!("the nest has no array @{}", array.as_u32()));
        }
        for piece in self.pieces.values_mut() {
            piece.finish_body();
            // The checker sees to it that all lanes share such a flag.
            let is_flag = |node: &Node| node.is_load() && node.ty == Type::BOOL;
            if shape.width > 1 && !piece.body.iter().all(|(id, node)| is_flag(node) || has_vector_form(&piece.body, id))
            {
                return refuse(format!("{} has an operation or a type that vectors lack", piece.selector()));
            }
        }
        Ok(())
    }
}

/// The rows or the lanes of a register tile.
struct Side {
    hyperplane: Option<Hyperplane>,
    width: u32,
    /// The number of the current strip.
    strip: Option<Aff>,
}
