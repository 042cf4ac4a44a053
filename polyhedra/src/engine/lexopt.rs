//! Lexicographic optima of a union.
//!
//! A *piece* is a poly over the inputs whose values are the outputs. Each disjunct is solved alone; then
//! wherever two pieces overlap, the overlap goes to the better one. The minimum of `y = x` and `y = 4`
//! is `x` for `x <= 4`, and 4 beyond.

use super::matrix::{self, Matrix, Row};
use super::untangle::{Split, Untangled};
use super::{Poly, Region, Z, pip, subtract};
use crate::{Result, budget};

/// The steps of the first turn in a [`race`], in passes over the poly.
const FIRST_TURN: u64 = 400;

/// Disjoint pieces that give the lexicographic minimum of `sign` times the last `outputs` variables.
pub fn optimum(polys: &[Poly], outputs: usize, sign: Z) -> Result<Vec<Poly>> {
    let mut best: Vec<Poly> = Vec::new();
    for poly in polys {
        let pieces = optimum_of_one(poly, outputs, sign)?;
        best = if best.is_empty() { pieces } else { merge(best, pieces)? };
    }
    if sign.is_negative() {
        best.iter_mut().for_each(|piece| matrix::negate(piece.values.entries_mut()));
    }
    Ok(best)
}

fn optimum_of_one(poly: &Poly, outputs: usize, sign: Z) -> Result<Vec<Poly>> {
    let mut poly = poly.with_room(2 * poly.locals());
    poly.values.reserve(outputs);
    for column in poly.first_local() - outputs..poly.first_local() {
        poly.values.push_zeros()[column] = sign;
    }
    poly.quantify(outputs);
    least_values(poly)
}

/// Disjoint pieces without unknowns, on which the values are the least that the unknowns of `poly` allow.
fn least_values(poly: Poly) -> Result<Vec<Poly>> {
    let mut pieces = Vec::new();
    let Some(mut poly) = poly.tidied()? else { return Ok(pieces) };
    loop {
        let first = poly.first_unknown();
        if poly.values.iter().all(|row| matrix::is_zero(&row[first..])) {
            return poly.make_explicit(&mut pieces).map(|()| pieces);
        }
        if poly.constraints().all(|(row, _)| matrix::is_zero(&row[1..first]) || matrix::is_zero(&row[first..])) {
            return constant_optimum(poly, &mut pieces).map(|()| pieces);
        }
        match if poly.is_tangled() { poly.untangle()? } else { Untangled::Stuck } {
            Untangled::Simpler => {}
            Untangled::Cases(split) => return race(&poly, &split),
            Untangled::Stuck => return by_cuts(poly),
        }
        let Some(simpler) = poly.tidied_nonempty()? else { return Ok(pieces) };
        poly = simpler;
    }
}

fn by_cuts(poly: Poly) -> Result<Vec<Poly>> {
    let mut pieces = Vec::new();
    pip::solve(poly, &mut pieces).map(|()| pieces)
}

/// Cutting planes and cases can each be a thousand times slower than the other, and nothing tells which beforehand.
/// So they take turns, with more steps each time.
fn race(poly: &Poly, split: &Split) -> Result<Vec<Poly>> {
    let by_cases = || split.cases(poly).try_fold(Vec::new(), |best, case| merge(best, least_values(case)?));
    let mut effort = FIRST_TURN * poly.weight();
    loop {
        if let Some(pieces) = budget::attempt(effort, || by_cuts(poly.clone()))? {
            return Ok(pieces);
        }
        effort = effort.saturating_mul(4);
        if let Some(pieces) = budget::attempt(effort, by_cases)? {
            return Ok(pieces);
        }
    }
}

/// Optimizes unknowns whose constraints involve no input, one value at a time. Unlike cutting planes,
/// this is polynomial in the size of the coefficients.
fn constant_optimum(poly: Poly, pieces: &mut Vec<Poly>) -> Result<()> {
    let first = poly.first_unknown();
    let mut region = Region::new(poly.clone())?;
    let mut piece = poly;
    for value in piece.values.iter_mut() {
        let mut objective = matrix::signed(value, Z::MINUS_ONE, Z::ZERO);
        objective[..first].fill(Z::ZERO);
        if !matrix::is_zero(&objective) {
            let Some(best) = region.maximum(&objective)? else { return Ok(()) };
            objective[0] = -best;
            region.add(&objective, true)?;
            value[first..].fill(Z::ZERO);
            value[0] -= best;
        }
    }
    piece.inequalities.retain(|_, row| matrix::is_zero(&row[first..]));
    piece.drop_unused_locals();
    pieces.push(piece);
    Ok(())
}

