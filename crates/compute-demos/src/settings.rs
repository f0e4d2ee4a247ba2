//! One file of a model's settings, as JSON. Every error names the file and the setting.

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::text;

/// A JSON object. A setting that is `null` counts as not given.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    file: String,
    values: Map<String, Value>,
}

/// Parses a JSON file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parsed = serde_json::from_str(&text::read(path)?);
    parsed.with_context(|| format!("cannot use {}", path.display()))
}

impl Settings {
    /// Settings that came from `file` in another form.
    pub fn new(file: String, values: Map<String, Value>) -> Self {
        Self { file, values }
    }

    /// Where they came from.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The settings in a file.
    pub fn read(path: &Path) -> Result<Self> {
        let (file, values) = (path.display().to_string(), read_json(path)?);
        Ok(Self { file, values })
    }

    /// The settings in `json`, as if from a `config.json`.
    pub fn parse(json: &str) -> Result<Self> {
        let (file, values) = ("config.json".into(), serde_json::from_str(json)?);
        Ok(Self { file, values })
    }

    /// Gives `key` a value, unless the file names it, if only as `null`.
    pub fn with_default(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.values.entry(key).or_insert(value.into());
        self
    }

    /// The setting `key`, if it is given.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = Option::deserialize(self.values.get(key).unwrap_or(&Value::Null));
        value.with_context(|| format!("cannot use `{key}` in {}", self.file))
    }

    /// The setting `key`, or else `default`.
    pub fn get_or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    /// The setting `key`, which must be given.
    pub fn need<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let value = self.get(key)?;
        value.with_context(|| format!("{} has no `{key}`", self.file))
    }

    /// A count from 1 to 2^32 - 1, if it is given. A product of two cannot overflow.
    pub fn optional_size(&self, key: &str) -> Result<Option<usize>> {
        Ok(self.get::<NonZeroU32>(key)?.map(|size| size.get() as usize))
    }

    /// Such a count, or else `default`.
    pub fn size_or(&self, key: &str, default: usize) -> Result<usize> {
        Ok(self.optional_size(key)?.unwrap_or(default))
    }

    /// Such a count, which must be given.
    pub fn size(&self, key: &str) -> Result<usize> {
        Ok(self.need::<NonZeroU32>(key)?.get() as usize)
    }

    /// A number above zero, which must be given.
    pub fn positive(&self, key: &str) -> Result<f64> {
        match self.need(key)? {
            value if value > 0.0 => Ok(value),
            _ => self.refuse(key),
        }
    }

    /// A number above zero, or else `default`.
    pub fn positive_or(&self, key: &str, default: f64) -> Result<f64> {
        self.get::<f64>(key)?
            .map_or(Ok(default), |_| self.positive(key))
    }

    /// The settings in the object `key`, if it has any.
    pub fn section(&self, key: &str) -> Result<Option<Self>> {
        let file = format!("`{key}` in {}", self.file);
        let values = self
            .get::<Map<_, _>>(key)?
            .filter(|values| !values.is_empty());
        Ok(values.map(|values| Self { file, values }))
    }

    /// The setting `key`, which may be one value or a list of them.
    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Vec<T>>> {
        match self.values.get(key) {
            Some(Value::Array(_)) => self.get(key),
            _ => Ok(self.get(key)?.map(|value| vec![value])),
        }
    }

    /// Refuses each key of the object `neutral` that is given another value than it has there.
    pub fn refuse_changes(&self, neutral: &Value) -> Result<()> {
        for (key, neutral) in neutral.as_object().into_iter().flatten() {
            let value = self.values.get(key).unwrap_or(&Value::Null);
            let is_same_number = value.is_number() && value.as_f64() == neutral.as_f64();
            if !(is_empty(value) || value == neutral || is_same_number) {
                return self.refuse(key);
            }
        }
        Ok(())
    }

    /// Refuses any setting but those that are `known`.
    pub fn refuse_others(&self, known: &[&str]) -> Result<()> {
        self.refuse_others_under("", known)
    }

    /// Refuses any setting that starts with `prefix`, unless the rest of its name is `known`.
    pub fn refuse_others_under(&self, prefix: &str, known: &[&str]) -> Result<()> {
        let mut given = self.values.iter().filter(|(_, value)| !is_empty(value));
        let other = given.find(|(key, _)| {
            key.strip_prefix(prefix)
                .is_some_and(|rest| !known.contains(&rest))
        });
        other.map_or(Ok(()), |(key, _)| self.refuse(key))
    }

    /// Fails, saying that the value of `key` is not supported.
    pub fn refuse<T>(&self, key: &str) -> Result<T> {
        let value = self.values.get(key).unwrap_or(&Value::Null).to_string();
        bail!(
            "{} sets `{key}` to {value:.200}, which this program does not support",
            self.file
        )
    }
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!([]), json!({})].contains(value)
}
