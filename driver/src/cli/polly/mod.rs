//! Translates Polly's flags into conure's.

mod table;

use conure::Flags;
use std::ffi::OsString;
use table::{ANY, Effect, FOLDER, RULES, Rule};

/// What some of Polly's flags ask of conure.
#[derive(Debug, Default, PartialEq)]
pub struct Translation {
    pub flags: Vec<String>,
    /// Leave every loop to LLVM.
    pub is_off: bool,
}

/// A flag's name without dashes, and its value.
fn parts(flag: &str) -> (&str, Option<&str>) {
    let flag = flag.trim_start_matches('-');
    flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
}

pub fn is_flag(word: &str) -> bool {
    let name = parts(word).0;
    word.starts_with('-') && (name == "polly" || name.starts_with("polly-"))
}

fn rules(name: &str) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().filter(move |rule| rule.name == name)
}

fn is_switch(name: &str) -> bool {
    rules(name).any(|rule| matches!(rule.value, "true" | "false"))
}

/// What one flag does, and conure's flags for it. `None` if conure has nothing of the kind.
fn look_up(flag: &str, folder: &str) -> Option<(Effect, Vec<String>)> {
    let (name, value) = parts(flag);
    let value = match value {
        None | Some("1" | "true" | "True" | "TRUE") if is_switch(name) => "true",
        Some("0" | "false" | "False" | "FALSE") if is_switch(name) => "false",
        value => value?,
    };
    let Some(rule) = rules(name).find(|rule| rule.value == value || rule.value == ANY) else {
        // The other setting of a switch is conure's default.
        return (is_switch(name) && matches!(value, "true" | "false")).then_some((Effect::Default, Vec::new()));
    };
    let flags: Vec<String> = match rule.effect {
        Effect::Flags(flag) if flag.contains(FOLDER) => vec![flag.replace(FOLDER, folder)],
        Effect::Flags(flags) => flags.split(' ').map(|flag| flag.replace(ANY, value)).collect(),
        Effect::Each(flag) => value.split(',').map(|item| flag.replace(ANY, item)).collect(),
        Effect::Ignored => return None,
        _ => Vec::new(),
    };
    // A value that Polly takes and conure does not must not break the build.
    Flags::from_words(&flags).ok().map(|_| (rule.effect, flags))
}

/// Also returns the flags that were ignored.
fn translate_quietly(flags: &[String]) -> (Translation, Vec<&str>) {
    let (mut translation, mut ignored) = (Translation::default(), Vec::new());
    let names_folder = |(name, _): &(&str, _)| rules(name).any(|rule| rule.effect == Effect::Folder);
    let folder = flags.iter().map(|flag| parts(flag)).rfind(names_folder).and_then(|(_, folder)| folder).unwrap_or(".");
    for (index, flag) in flags.iter().enumerate() {
        let name = parts(flag).0;
        let adds_up = rules(name).any(|rule| rule.value == ANY);
        if !adds_up && flags[index + 1..].iter().any(|later| parts(later).0 == name) {
            continue;
        }
        match look_up(flag, folder) {
            Some((Effect::Off, _)) => translation.is_off = true,
            Some((_, flags)) => translation.flags.extend(flags),
            None => ignored.push(flag.as_str()),
        }
    }
    (translation, ignored)
}

/// Warns, once, of the flags that mean nothing to conure.
pub fn translate(flags: &[String]) -> Translation {
    let (translation, ignored) = translate_quietly(flags);
    if !ignored.is_empty() {
        eprintln!("conure: warning: ignoring {}, for which conure has no use", ignored.join(" "));
    }
    translation
}

/// The arguments of `conure opt`, with conure's flags in place of Polly's.
pub fn replace_flags(arguments: &[OsString]) -> Vec<OsString> {
    let (mut polly, mut others, mut words) = (Vec::new(), Vec::new(), arguments.iter().peekable());
    let as_flag = |word: &OsString| word.to_str().filter(|word| is_flag(word)).map(str::to_owned);
    while let Some(word) = words.next() {
        match as_flag(word) {
            Some(flag) => {
                let (name, value) = parts(&flag);
                let value = words.next_if(|_| value.is_none() && rules(name).next().is_some() && !is_switch(name));
                polly.push(value.map_or(flag.clone(), |value| format!("{flag}={}", value.display())));
            }
            None if word == "-mllvm" && words.peek().is_some_and(|next| as_flag(next).is_some()) => {}
            None if word == "--" => others.extend([word].into_iter().chain(words.by_ref()).cloned()),
            None => others.push(word.clone()),
        }
    }
    let Translation { mut flags, is_off } = translate(&polly);
    flags.extend(is_off.then(|| table::NO_FUNCTION.to_owned()));
    flags.into_iter().map(OsString::from).chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words<T: for<'a> From<&'a str>>(text: &str) -> Vec<T> {
        text.split(' ').map(T::from).collect()
    }

    #[test]
    fn every_rule_gives_flags_that_conure_takes() {
        for rule in RULES.iter().filter(|rule| rule.effect != Effect::Ignored) {
            let flag = format!("-{}={}", rule.name, rule.value.replace(ANY, "128"));
            assert_eq!(look_up(&flag, ".").map(|found| found.0), Some(rule.effect), "{flag}");
        }
        assert!(Flags::from_words(&words(table::NO_FUNCTION)).is_ok());
    }

    #[test]
    fn the_last_setting_of_a_switch_counts_and_the_rest_is_ignored() {
        let flags = words(
            "-polly -polly-parallel -polly-tiling=0 --polly-parallel=false -polly-tile-sizes=8,4 -polly-tile-sizes=2 \
             -polly-ignore-aliasing -polly-tc-opt -polly-num-threads=99999 -polly-omp-backend=LLVM",
        );
        let expected = words("--disable=tiling,time-tiling --tile-sizes=8,4 --tile-sizes=2");
        let ignored = vec!["-polly-ignore-aliasing", "-polly-tc-opt", "-polly-num-threads=99999"];
        assert_eq!(translate_quietly(&flags), (Translation { flags: expected, is_off: false }, ignored));
    }

    #[test]
    fn lists_are_split_and_the_folder_is_shared() {
        let flags = words("-polly-export -polly-only-func=a.*,b -polly-import-jscop-dir=here");
        assert_eq!(translate(&flags).flags, ["--export-jscop=here", "--only-function=a.*", "--only-function=b"]);
    }

    #[test]
    fn opt_takes_values_in_the_next_word() {
        let given = words("-O3 -polly in.ll -mllvm -polly-parallel -polly-num-threads 2 -o - -- -polly");
        assert_eq!(replace_flags(&given), words::<OsString>("--parallel --threads=2 -O3 in.ll -o - -- -polly"));
    }

    #[test]
    fn the_page_in_the_docs_is_the_table() {
        let mut page = String::from(include_str!("introduction.md"));
        page += "\n| Polly | conure | Note |\n|---|---|---|\n";
        for Rule { name, value, effect, note } in RULES {
            let value = if *value == "true" { String::new() } else { format!("={value}") };
            let effect = match effect {
                Effect::Flags(flags) => &format!("`{flags}`"),
                Effect::Each(flag) => &format!("`{flag}` for each item of the list"),
                Effect::Folder => "sets `FOLDER` above",
                Effect::Default => "the default",
                Effect::Ignored => "ignored",
                Effect::Off => "leaves every loop to LLVM",
            };
            page += &format!("| `-{name}{value}` | {effect} | {note} |\n");
        }
        expect_test::expect_file!["../../../../docs/polly-flags.md"].assert_eq(&page);
    }
}
