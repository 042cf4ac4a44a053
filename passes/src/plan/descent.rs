//! Takes steps on a group, and writes them down.

use super::Result;
use super::group::{Group, Hyperplane, PieceId};
use super::refuse;
use super::step::{Along, Binding, Cut, Part, Selector, Step, Tile, TilePurpose};

impl Group {
    /// Takes a step. [`Step::Unroll`] leaves a group with all its copies.
    pub fn take(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Tile(tile) => self.tile(tile),
            Step::Wavefront { first, second, binding } => self.wavefront(first, second, *binding),
            Step::Split { pieces, cut, name } => {
                for at in self.pieces.keys() {
                    if self.pieces[at].matches(pieces) {
                        self.split(at, cut, *name, &[])?;
                    }
                }
                Ok(())
            }
            Step::Pack(pack) => self.pack(pack),
            Step::Unroll { .. } => Ok(()),
            Step::RegisterTile(tiling) => self.register_tile(tiling),
        }
    }

    /// The group of each part. It may be empty.
    pub fn distribute(&self, parts: &[Part]) -> Result<Vec<Group>> {
        let mut waiting: Vec<PieceId> = self.pieces.keys().collect();
        let mut groups = Vec::new();
        for part in parts {
            let mut members = Vec::new();
            for selector in &part.pieces {
                members.extend(waiting.extract_if(.., |at| self.pieces[*at].matches(selector)));
            }
            groups.push(self.select(&members));
        }
        match waiting.first() {
            Some(&at) => refuse(format!("no `run` takes {}", self.pieces[at].selector())),
            None => Ok(groups),
        }
    }

    /// A hyperplane as a plan states it: once for all pieces, or for a statement, where they agree.
    pub fn along(&self, hyperplane: &Hyperplane) -> Along {
        debug_assert_eq!(hyperplane.len(), self.pieces.len());
        if hyperplane.values().all(|aff| *aff == hyperplane[PieceId::FIRST]) {
            return Along::uniform(hyperplane[PieceId::FIRST].clone());
        }
        let all = || self.pieces.values().zip(hyperplane.values());
        let mut functions = Vec::new();
        for (piece, aff) in all() {
            let agree = all().all(|(other, theirs)| other.statement != piece.statement || theirs == aff);
            let function = (if agree { Selector::of_statement(piece.name()) } else { piece.selector() }, aff.clone());
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
        Along(functions)
    }
}

/// The start of a plan, and the group that is left inside it.
#[derive(Clone)]
pub(crate) struct Descent {
    pub group: Group,
    /// What selects the pieces that it began with.
    pub pieces: Vec<Selector>,
    pub steps: Vec<Step>,
    /// How often its loop on threads is expected to start, if it has one.
    pub thread_starts: Option<f64>,
}

impl Descent {
    pub fn new(group: Group) -> Descent {
        let pieces = group.pieces.values().map(|piece| piece.selector()).collect();
        Descent { group, pieces, steps: Vec::new(), thread_starts: None }
    }

    /// A descent for some of the pieces that are inside this one.
    pub fn part(&self, members: &[PieceId]) -> Descent {
        Descent::new(self.group.select(members))
    }

    pub fn take(&mut self, step: Step) -> Result<()> {
        if step.binding().is_some_and(Binding::has_threads) {
            self.thread_starts = Some(self.group.pieces[self.group.heaviest()].runs());
        }
        self.group.take(&step)?;
        self.steps.push(step);
        Ok(())
    }

    /// Opens a loop over tiles along `hyperplane`, or over its values if `size` is 1.
    pub fn tile(&mut self, hyperplane: &Hyperplane, size: u32, purpose: TilePurpose, binding: Binding) -> Result<()> {
        self.take(Step::Tile(Tile { size, purpose, binding, ..Tile::plain(self.group.along(hyperplane)) }))
    }

    /// Divides one piece, and expects `shares` of its instances on the hyperplane, outside the peeled part, or beyond
    /// each bound. Returns the places of the parts.
    pub fn split(&mut self, at: PieceId, cut: Cut, shares: &[f64]) -> Result<Vec<PieceId>> {
        let (pieces, name, count) = (self.group.pieces[at].selector(), self.fresh_label(), self.group.pieces.len());
        self.group.split(at, &cut, name, shares)?;
        self.steps.push(Step::Split { pieces, cut, name });
        Ok([at].into_iter().chain(self.group.pieces.keys().skip(count)).collect())
    }

    /// A name for the labels of the next step.
    pub fn fresh_label(&self) -> u32 {
        self.group.fresh_label
    }
}
