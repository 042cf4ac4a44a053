//! Operations that move, add or remove dimensions and parameters.

use super::algebra::keep;
use super::limits::{check_disjuncts, check_space};
use super::{Params, Set, merge_params, rows};
use crate::engine::{Columns, Poly, Scope, Z};
use crate::{Aff, Dim, Error, Int, Map, Name, Result, Tuple};

/// The tidy poly of a projection, unless it is empty. Whether it is can be far harder to tell than the projection
/// was to make, so that may be left open, which clears `is_pruned`.
fn tidy_projection(poly: Poly, is_pruned: &mut bool) -> Result<Option<Poly>> {
    let Some((poly, is_inhabited)) = poly.tidied_briefly()? else { return Ok(None) };
    *is_pruned &= is_inhabited;
    Ok(Some(poly))
}

impl Set {
    pub(crate) fn expect_dims(&self, first: usize, count: usize) -> Result<()> {
        if first.checked_add(count).is_some_and(|end| end <= self.dims()) {
            return Ok(());
        }
        Err(Error::Invalid(format!("{} has no {count} dimensions from position {first}", self.tuple)))
    }

    /// The set over `tuple` whose dimension `dim(k)` is this set's dimension `k`; the others are free.
    pub(crate) fn placed(&self, tuple: Tuple, dim: impl Fn(usize) -> usize) -> Set {
        let (scope, columns) = (Scope::enter(), self.columns(&self.params, dim));
        let keeps_order = columns.is_sorted_by(|a, b| a < b);
        let place = |poly: &Poly| {
            let poly = poly.with_variables(self.params.len() + tuple.len(), &columns);
            if keeps_order || (poly.equalities.is_empty() && poly.locals() == 0) {
                Some(poly)
            } else {
                poly.resimplified()
            }
        };
        let polys = self.polys(&scope).iter().filter_map(place).collect();
        Set::build(&scope, tuple, self.params.clone(), polys).pruned_if(self.is_pruned)
    }

    /// The points whose dimensions from `first` on start with a point of `other`.
    pub(crate) fn intersect_at(&self, other: &Set, first: usize) -> Result<Set> {
        if other.is_plainly_universe() && other.params.is_empty() {
            return Ok(self.clone());
        }
        Set::join(self.tuple.clone(), 0, (self, &|dim| dim), (other, &|dim| first + dim))
    }

    /// The conjunction of two sets whose dimensions are placed among those of `tuple` and `hidden` more,
    /// which are projected out.
    pub(crate) fn join(
        tuple: Tuple,
        hidden: usize,
        (a, place_a): (&Set, &dyn Fn(usize) -> usize),
        (b, place_b): (&Set, &dyn Fn(usize) -> usize),
    ) -> Result<Set> {
        let (scope, params) = (Scope::enter(), merge_params(&a.params, &b.params));
        check_space(&tuple, params.len())?;
        let (columns_a, columns_b) = (a.columns(&params, place_a), b.columns(&params, place_b));
        let (polys_a, polys_b) = (a.polys(&scope), b.polys(&scope));
        let prunes = polys_a.len() * polys_b.len() > 1;
        let (mut polys, mut is_pruned) = (Vec::new(), prunes || hidden > 0);
        for first in polys_a.iter() {
            for second in polys_b.iter() {
                let mut both =
                    Poly::joined(params.len() + tuple.len() + hidden, (first, &columns_a), (second, &columns_b));
                if hidden == 0 {
                    keep(&mut polys, both, prunes)?;
                } else {
                    both.quantify(hidden);
                    polys.extend(tidy_projection(both, &mut is_pruned)?);
                    check_disjuncts(polys.len())?;
                }
            }
        }
        Set::build(&scope, tuple, params, polys).pruned_if(is_pruned).within_limits()
    }

