//! The JSON files of a model folder, any of which may be absent.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use batchwise_tensor_core::BoxError;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, MAX_LENGTH};

pub(super) fn unreadable(path: &Path, source: impl Into<BoxError>) -> Error {
    Error::Folder {
        path: path.to_owned(),
        source: source.into(),
    }
}

/// The text of a file, or `None` if there is no such file.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, Error> {
    match std::fs::read_to_string(path) {
        Ok(text) if text.starts_with("version https://git-lfs") => Err(unreadable(
            path,
            "it is a Git LFS pointer: fetch the file with `git lfs pull`",
        )),
        Ok(text) => Ok(Some(text)),
        // A link to nothing is a broken download, not a file that the model does without.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(unreadable(path, error)),
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let Some(text) = read_text(path)? else {
        return Ok(None);
    };
    let text = text.trim_start_matches('\u{feff}');
    let value =
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_python_floats(text)));
    value.map(Some).map_err(|error| unreadable(path, error))
}

/// Python writes `NaN` and `Infinity` into configurations, and JSON has neither. They become `null`.
fn without_python_floats(mut text: &str) -> String {
    let (mut json, mut in_string, mut escaped) = (String::with_capacity(text.len()), false, false);
    while let Some(next) = text.chars().next() {
        let after_float = || {
            ["NaN", "Infinity", "-Infinity"]
                .into_iter()
                .find_map(|word| text.strip_prefix(word))
        };
        if !in_string && let Some(rest) = after_float() {
            json.push_str("null");
            text = rest;
            continue;
        }
        in_string ^= next == '"' && !escaped;
        escaped = next == '\\' && !escaped;
        json.push(next);
        text = &text[next.len_utf8()..];
    }
    json
}

/// One configuration file. An absent file, an absent key and `null` all read as `None`.
pub(super) struct Settings {
    path: PathBuf,
    values: Map<String, Value>,
    pub exists: bool,
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self, Error> {
        let values = read_json(&path)?;
        Ok(Self {
            path,
            exists: values.is_some(),
            values: values.unwrap_or_default(),
        })
    }

    /// A model of several parts keeps its text model's settings in `text_config`.
    fn value(&self, key: &str) -> Option<&Value> {
        let nested = || self.values.get("text_config")?.get(key);
        [self.values.get(key), nested()]
            .into_iter()
            .flatten()
            .find(|value| !value.is_null())
    }

    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        let read = |value| {
            T::deserialize(value)
                .map_err(|error| unreadable(&self.path, format!("`{key}`: {error}")))
        };
        self.value(key).map(read).transpose()
    }

    /// A whole number up to `most`. Any that is negative or larger stands for "not set".
    fn number(&self, key: &str, most: f64) -> Result<Option<u32>, Error> {
        match self.get::<f64>(key)? {
            Some(number) if number.fract() != 0.0 => Err(unreadable(
                &self.path,
                format!("`{key}` is {number}, not a whole number"),
            )),
            number => Ok(number
                .filter(|number| (0.0..=most).contains(number))
                .map(|number| number as u32)),
        }
    }

    /// A token id. A list of ids, as some models have for their end, names no one token.
    pub fn id(&self, key: &str) -> Result<Option<u32>, Error> {
        match self.value(key) {
            Some(Value::Array(_)) => Ok(None),
            _ => self.number(key, u32::MAX.into()),
        }
    }

    /// The first of `keys` that holds a length.
    pub fn length(&self, keys: &[&str]) -> Result<Option<usize>, Error> {
        for key in keys {
            if let Some(length @ 1..) = self.number(key, MAX_LENGTH as f64)? {
                return Ok(Some(length as usize));
            }
        }
        Ok(None)
    }

    /// The text of a token, which is saved as a string or as `{"content": ..}`.
    pub fn token(&self, key: &str) -> Result<Option<&str>, Error> {
        let Some(value) = self.value(key) else {
            return Ok(None);
        };
        match value.get("content").unwrap_or(value) {
            Value::String(text) => Ok(Some(text)),
            other => Err(unreadable(
                &self.path,
                format!("`{key}` is {other}, not the text of a token"),
            )),
        }
    }
}
