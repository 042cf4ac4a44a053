// Insurance payments per day in whole cents: claims are paid out over later days by a pattern in basis points.

#[inline(never)]
pub fn payments(claims: &[i32], pattern: &[i32]) -> Option<Vec<i32>> {
    let longest_lag = pattern.len().checked_sub(1)?;
    let mut paid = Vec::new();
    for day in 0..claims.len() {
        let mut due: i64 = 0;
        for lag in 0..=day.min(longest_lag) {
            let share = i64::from(claims[day - lag]).checked_mul(i64::from(pattern[lag]))?;
            due = due.checked_add(share)?;
        }
        paid.push(i32::try_from(due / 10_000).ok()?);
    }
    Some(paid)
}

unsafe extern "C" {
    safe fn ints(count: i64, low: i32, high: i32) -> *mut i32;
    safe fn start();
    safe fn stop();
}

fn integers(len: usize, low: i32, high: i32) -> &'static mut [i32] {
    unsafe { std::slice::from_raw_parts_mut(ints(len as i64, low, high), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    360
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (lines, days, lags) = (n / 2 + 1, 6 * n + 1, n / 4 + 2);
    let claims = integers(lines * days, 0, 5_000_000);
    let patterns = integers(lines * lags, 0, (20_000 / lags) as i32);
    let paid = integers(lines * days, 0, 0);
    start();
    for ((out, claims), pattern) in paid.chunks_mut(days).zip(claims.chunks(days)).zip(patterns.chunks(lags)) {
        out.copy_from_slice(&payments(claims, pattern).expect("payments overflow"));
    }
    stop();
}
