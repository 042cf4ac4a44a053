//! A poly together with its tableau, for algorithms that add constraints and ask questions by turns.

use super::matrix::{self, Row};
use super::poly::{self, Columns};
use super::search::{self, Outcome};
use super::tableau::Tableau;
use super::{Poly, Z};
use crate::{Error, Result, budget};

/// The steps that a search for a point may take where an empty poly would do no harm.
const BRIEF_SEARCH: u64 = 4000;

/// What is known of a poly's integer points, and how hard they are to be sought.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Found,
    Full,
    Brief,
    GivenUp,
}

#[derive(Debug)]
pub struct Region {
    /// Not simplified: its columns never move.
    pub poly: Poly,
    pub tableau: Tableau,
}

impl Clone for Region {
    fn clone(&self) -> Region {
        Region { poly: self.poly.with_room(3), tableau: self.tableau.clone() }
    }
}

impl Region {
    pub fn new(poly: Poly) -> Result<Region> {
        Ok(Region { tableau: Tableau::of(&poly)?, poly })
    }

    /// Adds a constraint. For an inequality, returns its number in the tableau.
    pub fn add(&mut self, row: &[Z], is_equality: bool) -> Result<Option<usize>> {
        self.poly.add(row, is_equality);
        if is_equality {
            self.tableau.add_equality(row).map(|()| None)
        } else {
            self.tableau.add_inequality(row).map(Some)
        }
    }

    /// Adds `row >= 0`, tightened.
    pub fn restrict(&mut self, row: &[Z]) -> Result<()> {
        let mut row = Row::from_slice(row);
        matrix::tighten(&mut row);
        self.add(&row, false).map(drop)
    }

    /// The part where `row >= 0`, if it has an integer point.
    pub fn part(&mut self, row: &[Z]) -> Result<Option<Region>> {
        if !self.tableau.reaches(row, Z::ONE, Z::ZERO)? {
            return Ok(None);
        }
        budget::spend(self.poly.weight())?;
        let mut part = self.clone();
        part.restrict(row)?;
        Ok(part.has_point()?.then_some(part))
    }

    /// Whether `row >= 0` at some integer point.
    pub fn meets(&mut self, row: &[Z]) -> Result<bool> {
        if !self.tableau.reaches(row, Z::ONE, Z::ZERO)? {
            return Ok(false);
        }
        budget::spend(self.poly.weight())?;
        let mut tableau = self.tableau.clone();
        tableau.add_inequality(row)?;
        decide(&tableau, || {
            let mut poly = self.poly.with_room(1);
            poly.inequalities.push(row);
            search::has_point(&poly)
        })
    }

    /// Tells the tableau of the locals that the poly has gained.
    fn catch_up(&mut self) -> Result<()> {
        for column in 1 + self.tableau.variable_count()..self.poly.width() {
            self.tableau.add_variable();
            if self.poly.is_floor(column) {
                self.tableau.add_definition(&self.poly.definition(column)[..=column], column)?;
            }
        }
        Ok(())
    }

    /// The column of `floor(numerator / denominator)`.
    pub fn add_floor(&mut self, numerator: &[Z], denominator: Z) -> Result<usize> {
        let column = self.poly.add_floor(numerator, denominator);
        self.catch_up()?;
        Ok(column)
    }

    /// Takes on the locals of `other`, and returns its constraints and values in this region's columns.
    pub fn adopt(&mut self, other: &Poly) -> Result<Poly> {
        let mut columns: Columns = (0..other.first_local()).collect();
        self.poly.adopt_locals(other, &mut columns);
        self.catch_up()?;
        let width = self.poly.width();
        Ok(Poly {
            equalities: other.equalities.mapped(width, &columns),
            inequalities: other.inequalities.mapped(width, &columns),
            definitions: self.poly.definitions.clone(),
            values: other.values.mapped(width, &columns),
        })
    }

    /// Adds the constraints of `other`, whose columns are a prefix of this region's.
    pub fn add_all(&mut self, other: &Poly) -> Result<()> {
        other.constraints().try_for_each(|(row, is_equality)| self.add(row, is_equality).map(drop))
    }

    pub fn has_point(&self) -> Result<bool> {
        decide(&self.tableau, || search::has_point(&self.poly))
    }

    /// 1 and a value for every column, at some integer point.
    pub fn point(&self) -> Result<Option<Row>> {
        point_of(&self.tableau, &self.poly)
    }

