//! Tells the guard's checker what the model knows of the region's control.

use super::graph::VertexId;
use super::invariants::Invariants;
use super::poly::{Poly, Var};
use super::writer::Writer;
use super::{Builder, Built, Recover};
use crate::guard::InvariantId;
use crate::guard::evidence::{Evidence, Instances, Original};
use crate::ir::BlockId;
use conure_polyhedra::{Aff, Constraint, Set, Tuple};

impl Builder<'_> {
    pub(super) fn evidence(&mut self, writer: &mut Writer) -> Built<Evidence> {
        let live = self.live.iter().map(|(&block, targets)| (block, targets.clone())).collect();
        let mut evidence = Evidence { live, stages: std::mem::take(&mut writer.stages), ..Evidence::default() };
        for stage in &mut evidence.stages {
            stage.unchanged = stage.unchanged.iter().filter_map(|id| writer.numbers.get(id)).copied().collect();
        }
        let mut blocks: Vec<BlockId> = Vec::new();
        for (&id, &number) in &writer.numbers {
            if !self.invariants[id].originals.is_empty() {
                blocks.extend(self.invariants[id].originals.iter().map(|point| point.block));
                evidence.originals.insert(number, self.original(id)?);
            }
        }
        if evidence.stages.len() > 1 {
            let writes = self.overlaps.writes.iter().filter_map(|write| self.function.values[write.source].block);
            blocks.extend(writes.chain(self.checks()));
            for block in blocks {
                let at = self.graph.of_block(block);
                let nesting = self.nesting(at).into_iter().map(|vertex| vertex.as_u32() as usize).collect();
                evidence.blocks.insert(block, Instances { domain: self.domain(at)?, nesting });
            }
        }
        for (field, rows) in std::mem::take(&mut self.tables.sure_rows) {
            let column = self.guard_column(&field)?;
            let Some(&start) = writer.numbers.get(&column.start) else { continue };
            let known = evidence.rows.entry((start, column.pitch)).or_insert(Set::empty(Tuple::anonymous(1)));
            *known = known.union(&rows)?.coalesce()?;
        }
        let parameters = writer.numbers.iter().filter(|(id, _)| self.invariants[**id].is_parameter);
        evidence.parameters =
            parameters.map(|(&id, &number)| (number, Invariants::parameter_name(id).into())).collect();
        evidence.identities = self.identities();
        Ok(evidence)
    }

    fn original(&mut self, id: InvariantId) -> Built<Original> {
        let points = self.invariants[id].originals.clone();
        let (mut starts, mut done_by) = (vec![VertexId::ENTRY], Vec::new());
        for moment in self.moments(&points)?.map(|(moments, _)| moments).unwrap_or_default() {
            starts.extend(self.anchor(moment.start)?.into_iter().chain([moment.start]));
            done_by.push((self.domain(moment.start)?, self.point(moment.done())));
        }
        let mut sure_blocks = Vec::new();
        for start in starts {
            // A loop runs once even before its trip count is known to be positive.
            let at_once = self.runs_at_once(start)?;
            let at_once = self.restrict(&Set::universe(Tuple::anonymous(0)), &at_once).if_affine()?;
            let sets = at_once.into_iter().chain([self.domain(start)?.params()?]);
            sure_blocks.extend(sets.map(|parameters| (self.graph.vertices[start].block, parameters)));
        }
        Ok(Original { points, is_entry: self.tables.first_entries.contains(&id), sure_blocks, done_by })
    }

    /// What holds of the parameters with no test.
    fn identities(&self) -> Vec<Constraint> {
        let mut identities = self.identities.clone();
        for (id, invariant) in self.invariants.table.iter().filter(|(_, invariant)| invariant.is_parameter) {
            let (this, range) = (Poly::from(Var::Symbol(id)), &invariant.range);
            let ends = [&this - Poly::constant(&range.low), Poly::constant(&range.high) - &this];
            identities
                .extend(ends.into_iter().zip(&invariant.narrowed_by).filter(|end| end.1.is_none()).map(|end| end.0));
        }
        let constraint = |poly: &Poly| {
            let mut sum = Aff::constant(poly.constant_term());
            for (monomial, coefficient) in poly.without_constant().terms() {
                let &[Var::Symbol(id)] = monomial.as_slice() else { return None };
                sum = sum + Aff::param(Invariants::parameter_name(id)) * coefficient;
            }
            Some(sum.at_least(0))
        };
        identities.iter().filter_map(constraint).collect()
    }
}
