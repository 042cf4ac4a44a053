// Column means and variances, then standardization, down the columns of a Vec of Vecs with iterator sums.

#[inline(never)]
pub fn standardize(rows: &mut [Vec<f32>], features: usize) {
    let count = rows.len() as f32;
    for feature in 0..features {
        let mean = rows.iter().map(|row| row[feature]).sum::<f32>() / count;
        let variance = rows.iter().map(|row| (row[feature] - mean).powi(2)).sum::<f32>() / count;
        let scale = 1.0 / (variance + 1e-5).sqrt();
        for row in rows.iter_mut() {
            row[feature] = (row[feature] - mean) * scale;
        }
    }
}

unsafe extern "C" {
    safe fn floats(count: i64) -> *mut f32;
    safe fn start();
    safe fn stop();
}

fn random(len: usize) -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(floats(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    2500
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (count, features) = (2 * n + 1, n - n / 5);
    let values = random(count * features);
    let mut rows: Vec<_> = values.chunks(features).map(<[f32]>::to_vec).collect();
    start();
    standardize(&mut rows, features);
    stop();
    values.copy_from_slice(&rows.concat());
}
