//! A module imports only from the rows below its own, so no modules import each other in a cycle.
//! The same holds among the submodules of `frontend`.

use std::fs;
use std::path::{Path, PathBuf};

type Rows = &'static [&'static [&'static str]];

const ROWS: Rows = &[
    &["main", "lib", "server", "fuzz"],
    &["wire", "monitor"],
    &["frontend"],
    &["copy", "ddl"],
    &["system"],
    &["access", "backends", "client"],
    &["source"],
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
    &["expr", "remote"],
    &["types", "scram"],
    &["threads"],
    &["error", "config", "limits", "memory"],
    &["sync"],
];

const FRONTEND_ROWS: Rows = &[
    &["mod"],
    &["startup", "protocol"],
    &["statements"],
    &["session"],
    &["subscription", "overview"],
    &["context", "definer", "profile", "retention"],
    &["transaction"],
    &["services"],
    &["settings", "catalog_cache"],
];

fn row_of(rows: Rows, module: &str) -> usize {
    let row = rows.iter().position(|row| row.contains(&module));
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

/// Returns the names that follow `parent`, such as `crate::`, alone or in braces.
fn imports<'a>(code: &'a str, parent: &str) -> Vec<&'a str> {
    let mut modules = Vec::new();
    for path in code.split(parent).skip(1) {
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

/// Returns the children of `parent` that a file imports, by an absolute path or through `super`.
/// `path` is relative to the folder of `parent`.
fn imports_of_file(path: &str, text: &str, parent: &str) -> Vec<String> {
    let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    // In a file's inline tests, `super` is the file itself.
    let code = code.join("\n");
    let (code, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
    let [code, tests] = [(code, depth), (tests, depth + 1)]
        .map(|(code, depth)| code.replace(&"super::".repeat(depth), parent));
    imports(&(code + &tests), parent).into_iter().map(String::from).collect()
}

/// Lists the imports among the modules in `folder` that do not lead to a lower row. An item that
/// their parent re-exports has no row, so it cannot hide a cycle.
fn upward_imports(folder: &str, parent: &str, rows: Rows) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut upward = Vec::new();
    for file in
        sources(root.clone()).iter().filter(|file| file.extension().is_some_and(|e| e == "rs"))
    {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = first_word(path);
        for import in imports_of_file(path, &fs::read_to_string(file).unwrap(), parent) {
            if import != module && row_of(rows, &import) <= row_of(rows, module) {
                upward.push(format!("{path} imports {import}"));
            }
        }
    }
    upward
}

#[test]
fn imports_are_found_in_groups_too() {
    let code = "use crate::{a::{x, y}, b,}; crate::c::f(d, e)";
    assert_eq!(imports(code, "crate::"), ["a", "b", "c"]);
}

#[test]
fn imports_are_found_through_super_too() {
    let found = |path, text| imports_of_file(path, text, "crate::p::");
    let code = "use super::a; use crate::p::b; use crate::q::c;\nmod tests { use super::d; }";
    assert_eq!(found("m.rs", code), ["a", "b"]);
    assert_eq!(found("m/mod.rs", code), ["a", "b"]);
    assert_eq!(found("m/n.rs", "use super::a; use super::super::{b, c};"), ["b", "c"]);
}

#[test]
fn modules_import_only_from_below() {
    assert_eq!(upward_imports("src", "crate::", ROWS), [""; 0]);
}

#[test]
fn submodules_of_the_frontend_import_only_from_below() {
    assert_eq!(upward_imports("src/frontend", "crate::frontend::", FRONTEND_ROWS), [""; 0]);
}
