// Darkens the corners of a grey image, through an iterator that hands out each pixel with its column and row.

pub struct Pixels<'a> {
    rest: std::slice::IterMut<'a, u8>,
    x: u32,
    y: u32,
    width: u32,
}

impl<'a> Iterator for Pixels<'a> {
    type Item = (u32, u32, &'a mut u8);

    fn next(&mut self) -> Option<Self::Item> {
        if self.x >= self.width {
            self.x = 0;
            self.y += 1;
        }
        let (x, y) = (self.x, self.y);
        self.x += 1;
        self.rest.next().map(|pixel| (x, y, pixel))
    }
}

#[inline(never)]
pub fn vignette(image: &mut [u8], across: &[f32], down: &[f32], gain: f32) {
    let pixels = Pixels { rest: image.iter_mut(), x: 0, y: 0, width: across.len() as u32 };
    for (x, y, pixel) in pixels {
        *pixel = (f32::from(*pixel) * gain / (across[x as usize] + down[y as usize])) as u8;
    }
}

unsafe extern "C" {
    safe fn floats(count: i64) -> *mut f32;
    safe fn result(value: f64);
    safe fn start();
    safe fn stop();
}

fn random_floats(len: usize) -> &'static [f32] {
    unsafe { std::slice::from_raw_parts(floats(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    1000
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let (width, height) = (n as usize + 3, n as usize);
    let (across, down) = (random_floats(width), random_floats(height));
    let mut image: Vec<u8> = random_floats(width * height).iter().map(|&level| (level * 160.0) as u8).collect();
    start();
    for _ in 0..n / 20 + 1 {
        vignette(&mut image, across, down, std::hint::black_box(2.05));
    }
    stop();
    result(image.iter().fold(0u32, |hash, &pixel| hash.wrapping_mul(31).wrapping_add(pixel.into())).into());
}
