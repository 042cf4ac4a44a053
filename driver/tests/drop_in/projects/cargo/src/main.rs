fn main() {
    let n = std::env::args().nth(1).map_or(211, |size| size.parse().unwrap());
    let fill = |period: usize| (0..n * n).map(|i| (i % period) as f64 / 9.0).collect::<Vec<_>>();
    let mut c = fill(3);
    program::multiply(n, &mut c, &fill(7), &fill(5));
    let hash = c.iter().fold(0u64, |hash, cell| hash.rotate_left(5) ^ cell.to_bits());
    println!("{hash:x} {}", cfg!(panic = "abort"));
}
