//! Gives a table of dynamic programming all its rows back, where the source keeps only the latest one or two.
//!
//! A row that is overwritten in place leaves no room for a wavefront. In a whole table each cell has an element of its own. Its first
//! row is copied in, and the last values are written back.

use super::expand::{bound, scratch_alignment, write_back};
use crate::edit;
use crate::plan::advances;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Access, Array, ArrayId, LoopId, Scop, Storage};
use indexmap::IndexSet;

/// An access in the loop over the rows.
struct Cell {
    place: Place,
    access: Access,
    /// Whether it reads what the iteration before has left.
    is_above: bool,
}

impl Cell {
    /// The subscript that picks one of several buffers, if there is one, where the loop over the rows is at `row`.
    fn buffer(&self, row: &Aff) -> Option<Aff> {
        let [buffer, _] = self.access.affs()?[..] else { return None };
        Some(buffer.substitute(std::slice::from_ref(row)))
    }

    fn column(&self) -> &Aff {
        self.access.affs().and_then(|mut affs| affs.pop()).expect("it has affine subscripts")
    }
}

/// Returns whether there was such a table.
pub(crate) fn expand_rows(scop: &mut Scop) -> Result<bool> {
    let mut has_changed = false;
    for array in scop.arrays.keys().filter(|&array| scop.arrays[array].is_memory()).collect::<Vec<_>>() {
        let mut stores = scop.accesses_to(array).filter(|(place, _)| scop[*place].is_store());
        let in_table = stores.find_map(|(place, _)| match scop.statements[place.statement].loops[..] {
            [rows, _] => Some(rows),
            _ => None,
        });
        drop(stores);
        if let Some(rows) = in_table.filter(|_| scop.has_exact_flow(array))
            && let Some((cells, first)) = cells(scop, array, rows)?
        {
            has_changed |= expand(scop, &cells, &first)?;
        }
    }
    Ok(has_changed)
}

/// The accesses to an array in the loop over the `rows`, and that loop's first value, if each reads this row or the one above.
fn cells(scop: &Scop, array: ArrayId, rows: LoopId) -> Result<Option<(Vec<Cell>, Aff)>> {
    let is_inside = |place: Place| scop.statements[place.statement].loops.first() == Some(&rows);
    let (mut cells, mut counters) = (Vec::<Cell>::new(), Set::empty(Tuple::anonymous(1)));
    for (place, access) in scop.accesses_to(array) {
        let (node, statement) = (&scop[place], &scop.statements[place.statement]);
        if !is_inside(place) {
            if node.is_store() && !cells.is_empty() {
                return Ok(None);
            }
            continue;
        }
        let is_plain = node.when.is_none() && node.moved_type(&statement.body) == scop.arrays[array].element;
        let is_reused = match access.affs().as_deref() {
            Some([column]) => !column.involves_dim(0),
            Some([buffer, column]) => !advances(buffer, 0) && !buffer.involves_dim(1) && !column.involves_dim(0),
            _ => false,
        };
        if !is_plain || !is_reused || access.span != 1 || statement.dims() > 2 {
            return Ok(None);
        }
        counters = counters.union(&Map::from_affs(&statement.domain, Tuple::anonymous(1), &[Aff::dim(0)])?.range()?)?;
        cells.push(Cell { place, access: access.clone(), is_above: false });
    }
    let Some(first) = bound(&counters, &scop.context, 1)? else { return Ok(None) };

    let dataflow = Dataflow::new(scop);
    for cell in cells.iter_mut().filter(|cell| scop[cell.place].is_load()) {
        let statement = &scop.statements[cell.place.statement];
        let (all, sources) =
            (statement.domain.intersect_params(&scop.context)?, dataflow.sources(cell.place, &cell.access)?);
        let fed_from = |lag: i64| {
            let mut inside = sources.stores.iter().filter(|(store, _)| is_inside(*store));
            inside.try_fold(Set::empty(all.tuple().clone()), |fed, (_, stores)| {
                fed.union(&stores.constrain([Aff::dim(0).equals(Aff::dim(statement.dims()) + lag)])?.domain()?)
            })
        };
        cell.is_above = !all.is_subset(&fed_from(0)?)?;
        let at_start = all.constrain([Aff::dim(0).equals(&first)])?;
        let is_fed_early = || at_start.intersect(&fed_from(0)?)?.is_empty().map(|is_empty| !is_empty);
        if cell.is_above && (!all.subtract(&at_start)?.is_subset(&fed_from(1)?)? || is_fed_early()?) {
            return Ok(None);
        }
    }
    // Each row of the table must stand for one buffer.
    let stored = cells.iter().filter(|cell| scop[cell.place].is_store()).map(|cell| cell.buffer(&Aff::dim(0)));
    let copied = cells.iter().filter(|cell| cell.is_above).map(|cell| cell.buffer(&first));
    let is_table = stored.collect::<IndexSet<_>>().len() == 1 && copied.collect::<IndexSet<_>>().len() == 1;
    Ok(is_table.then_some((cells, first)))
}

/// Moves the cells into a table whose row zero lies above the `first`, unless they have no simple bounds.
fn expand(scop: &mut Scop, cells: &[Cell], first: &Aff) -> Result<bool> {
    let line = Tuple::anonymous(1);
    let [mut counters, mut columns, mut copied] = [(); 3].map(|()| Set::empty(line.clone()));
    for cell in cells {
        let domain = &scop.statements[cell.place.statement].domain;
        let values = |domain: &Set, aff: &Aff| Map::from_affs(domain, line.clone(), std::slice::from_ref(aff))?.range();
        counters = counters.union(&values(domain, &Aff::dim(0))?)?;
        columns = columns.union(&values(domain, cell.column())?)?;
        if cell.is_above {
            copied = copied.union(&values(&domain.constrain([Aff::dim(0).equals(first)])?, cell.column())?)?;
        }
    }
    let (Some(last), Some(left), Some(right)) =
        (bound(&counters, &scop.context, -1)?, bound(&columns, &scop.context, 1)?, bound(&columns, &scop.context, -1)?)
    else {
        return Ok(false);
    };
    let array = cells[0].access.array;
    let last_stores = Dataflow::new(scop).final_sources(array)?.stores;
    let (element, name) =
        (scop.arrays[array].element, edit::fresh_name(scop, &format!("{}_rows", scop.arrays[array].name)));
    let storage = Storage::Scratch { extents: vec![last - first + 2, right - &left + 1] };
    let table = scop.arrays.push(Array { name: name.into(), element, storage });
    let at = |row: Aff, column: &Aff| Access::new(table, [row, column - &left], scratch_alignment(element));

    for cell in cells {
        let row = Aff::dim(0) - first + i64::from(!cell.is_above);
        scop[cell.place].access_mut().into_iter().for_each(|old| *old = at(row.clone(), cell.column()));
    }
    let nest = scop.statements[cells[0].place.statement].loops[0];
    let accesses: Vec<(Place, Access)> = cells.iter().map(|cell| (cell.place, cell.access.clone())).collect();
    write_back(scop, &accesses, last_stores)?;

    let above = cells.iter().filter(|cell| cell.is_above);
    let align = above.clone().map(|cell| cell.access.align).min().expect("some cell is above");
    let buffer = above.filter_map(|cell| cell.buffer(first)).next();
    let from = Access::new(array, buffer.into_iter().chain([Aff::dim(0)]), align);
    edit::copy_ahead(scop, nest, &copied.coalesce()?, [from, at(Aff::default(), &Aff::dim(0))])?;
    Ok(true)
}
