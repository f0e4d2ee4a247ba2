//! The files that sentence-transformers adds to an encoder, starting from `modules.json`.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use compute_dispatch::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::json;

use crate::files::ModelFiles;
use crate::head::{Head, Pooling, Step};
use crate::layers::Linear;
use crate::settings::{Settings, read_json};
use crate::weights::Weights;

/// What goes before a text, by its use.
#[derive(Debug, Default, PartialEq)]
pub struct Prompts {
    /// For a text whose vector is printed.
    pub plain: String,
    /// For a query.
    pub query: String,
    /// For a text that is searched.
    pub document: String,
}

/// How a model wants its texts prepared and its vectors made.
#[derive(Debug)]
pub struct Sentence {
    /// What follows the encoder.
    pub head: Head,
    /// What goes before a text.
    pub prompts: Prompts,
    /// Whether texts are put in lower case.
    pub do_lower_case: bool,
    /// The tokens at which sentence-transformers cuts a text.
    pub max_seq_length: Option<usize>,
}

#[derive(Debug, Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

impl Module {
    /// The name of a class of sentence-transformers, whose place there differs between versions.
    fn kind(&self) -> Option<&str> {
        let inside = self.class.strip_prefix("sentence_transformers.")?;
        inside.rsplit('.').next()
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    fn refuse<T>(&self) -> Result<T> {
        let Self { path, class } = self;
        bail!(
            "modules.json has {class} at {path:?}; this program runs a Transformer at \"\", a \
             Pooling, and then Dense and Normalize modules"
        )
    }
}

impl Sentence {
    /// The settings for an encoder of `width`. With no `modules.json`, they are mean pooling alone.
    pub fn read(files: &ModelFiles, device: &Device, mut width: usize) -> Result<Self> {
        let Some(path) = files.optional("modules.json")? else {
            ensure!(
                files.optional("1_Pooling/config.json")?.is_none(),
                "the model has 1_Pooling/config.json, but no modules.json to say what else it needs"
            );
            return Ok(Self {
                head: Head::new(device, Pooling::Mean, Vec::new(), width)?,
                prompts: Prompts::default(),
                do_lower_case: false,
                max_seq_length: None,
            });
        };
        let modules: Vec<Module> = read_json(&path)?;
        let [encoder, pooling, rest @ ..] = &modules[..] else {
            bail!("modules.json must have a Transformer and a Pooling");
        };
        if encoder.kind() != Some("Transformer") || !encoder.path.is_empty() {
            return encoder.refuse();
        }
        if pooling.kind() != Some("Pooling") {
            return pooling.refuse();
        }
        let mut steps = Vec::new();
        for module in rest {
            match module.kind() {
                Some("Dense") => width = dense(files, module, device, width, &mut steps)?,
                Some("Normalize") => steps.push(normalize(files, module)?),
                _ => return module.refuse(),
            }
        }

        let optional = |file| files.optional_settings(file).map(Option::unwrap_or_default);
        let model = optional("config_sentence_transformers.json")?;
        model.refuse_changes(&json!({"model_type": "SentenceTransformer"}))?;
        let kept = match model.get_or("truncate_dim", width)? {
            0 => model.refuse("truncate_dim")?,
            kept => kept.min(width),
        };
        // Every head ends with this step, so it need not be done twice.
        let is_unit = steps
            .pop_if(|step| matches!(step, Step::UnitLength))
            .is_some();
        check_similarity(&model, is_unit && kept == width)?;

        let prompts = prompts(&model)?;
        let pooling = Settings::read(&files.path(&pooling.file("config.json"))?)?;
        if prompts != Prompts::default() {
            pooling.refuse_changes(&json!({"include_prompt": true}))?;
        }
        let encoder = optional("sentence_bert_config.json")?;
        check_encoder(&encoder)?;
        Ok(Self {
            head: Head::new(device, pooling_mode(&pooling)?, steps, kept)?,
            prompts,
            do_lower_case: encoder.get_or("do_lower_case", false)?,
            max_seq_length: encoder.get("max_seq_length")?,
        })
    }
}

/// We give unit vectors and cosines. Two other measures rank alike, if the model's are unit too.
fn check_similarity(model: &Settings, is_unit: bool) -> Result<()> {
    match model.get::<String>("similarity_fn_name")?.as_deref() {
        None | Some("cosine") => Ok(()),
        Some("dot" | "euclidean") if is_unit => Ok(()),
        Some(_) => model.refuse("similarity_fn_name"),
    }
}

fn check_encoder(settings: &Settings) -> Result<()> {
    settings.refuse_changes(&json!({
        "transformer_task": "feature-extraction",
        "module_output_name": "token_embeddings",
        "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    }))?;
    settings.refuse_others(&[
        "transformer_task",
        "module_output_name",
        "modality_config",
        "max_seq_length",
        "do_lower_case",
        "unpad_inputs",
    ])
}

fn prompts(model: &Settings) -> Result<Prompts> {
    let all: HashMap<String, Option<String>> = model.get_or("prompts", HashMap::new())?;
    let plain = match model.get::<String>("default_prompt_name")? {
        Some(name) if !all.contains_key(&name) => model.refuse("default_prompt_name")?,
        Some(name) => all[&name].clone().unwrap_or_default(),
        None => String::new(),
    };
    let first_of = |names: &[&str]| {
        let mut given = names.iter().filter_map(|&name| all.get(name)?.as_ref());
        given
            .find(|prompt| !prompt.is_empty())
            .unwrap_or(&plain)
            .clone()
    };
    Ok(Prompts {
        query: first_of(&["query"]),
        document: first_of(&["document", "passage", "corpus"]),
        plain,
    })
}

/// Each mode's name in `pooling_mode`, and the flag that older versions have for it.
const POOLINGS: [(&str, &str, Pooling); 6] = [
    ("cls", "pooling_mode_cls_token", Pooling::First),
    ("max", "pooling_mode_max_tokens", Pooling::Max),
    ("mean", "pooling_mode_mean_tokens", Pooling::Mean),
    (
        "mean_sqrt_len_tokens",
        "pooling_mode_mean_sqrt_len_tokens",
        Pooling::MeanSqrtLength,
    ),
    (
        "weightedmean",
        "pooling_mode_weightedmean_tokens",
        Pooling::WeightedMean,
    ),
    ("lasttoken", "pooling_mode_lasttoken", Pooling::Last),
];

fn pooling_mode(settings: &Settings) -> Result<Pooling> {
    let mut known = vec![
        "pooling_mode",
        "include_prompt",
        "embedding_dimension",
        "word_embedding_dimension",
    ];
    known.extend(POOLINGS.map(|(_, flag, _)| flag));
    settings.refuse_others(&known)?;
    if let Some(names) = settings.list::<String>("pooling_mode")? {
        let named = POOLINGS.iter().find(|(name, ..)| names == [*name]);
        return named.map_or_else(|| settings.refuse("pooling_mode"), |&(.., mode)| Ok(mode));
    }
    let mut chosen = None;
    for (_, flag, mode) in POOLINGS {
        if settings.get_or(flag, false)?
            && let Some((other, _)) = chosen.replace((flag, mode))
        {
            bail!("the model pools by both `{other}` and `{flag}`, but this program takes one");
        }
    }
    Ok(chosen.map_or(Pooling::Mean, |(_, mode)| mode))
}

/// A module may be told to work on the tokens' vectors, and not on the text's.
fn check_operand(settings: &Settings) -> Result<()> {
    let name = "sentence_embedding";
    settings.refuse_changes(&json!({"module_input_name": name, "module_output_name": name}))
}

fn normalize(files: &ModelFiles, module: &Module) -> Result<Step> {
    let settings = files.optional_settings(&module.file("config.json"))?;
    check_operand(&settings.unwrap_or_default())?;
    Ok(Step::UnitLength)
}

/// Adds the steps of a dense layer of `inputs`, and gives the number of its outputs.
fn dense(
    files: &ModelFiles,
    module: &Module,
    device: &Device,
    inputs: usize,
    steps: &mut Vec<Step>,
) -> Result<usize> {
    let settings = Settings::read(&files.path(&module.file("config.json"))?)?;
    check_operand(&settings)?;
    settings.refuse_changes(&json!({"in_features": inputs, "use_residual": false}))?;
    let outputs = settings
        .need::<std::num::NonZeroUsize>("out_features")?
        .get();
    let weights = Weights::open(files, &module.file(""), device, DType::F32)?;
    steps.push(Step::Linear(Box::new(Linear {
        weight: weights.get("linear.weight", &[outputs, inputs])?.t()?,
        bias: match settings.get_or("bias", true)? {
            true => weights.get("linear.bias", &[outputs])?,
            false => Tensor::zeros(device, DType::F32, &[outputs])?,
        },
        activation: None,
    })));
    match settings.get::<String>("activation_function")?.as_deref() {
        None | Some("torch.nn.modules.activation.Tanh") => steps.push(Step::Tanh),
        Some("torch.nn.modules.linear.Identity") => {}
        Some(_) => settings.refuse("activation_function")?,
    }
    Ok(outputs)
}
