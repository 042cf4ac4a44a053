//! The numbering of parameters, dimensions and floors as the variables of polynomials.

use indexmap::IndexSet;

use super::QPolynomial;
use super::polynomial::{Polynomial, Variable};
use crate::{Aff, Atom, Int, Result};

/// Variable `k` is the `k`th atom.
#[derive(Default)]
pub struct Symbols(IndexSet<Atom, rustc_hash::FxBuildHasher>);

impl Symbols {
    /// Numbers distinct `atoms` in their order.
    pub fn new(atoms: impl IntoIterator<Item = Atom>) -> Symbols {
        Symbols(atoms.into_iter().collect())
    }

    pub fn atom(&self, variable: Variable) -> &Atom {
        &self.0[variable as usize]
    }

    fn variable(&mut self, atom: &Atom) -> Variable {
        self.0.get_index_of(atom).unwrap_or_else(|| self.0.insert_full(atom.clone()).0) as Variable
    }

    pub fn linear(&mut self, aff: &Aff) -> Polynomial {
        // `floor((e + 1)/2)` is `e - floor(e/2)`. With one spelling for the two, more terms cancel.
        for (atom, factor) in aff.terms().iter().rev() {
            let Atom::Floor(floor) = atom else { break };
            if floor.denominator == 2 && *floor.numerator.constant_term() == 1 {
                let even = &floor.numerator - 1;
                let change = &even - even.floor_div(2) - Aff::from(atom.clone());
                return self.linear(&aff.add_scaled(factor, &change));
            }
        }
        let terms = aff.terms().iter().map(|(atom, factor)| (self.variable(atom), factor.clone()));
        Polynomial::linear(terms, aff.constant_term().clone())
    }

    /// `value` in this numbering.
    pub fn adopt(&mut self, value: &QPolynomial) -> Polynomial {
        let variables: Vec<Variable> = value.atoms.iter().map(|atom| self.variable(atom)).collect();
        value.polynomial.clone().renamed(|variable| variables[variable as usize])
    }

    /// The inverse of `adopt`.
    pub fn name(&self, polynomial: Polynomial) -> QPolynomial {
        let used = polynomial.variables();
        let mut sorted = used.clone();
        sorted.sort_by(|&a, &b| self.atom(a).cmp(self.atom(b)));
        let mut ranks = vec![0; used.last().map_or(0, |&last| last as usize + 1)];
        (0..).zip(&sorted).for_each(|(rank, &variable)| ranks[variable as usize] = rank);
        let is_ranked = used.iter().all(|&variable| ranks[variable as usize] == variable);
        QPolynomial {
            atoms: sorted.into_iter().map(|variable| self.atom(variable).clone()).collect(),
            polynomial: if is_ranked { polynomial } else { polynomial.renamed(|variable| ranks[variable as usize]) },
        }
    }

    /// An equal polynomial with fewer terms, if lowering the powers of floors finds one.
    ///
    /// The remainder `r` of a division by `d` has `r (r - 1) .. (r - d + 1) = 0`, so the `d`th power of the
    /// quotient is a polynomial in its lower ones.
    pub fn shortened(&mut self, mut polynomial: Polynomial) -> Result<Polynomial> {
        for variable in polynomial.variables().into_iter().rev() {
            let Atom::Floor(floor) = self.atom(variable).clone() else { continue };
            let degree = polynomial.degree_in(|other| other == variable);
            let Some(period) = (2..=degree).find(|&period| floor.denominator == period as i64) else { continue };
            let quotient = Polynomial::variable(variable);
            let numerator = self.linear(&floor.numerator);
            let mut vanishing = Polynomial::constant(Int::ONE);
            for remainder in 0..period {
                let root = numerator.minus(&Polynomial::constant(remainder.into()));
                vanishing = vanishing.times(&quotient.minus(&root.scaled(&Int::ONE, &floor.denominator)))?;
            }
            let (vanishing, mut powers) = (vanishing.by_powers(variable), polynomial.by_powers(variable));
            while let Some(lowest) = powers.len().checked_sub(period + 1)
                && let Some(highest) = powers.pop()
            {
                for (power, factor) in powers[lowest..].iter_mut().zip(&vanishing) {
                    *power = power.minus(&highest.times(factor)?);
                }
            }
            let lowered = quotient.horner(&powers)?;
            if lowered.terms().len() < polynomial.terms().len() {
                polynomial = lowered;
            }
        }
        Ok(polynomial)
    }
}
