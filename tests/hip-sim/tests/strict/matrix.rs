//! The matrix instructions, against plain products of what each layout says the lanes hold.

use hip_sim::Simulator;

use crate::hip::*;

/// An instruction, with its layout as expressions of the lane `l`, element `e` and sum `r`.
struct Instruction {
    call: String,
    element: &'static str,
    elements: usize,
    k: &'static str,
    depth: usize,
}

struct Card {
    architecture: &'static str,
    lanes: u32,
    row: &'static str,
    instructions: Vec<Instruction>,
}

fn instruction(
    call: &str,
    element: &'static str,
    shape: [usize; 2],
    k: &'static str,
) -> Instruction {
    let (call, [elements, depth]) = (format!("__builtin_amdgcn_{call}"), shape);
    Instruction {
        call,
        element,
        elements,
        k,
        depth,
    }
}

fn wmma(architecture: &'static str) -> Card {
    let (suffix, count, k, byte_k, row) = if architecture.starts_with("gfx12") {
        (
            "_gfx12",
            8,
            "8*(e/4) + 4*(l/16) + e%4",
            "8*(l/16) + e",
            "8*(l/16) + r",
        )
    } else {
        ("", 16, "e", "e", "2*r + l/16")
    };
    let float = |name| format!("wmma_f32_16x16x16_{name}_w32{suffix}(a, b, c)");
    let bytes =
        format!("wmma_i32_16x16x16_iu8_w32{suffix}(true, (Words)a, true, (Words)b, c, false)");
    let instructions = vec![
        instruction(&float("f16"), "_Float16", [count, 16], k),
        instruction(&float("bf16"), "short", [count, 16], k),
        instruction(&bytes, "signed char", [count, 16], byte_k),
    ];
    Card {
        architecture,
        lanes: 32,
        row,
        instructions,
    }
}

/// A CDNA card, which has the first `count` of the instructions.
fn mfma(architecture: &'static str, count: usize) -> Card {
    let call = |name| format!("mfma_f32_16x16x{name}(a, b, c, 0, 0, 0)");
    let bytes = "mfma_i32_16x16x32_i8((long)a, (long)b, c, 0, 0, 0)";
    let mut instructions = vec![
        instruction(&call("16f16"), "_Float16", [4, 16], "4*(l/16) + e"),
        instruction(
            "mfma_f32_16x16x4f32(a[0], b[0], c, 0, 0, 0)",
            "float",
            [1, 4],
            "l/16",
        ),
        instruction(&call("16bf16_1k"), "short", [4, 16], "4*(l/16) + e"),
        instruction(bytes, "signed char", [8, 32], "8*(l/16) + e"),
    ];
    instructions.truncate(count);
    Card {
        architecture,
        lanes: 64,
        row: "4*(l/16) + r",
        instructions,
    }
}

impl Card {
    /// A kernel for C += A B, where `x` holds C, then A and B's transpose as 16 rows of 32.
    fn source(&self, instruction: &Instruction) -> String {
        let Instruction {
            call,
            element,
            elements,
            k,
            ..
        } = instruction;
        let (sums, row) = (256 / self.lanes, self.row);
        let sum = if *element == "signed char" {
            "int"
        } else {
            "float"
        };
        let encode = if *element == "short" {
            "__float_as_int(v) >> 16"
        } else {
            "v"
        };
        format!(
            "typedef {element} Operand __attribute__((ext_vector_type({elements})));
            using Sums = {sum} __attribute__((ext_vector_type({sums})));
            typedef __attribute__((ext_vector_type(({elements} + 3) / 4))) int Words;
            auto encode = [](float v) {{ return ({element})({encode}); }};
            Operand a, b; Sums c; int l = threadIdx.x;
            for (int e = 0; e < {elements}; e++) {{
                a[e] = encode(x[256 + l % 16 * 32 + {k}]);
                b[e] = encode(x[768 + l % 16 * 32 + {k}]);
            }}
            for (int r = 0; r < {sums}; r++) c[r] = x[({row}) * 16 + l % 16];
            c = {call};
            for (int r = 0; r < {sums}; r++) x[({row}) * 16 + l % 16] = c[r];"
        )
    }

