//! Puts text into HTML, for both the library and the command.

pub(crate) const STYLE: &str = include_str!("report/page.css");

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A sentence, with what it has between backquotes as code.
pub(crate) fn prose(text: &str) -> String {
    let part = |(index, part)| if index % 2 == 1 { format!("<code>{}</code>", escape(part)) } else { escape(part) };
    text.split('`').enumerate().map(part).collect()
}
