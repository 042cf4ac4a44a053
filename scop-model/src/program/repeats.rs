//! Has the idle lanes of a tile repeat its last, so that it needs no masks.
//!
//! Sums along the rows of a matrix, one in each lane, load whole blocks and transpose them. Under a mask they would gather each
//! element instead, which takes ten times as long. But an idle lane may as well read the last row again, and store the same sum.

use super::analysis::Analysis;
use super::form::{LaneForm, VectorForm};
use super::lanes::Lanes;
use super::promotion::Across;
use super::tile::Tile;
use crate::NodeKind;
use conure_polyhedra::Aff;
use std::collections::HashSet;

impl Tile {
    /// Moves the bounds on the lanes from all masks into [`Tile::last_lane`], if that leaves no lane a mask.
    pub(super) fn repeat_last_lane(&mut self, analysis: &Analysis) {
        let last = self.parts[0].lanes.last.clone();
        let is_steady = |aff: &Aff| !(analysis.outer..=analysis.row).any(|dim| aff.involves_dim(dim));
        let has_these = |lanes: &Lanes| lanes.first.is_empty() && lanes.last == last;
        let by_lane = self.promoted.iter().filter(|promoted| promoted.varies_by_lane);
        let mut masks = by_lane.flat_map(|it| it.touched.iter().chain(&it.stored));
        if last.is_empty()
            || !last.iter().all(is_steady)
            || !self.parts.iter().all(|part| has_these(&part.lanes))
            || !masks.all(has_these)
            || !self.keeps_lanes_apart(analysis)
        {
            return;
        }
        let by_lane = self.promoted.iter_mut().filter(|promoted| promoted.varies_by_lane);
        let transferred = by_lane.flat_map(|it| it.touched.iter_mut().chain(&mut it.stored));
        for lanes in self.parts.iter_mut().map(|part| &mut part.lanes).chain(transferred) {
            lanes.conditions.append(&mut lanes.last);
        }
        self.parts.iter_mut().for_each(|part| part.edge_forms = part.full_forms.clone());
        let is_whole = |condition: &Aff| last.iter().any(|it| *condition == it - i64::from(self.shape.lanes() - 1));
        self.full.conditions.retain(|condition| !is_whole(condition));
        self.full.conditions.extend(last.iter().cloned());
        self.last_lane = last;
    }

    /// Whether each lane only reads blocks of its own and what all read, and only stores to registers of its own.
    fn keeps_lanes_apart(&self, analysis: &Analysis) -> bool {
        let blocks = &self.transposed.accesses;
        let is_own_register = |index: usize| {
            let promoted = &self.promoted[index];
            promoted.across == Across::Loops && promoted.sum.is_none() && !promoted.is_conditional
        };
        let is_apart = |form: &VectorForm, is_store: bool| match *form {
            VectorForm::Register(index) => is_own_register(index) && (self.promoted[index].varies_by_lane || !is_store),
            VectorForm::Transposed(_) | VectorForm::Memory(LaneForm::Broadcast) => !is_store,
            _ => false,
        };
        let is_plain = self.parts.iter().all(|part| {
            part.body.iter().all(|(id, node)| match &node.kind {
                NodeKind::Load(_) | NodeKind::Store(..) => is_apart(&part.full_forms[id], node.is_store()),
                NodeKind::Index(index) => !index.involves_dim(analysis.lane()),
                _ => !node.has_effect(),
            })
        });
        let elements_of = |lane: u32| -> HashSet<_> {
            blocks.iter().flat_map(|block| (0..self.shape.rows).map(move |row| block.key(row, lane))).collect()
        };
        let mut seen = HashSet::new();
        is_plain
            && self.gate.is_none()
            && !blocks.is_empty()
            && self.transfers.iter().all(|transfer| transfer.fields.len() == 1)
            && (0..self.shape.lanes()).flat_map(elements_of).all(|element| seen.insert(element))
    }
}
