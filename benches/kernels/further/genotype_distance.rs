// Weighted allele distance between every two samples' genotypes, with checked sums and conversions that report overflow.
#[derive(Debug)]
pub struct Overflow;

fn distance(a: &[u8], b: &[u8], weights: &[u8]) -> Option<u32> {
    let mut total = 0u32;
    for site in 0..weights.len() {
        let differing = i32::from(a[site]) - i32::from(b[site]);
        let cost = u32::try_from(differing.abs() * i32::from(weights[site])).ok()?;
        total = total.checked_add(cost)?;
    }
    Some(total)
}

#[inline(never)]
pub fn distance_matrix(samples: &[Vec<u8>], weights: &[u8]) -> Result<Vec<Vec<i32>>, Overflow> {
    let mut matrix = Vec::new();
    for (i, a) in samples.iter().enumerate() {
        let mut row = Vec::with_capacity(i + 1);
        for j in 0..=i {
            if i == j {
                row.push(0);
            } else {
                let d = distance(a, &samples[j], weights).ok_or(Overflow)?;
                row.push(i32::try_from(d).map_err(|_| Overflow)?);
            }
        }
        matrix.push(row);
    }
    Ok(matrix)
}

unsafe extern "C" {
    safe fn bytes(count: i64) -> *mut u8;
    safe fn result(value: f64);
    safe fn start();
    safe fn stop();
}

fn random_bytes(len: usize) -> &'static mut [u8] {
    unsafe { std::slice::from_raw_parts_mut(bytes(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    400
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let sites = 4 * n + 3;
    let samples: Vec<Vec<u8>> =
        random_bytes(n * sites).chunks(sites).map(|calls| calls.iter().map(|c| c % 3).collect()).collect();
    let weights = random_bytes(sites);
    start();
    let matrix = distance_matrix(&samples, weights).expect("distances fit in 31 bits");
    stop();
    matrix.iter().flatten().for_each(|&d| result(f64::from(d)));
}
