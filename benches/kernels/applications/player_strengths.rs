// The strengths of players from a table of wins, by fixed-point rounds of the Bradley-Terry model.

pub struct Square {
    side: usize,
    cells: Vec<f32>,
}

impl Square {
    fn build(side: usize, entry: impl Fn(usize, usize) -> f32) -> Square {
        let mut cells = Vec::with_capacity(side * side);
        for i in 0..side {
            for j in 0..side {
                cells.push(entry(i, j));
            }
        }
        Square { side, cells }
    }

    fn get(&self, i: usize, j: usize) -> f32 {
        self.cells[i * self.side + j]
    }
}

#[inline(never)]
pub fn strengths(wins: &[i32], players: usize, rounds: usize) -> Vec<f32> {
    let won = |i: usize, j: usize| if i == j { 0.0 } else { wins[i * players + j] as f32 };
    let games = Square::build(players, |i, j| won(i, j) + won(j, i));
    let scored: Vec<f32> = (0..players).map(|i| (0..players).map(|j| won(i, j)).sum()).collect();
    let mut strength = vec![1.0f32; players];
    for _ in 1..=rounds {
        strength = (0..players)
            .map(|i| {
                let mut expected = 0.0;
                for j in 0..players {
                    // The diagonal holds a prior: one win and one loss against a player of strength 1.
                    expected += if i == j {
                        2.0 / (strength[i] + 1.0)
                    } else {
                        games.get(i, j) / (strength[i] + strength[j])
                    };
                }
                (scored[i] + 1.0) / expected
            })
            .collect();
    }
    strength
}

unsafe extern "C" {
    safe fn floats(count: i64) -> *mut f32;
    safe fn ints(count: i64, low: i32, high: i32) -> *mut i32;
    safe fn start();
    safe fn stop();
}

fn reals(len: usize) -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(floats(len as i64), len) }
}

fn integers(len: usize, low: i32, high: i32) -> &'static mut [i32] {
    unsafe { std::slice::from_raw_parts_mut(ints(len as i64, low, high), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    450
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let players = n + 1;
    let wins = integers(players * players, 0, 6);
    start();
    let strength = strengths(wins, players, n / 4 + 2);
    stop();
    reals(players).copy_from_slice(&strength);
}
