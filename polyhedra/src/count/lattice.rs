//! Lattice basis reduction (Lenstra, Lenstra and Lovász, 1982), in the integer form of de Weger, "Solving
//! exponential Diophantine equations using lattice basis reduction algorithms", 1987.

use crate::engine::Z;
use crate::engine::matrix::{self, Matrix, Row};
use crate::{Result, budget};

/// The Gram-Schmidt coefficients of a basis, without fractions.
struct Orthogonalized {
    /// `volumes[k]` is the Gram determinant of the first `k` vectors.
    volumes: Row,
    /// For `j < i`, `volumes[j + 1]` times the component of vector `i` along the `j`th orthogonal vector.
    components: Matrix,
}

impl Orthogonalized {
    fn of(basis: &[Row]) -> Orthogonalized {
        let (mut volumes, mut components) = (Row::from_slice(&[Z::ONE]), Matrix::new(basis.len()));
        for i in 0..basis.len() {
            components.push_zeros();
            for j in 0..=i {
                components[i][j] = (0..j).fold(matrix::dot(&basis[i], &basis[j]), |rest, k| {
                    Z::two_products(volumes[k + 1], rest, -components[i][k], components[j][k]).floor_div(volumes[k])
                });
            }
            volumes.push(components[i][i]);
        }
        Orthogonalized { volumes, components }
    }

    /// Takes from vector `i` the multiple of the earlier vector `j` that leaves it shortest.
    fn shorten(&mut self, basis: &mut [Row], i: usize, j: usize) {
        let multiple = self.components[i][j].nearest_div(self.volumes[j + 1]);
        if multiple.is_zero() {
            return;
        }
        let (earlier, later) = basis.split_at_mut(i);
        matrix::combine(&mut later[0], Z::ONE, -multiple, &earlier[j]);
        self.components[i][j] -= multiple * self.volumes[j + 1];
        for k in 0..j {
            let other = self.components[j][k];
            self.components[i][k] -= multiple * other;
        }
    }

    /// Exchanges vector `k` and the one before it, if that shrinks the volume between them by a quarter.
    fn exchanges(&mut self, basis: &mut [Row], k: usize) -> bool {
        let (component, [before, between, after]) =
            (self.components[k][k - 1], [k - 1, k, k + 1].map(|k| self.volumes[k]));
        let volume = Z::two_products(before, after, component, component).floor_div(between);
        if Z::compare_products(Z::small(4), volume, Z::small(3), between).is_ge() {
            return false;
        }
        basis.swap(k - 1, k);
        for j in 0..k - 1 {
            (self.components[k - 1][j], self.components[k][j]) = (self.components[k][j], self.components[k - 1][j]);
        }
        for i in k + 1..basis.len() {
            let (first, second) = (self.components[i][k - 1], self.components[i][k]);
            self.components[i][k - 1] = Z::two_products(component, first, before, second).floor_div(between);
            self.components[i][k] = Z::two_products(after, first, -component, second).floor_div(between);
        }
        self.volumes[k] = volume;
        true
    }
}

/// Makes independent vectors short and nearly orthogonal, and keeps their lattice.
pub fn reduce(basis: &mut [Row]) -> Result<()> {
    budget::spend((basis.len().pow(3) / 2) as u64)?;
    let (mut form, mut k) = (Orthogonalized::of(basis), 1);
    while k < basis.len() {
        budget::spend(2 * basis.len() as u64)?;
        form.shorten(basis, k, k - 1);
        if form.exchanges(basis, k) {
            k = (k - 1).max(1);
        } else {
            (0..k - 1).rev().for_each(|j| form.shorten(basis, k, j));
            k += 1;
        }
    }
    Ok(())
}
