/// ```
/// let mut c = [1.0];
/// program::multiply(1, &mut c, &[2.0], &[3.0]);
/// assert_eq!(c, [7.0]);
/// ```
#[inline(never)]
pub fn multiply(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[test]
#[should_panic(expected = "index out of bounds")]
fn a_short_operand_panics() {
    let n = std::hint::black_box(100);
    multiply(n, &mut vec![0.0; n * n], &vec![1.0; n * n], &vec![1.0; n * n - 1]);
}
