// Adds a voice to a mixing bus under an envelope, with soft clipping. Each lane has an offset and a stride.
use std::hint::black_box;

#[derive(Clone, Copy)]
pub struct Lane {
    offset: usize,
    stride: usize,
}

#[inline(never)]
pub fn add_voice(bus: &mut [f32], to: Lane, clip: &[f32], from: Lane, envelope: &[f32], frames: usize) {
    for i in 0..frames {
        let x = (clip[from.offset + i * from.stride] * envelope[i]).clamp(-1.0, 1.0);
        bus[to.offset + i * to.stride] += x * (1.5 - 0.5 * x * x);
    }
}

unsafe extern "C" {
    safe fn floats(count: i64) -> *mut f32;
    safe fn start();
    safe fn stop();
}

fn reals(len: usize) -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(floats(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    300
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (frames, voices, blocks) = (8 * n + 3, n / 2 + 1, n / 5 + 1);
    // Planar audio at most sizes, interleaved stereo at some.
    let stride = if n % 3 == 2 { 2 } else { 1 };
    let bus = reals(blocks * frames * stride);
    let clip = reals((frames + 7 * voices) * stride);
    let envelope = reals(frames);
    clip.iter_mut().for_each(|x| *x = 2.0 * (*x - 1.0));
    start();
    for block in 0..blocks {
        for voice in 0..voices {
            let to = black_box(Lane { offset: block * frames * stride, stride });
            let from = black_box(Lane { offset: 7 * voice * stride, stride });
            add_voice(bus, to, clip, from, envelope, frames);
        }
    }
    stop();
}
