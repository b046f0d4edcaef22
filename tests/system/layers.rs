//! A module imports only from the rows below its own.

use std::fs;
use std::path::{Path, PathBuf};

const ROWS: &[&[&str]] = &[
    &["main", "lib", "server", "fuzz"],
    &["wire", "monitor"],
    &["frontend"],
    &["meta"],
    &["txn"],
    &["maintain"],
    &["epoch"],
    &["stream", "batch", "binder"],
    &["spill"],
    &["storage"],
    &["format"],
    &["catalog"],
    &["plan", "parser"],
    &["expr"],
    &["types"],
    &["threads"],
    &["error", "config", "limits", "memory"],
    &["sync"],
];

fn row_of(module: &str) -> usize {
    let row = ROWS.iter().position(|row| row.contains(&module));
    row.unwrap_or_else(|| panic!("`{module}` has no place in the order of modules"))
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// The top-level modules named after `crate::`, alone or in braces.
fn imports(code: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            modules.push(first_word(path));
            continue;
        };
        modules.push(first_word(group));
        let mut depth = 0;
        for (at, character) in group.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => modules.push(first_word(&group[at + 1..])),
                _ => {}
            }
        }
    }
    modules.retain(|module| !module.is_empty());
    modules
}

#[test]
fn imports_are_found_in_groups_too() {
    assert_eq!(imports("use crate::{a::{x, y}, b,}; crate::c::f(d, e)"), ["a", "b", "c"]);
}

#[test]
fn modules_import_only_from_below() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for file in
        sources(root.clone()).iter().filter(|file| file.extension().is_some_and(|e| e == "rs"))
    {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = first_word(path);
        let text = fs::read_to_string(file).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for import in imports(&code.join("\n")) {
            if import != module && row_of(import) <= row_of(module) {
                upward.push(format!("{path} imports {import}"));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}
