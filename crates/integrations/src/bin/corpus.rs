//! Writes the texts that the tests embed to a file, one a line.

use batchwise_integrations::{Result, arguments, corpus};

fn main() -> Result {
    let [path] = &arguments()[..] else {
        return Err("usage: corpus TEXTS".into());
    };
    Ok(std::fs::write(path, corpus::texts().join("\n") + "\n")?)
}
