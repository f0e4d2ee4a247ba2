//! The usual mistakes in attention.

use std::ops::Range;

use compute_core::op::Attention;
use compute_core::{DType, Result};
use serde_json::Value;

use super::head::{Head, lengths};
use crate::problem::Problem;
use crate::suspect::{Format, Mistake, Suspect};

pub(super) fn suspects(op: &Attention, problem: &Problem) -> Result<Vec<Suspect>> {
    let mut suspects = Suspect::reduced_precision(op.y().dtype());
    if op.y().dtype() == DType::F32 {
        suspects.extend([false, true].map(|truncates| {
            let (format, result) = (Format::Tf32 { truncates }, false);
            let what = "reduced precision: inputs rounded to TF32 or f16";
            Suspect::new(what, Mistake::Rounds { format, result })
        }));
    }
    let causal = if op.causal() {
        "no causal mask"
    } else {
        "a causal mask"
    };
    suspects.push(Suspect::option(causal, "causal", !op.causal()));
    suspects.push(Suspect::option("no scale", "scale", 1.0));
    if op.softcap().is_some() {
        suspects.push(Suspect::option("no softcap", "softcap", Value::Null));
    }
    if let Some(window) = op.window() {
        suspects.push(Suspect::option("no window", "window", Value::Null));
        let near = [window - 1, window.saturating_add(1)];
        suspects
            .extend(near.map(|it| Suspect::option("a window that is off by one", "window", it)));
    }

    let grouped = |head: usize| head / op.group();
    let mut add = |what: &str, kv_head: &dyn Fn(usize) -> usize, visible: &Visible<'_>| {
        let mistake = Mistake::Gives(mistaken(op, problem, kv_head, visible)?);
        suspects.push(Suspect::new(what, mistake));
        Result::<()>::Ok(())
    };
    if op.group() > 1 && op.kv_heads() > 1 {
        let what = "KV heads that are tiled; in ours, neighbouring query heads share one";
        let visible = |query, length| op.visible_keys(query, length);
        add(what, &|head| head % op.kv_heads(), &visible)?;
    }
    if op.causal() {
        let what = "a causal mask from the top left corner; ours ends at the last key in use";
        add(what, &grouped, &|query, _| {
            op.visible_keys(query, op.queries())
        })?;
    }
    if op.lengths().is_some() {
        let what = "queries that end at the last slot; ours end at the last key in use";
        add(what, &grouped, &|query, _| {
            op.visible_keys(query, op.keys())
        })?;
    }
    Ok(suspects)
}

/// The keys that a query sees in a sequence of some length.
type Visible<'a> = dyn Fn(usize, usize) -> Range<usize> + 'a;

/// The result with another rule for each head's KV head, and for the keys in use that are seen.
fn mistaken(
    op: &Attention,
    problem: &Problem,
    kv_head: &dyn Fn(usize) -> usize,
    visible: &Visible<'_>,
) -> Result<Vec<f64>> {
    let mut y = Vec::new();
    for (sequence, length) in lengths(op, problem).into_iter().enumerate() {
        let length = length.unwrap_or(0);
        for own in 0..op.heads() {
            let head = Head::new(op, problem, [sequence, kv_head(own)], length)?;
            for query in 0..op.queries() {
                let keys = visible(query, length);
                let scores =
                    head.scores([own, query], keys.start.min(length)..keys.end.min(length))?;
                y.extend(head.weighted(&scores.keys, &scores.probabilities()));
            }
        }
    }
    Ok(y)
}
