// The Viterbi recursion of a hidden Markov model in log space, swapping two Vecs at each observation.

pub struct Model {
    states: usize,
    symbols: usize,
    transition: Vec<f32>,
    emission: Vec<f32>,
}

#[inline(never)]
pub fn best_path_score(model: &Model, observations: &[u8]) -> f32 {
    let mut score = vec![0.0f32; model.states];
    let mut next = vec![0.0f32; model.states];
    for &symbol in observations {
        for to in 0..model.states {
            let mut best = f32::NEG_INFINITY;
            for from in 0..model.states {
                let candidate = score[from] + model.transition[from * model.states + to];
                if candidate > best {
                    best = candidate;
                }
            }
            next[to] = best + model.emission[to * model.symbols + symbol as usize];
        }
        std::mem::swap(&mut score, &mut next);
    }
    score.into_iter().fold(f32::NEG_INFINITY, f32::max)
}

unsafe extern "C" {
    safe fn floats(count: i64) -> *mut f32;
    safe fn result(value: f64);
    safe fn start();
    safe fn stop();
}

fn random(len: usize) -> &'static mut [f32] {
    unsafe { std::slice::from_raw_parts_mut(floats(len as i64), len) }
}

#[unsafe(no_mangle)]
pub extern "C" fn timed_size() -> i32 {
    600
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (states, symbols) = (n + 1, 20);
    let (transition, emission) = (random(states * states).to_vec(), random(states * symbols).to_vec());
    let observations: Vec<u8> = random(n / 2 + 2).iter().map(|x| ((x - 0.5) * 19.9) as u8).collect();
    start();
    result(best_path_score(&Model { states, symbols, transition, emission }, &observations).into());
    stop();
}
