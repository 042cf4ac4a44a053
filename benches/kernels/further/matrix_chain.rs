// The cheapest way to bracket a chain of matrix products, filling a flat table from the bottom row up.

#[inline(never)]
pub fn cheapest_bracketing(dims: &[u64]) -> u64 {
    let n = dims.len() - 1;
    let mut cost = vec![0u64; n * n];
    for i in (0..n).rev() {
        for j in i + 1..n {
            cost[i * n + j] = (i..j)
                .map(|k| cost[i * n + k] + cost[(k + 1) * n + j] + dims[i] * dims[k + 1] * dims[j + 1])
                .min()
                .unwrap();
        }
    }
    cost[n - 1]
}

unsafe extern "C" {
    safe fn bytes(count: i64) -> *mut u8;
    safe fn result(value: f64);
    safe fn start();
    safe fn stop();
}

fn random(len: usize) -> &'static mut [u8] {
    unsafe { std::slice::from_raw_parts_mut(bytes(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    900
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let dims: Vec<u64> = random(n + 1).iter().map(|&byte| u64::from(byte) + 1).collect();
    start();
    result(cheapest_bracketing(&dims) as f64);
    stop();
}
