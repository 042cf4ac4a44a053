//! Writing piecewise quasi-polynomials and their folds.

use std::fmt;

use super::{Comparison, Names, conjunction};
use crate::count::{Fold, PwQPolynomial, QPolynomial, Side, UnionPwQPolynomial};
use crate::engine::Scope;
use crate::set::rows::Reader;
use crate::{Name, Set};

type Piece<'a> = (&'a Set, &'a [QPolynomial]);

/// One element. The disjuncts share it, as the values of two elements would be added where they overlap.
fn element(f: &mut fmt::Formatter<'_>, (set, values): Piece, side: Option<Side>, params: &[Name]) -> fmt::Result {
    let scope = Scope::enter();
    let polys = set.polys(&scope);
    let names = |unknowns: usize| Names::new(set.tuple(), set.dims(), unknowns, params);
    let dims = names(0);
    if !set.tuple().is_params() {
        set.tuple().write(f, 0, &|dim| dims.of(dim))?;
        f.write_str(" -> ")?;
    }
    let text = |value: &QPolynomial| fmt::from_fn(|f| value.write(f, &|dim| dims.of(dim))).to_string();
    let list = values.iter().map(text).collect::<Vec<_>>().join(", ");
    match side {
        None => f.write_str(&list)?,
        Some(Side::Max) => write!(f, "max({list})")?,
        Some(Side::Min) => write!(f, "min({list})")?,
    }
    if set.is_plainly_universe() {
        return Ok(());
    }
    let mut disjuncts = Vec::new();
    for poly in polys.iter() {
        let names = names(poly.width() - poly.first_unknown());
        let constraints = Reader::new(poly, set.param_names()).constraints();
        let text = conjunction(constraints.iter().map(Comparison::of).collect(), &names);
        disjuncts.push(match &names.0[set.dims()..] {
            [] if polys.len() == 1 || constraints.len() == 1 => text,
            [] => format!("({text})"),
            unknowns => format!("exists ({} : {text})", unknowns.join(", ")),
        });
    }
    write!(f, " : {}", if disjuncts.is_empty() { "false".into() } else { disjuncts.join(" or ") })
}

fn write_all(f: &mut fmt::Formatter<'_>, pieces: &[Piece], side: Option<Side>) -> fmt::Result {
    let mut params: Vec<Name> = Vec::new();
    for (set, values) in pieces {
        params.extend_from_slice(set.param_names());
        params.extend(values.iter().flat_map(QPolynomial::params));
    }
    params.sort();
    params.dedup();
    if !params.is_empty() {
        write!(f, "[{}] -> ", params.join(", "))?;
    }
    f.write_str("{")?;
    for (index, &piece) in pieces.iter().enumerate() {
        f.write_str(if index == 0 { " " } else { "; " })?;
        element(f, piece, side, &params)?;
    }
    f.write_str(" }")
}

fn pieces_of(function: &PwQPolynomial) -> impl Iterator<Item = Piece<'_>> {
    function.pieces().iter().map(|(set, value)| (set, std::slice::from_ref(value)))
}

impl fmt::Display for PwQPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pieces().is_empty() {
            return write_all(f, &[(&Set::universe(self.tuple().clone()), &[0.into()])], None);
        }
        write_all(f, &pieces_of(self).collect::<Vec<_>>(), None)
    }
}

impl fmt::Display for UnionPwQPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_all(f, &self.iter().flat_map(pieces_of).collect::<Vec<_>>(), None)
    }
}

impl fmt::Display for Fold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pieces().is_empty() {
            return write_all(f, &[(&Set::empty(self.tuple().clone()), &[0.into()])], Some(self.side()));
        }
        let pieces: Vec<Piece> = self.pieces().iter().map(|(set, values)| (set, &values[..])).collect();
        write_all(f, &pieces, Some(self.side()))
    }
}

macro_rules! debug_as_display {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}
debug_as_display!(PwQPolynomial, UnionPwQPolynomial, Fold);
