//! Recovers the dimensions of an array from the strides in its offsets.
//!
//! Offsets are divided by the strides, largest first (after Grosser et al., "Optimistic
//! delinearization of parametrically sized arrays"): `8·n·i + 8·n - 8·j - 8` gives `[i + 1][-j - 1]`,
//! and a borrow makes that `[i][n - j - 1]`. Any such split is exact. What needs a test, if the array
//! is written, is that different subscripts are different cells: each stride must be at least the
//! reach of the dimensions inside it.

use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Monomial, Poly, Var};
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::{AssumptionKind, Definition, InvariantId};
use crate::ir::ValueKind;
use conure_polyhedra::Int;
use std::collections::BTreeMap;

/// The most sets of strides that are compared.
const MAX_OPTIONS: usize = 8;
/// The shortest constant row that a subscript of unknown range is taken to stay within.
const MIN_ROW: i64 = 16;

/// Where an access falls, from its array's base.
#[derive(Clone)]
pub(super) struct Offset {
    pub bytes: Poly,
    pub size: u32,
    pub at: VertexId,
}

#[derive(Clone)]
pub(super) struct Shape {
    /// The bytes from the base to the cell whose subscripts are all zero.
    pub origin: Poly,
    /// In bytes, outermost first. The last is the size of a cell.
    pub strides: Vec<Poly>,
    /// For each access, one per stride.
    pub subscripts: Vec<Vec<Poly>>,
}

