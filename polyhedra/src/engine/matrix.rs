//! Rows of integers in one flat buffer, and the operations on single rows.

use smallvec::SmallVec;

use super::Z;

/// A row on its own.
pub type Row = SmallVec<[Z; 24]>;

pub fn zeros(width: usize) -> Row {
    SmallVec::from_elem(Z::ZERO, width)
}

/// The form `sign * x + constant`, for the variable in `column`.
pub fn bound(column: usize, sign: Z, constant: Z) -> Row {
    let mut row = zeros(column + 1);
    (row[0], row[column]) = (constant, sign);
    row
}

/// `sign * row + shift`, where `sign` is 1 or -1.
pub fn signed(row: &[Z], sign: Z, shift: Z) -> Row {
    let mut result = Row::from_slice(row);
    if sign.is_negative() {
        negate(&mut result);
    }
    result[0] += shift;
    result
}

/// The inequality that holds at exactly the integer points where `row >= 0` fails.
pub fn violation(row: &[Z]) -> Row {
    signed(row, Z::MINUS_ONE, Z::MINUS_ONE)
}

#[inline]
pub fn negate(row: &mut [Z]) {
    row.iter_mut().for_each(|entry| *entry = -*entry);
}

#[inline]
pub fn is_zero(row: &[Z]) -> bool {
    row.iter().all(|entry| entry.is_zero())
}

/// The last column with a nonzero entry, or 0.
#[inline]
pub fn last_column(row: &[Z]) -> usize {
    row.iter().rposition(|entry| !entry.is_zero()).unwrap_or(0)
}

/// `target = a * target + b * source`, for rows of one length.
#[inline(always)]
pub fn combine(target: &mut [Z], a: Z, b: Z, source: &[Z]) {
    if a == Z::ONE {
        for (entry, &other) in target.iter_mut().zip(source) {
            if !other.is_zero() {
                *entry = entry.plus_product(b, other);
            }
        }
    } else {
        for (entry, &other) in target.iter_mut().zip(source) {
            *entry = Z::two_products(a, *entry, b, other);
        }
    }
}

/// One row of a simplex pivot: `target = scale * target + factor * source`, where `target[0]` is a
/// denominator and `source` lists the nonzero entries of the other row by position.
#[inline]
pub fn combine_fraction(target: &mut [Z], mut scale: Z, mut factor: Z, source: &[(usize, Z)]) {
    if scale != Z::ONE {
        let common = scale.gcd(factor);
        if common != Z::ONE {
            (scale, factor) = (scale.floor_div(common), factor.floor_div(common));
        }
    }
    if scale != Z::ONE {
        target.iter_mut().for_each(|entry| *entry = *entry * scale);
    }
    for &(position, entry) in source {
        target[position] = target[position].plus_product(factor, entry);
    }
    if scale != Z::ONE {
        Z::reduce_fraction(target);
    }
}

/// The nonzero entries after the first, with their positions.
#[inline]
pub fn sparse(row: &[Z]) -> SmallVec<[(usize, Z); 16]> {
    let mut entries = SmallVec::new();
    for (position, &entry) in row.iter().enumerate().skip(1) {
        if !entry.is_zero() {
            entries.push((position, entry));
        }
    }
    entries
}

/// Clears `target[column]` with a multiple of `source`. `target` is scaled by a positive factor only.
#[inline]
pub fn cancel(target: &mut [Z], source: &[Z], column: usize) {
    let (pivot, entry) = (source[column], target[column]);
    let (mut a, mut b) = (pivot.abs(), if pivot.is_negative() { entry } else { -entry });
    if a != Z::ONE {
        let common = a.gcd(b);
        (a, b) = (a.floor_div(common), b.floor_div(common));
    }
    combine(target, a, b, source);
}

/// The greatest common divisor of the entries; 0 if all are 0.
#[inline]
pub fn content(row: &[Z]) -> Z {
    let mut common = Z::ZERO;
    for &entry in row {
        if !entry.is_zero() {
            common = if common.is_zero() { entry.abs() } else { common.gcd(entry) };
            if common == Z::ONE {
                break;
            }
        }
    }
    common
}

/// Divides every entry, rounding down.
#[inline]
pub fn divide(row: &mut [Z], divisor: Z) {
    if divisor != Z::ONE && !divisor.is_zero() {
        row.iter_mut().filter(|entry| !entry.is_zero()).for_each(|entry| *entry = entry.floor_div(divisor));
    }
}

/// Divides by the common divisor of all entries.
#[inline]
pub fn reduce(row: &mut [Z]) {
    divide(row, content(row));
}

/// Makes the coefficients of an inequality coprime, which keeps its integer points.
#[inline]
pub fn tighten(row: &mut [Z]) {
    divide(row, content(&row[1..]));
}

pub fn dot(a: &[Z], b: &[Z]) -> Z {
    a.iter().zip(b).filter(|(a, _)| !a.is_zero()).fold(Z::ZERO, |sum, (&a, &b)| sum + a * b)
}

/// Rows of one width.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matrix {
    width: usize,
    len: usize,
    entries: Vec<Z>,
}

impl Matrix {
    pub fn new(width: usize) -> Matrix {
        Matrix { width, len: 0, entries: Vec::new() }
    }

