//! AMD's dot instructions, its moves between lanes, and the macros that choose among them.

use hip_sim::Simulator;

use crate::hip::*;

/// An expression of the lane's number `l`, and the value that it must have in each lane.
type Case = (&'static str, fn(i32) -> i32);

fn check(architecture: &str, lanes: i32, cases: &[Case]) {
    let mut body =
        "typedef _Float16 Pair __attribute__((ext_vector_type(2))); int l = threadIdx.x;"
            .to_owned();
    for (expression, _) in cases {
        body += &format!("x[l] = (int)__builtin_amdgcn_{expression}; x += {lanes};");
    }
    Simulator::new().devices(architecture).run(|| {
        let floats = cases.len() * lanes as usize;
        let x = allocate(floats);
        launch(kernel(architecture, &body), 1, lanes as u32, x);
        for ((expression, value), got) in
            cases.iter().zip(download(x, floats).chunks(lanes as usize))
        {
            let expected: Vec<_> = (0..lanes).map(|l| value(l) as f32).collect();
            assert_eq!(got, expected, "{expression}");
        }
    });
}

const EVERYWHERE: &[Case] = &[
    ("mov_dpp(l, 0xb1, 15, 15, true)", |l| l ^ 1),
    ("mov_dpp(l, 0x141, 15, 15, true)", |l| l ^ 7),
    ("mov_dpp(l, 0x140, 15, 15, true)", |l| l ^ 15),
    ("mov_dpp(l, 0x121, 15, 15, true)", |l| {
        if l % 16 == 0 { l + 15 } else { l - 1 }
    }),
    ("update_dpp(99, l, 0x103, 15, 15, true)", |l| {
        if l % 16 < 13 { l + 3 } else { 0 }
    }),
    ("update_dpp(99, l, 0x113, 15, 15, false)", |l| {
        if l % 16 < 3 { 99 } else { l - 3 }
    }),
    ("update_dpp(99, l, 0xe4, 2, 4, true)", |l| {
        if (24..28).contains(&l) { l } else { 99 }
    }),
    ("readlane(l + 1, 19)", |_| 20),
    ("readfirstlane(l + 7)", |_| 7),
    ("ds_bpermute(4 * (l ^ 21), l)", |l| l ^ 21),
    ("udot4(0xff000102, 0x02030405, l, false)", |l| 524 + l),
    ("fdot2(Pair{2, 3}, Pair{5, -7}, l, false)", |l| l - 11),
];

#[test]
fn cdna_moves_across_rows_and_has_the_signed_dot() {
    let own: &[Case] = &[
        ("update_dpp(99, l, 0x142, 10, 15, false)", |l| {
            [99, 15, 99, 47][l as usize / 16]
        }),
        ("update_dpp(99, l, 0x143, 12, 15, false)", |l| {
            if l < 32 { 99 } else { 31 }
        }),
        ("mov_dpp(l, 0x134, 15, 15, true)", |l| (l + 1) % 64),
        ("sdot4(0xff000102, 0x02030405, l, false)", |l| 12 + l),
        (
            "fdot2(Pair{(_Float16)0x1p-15f, 0}, Pair{32768, 0}, 0, false)",
            |_| 0,
        ),
    ];
    check("gfx90a", 64, &[EVERYWHERE, own].concat());
}

#[test]
fn rdna_permutes_rows_and_has_the_mixed_dot() {
    let own: &[Case] = &[
        ("mov_dpp(l, 0x165, 15, 15, true)", |l| l ^ 5),
        ("mov_dpp(l, 0x153, 15, 15, true)", |l| l / 16 * 16 + 3),
        (
            "permlanex16(0, l, 0x76543210, 0xfedcba98, false, false)",
            |l| l ^ 16,
        ),
        (
            "permlane16(0, l, 0x89abcdef, 0x01234567, false, false)",
            |l| l ^ 15,
        ),
        (
            "sudot4(true, 0xff000102, false, 0x80030405, l, false)",
            |l| l - 114,
        ),
        (
            "fdot2(Pair{(_Float16)0x1p-15f, 0}, Pair{32768, 0}, 0, false)",
            |_| 1,
        ),
    ];
    check("gfx1100", 32, &[EVERYWHERE, own].concat());
}

#[test]
fn what_the_real_compiler_refuses_does_not_compile() {
    Simulator::new().run(|| {
        for (architecture, call, message) in [
            ("gfx1100", "sdot4(1, 1, 1, false)", "missing_builtin"),
            (
                "gfx1030",
                "sudot4(true, 1, true, 1, 1, false)",
                "missing_builtin",
            ),
            ("gfx1010", "udot4(1, 1, 1, false)", "missing_builtin"),
            (
                "gfx942",
                "permlanex16(0, 0, 0, 0, false, false)",
                "missing_builtin",
            ),
            (
                "gfx942",
                "mov_dpp(1, 0x161, 15, 15, true)",
                "missing_builtin",
            ),
            (
                "gfx1100",
                "mov_dpp(1, 0x142, 15, 15, true)",
                "missing_builtin",
            ),
            (
                "gfx1100",
                "mov_dpp(1, threadIdx.x, 15, 15, true)",
                "constant expression",
            ),
        ] {
            let log = compile(architecture, &format!("*x = __builtin_amdgcn_{call};")).unwrap_err();
            assert!(log.contains(message), "{call}: {log}");
        }
    });
}

#[test]
fn macros_name_the_card_and_its_generation() {
    Simulator::new().run(|| {
        let body = "static_assert(__gfx90a__ && __GFX9__);";
        compile("gfx90a:sramecc+:xnack-", body).unwrap();
        compile("gfx1201", "static_assert(__gfx1201__ && __GFX12__);").unwrap();
        compile("gfx1201", body).unwrap_err();
    });
}