impl Builder<'_> {
    /// Only if the base `can_move` does the origin take what all subscripts share.
    pub(super) fn shape(&mut self, offsets: &mut [Offset], is_written: bool, can_move: bool) -> Built<Shape> {
        self.assume_unit_stride(offsets)?;
        offsets.iter_mut().for_each(|offset| offset.bytes = self.simplify(&offset.bytes, Some(offset.at)));
        let mut shapes: Vec<Shape> =
            self.stride_options(offsets).into_iter().filter_map(|strides| divide(offsets, strides)).collect();
        for shape in &mut shapes {
            if can_move {
                self.move_to_origin(shape);
            }
            self.borrow(shape, offsets)?;
            into_cells(shape, offsets);
        }
        if let Some(mut shape) = self.tightest(shapes, offsets)? {
            if is_written {
                self.refuse_flat_loops(&shape, offsets)?;
            }
            if !is_written || self.assume_distinct(&shape, offsets).if_affine()?.is_some() {
                let whole = shape.clone();
                self.split_constant_rows(&mut shape, offsets)?;
                let outer = whole.strides.len() - 1;
                let inner = Shape {
                    origin: Poly::default(),
                    strides: shape.strides[outer..].to_vec(),
                    subscripts: shape.subscripts.iter().map(|row| row[outer..].to_vec()).collect(),
                };
                let is_distinct = !is_written || self.assume_distinct(&inner, offsets).if_affine()?.is_some();
                return Ok(if is_distinct { shape } else { whole });
            }
        }
        let subscripts = offsets.iter().map(|offset| vec![offset.bytes.clone()]).collect();
        let mut flat = Shape { origin: Poly::default(), strides: vec![Poly::constant(1)], subscripts };
        if can_move {
            self.move_to_origin(&mut flat);
        }
        into_cells(&mut flat, offsets);
        Ok(flat)
    }

    /// What each variable that varies is multiplied by, made positive.
    pub(super) fn slopes(&self, offset: &Poly, at: VertexId) -> Vec<Poly> {
        let offset = self.simplify(offset, Some(at));
        let mut vars: Vec<&Var> = offset.vars().filter(|var| !var.is_invariant()).collect();
        vars.sort();
        vars.dedup();
        // A remainder such as `j - 2·floor(j / 2)` goes nowhere, so it is no part of the stride of `j`.
        let drift = |var: &Var| -> Int {
            let of_term = |(monomial, coefficient): &(Monomial, Int)| match monomial.as_slice() {
                [Var::Floor(floor)] => Some((floor.0.split(var)?.0.as_constant()? * coefficient).floor_div(&floor.1)),
                _ => None,
            };
            offset.terms().iter().filter_map(of_term).sum()
        };
        let slope = |var: &Var| match offset.filter(|monomial| monomial.contains(var)).divide(&var.clone().into()).0 {
            slope if slope.degree() > 0 => slope + Poly::constant(drift(var)),
            slope => slope,
        };
        let positive =
            |slope: Poly| if slope.leading_term().is_some_and(|term| term.1.is_negative()) { -slope } else { slope };
        vars.into_iter().map(slope).filter(Poly::is_invariant).map(positive).collect()
    }

    /// If every stride of a matrix is a number of bytes from a descriptor, assumes that the first is one cell.
    fn assume_unit_stride(&mut self, offsets: &[Offset]) -> Built<()> {
        let mut strides = Vec::new();
        for slope in offsets.iter().flat_map(|offset| self.slopes(&offset.bytes, offset.at)) {
            let Some(&Var::Symbol(id)) = slope.as_var() else { return Ok(()) };
            let origin = self.invariants[id].origin.map(|value| &self.function.values[value].kind);
            let (Some(ValueKind::Load(from)), Definition::Input(_) | Definition::Load { .. }) =
                (origin, &self.invariants[id].definition)
            else {
                return Ok(());
            };
            strides.push((self.root(from.pointer).1, id));
        }
        strides.sort_unstable();
        strides.dedup();
        match (strides.as_slice(), offsets.iter().map(|offset| offset.size).min()) {
            (&[(_, first), _, ..], Some(size @ 2..)) => {
                self.rewrite(first, Poly::constant(i64::from(size)), AssumptionKind::UnitStride)
            }
            _ => Ok(()),
        }
    }

    /// The ways to pick the run-time strides. `a[j][i]` with `j` counted from `i` has the slopes `n` and
    /// `n + 1`, and either could be the length of a row.
    fn stride_options(&self, offsets: &[Offset]) -> Vec<Vec<Poly>> {
        let slopes: Vec<Poly> = offsets.iter().flat_map(|offset| self.slopes(&offset.bytes, offset.at)).collect();
        let mut groups: Vec<(Monomial, Vec<Poly>)> = Vec::new();
        let mut monomials: BTreeMap<Monomial, Int> = BTreeMap::new();
        for slope in slopes.iter().filter(|slope| slope.degree() > 0) {
            for (monomial, coefficient) in slope.without_constant().terms() {
                let common = monomials.entry(monomial.clone()).or_default();
                *common = common.gcd(coefficient);
            }
            let lead = slope.leading_term().map(|term| term.0.clone()).unwrap_or_default();
            match groups.iter_mut().find(|group| group.0 == lead) {
                Some(group) => group.1.extend((!group.1.contains(slope)).then(|| slope.clone())),
                None => groups.push((lead, vec![slope.clone()])),
            }
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.0.len()));
        let mut options = vec![Vec::new()];
        for (_, mut members) in groups {
            members.sort_by_key(|member| (member.leading_term().map(|term| term.1.clone()), member.terms().len()));
            options = members
                .iter()
                .flat_map(|member| options.iter().map(|outer| [&outer[..], std::slice::from_ref(member)].concat()))
                .collect();
            options.truncate(MAX_OPTIONS);
        }
        let mut by_monomial: Vec<Poly> =
            monomials.into_iter().map(|(monomial, common)| Poly::term(monomial, common)).collect();
        by_monomial.sort_by_key(|stride| std::cmp::Reverse(stride.degree()));
        if options.iter().all(|option| {
            option.len() != by_monomial.len() || !option.iter().all(|stride| by_monomial.contains(stride))
        }) {
            options.push(by_monomial);
        }
        options
    }

    /// Moves into the origin what all accesses share, unless the domains speak of it too.
    fn move_to_origin(&self, shape: &mut Shape) {
        let is_known = |var: &Var| {
            let bounds = self.graph.levels.values().filter_map(|level| Some(&level.trips.as_ref()?.last));
            bounds.chain(&shape.strides).any(|poly| poly.mentions(var))
        };
        for dim in 0..shape.strides.len() {
            let shared = shape.subscripts[0][dim].invariant_part().without_constant();
            let is_shared = |term: &&(Monomial, Int)| {
                !matches!(term.0.as_slice(), [var] if is_known(var))
                    && shape.subscripts.iter().all(|row| row[dim].terms().contains(term))
            };
            let shared: Poly = shared.terms().iter().filter(is_shared).cloned().collect();
            shape.subscripts.iter_mut().for_each(|row| row[dim] = &row[dim] - &shared);
            shape.origin = &shape.origin + shared * &shape.strides[dim];
        }
    }

    /// Makes subscripts that are always negative count from the start of the row before.
    fn borrow(&mut self, shape: &mut Shape, offsets: &[Offset]) -> Built<()> {
        for dim in (1..shape.strides.len()).rev() {
            let (row, rest) = shape.strides[dim - 1].divide(&shape.strides[dim]);
            let mut negative = Vec::new();
            let mut has_halo = !rest.is_zero();
            for (position, (subscripts, offset)) in shape.subscripts.iter().zip(offsets).enumerate() {
                let subscript = &subscripts[dim];
                if self.is_non_negative(subscript, Some(offset.at)) {
                    continue;
                }
                let Some(most) = self.upper_bound(subscript, offset.at).if_affine()? else { continue };
                if self.is_non_negative(&(-most - 1), None) {
                    negative.push(position);
                } else if let Some(least) = self.lower_bound(subscript, offset.at).if_affine()? {
                    has_halo |= least.as_constant().is_some_and(|least| least.is_negative());
                }
            }
            for position in negative.into_iter().filter(|_| !has_halo) {
                let subscripts = &mut shape.subscripts[position];
                (subscripts[dim - 1], subscripts[dim]) = (&subscripts[dim - 1] - 1, &subscripts[dim] + &row);
            }
        }
        Ok(())
    }

    /// How far apart the subscripts of one dimension can be, cells covered included.
    fn spread(&mut self, shape: &Shape, dim: usize, offsets: &[Offset]) -> Built<Poly> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for (subscripts, offset) in shape.subscripts.iter().zip(offsets) {
            let more = if dim + 1 == shape.strides.len() { i64::from(shape.span(offset.size)) - 1 } else { 0 };
            lows.push(self.lower_bound(&subscripts[dim], offset.at)?);
            highs.push(self.upper_bound(&subscripts[dim], offset.at)? + more);
        }
        Ok(self.greatest(highs, None) - self.least(lows, None))
    }

    /// The shape whose rows overlap least at typical sizes; the first of several.
    fn tightest(&mut self, mut shapes: Vec<Shape>, offsets: &[Offset]) -> Built<Option<Shape>> {
        let mut fits = Vec::new();
        for shape in shapes.iter().filter(|_| shapes.len() > 1) {
            let (mut excess, mut width) = (Int::default(), Int::default());
            let typical = |size: Option<Int>| size.map_or(Int::from(i64::MAX), |size| size.max(Int::default()));
            for dim in 1..shape.strides.len() {
                let reach =
                    self.spread(shape, dim, offsets).if_affine()?.map(|spread| (spread + 1) * &shape.strides[dim]);
                excess += typical(reach.as_ref().and_then(|reach| self.sample(&(reach - &shape.strides[dim - 1]))));
                width += typical(reach.and_then(|reach| self.sample(&reach)));
            }
            fits.push((excess, width));
        }
        let best = (0..fits.len()).min_by_key(|&position| &fits[position].0).unwrap_or(0);
        // Loops that start on the diagonal step by a row and a cell. The rows are no wider for that.
        let is_plain = |shape: &Shape| shape.strides.iter().all(|stride| stride.terms().len() == 1);
        let plain = (0..fits.len()).find(|&other| is_plain(&shapes[other]) && fits[other] == fits[best]);
        Ok((!shapes.is_empty()).then(|| shapes.swap_remove(plain.unwrap_or(best))))
    }

    /// Splits the innermost subscript by its constant strides, smallest first: rows of a fixed length,
    /// and the fields of a struct.
    fn split_constant_rows(&mut self, shape: &mut Shape, offsets: &[Offset]) -> Built<()> {
        let (dim, mut tried) = (shape.strides.len() - 1, Int::from(1));
        loop {
            let terms = shape.subscripts.iter().flat_map(|row| row[dim].terms());
            let mut lengths: Vec<Int> =
                terms.filter(|term| !term.0.iter().all(Var::is_invariant)).map(|term| term.1.abs()).collect();
            lengths.retain(|length| {
                let is_whole = |row: &Vec<Poly>| keeps_floors_whole(&without_remainders(&row[dim], length), length);
                *length > tried && shape.subscripts.iter().all(is_whole)
            });
            lengths.sort();
            lengths.dedup();
            let Some(shortest) = lengths.first().cloned() else { return Ok(()) };
            let mut best: Option<(Int, Shape)> = None;
            for length in lengths.into_iter().take_while(|length| *length < &shortest + &shortest).take(4) {
                let split = self.with_rows(shape, dim, &length, offsets)?;
                let spread = self.spread(&split, dim + 1, offsets).if_affine()?;
                let fits = |spread: &Poly| match self.range(spread, None) {
                    range if range.high < length => true,
                    range => range.low < length && length >= MIN_ROW,
                };
                if let Some(typical) = spread.filter(fits).and_then(|spread| self.sample(&spread))
                    && best.as_ref().is_none_or(|best| typical < best.0)
                {
                    best = Some((typical, split));
                }
                tried = length;
            }
            if let Some((_, split)) = best {
                (*shape, tried) = (split, Int::from(1));
            }
        }
    }

    /// Splits one dimension into rows of a constant length.
    fn with_rows(&mut self, shape: &Shape, dim: usize, length: &Int, offsets: &[Offset]) -> Built<Shape> {
        let nearest = |value: &Int| (value + length.floor_div(&2.into())).floor_div(length);
        let mut split = shape.clone();
        split.strides.insert(dim, &shape.strides[dim] * Poly::constant(length));
        for (subscripts, offset) in split.subscripts.iter_mut().zip(offsets) {
            let toward_zero = |value: &Int| if value.is_negative() { -nearest(&-value) } else { nearest(value) };
            let is_half = |value: &Int| value.abs() + value.abs() == *length;
            let row = without_remainders(&subscripts[dim], length)
                .without_constant()
                .map_coefficients(|c| if is_half(c) { Int::default() } else { toward_zero(c) });
            let column = &subscripts[dim] - &row * Poly::constant(length);
            let least = self.lower_bound(&column, offset.at).if_affine()?.and_then(|least| least.as_constant());
            let most = self.upper_bound(&column, offset.at).if_affine()?.and_then(|most| most.as_constant());
            let carry = least.or(most).map_or_else(|| nearest(&column.constant_term()), |end| end.floor_div(length));
            subscripts[dim] = column - Poly::constant(&carry * length);
            subscripts.insert(dim, row + Poly::constant(carry));
        }
        Ok(split)
    }

    /// Fails if a loop runs through a matrix as through one long row, since the guard would never pass.
    fn refuse_flat_loops(&mut self, shape: &Shape, offsets: &[Offset]) -> Built<()> {
        for dim in 1..shape.strides.len() {
            let (mut flat, mut known) = (Vec::new(), shape.strides[dim - 1].clone());
            for (subscripts, offset) in shape.subscripts.iter().zip(offsets) {
                let Some(most) = self.upper_bound(&subscripts[dim], offset.at).if_affine()? else { continue };
                if subscripts[..dim].iter().all(Poly::is_invariant) && !subscripts[dim].is_invariant() {
                    flat.push((most * &shape.strides[dim], offset.at));
                } else {
                    let counts =
                        (0..self.graph.depth(offset.at)).filter_map(|depth| self.graph.trips(offset.at, depth));
                    let sizes = counts.map(|trips| trips.last.invariant_part()).chain([most]);
                    known = sizes.fold(known, |sum, size| sum + size.map_coefficients(Int::abs) * &shape.strides[dim]);
                }
            }
            flat.retain(|(most, _)| {
                let is_related = most.degree() == 0 || most.any(&mut |var| self.is_mentioned(var, &known));
                !is_related || most.degree() > known.degree()
            });
            // Outside other loops, a flat loop is better off in a SCoP of its own.
            if let Some(&Var::Symbol(row)) = shape.strides[dim - 1].divide(&shape.strides[dim]).0.as_var()
                && let Some(width) = self.invariants[row].origin
            {
                for &(_, at) in &flat {
                    if let depth @ 2.. = self.graph.depth(at) {
                        self.ask_for_rows(depth - 1, width, at);
                    }
                }
            }
            if let Some(&(_, at)) = flat.first() {
                return Err(Failure::in_block(Reason::FlatLoop, self.function, self.graph.vertices[at].block));
            }
        }
        Ok(())
    }

    /// Whether a variable is in a polynomial, or is a symbol for something made of that polynomial's.
    fn is_mentioned(&self, var: &Var, poly: &Poly) -> bool {
        let &Var::Symbol(id) = var else { return false };
        let definition = &self.invariants[id].definition;
        let is_part = |part: InvariantId| poly.mentions(&Var::Symbol(part));
        let parts = definition.inputs();
        is_part(id) || matches!(definition, Definition::Exact(_)) && parts.into_iter().any(is_part)
    }

    /// Has the guard test that different subscripts are different cells.
    fn assume_distinct(&mut self, shape: &Shape, offsets: &[Offset]) -> Built<()> {
        let dims = shape.strides.len();
        let is_multiple = |dim: usize| shape.strides[dim].divide(&shape.strides[dim + 1]).1.is_zero();
        let run_time = shape.strides.iter().filter(|stride| stride.degree() > 0).count();
        // Unrelated strides, as from a descriptor, may be in any order.
        let orders: &[&[usize]] = match run_time {
            _ if (1..run_time).all(|dim| is_multiple(dim - 1)) => &[&[]],
            2 => &[&[], &[1, 0]],
            3 => &[&[], &[0, 2, 1], &[1, 0, 2], &[1, 2, 0], &[2, 0, 1], &[2, 1, 0]],
            _ => &[&[]],
        };
        let mut alternatives = Vec::new();
        for order in orders {
            let order: Vec<usize> = order.iter().copied().chain(order.len()..dims).collect();
            let (mut reach, mut tests) = (shape.strides[dims - 1].clone(), Vec::new());
            for pair in order.windows(2).rev() {
                let (outer, inner) = (&shape.strides[pair[0]], &shape.strides[pair[1]]);
                let spread = self.spread(shape, pair[1], offsets)?;
                reach = reach + &spread * inner;
                let (ratio, rest) = outer.divide(inner);
                tests.push(Condition::non_negative(if rest.is_zero() { ratio - spread - 1 } else { outer - &reach }));
                // The reach is right only for strides that are not negative.
                tests.push(Condition::non_negative(outer - 1));
            }
            alternatives.push(Condition::all(tests));
        }
        let condition = self.decide(&Condition::any_of(alternatives), None);
        if condition.as_constant() == Some(false) {
            not_affine()
        } else {
            self.assume(&condition, AssumptionKind::InRange)
        }
    }
}