    fn run(&self, source: &str, values: &[f32]) -> Vec<f32> {
        let x = upload(values);
        launch(kernel(self.architecture, source), 1, self.lanes, x);
        download(x, 256)
    }

    fn simulator(&self) -> Simulator {
        Simulator::new().devices(self.architecture)
    }
}

/// Integers of either sign that every input type holds exactly.
fn small_integers() -> Vec<f32> {
    let value = |i: u32| ((i * i).wrapping_mul(2_654_435_761) >> 25) as f32 - 64.0;
    (0..1280).map(value).collect()
}

#[test]
fn each_generation_multiplies_in_its_own_layout() {
    let x = small_integers();
    for card in [
        wmma("gfx1151"),
        wmma("gfx1201"),
        mfma("gfx908", 2),
        mfma("gfx90a", 3),
        mfma("gfx942", 4),
    ] {
        card.simulator().run(|| {
            for instruction in &card.instructions {
                let cell = |i: usize| {
                    let term = |k| x[256 + i / 16 * 32 + k] * x[768 + i % 16 * 32 + k];
                    x[i] + (0..instruction.depth).map(term).sum::<f32>()
                };
                let expected: Vec<_> = (0..256).map(cell).collect();
                assert_eq!(
                    card.run(&card.source(instruction), &x),
                    expected,
                    "{}",
                    instruction.call
                );
            }
        });
    }
}

#[test]
fn wmma_takes_each_operand_as_signed_or_not() {
    let card = wmma("gfx1100");
    let source = card
        .source(&card.instructions[2])
        .replace("(true,", "(false,");
    card.simulator()
        .run(|| assert_eq!(card.run(&source, &[-1.0; 1280]), [-1.0 - 16.0 * 255.0; 256]));
}

#[test]
fn only_gfx90a_flushes_subnormal_inputs() {
    for (card, sum) in [(mfma("gfx90a", 1), 0.0), (mfma("gfx942", 1), 0.015625)] {
        let x = [
            vec![0.0; 256],
            vec![2_f32.powi(-20); 512],
            vec![1024.0; 512],
        ]
        .concat();
        let source = card.source(&card.instructions[0]);
        card.simulator()
            .run(|| assert_eq!(card.run(&source, &x), [sum; 256]));
    }
}

#[test]
fn rdna3_needs_its_upper_lanes_to_repeat_the_lower() {
    let card = wmma("gfx1100");
    let source = card
        .source(&card.instructions[0])
        .replace("c = __", "b[3] += l == 21; c = __");
    card.simulator()
        .run_expecting_failure("lane 21 must repeat", || {
            drop(card.run(&source, &small_integers()))
        });
}

#[test]
fn a_matrix_instruction_needs_every_lane() {
    let card = mfma("gfx942", 1);
    let source = card
        .source(&card.instructions[0])
        .replace("c = __", "if (l != 40) c = __");
    card.simulator()
        .run_expecting_failure("needs every lane", || {
            drop(card.run(&source, &small_integers()))
        });
}

#[test]
fn another_generation_s_instruction_does_not_compile() {
    Simulator::new().run(|| {
        for (architecture, card, index) in [
            ("gfx1030", wmma("gfx1100"), 0),
            ("gfx1201", wmma("gfx1100"), 1),
            ("gfx1100", wmma("gfx1201"), 2),
            ("gfx1100", mfma("gfx942", 4), 0),
            ("gfx908", mfma("gfx942", 4), 2),
            ("gfx90a", mfma("gfx942", 4), 3),
        ] {
            let log = compile(architecture, &card.source(&card.instructions[index])).unwrap_err();
            assert!(log.contains("this card lacks the builtin"), "{log}");
        }
    });
}
