extern crate rulinalg;

use rulinalg::matrix::decomposition::PartialPivLu;
use rulinalg::matrix::{BaseMatrix, Matrix};
use std::hint::black_box;
use std::time::Instant;

fn measure<T, F: Fn(Matrix<f64>) -> T>(name: &str, routine: F) {
    let n = 300;
    let matrix = Matrix::from_fn(n, n, |i, j| if i == j { n as f64 } else { 1.0 / (1 + (i * j + i + j) % 17) as f64 });
    let time = |_| {
        let (input, start) = (matrix.clone(), Instant::now());
        black_box(routine(input));
        start.elapsed()
    };
    println!("{} {}", name, (0..30).map(time).min().unwrap().as_secs_f64());
}

fn main() {
    measure("LU", |matrix| PartialPivLu::decompose(matrix).unwrap());
    measure("Cholesky", |matrix| matrix.cholesky().unwrap());
    measure("transpose", |matrix| matrix.transpose());
}
