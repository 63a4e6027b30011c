//! Compares with transformers on downloaded model folders.

#[path = "it/folder_cases.rs"]
mod folder_cases;

use std::collections::BTreeMap;
use std::path::PathBuf;

#[test]
fn real_folders_give_what_transformers_gives() {
    let path = std::env::var_os("EXPECTED_BATCHES")
        .expect("run tests/reference/compare_real_folders.py, which starts this test");
    let folders: BTreeMap<PathBuf, folder_cases::Expected> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(folders.len() >= 5);
    for (dir, expected) in folders {
        expected.check(&dir);
        println!("agrees: {}", dir.display());
    }
}
