//! An op without its operands: the `op` of a case file.

use std::fmt;

use compute_core::{DType, Error, Result};
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// What an error about an option gives as its op.
pub(crate) const ORIGIN: &str = "metadata `op`";

/// An op's name and its options, in the order that they are written in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Options {
    pub(crate) name: String,
    pub(crate) entries: Vec<(String, Value)>,
}

pub(crate) fn wrong(detail: String) -> Error {
    Error::InvalidArgument { op: ORIGIN, detail }
}

impl Options {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            entries: Vec::new(),
        }
    }

    /// Sets or replaces an option.
    pub(crate) fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.entries.retain(|(other, _)| other != key);
        self.entries.push((key.into(), value.into()));
        self
    }

    /// Writes an option only where it matters, so that older readers can open the other files.
    pub(crate) fn with_if(self, is_set: bool, key: &str, value: impl Into<Value>) -> Self {
        if is_set { self.with(key, value) } else { self }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(other, _)| other == key)
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let found = self.entries.iter().find(|(other, _)| other == key);
        let (_, value) = found.ok_or_else(|| wrong(format!("option `{key}` is missing")))?;
        T::deserialize(value).map_err(|cause| wrong(format!("option `{key}`: {cause}")))
    }

    pub(crate) fn get_or<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        if self.has(key) {
            self.get(key)
        } else {
            Ok(default)
        }
    }

    /// What an option's word stands for. The first of `choices` is the default.
    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.get_or(key, choices[0].0.to_owned())?;
        let found = choices.iter().find(|(other, _)| *other == word);
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            let words = words.join("` or `");
            wrong(format!(
                "option `{key}`: unknown name `{word}`, expected `{words}`"
            ))
        })
    }

    pub(crate) fn dtype(&self, key: &str) -> Result<DType> {
        let dtype = self.get::<String>(key)?.parse();
        dtype.map_err(|cause| wrong(format!("option `{key}`: {cause}")))
    }

    /// The option `axis` of a tensor of `shape`. It may count from the end, and is the last by default.
    pub(crate) fn axis(&self, op: &'static str, shape: &[usize]) -> Result<usize> {
        from_start(op, self.get_or("axis", -1)?, shape)
    }

    /// The list `axes`, or else the one `axis`.
    pub(crate) fn axes(&self, op: &'static str, shape: &[usize]) -> Result<Vec<usize>> {
        match (self.has("axes"), self.has("axis")) {
            (true, true) => Err(wrong("give `axis` or `axes`, not both".into())),
            (true, false) => {
                let axes = self.get::<Vec<isize>>("axes")?.into_iter();
                axes.map(|axis| from_start(op, axis, shape)).collect()
            }
            (false, _) => Ok(vec![self.axis(op, shape)?]),
        }
    }
}

fn from_start(op: &'static str, axis: isize, shape: &[usize]) -> Result<usize> {
    let found = shape.len().checked_add_signed(axis).filter(|_| axis < 0);
    let found = found.or(usize::try_from(axis).ok());
    found
        .filter(|&axis| axis < shape.len())
        .ok_or_else(|| Error::Shape {
            op,
            detail: format!("{shape:?} has no axis {axis}"),
        })
}

/// The word for `meaning` among the `choices` of [`Options::choice`].
pub(crate) fn word<T: PartialEq>(
    choices: &[(&'static str, T)],
    meaning: T,
) -> Option<&'static str> {
    let found = choices.iter().find(|(_, other)| *other == meaning);
    found.map(|&(word, _)| word)
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{{"op":"{}""#, self.name)?;
        for (key, value) in &self.entries {
            write!(f, r#","{key}":{value}"#)?;
        }
        f.write_str("}")
    }
}

/// Unlike a map, it refuses a key that is given twice.
impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries)
    }
}

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Options;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Options, A::Error> {
        let (mut name, mut entries) = (None, Vec::new());
        let mut keys = std::collections::BTreeSet::new();
        while let Some(key) = map.next_key::<String>()? {
            if !keys.insert(key.clone()) {
                return Err(de::Error::custom(format!("duplicate field `{key}`")));
            } else if key == "op" {
                name = Some(map.next_value()?);
            } else {
                entries.push((key, map.next_value()?));
            }
        }
        let name = name.ok_or_else(|| de::Error::missing_field("op"))?;
        Ok(Options { name, entries })
    }
}