impl Shape {
    pub fn cell(&self) -> u32 {
        self.strides.last().and_then(|cell| cell.as_constant()?.to_i64()).map_or(1, |cell| cell as u32)
    }

    /// The cells that an access of `size` bytes covers.
    pub fn span(&self, size: u32) -> u32 {
        size / self.cell()
    }
}

/// A subscript without the remainders that stay within one row of some length, as in `a[i][(i + shift) % length]`.
/// The floor in such a remainder looks like a step from row to row, but only takes back what its numerator adds.
fn without_remainders(subscript: &Poly, length: &Int) -> Poly {
    let remainder = |(monomial, coefficient): &(Monomial, Int)| {
        let [quotient] = monomial.as_slice() else { return None };
        // A quotient that is rounded towards zero is a choice of two floors.
        let rounded = if let Var::Select(select) = quotient { select.1.as_var()? } else { quotient };
        let Var::Floor(floor) = rounded else { return None };
        let (numerator, divisor) = (&floor.0, &floor.1);
        let fits = !quotient.is_invariant() && coefficient.floor_mod(divisor).is_zero() && coefficient.abs() <= *length;
        let added = numerator * Poly::constant(-coefficient.floor_div(divisor));
        let rest =
            (subscript - &added).filter(|term| term.iter().any(|var| !var.is_invariant() && added.mentions(var)));
        let rest = rest.filter(|term| term != monomial.as_slice());
        (fits && rest.content().floor_mod(length).is_zero())
            .then(|| added + Poly::term(monomial.clone(), coefficient.clone()))
    };
    subscript.terms().iter().filter_map(remainder).fold(subscript.clone(), |rest, remainder| rest - remainder)
}

