//! Each top-level module of the executor depends only on those that `lib.rs` declares before it.

use std::fs;
use std::path::Path;

/// The code of a module, without its comments.
fn code(path: &Path) -> String {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path.with_extension("rs")).unwrap();
    let lines = text.lines().map(|line| line.split("//").next().unwrap());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// What follows each `crate::`: one name, or the first name of each path in braces.
fn imports(code: &str) -> Vec<&str> {
    let first_name = |path| {
        str::trim(path)
            .split(|c: char| c != '_' && !c.is_alphanumeric())
            .next()
    };
    let paths = code
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths
        .filter_map(first_name)
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn modules_depend_in_one_direction() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = code(&source.join("lib"));
    let declared = root.lines().map(|line| line.trim_start_matches("pub "));
    let modules: Vec<_> = declared
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(modules.contains(&"scheduler"));
    for (place, module) in modules.iter().enumerate() {
        let code = code(&source.join(module));
        // It could reach the crate's root without saying so.
        assert!(!code.contains("super::super"), "{module}");
        // A name that `lib.rs` re-exports is no module, and fails too.
        for import in imports(&code) {
            assert!(
                modules[..=place].contains(&import),
                "`{module}` uses `crate::{import}`"
            );
        }
    }
}

#[test]
fn every_form_of_import_is_seen() {
    let code = "use crate::a::{B, c};\nuse crate::{\n    d,\n    e::F,\n};\ncrate::G::h()";
    assert_eq!(imports(code), ["a", "d", "e", "G"]);
}
