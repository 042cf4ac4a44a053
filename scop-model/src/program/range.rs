//! Proves, by bounding magnitudes, that a loop program's arithmetic fits in 64 bits.

use super::code::Code;
use super::division::Division;
use super::lanes::Lanes;
use super::tile::Tile;
use crate::Scop;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Error, Int, Name, Result};
use std::collections::HashMap;

/// Leaves room for a last step past a bound, and for the difference of two bounds.
const LIMIT: i128 = 1 << 61;

pub(super) fn overflow() -> Error {
    Error::Unbounded
}

pub(super) fn check(scop: &Scop, code: &Code) -> Result<()> {
    let mut params = HashMap::new();
    for name in scop.params.keys() {
        let bounds = [scop.context.minimum(&Aff::param(name)), scop.context.maximum(&Aff::param(name))];
        if let [Ok(low), Ok(high)] = bounds {
            params.insert(name.clone(), low.unwrap_or_default().abs().max(high.unwrap_or_default().abs()));
        }
    }
    Magnitudes { scop, params }.code(code, &mut Vec::new())
}

struct Magnitudes<'a> {
    scop: &'a Scop,
    params: HashMap<Name, Int>,
}

fn fitting(magnitude: Option<i128>) -> Result<i128> {
    magnitude.map(i128::abs).filter(|&magnitude| magnitude <= LIMIT).ok_or_else(overflow)
}

impl Magnitudes<'_> {
    fn expr(&self, expr: &Expr, counters: &[i128]) -> Result<i128> {
        let of = |expr: &Expr| self.expr(expr, counters);
        let largest = |exprs: &mut dyn Iterator<Item = &Expr>| {
            exprs.map(of).try_fold(1, |largest, next| Ok::<_, Error>(next?.max(largest)))
        };
        fitting(match expr {
            Expr::Constant(value) => value.to_i128(),
            Expr::Param(name) => self.params.get(name).and_then(Int::to_i128),
            Expr::Counter(depth) => counters.get(*depth).copied(),
            Expr::Add(a, b) | Expr::Sub(a, b) => Some(of(a)? + of(b)?),
            Expr::Scale(factor, a) => Some(fitting(factor.to_i128())? * of(a)?),
            Expr::FloorDiv(a, divisor) => Some(of(a)? / fitting(divisor.to_i128())? + 1),
            Expr::Mod(a, divisor) => of(a).map(|_| divisor.to_i128())?,
            Expr::Min(all) | Expr::Max(all) => Some(largest(&mut all.iter())?),
            Expr::Select(condition, a, b) => Some(largest(&mut [condition, a, b].into_iter().map(|e| &**e))?),
            Expr::AtLeast(a, b) | Expr::Equal(a, b) => of(a).and(of(b)).map(|_| Some(1))?,
            Expr::And(all) | Expr::Or(all) => largest(&mut all.iter()).map(|_| Some(1))?,
        })
    }

    fn affs<'a>(&self, mut affs: impl Iterator<Item = &'a Aff>, counters: &[i128]) -> Result<()> {
        affs.try_for_each(|aff| self.expr(&Expr::from_aff(aff), counters).map(drop))
    }

    fn exprs(&self, exprs: &[Expr], counters: &[i128]) -> Result<Vec<i128>> {
        exprs.iter().map(|expr| self.expr(expr, counters)).collect()
    }

    fn code(&self, code: &Code, counters: &mut Vec<i128>) -> Result<()> {
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.code(code, counters)),
            Code::If(condition, then, otherwise) => {
                self.expr(condition, counters)?;
                self.code(then, counters).and(self.code(otherwise, counters))
            }
            Code::For(header) => {
                let magnitude = self.expr(&header.lower, counters)?.max(self.expr(&header.upper, counters)?);
                if let Some(Division { grains, last, loops }) = header.division.as_deref() {
                    self.expr(last, counters)?;
                    let most = loops.values().copied().max().unwrap_or(1);
                    fitting((magnitude + 1).checked_mul(i128::from(grains * most)))?;
                }
                counters.resize(header.depth, 0);
                counters.push(fitting(Some(magnitude + i128::from(header.step)))?);
                self.code(&header.body, counters)
            }
            Code::Run(statement, arguments) => self.body(*statement, &self.exprs(arguments, counters)?),
            Code::Tile(tile, arguments) => self.tile(tile, self.exprs(arguments, counters)?),
        }
    }

    /// Plain affine values may wrap, since only their low bits count.
    fn body(&self, statement: usize, dims: &[i128]) -> Result<()> {
        let indices = self.scop.statements[statement].body.values().flat_map(|node| node.indices());
        let exact = indices.filter(|index| index.as_aff().is_none_or(Aff::has_floors));
        self.affs(exact.flat_map(|index| index.affs()), dims)
    }

    fn tile(&self, tile: &Tile, mut dims: Vec<i128>) -> Result<()> {
        for (lower, upper) in &tile.loops {
            dims.push(self.expr(lower, &dims)?.max(self.expr(upper, &dims)?));
        }
        dims.extend([tile.shape.rows, tile.shape.lanes()].map(i128::from));
        self.affs(tile.full.affs(), &dims)?;
        self.affs(
            tile.promoted
                .iter()
                .flat_map(|promoted| promoted.touched.iter().chain(&promoted.stored))
                .flat_map(Lanes::affs),
            &dims,
        )?;
        tile.parts.iter().try_for_each(|part| self.affs(part.lanes.affs(), &dims).and(self.body(part.statement, &dims)))
    }
}
