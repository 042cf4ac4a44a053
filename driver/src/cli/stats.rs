//! `conure stats`: adds up the counters of a whole build.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that --stats-json wrote, or folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Print the sums as JSON
    #[arg(long)]
    json: bool,
}

/// Returns the text for standard output.
pub fn run(arguments: &Arguments) -> Result<String, String> {
    let mut total = conure::Report::default().statistics();
    let mut files = Vec::new();
    for path in &arguments.files {
        let is_json = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "json");
        files.extend(if path.is_dir() {
            super::files::paths_in(path)?.into_iter().filter(is_json).collect()
        } else {
            vec![path.clone()]
        });
    }
    for file in &files {
        let text = crate::disk::read_text(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        total.add_json(&text).map_err(|error| format!("{} holds no statistics: {error}", file.display()))?;
    }
    Ok(if arguments.json { total.to_json() } else { total.to_string() })
}