/// The parts of an overlap, by whose values are less there.
#[derive(Default)]
struct Contest {
    old: Vec<Poly>,
    new: Vec<Poly>,
    tie: Option<Poly>,
}

/// Compares two pieces. The parts have the values of their winner, and the tie has the old ones.
fn contest(old: &Poly, new: &Poly) -> Result<Option<Contest>> {
    budget::spend(2)?;
    if old.is_plainly_disjoint(new) {
        return Ok(None);
    }
    let mut both = old.clone();
    let mut columns = (0..new.first_local()).collect();
    both.adopt_locals(new, &mut columns);
    both.equalities.append_mapped(&new.equalities, &columns);
    both.inequalities.append_mapped(&new.inequalities, &columns);
    let new_values = new.values.mapped(both.width(), &columns);
    let mut overlap = Region::new(both)?;
    if !overlap.has_point()? {
        return Ok(None);
    }
    let mut contest = Contest::default();
    for (index, new_value) in new_values.iter().enumerate() {
        let mut excess = Row::from_slice(new_value);
        matrix::combine(&mut excess, Z::ONE, Z::MINUS_ONE, &overlap.poly.values[index]);
        if matrix::is_zero(&excess) {
            continue;
        }
        contest.old.extend(overlap.part(&matrix::signed(&excess, Z::ONE, Z::MINUS_ONE))?.map(|part| part.poly));
        let wins = overlap.part(&matrix::violation(&excess))?;
        contest.new.extend(wins.map(|part| Poly { values: new_values.clone(), ..part.poly }));
        overlap.add(&excess, true)?;
        if !overlap.has_point()? {
            return Ok(Some(contest));
        }
    }
    contest.tie = Some(overlap.poly);
    Ok(Some(contest))
}

/// The pointwise minimum of two lists of disjoint pieces.
fn merge(old: Vec<Poly>, new: Vec<Poly>) -> Result<Vec<Poly>> {
    let mut result = Vec::new();
    // For each new piece, the domains on which it has been dealt with.
    let mut new_losses: Vec<Vec<Poly>> = vec![Vec::new(); new.len()];
    for old in old {
        let mut old_losses = Vec::new();
        for (new, new_losses) in new.iter().zip(&mut new_losses) {
            let Some(mut contest) = contest(&old, new)? else { continue };
            if !contest.old.is_empty() || contest.new.is_empty() {
                new_losses.push(old.clone());
            }
            if !contest.new.is_empty() {
                old_losses.push(new.clone());
            }
            if !contest.old.is_empty() && !contest.new.is_empty() {
                contest.old.extend(contest.tie);
                for part in join(contest.old).into_iter().chain(contest.new) {
                    result.extend(part.tidied_nonempty()?);
                }
            }
        }
        remove(old, &old_losses, &mut result)?;
    }
    for (new, losses) in new.into_iter().zip(new_losses) {
        remove(new, &losses, &mut result)?;
    }
    Ok(result)
}

/// Turns `e >= 1` and `e = 0`, the last two parts that a contest found, into `e >= 0`.
fn join(mut parts: Vec<Poly>) -> Vec<Poly> {
    if let [.., strict, tie] = &mut parts[..]
        && tie.equalities.len() == strict.equalities.len() + 1
        && tie.inequalities.len() + 1 == strict.inequalities.len()
    {
        let last = tie.inequalities.len();
        strict.inequalities[last].copy_from_slice(&tie.equalities[strict.equalities.len()]);
        parts.pop();
    }
    parts
}

fn remove(piece: Poly, losses: &[Poly], result: &mut Vec<Poly>) -> Result<()> {
    if losses.is_empty() {
        result.push(piece);
        return Ok(());
    }
    subtract::subtract(&piece, losses, result)
}

/// The relation between a piece's inputs and its values, not simplified.
pub fn graph(piece: &Poly) -> Poly {
    let (first_output, outputs) = (piece.first_local(), piece.values.len());
    let mut graph =
        piece.with_variables(first_output - 1 + outputs, &(0..first_output).collect::<super::poly::Columns>());
    let mut values = std::mem::replace(&mut graph.values, Matrix::new(piece.width() + outputs));
    values.iter_mut().enumerate().for_each(|(output, row)| row[first_output + output] = Z::MINUS_ONE);
    graph.equalities.append(&values);
    graph
}
