//! The forms that whole programs spend their time in.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

// expect pushed: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn pushed(room: usize, a: &[f64], size: usize) -> Vec<f64> {
    let mut out = Vec::with_capacity(room);
    for i in 0..size {
        for j in 0..size {
            out.push(a[i] * a[j]);
        }
    }
    out
}

// expect within_the_last_row: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn within_the_last_row(out: &mut [f64], a: &[f64], rows: usize, columns: usize, stride: usize) {
    for cell in 0..rows * columns - 3 {
        out[cell / columns * stride + cell % columns] += a[cell % columns];
    }
}

// expect part_of_the_planes: depth 3, new 3, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn part_of_the_planes(out: &mut [f64], a: &[f64], cells: std::ops::Range<usize>, area: usize, channels: usize) {
    for cell in cells {
        out[cell] += a[cell / area % channels];
    }
}

// expect resumed: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn resumed(mut out: *mut f64, a: &[f64], mut column: usize, size: usize) {
    for row in 0..size {
        for at in column..size {
            unsafe { (*out, out) = (a[row] * a[at], out.add(1)) };
        }
        column = 0;
    }
}

// expect checked: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn checked(out: &mut [f64], a: &[f64], size: u32, stride: u32) {
    for i in 0..size {
        for j in 0..size {
            let at = j.checked_mul(stride).unwrap().checked_add(i).unwrap();
            out[i as usize] += a[at as usize % a.len()];
        }
    }
}

// expect offset_if_it_fits: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn offset_if_it_fits(out: &mut [f64], a: &[f64], offsets: &[usize], size: usize) {
    for i in 0..offsets.len() {
        for j in 0..size {
            out[i * size + j] = if offsets[i] <= j { a[j - offsets[i]] } else { 0.0 };
        }
    }
}

// LLVM makes a copy of the middle loop for the case that the diagonal lies outside `matrix`.
// expect doomed_copy: depth 3, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn doomed_copy(lower: &mut [f64], matrix: &[f64], n: usize) {
    for i in 0..n {
        for j in 0..=i {
            let mut total = 0.0;
            for k in 0..j {
                total += lower[i * n + k] * lower[j * n + k];
            }
            lower[i * n + j] = if i == j {
                (matrix[i * n + i] - total).abs().sqrt()
            } else {
                (matrix[i * n + j] - total) / lower[j * n + j]
            };
        }
    }
}

// expect returns_an_error: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn returns_an_error(out: &mut [f64], scale: &[f64], n: usize) -> Result<(), String> {
    for i in 0..n {
        for j in 0..n {
            let Some(cell) = out.get_mut(i * n + j) else { return Err(format!("no cell {i}, {j}")) };
            *cell *= scale[j];
        }
    }
    Ok(())
}

// expect numbered_cells: depth 3, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn numbered_cells(out: &mut [f64], a: &[f64], n: usize) {
    for (at, cell) in out.iter_mut().enumerate() {
        *cell = (0..n).map(|k| a[at / n * n + k] * a[k * n + at % n]).sum();
    }
}

// expect pushed_windows: depth 4, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn pushed_windows(room: usize, a: &[f64], n: usize, side: usize) -> Vec<f64> {
    let mut out = Vec::with_capacity(room);
    for y in 0..n {
        for x in 0..n {
            let mut sum = 0.0;
            for dy in 0..side {
                for dx in 0..side {
                    sum += a[(y + dy) * (n + side) + x + dx];
                }
            }
            out.push(sum);
        }
    }
    out
}

// expect clamped_taps: depth 3, new 2, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn clamped_taps(out: &mut [f64], image: &[f64], taps: &[f64], shift: i32, n: usize) {
    for y in 0..n {
        for x in 0..n {
            let at = |tap: usize| y * n + (x as i32 + tap as i32 + shift).clamp(0, n as i32 - 1) as usize;
            out[y * n + x] = taps.iter().enumerate().map(|(tap, weight)| weight * image[at(tap)]).sum();
        }
    }
}

// expect best_affordable: depth 2, new 1, old 0
#[unsafe(no_mangle)]
#[inline(never)]
pub fn best_affordable(out: &mut [(f64, usize)], budgets: &[f64], prices: &[f64]) {
    for (cell, budget) in out.iter_mut().zip(budgets) {
        let (mut best, mut choice) = (-1e30, 0);
        for (k, price) in prices.iter().enumerate() {
            let left = budget - price;
            if left <= 0.0 {
                continue;
            }
            let worth = left - left * left * price;
            if worth > best {
                (best, choice) = (worth, k);
            }
        }
        *cell = (best, choice);
    }
}

unsafe extern "C" {
    safe fn doubles(count: usize) -> *mut f64;
    safe fn result(value: f64);
}

fn random(len: usize) -> &'static mut [f64] {
    unsafe { std::slice::from_raw_parts_mut(doubles(len), len) }
}

fn attempt(work: impl FnOnce()) {
    result(u8::from(catch_unwind(AssertUnwindSafe(work)).is_ok()).into());
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    18
}

#[unsafe(no_mangle)]
pub extern "C" fn run(size: i32) {
    if size != 17 {
        return;
    }
    let n = black_box(17);
    let mut choices = vec![(0.0, 0); n];
    best_affordable(&mut choices, random(n), random(n));
    choices.into_iter().for_each(|(best, choice)| result(best + choice as f64));
    for (shift, cells) in [(-2, n * n), (1, n * n), (-2, n * n - 1)] {
        attempt(|| clamped_taps(random(n * n), random(cells), random(5), black_box(shift), n));
    }
    for missing in 0..black_box(2) {
        pushed(n * n - missing, random(n), n).into_iter().for_each(|cell| result(cell));
        let windows = pushed_windows(n * n - missing, random((n + 3) * (n + 3)), n, black_box(3));
        windows.into_iter().for_each(|cell| result(cell));
        attempt(|| numbered_cells(random(n * n), random(n * n - missing), n));
        attempt(|| checked(random(n), random(n * n), n as u32, [n as u32, 1 << 28][missing]));
        attempt(|| within_the_last_row(random(n * (n + 2) - 5 - missing), random(n), n, n, black_box(n + 2)));
        for (cells, area) in [(3..n * n - 1, black_box(5)), (n + 1..n + 3, black_box(n))] {
            let out = random(cells.end - missing * usize::from(area < n));
            attempt(|| part_of_the_planes(out, random(4), cells, area, black_box(4)));
        }
        let outcome = returns_an_error(random(n * n - 20 * missing), random(n), n);
        outcome.err().unwrap_or_default().bytes().for_each(|letter| result(letter.into()));
        resumed(random(n * n).as_mut_ptr(), random(n), missing, n);
        attempt(|| doomed_copy(random(n * n), random(n * n - missing), n));
        let offsets: Vec<usize> = (0..n).map(|at| at * 5 % 23).collect();
        attempt(|| offset_if_it_fits(random(n * n), random(n - missing), &offsets, n));
    }
}
