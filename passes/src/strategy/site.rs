//! What a strategy is told, and the analyses that several of them share.

use super::band;
use super::perfect_nest::{self, Ranked};
use super::threads::Threading;
use crate::plan::{Descent, Group, Hyperplane, Piece, Prepared, Result};
use crate::target::{Cycles, Model, ideal_cycles};
use crate::{Action, Machine, Options};
use conure_scop_model::Scop;
use conure_scop_model::dependence::Dependences;
use std::cell::OnceCell;

/// What holds for the whole SCoP.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a Dependences,
    pub options: &'a Options,
    pub machine: &'a Machine,
    /// The cycles that the best code could hope for, against which small parts and code size are judged.
    pub ideal_cycles: Cycles,
}

/// A group that needs a plan.
pub(crate) struct Site<'a> {
    pub context: Context<'a>,
    pub group: &'a Group,
    band: OnceCell<Vec<Hyperplane>>,
    perfect_nest: OnceCell<Option<Ranked<'a>>>,
}

fn memoized<T>(cell: &OnceCell<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

impl<'a> Context<'a> {
    pub fn new(prepared: &Prepared<'a>, options: &'a Options, machine: &'a Machine) -> Context<'a> {
        let Prepared { scop, dependences, .. } = *prepared;
        Context { scop, dependences, options, machine, ideal_cycles: ideal_cycles(prepared, machine) }
    }

    pub fn model(&self, group: &'a Group) -> Model<'a> {
        Model { arrays: &group.arrays, machine: self.machine }
    }

    pub(super) fn threading(&self) -> Threading {
        Threading::new(self.options)
    }
}

impl<'a> Site<'a> {
    pub fn new(context: Context<'a>, group: &'a Group) -> Site<'a> {
        Site { context, group, band: OnceCell::new(), perfect_nest: OnceCell::new() }
    }

    pub fn descend(&self) -> Descent {
        Descent::new(self.group.clone())
    }

    pub fn model(&self) -> Model<'a> {
        self.context.model(self.group)
    }

    pub fn allows(&self, action: Action) -> bool {
        self.context.options.allows(action)
    }

    /// The piece with the most instances.
    pub fn main(&self) -> &'a Piece {
        &self.group.pieces[self.group.heaviest()]
    }

    /// Hyperplanes along which no dependence runs backwards, so that their loops may be tiled and permuted.
    pub fn band(&self) -> Result<&[Hyperplane]> {
        memoized(&self.band, || Ok(band::find(self.group)?)).map(Vec::as_slice)
    }

    /// The group as a perfect nest, with the best roles for its loops, if it is one.
    pub(super) fn perfect_nest(&self) -> Result<Option<&Ranked<'a>>> {
        memoized(&self.perfect_nest, || perfect_nest::rank(self.context, self.group, self.band()?)).map(Option::as_ref)
    }
}