/// Whether rows of some length would keep each floor in a subscript together with the counters in it.
fn keeps_floors_whole(subscript: &Poly, length: &Int) -> bool {
    subscript.vars().filter(|var| matches!(var, Var::Floor(_)) && !var.is_invariant()).all(|floor| {
        let is_related = |var: &Var| !var.is_invariant() && floor.any(&mut |inner| inner == var);
        subscript.filter(|monomial| monomial.iter().any(is_related)).content().floor_mod(length).is_zero()
    })
}

/// Divides each offset by the strides in turn. What remains is a last subscript, in bytes.
fn divide(offsets: &[Offset], mut strides: Vec<Poly>) -> Option<Shape> {
    let mut subscripts = Vec::new();
    for offset in offsets {
        let (mut row, mut rest) = (Vec::new(), offset.bytes.clone());
        for stride in &strides {
            let (quotient, remainder) = rest.divide(stride);
            row.push(quotient);
            rest = remainder;
        }
        row.push(rest);
        let is_linear = |term: &(Monomial, Int)| term.0.len() <= 1 || term.0.iter().all(Var::is_invariant);
        subscripts.push(Some(row).filter(|row| row.iter().flat_map(Poly::terms).all(is_linear))?);
    }
    strides.push(Poly::constant(1));
    Some(Shape { origin: Poly::default(), strides, subscripts })
}

/// Counts the last subscript in the largest cells that every access covers whole.
fn into_cells(shape: &mut Shape, offsets: &[Offset]) {
    let dim = shape.strides.len() - 1;
    let start = shape.subscripts[0][dim].constant_term();
    let sizes = || offsets.iter().map(|offset| Int::from(i64::from(offset.size)));
    let steps = shape.subscripts.iter().map(|row| (&row[dim] - Poly::constant(&start)).content());
    let cell = sizes().chain(steps).fold(Int::default(), |cell, bytes| cell.gcd(&bytes));
    let cell = if sizes().any(|size| size == cell) { cell } else { cell.gcd(&8.into()) };
    shape.origin = &shape.origin + Poly::constant(start.floor_mod(&cell));
    shape.subscripts.iter_mut().for_each(|row| row[dim] = row[dim].floor_div(&cell));
    shape.strides[dim] = Poly::constant(cell);
}
