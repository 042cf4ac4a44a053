// Spreads influence over a game map: a weighted sum within a radius, by signed offsets and checked casts.
#[inline(never)]
pub fn influence(strength: &[f32], width: i32, height: i32, radius: i32) -> Vec<f32> {
    let falloff: Vec<f32> = (0..=2 * radius).map(|distance| 1.0 / (1 + distance) as f32).collect();
    let mut map = Vec::with_capacity(strength.len());
    for y in 0..height {
        for x in 0..width {
            let mut total = 0.0;
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let (nx, ny) = (x + dx, y + dy);
                    if nx < 0 || ny < 0 || nx >= width || ny >= height {
                        continue;
                    }
                    let cell = usize::try_from(ny * width + nx).unwrap();
                    let distance = usize::try_from(dx.abs() + dy.abs()).unwrap();
                    total += strength[cell] * falloff[distance];
                }
            }
            map.push(total);
        }
    }
    map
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
    500
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (width, height) = (n + n / 4, n);
    let (strength, out) = (random(width * height), random(width * height));
    start();
    let map = influence(strength, width as i32, height as i32, (n / 100 + 1) as i32);
    stop();
    out.copy_from_slice(&map);
}
