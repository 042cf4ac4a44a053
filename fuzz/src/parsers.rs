//! No text makes a parser panic, and what it accepts is printed as text that means the same.

use crate::within_budget;
use conure_polyhedra::count::{Fold, UnionPwQPolynomial};
use conure_polyhedra::notation::MAX_VARIABLES;
use conure_polyhedra::schedule::Schedule;
use conure_polyhedra::{Aff, Int, UnionMap, UnionPwAff, UnionPwMultiAff, UnionSet, ast};
use conure_scop_model::{Scop, jscop};

pub fn notation(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    within_budget(|| {
        let (set, map, function) = (text.parse::<UnionSet>(), text.parse::<UnionMap>(), text.parse::<UnionPwAff>());
        if let Ok(set) = &set {
            assert!(set.to_string().parse::<UnionSet>()?.is_equal(set)?, "{set}");
        }
        if let Ok(map) = &map {
            assert!(map.to_string().parse::<UnionMap>()?.is_equal(map)?, "{map}");
        }
        if let Ok(function) = &function {
            assert!(function.to_string().parse::<UnionPwAff>()?.to_map()?.is_equal(&function.to_map()?)?, "{function}");
        }
        Ok(set.is_ok() || map.is_ok())
    })
}

pub fn functions(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    within_budget(|| {
        let (function, aff) = (text.parse::<UnionPwMultiAff>(), text.parse::<Aff>());
        if let Ok(function) = &function {
            let (graph, again) = (function.to_map()?, function.to_string().parse::<UnionPwMultiAff>()?);
            assert!(graph.is_single_valued()? && again.to_map()?.is_equal(&graph)?, "{function}");
        }
        // A parameter that is named like a dimension is one once the expression stands alone.
        if let Some(aff) = aff.as_ref().ok().filter(|aff| aff.params().iter().all(|name| !name.starts_with('i'))) {
            let point: Vec<Int> = (0..MAX_VARIABLES).map(|dim| Int::from(dim) * 7 - 20).collect();
            let value = |aff: &Aff| aff.eval(&point, &|name| Some(name.len().into()));
            assert_eq!(value(&aff.to_string().parse()?), value(aff), "{aff}");
        }
        Ok(function.is_ok() || aff.is_ok())
    })
}

pub fn polynomial(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    within_budget(|| {
        let (function, fold) = (text.parse::<UnionPwQPolynomial>(), text.parse::<Fold>());
        if let Ok(function) = &function {
            assert!(function.to_string().parse::<UnionPwQPolynomial>()?.is_equal(function)?, "{function}");
        }
        if let Ok(fold) = &fold {
            let again: Fold = fold.to_string().parse()?;
            for (set, _) in fold.pieces().iter().chain(again.pieces()) {
                let point = set.sample()?.expect("no piece is empty");
                let known = |name: &_| point.params.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
                let param = |name: &_| Some(known(name).unwrap_or_default());
                assert_eq!(again.eval(&point.dims, &param)?, fold.eval(&point.dims, &param)?, "{fold}");
            }
        }
        Ok(function.is_ok() || fold.is_ok())
    })
}

pub fn schedule_tree(bytes: &[u8]) -> bool {
    within_budget(|| {
        let Ok(tree) = String::from_utf8_lossy(bytes).parse::<Schedule>() else { return Ok(false) };
        let again: Schedule = tree.to_string().parse()?;
        assert!(again.domain.is_equal(&tree.domain)?, "{tree}");
        // A tree that parses may still leave a statement without a time, or a loop without an end.
        let Ok(times) = tree.to_map() else { return Ok(false) };
        assert!(again.to_map()?.is_equal(&times)?, "{tree}");
        Ok(ast::build(&tree, &"{ : }".parse()?).is_ok_and(|loops| !loops.to_string().is_empty()))
    })
}

pub fn jscop(bytes: &[u8]) -> bool {
    within_budget(|| Ok(String::from_utf8_lossy(bytes).parse::<jscop::File>().is_ok()))
}

pub fn scop_text(bytes: &[u8]) -> bool {
    within_budget(|| {
        let Ok(scop) = String::from_utf8_lossy(bytes).parse::<Scop>() else { return Ok(false) };
        // The parser reports a spent budget as an error of its own.
        let again = scop.to_string().parse::<Scop>();
        conure_polyhedra::budget::spend(1)?;
        let again = again.unwrap_or_else(|error| panic!("{error} in\n{scop}"));
        assert_eq!(again.statements.len(), scop.statements.len(), "{scop}");
        for (ours, theirs) in scop.statements.iter().zip(&again.statements) {
            assert!(ours.domain.is_equal(&theirs.domain)?, "{scop}");
            assert_eq!(ours.accesses().count(), theirs.accesses().count(), "{scop}");
        }
        Ok(scop.program().is_ok())
    })
}
