//! `conure stats`: adds up the counters of a whole build.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that --stats-json wrote
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print the sums as JSON
    #[arg(long)]
    json: bool,
}

/// Returns the text for standard output.
pub fn run(arguments: &Arguments) -> Result<String, String> {
    let mut total = conure::Report::default().statistics();
    for file in &arguments.files {
        let text = crate::disk::read_text(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        total.add_json(&text).map_err(|error| format!("{} holds no statistics: {error}", file.display()))?;
    }
    Ok(if arguments.json { total.to_json() } else { total.to_string() })
}
