// Graph Laplacian of a Cauchy affinity between points, built with a from_fn constructor, collect and i == j branches.
pub struct Matrix {
    cols: usize,
    data: Vec<f64>,
}

impl Matrix {
    pub fn from_fn(rows: usize, cols: usize, mut f: impl FnMut(usize, usize) -> f64) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        for i in 0..rows {
            for j in 0..cols {
                data.push(f(i, j));
            }
        }
        Matrix { cols, data }
    }

    pub fn rows(&self) -> usize {
        self.data.len() / self.cols
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.data[i * self.cols + j]
    }
}

#[inline(never)]
pub fn laplacian(points: &Matrix, bandwidth: f64) -> Matrix {
    let n = points.rows();
    let affinity = Matrix::from_fn(n, n, |i, j| {
        if i == j {
            0.0
        } else {
            let squared: f64 = (0..points.cols).map(|k| (points.get(i, k) - points.get(j, k)).powi(2)).sum();
            1.0 / (1.0 + squared / bandwidth)
        }
    });
    let degree: Vec<f64> = (0..n).map(|i| (0..n).map(|j| affinity.get(i, j)).sum()).collect();
    Matrix::from_fn(n, n, |i, j| if i == j { 1.0 } else { -affinity.get(i, j) / (degree[i] * degree[j]).sqrt() })
}

unsafe extern "C" {
    safe fn doubles(count: i64) -> *mut f64;
    safe fn start();
    safe fn stop();
}

fn random(len: usize) -> &'static mut [f64] {
    unsafe { std::slice::from_raw_parts_mut(doubles(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    1020
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let dims = n / 10 + 2;
    let points = Matrix { cols: dims, data: random(n * dims).to_vec() };
    start();
    let result = laplacian(&points, 2.5);
    stop();
    random(n * n).copy_from_slice(&result.data);
}
