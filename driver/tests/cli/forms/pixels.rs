//! The forms of crates for images and arrays: iterators with counters that carry, casts that saturate, and vectors that start empty.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Numbers the items of another iterator by column and row.
struct Numbered<I> {
    items: I,
    x: u32,
    y: u32,
    width: u32,
}

impl<I: Iterator> Iterator for Numbered<I> {
    type Item = (u32, u32, I::Item);

    fn next(&mut self) -> Option<Self::Item> {
        if self.x >= self.width {
            (self.x, self.y) = (0, self.y + 1);
        }
        self.x += 1;
        self.items.next().map(|item| (self.x - 1, self.y, item))
    }
}

// expect numbered_pixels: depth 2, new 1, old 2
#[unsafe(no_mangle)]
#[inline(never)]
pub fn numbered_pixels(to: &mut [f64], from: &[f64], width: u32) {
    for (x, y, pixel) in (Numbered { items: to.iter_mut(), x: 0, y: 0, width }) {
        *pixel = from[y as usize * (width as usize + 1) + (x + 1) as usize];
    }
}

/// Goes through a strided matrix.
struct Indexed {
    origin: *mut f64,
    shape: [usize; 2],
    stride: usize,
    next: Option<[usize; 2]>,
}

impl Iterator for Indexed {
    type Item = ([usize; 2], std::ptr::NonNull<f64>);

    fn next(&mut self) -> Option<Self::Item> {
        let [row, column] = self.next?;
        self.next = match (row + 1 < self.shape[0], column + 1 < self.shape[1]) {
            (_, true) => Some([row, column + 1]),
            (true, _) => Some([row + 1, 0]),
            _ => None,
        };
        Some(([row, column], std::ptr::NonNull::new(self.origin.wrapping_add(row * self.stride + column))?))
    }
}

// expect indexed_cells: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn indexed_cells(origin: *mut f64, weights: &[f64], rows: usize, columns: usize, stride: usize) {
    for ([row, column], cell) in (Indexed { origin, shape: [rows, columns], stride, next: Some([0, 0]) }) {
        unsafe { cell.write(weights[row] * weights[column]) };
    }
}

// expect saturated: depth 2, new 1, old 0
#[unsafe(no_mangle)]
#[inline(never)]
pub fn saturated(to: &mut [i32], values: &[f32], scales: &[f32]) {
    for (row, scale) in to.chunks_exact_mut(values.len()).zip(scales) {
        for (cell, value) in row.iter_mut().zip(values) {
            let (single, double) = (value * scale, f64::from(*value) * f64::from(*scale));
            let narrow = [(single as u8).into(), (single as i8).into(), (single as u16).into(), (double as i16).into()];
            *cell = narrow.into_iter().fold(single as i32 ^ (double as i32).wrapping_mul(3), |all, next: i32| all.wrapping_mul(31) ^ next);
        }
    }
}

// The clamp passes over a NaN, so the cast cannot fail whatever the sums are.
// expect sliding_window: depth 2, new 2, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn sliding_window(to: &mut [i32], from: &[f64], sums: &mut [f64], rows: usize, radius: usize, weight: f64) {
    let width = sums.len();
    for y in 0..rows {
        let (next, last) = ((y + radius + 1).min(rows - 1), (y as i64 - radius as i64).max(0) as usize);
        for x in 0..width {
            let level = (sums[x] * weight).round().min(255.0).max(0.0);
            assert!(level < 256.0);
            to[y * width + x] = level as i32;
            sums[x] += from[next * width + x] - from[last * width + x];
        }
    }
}

/// The length of a row is a factor of the divisor, so a row cannot be assumed to hold whole groups.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn planes_of_rows(sums: &mut [f64], a: &mut [f64], weights: &[f64], n: i32, pitch: i32) {
    for at in 0..2 * 14 * n * 16 - 1 {
        a[(at * pitch + at + 2) as usize] = weights[(at * pitch + at) as usize];
        let plane = at / (n * 16) % 14;
        sums[at as usize] += weights[((plane * pitch + at / 16 % n) * pitch + at % 16) as usize] * a[(at / (n * 16 * 14)) as usize];
    }
}

