// Matrix product on Vec<Vec<f64>>, indexed with a bounds check at each level.

#[inline(never)]
pub fn multiply(a: &[Vec<f64>], b: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let (rows, depth, cols) = (a.len(), b.len(), b[0].len());
    let mut c = vec![vec![0.0; cols]; rows];
    for i in 0..rows {
        for j in 0..cols {
            for k in 0..depth {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
    c
}

unsafe extern "C" {
    safe fn doubles(count: i64) -> *mut f64;
    safe fn result(value: f64);
    safe fn start();
    safe fn stop();
}

fn random(len: usize) -> &'static mut [f64] {
    unsafe { std::slice::from_raw_parts_mut(doubles(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    480
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (rows, cols, depth) = (n, n + n / 8, n + n / 6 + 1);
    let a: Vec<_> = random(rows * depth).chunks(depth).map(<[f64]>::to_vec).collect();
    let b: Vec<_> = random(depth * cols).chunks(cols).map(<[f64]>::to_vec).collect();
    start();
    let c = multiply(&a, &b);
    stop();
    c.iter().flatten().for_each(|&value| result(value));
}
