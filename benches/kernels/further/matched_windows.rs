// Matched filtering of a signal against each of several templates, with windows, zip and fold.

#[inline(never)]
pub fn matched_filter(scores: &mut [f32], signal: &[f32], templates: &[f32], taps: usize) {
    let positions = signal.len() - taps + 1;
    for (row, template) in scores.chunks_mut(positions).zip(templates.chunks(taps)) {
        for (score, window) in row.iter_mut().zip(signal.windows(taps)) {
            *score = window.iter().zip(template.iter().rev()).fold(0.0, |sum, (x, h)| sum + x * h);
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
    800
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (positions, taps, count) = (100 * n + 1, n / 6 + 3, n / 50 + 2);
    let (signal, templates, scores) = (random(positions + taps - 1), random(count * taps), random(count * positions));
    start();
    matched_filter(scores, signal, templates, taps);
    stop();
}