// expect powers_and_signs: depth 2, new 1, old 0
#[unsafe(no_mangle)]
#[inline(never)]
pub fn powers_and_signs(sums: &mut [f64], a: &[f64], size: usize) {
    for j in 0..size {
        for i in 0..size {
            let (value, order) = (a[i * size + j], ((a[i] * 4.0) as i32).cmp(&(j as i32 - 3)));
            sums[j] += value.powi(3) - value.powi(6) * value.powi(13) + (value * 8.0).round_ties_even() * f64::from(order as i8);
        }
    }
}

// expect sums_with_a_continue: depth 4, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn sums_with_a_continue(to: &mut [f64], from: &[f64], side: i32, radius: i32) {
    for y in 0..side {
        for x in 0..side {
            let mut sum = 0.0;
            for down in -radius..=radius {
                for across in -radius..=radius {
                    let (row, column) = (y + down, x + across);
                    if row < 0 || column < 0 || row >= side || column >= side {
                        continue;
                    }
                    sum += from[(row * side + column) as usize];
                }
            }
            to[(y * side + x) as usize] = sum;
        }
    }
}

// The second nest's length is a result of the first.
// expect rows_of_what_was_pushed: depth 3, new 1, old 0
#[unsafe(no_mangle)]
#[inline(never)]
pub fn rows_of_what_was_pushed(sums: &mut [f64], a: &[f64], size: usize) {
    let mut cells = Vec::with_capacity(size * size);
    for i in 0..size {
        for j in 0..size {
            cells.push(a[i] / a[j]);
        }
    }
    let weights = a[..size].to_vec();
    for (sum, row) in sums.iter_mut().zip(cells.chunks(size)) {
        for k in 0..size {
            *sum += (0..size).map(|j| row[j] * weights[k]).sum::<f64>();
        }
    }
}

// expect pushed_onto_nothing: depth 2, new 12, old 5
#[unsafe(no_mangle)]
#[inline(never)]
pub fn pushed_onto_nothing(a: &[f64], size: usize) -> Vec<f64> {
    let mut out = Vec::new();
    for i in 0..size {
        for j in 0..size {
            out.push((0..size).map(|k| a[i * size + k] * a[k * size + j]).sum());
        }
    }
    out
}

unsafe extern "C" {
    safe fn doubles(count: i64) -> *mut f64;
    safe fn result(value: f64);
}

fn random(len: usize) -> &'static mut [f64] {
    unsafe { std::slice::from_raw_parts_mut(doubles(len as i64), len) }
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
    std::panic::set_hook(Box::new(|_| ()));
    for (cells, sources) in [(n * n, n * (n + 1)), (n * n - 2, n * (n + 1)), (n * n, n * (n + 1) - 1)] {
        let call = || numbered_pixels(random(cells), random(sources), n as u32);
        result(catch_unwind(AssertUnwindSafe(call)).is_ok().into());
    }
    for origin in [random(n * (n + 1)).as_mut_ptr(), std::ptr::null_mut()] {
        indexed_cells(black_box(origin), random(n), n, n, n + 1);
    }
    let values = [0.0, 0.99, 127.5, 128.0, 255.5, 256.0, 32768.0, 65535.9, 2147483520.0, 2147483648.0, 1e30, f32::INFINITY, f32::NAN];
    let mut integers = vec![0; 4 * values.len()];
    saturated(&mut integers, black_box(&values), black_box(&[1.0, -1.0, 0.9999999, -1.0000001]));
    integers.into_iter().for_each(|integer| result(integer.into()));
    for (radius, weight) in [(2, 150.0), (n, -1.0), (0, f64::NAN)] {
        let (mut levels, mut sums) = (vec![0; n * n], random(n).to_vec());
        sums[..3].copy_from_slice(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
        sliding_window(&mut levels, random(n * n), &mut sums, n, radius, weight);
        levels.into_iter().for_each(|level| result(level.into()));
    }
    planes_of_rows(random(896), random(2 * 896 + 2), random(2 * 896), black_box(2), black_box(1));
    powers_and_signs(random(n), random(n * n), n);
    for cells in [n * n, n * n - 1] {
        let call = || sums_with_a_continue(random(n * n), random(cells), n as i32, black_box(2));
        result(catch_unwind(AssertUnwindSafe(call)).is_ok().into());
    }
    rows_of_what_was_pushed(random(n), random(n), n);
    pushed_onto_nothing(random(n * n), n).into_iter().for_each(|cell| result(cell));
}
