// The minimizers of sequencing reads: the least hash in each short window of k-mers.

#[inline(never)]
pub fn minimizers(sketch: &mut [i32], kmers: &[i32], window: usize, step: usize, seed: i32) {
    for (slot, group) in sketch.iter_mut().zip(kmers.windows(window).step_by(step)) {
        let mut least = i32::MAX;
        for &kmer in group {
            let mixed = (kmer ^ seed).wrapping_mul(0x2c9f_41b7);
            least = least.min(mixed ^ (mixed >> 13));
        }
        *slot = least;
    }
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
    304
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (window, step) = (1 + n % 5, 1 + n % 2);
    let (reads, slots) = (n, 16 * n + 1);
    let length = (slots - 1) * step + window;
    let kmers = integers(reads * length, 0, (1 << 30) - 1);
    let seeds = integers(4, 1, 1 << 20);
    let sketches = integers(seeds.len() * reads * slots, 0, 0);
    start();
    for (read, rows) in kmers.chunks(length).zip(sketches.chunks_mut(seeds.len() * slots)) {
        for (sketch, &seed) in rows.chunks_mut(slots).zip(seeds.iter()) {
            minimizers(sketch, read, window, step, seed);
        }
    }
    stop();
}
