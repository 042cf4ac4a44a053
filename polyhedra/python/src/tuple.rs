//! `Tuple`, and expressions by the names of a tuple's dimensions.

use conure_polyhedra::{Aff, Atom, Error, Name, Set, Tuple};
use pyo3::prelude::*;

use crate::convert::{Axis, Operand, Text};

class! {
    /// The shape of a point, such as `Tuple("S[i, j]")`. That of a parameter set is `Tuple("")`.
    PyTuple(Tuple) as "Tuple"
}

impl Text for Tuple {
    fn read(text: &str) -> Result<Tuple, Error> {
        match format!("{{ {text} : }}").parse::<Set>() {
            Ok(set) if set.is_plainly_universe() => Ok(set.tuple().clone()),
            Ok(_) => Err(Error::Invalid(format!("the entries of the tuple {text} must be distinct names"))),
            Err(Error::Syntax { line: 1, column, message }) => {
                Err(Error::Syntax { line: 1, column: column.saturating_sub(2), message })
            }
            Err(error) => Err(error),
        }
    }
}

methods! { PyTuple as tuple:
    /// The name, if there is one.
    #[getter] name() => tuple.name().cloned();
    /// The name of each dimension, or `None` where it has none.
    #[getter] dim_names() => dim_names(tuple);
    /// The two halves of a pair `[A[i] -> B[j]]`, or else `None`.
    #[getter] halves() => tuple.as_pair().map(|(first, second)| (first.clone(), second.clone()));
    /// The position of a dimension.
    index(dim: Axis) => tuple.position(dim)?;
    /// The same shape under another name.
    with_name(name: Name);
}

#[pymethods]
impl PyTuple {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __eq__(&self, other: Operand<Tuple>) -> bool {
        self.0 == other.0
    }

    fn __hash__(&self) -> u64 {
        hash(&self.0)
    }
}

pub fn hash(tuple: &Tuple) -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(), tuple)
}

pub fn dim_names(tuple: &Tuple) -> Vec<Option<Name>> {
    (0..tuple.len()).map(|dim| tuple.dim_name(dim).cloned()).collect()
}

/// The text of each atom over `tuple`. Primes keep the dimensions apart from each other and from `params`.
pub fn atom_names(tuple: &Tuple, params: Vec<Name>) -> impl Fn(&Atom) -> String {
    let (first, mut names) = (params.len(), params);
    for (dim, given) in dim_names(tuple).into_iter().enumerate() {
        let mut name = given.unwrap_or_else(|| format!("i{dim}").into());
        while names.contains(&name) {
            name = format!("{name}'").into();
        }
        names.push(name);
    }
    move |atom| spelled(&atom.clone().into(), &names[first..])
}

/// Substituting names would reorder the terms inside a floor and so change its form, so the text is built here.
fn spelled(aff: &Aff, dims: &[Name]) -> String {
    let term = |(atom, factor): &(Atom, conure_polyhedra::Int)| {
        let text = match atom {
            Atom::Param(name) => name.to_string(),
            Atom::Dim(dim) => dims[*dim].to_string(),
            Atom::Floor(floor) => format!("floor(({})/{})", spelled(&floor.numerator, dims), floor.denominator),
        };
        if *factor == 1 { text } else { format!("{factor}*{text}") }
    };
    let constant = (!aff.constant_term().is_zero()).then(|| aff.constant_term().to_string());
    aff.terms().iter().map(term).chain(constant).collect::<Vec<_>>().join(" + ").replace("+ -", "- ")
}
