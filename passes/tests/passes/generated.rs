//! Seeded random SCoPs through each pass alone, and through the whole pipeline.

use crate::generator::{Generator, generate};
use crate::support::*;
use conure_passes::{
    CheckError, Declined, Expansion, Granularity, Journal, Machine, Pass, check_values, impose, optimize,
};
use conure_polyhedra::{Aff, Map, Tuple, UnionMap};

const SIZES: &[&[i64]] = &[&[0, 2], &[1, 1], &[3, 4], &[6, 5], &[10, 9]];

#[test]
fn each_pass_keeps_the_results() {
    let granularities = [Granularity::Store, Granularity::Instruction, Granularity::ScalarIndependent];
    let mut declined = 0;
    for seed in seeds(30) {
        let scop = generate(seed, &[]);
        for &pass in Pass::ALL.iter().filter(|pass| !pass.is_last()) {
            let mut options = forced(None, false);
            options.passes = Some(vec![pass]);
            options.granularity = granularities[seed as usize % 3];
            options.expansion = Expansion::Maximal;
            match optimize(&scop, &options, &avx512()) {
                Ok(result) => assert_same_results(&scop, &result.scop, &SIZES[..4]),
                Err(Declined::Budget(_) | Declined::TooMuchScratch { .. }) => declined += 1,
                Err(declined) => panic!("seed {seed}, {pass:?}: {declined}"),
            }
        }
    }
    assert!(declined * 3 <= seeds(30).count(), "{declined} runs were declined");
}

/// Spoils what each pass makes of a SCoP. The checker may accept only what the interpreter cannot tell from the original.
#[test]
fn the_checker_refuses_the_spoilt_output_of_each_pass() {
    use Pass::*;
    for pass in [Split, Simplify, Forward, Delicm, Dce, Expand] {
        let mut refused = [0; 3];
        for seed in seeds(12) {
            let (scop, mut options, mut random) = (generate(seed, &[]), forced(None, false), Generator::new(!seed));
            (options.passes, options.granularity) = (Some(vec![pass]), Granularity::Store);
            let Ok(right) = optimize(&scop, &options, &avx512()) else { continue };
            for (fault, count) in refused.iter_mut().enumerate() {
                let mut spoilt = right.scop.clone();
                let (at, statements) = (random.below(spoilt.statements.len()), &mut spoilt.statements);
                match fault {
                    0 => _ = statements.remove(at),
                    1 => {
                        match (at + 1..statements.len()).find(|&next| statements[next].loops == statements[at].loops) {
                            Some(next) => statements.swap(at, next),
                            None => continue,
                        }
                    }
                    _ => {
                        let mut stores = statements[at].body.values_mut().filter(|node| node.is_store());
                        let Some(access) = stores.next().and_then(|node| node.access_mut()) else { continue };
                        access.subscripts.iter_mut().for_each(|subscript| *subscript = Aff::default().into());
                    }
                }
                match check_values(&scop, &spoilt) {
                    Ok(()) => assert_same_results(&scop, &spoilt, &SIZES[..4]),
                    Err(CheckError::Illegal(_)) => *count += 1,
                    // A spent budget shows nothing.
                    Err(_) => {}
                }
            }
        }
        assert!(refused.iter().all(|&count| count > 0), "{pass:?}: {refused:?}");
    }
}

/// The checker must agree with the interpreter on random changes of order, and of the cells that scalars use.
#[test]
fn the_checker_accepts_only_what_keeps_the_results() {
    let mut verdicts = [[0; 2]; 2];
    for seed in seeds(40) {
        let scop = generate(seed, &[]);
        let mut random = Generator::new(!seed);
        let mut times = UnionMap::new();
        for (index, statement) in scop.statements.iter().enumerate() {
            let mut time = scop.time(index);
            time.resize(7, Aff::default());
            match if index == 0 { 9 } else { random.below(20) } {
                0 => time[1] = -&time[1],
                1 => time[1] = &time[1] + 1,
                2 => time.swap(1, 3),
                3 => time[2] = Aff::constant(random.below(7)),
                _ => {}
            }
            times.insert(Map::from_affs(&statement.domain, Tuple::anonymous(7), &time).unwrap()).unwrap();
        }
        let reordered = impose(&scop, &scop, &times, &forced(None, true), &mut Journal::default());
        match reordered {
            Ok(new) => {
                verdicts[0][1] += 1;
                assert_same_results(&scop, &new.scop, &SIZES[..4]);
            }
            Err(declined) => verdicts[0][0] += usize::from(matches!(declined, Declined::Illegal(_))),
        }

        let [from, to] = [["s[]", "u[]"], ["u[]", "t[]"], ["s[]", "t[]"]][random.below(3)];
        let remapped = parse(&scop.to_string().replace(from, to));
        match check_values(&scop, &remapped) {
            Ok(()) => {
                verdicts[1][1] += 1;
                assert_same_results(&scop, &remapped, &SIZES[..4]);
            }
            Err(error) => verdicts[1][0] += usize::from(matches!(error, CheckError::Illegal(_))),
        }
    }
    assert!(verdicts.concat().iter().all(|&count| count >= 2), "{verdicts:?}");
}

#[test]
fn the_pipeline_keeps_the_results() {
    let granularities =
        [Granularity::ScalarIndependent, Granularity::Block, Granularity::Store, Granularity::Instruction];
    let mut transformed = 0;
    for seed in seeds(60) {
        let scop = generate(seed, &[]);
        let mut options = forced([None, Some(2), Some(3)][seed as usize % 3], seed % 2 == 1);
        options.granularity = granularities[seed as usize / 2 % 4];
        match optimize(&scop, &options, &if seed % 5 == 0 { Machine::default() } else { avx512() }) {
            Ok(result) => {
                assert_same_results(&scop, &result.scop, SIZES);
                transformed += 1;
            }
            Err(declined) => {
                eprintln!("seed {seed}: {declined}");
                assert!(!matches!(declined, Declined::Illegal(_)), "seed {seed}: {declined}")
            }
        }
    }
    assert!(transformed * 4 >= seeds(60).count() * 3, "only {transformed} were transformed");
}
