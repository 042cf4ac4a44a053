// Block matching for motion estimation: sums of absolute differences, with step_by and inclusive ranges.

pub struct Frame<'a> {
    width: usize,
    height: usize,
    luma: &'a [u8],
}

const BLOCK: usize = 16;

#[inline(never)]
pub fn best_matches(current: &Frame, previous: &Frame, range: usize, errors: &mut [u32]) {
    let across = (current.width - 2 * range) / BLOCK;
    for (row, top) in (range..=current.height - range - BLOCK).step_by(BLOCK).enumerate() {
        for (col, left) in (range..=current.width - range - BLOCK).step_by(BLOCK).enumerate() {
            let mut best = u32::MAX;
            for y in top - range..=top + range {
                for x in left - range..=left + range {
                    let mut sad = 0;
                    for dy in 0..BLOCK {
                        for dx in 0..BLOCK {
                            let ours = current.luma[(top + dy) * current.width + left + dx];
                            let theirs = previous.luma[(y + dy) * previous.width + x + dx];
                            sad += u32::from(ours.abs_diff(theirs));
                        }
                    }
                    best = best.min(sad);
                }
            }
            errors[row * across + col] = best;
        }
    }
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
    600
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let range = n / 80 + 1;
    let (width, height) = (n * 16 / 9 + BLOCK + 2 * range, n + BLOCK + 2 * range);
    let current = Frame { width, height, luma: random(width * height) };
    let previous = Frame { width, height, luma: random(width * height) };
    let mut errors = vec![0; (width - 2 * range) / BLOCK * ((height - 2 * range) / BLOCK)];
    start();
    best_matches(&current, &previous, range, &mut errors);
    stop();
    errors.into_iter().for_each(|error| result(error.into()));
}