    pub fn from_rows<R: AsRef<[Z]>>(width: usize, rows: impl IntoIterator<Item = R>) -> Matrix {
        let mut matrix = Matrix::new(width);
        rows.into_iter().for_each(|row| matrix.push(row.as_ref()));
        matrix
    }

    /// A copy with room for `extra` more rows.
    #[inline]
    pub fn with_room(&self, extra: usize) -> Matrix {
        let mut entries = Vec::with_capacity((self.len + extra) * self.width);
        entries.extend_from_slice(&self.entries);
        Matrix { entries, ..*self }
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[Z]> + Clone {
        let mut rest = &self.entries[..];
        std::iter::from_fn(move || {
            let (row, tail) = rest.split_at_checked(self.width)?;
            rest = tail;
            Some(row)
        })
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [Z]> {
        let (mut rest, width) = (&mut self.entries[..], self.width);
        std::iter::from_fn(move || {
            let (row, tail) = std::mem::take(&mut rest).split_at_mut_checked(width)?;
            rest = tail;
            Some(row)
        })
    }

    pub fn entries_mut(&mut self) -> &mut [Z] {
        &mut self.entries
    }

    #[inline]
    pub fn reserve(&mut self, rows: usize) {
        self.entries.reserve(rows * self.width);
    }

    /// Appends a row of zeros.
    #[inline]
    pub fn push_zeros(&mut self) -> &mut [Z] {
        let start = self.entries.len();
        if self.entries.capacity() == 0 {
            self.reserve(4);
        }
        self.entries.resize(start + self.width, Z::ZERO);
        self.len += 1;
        &mut self.entries[start..]
    }

    /// Appends `row`, padded with zeros.
    #[inline]
    pub fn push(&mut self, row: &[Z]) {
        if row.len() == self.width && self.entries.capacity() > 0 {
            self.entries.extend_from_slice(row);
            self.len += 1;
        } else {
            self.push_zeros()[..row.len()].copy_from_slice(row);
        }
    }

    /// The matrix with column `k` added to column `columns[k]`. A column of zeros may map anywhere.
    pub fn mapped(&self, width: usize, columns: &[usize]) -> Matrix {
        let mut result = Matrix::new(width);
        result.append_mapped(self, columns);
        result
    }

    pub fn append_mapped(&mut self, other: &Matrix, columns: &[usize]) {
        let start = self.entries.len();
        self.len += other.len;
        self.entries.resize(self.len * self.width, Z::ZERO);
        for (index, row) in other.iter().enumerate() {
            let target = &mut self.entries[start + index * self.width..];
            for (&entry, &column) in row.iter().zip(columns) {
                if !entry.is_zero() {
                    target[column] += entry;
                }
            }
        }
    }

    pub fn append(&mut self, other: &Matrix) {
        if other.width == self.width {
            self.entries.extend_from_slice(&other.entries);
            self.len += other.len;
        } else {
            self.reserve(other.len);
            other.iter().for_each(|row| self.push(row));
        }
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        self.entries.truncate(len * self.width);
    }

    /// Removes a row by moving the last one into its place.
    #[inline]
    pub fn swap_remove(&mut self, index: usize) {
        let last = self.len - 1;
        if index != last {
            self.entries.copy_within(last * self.width.., index * self.width);
        }
        self.truncate(last);
    }

    /// Keeps, in order, the rows for which `keep(index, row)` holds.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &mut [Z]) -> bool) {
        let (mut len, width) = (0, self.width);
        for index in 0..self.len {
            if keep(index, &mut self[index]) {
                if len != index {
                    self.entries.copy_within(index * width..(index + 1) * width, len * width);
                }
                len += 1;
            }
        }
        self.truncate(len);
    }

    /// Appends columns of zeros.
    pub fn widen(&mut self, width: usize) {
        let old = std::mem::replace(&mut self.width, width);
        self.entries.resize(self.len * width, Z::ZERO);
        for index in (1..self.len).rev() {
            self.entries.copy_within(index * old..(index + 1) * old, index * width);
            self.entries[index * width - (width - old)..index * width].fill(Z::ZERO);
        }
    }

    /// Keeps the first `prefix` columns and then those listed, which ascend.
    pub fn keep_columns(&mut self, prefix: usize, columns: &[usize]) {
        let old = std::mem::replace(&mut self.width, prefix + columns.len());
        for index in 0..self.len {
            let (from, to) = (index * old, index * self.width);
            self.entries.copy_within(from..from + prefix, to);
            for (offset, column) in columns.iter().enumerate() {
                self.entries[to + prefix + offset] = self.entries[from + column];
            }
        }
        self.truncate(self.len);
    }

    #[inline]
    pub fn uses(&self, column: usize) -> bool {
        self.iter().any(|row| !row[column].is_zero())
    }
}

impl std::ops::Index<usize> for Matrix {
    type Output = [Z];
    #[inline]
    fn index(&self, index: usize) -> &[Z] {
        &self.entries[index * self.width..][..self.width]
    }
}

impl std::ops::IndexMut<usize> for Matrix {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut [Z] {
        &mut self.entries[index * self.width..][..self.width]
    }
}
