// For each film, the most similar other film, by the cosine over users who rated both. Zero means unrated.

#[inline(never)]
pub fn closest_films(ratings: &[f32], users: usize, films: usize, closest: &mut [i32], likeness: &mut [f32]) {
    for a in 0..films {
        let (mut best, mut best_film) = (0.0f32, -1);
        for b in 0..films {
            let (mut cross, mut own, mut other) = (0.0f32, 0.0f32, 0.0f32);
            for u in 0..users {
                let x = ratings[u * films + a];
                if x == 0.0 {
                    continue;
                }
                let y = ratings[u * films + b];
                if y != 0.0 {
                    cross += x * y;
                    own += x * x;
                    other += y * y;
                }
            }
            let cosine = cross / ((own * other).sqrt() + 1.0);
            if b != a && cosine > best {
                best = cosine;
                best_film = b as i32;
            }
        }
        closest[a] = best_film;
        likeness[a] = best;
    }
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
    300
}

#[unsafe(no_mangle)]
pub extern "C" fn run(n: i32) {
    let n = n as usize;
    let (users, films) = (n + n / 2 + 1, n / 2 + 2);
    let ratings = reals(users * films);
    for (rating, &stars) in ratings.iter_mut().zip(integers(users * films, -4, 5).iter()) {
        *rating = stars.max(0) as f32;
    }
    let (closest, likeness) = (integers(films, 0, 0), reals(films));
    start();
    closest_films(ratings, users, films, closest, likeness);
    stop();
}
