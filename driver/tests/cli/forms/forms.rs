use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

// expect nested_product: depth 3, new 1, old 2
#[unsafe(no_mangle)]
#[inline(never)]
pub fn nested_product(c: &mut [Vec<f64>], a: &[Vec<f64>], size: usize) {
    for i in 0..size {
        for j in 0..size {
            for k in 0..size {
                c[i][j] += a[i][k] * a[k][j];
            }
        }
    }
}

// expect chunked_product: depth 3, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn chunked_product(c: &mut [f64], a: &[f64], size: usize) {
    for (out, row) in c.chunks_mut(size).zip(a.chunks(size)) {
        for (factor, other) in row.iter().zip(a.chunks(size)) {
            out.iter_mut().zip(other).for_each(|(out, x)| *out += factor * x);
        }
    }
}

// expect column_sums: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn column_sums(sums: &mut [f64], a: &[f64], cols: usize) {
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum = a[j..].iter().step_by(cols).sum();
    }
}

// expect upper_triangle: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn upper_triangle(a: &mut [f64], size: usize) {
    for i in (0..size).rev() {
        for j in i + 1..size {
            a[i * size + j] += a[(i + 1) * size + j];
        }
    }
}

// expect look_up: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn look_up(out: &mut [f64], pixels: &[u8], table: &[f64], size: usize) {
    for x in 0..size {
        for y in 0..size {
            out[y * size + x] = table[usize::from(pixels[y * size + x])];
        }
    }
}

// expect emissions: depth 2, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn emissions(scores: &mut [f64], symbols: &[u8], table: &[f64], kinds: usize) {
    for &symbol in symbols {
        for (state, score) in scores.iter_mut().enumerate() {
            *score += table[state * kinds + usize::from(symbol)];
        }
    }
}

// expect swapped: depth 2, new 2, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn swapped(u: &mut Vec<f64>, v: &mut Vec<f64>, steps: usize) {
    for _ in 0..steps {
        for i in 1..u.len() - 1 {
            v[i] = (u[i - 1] + u[i] + u[i + 1]) / 3.0;
        }
        std::mem::swap(u, v);
    }
}

// expect copied_back: depth 3, new 1, old 1
#[unsafe(no_mangle)]
#[inline(never)]
pub fn copied_back(u: &mut [f64], v: &mut [f64], size: usize) {
    for _ in 0..size {
        for i in 1..size {
            for j in 1..size {
                v[i * size + j] = (u[i * size + j - 1] + u[(i - 1) * size + j]) / 2.0;
            }
        }
        u.copy_from_slice(v);
    }
}

unsafe extern "C" {
    safe fn doubles(count: usize) -> *mut f64;
    safe fn result(value: f64);
}

fn random(len: usize) -> &'static mut [f64] {
    unsafe { std::slice::from_raw_parts_mut(doubles(len), len) }
}

/// Whatever was stored before a panic counts too.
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
    let table = || random(n * n).chunks(n).map(<[f64]>::to_vec).collect::<Vec<_>>();
    for variant in 0..black_box(3) {
        let (mut c, mut a) = (table(), table());
        a[n - 1].truncate(n - usize::from(variant == 1));
        c.truncate(n - usize::from(variant == 2));
        attempt(|| nested_product(&mut c, &a, n));
        c.concat().into_iter().for_each(|cell| result(cell));
    }
    for missing in 0..black_box(2) {
        chunked_product(random(n * n), random(n * n - missing), n);
        column_sums(random(n), random(n * n - missing), n);
        attempt(|| upper_triangle(random(n * n - missing), n));
        copied_back(random(n * n + missing), random(n * n + missing), n);
        let pixels: Vec<u8> = (0..n * n).map(|position| position as u8).collect();
        attempt(|| look_up(random(n * n), &pixels, random(256 - missing), n));
        attempt(|| emissions(random(n), &pixels[..n], random(n * n - missing), n));
    }
    let (mut u, mut v) = (random(n).to_vec(), random(n).to_vec());
    swapped(&mut u, &mut v, n);
    swapped(&mut u, &mut v, n + 1);
    v.push(1.0);
    swapped(&mut u, &mut v, n);
    u.into_iter().chain(v).for_each(|cell| result(cell));
}