    /// The set over `tuple`, with dimensions placed past its end made existential. No tableau is built.
    pub(crate) fn quantified(&self, tuple: Tuple, dim: impl Fn(usize) -> usize) -> Result<Set> {
        let hidden = self.dims() - tuple.len();
        if hidden == 0 {
            return Ok(self.relabel(tuple));
        }
        let (scope, columns) = (Scope::enter(), self.columns(&self.params, dim));
        let mut polys = Vec::with_capacity(self.disjunct_count());
        for poly in self.polys(&scope).iter() {
            let mut poly = poly.with_variables(columns.len() - 1, &columns);
            poly.quantify(hidden);
            keep(&mut polys, poly, false)?;
        }
        Set::build(&scope, tuple, self.params.clone(), polys).within_limits()
    }

    /// Moves the columns to `columns` and projects out the last `hidden` of them, leaving `params` and `tuple`.
    fn hide(&self, tuple: Tuple, params: Params, hidden: usize, columns: &[usize]) -> Result<Set> {
        let scope = Scope::enter();
        let (mut polys, mut is_pruned) = (Vec::<Poly>::with_capacity(self.disjunct_count()), true);
        for poly in self.polys(&scope).iter() {
            let mut poly = poly.with_variables(params.len() + tuple.len() + hidden, columns);
            poly.quantify(hidden);
            polys.extend(
                tidy_projection(poly, &mut is_pruned)?
                    .filter(|poly| !polys.iter().any(|known| poly.is_plain_subset(known))),
            );
        }
        Set::build(&scope, tuple, params, polys).pruned_if(is_pruned).within_limits()
    }

    /// The set over `tuple` that is left without `count` dimensions from `first`.
    pub(crate) fn projected(&self, tuple: Tuple, first: usize, count: usize) -> Result<Set> {
        if count == 0 {
            return Ok(self.relabel(tuple));
        }
        let kept = tuple.len();
        let place = |dim: usize| match dim.checked_sub(first) {
            None => dim,
            Some(offset) if offset < count => kept + offset,
            Some(_) => dim - count,
        };
        self.hide(tuple, self.params.clone(), count, &self.columns(&self.params, place))
    }

    /// The second halves of the points less their first halves, as a set over `tuple`.
    pub(crate) fn differences(&self, tuple: Tuple) -> Result<Set> {
        let (scope, first, half) = (Scope::enter(), 1 + self.params.len(), tuple.len());
        let columns = self.columns(&self.params, |dim| if dim < half { half + dim } else { dim - half });
        let (mut polys, mut is_pruned) = (Vec::<Poly>::with_capacity(self.disjunct_count()), true);
        for poly in self.polys(&scope).iter() {
            let mut poly = poly.with_variables(first - 1 + 2 * half, &columns);
            (first..first + half).for_each(|column| poly.shear(column, Z::ONE, column + half));
            poly.quantify(half);
            polys.extend(
                tidy_projection(poly, &mut is_pruned)?
                    .filter(|poly| !polys.iter().any(|known| poly.is_plain_subset(known))),
            );
        }
        Set::build(&scope, tuple, self.params.clone(), polys).pruned_if(is_pruned).within_limits()
    }

    /// The points without their `count` dimensions from `first`, exactly. The result is anonymous.
    pub fn project_out(&self, first: usize, count: usize) -> Result<Set> {
        self.expect_dims(first, count)?;
        let tuple = self.tuple.select(self.dims() - count, |dim| Some(if dim < first { dim } else { dim + count }));
        self.projected(tuple, first, count)
    }

