//! A Llama in plain loops and f64, which shares no code with the library or the demos.

use crate::model::Tensors;

/// What the tensors of `Model::llama` do not say.
#[derive(Clone, Debug)]
pub struct Plain {
    /// For each pair of a head, the radians that it turns by at each position.
    pub frequencies: Vec<f64>,
    /// For each layer, how many keys a query sees.
    pub windows: [usize; 2],
}

type Vector = Vec<f64>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn values(tensors: &Tensors, name: &str) -> Option<Vector> {
    Some(tensors.get(name)?.1.iter().map(|&x| x.into()).collect())
}

fn linear(tensors: &Tensors, name: &str, x: &[f64]) -> Vector {
    let weight = values(tensors, &format!("{name}.weight")).unwrap();
    let mut y: Vector = weight.chunks(x.len()).map(|row| dot(row, x)).collect();
    add(
        &mut y,
        &values(tensors, &format!("{name}.bias")).unwrap_or_default(),
    );
    y
}

fn norm(tensors: &Tensors, name: &str, x: &[f64]) -> Vector {
    let root = (dot(x, x) / x.len() as f64 + 0.01).sqrt();
    let weight = values(tensors, &format!("{name}.weight")).unwrap();
    x.iter().zip(weight).map(|(x, w)| x / root * w).collect()
}

fn add(x: &mut [f64], update: &[f64]) {
    x.iter_mut()
        .zip(update)
        .for_each(|(x, update)| *x += update);
}

impl Plain {
    /// With heads of `size`, no scaling and no window.
    pub fn new(size: usize) -> Self {
        let frequency = |even| 1.0 / 100f64.powf(even as f64 / size as f64);
        Self {
            frequencies: (0..size).step_by(2).map(frequency).collect(),
            windows: [usize::MAX; 2],
        }
    }

    /// The logits after each token of `text`.
    pub fn logits(&self, tensors: &Tensors, text: &[u32]) -> Vec<Vector> {
        let words = values(tensors, "model.embed_tokens.weight").unwrap();
        let words: Vec<_> = words.chunks(tensors["model.norm.weight"].1.len()).collect();
        let mut stream: Vec<Vector> = text.iter().map(|&id| words[id as usize].into()).collect();
        for (index, window) in self.windows.into_iter().enumerate() {
            let name = |part| format!("model.layers.{index}.{part}");
            let linear = |part, x: &[f64]| linear(tensors, &name(part), x);
            let mut past = Vec::new();
            for (position, x) in stream.iter_mut().enumerate() {
                let input = norm(tensors, &name("input_layernorm"), x);
                let q = self.turn(linear("self_attn.q_proj", &input), position);
                let k = self.turn(linear("self_attn.k_proj", &input), position);
                past.push((k, linear("self_attn.v_proj", &input)));
                let attended = self.attend(&q, &past[past.len().saturating_sub(window)..]);
                add(x, &linear("self_attn.o_proj", &attended));

                let input = norm(tensors, &name("post_attention_layernorm"), x);
                let (gate, up) = (
                    linear("mlp.gate_proj", &input),
                    linear("mlp.up_proj", &input),
                );
                let swiglu = |(gate, up): (&f64, f64)| gate / (1.0 + (-gate).exp()) * up;
                let hidden: Vector = gate.iter().zip(up).map(swiglu).collect();
                add(x, &linear("mlp.down_proj", &hidden));
            }
        }
        let head = match tensors.contains_key("lm_head.weight") {
            true => "lm_head",
            false => "model.embed_tokens",
        };
        let logits = |x: &Vector| linear(tensors, head, &norm(tensors, "model.norm", x));
        stream.iter().map(logits).collect()
    }

    fn turn(&self, mut heads: Vector, position: usize) -> Vector {
        let half = self.frequencies.len();
        for head in heads.chunks_mut(2 * half) {
            for (i, frequency) in self.frequencies.iter().enumerate() {
                let (sin, cos) = (position as f64 * frequency).sin_cos();
                let (a, b) = (head[i], head[i + half]);
                (head[i], head[i + half]) = (a * cos - b * sin, b * cos + a * sin);
            }
        }
        heads
    }

    fn attend(&self, q: &[f64], past: &[(Vector, Vector)]) -> Vector {
        let size = 2 * self.frequencies.len();
        let mut attended = Vec::new();
        for (head, q) in q.chunks(size).enumerate() {
            let start = head / 2 * size;
            let weight = |(k, _): &(Vector, _)| (dot(q, &k[start..]) / (size as f64).sqrt()).exp();
            let weights: Vector = past.iter().map(weight).collect();
            for column in start..start + size {
                let column: Vector = past.iter().map(|(_, v)| v[column]).collect();
                attended.push(dot(&weights, &column) / weights.iter().sum::<f64>());
            }
        }
        attended
    }

    /// Checks a greedy continuation of `prompt`: each step is a token, with its logits.
    #[track_caller]
    pub fn assert_continues(&self, tensors: &Tensors, prompt: &[u32], steps: &[(u32, Vec<f32>)]) {
        let mut text = prompt.to_vec();
        text.extend(steps.iter().map(|(token, _)| token));
        let expected = &self.logits(tensors, &text)[prompt.len() - 1..];
        for ((token, found), expected) in steps.iter().zip(expected) {
            let is_close = |(&a, b): (&f32, &f64)| (f64::from(a) - b).abs() < 1e-3;
            assert!(
                found.iter().zip(expected).all(is_close),
                "{found:?}\n{expected:?}"
            );
            assert!(
                expected
                    .iter()
                    .all(|&logit| logit <= expected[*token as usize])
            );
        }
    }
}
