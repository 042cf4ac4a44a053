// Shrinks the planes of a video frame by small whole factors, averaging each box of pixels, for a ladder of previews.
#[inline(never)]
pub fn shrink(src: &[u8], width: usize, height: usize, factor: usize, dst: &mut [u8]) {
    let (out_width, out_height) = (width / factor, height / factor);
    let area = (factor * factor) as u32;
    for y in 0..out_height {
        for x in 0..out_width {
            let mut sum = 0u32;
            for dy in 0..factor {
                for dx in 0..factor {
                    sum += u32::from(src[(y * factor + dy) * width + x * factor + dx]);
                }
            }
            dst[y * out_width + x] = ((sum + area / 2) / area) as u8;
        }
    }
}

unsafe extern "C" {
    safe fn bytes(count: i64) -> *mut u8;
    safe fn start();
    safe fn stop();
}

fn random_bytes(len: usize) -> &'static mut [u8] {
    unsafe { std::slice::from_raw_parts_mut(bytes(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    720
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (width, height) = (n * 16 / 9 + 3, n + 3);
    let plane = random_bytes(width * height);
    let mut ladder: Vec<_> = (2..=4).map(|f| (f, random_bytes((width / f) * (height / f)))).collect();
    start();
    for _ in 0..n / 20 + 1 {
        for (factor, preview) in &mut ladder {
            shrink(plane, width, height, *factor, preview);
        }
    }
    stop();
}
