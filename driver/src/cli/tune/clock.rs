//! The time that tuning has left, and its progress bar.

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub struct Clock {
    start: Instant,
    budget: f64,
    is_interrupted: Arc<AtomicBool>,
    bar: ProgressBar,
}

impl Clock {
    /// From here on, a first interrupt only ends the budget. A second ends the process.
    pub fn start(seconds: u64) -> Result<Clock, String> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register_conditional_default(SIGINT, is_interrupted.clone())
            .and_then(|_| signal_hook::flag::register(SIGINT, is_interrupted.clone()))
            .map_err(|error| format!("cannot catch interrupts: {error}"))?;
        let style = ProgressStyle::with_template("[{bar:30}] {elapsed} of {len}s  {wide_msg}").expect("it is valid");
        let bar = ProgressBar::new(seconds).with_style(style.progress_chars("=> "));
        bar.enable_steady_tick(Duration::from_secs(1));
        Ok(Clock { start: Instant::now(), budget: seconds as f64, is_interrupted, bar })
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    /// Whether so many seconds are left.
    pub fn has(&self, seconds: f64) -> bool {
        !self.is_interrupted() && self.start.elapsed().as_secs_f64() + seconds <= self.budget
    }

    /// Shows what is being done.
    pub fn show(&self, doing: String) {
        self.bar.set_position(self.start.elapsed().as_secs());
        self.bar.set_message(doing);
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
