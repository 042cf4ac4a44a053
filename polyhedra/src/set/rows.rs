//! Translation between expressions and the engine's rows.

use super::Params;
use crate::engine::{Poly, Row, Z, matrix};
use crate::{Aff, Atom, Constraint, Error, Int, Name, Result};

/// `known` and the parameters of `affs`.
pub fn params_of<'a>(known: &Params, affs: impl IntoIterator<Item = &'a Aff>) -> Params {
    let mut new: Vec<Name> = Vec::new();
    for aff in affs {
        aff.for_each_variable(&mut |atom| match atom {
            Atom::Param(name) if !known.contains(name) && !new.contains(name) => new.push(name.clone()),
            _ => {}
        });
    }
    if new.is_empty() {
        return known.clone();
    }
    new.extend_from_slice(known);
    new.sort();
    new.into()
}

/// The row of `aff` in `poly`, which gains the floors it lacks. `params` include those of `aff`.
pub fn row_of(poly: &mut Poly, params: &[Name], aff: &Aff) -> Result<Row> {
    let dims = poly.first_local() - 1 - params.len();
    let mut row = matrix::zeros(poly.width());
    row[0] = aff.constant_term().into();
    for (atom, factor) in aff.terms() {
        let column = match atom {
            Atom::Param(name) => 1 + params.iter().take_while(|other| *other != name).count(),
            Atom::Dim(dim) if *dim < dims => 1 + params.len() + dim,
            Atom::Dim(dim) => return Err(Error::Invalid(format!("there is no dimension {dim} in a tuple of {dims}"))),
            Atom::Floor(floor) if floor.denominator.is_zero() => return Err(aff.undefined()),
            Atom::Floor(floor) => {
                let numerator = row_of(poly, params, &floor.numerator)?;
                let column = poly.add_floor(&numerator, (&floor.denominator).into());
                row.resize(poly.width(), Z::ZERO);
                column
            }
        };
        row[column] += factor.into();
    }
    Ok(row)
}

pub fn constrain(poly: &mut Poly, params: &[Name], constraints: &[Constraint]) -> Result<()> {
    poly.inequalities.reserve(constraints.len());
    for constraint in constraints {
        let row = row_of(poly, params, &constraint.aff)?;
        poly.add(&row, constraint.is_equality);
    }
    Ok(())
}

/// Reads the rows of one poly. Its unknowns count as further dimensions.
pub struct Reader<'a> {
    poly: &'a Poly,
    params: &'a [Name],
    locals: Vec<Aff>,
}

impl<'a> Reader<'a> {
    pub fn new(poly: &'a Poly, params: &'a [Name]) -> Self {
        let mut reader = Reader { poly, params, locals: Vec::with_capacity(poly.locals()) };
        let mut next_dim = poly.first_local() - 1 - params.len();
        for column in poly.first_local()..poly.width() {
            let local = if poly.is_floor(column) {
                reader.aff(&poly.definition(column)[..column]).floor_div(poly.denominator(column))
            } else {
                next_dim += 1;
                Aff::dim(next_dim - 1)
            };
            reader.locals.push(local);
        }
        reader
    }

    pub fn aff(&self, row: &[Z]) -> Aff {
        let (variables, locals) = row[1..].split_at(self.poly.first_local() - 1);
        let atom = |index: usize| {
            self.params
                .get(index)
                .map_or_else(|| Atom::Dim(index - self.params.len()), |name| Atom::Param(name.clone()))
        };
        let used = variables.iter().enumerate().filter(|(_, entry)| !entry.is_zero());
        let plain =
            Aff::from_sorted(used.map(|(index, &entry)| (atom(index), Int::from(entry))).collect(), row[0].into());
        let used = locals.iter().zip(&self.locals).filter(|(entry, _)| !entry.is_zero());
        used.fold(plain, |sum, (&entry, local)| sum.add_scaled(&entry.into(), local))
    }

    pub fn constraints(&self) -> Vec<Constraint> {
        let mut constraints = Vec::with_capacity(self.poly.constraint_count());
        constraints
            .extend(self.poly.constraints().map(|(row, is_equality)| Constraint { aff: self.aff(row), is_equality }));
        constraints
    }
}