    /// The largest value of `form` at an integer point; `None` if there is no point.
    pub fn maximum(&mut self, form: &[Z]) -> Result<Option<Z>> {
        if self.tableau.is_empty() {
            return Ok(None);
        }
        let bound = self.tableau.maximize(form, Z::ONE)?;
        let Some(point) = self.point()? else { return Ok(None) };
        let (mut reached, mut limit) = (matrix::dot(form, &point), bound.ok_or(Error::Unbounded)?.floor());
        // The rational bound is usually attained, so it is tried first.
        let mut target = limit;
        while reached < limit {
            let mut part = self.clone();
            part.restrict(&matrix::signed(form, Z::ONE, -target))?;
            match part.point()? {
                Some(point) => reached = matrix::dot(form, &point),
                None => limit = target - Z::ONE,
            }
            target = (reached + limit).ceil_div(Z::TWO);
        }
        Ok(Some(reached))
    }
}

/// Whether the tableau has an integer point. `fully` is asked if branching does not tell.
fn decide(tableau: &Tableau, fully: impl FnOnce() -> Result<bool>) -> Result<bool> {
    if !tableau.is_empty() && tableau.fractional_column().is_none() {
        return Ok(true);
    }
    match search::branch(tableau)? {
        Outcome::Point(_) => Ok(true),
        Outcome::Empty => Ok(false),
        Outcome::Undecided => fully(),
    }
}

fn point_of(tableau: &Tableau, poly: &Poly) -> Result<Option<Row>> {
    match search::branch(tableau)? {
        Outcome::Point(point) => Ok(Some(point)),
        Outcome::Empty => Ok(None),
        Outcome::Undecided => search::find_point(poly),
    }
}

impl Poly {
    pub fn has_point(&self) -> Result<bool> {
        decide(&Tableau::of(self)?, || search::has_point(self))
    }

    /// 1 and a value for every column, at some integer point.
    pub fn point(&self) -> Result<Option<Row>> {
        point_of(&Tableau::of(self)?, self)
    }

    /// Adds an equality for each inequality that the poly's tableau shows to be one.
    pub(super) fn add_tight_inequalities(&mut self, tableau: &mut Tableau) -> Result<bool> {
        let before = self.equalities.len();
        for index in 0..self.inequalities.len() {
            if tableau.is_tight(index)? {
                self.equalities.push(&self.inequalities[index]);
            }
        }
        Ok(self.equalities.len() > before)
    }

    /// Adds an equality for each floor that is constant, or whose remainder is at an end of its range.
    fn add_fixed_floors(&mut self, tableau: &mut Tableau) -> Result<bool> {
        let before = self.equalities.len();
        for column in self.first_local()..self.first_unknown() {
            let offset = matrix::bound(column, Z::ONE, -tableau.sample(column).floor());
            let rest = matrix::signed(self.definition(column), Z::MINUS_ONE, self.denominator(column) - Z::ONE);
            if tableau.implies(&offset, Z::MINUS_ONE)? && tableau.implies(&offset, Z::ONE)? {
                self.equalities.push(&offset);
            } else if self.stride_equality(column).is_some() {
                continue;
            } else if tableau.implies(self.definition(column), Z::MINUS_ONE)? {
                self.equalities.push(&Row::from_slice(self.definition(column)));
            } else if tableau.implies(&rest, Z::MINUS_ONE)? {
                self.equalities.push(&rest);
            }
        }
        Ok(self.equalities.len() > before)
    }

    /// Drops the inequalities that the others imply, the most complex first. Returns whether there were any.
    fn drop_redundant(&mut self, tableau: &mut Tableau) -> Result<bool> {
        let mut is_redundant = smallvec::SmallVec::<[bool; 64]>::from_elem(false, self.inequalities.len());
        let first_local = self.first_local();
        // How many rows bound each column from below, and from above. A row that is alone in that is needed.
        let mut sides = smallvec::SmallVec::<[[u32; 2]; 24]>::from_elem([0; 2], self.width());
        for (row, is_two_sided) in self.constraints().chain(self.definitions.iter().map(|row| (row, true))) {
            for (side, entry) in sides.iter_mut().zip(row).filter(|(_, entry)| !entry.is_zero()) {
                side[usize::from(entry.is_negative())] += 1;
                side[usize::from(entry.is_positive())] += u32::from(is_two_sided);
            }
        }
        let is_alone = |row: &[Z]| {
            sides
                .iter()
                .zip(row)
                .skip(1)
                .any(|(side, entry)| !entry.is_zero() && side[usize::from(entry.is_negative())] == 1)
        };
        for wants_locals in [true, false] {
            for index in (0..self.inequalities.len()).rev() {
                let row = &self.inequalities[index];
                if matrix::is_zero(&row[first_local..]) != wants_locals && !is_alone(row) {
                    is_redundant[index] = tableau.drop_if_redundant(index)?;
                }
            }
        }
        self.inequalities.retain(|index, _| !is_redundant[index]);
        Ok(is_redundant.contains(&true))
    }