    /// The points without some dimensions, given by name or by position. The result is anonymous.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "[n] -> { S[row, col] : 0 <= col < row < n }".parse()?;
    /// assert_eq!(triangle.project_out_dims(["col"])?.to_string(), "[n] -> { [row] : 1 <= row < n }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn project_out_dims(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Set> {
        let is_hidden = self.tuple.marks(dims)?;
        let (hidden, mut order): (Vec<usize>, Vec<usize>) = (0..self.dims()).partition(|&dim| is_hidden[dim]);
        let tuple = self.tuple.select(order.len(), |dim| Some(order[dim]));
        order.extend(&hidden);
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &dim)| places[dim] = place);
        self.hide(tuple, self.params.clone(), hidden.len(), &self.columns(&self.params, |dim| places[dim]))
    }

    /// The points with some dimensions left free. The tuple stays.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "{ S[i, j] : 0 <= j <= i <= 9 }".parse()?;
    /// assert_eq!(triangle.eliminate(["i"])?.to_string(), "{ S[i, j] : 0 <= j <= 9 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn eliminate(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Set> {
        let is_hidden = self.tuple.marks(dims)?;
        let (hidden, kept): (Vec<usize>, Vec<usize>) = (0..self.dims()).partition(|&dim| is_hidden[dim]);
        Ok(self.project_out_dims(hidden)?.placed(self.tuple.clone(), |dim| kept[dim]))
    }

    /// The points that are in the set for some value of the parameters `names`.
    #[doc(alias = "project_out_param_id")]
    pub fn project_out_params(&self, names: &[Name]) -> Result<Set> {
        let params: Params = self.params.iter().filter(|name| !names.contains(name)).cloned().collect();
        let hidden = self.params.len() - params.len();
        if hidden == 0 {
            return Ok(self.clone());
        }
        let (mut next_kept, mut next_hidden) = (1.., 1 + params.len() + self.dims()..);
        let mut columns = Columns::from_slice(&[0]);
        columns.extend(
            self.params
                .iter()
                .filter_map(|name| if names.contains(name) { next_hidden.next() } else { next_kept.next() }),
        );
        columns.extend(next_kept.take(self.dims()));
        self.hide(self.tuple.clone(), params, hidden, &columns)
    }

    /// The parameter values at which there is a point.
    pub fn params(&self) -> Result<Set> {
        self.projected(Tuple::params(), 0, self.dims())
    }

    /// The set with `count` unconstrained dimensions before position `at`. The result is anonymous.
    #[doc(alias = "add_dims")]
    pub fn insert_dims(&self, at: usize, count: usize) -> Result<Set> {
        self.expect_dims(at, 0)?;
        check_space(&Tuple::anonymous(self.dims().saturating_add(count)), self.params.len())?;
        let origin = |dim: usize| if dim < at { Some(dim) } else { (dim >= at + count).then(|| dim - count) };
        let tuple = self.tuple.select(self.dims() + count, origin);
        Ok(self.placed(tuple, |dim| if dim < at { dim } else { dim + count }))
    }

    /// The set with its `count` dimensions from `first` moved to start at `to`. The result is anonymous.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "{ [i, j, k] : i < j }".parse()?;
    /// assert_eq!(set.move_dims(0, 1, 2)?.to_string(), "{ [j, k, i] : i < j }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn move_dims(&self, first: usize, count: usize, to: usize) -> Result<Set> {
        self.expect_dims(first, count)?;
        self.expect_dims(to, count)?;
        let moved = |first: usize, to: usize, dim: usize| {
            if (first..first + count).contains(&dim) {
                return to + dim - first;
            }
            let rank = if dim < first { dim } else { dim - count };
            if rank < to { rank } else { rank + count }
        };
        let tuple = self.tuple.select(self.dims(), |dim| Some(moved(to, first, dim)));
        Ok(self.placed(tuple, |dim| moved(first, to, dim)))
    }

    /// The set at one value of the parameter `name`, which it no longer has.
    pub fn fix_param(&self, name: &str, value: impl Into<Int>) -> Result<Set> {
        self.constrain([Aff::param(name).equals(value.into())])?.project_out_params(&[name.into()])
    }

    /// The set with dimension `dim` turned into the parameter `name`. The result is anonymous.
    #[doc(alias = "move_dims")]
    pub fn dim_to_param(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Set> {
        let dim = self.tuple.position(dim)?;
        self.constrain([Aff::dim(dim).equals(Aff::param(name))])?.project_out(dim, 1)
    }

    /// The set with the parameter `name` turned into a dimension at position `at`. The result is anonymous.
    #[doc(alias = "move_dims")]
    pub fn param_to_dim(&self, name: &str, at: usize) -> Result<Set> {
        let both = self.insert_dims(at, 1)?.constrain([Aff::dim(at).equals(Aff::param(name))])?;
        both.project_out_params(&[name.into()])?.with_dim_name(at, name)
    }

    /// The points `x` of `tuple` for which `values(x)` is in this set.
    ///
    /// ```
    /// use conure_polyhedra::{Aff, Set, Tuple};
    /// let cells: Set = "{ A[x] : 0 <= x < 10 }".parse()?;
    /// let readers = cells.preimage(Tuple::named("S", 1), &[2 * Aff::dim(0) + 1])?;
    /// assert_eq!(readers, "{ S[0:4] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "preimage_multi_aff")]
    pub fn preimage(&self, tuple: Tuple, values: &[Aff]) -> Result<Set> {
        if values.len() != self.dims() {
            return Err(Error::mismatch(&self.tuple, Tuple::anonymous(values.len())));
        }
        let (scope, params) = (Scope::enter(), rows::params_of(&self.params, values));
        check_space(&tuple, params.len())?;
        let mut base = Poly::universe(params.len() + tuple.len());
        let own_params = &self.columns(&params, |dim| dim)[..=self.params.len()];
        for &column in own_params {
            base.values.push_zeros()[column] = Z::ONE;
        }
        for value in values {
            let row = rows::row_of(&mut base, &params, value)?;
            base.values.push(&row);
        }
        let mut polys = Vec::with_capacity(self.disjunct_count());
        for poly in self.polys(&scope).iter() {
            keep(&mut polys, base.clone().pull_back(poly), self.disjunct_count() > 1)?;
        }
        Set::build(&scope, tuple, params, polys).within_limits()
    }

    /// The image under `map`.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let instances: Set = "{ S[i] : 0 <= i < 3 }".parse()?;
    /// assert_eq!(instances.apply(&"{ S[i] -> A[2i] }".parse()?)?, "{ A[0]; A[2]; A[4] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn apply(&self, map: &Map) -> Result<Set> {
        self.expect_tuple(map.domain_tuple())?;
        let (inputs, outputs) = (self.dims(), map.range_tuple().len());
        let place = |dim: usize| if dim < inputs { outputs + dim } else { dim - inputs };
        Set::join(map.range_tuple().clone(), inputs, (self, &place), (map.as_set(), &place))
    }

    /// All pairs `[x -> y]` of a point of this set and a point of `other`.
    pub fn product(&self, other: &Set) -> Result<Set> {
        let tuple = Tuple::pair(self.tuple.clone(), other.tuple.clone());
        Set::join(tuple, 0, (self, &|dim| dim), (other, &|dim| self.dims() + dim))
    }

    /// The same points with an anonymous tuple that is no pair.
    pub fn flatten(&self) -> Set {
        self.relabel(self.tuple.flatten())
    }

    /// The map from each point to itself.
    pub fn identity(&self) -> Map {
        let (scope, first, dims) = (Scope::enter(), 1 + self.params.len(), self.dims());
        let columns = self.columns(&self.params, |dim| dim);
        let graph = |poly: &Poly| {
            let mut graph = poly.with_variables(first - 1 + 2 * dims, &columns);
            for column in first..first + dims {
                let row = graph.equalities.push_zeros();
                (row[column], row[column + dims]) = (Z::MINUS_ONE, Z::ONE);
            }
            graph.resimplified()
        };
        let polys = self.polys(&scope).iter().filter_map(graph).collect();
        Map::of_pairs(Set::build(
            &scope,
            Tuple::pair(self.tuple.clone(), self.tuple.clone()),
            self.params.clone(),
            polys,
        ))
    }

    /// The map whose pairs are the points of this set, whose tuple is a pair.
    pub fn unwrap(&self) -> Result<Map> {
        let (domain, range) = self.tuple.expect_pair()?;
        Map::from_flat(self, domain.clone(), range.clone())
    }
}
