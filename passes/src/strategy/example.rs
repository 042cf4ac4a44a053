//! Runs a long single loop in strips.

use super::{Draft, Site, Standing, Strategy};
use crate::plan::{Binding, Result, TilePurpose};

const STRIP: u32 = 64;

pub(crate) struct Strips;

impl Strategy for Strips {
    fn name(&self) -> &'static str {
        "strips"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let [only] = site.band()? else { return Ok(Vec::new()) };
        let main = site.group.heaviest();
        if site.group.pieces[main].extent(&only[main]) <= STRIP.into() {
            return Ok(Vec::new());
        }
        let mut descent = site.descend();
        descent.tile(only, STRIP, TilePurpose::Cache, Binding::Serial)?;
        Ok(vec![Draft::open(descent)])
    }
}