    /// The poly without redundant inequalities, and otherwise as it is. `None` if it has no rational point.
    pub(super) fn without_redundancy(mut self) -> Result<Option<Poly>> {
        let mut tableau = Tableau::of(&self)?;
        if tableau.is_empty() {
            return Ok(None);
        }
        self.drop_redundant(&mut tableau)?;
        Ok(Some(self))
    }

    /// The poly simplified, with implicit equalities made explicit and without redundant inequalities.
    /// `None` if it has no integer point.
    pub fn tidied(self) -> Result<Option<Poly>> {
        Ok(self.tidy(&mut Search::Full)?.map(|(poly, _)| poly))
    }

    /// Like [`tidied`](Self::tidied), for a poly that is known to have a point.
    pub fn tidied_nonempty(self) -> Result<Option<Poly>> {
        Ok(self.tidy(&mut Search::Found)?.map(|(poly, _)| poly))
    }

    /// Like [`tidied`](Self::tidied), but a poly that is hard to decide is kept. Also returns whether it is known to
    /// have a point.
    pub fn tidied_briefly(self) -> Result<Option<(Poly, bool)>> {
        let mut search = Search::Brief;
        Ok(self.tidy(&mut search)?.map(|(poly, _)| (poly, search != Search::GivenUp)))
    }

    /// Like [`tidied`](Self::tidied), but keeps the tableau.
    pub fn tidy_region(self) -> Result<Option<Region>> {
        let Some((poly, tableau)) = self.tidy(&mut Search::Full)? else { return Ok(None) };
        match tableau {
            Some(tableau) => Ok(Some(Region { poly, tableau })),
            None => Region::new(poly).map(Some),
        }
    }

    /// Also returns the tableau, if one is at hand that still fits.
    fn tidy(mut self, search: &mut Search) -> Result<Option<(Poly, Option<Tableau>)>> {
        let mut is_open = *search != Search::Found;
        loop {
            if !self.simplify()? {
                return Ok(None);
            }
            if self.is_plainly_tidy() {
                return Ok(Some((self, None)));
            }
            if self.drop_escapable()? {
                continue;
            }
            let mut tableau = Tableau::of(&self)?;
            let fully = || match std::mem::replace(search, Search::Found) {
                Search::Brief => Ok(budget::attempt(BRIEF_SEARCH, || search::has_point(&self))?.unwrap_or_else(|| {
                    *search = Search::GivenUp;
                    true
                })),
                _ => search::has_point(&self),
            };
            if tableau.is_empty() || (is_open && !decide(&tableau, fully)?) {
                return Ok(None);
            }
            is_open = false;
            if self.add_tight_inequalities(&mut tableau)? || self.add_fixed_floors(&mut tableau)? {
                continue;
            }
            if !self.drop_redundant(&mut tableau)? || self.locals() == 0 {
                return Ok(Some((self, Some(tableau))));
            }
            // With fewer constraints, locals may go; what that leaves is worth another look.
            let (locals, unknowns) = (self.locals(), self.first_unknown());
            if !self.simplify()? {
                return Ok(None);
            }
            if self.locals() == locals && (self.first_unknown() == unknowns || !self.has_unknowns()) {
                return Ok(Some((self, None)));
            }
        }
    }

    /// Whether a poly in normal form is seen without a tableau to be nonempty and irredundant: it is a
    /// box, or each inequality has a variable to itself.
    fn is_plainly_tidy(&self) -> bool {
        let rows = &self.inequalities;
        let is_bound = |row: &[Z]| row[1..].iter().filter(|entry| !entry.is_zero()).count() == 1;
        let is_independent = |row: &[Z]| {
            (1..row.len()).any(|column| {
                !row[column].is_zero() && rows.iter().filter(|other| !other[column].is_zero()).count() == 1
            })
        };
        self.locals() == 0
            && self.equalities.iter().all(|row| row[matrix::last_column(row)] == Z::ONE)
            && (rows.iter().all(is_bound) || (rows.len() < 4 && rows.iter().all(is_independent)))
    }
}

/// Whether `row` involves no column from `first_local` on.
pub fn is_global(row: &[Z], first_local: usize) -> bool {
    matrix::is_zero(&row[first_local..])
}

/// Whether the locals of `other` are the first locals of `poly`, so that its rows can be used as they are.
pub fn shares_floors(poly: &Poly, other: &Poly) -> bool {
    other.locals() <= poly.locals()
        && other.definitions.iter().zip(poly.definitions.iter()).all(|(a, b)| poly::same(a, b) && !matrix::is_zero(a))
}
